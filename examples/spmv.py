"""A CSR sparse matrix times a vector. Short rows share a warp, so that few lanes stand idle."""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

BLOCK = 128


@functools.cache
def kernel(width: int) -> Any:
    """`width` lanes share a row."""

    @cuda.jit
    def multiply_rows(row_starts: Any, columns: Any, entries: Any, x: Any, out: Any) -> None:
        row, lane = divmod(cuda.grid(1), width)
        total = float32(0)
        if row < len(out):
            for i in range(row_starts[row] + lane, row_starts[row + 1], width):
                total += entries[i] * x[columns[i]]
        total = nw.warp_reduce(total, "sum", width)  # Outside the `if`: every lane must call.
        if row < len(out) and lane == 0:
            out[row] = total

    return multiply_rows


def spmv(
    row_starts: np.ndarray, columns: np.ndarray, entries: np.ndarray, x: np.ndarray, run: Any = nw.auto
) -> np.ndarray:
    """The first three arguments are SciPy's `indptr`, `indices` and `data`."""
    out = np.empty(len(row_starts) - 1, np.float32)
    width = next((width for width in (1, 2, 4, 8, 16) if width * len(out) >= len(entries)), 32)
    blocks = max(1, math.ceil(width * len(out) / BLOCK))
    run(kernel(width))[blocks, BLOCK](row_starts, columns, entries, x, out)
    return out


if __name__ == "__main__":
    # [[1, 0, 2], [0, 0, 0], [3, 4, 5]]
    matrix = np.array([0, 2, 2, 5]), np.array([0, 2, 0, 1, 2]), np.arange(1, 6, dtype=np.float32)
    print(spmv(*matrix, np.array([1, 10, 100], np.float32)))
