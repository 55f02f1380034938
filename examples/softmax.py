"""Computes the softmax of each row. The kernel reads a row once, and keeps it in registers."""

import numpy as np

import numba_warp as nw

LOWEST = np.finfo(np.float32).min


@nw.rowwise(fastmath=True)
def softmax(v: np.ndarray) -> np.ndarray:
    """Returns the probabilities of one row, or zeros if all its elements are `-inf`."""
    e = np.exp(v - max(np.nanmax(v), LOWEST))  # LOWEST avoids -inf minus -inf, which is NaN.
    total = e.sum()
    return e * (1 / total if total != 0 else 0)


if __name__ == "__main__":
    print(softmax(np.array([[1, 2, 3], [0, -np.inf, 0]], np.float32)))
