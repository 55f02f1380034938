"""Tiles: a few neighbouring columns, which a block copies into shared memory and treats there as rows.

Neighbouring threads copy neighbouring columns, so that their accesses to global memory are coalesced.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ..core.groups import WIDEST_BYTES
from ..core.scalars import INT32, INT64
from ..emit import Reg
from ..emit.addresses import dynamic_shared_pointer, global_pointer
from ..intrinsics.fragments.tracing import Trace, traced_array

# The bytes in one line of shared memory's banks.
_BANK_LINE = 128
# A thread starts this many loads before it waits for the first.
_LOADS_IN_FLIGHT = 32


class Slot(NamedTuple):
    """The shared memory for one array's tile. Its rows start `pitch` bytes apart."""

    start: int
    pitch: int

    def row(self, column: Reg) -> Reg:
        return dynamic_shared_pointer(column.e, column * self.pitch + self.start)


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
    """Copies this thread's share of a column to or from its row, which starts at the pointer `in_tile`."""
    e, placement, length = column.length.e, trace.placement, column.length.resize(INT32)
    outside, inside = (
        traced_array(trace, pointer, f"u{itemsize}", column.length).as_array()
        for pointer in (global_pointer(column.address), in_tile)
    )
    step = placement.block_threads // tile
    count = min(_LOADS_IN_FLIGHT, -(-placement.size // step))

    def copy_some(first: Reg) -> Reg:
        here = outside.moved(first.resize(INT64) * column.stride)
        there = inside.moved(first.resize(INT64) * itemsize)
        far = [column.stride * (i * step) for i in range(count)]
        near = [e.const(INT64, i * step * itemsize) for i in range(count)]
        (source, reads), (target, writes) = ((here, far), (there, near))[:: 1 if to_tile else -1]

        def whole() -> None:
            for offset, element in zip(writes, [source.read(offset) for offset in reads], strict=True):
                target.write(offset, element)

        def ragged() -> None:
            flags, zero = [first + i * step < length for i in range(count)], (e.const(source.dtypes[0], 0),)
            elements = [
                e.branch(flag, partial(source.read, at), lambda: zero)
                for flag, at in zip(flags, reads, strict=True)
            ]
            for flag, offset, element in zip(flags, writes, elements, strict=True):
                with e.when(flag):
                    target.write(offset, element)

        e.branch(first + (count - 1) * step < length, whole, ragged, likely=True)
        return (first + count * step).opaque()  # LLVM would unroll the loop.

    e.loop(lambda first: first < length, copy_some, (e.special("tid.x") // tile).view(INT32))
