"""Chooses a row kernel's layout, and how it reaches its arrays. No choice changes the bits of a result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..core.groups import MAX_THREADS, WARP_SIZE, ceil_power_of_two
from ..core.layouts import SMALL_BLOCK
from ..core.tuning import MAX_ITEMS
from ..intrinsics.fragments import Layout
from .gpus import Gpu
from .kernels import Kernel
from .row_kernels import Access, Operand, Scheme

#: The longest row for one block. A function that moves elements between threads gets half of that.
MOST_IN_BLOCK = MAX_THREADS * MAX_ITEMS
MOST_MOVED = MOST_IN_BLOCK // 2
# From this size on one block would fill a multiprocessor, which then loads nothing while it computes.
_CLUSTER_FROM = 32768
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
# The bytes of each line of a tile that we aim for, and the fewest that are worth a tile.
_TILE_LINE_BYTES, _SECTOR_BYTES = 128, 32
# A tile up to this size leaves room for three blocks on a large multiprocessor.
_SMALL_TILE_BYTES = 72 << 10
# A larger tile has a multiprocessor to itself, and so needs this many threads to keep it busy.
_LARGE_TILE_THREADS = 512
_CLUSTER_TILE_BYTES, _MOST_BLOCKS = 256 << 10, 8


def first_layout(size: int, dtype: Any, has_clusters: bool) -> Layout:
    """Returns the layout for many contiguous rows of up to `size` elements."""
    size = ceil_power_of_two(max(size, 1))
    if has_clusters and size >= _CLUSTER_FROM:
        return Layout(size, blocks=4 if size * dtype.itemsize <= 2 * _CLUSTER_FROM else 8, dtype=dtype)
    return Layout(size, blocks=1, dtype=dtype)


def _with_threads(layout: Layout, threads: int) -> Layout:
    return Layout(layout.size, threads=threads, blocks=layout.blocks, dtype=layout._dtype)


def _items(layout: Layout) -> int:
    return layout._placement.items


def tuned(scheme: Scheme, rows: int, columns: int, gpu: Gpu, allows_cluster: Callable[[], bool]) -> Scheme:
    """Adapts a scheme to the number of rows. `columns` of them lie along the last batch axis.

    The operands that are columns are marked `TILED` so far.
    """
    layout, itemsize = scheme.layout, max(own.dtype.itemsize for own in scheme.arrays)
    has_few_rows = rows * layout.threads * layout.blocks < _BUSY_THREADS * gpu.multiprocessors
    scheme = scheme._replace(fills_gpu=not has_few_rows)
    if any(own.access is Access.TILED for own in scheme.arrays):
        if layout.size > _MOST_DIRECT:
            return _tiled(scheme, columns, gpu, allows_cluster)
        scheme = _without_tile(scheme)
        if not has_few_rows:
            layout = _with_threads(layout, max(layout.size * max(itemsize, 4) // (4 * _DIRECT_ITEMS), 1))
    if has_few_rows:
        threads = min(max(layout.size // layout.blocks // _FEWEST_ITEMS, layout.threads), MAX_THREADS)
        return scheme._replace(layout=_with_threads(layout, threads))
    loaded = _items(layout) * sum(
        own.dtype.itemsize for own in scheme.inputs if own in scheme.arrays and not own.is_shared
    )
    repeats = (
        min(_THREAD_BYTES // ceil_power_of_two(max(loaded, 1)), _MOST_REPEATS)
        if layout.threads <= WARP_SIZE
        else 1
    )
    return scheme._replace(layout=layout, repeats=max(repeats, 1))


def _without_tile(scheme: Scheme) -> Scheme:
    def direct(operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return tuple(
            own._replace(access=Access.STRIDED) if own.access is Access.TILED else own for own in operands
        )

    return scheme._replace(inputs=direct(scheme.inputs), outputs=direct(scheme.outputs), tile=0)


def _tiled(scheme: Scheme, columns: int, gpu: Gpu, allows_cluster: Callable[[], bool]) -> Scheme:
    itemsize = min(own.dtype.itemsize for own in scheme.arrays if own.access is Access.TILED)
    tile = min(_TILE_LINE_BYTES // itemsize, WARP_SIZE, ceil_power_of_two(columns))
    scheme = scheme._replace(tile=max(tile, scheme.layout.per_block))
    while scheme.dynamic_shared_bytes > _SMALL_TILE_BYTES and scheme.tile * itemsize > _SECTOR_BYTES:
        scheme = scheme._replace(tile=scheme.tile // 2)
    # The blocks of a cluster share a tile that one could hold only with lines of less than a sector.
    room = min(gpu.target.max_shared_bytes, _CLUSTER_TILE_BYTES)
    while scheme.dynamic_shared_bytes > room and scheme.layout.blocks < _MOST_BLOCKS and allows_cluster():
        scheme = scheme._replace(
            layout=Layout(scheme.layout.size, blocks=2 * scheme.layout.blocks, dtype=scheme.layout._dtype)
        )
    scheme = _fitted(scheme, gpu.target.max_shared_bytes)
    layout, is_large = scheme.layout, scheme.dynamic_shared_bytes > _SMALL_TILE_BYTES
    threads = _LARGE_TILE_THREADS if is_large else SMALL_BLOCK
    if threads > layout._placement.block_threads:
        return scheme._replace(layout=_with_threads(layout, threads))
    return scheme


def _fitted(scheme: Scheme, room: int) -> Scheme:
    """Narrows a tile until it takes no more than `room` bytes."""
    while scheme.tile > 1 and scheme.dynamic_shared_bytes > room:
        scheme = scheme._replace(tile=scheme.tile // 2)
    return scheme if scheme.tile > 1 else _without_tile(scheme)


def revised(scheme: Scheme, kernel: Kernel, gpu: Gpu) -> Scheme:
    """Returns a better scheme if the kernel has turned out too large, and otherwise the same one."""
    layout, compiled = scheme.layout, kernel.compiled
    if compiled.shared_bytes + scheme.dynamic_shared_bytes > gpu.target.max_shared_bytes:
        return _fitted(scheme, gpu.target.max_shared_bytes - compiled.shared_bytes)
    if not kernel.spilled_bytes and compiled.registers <= _MOST_REGISTERS:
        return scheme
    if scheme.repeats > 1:
        return scheme._replace(repeats=1)
    # A larger block must also leave each thread fewer registers, which helps only while it has room to grow.
    if _items(layout) > _FEWEST_ITEMS and layout.threads < MAX_THREADS:
        return scheme._replace(layout=_with_threads(layout, 2 * layout.threads))
    return scheme
