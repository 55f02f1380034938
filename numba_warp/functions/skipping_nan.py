"""The reductions and the scan that leave NaN out. The medians and quantiles are in `quantiles.py`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..intrinsics.fragments.moves import resized
from ..intrinsics.fragments.tracing import layout_of
from .registry import Axis, DType, Flag, Number, Row, implements
from .statistics import distances_from, to_average


def count_numbers(a: Any) -> Any:
    """Returns how many elements are not NaN, as an int32."""
    return (~np.isnan(a)).sum().astype(np.int32) if a.dtype.kind == "f" else a.size


def _nan_as(value: float, a: Any) -> Any:
    return np.where(np.isnan(a), value, a) if a.dtype.kind == "f" else a


@implements(np.nansum)
def nansum(a: Row, axis: Axis = None, dtype: DType = None, *, keepdims: Flag = False) -> Any:
    return _nan_as(0, a).sum(dtype=dtype)


@implements(np.nancumsum)
def nancumsum(a: Row, axis: Axis = None, dtype: DType = None) -> Any:
    return _nan_as(0, a).cumsum(dtype=dtype)


@implements(np.nanmean)
def nanmean(a: Row, axis: Axis = None, dtype: DType = None, *, keepdims: Flag = False) -> Any:
    return to_average(_nan_as(0, a), dtype).sum() / count_numbers(a)


@implements(np.nanvar)
def nanvar(
    a: Row, axis: Axis = None, dtype: DType = None, *, ddof: Number = 0, keepdims: Flag = False
) -> Any:
    if a.dtype.kind != "f":
        return a.var(dtype=dtype, ddof=ddof)
    rows = layout_of(a)
    a = resized(a, rows.size, np.nan)  # With NaN as its padding, neither pass has to test the length.
    total, count = rows.reduce((to_average(_nan_as(0, a), dtype), ~np.isnan(a)), "sum")
    # Unlike `var`, NumPy's `nanvar` squares the distances in the row's own type.
    distances = distances_from(total / count, a).astype(a.dtype)
    # A second `np.isnan` would make the compiler keep the first one's results, in a register each.
    distances = np.where(a >= -np.inf, distances, 0)
    squares, freedom = to_average(distances * distances, dtype).sum(), count - ddof
    return np.where(freedom > 0, squares / freedom.astype(squares.dtype), np.nan)


@implements(np.nanstd)
def nanstd(
    a: Row, axis: Axis = None, dtype: DType = None, *, ddof: Number = 0, keepdims: Flag = False
) -> Any:
    return np.sqrt(np.nanvar(a, dtype=dtype, ddof=ddof))


def _extreme(a: Any, op: str) -> Any:
    """Returns the minimum or maximum that ignores NaN, or NaN if a row of floats has no number."""
    if a.dtype.kind != "f":
        return getattr(a, op)()
    return np.where(a.size > 0, layout_of(a).reduce(a, op), np.nan)


@implements(np.nanmin)
def nanmin(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return _extreme(a, "min")


@implements(np.nanmax)
def nanmax(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return _extreme(a, "max")


@implements(np.nanargmin)
def nanargmin(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """Returns -1 where there is no number. As in NumPy, a NaN counts as infinity."""
    return np.where(count_numbers(a) > 0, _nan_as(np.inf, a).argmin(), -1)


@implements(np.nanargmax)
def nanargmax(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """Returns -1 where there is no number. As in NumPy, a NaN counts as minus infinity."""
    return np.where(count_numbers(a) > 0, _nan_as(-np.inf, a).argmax(), -1)
