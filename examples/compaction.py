"""Stream compaction: `x[x > 0]`, in order and in one launch."""

import functools
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .tiling import launch_over

TILES = nw.Layout(8192)


@functools.cache
def kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def compact_tiles(x: Any, out: Any, count: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        place = nw.grid_scan(v > 0, work, exclusive=True)
        tiles.scatter(out, place, v, where=v > 0)
        if start < len(x) <= start + tiles.size:
            count[0] = place[-1] + (x[-1] > 0)

    return compact_tiles


def positives(x: np.ndarray, run: Any = nw.auto, tiles: nw.Layout = TILES) -> np.ndarray:
    out, count = np.empty_like(x), np.zeros(1, np.int64)
    launch_over(x, tiles, run(kernel(tiles)), out, count)
    return out[: count[0]]


if __name__ == "__main__":
    print(positives(np.sin(np.arange(20, dtype=np.float32))))
