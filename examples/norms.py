"""RMSNorm and LayerNorm along the rows of a bfloat16 or float32 array, computed in float32."""

import functools
import math
from typing import Any

import ml_dtypes
import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

from .checks import require_rows

EPSILON = np.float32(1e-5)  # Beside a float32 scalar, a Python float would make float64.


@functools.cache
def rms_norm_kernel(rows: nw.Layout) -> Any:
    @cuda.jit(fastmath=True)
    def rms_norm_rows(x: Any, weight: Any, out: Any) -> None:
        r = rows.index()
        if r < len(x):
            v = rows.load(x[r])
            scale = float32(1) / math.sqrt((v * v).mean() + EPSILON)
            rows.store(out[r], v * scale * rows.load(weight))

    return rms_norm_rows


@functools.cache
def layer_norm_kernel(rows: nw.Layout) -> Any:
    @cuda.jit(fastmath=True)
    def layer_norm_rows(x: Any, weight: Any, bias: Any, out: Any) -> None:
        r = rows.index()
        if r < len(x):
            v = rows.load(x[r]) - float32(x[r, 0])  # This makes a constant row's mean exact.
            v -= v.mean()
            scale = float32(1) / math.sqrt((v * v).mean() + EPSILON)
            rows.store(out[r], v * scale * rows.load(weight) + rows.load(bias))

    return layer_norm_rows


def rms_norm(x: np.ndarray, weight: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    require_rows(x, weight)
    rows, out = nw.Layout(x.shape[1], dtype=x.dtype), np.empty_like(x)
    run(rms_norm_kernel(rows))[rows.launch(len(x))](x, weight, out)
    return out


def layer_norm(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    require_rows(x, weight, bias)
    rows, out = nw.Layout(x.shape[1], dtype=x.dtype), np.empty_like(x)
    run(layer_norm_kernel(rows))[rows.launch(len(x))](x, weight, bias, out)
    return out


if __name__ == "__main__":
    numbers = np.arange(10).reshape(2, 5).astype(ml_dtypes.bfloat16)
    ones, zeros = np.ones_like(numbers[0]), np.zeros_like(numbers[0])
    print("RMSNorm", rms_norm(numbers, ones), "LayerNorm", layer_norm(numbers, ones, zeros), sep="\n")
