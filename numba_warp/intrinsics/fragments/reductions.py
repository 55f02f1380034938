"""Reductions and scans of fragments."""

from __future__ import annotations

from functools import partial
from typing import cast as as_type

import numpy as np

from ...algorithms.fragments import statistics
from ...algorithms.fragments.casts import cast
from ...algorithms.fragments.reduce import reduce
from ...algorithms.fragments.scan import TreeScan, scan_row
from ...core.scalars import BOOL, INT32, Scalar
from ...core.types import (
    TupleType,
)
from ...emit import Emitter, Reg, State
from ...ops.promotion import promote_to_float
from ...ops.rules import Options
from ...ops.table import combination
from ..device_call import Call, DeviceCall, Lowering, defines
from ..scan import scan_start
from .combining import elements_of, prefix_registers, prefix_type, resolve_for_rows
from .declarations import OVERLOADS, Fragment
from .layout import Layout
from .operands import (
    check_flags,
    flags_of,
    fragment_of,
    fragment_type,
    share_of,
)


@defines(Layout.reduce)
def _reduce(call: Call) -> Lowering:
    how = resolve_for_rows(call, call.v, call.where)

    def build(e: Emitter) -> State:
        return reduce(share_of(e, call), how.ops, elements_of(e, call, call.v, how, call.where))

    return Lowering(how.result_type, build, how.calls_function)


def _run_scan(e: Emitter, call: Call, scan: TreeScan, total: bool = False) -> State:
    prefixes, whole = scan_row(share_of(e, call), scan, total)
    return prefix_registers(prefixes, scan.elements.length) + whole


@defines(Layout.scan)
def _scan(call: Call) -> Lowering:
    how = resolve_for_rows(call, call.v, call.where)
    check_flags(call.head)
    flags, start = (call.exclusive.flag(), call.reverse.flag()), scan_start(call, how)

    def build(e: Emitter) -> State:
        elements = elements_of(e, call, call.v, how, call.where)
        scan = TreeScan(how.ops, elements, flags_of(e, call.head, elements.length), start(e), *flags)
        return _run_scan(e, call, scan, call.total.flag())

    prefixes = prefix_type(call, how)
    return Lowering(
        TupleType((prefixes, how.result_type)) if call.total.flag() else prefixes, build, how.calls_function
    )


def _by_name(op: str, dtype: Scalar | None, call: Call) -> Lowering:
    how = combination(op, fragment_type(call.self).dtype, Options(dtype, propagate_nan=True))
    return Lowering(
        how.result_type, lambda e: reduce(share_of(e, call), how.ops, elements_of(e, call, call.self, how))
    )


def _cumsum(call: Call) -> Lowering:
    how = combination("sum", fragment_type(call.self).dtype, Options())
    return Lowering(
        prefix_type(call, how),
        lambda e: _run_scan(e, call, TreeScan(how.ops, elements_of(e, call, call.self, how))),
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
