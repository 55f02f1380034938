"""Shuffles of any value."""

from __future__ import annotations

from typing import Any

from ..compat.frontend import is_plain_bits
from ..emit import Emitter, Shuffle, State, shuffle
from .arguments import Argument
from .device_call import Lowering, device_function
from .types import is_number


def is_movable(numba_type: Any) -> bool:
    return is_number(numba_type) or is_plain_bits(numba_type)


def _shuffle(mode: Shuffle, mask: Argument, value: Argument, lane: Argument, width: Argument) -> Lowering:
    order = f": the order is (mask, value, {lane.name})"
    callers, source = mask.mask(order), lane.integer(advice=order)
    result, bounds = value.value_type(is_movable), mode.bounds(width.width())

    def build(e: Emitter) -> State:
        return shuffle(mode, value.bits(e), source(e), bounds, callers(e), strict=False)

    return Lowering(result, build)


@device_function
def shfl_sync(mask: Any, value: Any, src_lane: Any, width: Any = 32) -> Any:
    """Returns the `value` of lane `src_lane`, every bit kept.

    Args:
        mask: The lanes that make this call.
        value: A number, an fp8 value, a CUDA vector, a datetime, or a tuple of those. Narrow members of a
            tuple share words: two float16 cost one shuffle.
        src_lane: Counted within the caller's group, modulo `width`.
        width: A constant power of two up to 32. Each aligned run of that many lanes is a group.
    """
    return _shuffle(Shuffle.INDEX, mask, value, src_lane, width)


@device_function
def shfl_up_sync(mask: Any, value: Any, delta: Any, width: Any = 32) -> Any:
    """Returns the `value` of the lane `delta % 32` below, or the caller's own if that is outside its group.

    The hardware reads five bits of `delta` whatever the `width`, so 33 acts as 1, and -1 as 31. The other
    arguments are those of `shfl_sync`.
    """
    return _shuffle(Shuffle.UP, mask, value, delta, width)


@device_function
def shfl_down_sync(mask: Any, value: Any, delta: Any, width: Any = 32) -> Any:
    """Returns the `value` of the lane `delta % 32` above, or the caller's own if that is outside its group.

    The hardware reads five bits of `delta` whatever the `width`, so 33 acts as 1, and -1 as 31. The other
    arguments are those of `shfl_sync`.
    """
    return _shuffle(Shuffle.DOWN, mask, value, delta, width)


@device_function
def shfl_xor_sync(mask: Any, value: Any, lane_mask: Any, width: Any = 32) -> Any:
    """Returns the `value` of lane `laneid ^ (lane_mask % 32)`, or the caller's own if in a later group.

    The other arguments are those of `shfl_sync`.
    """
    return _shuffle(Shuffle.XOR, mask, value, lane_mask, width)
