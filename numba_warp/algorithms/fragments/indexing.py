"""Access by index: gathers and scatters on arrays, and subscripts of fragments."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from functools import partial

from ...core.scalars import INT32, INT64, UINT32, UINT64, integer
from ...emit import (
    Array,
    Reg,
    Registers,
    Scratch,
    Shuffle,
    claim,
    clusters,
    pack,
    pick,
    same_in_block,
    same_in_lanes,
    shuffle,
    unaligned_barrier,
    word_count,
)
from .thread_slice import Row, ThreadSlice

_OUT_OF_RANGE = "the index of a fragment is out of range"


def wrapped(index: Reg, length: Reg) -> tuple[Reg, Reg]:
    """Returns the int64 position that an index names, and whether that is in range."""
    position = index.resize(INT64)
    if index.dtype.signed:
        position = (position < 0).choose(position + length, position)
    return position, position.view(UINT64) < length.view(UINT64)


def _gather_offsets(array: Array, indices: Sequence[Reg], wanted: Sequence[Reg]) -> Registers:
    """Returns each index's byte offset. One check covers them all, so no trap separates two loads."""
    positions, inside = zip(*(wrapped(index, array.shape[0]) for index in indices), strict=True)
    are_fine = (ok | ~is_wanted for ok, is_wanted in zip(inside, wanted, strict=True))
    array.e.require(functools.reduce(operator.and_, are_fine), "rows.gather was given an index out of range")
    return tuple(position * array.strides[0] for position in positions)


def gather(array: Array, indices: Sequence[Reg], wanted: Sequence[Reg]) -> Registers:
    """Returns `array[index]` for each index that is `wanted`, and 0 for the others."""
    e, offsets = array.e, _gather_offsets(array, indices, wanted)
    nothing = [e.const(array.dtypes[0], 0)]

    def read(view: Array) -> Registers:
        places = zip(wanted, offsets, strict=True)
        return tuple(e.branch(flag, partial(view.read, at), lambda: nothing)[0] for flag, at in places)

    return array.by_alignment(read)


def scatter(array: Array, indices: Sequence[Reg], items: Sequence[Reg], wanted: Sequence[Reg]) -> None:
    array.by_alignment(lambda view: _scatter(view, indices, items, wanted))


def _scatter(array: Array, indices: Sequence[Reg], items: Sequence[Reg], wanted: Sequence[Reg]) -> Registers:
    """The trap comes after all the stores, so that no index has to wait in a register for the check."""
    e, are_fine = array.e, []
    for index, item, is_wanted in zip(indices, items, wanted, strict=True):
        start, position, exists = _locate(array, index)
        with e.when(is_wanted & exists):
            start.write(position.resize(INT64) * array.strides[0], [item])
        are_fine.append(exists | ~is_wanted)
    e.require(functools.reduce(operator.and_, are_fine), "rows.scatter was given an index out of range")
    return ()


def _locate(array: Array, index: Reg) -> tuple[Array, Reg, Reg]:
    """Returns a view of the array, the position of `index` in that view, and whether it is in range.

    Unlike `wrapped`, it checks a signed index in its own width, and a negative one moves the view's start.
    That takes fewer instructions in a scatter, and more in a gather.
    """
    length = array.shape[0]
    if not index.dtype.signed:
        return array, *wrapped(index, length)
    dtype = integer(max(index.dtype.bits, 32), signed=True)
    index, reach = index.resize(dtype), length.apply("min", dtype.highest).resize(dtype)
    exists = (index + reach).view(dtype.unsigned) < (reach * 2).view(dtype.unsigned)
    return array.piece((index < 0).choose(length, 0), length), index, exists


def array_element(array: Array, index: Reg) -> Reg:
    position, exists = wrapped(index, array.shape[0])
    array.e.require(exists, _OUT_OF_RANGE)
    return array.read(position * array.strides[0])[0]


def element(thread: ThreadSlice, fragment: Row, index: Reg) -> Reg:
    """Returns `fragment[index]` on every thread of the group.

    CPython may copy a subscript into several branches, so the threads need not reach the same instructions.
    """
    e, placement = thread.e, thread.placement
    position, exists = wrapped(index, fragment.length.resize(INT64))
    e.require(exists, _OUT_OF_RANGE)
    position = position.resize(UINT32)
    found = pick(fragment.items, placement.item_of(position))
    reason = "the index of a fragment must be the same on the whole group"
    if placement.warps > 1:
        found = _from_rank(thread, found, placement.rank_of(position))
        claim(e, [same_in_block([position], reason)])
    elif placement.threads > 1:
        mask, bounds = thread.lanes().mask, Shuffle.INDEX.bounds(placement.lanes)
        (found,) = shuffle(Shuffle.INDEX, [found], placement.run_of(position), bounds, mask, strict=False)
        claim(e, [same_in_lanes(mask, [position], reason)])
    return found


def _from_rank(thread: ThreadSlice, value: Reg, rank: Reg) -> Reg:
    """Returns the `value` of thread `rank` on every thread of a block or a cluster."""
    e, blocks, words = thread.e, thread.placement.blocks, word_count([value.dtype])
    slot = Scratch.allocate(e, words, pool="element")
    sync = clusters.barrier if blocks > 1 else unaligned_barrier
    sync(e)
    with e.when(thread.rank.eq(rank)):
        if blocks == 1:
            slot.write(e.word(0), [value])
        else:
            for block in range(blocks):
                clusters.write(e.word(block), slot.address(e.word(0), words), pack([value]))
    sync(e)
    return slot.read(e.word(0), [value.dtype])[0][0]


def prefix(fragment: Row, stop: Reg) -> Row:
    """Returns `fragment[:stop]` for an int64 `stop`."""
    length = fragment.length.resize(INT64)
    end = (stop < 0).choose(stop + length, stop).apply("max", 0).apply("min", length)
    return Row(fragment.items, end.resize(INT32))
