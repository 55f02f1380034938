"""Reading and assigning elements and slices, of rows and of Python's sequences."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..functions import assignment
from ..intrinsics.fragments.memory import array_element
from ..intrinsics.fragments.moves import require_one_block
from ..intrinsics.fragments.tracing import Trace, is_fragment
from . import bools, strings
from .changes import replace
from .context import Context
from .formulas import UNKNOWN, are_same, at_most, formula
from .operands import (
    ONE_DIMENSION,
    as_integer,
    as_numeric,
    as_row,
    cast,
    check_lengths,
    from_python,
    is_integer,
    to_python,
)
from .program import takes_array
from .substitutes import arranging
from .values import (
    List,
    Matrix,
    Quantiles,
    Range,
    Value,
    describe,
    dtype_of,
    formula_of,
    is_array,
    is_constant,
    is_list,
    is_number,
    is_python_number,
    is_row,
    members,
    memory_of,
    walk,
)


def get_item(context: Context, whole: Any, index: Any) -> Any:
    """Translates `whole[index]`."""
    if isinstance(whole, Matrix):
        return _of_matrix(context, whole, index)
    if whole is np.r_ and not any(isinstance(each, slice | str) for each in walk(index)):
        return context.call(arranging.joined, (index if type(index) is tuple else (index,),))
    if is_constant(index) and isinstance(whole, tuple | List | dict) and not _is_fancy(whole, index):
        found = context.natively(operator.getitem, whole.items if isinstance(whole, List) else whole, index)
        is_slice = isinstance(index, slice)
        return type(whole)(found) if is_slice and isinstance(whole, List | Quantiles) else found
    if is_constant(index) and (isinstance(whole, str | range) or type(whole) is np.ndarray):
        return from_python(context.natively(operator.getitem, whole, to_python(index)))
    strings.refuse_messages(index)
    if not (is_row(whole) or isinstance(whole, tuple | List | range | Range | np.ndarray)):
        raise Misuse(
            f"{describe(whole)} cannot be indexed" + " by a run-time value" * isinstance(whole, dict)
        )
    if isinstance(whole, tuple | List) and not all(map(is_number, members(whole) or ())):
        raise Misuse("the index of a tuple or a list of arrays must be known while compiling")
    if not is_array(whole) and is_python_number(index):  # Python's sequences take a bool as 0 or 1.
        index = as_integer(context, index, "an index")
    return bools.with_forms(context, _of_row(context, whole, index), bools.forms_of(whole))


def _of_row(context: Context, whole: Any, index: Any) -> Any:
    is_python = isinstance(whole, range | Range) or all(map(is_python_number, members(whole) or [None]))
    row, index = as_row(context, whole), _checked_index(context, index)
    if is_number(index):
        return context.record(_element, row, index, is_python=is_python)
    if isinstance(index, slice):
        bounds = [*map(formula_of, members(index) or ())]
        facts = {"formula": _slice_formula(row, bounds), "broadcasts": row.broadcasts or _picks_one(index)}
        facts |= {"is_python": True} if is_list(whole) else {"memory": memory_of(row)}
        return context.record(_slice, row, index, **facts)
    if index.dtype == bool:
        check_lengths(context, row.formula, index.formula)
        return context.record(_picked, row, index, formula=at_most(row.formula))
    return context.record(_picked, row, index, formula=index.formula, broadcasts=index.broadcasts)


def _of_matrix(context: Context, matrix: Matrix, index: Any) -> Any:
    row, *column = index if type(index) is tuple else (index,)
    if not is_number(row) or len(column) > 1:
        raise Misuse("a matrix can only give its elements, as in np.corrcoef(a, b)[0, 1]")
    picked = context.call(np.array, (get_item(context, (matrix.top, matrix.bottom), row),))
    return get_item(context, picked, *column) if column else picked


def _is_fancy(whole: Any, index: Any) -> bool:
    return isinstance(whole, Quantiles) and not isinstance(index, int | np.integer | slice)


def _checked_index(context: Context, index: Any) -> Any:
    """Returns an integer, a slice of integers, or a row of integers or bool."""
    if type(index) is tuple:
        axes = [each for each in index if each is not Ellipsis]
        if len(axes) > 1:
            raise Misuse(ONE_DIMENSION)
        index = axes[0] if axes else Ellipsis
    if index is None:
        raise Misuse(ONE_DIMENSION)
    if index is Ellipsis:
        return slice(None)
    if isinstance(index, slice):
        bounds = (
            each if each is None else as_integer(context, each, "a slice's bound")
            for each in members(index) or ()
        )
        return slice(*(max(min(each, 2**62), -(2**62)) if isinstance(each, int) else each for each in bounds))
    if bools.may_be_bool_or_number(index):
        raise bools.refusal("its meaning as an index")
    if is_number(index):
        if dtype_of(index).kind == "b":
            raise Misuse("a single bool cannot be an index: convert it with int()")
        # An unsigned index must not wrap round to a negative one.
        return (
            index
            if isinstance(index, Value) and is_integer(index)
            else as_integer(context, index, "an index")
        )
    is_empty = isinstance(index, List) and not index.items
    row = as_row(context, np.zeros(0, int) if is_empty else index)
    if row.dtype.kind == "f":
        raise Misuse(f"indices must be integers or bool, not {row.dtype}: convert them with astype")
    return row


def _slice_formula(row: Value, bounds: list[Any]) -> Any:
    """Returns the formula of a slice's length, given those of its start, stop and step."""
    start, stop, step = bounds
    if start is None and stop is None and (step is None or are_same(step, -1)):
        return row.formula
    exact = formula(_slice_length, row.formula, *bounds)
    return exact if exact is not UNKNOWN else at_most(row.formula)


