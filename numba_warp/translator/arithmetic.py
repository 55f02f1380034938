"""Python's operators and NumPy's ufuncs, on any mixture of rows, NumPy scalars and Python numbers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments import OVERLOADS
from ..intrinsics.fragments.control import require
from ..intrinsics.fragments.tracing import Trace, is_fragment
from ..ops.elementwise import RELATIONS
from . import bools, strings
from .context import Context
from .formulas import formula
from .operands import (
    as_numeric,
    broadcast,
    cast,
    common_dtype,
    for_loop,
    for_promotion,
    from_python,
    to_python,
)
from .program import elementwise
from .values import (
    List,
    Maybe,
    Message,
    Quantiles,
    Value,
    computed_as,
    dtype_of,
    formula_of,
    is_array,
    is_constant,
    is_list,
    is_number,
    is_python_number,
    is_row,
    members,
)

#: The ufunc that each of Python's operators stands for.
OPERATORS: dict[Any, np.ufunc] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    abs: np.absolute,
}
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)
_NEEDS_CONSTANTS = "this operation on a list or a tuple needs constants: convert it with np.array"
_BOOL, _INT64, _FLOAT64 = map(np.dtype, (bool, np.int64, np.float64))


def apply_operator(context: Context, function: Any, *operands: Any) -> Any:
    """Translates one of Python's operators, which is given as a function such as `operator.add`."""
    if is_constant(operands) and not any(isinstance(each, Quantiles) for each in operands):
        context.guards.watch(operands)
        with np.errstate(all="ignore"):
            return from_python(context.natively(function, *map(to_python, operands)))
    if function is operator.matmul:
        return context.call(np.dot, operands)
    if function is operator.mod and isinstance(operands[0], str | Message):
        return Message(strings.shown(operands[0]))
    if function is operator.add and all(isinstance(each, str | Message) for each in operands):
        return strings.joined(operands)
    strings.refuse_messages(tuple(each for each in operands if not _is_python_sequence(each)))
    if function in (operator.eq, operator.ne) and any(
        each is None or isinstance(each, str) for each in operands
    ):
        return function is operator.ne
    if any(map(_is_python_sequence, operands)) and not any(map(_acts_as_array, operands)):
        if function in (operator.eq, operator.ne):
            is_equal = _are_equal(context, *operands)
            return (
                is_equal if function is operator.eq else apply_operator(context, operator.xor, is_equal, True)
            )
        return _on_sequences(function, *operands)
    forms = bools.after_ufunc(OPERATORS[function], operands, is_operator=True)
    if all(map(is_python_number, operands)):
        return bools.with_forms(context, _on_python_numbers(context, function, operands), forms)
    return bools.with_forms(context, apply_ufunc(context, OPERATORS[function], operands), forms)


def _is_python_sequence(thing: Any) -> bool:
    return is_list(thing) or (isinstance(thing, tuple) and not isinstance(thing, Quantiles))


def _acts_as_array(thing: Any) -> bool:
    return is_array(thing) or isinstance(thing, Quantiles)


def _are_equal(context: Context, first: Any, second: Any) -> Any:
    """Compares two tuples or two lists, as in `v.shape == w.shape`."""
    if not all(isinstance(each, tuple | List) for each in (first, second)):
        raise Misuse(_NEEDS_CONSTANTS)
    ours, theirs = members(first) or (), members(second) or ()
    if is_list(first) != is_list(second) or len(ours) != len(theirs):
        return False
    flags = [
        truth(context, apply_operator(context, operator.eq, *pair)) for pair in zip(ours, theirs, strict=True)
    ]
    return functools.reduce(functools.partial(apply_operator, context, operator.and_), flags)


