"""Quantises rows to 8-bit floats, with one scale for each row."""

import ml_dtypes
import numpy as np

import numba_warp as nw

FP8 = ml_dtypes.float8_e4m3fn
LARGEST_CODE = np.float32(ml_dtypes.finfo(FP8).max)
SMALLEST_SCALE = np.finfo(np.float32).smallest_normal  # This keeps 1 / scale finite.


@nw.rowwise
def scaled(v: np.ndarray) -> tuple[np.ndarray, np.floating]:
    v[np.isinf(v)] = np.nan
    scale = np.fmax(np.nanmax(np.abs(v)) / LARGEST_CODE, SMALLEST_SCALE)
    return v * (1 / scale), scale


def quantise(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns codes and float32 scales, such that a float array `x` is about `codes * scales[..., None]`.

    This 8-bit type cannot hold an infinity, so an infinite element becomes NaN, as it does with `astype`.
    """
    return scaled(x, out=(np.empty(x.shape, FP8), np.empty(x.shape[:-1], np.float32)))


if __name__ == "__main__":
    print(*quantise(np.random.default_rng(0).standard_normal((3, 6), np.float32)), sep="\n")
