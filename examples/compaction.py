"""Stream compaction: `x[keep]`, in order. Count in each block, scan the counts, then scatter."""

import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import int64

import numba_warp as nw

BLOCK = 256


@cuda.jit
def count_kept(keep: Any, counts: Any) -> None:
    i = cuda.grid(1)
    count = nw.block_reduce(i < len(keep) and keep[i], "sum", BLOCK)
    if cuda.threadIdx.x == 0:
        counts[cuda.blockIdx.x] = count


@cuda.jit
def counts_to_starts(counts: Any) -> None:
    """One block scans the counts in place, carrying its total from tile to tile."""
    carry = int64(0)
    for tile in range(0, len(counts), BLOCK):
        i = tile + cuda.threadIdx.x
        (count,) = nw.load(counts, i, 1)
        start, carry = nw.block_scan(count, "sum", BLOCK, exclusive=True, initial=carry, total=True)
        nw.store(counts, i, (start,))


@cuda.jit
def scatter_kept(x: Any, keep: Any, starts: Any, out: Any) -> None:
    i = cuda.grid(1)
    kept = i < len(keep) and keep[i]
    place = nw.block_scan(kept, "sum", BLOCK, exclusive=True)
    if kept:
        out[starts[cuda.blockIdx.x] + place] = x[i]


def compact(x: np.ndarray, keep: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    if x.ndim != 1 or keep.shape != x.shape or keep.dtype != bool:
        raise ValueError("keep must hold one bool for each element of a 1-D x")
    blocks = max(1, math.ceil(len(x) / BLOCK))
    starts = np.zeros(blocks + 1, np.int64)  # The last one ends as the number kept.
    run(count_kept)[blocks, BLOCK](keep, starts)
    run(counts_to_starts)[1, BLOCK](starts)
    out = np.empty(starts[-1], x.dtype)
    run(scatter_kept)[blocks, BLOCK](x, keep, starts, out)
    return out


if __name__ == "__main__":
    numbers = np.arange(1000, dtype=np.int32)
    print("multiples of 97", compact(numbers, numbers % 97 == 0))
