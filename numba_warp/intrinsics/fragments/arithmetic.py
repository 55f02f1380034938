"""Python's operators, NumPy's ufuncs and `np.where` on fragments. `ops/elementwise/` has their arithmetic."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ...algorithms.fragments.thread_slice import Row
from ...core.errors import Misuse
from ...core.fragments import FragmentType
from ...core.scalars import BOOL, FLOAT32, FLOAT64, INT32, Scalar
from ...core.types import Constant, is_real
from ...emit import Emitter, Reg, Registers, maths
from ...emit.packed import Pairs
from ...emit.sinking import sinkable, sunk
from ...ops import elementwise, narrow
from ...ops.promotion import has_float, promote, ufunc_types
from ..arguments import Argument
from ..device_call import Call, DeviceCall, Lowering
from .declarations import OVERLOADS, overload
from .operands import Input, common_length, common_placement, fragment_of, operand_types, thread_of
from .tracing import primitive


def _requested_dtype(call: Call) -> Scalar | None:
    """Checks a ufunc's keywords, and returns its `dtype`."""
    if not call.out.is_none:
        raise Misuse("out= is not supported, since a fragment cannot be changed: assign the result")
    if call.where.constant is not True:
        raise Misuse("where= is not supported: choose the elements with np.where")
    if (dtype := call.dtype.dtype()) is not None and not is_real(dtype):
        call.dtype.refuse("must be a real type: a fragment holds no complex numbers")
    return dtype


def _ufunc(ufunc: np.ufunc, call: Call) -> Lowering:
    return _apply(ufunc, call, [call.x] if ufunc.nin == 1 else [call.x1, call.x2])


def _apply(ufunc: np.ufunc, call: Call, arguments: Sequence[Argument]) -> Lowering:
    kinds, dtype = operand_types(arguments), _requested_dtype(call)
    if ufunc in elementwise.RELATIONS and not has_float(kinds) and dtype in (None, BOOL):
        return _compare_integers(elementwise.RELATIONS[ufunc], arguments)
    placement = common_placement(kinds)
    are_small = elementwise.UFUNCS[ufunc].is_bounded and all(map(narrow.is_small, kinds))
    *inputs, result = (narrow.fragment(placement, own, are_small) for own in ufunc_types(ufunc, kinds, dtype))

    def build(e: Emitter) -> Row:
        operands = [Input.of(e, argument) for argument in arguments]
        length, last = common_length(operands), operands[-1]
        if ufunc is np.power and result.dtype.is_float and isinstance(last.value, Reg):
            return Row(elementwise.float_powers(operands[0].items_for(result), last.value), length)
        columns = _widened_here(list(map(Input.items_for, operands, inputs)))
        if ufunc is np.divide and result.dtype == FLOAT32 and isinstance(last.value, Reg):
            return Row(elementwise.divide_all(columns[0], columns[1][0]), length)
        if ufunc is np.power and result.dtype.signed and not result.dtype.is_float:
            _require_no_negative(columns[-1], thread_of(e, call).presence(length))
        return Row(_map_items(ufunc, columns, isinstance(last.kind, Constant)), length)

    return Lowering(result, build)


def _widened_here(columns: list[Registers]) -> list[Registers]:
    """Widens packed operands again, if there are several.

    Comparing their lengths took a branch, across which the wide values would need registers.
    """
    are_packed = [Pairs.behind(own) is not None for own in columns]
    if sum(are_packed) < 2:
        return columns
    pairs = zip(columns, are_packed, strict=True)
    return [tuple(map(sunk, own)) if is_packed else own for own, is_packed in pairs]


def _map_items(ufunc: np.ufunc, columns: Sequence[Registers], last_is_constant: bool) -> Registers:
    """Applies a ufunc to a thread's items, of which `columns` has a tuple for each operand."""
    entry, e, dtype = elementwise.UFUNCS[ufunc], columns[0][0].e, columns[0][0].dtype
    # LLVM turns an integer division by a constant into a multiplication, and a constant power into a few.
    is_simplified = last_is_constant and not dtype.is_float and ufunc not in (np.gcd, np.lcm)
    is_long = entry.is_long(dtype, e.codegen.fastmath) and not is_simplified
    if is_long and len(columns[0]) > entry.most_unrolled:
        return elementwise.map_in_loop(entry.compute, columns)

    # A product is often made only to be summed. A sum is not sinkable, as it might be fused differently.
    is_product = ufunc in (np.multiply, np.square) and dtype.is_float

    def unrolled() -> Registers:
        return tuple(map(partial(sinkable, entry.compute) if is_product else entry.compute, *columns))

    if entry.depends_on_target and dtype == FLOAT32:
        return e.choosing_once(maths.NAN_MODIFIER_FROM, unrolled)
    return unrolled()


def _require_no_negative(exponents: Registers, are_present: Sequence[Reg]) -> None:
    are_fine = (~present | (exponent >= 0) for exponent, present in zip(exponents, are_present, strict=True))
    exponents[0].e.require(reduce(operator.and_, are_fine), "an integer was raised to a negative power")


def _compare_integers(relation: str, arguments: Sequence[Argument]) -> Lowering:
    """Compares integers exactly, with no common type."""
    kinds = operand_types(arguments)
    placement = common_placement(kinds)
    are_narrow = all(kind.is_narrow for kind in kinds if isinstance(kind, FragmentType))

    def column(operand: Input) -> Registers:
        if are_narrow and isinstance(operand.value, Reg):
            return (narrow.clamp(operand.value),) * placement.items
        return operand.items(None, placement.items)

    def build(e: Emitter) -> Row:
        operands = [Input.of(e, argument) for argument in arguments]
        columns = [*map(column, operands)]
        rows = [operand.value for operand in operands if not isinstance(operand.value, Reg)]
        if are_narrow and len(rows) == 1 and relation in ("==", "!="):
            # The items of an arange differ by constants, so this saves the addition that makes each.
            columns = [tuple(item.resize(INT32) - rows[0].items[0] for item in own) for own in columns]
        flags = map(partial(elementwise.compare_exactly, relation), *columns)
        return Row(tuple(flags), common_length(operands))

    return Lowering(FragmentType(placement, BOOL), build)


