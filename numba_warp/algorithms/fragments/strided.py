"""Reads and writes the elements `first + step` of an array in global memory that is known to have a stride.

The elements from `length` on are left out. `is_full` says that there are none, which spares the comparisons.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...core.scalars import INT64
from ...emit import Array, Reg, Registers, unpack, word_count
from ...ops import concatenate


def read(array: Array, first: Reg, steps: Sequence[int], length: Reg, is_full: Reg) -> Registers:
    """Returns the elements, with 0 for those that are left out."""
    e, count = array.e, word_count(array.dtypes)
    zero, nothing = e.const(INT64, 0), (e.word(0),) * count

    def whole() -> Registers:
        return concatenate(at.read_bits(zero, array.itemsize) for at in array.walk(first, steps))

    def ragged() -> Registers:
        left, places = (length - first).opaque(), zip(steps, array.walk(first, steps), strict=True)
        return concatenate(
            e.branch(left > step, partial(at.read_bits, zero, array.itemsize), lambda: nothing)
            for step, at in places
        )

    # The words are hidden from LLVM, which would move their first use into the branch that loads them.
    words = [word.opaque() for word in e.branch(is_full, whole, ragged, likely=True)]
    return concatenate(unpack(words[at : at + count], array.dtypes) for at in range(0, len(words), count))


def write(
    array: Array, first: Reg, steps: Sequence[int], length: Reg, is_full: Reg, items: Sequence[Reg]
) -> None:
    e, zero = array.e, array.e.const(INT64, 0)

    def whole() -> None:
        for at, item in zip(array.walk(first, steps), items, strict=True):
            at.write(zero, [item])

    def ragged() -> None:
        left = (length - first).opaque()
        for step, at, item in zip(steps, array.walk(first, steps), items, strict=True):
            with e.when(left > step):
                at.write(zero, [item])

    e.branch(is_full, whole, ragged, likely=True)
