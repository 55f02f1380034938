"""Computes `log(sum(exp(x)))` for rows of any length.

A row may be too long to fit in registers, so a group of threads reads it in pieces. The group keeps the
maximum and the sum so far, and rescales the sum whenever the maximum grows.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

from .checks import as_rows

LONGEST_PIECE = 8192
# The running maximum is kept between these, because an infinity minus itself would be NaN.
LOWEST, HIGHEST = np.finfo(np.float32).min, np.finfo(np.float32).max


@functools.cache
def kernel(rows: nw.Layout) -> Any:
    @cuda.jit(fastmath=True)
    def logsumexp_rows(x: Any, out: Any) -> None:
        r = rows.index()
        if r < x.shape[0]:
            peak, total = LOWEST, float32(0)
            for start in range(0, x.shape[1], rows.size):
                v = rows.load(x[r, start : start + rows.size])
                old_peak, peak = peak, min(max(peak, rows.reduce(v, "max")), HIGHEST)
                total = total * math.exp(old_peak - peak) + np.exp(v - peak).sum()
            if rows.rank() == 0:
                out[r] = peak + math.log(total)

    return logsumexp_rows


def logsumexp(x: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    """Returns one float32 for each row of `x`, which must hold float32 or bfloat16."""
    x = as_rows(x)
    rows = nw.Layout(min(max(x.shape[1], 1), LONGEST_PIECE), dtype=x.dtype)
    out = np.empty(len(x), np.float32)
    run(kernel(rows))[rows.launch(len(x))](x, out)
    return out


if __name__ == "__main__":
    print(logsumexp(np.zeros((2, 300_000), np.float32)), "is", math.log(300_000))
