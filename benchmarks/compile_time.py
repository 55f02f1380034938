"""What numba_warp adds to compiling and to importing, and how long row kernels compile. Needs no GPU.

It prints the table of docs/performance.md, and then the targets that were missed.
"""

import argparse
import itertools
import multiprocessing
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from numba import cuda
from tqdm import tqdm

import numba_warp as nw

from .recipes import NumbaKernel
from .tables import markdown
from .whole.order_jobs import TILE, Median, Sort, TopK
from .whole.row_jobs import Softmax

SITE_TARGET_MS, IMPORT_TARGET_MS, ORDER_TARGET_MS = 5, 50, 5000
SOFTMAX_TARGET_MS, SOFTMAX_SIZES = 1000, [1024, 32768, 131072]
ORDER_JOBS = (
    Sort(TILE, False),
    Sort(TILE, True),
    Median(TILE),
    TopK(TILE, 32, "random"),
    TopK(131072, 50, "random"),
)
# Layouts with the most elements that a thread may hold.
CORNER_TARGET_MS = 10_000
CORNERS = ((Sort(16384, True), 128), (Median(16384), 128), (TopK(128, 128, "random"), 1))
SIGNATURE = "void(float32[::1], int32[::1])"

# The variable that a call reads and replaces, and the call.
IDENTICAL = [("real", 'nw.warp_reduce(real, "sum")')]
VARIED = [
    (value, f'nw.{function}({value}, "{op}", {width})')
    for width in (32, 16, 8, 4, 2)
    for function in ("warp_reduce", "warp_scan")
    for op in ("sum", "max", "min", "prod")
    for value in ("real", "whole")
]

FIRST_CALL_TARGET_MS, CACHED_CALL_TARGET_MS = 1500, 500
FIRST_CALL_PROBE = """
import time
import numpy as np
import numba.cuda
import numba_warp as nw
from benchmarks.whole.numpy_rows import softmax
function, x = nw.rowwise(softmax, cache=True), np.ones((64, 1024), np.float32)
if numba.cuda.is_available():
    x = numba.cuda.to_device(x)
start = time.perf_counter()
function(x)
print(time.perf_counter() - start)
"""

IMPORT_PROBE = """
import time
import numba.cuda
start = time.process_time()
import numba_warp
print(time.process_time() - start)
"""


def kernel_with(calls: Sequence[tuple[str, str]], sites: int, baseline: bool = False) -> Any:
    """Returns a kernel with `sites` calls that each store their result. The baseline has only the stores."""
    lines = ["def kernel(reals, wholes):", "i = cuda.threadIdx.x", "real, whole = reals[i], wholes[i]"]
    for site, (value, call) in enumerate(itertools.islice(itertools.cycle(calls), sites)):
        lines.append(f"{value} = {value}s[i + {32 * (site + 1)}] = {value if baseline else call}")
    namespace: dict[str, Any] = {"cuda": cuda, "nw": nw}
    exec("\n    ".join(lines), namespace)
    return cuda.jit(namespace["kernel"])


def compile_seconds(kernel: Any, target: str, signature: str = SIGNATURE) -> float:
    """Returns the CPU time from Python to cubin. Other load on the machine disturbs CPU time least."""
    start = time.process_time()
    nw.compile_for(kernel, signature, target=target)
    return time.process_time() - start


def milliseconds_a_site(calls: Sequence[tuple[str, str]], sites: int, target: str, repeats: int) -> float:
    def added() -> float:
        without, with_calls = (kernel_with(calls, sites, baseline) for baseline in (True, False))
        return compile_seconds(with_calls, target) - compile_seconds(without, target)

    return 1000 * statistics.median(added() for _ in range(repeats)) / sites


