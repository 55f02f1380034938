"""Changes to arrays and lists.

A kernel's rows never change, so a change makes a new row and gives it the old one's name. That is what NumPy
does as long as nothing else can see the array, which `replace` checks.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.moves import resized
from ..intrinsics.fragments.tracing import Trace
from . import bools
from .arithmetic import apply_operator
from .context import Context
from .formulas import formula
from .operands import as_numeric, cast, check_lengths
from .values import (
    OUTSIDE,
    Cursor,
    List,
    OneShot,
    Reversed,
    Zip,
    dtype_of,
    formula_of,
    is_array,
    is_list,
    is_number,
    members,
    memory_of,
    substituted,
)

_SEEN_ELSEWHERE = (
    "this array also has another name, a view, or a caller that holds it, where NumPy would show the change: "
    "change a .copy() of it, or give the other one a .copy()"
)


def _holders(whole: Any, target: Any, seen: set[int], is_looped_over: bool = False) -> Iterator[Any]:
    """Yields the arrays and lists that may share memory with `target`, once for each place that has them."""
    if memory_of(whole) & memory_of(target) and not (is_looped_over and whole is target):
        yield whole
    if id(whole) not in seen and (contents := members(whole)) is not None:
        seen.add(id(whole))
        is_loop = isinstance(whole, Cursor | OneShot | Zip | Reversed) or (
            is_looped_over and isinstance(whole, tuple)
        )
        for member in contents:
            yield from _holders(member, target, seen, is_loop)


def replace(context: Context, old: Any, new: Any) -> None:
    """Puts `new` wherever the array or the list `old` is, and refuses if `old` may have an alias."""
    if OUTSIDE in memory_of(old):
        raise Misuse(
            "a kernel cannot change a global array or list, nor one of a closure: change a .copy() of it"
        )
    state = context.variables, tuple(context.stack)
    holders = [*_holders(state, old, set())]
    if any(holder is not old for holder in holders) or (len(holders) > 1 and is_array(old)):
        raise Misuse(_SEEN_ELSEWHERE)
    context.variables, stack = substituted(state, {id(old): new})
    context.stack[:] = stack


def apply_in_place(context: Context, function: Any, target: Any, operand: Any) -> Any:
    """Translates an augmented assignment such as `target += operand`, and returns the new target."""
    if is_list(target) and function is operator.add:
        return extend(context, target, operand)
    result = apply_operator(context, function, target, operand)
    if is_list(target) and is_list(result):
        replace(context, target, result)
    if not is_array(target):
        return result
    result = into(context, target, result)
    # In `w[a:b] += x` the target has no name, and the assignment to `w` comes next.
    if any(holder is target for holder in _holders((context.variables, tuple(context.stack)), target, set())):
        replace(context, target, result)
    return result


def into(context: Context, target: Any, result: Any) -> Any:
    """Returns what the array `target` holds once a ufunc has written its `result` there."""
    if bools.are_mixed(target):
        raise bools.refusal("what an assignment stores")
    if not np.can_cast(dtype_of(result), dtype_of(target), "same_kind"):
        raise Misuse(
            f"NumPy cannot write a result of {dtype_of(result)} into an array of {dtype_of(target)}: "
            "write `w = w + x` in place of `w += x`, or convert the array first"
        )
    check_lengths(context, formula_of(target), formula_of(result))
    return cast(context, result, dtype_of(target))


def append(context: Context, target: Any, item: Any) -> Any:
    """Translates `target.append(item)`, and returns the longer list."""
    longer = _appended(context, target, item)
    replace(context, target, longer)
    return longer


def _appended(context: Context, target: Any, item: Any) -> Any:
    if isinstance(target, List):
        return List((*target.items, item))
    if not is_number(item):
        raise Misuse("a list whose length is not known while compiling can hold only numbers")
    dtype, length = np.result_type(target.dtype, dtype_of(item)), formula(operator.add, target.formula, 1)
    context.may_grow(length)
    operands = (cast(context, each, dtype) for each in (target, item))
    longer = context.record(_append, *operands, formula=length, is_python=True)
    return bools.with_forms(context, longer, bools.forms_of((target, item)))


def _append(trace: Trace, row: Any, number: Any) -> Any:
    return resized(row, row.size + 1, number)


def _extended(target: list[Any], items: Any) -> list[Any]:
    """Is translated for an iterator, which may read the list as it grows."""
    for item in items:
        target.append(item)
    return target


def extend(context: Context, target: Any, items: Any) -> Any:
    """Translates `target.extend(items)`, and returns the longer list."""
    if isinstance(items, OneShot):
        return context.call(_extended, (target, items))
    if isinstance(target, List) and isinstance(items, tuple | List | range):
        longer: Any = List((*target.items, *(items.items if isinstance(items, List) else items)))
    else:
        parts = [
            as_numeric(context, each) for each in (target, items) if not isinstance(each, List) or each.items
        ]
        longer = context.call(list, (context.call(np.concatenate, (tuple(parts),)),))
        longer = bools.with_forms(context, longer, bools.forms_of((target, items)))
    replace(context, target, longer)
    return longer
