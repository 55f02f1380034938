"""Conversions between constants, sequences, numbers and rows, and NumPy's rules for their common type."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.dtypes import parse_stored_dtype
from ..core.errors import Misuse
from ..core.fragments import FragmentType
from ..core.scalars import INT64
from ..emit.addresses import constant_pointer
from ..intrinsics.fragments import Fragment
from ..intrinsics.fragments.control import branch, require
from ..intrinsics.fragments.creation import positions
from ..intrinsics.fragments.moves import resized
from ..intrinsics.fragments.tracing import Trace, is_fragment, traced_array
from .bools import with_forms
from .context import Context
from .formulas import are_same, first_known, formula
from .program import elementwise, takes_array
from .values import (
    List,
    Range,
    Value,
    computed_as,
    describe,
    dtype_of,
    formula_of,
    is_array,
    is_constant,
    is_number,
    is_python_number,
    is_row,
    members,
    memory_of,
)

ONE_DIMENSION = "every array in a kernel has one dimension, since the function gets one row at a time"
# A constant row with more elements than this is read from memory.
_MOST_SELECTED = 4


def to_python(constant: Any) -> Any:
    """Returns a constant as Python has it, so that a function can be called on it now."""
    if isinstance(constant, List):
        return [*map(to_python, constant.items)]
    if isinstance(constant, dict):
        return {key: to_python(member) for key, member in constant.items()}
    return tuple(map(to_python, constant)) if type(constant) is tuple else constant


def from_python(thing: Any) -> Any:
    """Returns a Python object in the translator's form, where lists and arrays cannot be modified."""
    if isinstance(thing, list):
        return List(tuple(map(from_python, thing)))
    if isinstance(thing, np.ndarray):
        if not thing.ndim:
            return thing[()]
        if thing.flags.writeable:  # Other paths may have this very array, and so may the user.
            thing = thing.view()
            thing.flags.writeable = False
    return tuple(map(from_python, thing)) if type(thing) is tuple else thing


def as_dtype(given: Any) -> Any:
    """Returns the NumPy dtype that `given` names."""
    try:
        dtype = np.dtype(given)
    except TypeError:
        raise Misuse(f"{describe(given)} is not a dtype") from None
    parse_stored_dtype(dtype)
    return dtype


def as_numeric(context: Context, thing: Any) -> Any:
    """Returns a number as it is, and a sequence of numbers as a constant array or a row."""
    if is_number(thing):
        return thing
    if isinstance(thing, Range):
        return context.call(np.arange, (thing.length,)) if _is_plain(thing) else _arange(context, thing)
    if is_row(thing):
        return context.record(same, thing, formula=thing.formula) if thing.is_python else thing
    if isinstance(thing, tuple | List | range) or type(thing) is np.ndarray:
        if is_constant(thing):
            return from_python(context.natively(np.asarray, to_python(thing)))
        if not all(map(is_number, items := members(thing) or ())):
            raise Misuse(ONE_DIMENSION)
        dtype = np.result_type(*map(dtype_of, items))
        context.may_grow(len(items))
        converted = tuple(cast(context, item, dtype) for item in items)
        return context.record(_from_numbers, converted, dtype, formula=len(items), broadcasts=len(items) == 1)
    if isinstance(thing, complex | np.complexfloating):
        raise Misuse("a kernel has no complex numbers: keep the real and the imaginary part separately")
    if isinstance(thing, np.generic) and computed_as(thing.dtype) == np.float32:
        return np.float32(thing)
    is_on_gpu = hasattr(type(thing), "__cuda_array_interface__") or hasattr(thing, "__array__")
    advice = ": pass it as an argument" if is_on_gpu else ""
    raise Misuse(f"a number or an array is needed here, and this is {describe(thing)}{advice}")


def _is_plain(numbers: Range) -> bool:
    return are_same(numbers.start, 0) and are_same(numbers.step, 1)


def _arange(context: Context, numbers: Range) -> Any:
    scaled = context.call(operator.mul, (context.call(np.arange, (numbers.length,)), numbers.step))
    return context.call(operator.add, (scaled, numbers.start))