def _slice_length(length: int, *bounds: int | None) -> int:
    return len(range(length)[slice(*bounds)])


def _picks_one(index: slice) -> bool:
    """Tells whether a slice has at most one element, however long the row is."""
    is_valid = is_constant(index) and index.step != 0
    return is_valid and len(range(2**40)[index]) == 1


@takes_array
def _element(trace: Trace, row: Any, index: Any) -> Any:
    """Returns `row[index]`. An argument's element is read from memory, which needs no shuffle or barrier."""
    return row[index] if is_fragment(row) else array_element(row, index)


def _slice(trace: Trace, row: Any, index: slice) -> Any:
    if not (_is_one_of(index.start, None, 0) and _is_one_of(index.step, None, 1)):
        require_one_block(trace.placement)
    return row[index]


def _is_one_of(bound: Any, *constants: Any) -> bool:
    return any(are_same(bound, constant) for constant in constants)


def _picked(trace: Trace, row: Any, index: Any) -> Any:
    return row[index]


def set_item(context: Context, whole: Any, index: Any, given: Any) -> None:
    """Translates `whole[index] = given`."""
    if isinstance(whole, List) and is_constant(index) and not isinstance(index, slice):
        items = [*whole.items]
        context.natively(operator.setitem, items, index, given)
        replace(context, whole, List(tuple(items)))
    elif is_array(whole) and is_constant((whole, index, given)):
        copy = whole.copy()
        context.natively(operator.setitem, copy, to_python(index), to_python(given))
        replace(context, whole, from_python(copy))
    elif is_array(whole) or (is_list(whole) and is_number(index)):
        if is_array(whole) and bools.are_mixed(whole):
            raise bools.refusal("what an assignment stores")
        assigned = _assigned(context, whole, _checked_index(context, index), given)
        forms = bools.forms_of((whole, given)) if is_list(whole) else frozenset()
        replace(context, whole, bools.with_forms(context, assigned, forms))
    else:
        raise Misuse(f"{describe(whole)} cannot be changed in this way: use an array")


def _assigned(context: Context, whole: Any, index: Any, given: Any) -> Value:
    row, given = as_row(context, whole), as_numeric(context, given)
    if is_list(whole):  # A list keeps whatever it is given.
        row = cast(context, row, np.result_type(row.dtype, dtype_of(given)))
    if is_array(given):
        given = as_row(context, given)
        if given.broadcasts:
            given = get_item(context, given, 0)
    if is_number(given):
        given = cast(context, given, row.dtype)
    elif is_number(index):
        raise Misuse("one element cannot take a whole array")
    elif isinstance(index, slice):
        check_lengths(context, _slice_formula(row, [*map(formula_of, members(index) or ())]), given.formula)
    elif index.dtype != bool:
        check_lengths(context, index.formula, given.formula)
    facts = {"formula": row.formula, "broadcasts": row.broadcasts, "is_python": is_list(whole)}
    return context.record(_assign, row, index, given, **facts)


def _assign(trace: Trace, row: Any, index: Any, given: Any) -> Any:
    index = trace.typed(np.int64(index)) if isinstance(index, int) else index
    return assignment.assigned(row, index, trace.typed(given))
