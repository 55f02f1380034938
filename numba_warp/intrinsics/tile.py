"""A block scans or reduces an array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba import types

from ..algorithms.block import tile
from ..emit import Emitter, State
from .arguments import Argument
from .device_call import Lowering, device_function
from .operators import COMPOUND_RULES, Combination, Options, checked_combination, operator_of
from .scan import check_exclusive_start
from .types import can_convert, convert_value, describe


def _in_dst_type(
    src: Argument, dst: Argument, op: Argument, propagate_nan: Argument
) -> tuple[Combination, Callable[[State], State]]:
    """The operators on `dst`'s type, and the conversion of `src`'s elements to it."""
    source, target, chosen = src.type.dtype, dst.type.dtype, operator_of(op)
    if isinstance(chosen, tuple) or chosen in COMPOUND_RULES:
        op.refuse('must combine scalars, as "sum", "max" or a function does: a tile has scalar elements')
    if not can_convert(source, target):
        dst.refuse(f"cannot hold the {describe(source)} elements of src")
    how = checked_combination(chosen, target, Options(target, propagate_nan.flag()))
    return how, lambda element: convert_value(element, source, target)


def _axis(axis: Argument, src: Argument) -> int:
    ndim = src.type.ndim
    return int(axis.in_range(-ndim, ndim - 1, f" for a {ndim}-D src") % ndim)


@device_function
def tile_scan(
    src: Any,
    dst: Any,
    op: Any = "sum",
    *,
    axis: Any = -1,
    exclusive: Any = False,
    reverse: Any = False,
    initial: Any = None,
    propagate_nan: Any = False,
) -> Any:
    """The whole block scans `src` along `axis` into `dst`, in `dst`'s type.

    Earlier writes to `src` are seen, and `dst` is complete on return. Shapes that differ trap. The options
    are those of `warp_scan`, and `initial` starts every line.

    Args:
        src: A 1-D or 2-D array in shared or global memory, of any shape and strides: this block's own view.
        dst: An array of the same shape. It may be `src`, but must not overlap it in any other way.
        op: A scalar operator or a function.
        axis: A constant.
    """
    source = src.array((1, 2))
    target = dst.array((src.type.ndim,), writable=True)
    how, read = _in_dst_type(src, dst, op, propagate_nan)
    options = _axis(axis, src), exclusive.flag(), reverse.flag()
    check_exclusive_start(how, exclusive.flag(), initial)
    start = None if initial.is_none else initial.cast_to(how.result_type, saturating=True)

    def build(e: Emitter) -> State:
        tile.tile_scan(source(e), target(e), how.ops, read, *options, None if start is None else start(e))
        return ()

    return Lowering(types.none, build, how.calls_function)


@device_function
def tile_reduce(
    src: Any,
    dst: Any,
    op: Any = "sum",
    *,
    axis: Any = -1,
    accumulate: Any = False,
    propagate_nan: Any = False,
) -> Any:
    """The whole block reduces `src` along `axis` into `dst`, in `dst`'s type.

    The arguments not described here are those of `tile_scan`.

    Args:
        dst: A 1-D array with an element for each line of `src`: one for a 1-D `src`.
        accumulate: A constant. If true, what `dst` holds is the leftmost operand.
    """
    source, target = src.array((1, 2)), dst.array((1,), writable=True)
    how, read = _in_dst_type(src, dst, op, propagate_nan)
    options = _axis(axis, src), accumulate.flag()

    def build(e: Emitter) -> State:
        tile.tile_reduce(source(e), target(e), how.ops, read, *options)
        return ()

    return Lowering(types.none, build, how.calls_function)