def kernel_milliseconds(recipe: NumbaKernel, target: str, repeats: int) -> float:
    """Times each compilation in a fresh process, because a process emits each distinct call only once."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        seconds = [pool.apply(_kernel_seconds, (recipe, target)) for _ in range(repeats)]
    return 1000 * statistics.median(seconds)


def _kernel_seconds(recipe: NumbaKernel, target: str) -> float:
    compile_seconds(kernel_with(IDENTICAL, 1), target)  # Loads Numba's own tables.
    return compile_seconds(recipe.kernel(), target, recipe.signature)


def import_milliseconds(repeats: int) -> float:
    """Times the import with cached bytecode, as in an installed package. The first run fills the cache."""
    with tempfile.TemporaryDirectory() as cache:
        settings = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        command = [sys.executable, "-c", IMPORT_PROBE]
        seconds = [float(subprocess.check_output(command, env=settings)) for _ in range(1 + repeats)]
    return 1000 * statistics.median(seconds[1:])


def first_call_milliseconds(repeats: int) -> tuple[float, float]:
    """Times a `rowwise` function's first call in a new process, with an empty cache and with a full one.

    It runs on the GPU if there is one. Otherwise the time includes the emulator's.
    """

    def both(bytecode: str) -> list[float]:
        with tempfile.TemporaryDirectory() as cache:
            settings = {
                "NUMBA_CACHE_DIR": cache,
                "PYTHONDONTWRITEBYTECODE": "",
                "PYTHONPYCACHEPREFIX": bytecode,
            }
            command = [sys.executable, "-W", "ignore", "-c", FIRST_CALL_PROBE]
            return [float(subprocess.check_output(command, env=os.environ | settings)) for _ in range(2)]

    with tempfile.TemporaryDirectory() as bytecode:
        empty, full = zip(*[both(bytecode) for _ in range(1 + repeats)][1:], strict=True)
    return 1000 * statistics.median(empty), 1000 * statistics.median(full)


def _kernels(sizes: Sequence[int]) -> list[tuple[str, NumbaKernel, int]]:
    """Returns the name, the recipe and the target compile time of each kernel."""
    softmaxes = (Softmax(dtype, size) for size in sizes for dtype in ("float32", "bfloat16"))
    return [
        *(
            (job.name, job.recipe(nw.Layout(job.length, dtype=job.dtype)), SOFTMAX_TARGET_MS)
            for job in softmaxes
        ),
        *(
            (job.name.removesuffix(", random"), job.recipe(nw.Layout(TILE)), ORDER_TARGET_MS)
            for job in ORDER_JOBS
        ),
        *(
            (
                f"{job.name.removesuffix(', random')}, threads={threads}",
                job.recipe(nw.Layout(job.length, threads=threads)),
                CORNER_TARGET_MS,
            )
            for job, threads in CORNERS
        ),
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.compile_time", description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--sizes", type=int, nargs="+", default=SOFTMAX_SIZES, help="of the softmax's rows")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--target", default="sm_90")
    options = parser.parse_args(arguments)
    if min(*options.sites, options.repeats) < 1:
        parser.error("--sites and --repeats must be at least 1")
    try:
        kernels = _kernels(options.sizes)
        # A process's first compile also loads Numba's own tables.
        compile_seconds(kernel_with(IDENTICAL, 1), options.target)
    except ValueError as error:
        parser.error(str(error))
    target, repeats, missed = options.target, options.repeats, []

    def row(name: str, milliseconds: float, most: int, digits: int = 0) -> list[str]:
        if milliseconds > most:
            missed.append(f"{name} ({most} ms)")
        return [name, f"{milliseconds:.{digits}f}"]

    sites = [
        (count, f"in a kernel with {count} {kind} calls" if count > 1 else "alone in its kernel", calls)
        for kind, calls in (("identical", IDENTICAL), ("varied", VARIED))
        for count in options.sites
        if count > 1 or calls is IDENTICAL  # A single call cannot vary.
    ]
    rows = [["What", "Milliseconds"]]
    for name, recipe, most in tqdm(kernels, "kernels", leave=False, disable=None):
        rows.append(row(name, kernel_milliseconds(recipe, target, repeats), most))
    for count, place, calls in tqdm(sites, "call sites", leave=False, disable=None):
        added = milliseconds_a_site(calls, count, target, repeats)
        rows.append(row(f"one call, {place}", added, SITE_TARGET_MS, 1))
    rows.append(
        row("`import numba_warp`, after `numba.cuda`", import_milliseconds(repeats), IMPORT_TARGET_MS)
    )
    first, cached = first_call_milliseconds(repeats)
    rows.append(row("first call of a `rowwise` softmax of 64 rows of 1024", first, FIRST_CALL_TARGET_MS))
    rows.append(row("the same in a second process, with `cache=True`", cached, CACHED_CALL_TARGET_MS))
    host = f"{platform.machine()} with Python {platform.python_version()}"
    print(f"For {target}, on {host}; each is a median of {repeats}.\n")
    print(markdown(rows), f"Targets missed: {'; '.join(missed) or 'none'}.", sep="\n\n")


if __name__ == "__main__":
    main()
