"""Multiplies a sparse matrix in CSR format by a vector.

A group of threads handles each row. If the rows are short, a group is only part of a warp, so that few
threads are idle.
"""

import functools
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .checks import as_numbers, is_16_bit_float


@functools.cache
def kernel(rows: nw.Layout) -> Any:
    @cuda.jit
    def multiply_rows(row_starts: Any, columns: Any, entries: Any, x: Any, zero: Any, out: Any) -> None:
        r = rows.index()
        if r < len(out):
            total, end = zero, row_starts[r + 1]
            # The groups that share a warp may go round this loop different numbers of times.
            for start in range(row_starts[r], end, rows.size):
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
    """Returns the matrix times `x`, with the dtype that NumPy would give the product.

    The first three arguments are what SciPy calls the matrix's `indptr`, `indices` and `data`.
    """
    row_starts, columns, entries, x = (as_numbers(array, 1) for array in (row_starts, columns, entries, x))
    _require_csr(row_starts, columns, len(entries), len(x))
    dtype = np.result_type(entries, x)
    wide = np.dtype(np.float32) if is_16_bit_float(dtype) else np.empty(0, dtype).sum().dtype
    entries, x, out = entries.astype(wide), x.astype(wide), np.empty(len(row_starts) - 1, wide)
    # The layout has room for a row of average length, up to 512 entries, and uses at most one warp.
    size = next((2**power for power in range(9) if 2**power * len(out) >= len(entries)), 512)
    rows = nw.Layout(size, threads=min(size, 32))
    run(kernel(rows))[rows.launch(len(out))](
        row_starts.astype(np.int64), columns, entries, x, wide.type(0), out
    )
    return out.astype(dtype)


def _require_csr(row_starts: np.ndarray, columns: np.ndarray, count: int, width: int) -> None:
    if len(columns) != count or columns.dtype.kind not in "iu" or ((columns < 0) | (columns >= width)).any():
        raise ValueError(f"expected an integer column from 0 to {width - 1} for each of {count} entries")
    is_sorted = row_starts.dtype.kind in "iu" and (row_starts[:-1] <= row_starts[1:]).all()
    if not (is_sorted and len(row_starts) and row_starts[0] >= 0 and row_starts[-1] <= count):
        raise ValueError(f"expected row_starts to be integers that ascend from 0 to {count}")


if __name__ == "__main__":
    # [[1, 0, 2], [0, 0, 0], [3, 4, 5]]
    matrix = np.array([0, 2, 2, 5]), np.array([0, 2, 0, 1, 2]), np.arange(1, 6, dtype=np.float32)
    print(spmv(*matrix, np.array([1, 10, 100], np.float32)))
