"""The operator table: which operators an `op` argument means for a value, and the result's type."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from numba import types

from ..compat.frontend import resolve_call
from ..core.errors import Misuse
from ..core.scalars import BOOL, integer
from ..emit import Emitter, State
from ..emit.calls import call_function, flatten
from ..ops import (
    ArgExtreme,
    Arithmetic,
    ComplexProduct,
    Extreme,
    FlagArithmetic,
    OnlineSoftmax,
    Operator,
    UserFunction,
    Welford,
)
from .arguments import Argument
from .types import (
    can_convert,
    convert_value,
    describe,
    is_real,
    is_tuple,
    map_members,
    scalar_of,
    scalars_of,
    tuple_like,
    type_of,
)

ALIASES: dict[Any, str] = {
    operator.add: "sum",
    operator.mul: "prod",
    operator.and_: "and",
    operator.or_: "or",
    operator.xor: "xor",
    min: "min",
    max: "max",
}


class Combination(NamedTuple):
    """The value, cast to `operand_type`, flattens to the operands of `ops`, which make `result_type`."""

    ops: tuple[Operator, ...]
    operand_type: Any
    result_type: Any

    @property
    def calls_function(self) -> bool:
        return any(isinstance(op, UserFunction) for op in self.ops)

    def operands(self, e: Emitter, value: Argument) -> State:
        return convert_value(value.scalars(e), value.type, self.operand_type)


class Options(NamedTuple):
    dtype: Any = None
    propagate_nan: bool = False


def _converted(value: Any, dtype: Any) -> Any:
    target = value if dtype is None else map_members(lambda member: dtype, value)
    if not can_convert(value, target):
        raise Misuse(f"dtype={describe(dtype)} cannot hold value={describe(value)}: use a complex dtype")
    return target


def _arithmetic(verb: str, name: str, value: Any, options: Options) -> Combination:
    operand = _converted(value, options.dtype)
    scalar = scalars_of(operand)[0]
    if not is_real(operand):
        parts = (ComplexProduct(scalar),) if verb == "mul" else (Arithmetic(verb, scalar, scalar),) * 2
        return Combination(parts, operand, operand)
    widens = options.dtype is None and not scalar.is_float and scalar.bits < 32
    result = integer(32, scalar.signed or scalar == BOOL) if widens else scalar
    if result == BOOL:
        return Combination((Arithmetic("or" if verb == "add" else "and", BOOL, BOOL),), operand, operand)
    is_count = value == types.boolean and not result.is_float
    return Combination(
        ((FlagArithmetic if is_count else Arithmetic)(verb, scalar, result),), operand, type_of(result)
    )


def _bitwise(name: str, value: Any, options: Options) -> Combination:
    operand = _converted(value, options.dtype)
    if not is_real(operand) or scalar_of(operand).is_float:
        raise Misuse(
            f'op="{name}" needs integers or bool, not {describe(operand)}: cast the value, or view its bits'
        )
    return Combination((Arithmetic(name, scalar_of(operand), scalar_of(operand)),), operand, operand)


def _extreme(name: str, value: Any, options: Options) -> Combination:
    operand = _converted(value, options.dtype)
    if not is_real(operand):
        raise Misuse(
            f'op="{name}" needs real numbers, not {describe(operand)}: pass abs(value) or value.real'
        )
    scalar, magnitude = scalar_of(operand), name == "absmax"
    if scalar == BOOL:
        return _bitwise("and" if name == "min" else "or", operand, options)
    loses_sign = magnitude and not scalar.is_float and options.dtype is None
    result = integer(scalar.bits, signed=False) if loses_sign else scalar
    op = Extreme(name[-3:], scalar, result, options.propagate_nan and scalar.is_float, magnitude)
    return Combination((op,), operand, type_of(result))


def _fields(name: str, value: Any, *fields: str) -> list[Any]:
    if not is_tuple(value) or len(value) != len(fields) or not all(map(is_real, value)):
        raise Misuse(f'op="{name}" needs value=({", ".join(fields)}) of real numbers, not {describe(value)}')
    return list(value)


def _float_field(name: str, field: str, given: Any, options: Options) -> Any:
    real = options.dtype or given
    if not is_real(real) or not scalar_of(real).is_float:
        raise Misuse(
            f'op="{name}" needs a float as {field}, not {describe(real)}: cast it, or pass dtype=float32'
        )
    return real


def _compound(op: Operator, value: Any) -> Combination:
    result = tuple_like(value, [type_of(scalar) for scalar in op.results])
    return Combination((op,), result, result)


def _arg_extreme(name: str, value: Any, options: Options) -> Combination:
    key, index = _fields(name, value, "key", "index")
    key = options.dtype or key
    if not isinstance(index, types.Integer) or not is_real(key):
        raise Misuse(
            f'op="{name}" needs a real key and an integer index, not ({describe(key)}, {describe(index)})'
        )
    return _compound(ArgExtreme(name[-3:], scalar_of(key), scalar_of(index), options.propagate_nan), value)


def _welford(name: str, value: Any, options: Options) -> Combination:
    count, mean, _ = _fields(name, value, "count", "mean", "m2")
    counter = scalar_of(count)
    if counter.bits < 32 and not counter.is_float:
        counter = integer(32, counter.signed or counter == BOOL)
    return _compound(Welford(counter, scalar_of(_float_field(name, "mean", mean, options))), value)


def _online_softmax(name: str, value: Any, options: Options) -> Combination:
    peak, _ = _fields(name, value, "max", "sum")
    return _compound(
        OnlineSoftmax(scalar_of(_float_field(name, "max", peak, options)), options.propagate_nan), value
    )


Rule = Callable[[str, Any, Options], Combination]

SCALAR_RULES: dict[str, Rule] = {
    "sum": partial(_arithmetic, "add"),
    "prod": partial(_arithmetic, "mul"),
    **dict.fromkeys(("min", "max", "absmax"), _extreme),
    **dict.fromkeys(("and", "or", "xor"), _bitwise),
}
COMPOUND_RULES: dict[str, Rule] = {
    "argmin": _arg_extreme,
    "argmax": _arg_extreme,
    "welford": _welford,
    "online_softmax": _online_softmax,
}
_RULES = SCALAR_RULES | COMPOUND_RULES


@dataclass(frozen=True)
class _Call:
    """Calls a user's function on two states, and casts its result back."""

    function: Any
    value: Any

    def signature(self) -> Any:
        signature = resolve_call(self.function, self.value, self.value)
        if signature is None:
            raise Misuse(
                f"op={describe(self.function)} must take two arguments of type {describe(self.value)}"
            )
        if not can_convert(signature.return_type, self.value):
            raise Misuse(
                f"op={describe(self.function)} returns {describe(signature.return_type)}, "
                f"which cannot be cast to the value's type: return {describe(self.value)}"
            )
        return signature

    def __call__(self, lower: State, upper: State) -> State:
        e, signature = lower[0].e, self.signature()
        returned = call_function(e, self.function, signature, self.value, lower, upper)
        scalars = flatten(e, returned, scalars_of(signature.return_type))
        return convert_value(scalars, signature.return_type, self.value)