def _power_operator(call: Call) -> Lowering:
    """As in NumPy, `v ** 2` is `np.square(v)`, whose dtype for bool differs from that of `np.power`."""
    if isinstance(call.x2.type, Constant) and call.x2.constant == 2:
        return _apply(np.square, call, [call.x1])
    return _ufunc(np.power, call)


@primitive(lambda a, exponent: None)
def power_of_ten(call: Call) -> Lowering:
    """Returns `10.0 ** abs(exponent)` for an integer scalar, as `np.round(a, exponent)` computes it."""
    if isinstance(call.exponent.type, Constant):
        value = math.prod([10.0] * min(abs(call.exponent.constant), elementwise.OVERFLOWING_POWER_OF_TEN))
        return Lowering(FLOAT64, lambda e: e.const(FLOAT64, value))
    return Lowering(FLOAT64, lambda e: elementwise.power_of_ten(*call.exponent.scalars(e)))


def _special_function(call: Call) -> Lowering:
    """Applies the function that C calls `name` to a fragment of floats."""

    def build(e: Emitter) -> Row:
        row = fragment_of(e, call.x)
        return row.with_items(
            elementwise.map_in_loop(partial(maths.libdevice, call.name.constant), [row.items])
        )

    return Lowering(call.x.type, build)


special_function = DeviceCall("special", lambda x, name: None)
special_function.definition = _special_function


def _multiply_add(call: Call) -> Lowering:
    """Returns `a * b + c` for floats, rounded once. `negated` is "product", "addend" or empty."""
    arguments = [call.a, call.b, call.c]
    result = FragmentType(common_placement(call.types), promote(operand_types(arguments)))

    def build(e: Emitter) -> Row:
        operands = [Input.of(e, argument) for argument in arguments]
        length, columns = common_length(operands), _widened_here([own.items_for(result) for own in operands])
        if negated := call.negated.constant:
            at = 1 if negated == "product" else 2
            columns[at] = tuple(maths.function("neg", item) for item in columns[at])
        return Row(tuple(map(maths.multiply_add, *columns)), length)

    return Lowering(result, build)


multiply_add = DeviceCall("multiply_add", lambda a, b, c, negated: None)
multiply_add.definition = _multiply_add


def _where(call: Call) -> Lowering:
    _, *choices = operand_types([call.condition, call.x, call.y])
    placement = common_placement(call.types)
    result = narrow.fragment(placement, promote(choices), all(map(narrow.is_small, choices)))

    def build(e: Emitter) -> Row:
        condition, x, y = (Input.of(e, argument) for argument in (call.condition, call.x, call.y))
        chosen = map(
            Reg.choose, condition.items(BOOL, placement.items), x.items_for(result), y.items_for(result)
        )
        return Row(tuple(chosen), common_length([condition, x, y]))

    return Lowering(result, build)


def _truth(call: Call) -> Lowering:
    raise Misuse("a fragment has many truth values: use v.any() or v.all(), or choose with np.where")


#: The symbol and the ufunc of each binary operator, by its name in the module `operator`.
_BINARY_OPERATORS: dict[str, tuple[str, np.ufunc]] = {
    "add": ("+", np.add),
    "sub": ("-", np.subtract),
    "mul": ("*", np.multiply),
    "truediv": ("/", np.divide),
    "floordiv": ("//", np.floor_divide),
    "mod": ("%", np.remainder),
    "pow": ("**", np.power),
    "and": ("&", np.bitwise_and),
    "or": ("|", np.bitwise_or),
    "xor": ("^", np.bitwise_xor),
    "lshift": ("<<", np.left_shift),
    "rshift": (">>", np.right_shift),
    "eq": ("==", np.equal),
    "ne": ("!=", np.not_equal),
    "lt": ("<", np.less),
    "le": ("<=", np.less_equal),
    "gt": (">", np.greater),
    "ge": (">=", np.greater_equal),
}
_UNARY_OPERATORS: dict[Any, np.ufunc] = {
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    abs: np.absolute,
}


def _register() -> None:
    def unary(x: Any, out: Any = None, *, where: Any = True, dtype: Any = None) -> None: ...
    def binary(x1: Any, x2: Any, out: Any = None, *, where: Any = True, dtype: Any = None) -> None: ...

    for ufunc in elementwise.UFUNCS:
        overload(ufunc, ufunc.__name__, unary if ufunc.nin == 1 else binary, partial(_ufunc, ufunc))
    for function, ufunc in _UNARY_OPERATORS.items():
        overload(function, function.__name__, unary, partial(_ufunc, ufunc))
    for name, (symbol, ufunc) in _BINARY_OPERATORS.items():
        function = getattr(operator, f"__{name}__")
        overload(function, symbol, binary, _power_operator if ufunc is np.power else partial(_ufunc, ufunc))
        if ufunc not in elementwise.RELATIONS:
            OVERLOADS[getattr(operator, f"__i{name}__")] = OVERLOADS[function]
    overload(np.where, "where", lambda condition, x, y: None, _where)
    for test in (bool, operator.truth, operator.not_):
        overload(test, "bool", lambda x: None, _truth)


_register()
