"""Selection and sorting within a warp."""

from __future__ import annotations

from typing import Any

from numba import types

from ..algorithms.warp import sort, topk
from ..algorithms.warp.lanes import Lanes
from ..core.errors import Misuse
from ..core.groups import Group
from ..emit import Emitter, State
from ..ops import split_among
from .device_call import Lowering, device_function
from .shuffle import is_movable
from .types import is_tuple

_MAX_PER_LANE = 32


@device_function
def warp_topk(values: Any, k: Any, *, largest: Any = True, width: Any = 32, valid: Any = True) -> Any:
    """Gives lane `r < k` of a group its `r`-th best element as `(value, index)`, and the others index -1.

    Element `j` of lane `l` has the int32 index `l * n + j`. Ties go to the lowest index. NaN ranks above
    `+inf`, so it wins with `largest=True`; the two zeros rank alike. All 32 lanes must call.

    Args:
        values: A real number, or a tuple of `n <= 32` of one type.
        k: A constant from 1 to `width`.
        largest: A constant. If false, the smallest come first.
        width: As for `warp_reduce`.
        valid: A bool, or a tuple with one for each element. Elements that are not valid rank after all
            others, and have index -1.
    """
    (element, count), group = values.real_elements(_MAX_PER_LANE), Group(width.width())
    options = k.in_range(1, group.threads, f", as width={group.threads}"), largest.flag()
    are_valid = valid.conditions(count)

    def build(e: Emitter) -> State:
        return topk.warp_topk(Lanes(e, group), values.scalars(e), *options, are_valid(e))

    return Lowering(types.Tuple([element, types.int32]), build)


@device_function
def warp_sort(
    keys: Any, values: Any = None, *, descending: Any = False, width: Any = 32, valid: Any = True
) -> Any:
    """Sorts a group's elements, and returns `keys` or `(keys, values)` in the shape they came in.

    The order is that of the indices of `warp_topk`, and keys rank as they do there. It is stable in either
    direction, and every key keeps its bits. All 32 lanes must call.

    Args:
        keys: A real number, or a tuple of `n <= 32` of one type.
        values: One for each key, of any one type that a shuffle can move.
        descending: A constant.
        width: As for `warp_reduce`.
        valid: A bool, or a tuple with one for each key. Elements that are not valid come last in either
            direction, in the order they had.
    """
    (_, count), group, downward = keys.real_elements(_MAX_PER_LANE), Group(width.width()), descending.flag()
    result, are_valid = keys.value_type(), valid.conditions(count)
    if not values.is_none:
        given = values.value_type(is_movable)
        if (length := len(given) if is_tuple(given) else 1) != count:
            raise Misuse(f"keys has {count} elements and values has {length}: give one value for each key")
        values.elements(_MAX_PER_LANE, is_movable)
        result = types.Tuple([result, given])

    def build(e: Emitter) -> State:
        bits = () if values.is_none else values.bits(e)
        payloads = split_among(bits, [range(len(bits) // count)] * count) if bits else None
        return sort.warp_sort(Lanes(e, group), keys.scalars(e), payloads, downward, are_valid(e))

    return Lowering(result, build)