def check_name(name: str) -> str:
    if name not in _RULES:
        names = ", ".join(f'"{known}"' for known in _RULES)
        raise Misuse(f'op="{name}" must be one of {names}, or a function f(a, b)')
    return name


def check_arity(function: Callable[..., Any]) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind(None, None)
    except TypeError:
        raise Misuse(f"op={function.__name__}{signature} must take two arguments, as in f(a, b)") from None


def operator_of(op: Argument) -> Any:
    """What `combination` takes: a name, the Numba type of a function, or a tuple of those."""
    if is_tuple(op.type):
        return tuple(operator_of(Argument(op.name, member)) for member in op.type)
    if isinstance(op.type, types.Dispatcher):
        check_arity(op.type.dispatcher.py_func)
        return op.type
    if isinstance(op.type, types.Function):
        return ALIASES.get(op.type.typing_key, op.type)
    if op.type != types.unicode_type and not isinstance(op.constant, str):
        op.refuse('must be a name such as "sum", a device function, or a tuple of those')
    return check_name(op.known())


def combination(op: Any, value: Any, options: Options) -> Combination:
    if isinstance(op, tuple):
        if not is_tuple(value) or len(value) != len(op):
            raise Misuse(
                f"op has {len(op)} operators, so value={describe(value)} must be a tuple of {len(op)}"
            )
        return _batch(
            value, [combination(own, member, options) for own, member in zip(op, value, strict=True)]
        )
    if not isinstance(op, str):
        state = _converted(value, options.dtype)
        return Combination((UserFunction(scalars_of(state), _Call(op, state)),), state, state)
    if is_tuple(value) and len(value) and (op in SCALAR_RULES or is_tuple(value[0])):
        return _batch(value, [combination(op, member, options) for member in value])
    return _RULES[op](op, value, options)


def _batch(value: Any, members: Sequence[Combination]) -> Combination:
    return Combination(
        tuple(op for member in members for op in member.ops),
        tuple_like(value, [member.operand_type for member in members]),
        tuple_like(value, [member.result_type for member in members]),
    )


def checked_combination(op: Any, value: Any, options: Options) -> Combination:
    """In a kernel, where the functions can be typed."""
    result = combination(op, value, options)
    for own in result.ops:
        if isinstance(own, UserFunction) and isinstance(own.call, _Call):
            own.call.signature()
    return result


def resolve(op: Argument, value: Any, dtype: Argument, propagate_nan: Argument) -> Combination:
    return checked_combination(operator_of(op), value, Options(dtype.dtype(), propagate_nan.flag()))
