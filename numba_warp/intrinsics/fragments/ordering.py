"""Sorts and top-k of fragments."""

from __future__ import annotations

from collections.abc import Sequence

from ...algorithms.fragments import sort, topk
from ...algorithms.fragments.casts import held_as
from ...algorithms.fragments.thread_slice import Row
from ...core.errors import TooLongToSort
from ...core.fragments import FragmentType
from ...core.layouts import Placement
from ...core.scalars import INT32, INT64
from ...core.types import ArrayType, TupleType, is_real, members_of
from ...emit import Emitter, Registers, convert_many
from ..arguments import Argument
from ..device_call import Call, Lowering, defines
from .layout import Layout
from .operands import (
    Input,
    common_length,
    common_placement,
    fragment_of,
    fragment_type,
    shared_array,
    thread_of,
)
from .tracing import primitive


def _one_block(call: Call) -> Placement:
    if (placement := common_placement(call.types)).blocks > 1:
        raise TooLongToSort(
            f"the layout has blocks={placement.blocks}, and the limit for ordering is one block, with a size "
            f"of {sort.MAX_SORTED} for a sort: rows.topk of a small layout takes an array of any length"
        )
    return placement


def _sortable(call: Call, keys: Argument) -> FragmentType:
    kind = fragment_type(keys)
    if (size := _one_block(call).size) > sort.MAX_SORTED:
        raise TooLongToSort(
            f"the layout has size={size}, and the limit for sorting is {sort.MAX_SORTED}: try rows.topk"
        )
    return kind


@defines(Layout.sort)
def _sort(call: Call) -> Lowering:
    kind, descending = _sortable(call, call.keys), call.descending.flag()
    if call.values.is_none:
        return Lowering(
            kind, lambda e: sort.sort_keys(thread_of(e, call), fragment_of(e, call.keys), descending)
        )
    members = members_of(call.values.type)
    if not members or not all(isinstance(member, FragmentType) for member in members):
        call.values.refuse("must be a fragment or a tuple of fragments")

    def build(e: Emitter) -> list[Row]:
        thread, columns = thread_of(e, call), [Input.of(e, call.keys), *Input.members(e, call.values)]
        common_length(columns)
        items = [column.items(None, thread.placement.items) for column in columns]
        return sort.sort_columns(thread, fragment_of(e, call.keys), items, descending)[1]

    return Lowering(TupleType((kind, call.values.type)), build)


@defines(Layout.topk)
def _topk(call: Call) -> Lowering:
    placement, largest = _one_block(call), call.largest.flag()
    k = call.k.in_range(
        1,
        min(topk.MAX_K, placement.size),
        ": if k varies, ask for the largest that you need and slice the result",
    )
    if not isinstance(source := call.source.type, FragmentType | ArrayType) or not is_real(
        dtype := source.dtype
    ):
        call.source.refuse("must be a fragment, or a 1-D array of real numbers")
    if isinstance(source, ArrayType):
        call.source.array_type((1,))

    def build(e: Emitter) -> Sequence[Row]:
        thread = thread_of(e, call)
        if isinstance(source, ArrayType):
            return topk.of_array(thread, shared_array(thread, call.source, "rows.topk"), k, largest)
        return topk.of_fragment(thread, fragment_of(e, call.source), k, largest)

    values = source if isinstance(source, FragmentType) else FragmentType(placement, held_as(dtype))
    return Lowering(TupleType((values, FragmentType(placement, INT32))), build)


@primitive(lambda a: None)
def sorting_order(call: Call) -> Lowering:
    """Returns the int64 indices that sort a fragment stably."""
    return Lowering(
        FragmentType(_sortable(call, call.a).placement, INT64, is_narrow=True),
        lambda e: sort.argsort(thread_of(e, call), fragment_of(e, call.a), descending=False),
    )


@primitive(lambda a, ranks: None)
def order_statistics(call: Call) -> Lowering:
    """Returns `np.sort(a)[rank]` for each of a tuple of `ranks`. A rank outside the row gives any value."""
    dtype = _sortable(call, call.a).dtype

    def build(e: Emitter) -> Registers:
        found = sort.order_statistics(thread_of(e, call), fragment_of(e, call.a), call.ranks.scalars(e))
        return convert_many(found, dtype)

    return Lowering(TupleType.repeat(dtype, len(members_of(call.ranks.type))), build)
