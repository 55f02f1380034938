"""Sorting a row, and searching it."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from ..intrinsics.fragments.control import loop
from ..intrinsics.fragments.creation import positions
from ..intrinsics.fragments.moves import lookup
from ..intrinsics.fragments.ordering import sorting_order
from ..intrinsics.fragments.tracing import is_fragment, layout_of, variable
from .conversion import as_rows
from .registry import ArrayLike, Axis, Flag, Row, implements, one_of

Kind = Annotated[str | None, one_of("quicksort", "mergesort", "heapsort", "stable")]
Side = Annotated[str, one_of("left", "right")]


def _first_extreme(a: Any, op: str) -> Any:
    """Returns the index that "argmin" or "argmax" picks, where a NaN beats every number."""
    keys = a.astype(np.int32) if a.dtype.itemsize < 4 else a
    _, index = layout_of(a).reduce((keys, positions(a)), op, propagate_nan=True)
    return index.astype(np.int64)


@implements(np.argmin, method=True)
def argmin(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """Returns the index of the first minimum or of the first NaN, and -1 for an empty row."""
    return _first_extreme(a, "argmin")


@implements(np.argmax, method=True)
def argmax(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """Returns the index of the first maximum or of the first NaN, and -1 for an empty row."""
    return _first_extreme(a, "argmax")


@implements(np.sort)
def sort(a: Row, axis: Axis = -1, kind: Kind = None, *, stable: Flag = False) -> Any:
    """Returns the sorted row. Only floats need the slower stable sort, which keeps -0.0 and 0.0 in order."""
    if a.dtype.kind == "f" and (stable or kind in ("stable", "mergesort")):
        return layout_of(a).sort(a, a)[0]
    return layout_of(a).sort(a)


@implements(np.argsort, method=True)
def argsort(a: Row, axis: Axis = -1, kind: Kind = None, *, stable: Flag = False) -> Any:
    """Returns the indices of a stable sort, whatever `kind` is."""
    return sorting_order(a)


def _sorts_before(x: Any, y: Any) -> Any:
    """Tells whether a sort puts `x` before `y`. It puts NaN last."""
    if not all(each.dtype.kind == "f" for each in (x, y)):
        return x < y
    return (x < y) | (np.isnan(y) & ~np.isnan(x))


@implements(np.searchsorted, method=True)
def searchsorted(a: ArrayLike, v: ArrayLike, side: Side = "left") -> Any:
    """Returns where each of `v` would go in the sorted row `a`."""
    is_scalar = not is_fragment(v) and not isinstance(v, tuple)
    if is_scalar:
        v = variable(v, np.result_type(a, v) if a.dtype.kind == "f" else getattr(v, "dtype", np.int64), a)
    else:
        a, v = as_rows(a, v)
    if "f" in (a.dtype.kind, v.dtype.kind):
        a, v = (each.astype(np.result_type(a, v)) for each in (a, v))

    def comes_first(element: Any) -> Any:
        return _sorts_before(element, v) if side == "left" else ~_sorts_before(v, element)

    if is_scalar:
        return comes_first(a).sum()
    rows, look_up = layout_of(a), lookup(a)
    bits = rows.size.bit_length()

    # Bisection finds the count of elements that come first, from its highest bit down.
    def try_bit(i: Any, count: Any) -> Any:
        more = count + (1 << (bits - 1 - i))
        return np.where((more <= a.size) & comes_first(look_up(more - 1)), more, count)

    return loop(variable(bits, np.int32, a), try_bit, rows.full(v.size, 0, np.int32)).astype(np.int64)
