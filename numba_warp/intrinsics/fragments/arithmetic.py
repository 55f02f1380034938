"""Python's operators and NumPy's elementwise functions on fragments: one table, and one definition."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import Misuse
from ...core.scalars import BOOL, Scalar, integer
from ...core.types import Constant, FragmentType
from ...emit import Emitter, Reg, State, maths
from ...ops import elementwise
from ...ops.promotion import promote, promote_to_float
from ..arguments import Argument
from ..device_call import Call, Definition, Lowering
from .declarations import OVERLOADS, overload
from .operands import Input, common_length, common_placement, element_types, share_of

#: From the types of the fragments and of the scalars, the one that all are converted to. None leaves them.
Promotion = Callable[[Sequence[Scalar], Sequence[Scalar]], Scalar | None]


def _integers(fragments: Sequence[Scalar], scalars: Sequence[Scalar]) -> Scalar:
    if (dtype := promote(fragments, scalars)).is_float:
        raise Misuse(f"it needs integers or bool, not {dtype}: convert with astype")
    return dtype


def _signed(fragments: Sequence[Scalar], scalars: Sequence[Scalar]) -> Scalar:
    if (dtype := promote(fragments, scalars)) == BOOL:
        raise Misuse("it does not take bool: use ^ or ~, or convert with astype")
    return dtype


def _counting(promotion: Callable[..., Scalar], *types: Sequence[Scalar]) -> Scalar:
    """As in NumPy, bool becomes int8."""
    return integer(8, signed=True) if (dtype := promotion(*types)) == BOOL else dtype


def _comparable(fragments: Sequence[Scalar], scalars: Sequence[Scalar]) -> Scalar | None:
    return promote(fragments, scalars) if any(dtype.is_float for dtype in (*fragments, *scalars)) else None


def _compare(relation: str, a: Reg, b: Reg) -> Reg:
    return a.compare(relation, b) if a.dtype.is_float else elementwise.compare_exactly(relation, a, b)


class _Entry(NamedTuple):
    compute: Callable[..., Reg]
    promotion: Promotion = promote
    gives_bool: bool = False
    is_extreme: bool = False


def _arithmetic(verb: str, promotion: Promotion = promote) -> _Entry:
    return _Entry(partial(elementwise.arithmetic, verb), promotion, is_extreme=verb in ("min", "max"))


def _apply(
    entry: _Entry, arguments: Sequence[Argument], check: Callable[..., None] | None = None
) -> Lowering:
    dtype, placement = entry.promotion(*element_types(arguments)), common_placement(a.type for a in arguments)

    def build(e: Emitter) -> State:
        operands = [Input.of(e, argument) for argument in arguments]
        length, columns = common_length(operands), [each.items(dtype, placement.items) for each in operands]
        if check is not None:
            check(e, length, *columns)

        def body() -> State:
            return tuple(map(entry.compute, *columns))

        is_float_extreme = entry.is_extreme and columns[0][0].dtype.is_float
        return *(e.choosing_once(maths.NAN_MODIFIER_FROM, body) if is_float_extreme else body()), length

    return Lowering(FragmentType(placement, BOOL if entry.gives_bool or dtype is None else dtype), build)


def _unary(entry: _Entry, call: Call) -> Lowering:
    return _apply(entry, [call.x])


def _binary(entry: _Entry, call: Call) -> Lowering:
    return _apply(entry, [call.x1, call.x2])


def _power(call: Call) -> Lowering:
    def refuse_negative(e: Emitter, length: Reg, bases: State, exponents: State) -> None:
        if exponents[0].dtype.signed and not exponents[0].dtype.is_float:
            for exponent, inside in zip(exponents, share_of(e, call).presence(length), strict=True):
                e.require(~inside | (exponent >= 0), "an integer was raised to a negative power")

    is_square = isinstance(call.x2.type, Constant) and call.x2.constant == 2
    compute = (lambda x, two: elementwise.arithmetic("mul", x, x)) if is_square else elementwise.power
    return _apply(_Entry(compute, partial(_counting, promote)), [call.x1, call.x2], refuse_negative)


def _clip(call: Call) -> Lowering:
    bounds = {verb: bound for verb, bound in (("max", call.a_min), ("min", call.a_max)) if not bound.is_none}

    def compute(x: Reg, *limits: Reg) -> Reg:
        for verb, limit in zip(bounds, limits, strict=True):
            x = elementwise.arithmetic(verb, x, limit)
        return x

    return _apply(_Entry(compute, is_extreme=True), [call.a, *bounds.values()])


def _where(call: Call) -> Lowering:
    element_types([call.condition])
    dtype, placement = promote(*element_types([call.x, call.y])), common_placement(call.types)

    def build(e: Emitter) -> State:
        operands = [Input.of(e, argument) for argument in (call.condition, call.x, call.y)]
        columns = [
            each.items(kind, placement.items)
            for each, kind in zip(operands, (BOOL, dtype, dtype), strict=True)
        ]
        return *map(Reg.choose, *columns), common_length(operands)

    return Lowering(FragmentType(placement, dtype), build)


def _truth(call: Call) -> Lowering:
    raise Misuse("a fragment has many truth values: use v.any() or v.all(), or choose with np.where")


_OPERATORS = {
    "+": ("add", _arithmetic("add")),
    "-": ("sub", _arithmetic("sub", _signed)),
    "*": ("mul", _arithmetic("mul")),
    "/": ("truediv", _arithmetic("div", promote_to_float)),
    "//": ("floordiv", _Entry(elementwise.floor_divide, partial(_counting, promote))),
    "%": ("mod", _Entry(elementwise.remainder, partial(_counting, promote))),
    "&": ("and", _arithmetic("and", _integers)),
    "|": ("or", _arithmetic("or", _integers)),
    "^": ("xor", _arithmetic("xor", _integers)),
    "<<": ("lshift", _Entry(elementwise.shift_left, partial(_counting, _integers))),
    ">>": ("rshift", _Entry(elementwise.shift_right, partial(_counting, _integers))),
}
_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_FLOAT_FUNCTIONS = ("sqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "tanh", "sin", "cos", "rint")
_UNARY: dict[Any, _Entry] = {
    operator.neg: _Entry(elementwise.negative, _signed),
    operator.pos: _Entry(lambda x: x, _signed),
    operator.invert: _Entry(operator.invert, _integers),
    **dict.fromkeys((abs, np.abs), _Entry(elementwise.absolute)),
    **{
        getattr(np, name): _Entry(partial(maths.function, name), promote_to_float)
        for name in _FLOAT_FUNCTIONS
    },
    **{getattr(np, name): _Entry(partial(elementwise.rounded, name)) for name in ("floor", "ceil")},
    np.isnan: _Entry(elementwise.is_nan, gives_bool=True),
    np.isinf: _Entry(elementwise.is_infinite, gives_bool=True),
    np.isfinite: _Entry(elementwise.is_finite, gives_bool=True),
}


def _register() -> None:
    def binary(x1: Any, x2: Any) -> None: ...

    definitions: list[tuple[str, str, Definition]] = [("**", "pow", _power)]
    definitions += [(symbol, name, partial(_binary, entry)) for symbol, (name, entry) in _OPERATORS.items()]
    for symbol, name, definition in definitions:
        overload(getattr(operator, f"__{name}__"), symbol, binary, definition)
        OVERLOADS[getattr(operator, f"__i{name}__")] = OVERLOADS[getattr(operator, f"__{name}__")]
    for symbol, name in _RELATIONS.items():
        overload(
            getattr(operator, name),
            symbol,
            binary,
            partial(_binary, _Entry(partial(_compare, symbol), _comparable, True)),
        )
    for function, entry in _UNARY.items():
        overload(function, function.__name__, lambda x: None, partial(_unary, entry))
    for function, verb in ((np.maximum, "max"), (np.minimum, "min")):
        overload(function, function.__name__, binary, partial(_binary, _arithmetic(verb)))
    overload(np.clip, "clip", lambda a, a_min=None, a_max=None: None, _clip)
    overload(np.where, "where", lambda condition, x, y: None, _where)
    for test in (bool, operator.truth, operator.not_):
        overload(test, "bool", lambda x: None, _truth)


_register()
