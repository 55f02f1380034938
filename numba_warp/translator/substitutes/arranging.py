"""NumPy's functions that join, split, pick and rearrange elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import Misuse
from ..operands import ONE_DIMENSION
from ..registry import stands_for


def check_axis(axis: Any) -> None:
    if axis not in (None, 0, -1):
        raise Misuse("axis must be None, 0 or -1, since a row has one dimension")


@stands_for(np.concatenate, np.concat, np.hstack)
def concatenate(arrays: Sequence[Any], axis: Any = 0, *, dtype: Any = None) -> Any:
    check_axis(axis)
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


def _for_both_ends(given: Any) -> tuple[Any, Any]:
    """Returns the two numbers in `x`, `(x,)`, `(x, y)` or `((x, y),)`."""
    given = given[0] if np.ndim(given) == 2 and len(given) == 1 else given
    return (given, given) if np.ndim(given) == 0 else (given[0], given[-1])


@stands_for(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    array, (before, after) = np.asarray(array), _for_both_ends(pad_width)
    if before < 0 or after < 0:
        raise ValueError("np.pad needs widths that are not negative")
    n = len(array)
    positions = np.arange(before + n + after) - before
    if mode == "constant":
        ends = np.ravel(constant_values).astype(array.dtype)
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
    check_axis(axis)
    a = np.atleast_1d(a)
    if np.ndim(repeats) == 0:
        return a[np.arange(len(a) * repeats) // max(repeats, 1)]
    repeats = np.asarray(repeats)
    if len(repeats) not in (1, len(a)) or np.any(repeats < 0):
        raise ValueError("np.repeat needs one count, or one for each element, and none may be negative")
    if len(repeats) == 1:
        return repeat(a, int(repeats[0]))
    return a[np.searchsorted(np.cumsum(repeats), np.arange(np.sum(repeats)), side="right")]


@stands_for(np.tile)
def tile(A: Any, reps: Any) -> Any:
    if np.ndim(reps) > 0 and len(reps) != 1:
        raise Misuse(ONE_DIMENSION)
    a, reps = np.atleast_1d(A), reps[0] if np.ndim(reps) > 0 else reps
    return np.take(a, np.arange(len(a) * reps), mode="wrap")


@stands_for(np.nonzero)
def nonzero(a: Any) -> tuple[Any]:
    return (np.flatnonzero(a),)


@stands_for(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    """Returns the sorted row, which is a valid partition for every `kth`."""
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


def joined(parts: Sequence[Any]) -> Any:
    """Stands for `np.r_[parts]`, where a Python number takes the type of the arrays."""
    typed = [np.asarray(part) if isinstance(part, list | tuple) else part for part in parts]
    return concatenate(typed, dtype=np.result_type(*typed))


@stands_for(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    if np.ndim(indices_or_sections) == 0 and len(ary) % indices_or_sections:
        raise ValueError("np.split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


@stands_for(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    check_axis(axis)
    ary = np.asarray(ary)
    if np.ndim(indices_or_sections) == 0:
        size, longer = len(ary) // indices_or_sections, len(ary) % indices_or_sections
        indices_or_sections = [k * size + min(k, longer) for k in range(1, indices_or_sections)]
    edges = [0, *indices_or_sections, None]
    return [ary[edges[k] : edges[k + 1]] for k in range(len(edges) - 1)]


@stands_for(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    check_axis(axis)
    arr = np.asarray(arr)
    if not isinstance(obj, slice) and np.ndim(obj) == 0:
        positions = np.arange(len(arr) - 1)
        return arr[positions + (positions >= np.arange(len(arr))[obj])]
    is_kept = np.ones(len(arr), bool)
    is_kept[obj] = False
    return arr[is_kept]


@stands_for(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    if isinstance(obj, slice) or np.ndim(obj) > 0:
        raise Misuse("the place to insert at must be one integer")
    arr = np.asarray(arr)
    if not -len(arr) <= obj <= len(arr):
        raise IndexError("np.insert was given an index that is out of range")
    return concatenate((arr[:obj], values, arr[obj:]), axis, dtype=arr.dtype)


@stands_for(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return np.take(arr, indices, axis)


@stands_for(np.compress, np.extract)
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    return np.take(a, np.flatnonzero(condition), axis)


@stands_for(np.unique)
def unique(ar: Any, *, return_counts: bool = False) -> Any:
    ordered = np.sort(ar)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    if return_counts:
        return ordered[is_first], np.diff(np.flatnonzero(is_first), append=len(ordered))
    return ordered[is_first]
