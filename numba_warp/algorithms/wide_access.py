"""Runs of consecutive elements: wide accesses where the address allows, else one element at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from ..emit import Array, Reg, State, pack, unpack
from ..ops import concatenate
from ..scalars import UINT64

_WIDEST_BYTES = 16


def _can_go_wide(array: Array, start: Reg, count: int) -> Reg | None:
    """`None` if the run is no whole number of words, or is one access anyway."""
    size = count * array.itemsize
    if size % 4 or (count == 1 and len(array.dtypes) == 1):
        return None
    is_inside = (start >= 0) & (start <= array.shape[0] - count)
    is_aligned = (array.address(start * array.itemsize) & math.gcd(size, _WIDEST_BYTES) - 1).eq(0)
    return is_inside & is_aligned & array.strides[0].eq(array.itemsize)


def _is_inside(array: Array, index: Reg) -> Reg:
    return index.view(UINT64) < array.shape[0].view(UINT64)


def load(array: Array, start: Reg, count: int, fill: State) -> State:
    e, dtypes = array.e, array.dtypes * count

    def element(index: Reg) -> State:
        return e.branch(_is_inside(array, index), partial(array.read, index * array.strides[0]), lambda: fill)

    def one_by_one() -> State:
        return concatenate(element(start + i) for i in range(count))

    is_wide = _can_go_wide(array, start, count)
    if is_wide is None:
        return one_by_one()
    # The branches meet on packed words: unpacking inside one would wait there for the load.
    wide = partial(array.read_words, start * array.itemsize, count * array.itemsize // 4)
    return unpack(e.branch(is_wide, wide, lambda: pack(one_by_one()), likely=True), dtypes)


def store(array: Array, start: Reg, elements: Sequence[State]) -> None:
    def one_by_one() -> State:
        for i, element in enumerate(elements):
            with array.e.when(_is_inside(array, start + i)):
                array.write((start + i) * array.strides[0], element)
        return ()

    def wide() -> State:
        array.write_words(start * array.itemsize, pack(concatenate(elements)))
        return ()

    is_wide = _can_go_wide(array, start, len(elements))
    if is_wide is None:
        one_by_one()
    else:
        array.e.branch(is_wide, wide, one_by_one, likely=True)
