"""NumPy's functions that make an array: from a length, from a range, or from other arrays and numbers."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.control import require
from ..intrinsics.fragments.creation import progression
from ..intrinsics.fragments.tracing import Trace
from . import sequences
from .arithmetic import apply_operator, apply_ufunc
from .context import Context
from .operands import (
    ONE_DIMENSION,
    as_dtype,
    as_integer,
    as_numeric,
    as_row,
    cast,
    is_integer,
    length_of,
    same,
)
from .registry import HANDLERS, translates
from .values import List, Value, computed_as, dtype_of, formula_of, is_array, is_number, is_row, members


def _checked_length(context: Context, shape: Any) -> Any:
    if isinstance(shape, tuple | List):
        if len(lengths := members(shape) or ()) != 1:
            raise Misuse(ONE_DIMENSION)
        (shape,) = lengths
    length = as_integer(context, shape, "a length")
    context.may_grow(formula_of(length))
    if isinstance(length, Value):
        context.record(_require_room, length)
    return length


def _require_room(trace: Trace, length: Any) -> None:
    require(length >= 0, "an array cannot have a negative length")
    require(
        length <= trace.placement.size,
        "an array is longer than the rows, and its length depends on the data or on a loop's iterations",
    )


@translates(np.full)
def _full(context: Context, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    if not is_number(fill_value):
        raise Misuse("fill_value must be a number")
    dtype, length = (
        dtype_of(fill_value) if dtype is None else as_dtype(dtype),
        _checked_length(context, shape),
    )
    fill = cast(context, fill_value, dtype)
    return context.record(_filled, length, fill, formula=formula_of(length), broadcasts=length == 1)


def _filled(trace: Trace, length: Any, fill: Any) -> Any:
    return trace.layout.full(length, fill)


def _constant(fill_value: int, context: Context, shape: Any, dtype: Any = None) -> Any:
    return _full(context, shape, fill_value, float if dtype is None else dtype)


for _function, _fill in (np.zeros, 0), (np.ones, 1), (np.empty, 0):
    HANDLERS[_function] = functools.partial(_constant, _fill)


@translates(np.arange)
def _arange(context: Context, start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    if not all(map(is_number, (start, stop, step))):
        raise Misuse("start, stop and step must be numbers")
    if all(map(is_integer, (start, stop, step))):
        numbers = sequences.make_range(context, start, stop, step)
        length = _checked_length(context, sequences.length(context, numbers))
        row = context.record(_integers, length, numbers.start, numbers.step, formula=formula_of(length))
        return row if dtype is None else cast(context, row, as_dtype(dtype))
    start, stop, step = (context.call(float, (each,)) for each in (start, stop, step))
    span = apply_operator(context, operator.truediv, apply_operator(context, operator.sub, stop, start), step)
    counts = context.call(np.arange, (context.call(math.ceil, (span,)),))
    # NumPy finds the step again from the first two elements, in the result's type.
    dtype = computed_as(as_dtype(float if dtype is None else dtype))
    first, second = (
        cast(context, each, dtype) for each in (start, apply_operator(context, operator.add, start, step))
    )
    scaled = apply_ufunc(
        context, np.multiply, [cast(context, counts, dtype), context.call(np.subtract, (second, first))]
    )
    return apply_ufunc(context, np.add, [scaled, first])


def _integers(trace: Trace, length: Any, start: Any, step: Any) -> Any:
    return progression(trace.layout.arange(length), start, step)


@translates(np.array)
def _array(context: Context, object: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> Any:
    if ndmin > 1:
        raise Misuse(ONE_DIMENSION)
    array = as_row(context, object) if ndmin else as_numeric(context, object)
    converted = cast(context, array, dtype_of(array) if dtype is None else as_dtype(dtype))
    if not (copy and converted is object and isinstance(object, Value) and is_array(object)):
        return converted
    return context.record(same, converted, formula=converted.formula, broadcasts=converted.broadcasts)


@translates(np.squeeze)
def _squeeze(context: Context, a: Any) -> Any:
    array = _array(context, a, copy=False)
    return context.call(operator.getitem, (array, 0)) if is_row(array) and array.broadcasts else array


HANDLERS[np.copy] = _array
HANDLERS[np.asarray] = HANDLERS[np.asanyarray] = lambda context, a, dtype=None: _array(
    context, a, dtype, copy=False
)
translates(np.ravel, np.atleast_1d, np.ascontiguousarray)(
    lambda context, a: _array(context, a, copy=False, ndmin=1)
)
HANDLERS[np.real] = lambda context, a: _array(context, a, copy=False)
HANDLERS[np.stack] = lambda context, arrays, axis=0: _array(context, arrays)
HANDLERS[np.shape] = lambda context, a: () if is_number(a) else (length_of(context, as_numeric(context, a)),)
HANDLERS[np.size] = lambda context, a, axis=None: (*context.call(np.shape, (a,)), 1)[0]
