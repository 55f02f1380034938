"""Computes RMSNorm and LayerNorm of each row. Rows of bfloat16 are computed in float32."""

import ml_dtypes
import numpy as np

import numba_warp as nw

EPSILON = np.float32(1e-5)
# These powers of two guard against overflow, and multiplying by them adds no rounding error. LayerNorm
# multiplies every row by UNIT, so that no difference or sum overflows. If the mean of a row's squares still
# reaches HUGE, the row is multiplied by SHRINK and that mean is computed again.
UNIT, HUGE, SHRINK = np.float32(2.0**-20), np.float32(2.0**126), np.float32(2.0**-75)
UNIT_EPSILON = EPSILON * UNIT**2


def reciprocal_rms(v: np.ndarray, epsilon: np.float32) -> np.floating:
    mean_square, factor = np.mean(v * v) + epsilon, np.float32(1)
    if mean_square >= HUGE:
        mean_square, factor = np.mean((v * SHRINK) ** 2), SHRINK
    return factor / np.sqrt(mean_square)


@nw.rowwise  # This one has no fastmath, which could round a tiny scale to zero.
def rms_norm(v: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return v * reciprocal_rms(v, EPSILON) * weight


@nw.rowwise(fastmath=True)
def layer_norm(v: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    v = v * UNIT - (v[0] * UNIT if len(v) else 0)  # A constant row becomes exactly zero here.
    v -= v.mean()
    return v * reciprocal_rms(v, UNIT_EPSILON) * weight + bias


if __name__ == "__main__":
    numbers = np.arange(10).reshape(2, 5).astype(ml_dtypes.bfloat16)
    ones, zeros = np.ones_like(numbers[0]), np.zeros_like(numbers[0])
    print("RMSNorm", rms_norm(numbers, ones), "LayerNorm", layer_norm(numbers, ones, zeros), sep="\n")
