"""Assignments to a row's elements, each of which returns the changed row. Only `rowwise` offers them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..intrinsics.fragments.control import branch, require
from ..intrinsics.fragments.creation import positions
from ..intrinsics.fragments.moves import last_writers, lookup, resized, shifted
from ..intrinsics.fragments.subscripts import slice_extent
from ..intrinsics.fragments.tracing import is_fragment

_OUT_OF_RANGE = "the index of an assignment is out of range"


def assigned(a: Any, index: Any, values: Any) -> Any:
    """Returns `a` after `a[index] = values`, where `values` is a row or a scalar of `a`'s type."""
    if isinstance(index, slice):
        return _to_slice(a, index, values)
    if is_fragment(index) and index.dtype == bool:
        return _to_mask(a, index, values)
    require((index >= -a.size) & (index < a.size), _OUT_OF_RANGE)
    index = index.astype(np.int32)
    index = np.where(index < 0, index + a.size, index)
    if not is_fragment(index):
        return np.where(positions(a) == index, values, a)
    writers = last_writers(a, index)
    return np.where(writers >= 0, _elements(values, writers, index.size, a.dtype), a)


def _elements(values: Any, wanted: Any, count: Any, dtype: Any) -> Any:
    """Returns `values[wanted]`, where `values` is a scalar or must have `count` elements or one."""
    if not is_fragment(values):
        return values
    _require_count(values, count)
    return lookup(values)(np.where(values.size == 1, 0, wanted)).astype(dtype)


def _require_count(values: Any, count: Any) -> None:
    require((values.size == count) | (values.size == 1), "an assignment has more or fewer values than places")


def _to_mask(a: Any, mask: Any, values: Any) -> Any:
    require(mask.size == a.size, "a mask must have the length of the array that it indexes")
    if not is_fragment(values):
        return np.where(mask, values, a)
    before = mask.cumsum().astype(np.int32) - 1
    return np.where(mask, _elements(values, before, mask.sum(), a.dtype), a)


def _to_slice(a: Any, index: slice, values: Any) -> Any:
    first, step, count = slice_extent(a, index)
    distance = positions(a) - first
    if _is_constant(index.step, None, 1):
        rank, is_inside = distance, distance.astype(np.uint32) < count.astype(np.uint32)
    else:
        rank = distance // step
        is_inside = (rank * step == distance) & (rank >= 0) & (rank < count)
    if not (
        is_fragment(values) and _is_constant(index.step, None, 1) and _is_constant(index.start, None, 0, 1)
    ):
        return np.where(is_inside, _elements(values, rank, count, a.dtype), a)
    # These elements are at most one place from where they must go, and need no pass through shared memory.
    _require_count(values, count)
    values = resized(values.astype(a.dtype), values.size, False)
    spread = branch(
        values.size == count, lambda: resized(values, a.size, False), lambda: np.full_like(a, values[0])
    )
    return np.where(is_inside, shifted(spread, -1, False) if index.start == 1 else spread, a)


def _is_constant(bound: Any, *choices: int | None) -> bool:
    return (bound is None or isinstance(bound, int)) and bound in choices
