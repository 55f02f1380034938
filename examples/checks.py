"""Checks the examples' arguments. Each `as_` function returns an array that a kernel can read."""

import ml_dtypes
import numpy as np


def as_numbers(x: np.ndarray, ndim: int) -> np.ndarray:
    """Returns `x`, or a copy of it if it is not aligned or is not in the machine's byte order."""
    if np.ma.isMaskedArray(x):
        raise ValueError("a kernel would ignore the mask of a masked array: pass x.filled(value) instead")
    is_real = x.dtype.kind in "biuf" or x.dtype == ml_dtypes.bfloat16
    if x.ndim != ndim or not is_real or x.itemsize > 8:
        raise ValueError(f"expected a {ndim}-D array of real numbers, not {x.dtype} of shape {x.shape}")
    return np.require(x, x.dtype if x.dtype.isnative else x.dtype.newbyteorder(), "A")


def as_rows(x: np.ndarray) -> np.ndarray:
    x = as_numbers(x, 2)
    if x.dtype not in (np.float32, ml_dtypes.bfloat16):
        raise ValueError(f"expected rows of float32 or bfloat16, not {x.dtype}")
    return x


def as_parameter(vector: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Returns a weight or a bias, after checking that it has one number for each column of `x`."""
    if vector.shape != x.shape[1:]:
        raise ValueError(f"rows of {x.shape[1]} need one number for each column, not {vector.shape}")
    return as_rows(vector[None])[0]


def require_same_shape(a: np.ndarray, b: np.ndarray) -> None:
    if a.shape != b.shape:
        raise ValueError(f"expected arrays of one shape, not {a.shape} and {b.shape}")


def is_16_bit_float(dtype: np.dtype) -> bool:
    return dtype in (np.float16, ml_dtypes.bfloat16)