def _on_sequences(function: Any, first: Any, second: Any = None) -> Any:
    """Joins or repeats tuples or lists."""
    first, second = (second, first) if isinstance(first, int) else (first, second)
    is_joined = function is operator.add and type(first) is type(second) and members(second) is not None
    if not is_joined and not (
        function is operator.mul and isinstance(second, int) and members(first) is not None
    ):
        raise Misuse(_NEEDS_CONSTANTS)
    items = function(tuple(members(first) or ()), tuple(members(second) or ()) if is_joined else second)
    return List(items) if isinstance(first, List) else items


def _on_python_numbers(context: Context, function: Any, operands: Sequence[Any]) -> Value:
    """Computes as Python does. Where Python would raise an exception or need more bits, the kernel stops."""
    ufunc, host_formula = OPERATORS[function], formula(function, *map(formula_of, operands))
    has_negative_power = ufunc is np.power and not isinstance(operands[1], Value) and operands[1] < 0
    dtype = np.result_type(*map(dtype_of, operands), _BOOL if ufunc in _BITWISE else _INT64)
    dtype = _FLOAT64 if has_negative_power or ufunc is np.divide or _is_huge(operands) else dtype
    converted = [cast(context, operand, dtype) for operand in operands]
    if ufunc in (np.floor_divide, np.remainder) and (isinstance(operands[1], Value) or not operands[1]):
        context.record(_require_divisor, converted[1])
    if dtype == _INT64 and ufunc in (np.multiply, np.power, np.left_shift):
        context.record(_require_64_bits, ufunc, *converted)
    return context.record(ufunc_step, ufunc, *converted, formula=host_formula, is_python=True)


def _is_huge(operands: Sequence[Any]) -> bool:
    return any(type(each) is int and not -(2**63) <= each < 2**63 for each in operands)


def _require_divisor(trace: Trace, divisor: Any) -> None:
    require(trace.typed(divisor) != 0, "the function raised ZeroDivisionError")


def _require_64_bits(trace: Trace, ufunc: np.ufunc, first: Any, second: Any) -> None:
    first, second = (trace.typed(each).astype(np.float64) for each in (first, second))
    estimate = first * np.exp2(second) if ufunc is np.left_shift else ufunc(first, second)
    require(~(abs(estimate) >= 2.0**63), "a Python integer needs more than 64 bits: compute with floats")


def apply_ufunc(context: Context, ufunc: np.ufunc, operands: Sequence[Any], dtype: Any = None) -> Any:
    """Translates a ufunc's call, with NumPy's promotion and broadcasting."""
    operands = [as_numeric(context, operand) for operand in operands]
    is_scalar = all(map(is_number, operands))
    facts = {"formula": formula(ufunc, *map(formula_of, operands))} if is_scalar and dtype is None else {}
    converted = _for_ufunc(context, ufunc, operands, dtype)
    if not is_scalar:
        converted, facts = broadcast(context, converted)
    if ufunc is np.power and dtype_of(converted[0]).kind == "f" and _is_small_power(operands[1]):
        return context.record(_small_power, converted[0], int(operands[1]), **facts)
    return context.record(ufunc_step, ufunc, *converted, **facts)


def _is_small_power(exponent: Any) -> bool:
    return is_number(exponent) and not isinstance(exponent, Value) and exponent in (3, 4)


@elementwise
def _small_power(trace: Trace, base: Any, exponent: int) -> Any:
    """Returns a cube or a fourth power by multiplying, which is as accurate as `pow` and much faster."""
    square = base * base
    return square * (base if exponent == 3 else square)


