"""Computes `x[x > 0]` in one launch, keeping the order of the elements. This is called stream compaction.

Each block packs the positive elements of one tile of `x`. A scan over all the blocks' counts then tells the
block where its elements belong in the output.
"""

import functools
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .tiling import as_vector, launch_over


@functools.cache
def kernel(tiles: nw.Layout) -> Any:
    @cuda.jit(max_registers=64)  # The limit lets four blocks run at once on a multiprocessor.
    def compact_tiles(x: Any, out: Any, count: Any, work: Any) -> None:
        # Packing the elements in shared memory first lets the block write whole cache lines.
        kept = cuda.shared.array(tiles.size, x.dtype)
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        place, n = tiles.scan(v > 0, exclusive=True, total=True, dtype=np.uint32)
        tiles.scatter(kept, place, v, where=v > 0, sync=False)  # The grid_scan below has a barrier.
        end = nw.grid_scan(n, work, valid=tiles.rank() == 0, dtype=np.uint32)
        part = out[end - n : end]
        i = np.uint32(tiles.rank())
        for _ in range(tiles.size // tiles.threads):  # The compiler unrolls a loop of constant length.
            if i < n:
                part[i] = kept[i]
            i = np.uint32(i + tiles.threads)
        if start < len(x) <= start + tiles.size:
            count[0] = end

    return compact_tiles


def positives(x: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    x = as_vector(x)
    out, count = np.empty_like(x), np.zeros(1, np.int64)
    launch_over(x, kernel, run, out, count)
    return out[: count[0]]


if __name__ == "__main__":
    print(positives(np.sin(np.arange(20, dtype=np.float32))))
