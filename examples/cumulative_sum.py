"""The cumulative sum of a float32 array in one launch, with the same bits on every run and every card."""

import functools
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .tiling import launch_over


@functools.cache
def kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def cumsum_tiles(x: Any, out: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        tiles.store(out[start : start + tiles.size], nw.grid_scan(v, work))

    return cumsum_tiles


def cumulative_sum(x: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    out = np.empty_like(x)
    launch_over(x, kernel, run, out)
    return out


if __name__ == "__main__":
    print(cumulative_sum(np.ones(100_000, np.float32)))
