"""Reductions and scans of fragments."""

from __future__ import annotations

from functools import partial
from typing import cast as as_type

import numpy as np

from ...algorithms.fragments import statistics
from ...algorithms.fragments.casts import cast, from_stored, held_as
from ...algorithms.fragments.reduce import Elements, reduce
from ...algorithms.fragments.scan import RowScan
from ...core.errors import Misuse
from ...core.scalars import BOOL, FLOAT32, INT32, Scalar
from ...core.types import (
    FragmentType,
    TupleType,
    Type,
    at_run_time,
    is_real,
    map_members,
    members_of,
    scalars_of,
)
from ...emit import Emitter, Reg, State, convert_value
from ...ops import concatenate, split_among
from ...ops.promotion import promote_to_float
from ...ops.rules import Combination, Options
from ...ops.table import combination
from ..arguments import MAX_BATCH, Argument
from ..device_call import Call, DeviceCall, Lowering, defines
from ..operators import resolve
from ..scan import scan_start
from .declarations import OVERLOADS, Fragment
from .layout import Layout
from .operands import (
    Input,
    check_flags,
    common_length,
    common_placement,
    flags_of,
    fragment_of,
    fragment_type,
    share_of,
)


def _element_type(value: Argument) -> Type:
    """A scalar stands for a fragment full of it: of int32, or of the first float fragment's type."""
    members = members_of(at_run_time(value.type))
    dtypes = [member.dtype for member in members if isinstance(member, FragmentType)]
    if not dtypes or not all(is_real(member) or isinstance(member, FragmentType) for member in members):
        value.refuse("must be a fragment, or a tuple of fragments and real numbers")
    if len(members) > MAX_BATCH:
        raise Misuse(f"{value.name} has {len(members)} members, and the limit is {MAX_BATCH}")
    real = next((dtype for dtype in dtypes if dtype.is_float), FLOAT32)

    def element(member: Type) -> Type:
        if isinstance(member, FragmentType):
            return member.dtype
        return real if is_real(member) and member.is_float else INT32

    return map_members(element, at_run_time(value.type))


def _elements(
    e: Emitter, call: Call, value: Argument, how: Combination, where: Argument | None = None
) -> Elements:
    element, members, count = _element_type(value), members_of(value.type), common_placement(call.types).items
    registers = split_among(value.scalars(e), map(scalars_of, members))
    operands = [Input(value.name, *pair) for pair in zip(members, registers, strict=True)]
    columns = [
        operand.items(dtype, count) for operand, dtype in zip(operands, members_of(element), strict=True)
    ]
    length = common_length(operands)
    items = [convert_value(item, element, how.operand_type) for item in zip(*columns, strict=True)]
    return Elements(items, length, None if where is None else flags_of(e, where, length))


def _resolve(call: Call) -> Combination:
    element = _element_type(call.v)
    common_placement(call.types)
    check_flags(call.where)
    how = resolve(call, element)
    if not all(map(is_real, members_of(how.result_type))):
        call.dtype.refuse("must be a real type: a fragment holds no complex numbers")
    return how


@defines(Layout.reduce)
def _reduce(call: Call) -> Lowering:
    how = _resolve(call)

    def build(e: Emitter) -> State:
        return reduce(share_of(e, call), how.ops, _elements(e, call, call.v, how, call.where))

    return Lowering(how.result_type, build, how.calls_function)


def _prefix_type(call: Call, how: Combination) -> Type:
    return map_members(
        lambda dtype: FragmentType(common_placement(call.types), held_as(dtype)), how.result_type
    )


def _run_scan(e: Emitter, call: Call, scan: RowScan) -> State:
    prefixes, total = scan.run(share_of(e, call))
    columns = (from_stored(column, column[0].dtype) for column in zip(*prefixes, strict=True))
    return concatenate((*column, scan.elements.length) for column in columns) + total


@defines(Layout.scan)
def _scan(call: Call) -> Lowering:
    how = _resolve(call)
    check_flags(call.head)
    flags, start = (call.exclusive.flag(), call.reverse.flag(), call.total.flag()), scan_start(call, how)

    def build(e: Emitter) -> State:
        elements = _elements(e, call, call.v, how, call.where)
        return _run_scan(
            e, call, RowScan(how.ops, elements, flags_of(e, call.head, elements.length), start(e), *flags)
        )

    prefixes = _prefix_type(call, how)
    return Lowering(
        TupleType((prefixes, how.result_type)) if call.total.flag() else prefixes, build, how.calls_function
    )


def _by_name(op: str, dtype: Scalar | None, call: Call) -> Lowering:
    how = combination(op, fragment_type(call.self).dtype, Options(dtype, propagate_nan=True))
    return Lowering(
        how.result_type, lambda e: reduce(share_of(e, call), how.ops, _elements(e, call, call.self, how))
    )


def _cumsum(call: Call) -> Lowering:
    how = combination("sum", fragment_type(call.self).dtype, Options())
    return Lowering(
        _prefix_type(call, how),
        lambda e: _run_scan(e, call, RowScan(how.ops, _elements(e, call, call.self, how))),
    )


def _first_extreme(verb: str, call: Call) -> Lowering:
    fragment_type(call.self)
    return Lowering(
        INT32, lambda e: [statistics.first_extreme(share_of(e, call), verb, fragment_of(e, call.self))]
    )


def _moment(is_variance: bool, call: Call) -> Lowering:
    dtype = promote_to_float([fragment_type(call.self).dtype])

    def build(e: Emitter) -> list[Reg]:
        row, moment = fragment_of(e, call.self), statistics.variance if is_variance else statistics.mean
        return [moment(share_of(e, call), row.holding(cast(row.items, dtype)))]

    return Lowering(dtype, build)


_METHODS = {
    **{name: partial(_by_name, name, None) for name in ("sum", "prod", "min", "max")},
    "any": partial(_by_name, "or", BOOL),
    "all": partial(_by_name, "and", BOOL),
    "argmin": partial(_first_extreme, "min"),
    "argmax": partial(_first_extreme, "max"),
    "mean": partial(_moment, False),
    "var": partial(_moment, True),
    "cumsum": partial(_cumsum),
}


def _register() -> None:
    for name, definition in _METHODS.items():
        defines(getattr(Fragment, name))(definition)
        OVERLOADS[getattr(np, name)] = as_type(DeviceCall, getattr(Fragment, name))
    OVERLOADS[np.amin], OVERLOADS[np.amax] = OVERLOADS[np.min], OVERLOADS[np.max]


_register()
