"""The methods `reduce` and `accumulate` of NumPy's associative ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.tracing import layout_of
from .registry import Axis, DType, Flag, Row, implements

#: The operator that `rows.reduce` and `rows.scan` have for each of these ufuncs.
_OPERATORS: dict[np.ufunc, str] = {
    np.maximum: "max",
    np.minimum: "min",
    np.fmax: "max",
    np.fmin: "min",
    np.logical_and: "and",
    np.logical_or: "or",
}


def _operands(ufunc: np.ufunc, a: Any, dtype: Any) -> Any:
    """Converts a fragment to the type that NumPy combines it in."""
    try:
        return a.astype(ufunc.reduce(np.zeros(1, a.dtype), dtype=dtype).dtype)
    except TypeError:
        raise Misuse(
            f"it cannot compute in {a.dtype if dtype is None else dtype}: pass another dtype"
        ) from None


def _options(ufunc: np.ufunc) -> dict[str, Any]:
    return {"propagate_nan": True} if ufunc in (np.maximum, np.minimum) else {}


def _log_sum_exp(a: Any) -> Any:
    """Returns `log(sum(exp(a)))`. The largest term is kept out of the sum, so that tiny ones still count."""
    peak = a.max()
    is_peak = a == peak
    others, peaks = layout_of(a).reduce(
        (np.where(is_peak, 0, np.exp(a - peak)), is_peak), "sum", dtype=a.dtype
    )
    return peak + np.log1p(others + (peaks - 1))


def _reduce(ufunc: np.ufunc, a: Any, dtype: Any) -> Any:
    if ufunc is np.add:
        return a.sum(dtype=dtype)
    a = _operands(ufunc, a, dtype)
    if ufunc is np.multiply:
        return a.prod(dtype=a.dtype)
    if ufunc is np.logaddexp:
        return _log_sum_exp(a)
    result = layout_of(a).reduce(a, _OPERATORS[ufunc], **_options(ufunc))
    return np.where(a.size > 0, result, np.nan) if ufunc.identity is None and a.dtype.kind == "f" else result


def _accumulate(ufunc: np.ufunc, a: Any, dtype: Any) -> Any:
    if ufunc in (np.add, np.multiply):
        return a.cumsum(dtype=dtype) if ufunc is np.add else a.cumprod(dtype=dtype)
    a = _operands(ufunc, a, dtype)
    if ufunc is np.logaddexp:
        peaks, sums = layout_of(a).scan((a, 1.0), "online_softmax", propagate_nan=True)
        return peaks + np.log(sums)
    return layout_of(a).scan(a, _OPERATORS[ufunc], **_options(ufunc))


def _register(ufunc: np.ufunc) -> None:
    def reduce(array: Row, axis: Axis = 0, dtype: DType = None, *, keepdims: Flag = False) -> Any:
        return _reduce(ufunc, array, dtype)

    def accumulate(array: Row, axis: Axis = 0, dtype: DType = None) -> Any:
        return _accumulate(ufunc, array, dtype)

    for method, function in (ufunc.reduce, reduce), (ufunc.accumulate, accumulate):
        function.__name__ = f"{ufunc.__name__}.{method.__name__}"
        implements(method)(function)


for _ufunc in (np.add, np.multiply, *_OPERATORS, np.logaddexp):
    _register(_ufunc)
