"""Makes a 2-D histogram of points in the unit square.

Each block takes one tile of the points. `nw.atomic_reduce` first counts the tile in shared memory, so that
few atomic updates go to global memory.
"""

import math
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .checks import as_numbers, require_same_shape

tiles = nw.Layout(8192, threads=512)


@cuda.jit
def count_points(xs: Any, ys: Any, counts: Any) -> None:
    start = tiles.index() * tiles.size
    x = tiles.load(xs[start : start + tiles.size], np.float64) * counts.shape[0]
    y = tiles.load(ys[start : start + tiles.size], np.float64) * counts.shape[1]
    inside = (x >= 0) & (x < counts.shape[0]) & (y >= 0) & (y < counts.shape[1])
    nw.atomic_reduce(counts, (x.astype(np.int32), y.astype(np.int32)), 1, valid=inside)


def histogram_2d(x: np.ndarray, y: np.ndarray, shape: tuple[int, int], run: Any = nw.auto) -> np.ndarray:
    """Counts the points with `0 <= x < 1` and `0 <= y < 1` in equal bins, and leaves out all others."""
    require_same_shape(x, y)
    counts = np.zeros(shape, np.int64)
    run(count_points)[tiles.launch(math.ceil(x.size / tiles.size))](
        as_numbers(x, 1), as_numbers(y, 1), counts
    )
    return counts


if __name__ == "__main__":
    points = np.random.default_rng(0).normal(0.5, 0.15, (2, 100_000))
    print(histogram_2d(points[0], points[1], (6, 6)))