def _for_ufunc(context: Context, ufunc: np.ufunc, operands: Sequence[Any], dtype: Any) -> list[Any]:
    """Converts the operands to the types that NumPy computes in."""
    if ufunc in _LOGICAL:
        return [cast(context, operand, _BOOL) for operand in operands]
    is_comparison = ufunc in RELATIONS
    if is_comparison and all(dtype_of(each).kind != "f" for each in operands):
        # Integers of any two types compare exactly as they are.
        return [_comparable(each) if type(each) is int else each for each in operands]
    kinds = for_promotion(operands, keeps_float_rows=not is_comparison and ufunc is not np.ldexp)
    if all(isinstance(kind, type) for kind in kinds):
        kinds = [*map(np.dtype, kinds)]
    keywords: dict[str, Any] = (
        {} if dtype is None else {"signature": (*[None] * ufunc.nin, computed_as(dtype))}
    )
    try:
        *inputs, _ = ufunc.resolve_dtypes((*kinds, None), **keywords)
    except TypeError:
        names = " and ".join(dict.fromkeys(str(dtype_of(operand)) for operand in operands))
        raise Misuse(f"NumPy does not define np.{ufunc.__name__} for {names}: convert with astype") from None
    converted = [
        for_loop(context, each, computed_as(own)) for each, own in zip(operands, inputs, strict=True)
    ]
    # A narrow operand was left as it is only in the hope that another one has the loop's type.
    if not any(not isinstance(each, int) and dtype_of(each) == computed_as(inputs[0]) for each in converted):
        return [cast(context, each, computed_as(own)) for each, own in zip(converted, inputs, strict=True)]
    return converted


def _comparable(number: int) -> Any:
    """Returns a Python integer in a type that a kernel has: int64, uint64, or else float64."""
    return (
        number if -(2**63) <= number < 2**63 else np.uint64(number) if 0 < number < 2**64 else float(number)
    )


def is_fast(operands: Sequence[Any]) -> bool:
    """Tells whether `fastmath` applies. A Python float stays exact, since a length may depend on it."""
    return any(is_row(each) or is_fragment(each) or dtype_of(each) == np.float32 for each in operands)


@elementwise
def ufunc_step(trace: Trace, ufunc: Any, *operands: Any) -> Any:
    """The step that applies a ufunc, or `np.where`, to operands that have been converted and broadcast."""
    typed = [each if isinstance(each, int) else trace.typed(each) for each in operands]
    if all(isinstance(each, int) for each in typed):
        typed[0] = trace.typed(np.asarray(typed[0])[()])
    return trace._replace(fastmath=trace.fastmath and is_fast(operands)).elementwise(OVERLOADS[ufunc], *typed)


def where(context: Context, condition: Any, x: Any, y: Any) -> Any:
    """Translates `np.where(condition, x, y)`."""
    condition, x, y = (as_numeric(context, each) for each in (condition, x, y))
    dtype = common_dtype([x, y])
    choices = [
        for_loop(context, each, dtype) if is_number(each) else cast(context, each, dtype) for each in (x, y)
    ]
    operands, facts = [cast(context, condition, _BOOL), *choices], dict[str, Any]()
    if all(map(is_number, operands)):
        return context.record(_choose, *(cast(context, each, dtype_of(each)) for each in operands))
    operands, facts = broadcast(context, operands)
    return context.record(ufunc_step, np.where, *operands, **facts)


def _choose(trace: Trace, condition: Any, x: Any, y: Any) -> Any:
    return np.where(*map(trace.typed, (condition, x, y)))


def truth(context: Context, thing: Any) -> Any:
    """Returns `bool(thing)`, as a constant or a value."""
    if is_list(thing) and is_row(thing):
        return apply_operator(context, operator.gt, context.call(len, (thing,)), 0)
    if is_row(thing):
        if not thing.broadcasts:
            raise Misuse("an array has many truth values: use .any() or .all(), or choose with np.where")
        thing = context.call(operator.getitem, (thing, 0))
    if isinstance(thing, Value):
        return cast(context, thing, _BOOL, is_python=True)
    if isinstance(thing, Maybe):
        raise Misuse("compare a value that may be None with `is None` first")
    if isinstance(thing, tuple | List | dict):
        return bool(members(thing))
    strings.refuse_messages(thing if isinstance(thing, Message) else ())
    context.guards.watch(thing)
    return context.natively(bool, thing)
