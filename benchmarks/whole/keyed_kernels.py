"""The kernels of the sums by key. Each takes the keys, the values and the bins."""

import functools
from typing import Any

from numba import cuda

import numba_warp as nw


@functools.cache
def stock_atomics() -> Any:
    @cuda.jit
    def add(keys: Any, x: Any, bins: Any) -> None:
        i = cuda.grid(1)
        if i < len(keys):
            cuda.atomic.add(bins, keys[i], x[i])

    return add


@functools.cache
def with_scalars(is_exact: bool) -> Any:
    update = nw.exact_add if is_exact else nw.atomic_reduce

    @cuda.jit
    def add(keys: Any, x: Any, bins: Any) -> None:
        i = cuda.grid(1)
        if i < len(keys):
            update(bins, keys[i], x[i])

    return add


@functools.cache
def exact_tiles(tiles: nw.Layout, registers: int | None) -> Any:
    @cuda.jit(max_registers=registers)
    def add(keys: Any, x: Any, sums: Any) -> None:
        start = tiles.index() * tiles.size
        stop = start + tiles.size
        nw.exact_add(sums, tiles.load(keys[start:stop]), tiles.load(x[start:stop]))

    return add


@functools.cache
def counting_tiles(tiles: nw.Layout) -> Any:
    @cuda.jit
    def count(keys: Any, x: Any, counts: Any) -> None:
        start = tiles.index() * tiles.size
        nw.atomic_reduce(counts, tiles.load(keys[start : start + tiles.size]), 1)

    return count
