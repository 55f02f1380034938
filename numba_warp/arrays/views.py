"""`View`, which describes an array of any library by its address, shape and strides."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]


class View(NamedTuple):
    #: The library's array, which keeps the memory alive.
    owner: Any
    address: int
    dtype: np.dtype[Any]
    shape: Shape
    #: The strides in bytes.
    strides: Shape

    @classmethod
    def of_numpy(cls, array: np.ndarray) -> View:
        return cls(array, array.ctypes.data, array.dtype, array.shape, array.strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_clean(self) -> bool:
        """Tells whether a kernel can access the elements: they are aligned, and in the GPU's byte order."""
        bits = self.address
        for stride in self.strides:
            bits |= stride
        return self.dtype.isnative and not bits & (self.dtype.itemsize - 1)

    @property
    def bounds(self) -> tuple[int, int]:
        """Returns the lowest address, and the address after the highest byte."""
        reaches = [stride * (length - 1) for length, stride in zip(self.shape, self.strides, strict=True)]
        low, high = (sum(extreme(reach, 0) for reach in reaches) for extreme in (min, max))
        return self.address + low, self.address + high + self.dtype.itemsize

    def may_overlap(self, other: View) -> bool:
        (low, high), (other_low, other_high) = self.bounds, other.bounds
        return low < other_high and other_low < high and self.size > 0 and other.size > 0

    def has_order(self, order: str) -> bool:
        """Tells whether the view is contiguous in the order "C" or "F"."""
        dense = dense_strides(self.shape, self.dtype.itemsize, order)
        return all(a == b or n == 1 for a, b, n in zip(self.strides, dense, self.shape, strict=True))

    @property
    def order(self) -> str:
        """Returns "F" if the view is contiguous in that order alone, and otherwise "C"."""
        return "F" if self.has_order("F") and not self.has_order("C") else "C"

    def at(self, index: Shape) -> View:
        """Returns the view that this index into the first axes picks."""
        address = self.address + sum(map(operator.mul, index, self.strides))
        return View(self.owner, address, self.dtype, self.shape[len(index) :], self.strides[len(index) :])

    def transposed(self, axes: Sequence[int]) -> View:
        shape, strides = (tuple(own[axis] for axis in axes) for own in (self.shape, self.strides))
        return View(self.owner, self.address, self.dtype, shape, strides)

    def moved_last(self, axis: int) -> View:
        ndim = len(self.shape)
        return self.transposed([*(each for each in range(ndim) if each != axis % ndim), axis])

    def broadcasts_to(self, shape: Shape) -> bool:
        pairs = zip(self.shape[::-1], shape[::-1], strict=False)
        return len(self.shape) <= len(shape) and all(own in (1, wanted) for own, wanted in pairs)

    def broadcast_to(self, shape: Shape) -> View:
        if shape == self.shape:
            return self
        return self._replace(shape=shape, strides=broadcast_strides(self.shape, self.strides, len(shape)))

    def as_bytes(self) -> View:
        """Returns a view of uint8 with one more axis, along which the least significant byte comes first."""
        size = self.dtype.itemsize
        address, step = (self.address, 1) if self.dtype.isnative else (self.address + size - 1, -1)
        return View(self.owner, address, np.dtype(np.uint8), (*self.shape, size), (*self.strides, step))


def dense_strides(shape: Shape, itemsize: int, order: str = "C") -> Shape:
    if order == "F":
        return dense_strides(shape[::-1], itemsize)[::-1]
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= length
    return tuple(strides[::-1])


def broadcast_strides(shape: Shape, strides: Shape, ndim: int) -> Shape:
    """Returns the strides of an array once it is broadcast to `ndim` dimensions."""
    own = (0 if length == 1 else stride for length, stride in zip(shape, strides, strict=True))
    return (*[0] * (ndim - len(shape)), *own)


def collapse(shape: Shape, strides: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """Joins neighbouring axes wherever all the arrays, which have these `strides`, step evenly through both.

    The elements keep their C order. The result has at least one axis.
    """
    lengths: list[int] = []
    steps: list[list[int]] = []
    for axis, length in enumerate(shape):
        own = [each[axis] for each in strides]
        if length == 1:
            continue
        if steps and steps[-1] == [stride * length for stride in own]:
            lengths[-1], steps[-1] = lengths[-1] * length, own
        else:
            lengths.append(length)
            steps.append(own)
    if not lengths:
        return (1,), [(0,)] * len(strides)
    return tuple(lengths), list(zip(*steps, strict=True))
