"""A CSR sparse matrix times a vector. Short rows share a warp, so that few lanes stand idle."""

import functools
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw


@functools.cache
def kernel(rows: nw.Layout) -> Any:
    @cuda.jit
    def multiply_rows(row_starts: Any, columns: Any, entries: Any, x: Any, out: Any) -> None:
        r = rows.index()
        if r < len(out):
            total, end = float32(0), row_starts[r + 1]
            for start in range(row_starts[r], end, rows.size):  # Groups of one warp may loop apart.
                stop = min(start + rows.size, end)
                total += (
                    rows.load(entries[start:stop]) * rows.gather(x, rows.load(columns[start:stop]))
                ).sum()
            if rows.rank() == 0:
                out[r] = total

    return multiply_rows


def spmv(
    row_starts: np.ndarray, columns: np.ndarray, entries: np.ndarray, x: np.ndarray, run: Any = nw.auto
) -> np.ndarray:
    """The first three arguments are SciPy's `indptr`, `indices` and `data`."""
    out = np.empty(len(row_starts) - 1, np.float32)
    # A piece holds a row of the mean length, in at most a warp.
    size = next((2**power for power in range(9) if 2**power * len(out) >= len(entries)), 512)
    rows = nw.Layout(size, threads=min(size, 32))
    run(kernel(rows))[rows.launch(len(out))](row_starts, columns, entries, x, out)
    return out


if __name__ == "__main__":
    # [[1, 0, 2], [0, 0, 0], [3, 4, 5]]
    matrix = np.array([0, 2, 2, 5]), np.array([0, 2, 0, 1, 2]), np.arange(1, 6, dtype=np.float32)
    print(spmv(*matrix, np.array([1, 10, 100], np.float32)))
