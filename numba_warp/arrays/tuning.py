"""Chooses a row kernel's layout, and how it reaches its arrays. No choice changes the bits of a result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..core.groups import MAX_THREADS, WARP_SIZE, ceil_power_of_two, warps_that_fit
from ..core.layouts import SMALL_BLOCK
from ..core.tuning import MAX_ITEMS, needed_threads
from ..emit.prefetch import PREFETCH_FROM
from ..intrinsics.fragments import Layout
from .batches import SECTOR_BYTES
from .dtypes import dtype_named
from .gpus import Gpu
from .kernels import Kernel
from .schemes import Access, Operand, Scheme

#: The longest row for one block. A function that moves elements between threads gets half of that.
MOST_IN_BLOCK = MAX_THREADS * MAX_ITEMS
MOST_MOVED = MOST_IN_BLOCK // 2
# From this size on one block would fill a multiprocessor, which then loads nothing while it computes.
_CLUSTER_FROM = 32768
# The blocks of a cluster are best this small, so that several share a multiprocessor.
_MOST_CLUSTER_THREADS = 192
# A cluster of up to this many threads may become one block.
_MOST_MERGED_THREADS = 512
# The lengths up to a power of two round up to a multiple of an eighth of it.
_STEPS = 8
# A thread with this many items can do with half of them, and lose no speed.
_MANY_ITEMS = 64
# A launch with fewer threads than this for each multiprocessor leaves much of the GPU idle.
_BUSY_THREADS = 256
_FEWEST_ITEMS = 8
# With more registers than this, a multiprocessor holds too few threads to hide the time of a load.
_MOST_REGISTERS = 168
# A thread that loads fewer bytes than this takes several rows.
_THREAD_BYTES = 64
_MOST_REPEATS = 8
# Columns up to this size go straight to registers, with few threads each, so that a warp's loads coalesce.
_MOST_DIRECT, _DIRECT_ITEMS = 128, 64
# The bytes of each line of a tile that we aim for.
_TILE_LINE_BYTES = 128
# A tile up to this size leaves room for three blocks on a large multiprocessor.
_SMALL_TILE_BYTES = 72 << 10
# A larger tile has a multiprocessor to itself, and so needs this many threads to keep it busy.
_LARGE_TILE_THREADS = 512
_WIDEST_TILE, _MOST_BLOCKS = 64, 8
# Between a row's prefetch and its load, each multiprocessor writes at most this much, and reads at most
# twice as much. With half as much again, L2 starts to drop rows before they are loaded.
_PREFETCH_BYTES = 32 << 10


def prefetch_distance(gpu: Gpu, read: int, written: int) -> int:
    """Returns how many rows or elements ahead to prefetch, given the bytes that each reads and writes."""
    return max(_PREFETCH_BYTES * gpu.multiprocessors // max(written, read // 2, 1), 1)


def first_layout(length: int, dtype: Any, has_clusters: bool) -> Layout:
    """Returns the layout for many contiguous rows of up to `length` elements."""
    whole = _power_of_two_layout(length, dtype, has_clusters)
    if whole.threads <= WARP_SIZE:
        return whole
    # Nearby lengths share a layout, and so a kernel.
    step = whole.size // _STEPS
    size, items, blocks = -(-length // step) * step, _items(whole), whole.blocks
    while blocks > 1 and size <= blocks // 2 * _MOST_CLUSTER_THREADS * items:
        blocks //= 2
    if items == _MANY_ITEMS and size % (blocks * WARP_SIZE * items):
        items //= 2  # Smaller warps leave less padding.
    threads = -(-size // (blocks * WARP_SIZE * items)) * WARP_SIZE
    return Layout(blocks * threads * items, threads=threads, blocks=blocks, dtype=dtype)


def _power_of_two_layout(length: int, dtype: Any, has_clusters: bool) -> Layout:
    size = ceil_power_of_two(max(length, 1))
    if has_clusters and size >= _CLUSTER_FROM:
        return Layout(size, blocks=4 if size * dtype.itemsize <= 2 * _CLUSTER_FROM else 8, dtype=dtype)
    return Layout(size, blocks=1, dtype=dtype)


def _with_threads(layout: Layout, threads: int) -> Layout:
    threads = needed_threads(layout.size, threads, layout.blocks)
    return Layout(layout.size, threads=threads, blocks=layout.blocks, dtype=layout._dtype)


def _items(layout: Layout) -> int:
    return layout._placement.items


class Tuner:
    """Adapts a scheme to a number of `rows`, of which `columns` lie along the last batch axis.

    In that scheme, each operand whose rows are columns in memory is marked `TILED`.
    """

    def __init__(
        self, scheme: Scheme, rows: int, columns: int, gpu: Gpu, allows_cluster: Callable[[], bool]
    ) -> None:
        # The size of the narrowest element in a column, or 0 if there are no columns.
        self._itemsize = min(
            (own.dtype.itemsize for own in scheme.arrays if own.access is Access.TILED), default=0
        )
        layout, self._gpu, self._room = scheme.layout, gpu, gpu.target.max_shared_bytes
        if self._itemsize:  # A block's threads must divide evenly among the columns of a tile.
            layout = _power_of_two_layout(layout.size, dtype_named(layout._dtype), layout.blocks > 1)
        self._has_few_rows = rows * layout.threads * layout.blocks < _BUSY_THREADS * gpu.multiprocessors
        self._plain = scheme._replace(layout=layout, seeks_fewer_registers=not self._has_few_rows)
        self._columns, self._allows_cluster = columns, allows_cluster

    def first(self) -> Scheme:
        scheme, layout = self._plain, self._plain.layout
        if self._itemsize and layout.size > _MOST_DIRECT:
            return self._tiled()
        scheme = _without_tile(scheme)
        if self._has_few_rows:
            threads = min(max(layout.size // layout.blocks // _FEWEST_ITEMS, layout.threads), MAX_THREADS)
            return scheme._replace(layout=_with_threads(layout, threads))
        if self._itemsize:
            words = layout.size * max(4, *(own.dtype.itemsize for own in scheme.arrays)) // 4
            layout = _with_threads(layout, max(words // _DIRECT_ITEMS, 1))
            # With fewer registers, fewer of a thread's many loads would be on their way at once.
            scheme = scheme._replace(layout=layout, seeks_fewer_registers=False)
        own_rows = (own for own in scheme.inputs if own.access is not Access.NUMBER and not own.is_shared)
        loaded = ceil_power_of_two(max(_items(layout) * sum(own.dtype.itemsize for own in own_rows), 1))
        repeats = min(_THREAD_BYTES // loaded, _MOST_REPEATS) if layout.threads <= WARP_SIZE else 1
        if repeats > 1:
            return scheme._replace(repeats=repeats)
        return scheme._replace(prefetches=self._gains_from_prefetch(scheme))

    def _gains_from_prefetch(self, scheme: Scheme) -> bool:
        """Short rows, and a block that loads several rows, keep memory busy without help.

        So does a function that returns only numbers, since its blocks end as soon as they have their rows.
        """
        layout, streams = scheme.layout, sum(own.is_streamed for own in scheme.inputs)
        is_candidate = layout.threads >= WARP_SIZE and (streams == 1 or (streams > 1 and layout.blocks > 1))
        writes_rows = any(own.is_streamed for own in scheme.outputs)
        return is_candidate and writes_rows and self._gpu.target.number >= PREFETCH_FROM

    def revised(self, scheme: Scheme, kernel: Kernel) -> Scheme:
        """Returns a better scheme if the kernel has turned out too large, and otherwise the same one."""
        layout, compiled = scheme.layout, kernel.compiled
        if compiled.shared_bytes + scheme.dynamic_shared_bytes > self._room:
            return _fitted(scheme, self._room - compiled.shared_bytes)
        if not kernel.spilled_bytes and compiled.registers <= _MOST_REGISTERS:
            return self._without_idle_cluster(scheme, compiled.registers)
        if scheme.repeats > 1:
            return scheme._replace(repeats=1)
        if _items(layout) <= _FEWEST_ITEMS or 2 * layout.threads > MAX_THREADS:
            return scheme
        # With twice the threads, a warp would read less than a sector of each line of these columns.
        is_direct = self._itemsize and not scheme.tile and layout.size <= _MOST_DIRECT
        if (
            is_direct
            and WARP_SIZE // (2 * layout.threads) * self._itemsize < SECTOR_BYTES
            and (tiled := self._tiled()).tile
        ):
            return tiled
        return scheme._replace(layout=_with_threads(layout, 2 * layout.threads))

    def _without_idle_cluster(self, scheme: Scheme, registers: int) -> Scheme:
        """A cluster's exchanges are slow, and pay only if they let a multiprocessor hold more elements."""
        layout = scheme.layout
        threads, resident_blocks = (
            layout.threads * layout.blocks,
            warps_that_fit(registers) * WARP_SIZE // layout.threads,
        )
        if (
            not scheme.prefetches
            or threads > _MOST_MERGED_THREADS
            or not 1 < layout.blocks == resident_blocks
        ):
            return scheme
        return scheme._replace(layout=Layout(layout.size, threads=threads, blocks=1, dtype=layout._dtype))

    def _tiled(self) -> Scheme:
        scheme, itemsize = self._plain, self._itemsize
        tile = min(_TILE_LINE_BYTES // itemsize, _WIDEST_TILE, ceil_power_of_two(self._columns))
        scheme = scheme._replace(tile=max(tile, scheme.layout.per_block))
        while scheme.dynamic_shared_bytes > _SMALL_TILE_BYTES and scheme.tile * itemsize > SECTOR_BYTES:
            scheme = scheme._replace(tile=scheme.tile // 2)
        # The blocks of a cluster share a tile that one could hold only with lines of less than a sector.
        while (
            scheme.dynamic_shared_bytes > self._room
            and scheme.layout.blocks < _MOST_BLOCKS
            and self._allows_cluster()
        ):
            layout = scheme.layout
            scheme = scheme._replace(
                layout=Layout(layout.size, blocks=2 * layout.blocks, dtype=layout._dtype)
            )
        scheme = _fitted(scheme, self._room)
        threads = _LARGE_TILE_THREADS if scheme.dynamic_shared_bytes > _SMALL_TILE_BYTES else SMALL_BLOCK
        if threads > scheme.layout._placement.block_threads:
            return scheme._replace(layout=_with_threads(scheme.layout, threads))
        return scheme


def _without_tile(scheme: Scheme) -> Scheme:
    def direct(operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return tuple(
            own._replace(access=Access.STRIDED) if own.access is Access.TILED else own for own in operands
        )

    return scheme._replace(inputs=direct(scheme.inputs), outputs=direct(scheme.outputs), tile=0)


def _fitted(scheme: Scheme, room: int) -> Scheme:
    """Narrows a tile until it takes no more than `room` bytes."""
    while scheme.tile > 1 and scheme.dynamic_shared_bytes > room:
        scheme = scheme._replace(tile=scheme.tile // 2)
    return scheme if scheme.tile > 1 else _without_tile(scheme)