def as_row(context: Context, thing: Any) -> Value:
    """Returns a row that the kernel holds. A number gives a row of one element."""
    thing = as_numeric(context, thing)
    if is_number(thing):
        thing = as_numeric(context, (thing,))
    if isinstance(thing, Value):
        return thing
    if thing.ndim != 1:
        raise Misuse(ONE_DIMENSION)
    if thing.dtype.kind in "cOSUMm":
        raise Misuse(f"an array holds {thing.dtype}, and a kernel has only real numbers and bool")
    context.may_grow(len(thing))
    facts = {"formula": len(thing), "broadcasts": len(thing) == 1, "memory": memory_of(thing)}
    return context.record(_from_constants, thing.astype(computed_as(thing.dtype)), **facts)


def same(trace: Trace, value: Any) -> Any:
    """Returns its argument. Recording this step gives a new `Value`, such as a copy, at no cost."""
    return value


def _from_numbers(trace: Trace, numbers: Sequence[Any], dtype: Any) -> Any:
    row = trace.layout.full(len(numbers), numbers[0], dtype)
    for position, number in enumerate(numbers[1:], 1):
        row = np.where(positions(row) == position, trace.typed(number), row)
    return row


def _from_constants(trace: Trace, array: np.ndarray) -> Any:
    data = array.tobytes()
    if data == array[:1].tobytes() * len(array):
        return trace.layout.full(len(array), array[0] if len(array) else False, array.dtype)
    if len(array) <= _MOST_SELECTED:
        return _from_numbers(trace, [*array], array.dtype)
    if (e := trace.e) is None:
        # The type must be that of the load, which holds even int64 at its full width.
        return _as_kind(trace, None, (array.dtype.name, False))
    return trace.layout.load(
        traced_array(trace, constant_pointer(e, data), array.dtype, e.const(INT64, len(array)))
    )


def cast(context: Context, thing: Any, dtype: Any, is_python: bool = False) -> Any:
    """Converts a number or an array, as an assignment to an array of `dtype` does."""
    if not isinstance(thing, Value):
        with np.errstate(all="ignore"):
            converted = context.natively(np.asarray, thing, dtype).astype(computed_as(np.dtype(dtype)))
        return converted.item() if is_python else from_python(converted)
    if thing.dtype == dtype and (thing.is_python == is_python or thing.is_row):
        return with_forms(context, thing, frozenset())
    if thing.is_row:
        return context.record(converted_to, thing, dtype, formula=thing.formula, broadcasts=thing.broadcasts)
    if thing.is_python and thing.dtype.kind == "i" and np.dtype(dtype).kind in "iu" and dtype != np.int64:
        context.record(_require_fit, thing, dtype)
    convert = type(np.dtype(dtype).type(0).item()) if is_python else np.dtype(dtype).type
    return context.record(
        converted_to, thing, dtype, formula=formula(convert, thing.formula), is_python=is_python
    )


@elementwise
def converted_to(trace: Trace, value: Any, dtype: Any) -> Any:
    """Converts a traced value. For a narrow float it rounds to that type, and returns float32."""
    if computed_as(np.dtype(dtype)) == dtype:
        return value.astype(dtype)
    return trace.elementwise(vars(Fragment)["astype"], value, np.dtype(dtype).name)


def _require_fit(trace: Trace, number: Any, dtype: Any) -> None:
    require(number.astype(dtype) == number, f"a Python integer is out of bounds for {np.dtype(dtype)}")


def for_promotion(operands: Sequence[Any], keeps_float_rows: bool = True) -> list[Any]:
    """Returns each operand's dtype, or `int` or `float` if the operand adapts to the others' type.

    In NumPy only a Python number adapts. Here, as in a kernel, any number adapts to a row of floats, so that
    a stray float64 scalar does not make a whole row float64.
    """
    has_floats = keeps_float_rows and any(is_array(each) and dtype_of(each).kind == "f" for each in operands)

    def described(operand: Any) -> Any:
        dtype, is_weak = dtype_of(operand), is_python_number(operand) or (has_floats and is_number(operand))
        return dtype if not is_weak or dtype.kind == "b" else float if dtype.kind == "f" else int

    return [*map(described, operands)]


