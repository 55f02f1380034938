"""Means and spreads of a row."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.errors import Misuse
from .conversion import as_float, as_rows
from .registry import ArrayLike, Axis, DType, Flag, Number, Row, implements


def to_average(a: Any, dtype: Any) -> Any:
    """Converts a row to the type in which a mean adds it up: `dtype` if given, and otherwise a float."""
    if dtype is not None and dtype.kind in "biu":
        raise Misuse(f"dtype={dtype} must be a float type: convert the result instead")
    return as_float(a) if dtype is None else a.astype(dtype)


def distances_from(mean: Any, a: Any) -> Any:
    """Returns `a - mean` in the wider of their two types. A plain subtraction would use that of `a`."""
    return a.astype(np.promote_types(a.dtype, mean.dtype)) - mean


@implements(np.mean, method=True)
def mean(a: Row, axis: Axis = None, dtype: DType = None, *, keepdims: Flag = False) -> Any:
    return to_average(a, dtype).sum() / a.size


@implements(np.var, method=True)
def var(a: Row, axis: Axis = None, dtype: DType = None, *, ddof: Number = 0, keepdims: Flag = False) -> Any:
    """Returns the variance. It takes two passes over the registers, so that a large mean costs no digits."""
    distances = distances_from(a.mean(dtype=dtype), a)
    squares = to_average(distances * distances, dtype).sum()
    return squares / np.maximum(a.size - ddof, 0).astype(squares.dtype)


@implements(np.std, method=True)
def std(a: Row, axis: Axis = None, dtype: DType = None, *, ddof: Number = 0, keepdims: Flag = False) -> Any:
    return np.sqrt(a.var(dtype=dtype, ddof=ddof))


@implements(np.average)
def average(
    a: ArrayLike,
    axis: Axis = None,
    weights: ArrayLike = None,
    returned: Flag = False,
    *,
    keepdims: Flag = False,
) -> Any:
    """Returns the weighted mean. Where the weights add up to zero NumPy raises, and this gives NaN."""
    if weights is None:
        result = a.mean()
        scale = a.size.astype(result.dtype)
    else:
        a, weights = as_rows(a, weights)
        weights = weights.astype(np.result_type(as_float(a), weights))
        scale = weights.sum()
        result = np.where(scale == 0, np.nan, (a.astype(weights.dtype) * weights).sum() / scale)
    return (result, scale) if returned else result
