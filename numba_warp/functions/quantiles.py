"""Medians, quantiles and percentiles. Each takes one sort, however many values it gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.control import require
from ..intrinsics.fragments.ordering import order_statistics
from ..intrinsics.fragments.tracing import variable
from .conversion import as_float
from .registry import Axis, Flag, Numbers, Row, implements, one_of
from .skipping_nan import count_numbers

Method = Annotated[str, one_of("linear")]


def _ranked(a: Any, count: Any, ranks: Sequence[Any]) -> tuple[Sequence[Any], Any]:
    """Returns the elements with these `ranks` in sorted order, and whether the result is undefined.

    It is undefined if `count` is zero, or if the `count` lowest elements include a NaN.
    """
    if a.dtype.kind != "f":
        return order_statistics(a, tuple(ranks)), count == 0
    *found, last = order_statistics(a, (*ranks, count - 1))  # A sort puts NaN last.
    return found, (count == 0) | np.isnan(last)


def _median(a: Any, count: Any) -> Any:
    middles, is_undefined = _ranked(a, count, [(count - 1) >> 1, count >> 1])
    lower, upper = map(as_float, middles)
    return np.where(is_undefined, np.nan, np.where(count & 1, lower, (lower + upper) * 0.5))


def _interpolate(lower: Any, upper: Any, fraction: Any, dtype: Any) -> Any:
    """Interpolates from the nearer end, as NumPy does, so that both ends are exact."""
    # The gap between two signed integers may not fit in their own type.
    gap_dtype = lower.dtype if lower.dtype.kind == "f" else np.uint64
    gap = upper.astype(gap_dtype) - lower.astype(gap_dtype)
    lower, upper, gap, done, left = (
        each.astype(dtype) for each in (lower, upper, gap, fraction, 1 - fraction)
    )
    return np.where(fraction >= 0.5, upper - gap * left, lower + gap * done)


def _quantiles(a: Any, count: Any, q: Any, whole: int) -> Any:
    """Returns the quantiles `q / whole` of the `count` lowest elements."""
    given = q if isinstance(q, tuple) else (q,)
    if any(isinstance(each, int) and not 0 <= each <= whole for each in given):
        raise Misuse(f"q must be from 0 to {whole}")
    shares = [variable(each, np.float64, a) / whole for each in given]
    for share in shares:
        require((share >= 0) & (share <= 1), f"a quantile or percentile needs q from 0 to {whole}")
    places = [share * (count - 1) for share in shares]
    below = [place.astype(np.int32) for place in places]
    if whole == 1 and all(isinstance(each, int) or each.dtype.kind != "f" for each in given):
        # For the integers 0 and 1, NumPy returns an element as it is.
        results, is_undefined = _ranked(a, count, below)
    elif a.dtype.kind == "b":
        raise Misuse("it does not take bool: convert with astype")
    else:
        found, is_undefined = _ranked(
            a, count, [*below, *(np.minimum(rank + 1, count - 1) for rank in below)]
        )
        # NumPy makes a tuple a float64 array, and lets a lone number take the row's type.
        dtype = np.float64 if isinstance(q, tuple) else np.result_type(a, 0.0)
        ends = zip(found, found[len(below) :], places, below, strict=False)
        results = [_interpolate(lower, upper, place - rank, dtype) for lower, upper, place, rank in ends]
    results = [np.where(is_undefined, np.nan if each.dtype.kind == "f" else False, each) for each in results]
    return tuple(results) if isinstance(q, tuple) else results[0]


@implements(np.median)
def median(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return _median(a, a.size)


@implements(np.nanmedian)
def nanmedian(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return _median(a, count_numbers(a))


@implements(np.quantile)
def quantile(
    a: Row, q: Numbers, axis: Axis = None, *, method: Method = "linear", keepdims: Flag = False
) -> Any:
    return _quantiles(a, a.size, q, 1)


@implements(np.nanquantile)
def nanquantile(
    a: Row, q: Numbers, axis: Axis = None, *, method: Method = "linear", keepdims: Flag = False
) -> Any:
    return _quantiles(a, count_numbers(a), q, 1)


@implements(np.percentile)
def percentile(
    a: Row, q: Numbers, axis: Axis = None, *, method: Method = "linear", keepdims: Flag = False
) -> Any:
    return _quantiles(a, a.size, q, 100)


@implements(np.nanpercentile)
def nanpercentile(
    a: Row, q: Numbers, axis: Axis = None, *, method: Method = "linear", keepdims: Flag = False
) -> Any:
    return _quantiles(a, count_numbers(a), q, 100)
