"""The primitives with which traced functions move a fragment's elements between threads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...algorithms.fragments import moves
from ...algorithms.fragments.compaction import compact
from ...algorithms.fragments.thread_slice import Row, ThreadSlice
from ...core.errors import NeedsOneBlock
from ...core.fragments import FragmentType
from ...core.layouts import Placement
from ...core.scalars import INT32, INT64
from ...emit import Emitter, Reg, convert
from ..device_call import Call, Lowering
from .operands import Input, fragment_holding, fragment_of, fragment_type, thread_of
from .tracing import Traced, is_fragment, primitive


def require_one_block(placement: Placement) -> None:
    if placement.blocks > 1:
        raise NeedsOneBlock(
            f"it moves elements between threads, and the layout has blocks={placement.blocks}: "
            "pass blocks=1, or index the array before you load it"
        )


def _wide(call: Call) -> FragmentType:
    """Returns the type of `a` as it is when not narrow, since a fill could be too large for that."""
    return fragment_holding(call, fragment_type(call.a).dtype)


def _row_and_fill(e: Emitter, call: Call) -> tuple[Row, Reg]:
    items, fills = (Input.of(e, argument).items_for(_wide(call)) for argument in (call.a, call.fill))
    return fragment_of(e, call.a).with_items(items), fills[0]


@primitive(lambda a, length, fill: None)
def resized(call: Call) -> Lowering:
    """Returns `a` cut to `length`, or padded to it with `fill`. Too great a length stops the kernel."""

    def build(e: Emitter) -> Row:
        thread, (length,) = thread_of(e, call), call.length.scalars(e)
        reason = f"a result is longer than the layout's {thread.placement.size} elements"
        items = moves.filled(thread, *_row_and_fill(e, call))
        return Row(items, thread.checked_length(length.resize(INT64), reason))

    return Lowering(_wide(call), build)


@primitive(lambda a, distance, fill: None)
def shifted(call: Call) -> Lowering:
    """Returns `a[i + distance]` at each index `i`, or `fill` beyond the ends. `distance` is 1 or -1."""
    require_one_block(_wide(call).placement)

    def build(e: Emitter) -> Row:
        thread, (row, fill) = thread_of(e, call), _row_and_fill(e, call)
        items = moves.filled(thread, row, fill) if call.distance.constant > 0 else row.items
        return row.with_items(moves.shift(thread, items, call.distance.constant, fill))

    return Lowering(_wide(call), build)


@primitive(lambda a, mask: None)
def compacted(call: Call) -> Lowering:
    """Returns the elements of `a` where a `mask` of the same length is true."""
    require_one_block(fragment_type(call.a).placement)
    return Lowering(
        call.a.type,
        lambda e: compact(thread_of(e, call), fragment_of(e, call.a), fragment_of(e, call.mask).items),
    )


@primitive(lambda a, indices: None)
def last_writers(call: Call) -> Lowering:
    """Returns for each position of `a` the last place where the int32 `indices` have it, or else -1."""
    require_one_block(fragment_type(call.a).placement)
    return Lowering(
        fragment_holding(call, INT32),
        lambda e: fragment_of(e, call.a).with_items(
            moves.last_writers(thread_of(e, call), fragment_of(e, call.indices))
        ),
    )


def lookup(a: Traced) -> Callable[[Any], Any]:
    """Returns a function that gives `a[i]` for an int32 scalar or fragment `i`, with no checks.

    It is quicker than a subscript when called many times. Only `shifted` may move elements in between.
    """
    trace, kind = a.trace, a.kind
    assert isinstance(kind, FragmentType)
    require_one_block(kind.placement)
    table = moves.Table(ThreadSlice(trace.e, kind.placement), Row.from_flat(a.registers)) if trace.e else None

    def look_up(index: Traced) -> Traced:
        if not is_fragment(index):
            found = (convert(table.element(*index.registers), kind.dtype),) if table else ()
            return Traced(trace, kind.dtype, found)
        if table is None:
            return Traced(trace, kind, ())
        positions = Row.from_flat(index.registers)
        return Traced(trace, kind, positions.with_items(table.take(positions.items)).flat)

    return look_up
