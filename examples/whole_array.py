"""The sum, the argmax, and the mean and variance of a float32 array: one launch each, and the same bits."""

import functools
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

from .tiling import launch_over


@functools.cache
def sum_kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def sum_tiles(x: Any, out: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        result, done = nw.grid_reduce(tiles.load(x[start : start + tiles.size]), work)
        if done and cuda.threadIdx.x == 0:
            out[0] = result

    return sum_tiles


@functools.cache
def argmax_kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def argmax_tiles(x: Any, out: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        (_, at), done = nw.grid_reduce((v, tiles.arange(len(v)) + start), work, "argmax", propagate_nan=True)
        if done and cuda.threadIdx.x == 0:
            out[0] = at

    return argmax_tiles


@functools.cache
def moments_kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def moments_tiles(x: Any, out: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        (count, mean, m2), done = nw.grid_reduce((1.0, v, 0.0), work, "welford")
        if done and cuda.threadIdx.x == 0:
            out[0], out[1] = mean, m2 / float32(count)

    return moments_tiles


def total(x: np.ndarray, run: Any = nw.auto) -> np.float32:
    out = np.empty(1, np.float32)
    launch_over(x, sum_kernel, run, out)
    return out[0]


def argmax(x: np.ndarray, run: Any = nw.auto) -> int:
    """As NumPy's: the first NaN, or else the first of the largest numbers."""
    out = np.empty(1, np.int64)
    launch_over(_not_empty(x), argmax_kernel, run, out)
    return int(out[0])


def mean_and_variance(x: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    out = np.empty(2, np.float32)
    launch_over(_not_empty(x), moments_kernel, run, out)
    return out


def _not_empty(x: np.ndarray) -> np.ndarray:
    if x.size == 0:
        raise ValueError("an empty array has no argmax and no mean")
    return x


if __name__ == "__main__":
    numbers = np.random.default_rng(0).random(100_000, np.float32)
    print("sum", total(numbers), "argmax", argmax(numbers), "mean and variance", mean_and_variance(numbers))
