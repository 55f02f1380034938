"""NumPy's functions that compute or count."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.errors import Misuse
from ..registry import HANDLERS, stands_for
from ..values import Matrix
from .arranging import check_axis


def _listed_as_array(x: Any) -> Any:
    """Converts a list or a tuple. Unlike `np.asarray`, it leaves a Python number without a dtype."""
    return np.asarray(x) if isinstance(x, list | tuple) else x


@stands_for(np.linspace)
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None
) -> Any:
    kind, intervals = np.result_type(start, stop, 0.0), num - 1 if endpoint else num
    counts, span = np.arange(num, dtype=kind), np.subtract(stop, start, dtype=kind)
    step = span / intervals if intervals > 0 else span * np.nan
    points = counts * (step if intervals > 0 else span) + start
    if endpoint and num > 1:
        points[-1] = stop
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)
    return (points, step) if retstep else points


@stands_for(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = np.asarray(bins)
    if len(bins) > 1 and bins[0] > bins[-1]:
        return len(bins) - np.searchsorted(bins[::-1], x, side="left" if right else "right")
    return np.searchsorted(bins, x, side="left" if right else "right")


@stands_for(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = np.asarray(p), _listed_as_array(x)
    y = np.zeros_like(x, np.result_type(x, p)) if np.ndim(x) else np.result_type(x, p).type(0)
    for coefficient in p:
        y = y * x + coefficient
    return y


@stands_for(np.gradient)
def gradient(f: Any, spacing: Any = 1.0, *, axis: Any = None) -> Any:
    check_axis(axis)
    if np.ndim(spacing) > 0:
        raise Misuse("the spacing must be one number")
    if len(f) < 2:
        raise ValueError("np.gradient needs at least two elements")
    f = np.asarray(f)
    f = f.astype(np.result_type(f, 0.0))
    slopes = np.empty_like(f)
    slopes[1:-1] = (f[2:] - f[:-2]) / (2.0 * spacing)
    slopes[0], slopes[-1] = (f[1] - f[0]) / spacing, (f[-1] - f[-2]) / spacing
    return slopes


@stands_for(np.inner, np.vdot)
def inner(a: Any, b: Any) -> Any:
    return np.dot(a, b)


@stands_for(np.nanprod)
def nanprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.prod(np.where(np.isnan(a), True, a), axis, dtype)


@stands_for(np.nancumprod)
def nancumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumprod(np.where(np.isnan(a), True, a), axis, dtype)


@stands_for(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> bool:
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


@stands_for(np.array_equal)
def array_equal(a1: Any, a2: Any) -> bool:
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


@stands_for(np.isin)
def isin(element: Any, test_elements: Any) -> Any:
    element = _listed_as_array(element)
    found = np.zeros_like(element, bool)
    for each in np.atleast_1d(test_elements):
        found |= element == each
    return found


def quantiles(a: Any, q: Any, whole: int, skips_nan: bool) -> Any:
    """Stands for the quantile functions where `q` is a row. `whole` is 100 for percentiles, else 1."""
    if not np.all((q >= 0) & (q <= whole)):
        raise ValueError(f"q must be from 0 to {whole}")
    dtype = np.result_type(np.result_type(a, 0.0), np.result_type(q, 0.0))
    ordered, count = np.sort(a).astype(dtype), np.count_nonzero(a == a) if skips_nan else len(a)
    if count == 0 or np.isnan(ordered[count - 1]):
        return np.full(len(q), np.nan, dtype)
    places = q.astype(np.float64) / whole * (count - 1)
    below = places.astype(np.int32)
    lower, upper, fraction = (
        ordered[below],
        ordered[np.minimum(below + 1, count - 1)],
        (places - below).astype(dtype),
    )
    return np.where(
        fraction >= 0.5, upper - (upper - lower) * (1 - fraction), lower + (upper - lower) * fraction
    )


def expit(x: Any) -> Any:
    """Stands for `scipy.special.expit`."""
    return 1 / (1 + np.exp(-_listed_as_array(x)))


@stands_for(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    ary = np.asarray(ary)
    before, after = [np.asarray(() if end is None else end, ary.dtype) for end in (to_begin, to_end)]
    return np.concatenate((before, ary[1:] - ary[:-1], after))


@stands_for(np.fix)
def fix(x: Any) -> Any:
    return np.trunc(x)


@stands_for(np.sinc)
def sinc(x: Any) -> Any:
    angle = np.pi * _listed_as_array(x)
    return np.where(angle == 0, True, np.sin(angle) / angle)


def _cosine_window(length: Any, mean: float) -> Any:
    steps = np.arange(1 - length, length, 2)
    return mean + (1 - mean) * np.cos(np.pi * steps / max(length - 1, 1))


@stands_for(np.hanning)
def hanning(M: Any) -> Any:
    return _cosine_window(M, 0.5)


@stands_for(np.hamming)
def hamming(M: Any) -> Any:
    return _cosine_window(M, 0.54)


@stands_for(np.bincount)
def bincount(x: Any, *, minlength: Any = 0) -> Any:
    x = np.asarray(x)
    if x.dtype.kind == "f":
        raise Misuse("it needs integers: convert them with astype")
    ordered = np.sort(x)
    if len(x) > 0 and ordered[0] < 0:
        raise ValueError("np.bincount needs integers that are not negative")
    needed = int(ordered[-1]) + 1 if len(x) > 0 else 0
    bins = np.arange(minlength) if needed <= minlength else np.arange(needed)
    return np.searchsorted(ordered, bins, side="right") - np.searchsorted(ordered, bins)


@stands_for(np.cov)
def cov(m: Any, y: Any = None, *, bias: bool = False, ddof: Any = None) -> Any:
    freedom = max(len(m) - (int(not bias) if ddof is None else ddof), 0)
    first = np.asarray(m, np.float64) - np.mean(m, dtype=np.float64)
    if y is None:
        return first @ first / freedom
    second = np.asarray(y, np.float64) - np.mean(y, dtype=np.float64)
    return _symmetric(first @ first / freedom, first @ second / freedom, second @ second / freedom)


@stands_for(np.corrcoef)
def corrcoef(x: Any, y: Any) -> Any:
    covariances = cov(x, y)
    first, second = np.sqrt(covariances[0, 0]), np.sqrt(covariances[1, 1])
    return _symmetric(first / first, np.clip(covariances[0, 1] / first / second, -1, 1), second / second)


def _symmetric(first: Any, between: Any, second: Any) -> Matrix:
    return Matrix((first, between), (between, second))


HANDLERS[Matrix] = lambda context, *rows: Matrix(*rows)