def common_dtype(operands: Sequence[Any], keeps_float_rows: bool = True) -> np.dtype[Any]:
    """Returns the dtype that the operands are promoted to."""
    kinds = for_promotion(operands, keeps_float_rows)
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def for_loop(context: Context, operand: Any, dtype: np.dtype[Any]) -> Any:
    """Converts an operand to the `dtype` in which a ufunc computes.

    For int64, it leaves Python integers and rows of 8- or 16-bit elements as they are, so that the kernel may
    compute in 32 bits.
    """
    if dtype == np.int64 and type(operand) is int and np.iinfo(dtype).min <= operand <= np.iinfo(dtype).max:
        return operand
    is_widened = dtype == np.int64 and is_row(operand) and operand.dtype.itemsize < 4
    return operand if is_widened else cast(context, operand, dtype)


def broadcast(context: Context, operands: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Makes all the arrays among `operands` rows of one length.

    It returns the operands, and the facts that `Context.record` needs for a result of that length.
    """
    operands = [as_row(context, each) if is_array(each) else each for each in operands]
    rows = [*filter(is_row, operands)]
    if full := [row for row in rows if not row.broadcasts]:
        operands = [
            stretched(context, each, full[0]) if is_row(each) and each.broadcasts else each
            for each in operands
        ]
        for other in full[1:]:
            check_lengths(context, full[0].formula, other.formula)
    return operands, {"formula": first_known(*(row.formula for row in full or rows)), "broadcasts": not full}


def stretched(context: Context, single: Value, like: Value) -> Value:
    """Returns a row as long as `like` that repeats the one element of `single`."""
    return context.record(_stretch, single, like, formula=like.formula)


def _stretch(trace: Trace, single: Any, like: Any) -> Any:
    require((single.size == 1) | (like.size == 0), "the arrays of one operation have different lengths")
    element = branch(single.size == 1, lambda: single[0], lambda: trace.typed(single.dtype.type(0)))
    return trace.layout.full(like.size, element, single.dtype)


def check_lengths(context: Context, first: Any, second: Any) -> None:
    """Makes the host raise a `ValueError` if it can tell that two lengths' formulas differ."""
    if not are_same(first, second):
        context.check_on_host(formula(operator.ne, first, second), _different_lengths, first, second)


def _different_lengths(first: int, second: int) -> ValueError:
    return ValueError(
        f"arrays of {first} and {second} elements meet in one operation, and must have one length"
    )


def as_kind(context: Context, thing: Any, kind: Any) -> Value:
    """Returns a number or an array as a value of exactly this `kind`. None gives an unused value."""
    if thing is not None and isinstance(kind, FragmentType) and not is_row(thing):
        thing = as_row(context, thing)
    elif thing is not None and not isinstance(thing, Value):
        thing = cast(context, thing, np.dtype(kind.name))
    return (
        thing
        if isinstance(thing, Value) and thing.kind == kind
        else context.record(
            _as_kind,
            thing,
            kind.name if not isinstance(kind, FragmentType) else (kind.dtype.name, kind.is_narrow),
        )
    )


def _as_kind(trace: Trace, value: Any, kind: Any) -> Any:
    if isinstance(kind, str):
        return trace.typed(np.dtype(kind).type(0) if value is None else value).astype(np.dtype(kind))
    name, is_narrow = kind
    if is_narrow:
        return trace.layout.full(0, False, name)
    row = trace.layout.full(0, False, name) if value is None else value.astype(np.dtype(name))
    return resized(row, row.size, False) if is_fragment(row) and row.kind.is_narrow else row


def is_integer(thing: Any) -> bool:
    return is_number(thing) and dtype_of(thing).kind in "biu"


def as_integer(context: Context, thing: Any, name: str) -> Any:
    """Returns a Python integer, as `operator.index` does."""
    if not is_integer(thing):
        shown = "a float" if is_number(thing) else describe(thing)
        raise Misuse(f"{name} must be an integer, and this is {shown}")
    return (
        cast(context, thing, np.dtype(np.int64), is_python=True) if isinstance(thing, Value) else int(thing)
    )


def length_of(context: Context, row: Any) -> Any:
    """Returns `len(row)`, as a constant if it is known while compiling."""
    if not isinstance(row, Value):
        return len(row)
    if isinstance(row.formula, int):
        return row.formula
    return context.record(_length, row, formula=formula_of(row), is_python=True)


@takes_array
def _length(trace: Trace, row: Any) -> Any:
    return row.size.astype(np.int64)
