"""The elements that indices name, which are called bins. A bin's key is its position in C order."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from ...core.scalars import BOOL, INT32, INT64, UINT32
from ...emit import Reg
from ...emit.atomics import is_in
from ..fragments.indexing import wrapped

#: The key of an item that goes to no bin. As a signed integer it is below all keys, and as unsigned above.
NO_KEY = -1
MOST_KEYS = INT32.highest


class Bins(NamedTuple):
    """An array of bins, which starts at the generic address `start`. Its strides count bytes."""

    start: Reg
    shape: Sequence[Reg]
    strides: Sequence[Reg]
    #: Whether the bins are contiguous in C order.
    is_dense: bool
    #: The name of the device call, for the messages of a kernel that stops.
    caller: str

    def require_atomics(self) -> None:
        """Stops the kernel if the bins are in a thread's local memory, which has no atomics."""
        is_local = is_in("local", self.start)
        self.start.e.require(~is_local, f"{self.caller} needs a global or a shared array")

    @property
    def size(self) -> Reg:
        return functools.reduce(operator.mul, self.shape, self.start.like(1))

    def locate(self, index: Sequence[Reg]) -> tuple[Reg, Reg]:
        """Returns the address of a bin, and whether the index is in range."""
        address, exists = self.start, self.start.e.const(BOOL, True)
        for component, length, stride in zip(index, self.shape, self.strides, strict=True):
            position, is_inside = wrapped(component, length)
            address, exists = address + position * stride, exists & is_inside
        return address, exists

    def key_of(self, index: Sequence[Reg]) -> tuple[Reg, Reg]:
        """Returns the uint32 key of one of at most `MOST_KEYS` bins, and whether the index is in range."""
        key, exists = self.start.e.word(0), self.start.e.const(BOOL, True)
        for component, length in zip(index, self.shape, strict=True):
            position, is_inside = _wrapped_word(component, length)
            key, exists = key * length.resize(UINT32) + position, exists & is_inside
        return key, exists

    def address_of(self, key: Reg) -> Reg:
        if not self.shape:
            return self.start
        if self.is_dense:
            return self.start + key.resize(INT64) * self.strides[-1]
        address = self.start
        for length, stride in zip(self.shape[:0:-1], self.strides[:0:-1], strict=True):
            # An empty array has no keys, but this may be computed for an item that is then left out.
            divisor = length.resize(UINT32).apply("max", 1)
            key, address = key // divisor, address + (key % divisor).resize(INT64) * stride
        return address + key.resize(INT64) * self.strides[0]


def _wrapped_word(index: Reg, length: Reg) -> tuple[Reg, Reg]:
    """Does what `wrapped` does for a length below 2**31, in 32 bits if the index fits in them."""
    if index.dtype.bits == 64:
        position, is_inside = wrapped(index, length)
        return position.resize(UINT32), is_inside
    position, length = index.resize(UINT32), length.resize(UINT32)
    if index.dtype.signed:  # A negative index looks huge, so the minimum counts it from the end.
        position = position.apply("min", position + length)
    return position, position < length
