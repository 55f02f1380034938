"""RMSNorm and LayerNorm along the rows of a bfloat16 or float32 array, computed in float32."""

import functools
import math
from typing import Any

import ml_dtypes
import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

from .rows import RowLayout, inlined

# Python floats would turn the arithmetic that they enter into float64.
EPSILON, ZERO = np.float32(1e-5), np.float32(0)


@functools.cache
def kernel(layout: RowLayout, centred: bool) -> Any:
    """LayerNorm if `centred`; otherwise RMSNorm, which never reads `bias`."""
    locate, column, load, _ = layout.device_functions()
    length, held, tiles = layout.length, layout.held, layout.tiles
    vector, as_tuple = layout.vector, layout.as_tuple
    is_padded, one_over_length = length % (held * layout.threads) != 0, np.float32(1 / length)
    row_sum = nw.AllReduce("sum", layout.threads)

    @inlined
    def fetch(row: Any, tile: int, values: Any) -> None:
        """A row of one tile stays in registers from pass to pass."""
        if tiles > 1:
            load(row, tile, ZERO, values)

    @inlined
    def mean_of(row: Any, values: Any) -> Any:
        """Summed about the first element, so that a constant row's mean is exact."""
        origin, total = float32(row[0]), ZERO
        for tile in range(tiles):
            fetch(row, tile, values)
            for i in range(held):
                if not is_padded or column(tile, i) < length:
                    total += values[i] - origin
        return origin + row_sum(total) * one_over_length

    @inlined
    def mean_square(row: Any, values: Any, mean: float) -> Any:
        total = ZERO
        for tile in range(tiles):
            fetch(row, tile, values)
            for i in range(held):
                if not is_padded or column(tile, i) < length:
                    total += (values[i] - mean) * (values[i] - mean)
        return row_sum(total) * one_over_length

    # With 64 registers, four blocks of 256 threads fit on a multiprocessor. Other layouts would spill.
    @cuda.jit(fastmath=True, max_registers=64 if tiles == 1 and not is_padded else 128)
    def normalise_rows(x: Any, weight: Any, bias: Any, out: Any) -> None:
        row, exists = locate(len(x))
        values, results = cuda.local.array(held, float32), cuda.local.array(vector, float32)
        if tiles == 1:
            load(x[row], 0, ZERO, values)
        mean = mean_of(x[row], values) if centred else ZERO
        scale = float32(1) / math.sqrt(mean_square(x[row], values, mean) + EPSILON)
        for tile in range(tiles):
            fetch(x[row], tile, values)
            for j in range(held // vector):
                at = column(tile, j * vector)
                factors = nw.load(weight, at, vector, ZERO)
                shifts = nw.load(bias, at, vector, ZERO) if centred else factors
                for i in range(vector):
                    results[i] = (values[j * vector + i] - mean) * scale * float32(factors[i])
                    if centred:
                        results[i] += float32(shifts[i])
                if exists:
                    nw.store(out[row], at, as_tuple(results, 0))

    return normalise_rows


def _normalise(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, centred: bool, run: Any) -> np.ndarray:
    layout, out = RowLayout.of(x), np.empty_like(x)
    if not weight.shape == bias.shape == x.shape[1:]:
        raise ValueError(f"rows of {x.shape[1]} need one weight and one bias for each column")
    run(kernel(layout, centred))[layout.launch_shape(len(x))](x, weight, bias, out)
    return out


def rms_norm(x: np.ndarray, weight: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    return _normalise(x, weight, weight, False, run)


def layer_norm(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    return _normalise(x, weight, bias, True, run)


if __name__ == "__main__":
    rows = np.arange(10).reshape(2, 5).astype(ml_dtypes.bfloat16)
    ones, zeros = np.ones_like(rows[0]), np.zeros_like(rows[0])
    print("RMSNorm", rms_norm(rows, ones), "LayerNorm", layer_norm(rows, ones, zeros), sep="\n")
