"""Reductions over a warp or a block."""

from __future__ import annotations

from typing import Any, SupportsIndex

from ..algorithms.block.position import promised_block
from ..algorithms.block.reduce import group_reduce
from ..algorithms.warp import reduce as in_warp
from ..algorithms.warp.lanes import Lanes
from ..core.errors import Misuse
from ..core.groups import Group
from ..core.types import TupleType, scalars_of
from ..emit import Emitter, Registers
from ..ops import split_among
from .arguments import FULL_MASK, MAX_BATCH, Flag
from .device_call import Call, Lowering, defines, device_function
from .operators import Op, resolve


@device_function
def warp_reduce(
    value: Any,
    op: Op = "sum",
    width: int = 32,
    *,
    mask: SupportsIndex = FULL_MASK,
    valid: Flag = True,
    head: Flag | None = None,
    dtype: Any = None,
    propagate_nan: bool = False,
) -> Any:
    """Combines `value` over a group of lanes. All of them get the result, with the same bits.

    Every lane in `mask` must call. Write `warp_reduce(x, valid=i < n)`, not `if i < n: warp_reduce(x)`.

    Args:
        value: A number or a tuple. With an operator on scalars, such as `"sum"`, a tuple is a batch whose
            members are reduced separately. With any other, such as `"argmax"`, it is one operand.
        op: A constant name such as `"sum"`, `"max"` or `"argmax"`, a device function `f(a, b)`, or a tuple
            with one operator for each element of `value`.
        width: A constant power of two up to 32. The warp is cut into groups of that many lanes.
        mask: The lanes that make this call. It may be any pattern, and need not be a constant.
        valid: If false, this lane gets the result but contributes nothing.
        head: True on the lowest lane of each segment. Each lane gets its own segment's result.
        dtype: If given, `value` is first converted to this type, and the result has it too.
        propagate_nan: A constant. If true, any NaN makes a minimum or maximum NaN; otherwise NaN is skipped.
    """


@defines(warp_reduce)
def _warp_reduce(call: Call) -> Lowering:
    how, group = resolve(call, call.value.value_type()), Group(call.width.width())
    callers = call.mask.mask()
    is_valid, is_head = call.valid.condition(needless=True), call.head.condition(needless=None)

    def build(e: Emitter) -> Registers:
        lanes = Lanes(e, group, callers(e))
        return in_warp.warp_reduce(
            lanes, how.ops, call.value.converted(e, how.operand_type), is_valid(e), is_head(e)
        )

    return Lowering(how.result_type, build, how.calls_function)


@device_function
def warp_reduce_scatter(
    values: Any, op: Op = "sum", width: int = 32, *, dtype: Any = None, propagate_nan: bool = False
) -> Any:
    """Reduces each member of a tuple of `n` over a group. Lane `i` gets the result for member `i % n`.

    The results have the same bits as those of `warp_reduce`, but take fewer shuffles, since each lane gets
    only one. All 32 lanes must call. The arguments not described here are those of `warp_reduce`.

    Args:
        values: A tuple of at most `width` elements of one type.
        op: The operator, which is applied to each element separately.
    """


@defines(warp_reduce_scatter)
def _warp_reduce_scatter(call: Call) -> Lowering:
    group, (element, count) = Group(call.width.width()), call.values.elements(MAX_BATCH)
    if not isinstance(call.values.type, TupleType):
        call.values.refuse("must be a tuple: for one value use warp_reduce")
    if count > group.threads:
        raise Misuse(
            f"values has {count} elements, more than width={group.threads}: split it, or use warp_reduce"
        )
    how = resolve(call, element)

    def build(e: Emitter) -> Registers:
        operands = call.values.converted(e, TupleType.repeat(how.operand_type, count))
        elements = split_among(operands, [scalars_of(how.operand_type)] * count)
        return in_warp.warp_reduce_scatter(Lanes(e, group), how.ops, elements)

    return Lowering(how.result_type, build, how.calls_function)


@device_function
def block_reduce(
    value: Any,
    op: Op = "sum",
    threads: int | None = None,
    *,
    valid: Flag = True,
    dtype: Any = None,
    propagate_nan: bool = False,
    raking: bool = True,
) -> Any:
    """Combines `value` over the block, of any size and shape. Every thread must call, and gets the result.

    The call uses two barriers and shared memory of its own, and needs no `syncthreads` before or after. The
    arguments not described here are those of `warp_reduce`.

    Args:
        threads: The block's size as a constant, which makes faster code. Any other size stops the kernel.
        raking: A constant. If `threads` is given, the call passes every thread's `value` through shared
            memory wherever that is faster. False keeps to one value for each warp, which takes less shared
            memory. The result has the same bits either way.
    """


@defines(block_reduce)
def _block_reduce(call: Call) -> Lowering:
    how, promised = resolve(call, call.value.value_type()), call.threads.threads()
    is_valid, raking = call.valid.condition(needless=True), call.raking.flag()

    def build(e: Emitter) -> Registers:
        group = promised_block(e, promised, "block_reduce")
        values = call.value.converted(e, how.operand_type)
        return group_reduce(e, group, how.ops, values, is_valid(e), raking)

    return Lowering(how.result_type, build, how.calls_function)
