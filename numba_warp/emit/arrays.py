"""The caller's arrays, addressed by byte offset."""

from __future__ import annotations

import copy
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir

from ..core.scalars import BOOL, INT64, UINT8, Scalar, integer
from ..core.types import ArrayType, scalars_of
from .addresses import global_pointer
from .emitter import Emitter
from .nesting import Nested
from .registers import Reg, Registers, llvm_type
from .values import leaves
from .vectors import load_words, store_words
from .words import pack


class Array:
    """An array argument, each of whose elements consists of the scalars `dtypes`."""

    def __init__(self, e: Emitter, name: str, kind: ArrayType) -> None:
        # An array comes as the address of its first element, its shape, and its strides in bytes.
        self._data, *sizes = leaves(e.builder, e.arguments[name])
        self.e, self.dtypes, self.aligned = e, scalars_of(kind.dtype), kind.aligned
        self.itemsize = sum(dtype.stored_bits for dtype in self.dtypes) // 8
        registers = [Reg(e, INT64, size) for size in sizes]
        self.shape, self.strides = registers[: kind.ndim], registers[kind.ndim :]
        self.is_contiguous, self.is_strided = kind.layout != "A", kind.is_strided
        self.is_in_tile, self.is_global = kind.is_in_tile, kind.is_global
        if self.is_contiguous and kind.ndim:
            self.strides[-1 if kind.layout == "C" else 0] = e.const(INT64, self.itemsize)

    def piece(self, start: Reg, length: Reg) -> Array:
        """Returns `array[start : start + length]` of a 1-D array, with no check of the bounds."""
        piece = self.moved(start * self.strides[0])
        piece.shape = [length]
        return piece

    def moved(self, offset: Reg) -> Array:
        """Returns an array of the same shape that starts `offset` bytes later."""
        moved = copy.copy(self)
        moved._data, moved.is_in_tile = self._pointer(offset), False
        return moved

    def pinned(self, offset: Reg) -> Array:
        """As `moved`, for a global array. It keeps LLVM from computing the address again at each access."""
        pinned = copy.copy(self)
        pinned._data, pinned.is_in_tile = global_pointer(self.address(offset).opaque()).ir, False
        return pinned

    def walk(self, first: Reg, steps: Sequence[int]) -> Iterator[Array]:
        """Yields the arrays that start at the elements `first + step` of a 1-D array in global memory.

        Each address comes from the one before. Left to itself, the compiler would keep them all in registers.
        """
        at, stride = self.moved(first.resize(INT64) * self.strides[0]), self.strides[0]
        for before, step in itertools.pairwise([0, *steps]):
            yield (at := at.pinned(stride * (step - before)))

    def by_alignment(self, build: Callable[[Array], Nested]) -> Nested:
        """Emits `build`, and for a strided array also a version that accesses single bytes.

        numba-cuda types every argument as aligned, even a view of one field of a packed record array.
        """
        if self.is_contiguous or self.is_strided or not self.aligned or self.itemsize == 1:
            return build(self)
        unaligned = copy.copy(self)
        unaligned.aligned = False
        bits = functools.reduce(operator.or_, self.strides, self.address(self.e.const(INT64, 0)))
        is_aligned = (bits & (self.dtypes[0].stored_bits // 8 - 1)).eq(0)
        return self.e.branch(is_aligned, lambda: build(self), lambda: build(unaligned), likely=True)

    def address(self, offset: Reg) -> Reg:
        return Reg(self.e, INT64, self.e.builder.ptrtoint(self._pointer(offset), llvm_type(INT64)))

    def read(self, offset: Reg) -> Registers:
        values = [
            Reg(self.e, t, self.e.builder.load(at, align=align)) for t, at, align in self._fields(offset)
        ]
        return tuple(v.ne(0) if dtype == BOOL else v for v, dtype in zip(values, self.dtypes, strict=True))

    def write(self, offset: Reg, values: Sequence[Reg]) -> None:
        for value, (_, pointer, align) in zip(values, self._fields(offset), strict=True):
            stored = value.resize(UINT8) if value.dtype == BOOL else value
            self.e.builder.store(stored.ir, pointer, align=align)

    def read_words(self, offset: Reg, count: int) -> Registers:
        """Reads `count` words. As for `write_words`, they must be aligned to `gcd(count, 4)` words."""
        return load_words(self.e, self._pointer(offset), count, count)

    def write_words(self, offset: Reg, words: Sequence[Reg]) -> None:
        store_words(self.e, self._pointer(offset), words, len(words))

    def read_bits(self, offset: Reg, size: int) -> Registers:
        """Reads `size` bytes into words. `size` is a power of two, and they are aligned to it or to 16."""
        if size >= 4 and self.aligned:
            return self.read_words(offset, size // 4)
        bits = self.e.builder.load(self._bits(offset, size), align=self._align(size))
        return pack([Reg(self.e, integer(8 * size, False), bits)])

    def write_bits(self, offset: Reg, words: Sequence[Reg], size: int) -> None:
        if size >= 4:
            self.write_words(offset, words)
        else:
            bits = words[0].resize(integer(8 * size, False))
            self.e.builder.store(bits.ir, self._bits(offset, size), align=size)

    def _bits(self, offset: Reg, size: int) -> Any:
        return self.e.builder.bitcast(self._pointer(offset), ir.IntType(8 * size).as_pointer())

    def _align(self, size: int) -> int:
        return size if self.aligned else 1

    def _pointer(self, offset: Reg) -> Any:
        return self.e.builder.gep(self._data, [offset.ir])

    def _fields(self, offset: Reg) -> list[tuple[Scalar, Any, int]]:
        fields = []
        for index, dtype in enumerate(self.dtypes):
            stored, size = UINT8 if dtype == BOOL else dtype, dtype.stored_bits // 8
            pointer = self._pointer(offset + index * size if index else offset)
            typed = self.e.builder.bitcast(pointer, llvm_type(stored).as_pointer())
            fields.append((stored, typed, self._align(size)))
        return fields
