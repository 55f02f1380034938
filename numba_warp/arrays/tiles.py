"""Tiles: a few neighbouring columns, which a block copies into shared memory and treats there as rows.

Neighbouring threads copy neighbouring columns, so that their accesses to global memory are coalesced. In a
cluster, each block copies the part of the columns that its own threads hold.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ..algorithms.fragments import strided
from ..core.groups import WIDEST_BYTES
from ..core.scalars import INT32, INT64
from ..emit import Reg, Registers, pack, unpack
from ..emit.addresses import dynamic_shared_pointer, global_pointer
from ..intrinsics.fragments.tracing import Trace, traced_array
from ..ops import concatenate

# The bytes in one line of shared memory's banks.
_BANK_LINE = 128
# A thread starts this many loads before it waits for the first.
_LOADS_IN_FLIGHT = 32


class Slot(NamedTuple):
    """The shared memory for one array's tile. Its rows start `pitch` bytes apart."""

    start: int
    pitch: int

    def row(self, column: Reg, missing: Reg | int = 0) -> Reg:
        """Returns the pointer to a row, whose first `missing` bytes are in other blocks."""
        return dynamic_shared_pointer(column.e, column * self.pitch + self.start - missing)


class Column(NamedTuple):
    address: Reg
    length: Reg
    stride: Reg


def slots_for(inputs: Sequence[int], outputs: Sequence[int], size: int, tile: int) -> list[Slot]:
    """Returns the slots for arrays with these item sizes. An output shares its slot with an input."""
    slots, start = [], 0
    for itemsizes in itertools.zip_longest(inputs, outputs, fillvalue=0):
        # The padding puts the elements that a warp copies together into different banks.
        padding = max(_BANK_LINE // tile, WIDEST_BYTES)
        slots.append(Slot(start, max(size * max(itemsizes), WIDEST_BYTES) + padding))
        start += slots[-1].pitch * tile
    return slots


def copy(trace: Trace, column: Column, in_tile: Reg, itemsize: int, tile: int, to_tile: bool) -> None:
    """Copies this thread's share of a column to or from its row, which starts at the pointer `in_tile`.

    The share consists of runs of neighbouring elements, each of which takes one access to shared memory.
    """
    e, placement, length = column.length.e, trace.placement, column.length.resize(INT32)
    dtype, threads = f"u{itemsize}", placement.block_threads // tile
    outside = traced_array(
        trace, global_pointer(column.address), dtype, column.length, column.stride
    ).as_array()
    inside = traced_array(trace, in_tile, dtype, column.length).as_array()
    count = min(_LOADS_IN_FLIGHT, max(placement.size // placement.blocks // threads, 1))
    run = min(WIDEST_BYTES // itemsize, count)
    starts = range(0, count * threads, run * threads)
    steps = [start + i for start in starts for i in range(run)]

    def copy_some(first: Reg) -> Reg:
        there, is_full = inside.moved(first.resize(INT64) * itemsize), first + steps[-1] < length
        places = [e.const(INT64, start * itemsize) for start in starts]

        def whole() -> Registers:
            runs = (there.read_bits(at, run * itemsize) for at in places)
            return concatenate(unpack(words, there.dtypes * run) for words in runs)

        def ragged() -> Registers:
            zero = (e.const(there.dtypes[0], 0),)
            return concatenate(
                e.branch(
                    first + step < length, partial(there.read, e.const(INT64, step * itemsize)), lambda: zero
                )
                for step in steps
            )

        if to_tile:
            items = strided.read(outside, first, steps, length, is_full)
            for number, (start, at) in enumerate(zip(starts, places, strict=True)):
                with e.when(first + start < length):
                    there.write_bits(at, pack(items[number * run : (number + 1) * run]), run * itemsize)
        else:
            strided.write(
                outside, first, steps, length, is_full, e.branch(is_full, whole, ragged, likely=True)
            )
        return (first + count * threads).opaque()  # LLVM would unroll the loop.

    e.loop(lambda first: first < length, copy_some, (e.special("tid.x") // tile * run).view(INT32))
