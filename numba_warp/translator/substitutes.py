"""Plain Python versions of more functions, which are translated in place of the real ones."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import Misuse
from .registry import stands_for

# Python's functions


def _extreme(is_better: Any, skipping_nan: Any, args: Sequence[Any], default: Any, key: Any) -> Any:
    items = args[0] if len(args) == 1 else args
    if default is not None and len(items) == 0:
        return default
    if isinstance(items, np.ndarray) and key is None:
        # No comparison with NaN is true, so one stays only if it comes first.
        return items[0] if np.isnan(items[0]) else skipping_nan(items)
    items = items if isinstance(items, tuple | np.ndarray) else list(items)
    best = items[0]
    for item in items[1:] if isinstance(items, tuple) else items:
        if is_better(item, best) if key is None else is_better(key(item), key(best)):
            best = item
    return best


@stands_for(builtins.min)
def min_(*args: Any, default: Any = None, key: Any = None) -> Any:
    return _extreme(operator.lt, np.nanmin, args, default, key)


@stands_for(builtins.max)
def max_(*args: Any, default: Any = None, key: Any = None) -> Any:
    return _extreme(operator.gt, np.nanmax, args, default, key)


@stands_for(builtins.sum)
def sum_(iterable: Any, start: Any = 0) -> Any:
    if isinstance(iterable, np.ndarray):
        return start + iterable.sum(dtype=np.result_type(start, iterable))
    for item in iterable:
        start = start + item
    return start


@stands_for(builtins.any)
def any_(iterable: Any) -> bool:
    return bool(np.any(iterable))


@stands_for(builtins.all)
def all_(iterable: Any) -> bool:
    return bool(np.all(iterable))


@stands_for(builtins.sorted)
def sorted_(iterable: Any, *, reverse: bool = False) -> list[Any]:
    return list(np.sort(iterable)[::-1] if reverse else np.sort(iterable))


@stands_for(builtins.map)
def map_(function: Callable[..., Any], *iterables: Any) -> list[Any]:
    return [function(*items) for items in zip(*iterables, strict=False)]


@stands_for(builtins.divmod, np.divmod)
def divmod_(a: Any, b: Any) -> tuple[Any, Any]:
    return a // b, a % b


@stands_for(operator.contains)
def contains(whole: Any, wanted: Any) -> bool:
    if isinstance(whole, np.ndarray | range):
        return bool(np.any(np.asarray(whole) == wanted))
    found = False
    for each in whole:
        found = found or bool(each == wanted)
    return found


@stands_for(functools.reduce)
def reduce(function: Callable[[Any, Any], Any], iterable: Any, initial: Any = None) -> Any:
    result = iterable[0] if initial is None else initial
    for position in range(initial is None, len(iterable)):
        result = function(result, iterable[position])
    return result


@stands_for(math.prod)
def prod(iterable: Any, *, start: Any = 1) -> Any:
    return reduce(operator.mul, iterable, start)


# NumPy's functions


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


def _check_axis(axis: Any) -> None:
    if axis not in (None, 0, -1):
        raise Misuse("axis must be None, 0 or -1, since a row has one dimension")


@stands_for(np.concatenate, np.concat, np.hstack)
def concatenate(arrays: Sequence[Any], axis: Any = 0, *, dtype: Any = None) -> Any:
    _check_axis(axis)
    parts = [np.atleast_1d(each) for each in arrays]
    joined = np.empty(sum([len(part) for part in parts]), np.result_type(*parts) if dtype is None else dtype)
    start = 0
    for part in parts:
        joined[start : start + len(part)] = part
        start += len(part)
    return joined


@stands_for(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((arr, values), axis)


@stands_for(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    before, after = (pad_width, pad_width) if np.ndim(pad_width) == 0 else (pad_width[0], pad_width[-1])
    if before < 0 or after < 0:
        raise ValueError("np.pad needs widths that are not negative")
    n = len(array)
    positions = np.arange(before + n + after) - before
    if mode == "constant":
        ends = np.atleast_1d(constant_values).astype(array.dtype)
        padded = np.where(positions < 0, ends[0], ends[-1])
        padded[before : before + n] = array
        return padded
    if mode in ("edge", "wrap"):
        return np.take(array, positions, mode="clip" if mode == "edge" else "wrap")
    if mode not in ("reflect", "symmetric"):
        raise Misuse('mode must be "constant", "edge", "wrap", "reflect" or "symmetric"')
    period = 2 * n if mode == "symmetric" else max(2 * n - 2, 1)
    phases = positions % period
    return array[np.where(phases < n, phases, period - phases - (mode == "symmetric"))]


@stands_for(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    _check_axis(axis)
    a = np.atleast_1d(a)
    if np.ndim(repeats) == 0:
        return a[np.arange(len(a) * repeats) // max(repeats, 1)]
    return a[np.searchsorted(np.cumsum(repeats), np.arange(np.sum(repeats)), side="right")]


@stands_for(np.tile)
def tile(A: Any, reps: Any) -> Any:
    a = np.atleast_1d(A)
    return np.take(a, np.arange(len(a) * reps), mode="wrap")


@stands_for(np.nonzero)
def nonzero(a: Any) -> tuple[Any]:
    return (np.flatnonzero(a),)


@stands_for(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    """A sorted row is partitioned round every element."""
    return np.sort(a, axis)


@stands_for(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    return np.argsort(a, axis)


@stands_for(np.select)
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    result = np.asarray(default, np.result_type(*choicelist, default))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, choice, result)
    return result


@stands_for(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = np.asarray(bins)
    if len(bins) > 1 and bins[0] > bins[-1]:
        return len(bins) - np.searchsorted(bins[::-1], x, side="left" if right else "right")
    return np.searchsorted(bins, x, side="left" if right else "right")


@stands_for(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p = np.asarray(p)
    y = np.zeros_like(x, np.result_type(x, p)) if np.ndim(x) else np.result_type(x, p).type(0)
    for coefficient in p:
        y = y * x + coefficient
    return y


@stands_for(np.gradient)
def gradient(f: Any, spacing: Any = 1.0, *, axis: Any = None) -> Any:
    _check_axis(axis)
    if np.ndim(spacing) > 0:
        raise Misuse("the spacing must be one number")
    if len(f) < 2:
        raise ValueError("np.gradient needs at least two elements")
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
    return len(a1) == len(a2) and bool(np.all(np.equal(a1, a2)))


@stands_for(np.isin)
def isin(element: Any, test_elements: Any) -> Any:
    found = np.zeros_like(element, bool)
    for each in np.atleast_1d(test_elements):
        found |= element == each
    return found


def quantiles(a: Any, q: Any, whole: int, skips_nan: bool) -> Any:
    """Stands for `np.quantile` and its kin where `q` is a row."""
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
    return 1 / (1 + np.exp(-x))
