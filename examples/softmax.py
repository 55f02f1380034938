"""Softmax of each row. The kernel reads a row once, and keeps it in registers."""

import numpy as np

import numba_warp as nw

LOWEST = np.finfo(np.float32).min


@nw.rowwise(fastmath=True)
def softmax(v: np.ndarray) -> np.ndarray:
    """A row that is all `-inf` gives zeros."""
    e = np.exp(v - max(np.nanmax(v), LOWEST))  # -inf minus -inf would be NaN.
    total = e.sum()
    return e * (1 / total if total != 0 else 0)


if __name__ == "__main__":
    print(softmax(np.array([[1, 2, 3], [0, -np.inf, 0]], np.float32)))
