"""Functions of neighbouring elements: differences, integrals, convolution and interpolation."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.control import branch, loop, require
from ..intrinsics.fragments.creation import positions
from ..intrinsics.fragments.moves import lookup, resized, shifted
from ..intrinsics.fragments.tracing import is_fragment, layout_of, variable
from .conversion import as_rows
from .registry import ArrayLike, Axis, Integer, Number, Row, implements, one_of

Mode = Annotated[str, one_of("full", "same", "valid")]


def _minus(a: Any, b: Any) -> Any:
    return a != b if a.dtype == bool else a - b


@implements(np.diff)
def diff(a: Row, n: Integer = 1, axis: Axis = -1, prepend: Number = None, append: Number = None) -> Any:
    if isinstance(n, int) and n < 0:
        raise Misuse(f"n={n} must not be negative")
    if prepend is not None or append is not None:
        if not isinstance(n, int):
            raise Misuse("n must be a compile-time constant where prepend or append is given")
        return _diff_with_ends(a, n, prepend, append) if n else a
    if isinstance(n, int) and n < 2:
        return _minus(a[1:], a[:-1]) if n else a
    n = variable(n, np.int64, a)
    require(n >= 0, "np.diff needs an n that is not negative")
    return loop(np.minimum(n, a.size).astype(np.int32), lambda _, a: np.diff(a), resized(a, a.size, 0))


def _diff_with_ends(a: Any, n: int, prepend: Any, append: Any) -> Any:
    """Returns `np.diff` with ends. It never joins them to the row, which may fill its layout already."""
    # NumPy makes an array of each end, so an integer constant counts as an int64.
    ends = [variable(end, getattr(end, "dtype", np.int64), a) for end in (prepend, append) if end is not None]
    dtype = np.result_type(a, *ends)
    a, ends = a.astype(dtype), [end.astype(dtype) for end in ends]
    if prepend is None:
        return np.diff(_minus(shifted(a, 1, ends[0]), a), n - 1)
    differences = _minus(a, shifted(a, -1, ends[0]))
    if append is None:
        return np.diff(differences, n - 1)
    last = _minus(ends[1], branch(a.size > 0, lambda: a[-1], lambda: ends[0]))
    return resized(differences, a.size + 1, last) if n == 1 else np.diff(differences, n - 1, append=last)


@implements(np.trapezoid)
def trapezoid(y: Row, x: Row = None, dx: Number = 1.0, axis: Axis = -1) -> Any:
    if x is not None:
        require(x.size == y.size, "np.trapezoid needs x and y of the same length")
    return ((dx if x is None else np.diff(x)) * (y[1:] + y[:-1]) / 2.0).sum()


def _convolve(a: Any, v: Any, mode: str, is_correlation: bool = False) -> Any:
    """Adds up a shifted multiple of the longer row for each element of the shorter one."""
    dtype = np.result_type(a, v)
    a, v = (resized(each.astype(dtype), each.size, False) for each in (a, v))
    is_swapped = a.size < v.size
    signal, taps = branch(is_swapped, lambda: (v, a), lambda: (a, v))
    n, m, tap = signal.size, taps.size, lookup(taps)
    # The result is the `length` elements of the full convolution from `start` on.
    if mode == "same":
        start, length = (m - 1 + (is_swapped & is_correlation)) >> 1, n
    else:
        start, length = (m - 1, n - m + 1) if mode == "valid" else (0, n + m - 1)
    start, length = np.minimum(start, m - 1), np.where(m > 0, length, 0)

    # The taps up to `start` look ahead. As in Horner's rule, the sum moves in place of the signal.
    zeros = resized(layout_of(a).full(n, False, dtype), n, False)
    sums = loop(start + 1, lambda j, sums: shifted(sums, 1, False) + tap(j) * signal, zeros)
    if mode == "valid":
        return sums[:length]

    def look_back(i: Any, state: Any) -> Any:
        sums, window = state
        window = shifted(window, -1, False)
        # An infinite tap must not meet the zeros that stand beyond the signal's ends.
        is_inside = (positions(sums) - (i + 1)).astype(np.uint32) < n.astype(np.uint32)
        return np.where(is_inside, sums + tap(start + 1 + i) * window, sums), window

    sums, _ = loop(m - 1 - start, look_back, (resized(sums, length, False), resized(signal, length, False)))
    return sums


@implements(np.convolve)
def convolve(a: ArrayLike, v: ArrayLike, mode: Mode = "full") -> Any:
    """Returns the convolution. Where a row is empty NumPy raises, and this gives an empty row."""
    a, v = as_rows(a, v)
    return _convolve(a, v, mode)


@implements(np.correlate)
def correlate(a: ArrayLike, v: ArrayLike, mode: Mode = "valid") -> Any:
    a, v = as_rows(a, v)
    return _convolve(a, v[::-1], mode, is_correlation=True)


@implements(np.interp)
def interp(x: ArrayLike, xp: ArrayLike, fp: ArrayLike) -> Any:
    """Interpolates linearly in float64. With no points NumPy raises, and this gives NaN."""
    is_scalar = not is_fragment(x) and not isinstance(x, tuple)
    x, xp, fp = (each.astype(np.float64) for each in as_rows(x, xp, fp))
    require(xp.size == fp.size, "np.interp needs xp and fp of the same length")
    before = np.searchsorted(xp, x, side="right").astype(np.int32) - 1
    left, right = np.maximum(before, 0), np.minimum(before + 1, xp.size - 1)

    def fetch(i: Any, found: Any) -> Any:
        table: Any = np.where(i < 2, xp, fp)
        return *found[1:], lookup(table)(np.where(i & 1, right, left))

    # A loop has one copy of the lookup, which is slow to compile for a long row.
    x0, x1, y0, y1 = loop(variable(4, np.int32, x), fetch, (x,) * 4)
    slope = (y1 - y0) / (x1 - x0)
    # As in NumPy, an infinity that spoils the result from one side gets a try from the other.
    y = slope * (x - x0) + y0
    y = np.where(np.isnan(y), slope * (x - x1) + y1, y)
    y = np.where((left == right) | (x == x0) | (np.isnan(y) & (y0 == y1)), y0, y)
    y = np.where((xp.size == 0) | (np.isnan(x) & (xp.size > 1)), np.nan, y)
    return y[0] if is_scalar else y
