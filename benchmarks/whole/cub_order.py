"""CUB's sorts and top-k of float32 rows, in the settings that the benchmark tries."""

from pathlib import Path

from ..recipes import CppLibrary, CppUnit
from ..results import CUB
from .job import Setting

FOLDER = Path(__file__).parent
#: The radix of each block sort, or 0 for the merge sort.
BLOCK_SORTS = {"merge": 0, "radix4": 4, "radix6": 6}
WARP_SORT_THREADS, MOST_ITEMS = 128, 32
#: CUB's top-k needs a row and its indices to fit in one block's static shared memory.
LONGEST_TOPK_ROW = 8192


def _sort_kernel(name: str, threads: int, call: str, with_indices: bool) -> str:
    parameter, order = (", int* order", "order") if with_indices else ("", "nullptr")
    return (
        f'extern "C" __global__ void __launch_bounds__({threads}) {name}(float* in, float* out{parameter}) '
        f"{{ {call}(in, out, {order}); }}"
    )


def block_sorts(count: int, length: int, with_indices: bool) -> list[Setting]:
    sizes = [threads for items in (32, 16, 8, 4, 2) if 32 <= (threads := length // items) <= 256]
    shapes = [(name, threads) for threads in sizes[:3] for name in BLOCK_SORTS]
    lines = ['#include "cub_sorts.cuh"']
    for name, threads in shapes:
        call = f"sort_row<{threads}, {length // threads}, {BLOCK_SORTS[name]}, {int(with_indices)}>"
        lines.append(_sort_kernel(f"{name}_{threads}", threads, call, with_indices))
    unit = CppUnit("\n".join(lines), FOLDER)
    return [
        Setting(CUB, f"{name}, threads={threads}", unit, count, threads, f"{name}_{threads}")
        for name, threads in shapes
    ]


def warp_sorts(count: int, length: int, with_indices: bool) -> list[Setting]:
    """Returns the settings of `WarpMergeSort`, which are none if a warp cannot hold the row."""
    shapes = [
        (lanes, length // lanes + padding, staged)
        for lanes in (32, 16, 8)
        for padding, staged in ((0, False), (0, True), (1, True))
        if length // lanes <= MOST_ITEMS
    ]
    threads, lines = WARP_SORT_THREADS, ['#include "cub_warp_sorts.cuh"']
    for number, (lanes, items, staged) in enumerate(shapes):
        call = f"sort_row_in_warp<{threads}, {length}, {lanes}, {items}, {int(staged)}, {int(with_indices)}>"
        lines.append(_sort_kernel(f"warp_sort_{number}", threads, call, with_indices))
    unit = CppUnit("\n".join(lines), FOLDER)
    return [
        Setting(
            CUB,
            f"WarpMergeSort, lanes={lanes}, items={items}" + ", staged" * staged,
            unit,
            count * lanes // threads,
            threads,
            f"warp_sort_{number}",
        )
        for number, (lanes, items, staged) in enumerate(shapes)
    ]


def topks(length: int, k: int) -> list[Setting]:
    """Returns the functions of a library, which are none if the row is too long for CUB."""
    if length > LONGEST_TOPK_ROW:
        return []
    calls = {"DeviceBatchedTopK": f"batched_topk<{length}, {k}>"}
    for threads in (length // items for items in (32, 16, 8, 4)):
        calls[f"block_topk, threads={threads}"] = f"block_topk<{length}, {k}, {threads}>"
    lines = [f"TOPK(topk_{number}, {call})" for number, call in enumerate(calls.values())]
    unit = CppLibrary("\n".join(['#include "cub_topk.cuh"', *lines]), FOLDER)
    return [Setting(CUB, variant, unit, entry=f"topk_{number}") for number, variant in enumerate(calls)]
