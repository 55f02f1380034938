"""Computes a run-length encoding in one launch. A run is a stretch of equal elements.

The kernel marks the last element of each run. A scan of those marks over the whole array numbers the runs,
and each marked element then writes the value of its run and the position where the run ends.
"""

import functools
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .tiling import as_vector, launch_over


@functools.cache
def kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def encode_tiles(x: Any, values: Any, ends: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        end = tiles.arange(len(v), np.int32) + np.int32(start + 1)
        is_last = (end == len(x)) | (v != tiles.gather(x, end, where=end < len(x)))
        run = nw.grid_scan(is_last, work, exclusive=True, dtype=np.int32)
        tiles.scatter(values, run, v, where=is_last, sync=False)
        tiles.scatter(ends, run, end, where=is_last, sync=False)

    return encode_tiles


def encode(x: np.ndarray, run: Any = nw.auto) -> tuple[np.ndarray, np.ndarray]:
    """Returns the runs' values and lengths, so that `np.repeat(values, lengths)` equals `x`."""
    x = as_vector(x)
    values, ends = np.empty_like(x), np.zeros(len(x), np.int32)
    launch_over(x, kernel, run, values, ends)
    count = np.count_nonzero(ends)
    return values[:count], np.diff(ends[:count], prepend=0)


if __name__ == "__main__":
    print(*encode(np.array([7, 7, 7, 1, 4, 4], np.int32)))
