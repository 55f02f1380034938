"""Softmax and log-sum-exp along the rows of a float32 or bfloat16 array, with one reduction a row."""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.libdevice import fast_expf
from numba.cuda.types import float32

import numba_warp as nw

from .rows import RowLayout, inlined

MASKED = np.float32("-inf")
# A finite start for the running maximum: -inf minus -inf would be NaN.
LOWEST = np.finfo(np.float32).min
# Likewise a finite end for it, against which the exponential of +inf is +inf.
HIGHEST = np.finfo(np.float32).max


@functools.cache
def kernels(layout: RowLayout) -> tuple[Any, Any]:
    """The softmax kernel and the log-sum-exp kernel."""
    locate, _, load, store = layout.device_functions()
    held, tiles = layout.held, layout.tiles
    merge = nw.AllReduce("online_softmax", layout.threads)

    @inlined
    def exponentiate(values: Any, peak: float) -> Any:
        total = float32(0)
        for i in range(held):
            values[i] = fast_expf(values[i] - peak)
            total += values[i]
        return total

    @inlined
    def own_state(row: Any, values: Any, capped: bool) -> Any:
        """The maximum and sum of exponentials of this thread's share. `values` keeps the last tile's."""
        peak, total = LOWEST, float32(0)
        for tile in range(tiles):
            load(row, tile, MASKED, values)
            old_peak = peak
            for i in range(held):
                peak = max(peak, values[i])
            if capped:
                peak = min(peak, HIGHEST)
            if tile > 0:
                total *= fast_expf(old_peak - peak)
            total += exponentiate(values, peak)
        return peak, total

    @cuda.jit(fastmath=True)
    def softmax_rows(x: Any, out: Any) -> None:
        row, exists = locate(len(x))
        values = cuda.local.array(held, float32)
        own_peak, own_total = own_state(x[row], values, False)
        peak, total = merge((own_peak, own_total))
        scale = float32(0) if total == 0 else fast_expf(own_peak - peak) / total
        for tile in range(tiles):
            if tiles > 1:
                load(x[row], tile, MASKED, values)
                exponentiate(values, own_peak)
            for i in range(held):
                values[i] *= scale
            if exists:
                store(out[row], tile, values)

    @cuda.jit(fastmath=True)
    def logsumexp_rows(x: Any, out: Any) -> None:
        row, exists = locate(len(x))
        peak, total = merge(own_state(x[row], cuda.local.array(held, float32), True))
        if exists:
            out[row] = peak + math.log(total)

    return softmax_rows, logsumexp_rows


def softmax(x: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    """A row that is all `-inf` gives zeros."""
    layout, out = RowLayout.of(x), np.empty_like(x)
    run(kernels(layout)[0])[layout.launch_shape(len(x))](x, out)
    return out


def logsumexp(x: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    """The result is float32."""
    layout, out = RowLayout.of(x), np.empty(len(x), np.float32)
    run(kernels(layout)[1])[layout.launch_shape(len(x))](x, out)
    return out


if __name__ == "__main__":
    scores = np.array([[1, 2, 3], [0, -np.inf, 0]], np.float32)
    print("softmax", softmax(scores), "log-sum-exp", logsumexp(scores), sep="\n")
