"""Scans over a warp or a block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba import types

from ..algorithms.block.place import promised_block
from ..algorithms.scan_call import ScanCall
from ..algorithms.warp.lanes import Lanes
from ..core.errors import Misuse
from ..core.groups import Group
from ..emit import Emitter, State
from ..ops import concatenate
from .arguments import FULL_MASK, Argument
from .device_call import Lowering, device_function
from .operators import SCALAR_RULES, Combination, Options, combination, operator_of, resolve
from .types import is_tuple, members_of


def check_exclusive_start(how: Combination, exclusive: bool, initial: Argument) -> None:
    if exclusive and how.calls_function and initial.is_none:
        raise Misuse("exclusive=True with a function as op needs initial=: a function has no known identity")


def _initial_value(initial: Argument, op: Any, result: Any) -> Callable[[Emitter], State]:
    """One scalar may stand for every element of a batch."""
    is_batch = all(own in SCALAR_RULES for own in (op if isinstance(op, tuple) else (op,)))
    if is_tuple(initial.type) or not is_batch:
        return initial.cast_to(result, saturating=True)
    casts = [initial.cast_to(member, saturating=True) for member in members_of(result)]
    return lambda e: concatenate(cast(e) for cast in casts)


def _scan(
    run: Callable[[Emitter, ScanCall], State],
    value: Argument,
    op: Argument,
    valid: Argument,
    head: Argument,
    exclusive: Argument,
    reverse: Argument,
    initial: Argument,
    total: Argument,
    dtype: Argument,
    propagate_nan: Argument,
) -> Lowering:
    how = resolve(op, value.value_type(), dtype, propagate_nan)
    is_valid, is_head = valid.condition(needless=True), head.condition(needless=None)
    flags = exclusive.flag(), reverse.flag(), total.flag()
    if exclusive.flag() and how.calls_function and not head.is_none:
        raise Misuse(
            "exclusive=True with head= and a function as op has no identity to start a segment at: "
            "scan inclusively, and shift the result"
        )
    check_exclusive_start(how, exclusive.flag(), initial)
    start = None
    if not initial.is_none:
        chosen, options = operator_of(op), Options(dtype.dtype(), propagate_nan.flag())
        start = _initial_value(initial, chosen, how.result_type)
        on_results = combination(chosen, how.result_type, options).ops

    def build(e: Emitter) -> State:
        carry = None if start is None else (on_results, start(e))
        return run(e, ScanCall(how.ops, how.operands(e, value), is_valid(e), is_head(e), carry, *flags))

    result = types.UniTuple(how.result_type, 2) if total.flag() else how.result_type
    return Lowering(result, build, how.calls_function)


@device_function
def warp_scan(
    value: Any,
    op: Any = "sum",
    width: Any = 32,
    *,
    mask: Any = FULL_MASK,
    valid: Any = True,
    head: Any = None,
    exclusive: Any = False,
    reverse: Any = False,
    initial: Any = None,
    total: Any = False,
    dtype: Any = None,
    propagate_nan: Any = False,
) -> Any:
    """Gives each lane the combination of its group's values up to its own.

    The arguments not described here are those of `warp_reduce`.

    Args:
        head: True on the lowest lane of each segment. `initial` enters only the first segment scanned, and
            `total` is the last one's.
        exclusive: A constant. If true, the lane's own value is left out, and the scan starts at `initial` or
            else at the operator's identity. A function needs `initial`.
        reverse: A constant. If true, a lane gets itself and the lanes above it, operands still in rank order.
        initial: The leftmost operand (rightmost with `reverse`), the same on every lane. It is cast to the
            result's type as the `fill` of `load` is; for a batch, one scalar may stand for every element.
        total: A constant. If true, the result is `(prefix, total)`, and the total includes `initial`.
    """
    group, callers = Group(width.width()), mask.mask()

    def run(e: Emitter, call: ScanCall) -> State:
        return call.over_warp(Lanes(e, group, callers(e)))

    return _scan(run, value, op, valid, head, exclusive, reverse, initial, total, dtype, propagate_nan)


@device_function
def block_scan(
    value: Any,
    op: Any = "sum",
    threads: Any = None,
    *,
    valid: Any = True,
    head: Any = None,
    exclusive: Any = False,
    reverse: Any = False,
    initial: Any = None,
    total: Any = False,
    dtype: Any = None,
    propagate_nan: Any = False,
) -> Any:
    """`warp_scan` over the block, of any size and shape. Every thread must call; segments cross warps.

    It takes two barriers and its own scratch, and needs no `syncthreads` before or after.

    Args:
        threads: A constant that promises the block's size, for faster code. A launch with another size traps.
    """
    promised = threads.threads()

    def run(e: Emitter, call: ScanCall) -> State:
        return call.over_block(e, promised_block(e, promised, "block_scan"))

    return _scan(run, value, op, valid, head, exclusive, reverse, initial, total, dtype, propagate_nan)
