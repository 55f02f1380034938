"""`Scheme`, which describes a row kernel: its layout, and how it reaches each argument and result."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

import numpy as np

from ..intrinsics.fragments import Layout
from . import tiles


class Access(enum.Enum):
    """How a kernel reaches an argument or a result."""

    #: A row whose elements are neighbours in memory.
    CONTIGUOUS = enum.auto()
    #: A row with any other stride.
    STRIDED = enum.auto()
    #: A column, which the block turns into a row of shared memory, together with its neighbours.
    TILED = enum.auto()
    #: One number for each row.
    SCALAR = enum.auto()
    #: One number for all rows, among the kernel's parameters.
    NUMBER = enum.auto()


class Operand(NamedTuple):
    dtype: np.dtype[Any]
    access: Access
    #: Whether all the groups read the same row, as they do a weight.
    is_shared: bool = False

    @property
    def is_streamed(self) -> bool:
        """Whether each group reads or writes one stretch of memory that no other group does."""
        return self.access is Access.CONTIGUOUS and not self.is_shared


class Scheme(NamedTuple):
    """Everything but the program that decides a kernel's code.

    The kernel's words are the addresses of its arrays, the number of rows, the lengths of all the batch axes
    but the first, the rows in a tile, each array's length, stride and batch strides, how many rows ahead it
    prefetches, and last the numbers.
    """

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    batch_axes: int
    layout: Layout
    fastmath: bool
    #: How many rows each group takes. A short row alone would keep too few bytes on their way from memory.
    repeats: int = 1
    #: The most rows in a block's tile, if any operand is `TILED`.
    tile: int = 0
    #: Whether it is worth a second try to fit one more block on a multiprocessor.
    seeks_fewer_registers: bool = False
    #: Whether each group asks L2 for a later row, so that memory stays busy while the group computes.
    prefetches: bool = False
    #: Whether a result overwrites an argument.
    is_in_place: bool = False
    #: Whether the kernel stores the length of each row that the function returns, and nothing else.
    measures: bool = False

    @property
    def arrays(self) -> list[Operand]:
        return [own for own in (*self.inputs, *self.outputs) if own.access is not Access.NUMBER]

    @property
    def words(self) -> int:
        arrays = len(self.arrays)
        return (
            arrays * (3 + self.batch_axes)
            + self.batch_axes
            + 2
            + len(self.inputs)
            + len(self.outputs)
            - arrays
        )

    @property
    def slots(self) -> list[tiles.Slot]:
        """Each tiled input has a slot of shared memory, which a tiled output uses after it."""
        inputs, outputs = [
            [own.dtype.itemsize for own in side if own.access is Access.TILED]
            for side in (self.inputs, self.outputs)
        ]
        return tiles.slots_for(inputs, outputs, self.layout.size // self.layout.blocks, self.tile)

    @property
    def dynamic_shared_bytes(self) -> int:
        return sum(slot.pitch * self.tile for slot in self.slots)

    @property
    def rows_in_block(self) -> int:
        return self.tile or self.layout.per_block * self.repeats
