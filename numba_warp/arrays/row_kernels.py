"""The kernel round a translated function: it finds each row, loads it, and stores the results."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.scalars import INT64
from ..emit import Reg, barrier
from ..emit.addresses import global_pointer
from ..intrinsics.fragments import Layout
from ..intrinsics.fragments.memory import array_element, store_element
from ..intrinsics.fragments.tracing import Traced, traced_array
from ..translator import Program
from ..translator.emission import Emission, RowArgument
from ..translator.values import values_in, walk
from . import tiles
from .dtypes import is_float8
from .kernels import Parameters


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


@dataclasses.dataclass
class _Array:
    operand: Operand
    address: Reg
    length: Reg
    stride: Reg
    batch_strides: Sequence[Reg]
    slot: tiles.Slot | None = None

    def start(self, coordinates: Sequence[Reg]) -> Reg:
        address = self.address
        for coordinate, stride in (
            zip(coordinates, self.batch_strides, strict=True) if not self.operand.is_shared else ()
        ):
            address += coordinate * stride
        return address


class _Row(NamedTuple):
    number: Reg
    coordinates: Sequence[Reg]
    exists: Reg
    #: Its place in the block's tile.
    column: Reg | None = None


class RowKernel:
    """Emits the kernel as it is constructed."""

    def __init__(self, program: Program, scheme: Scheme, parameters: Parameters) -> None:
        self._program, self._scheme, self._e = program, scheme, parameters.e
        self._trace, word = parameters.trace, parameters.word
        addresses = [word() for _ in scheme.arrays]
        self._count, self._extents, self._width = (
            word(),
            [word() for _ in range(scheme.batch_axes - 1)],
            word(),
        )
        arrays = iter([
            _Array(operand, address, word(), word(), [word() for _ in range(scheme.batch_axes)])
            for operand, address in zip(scheme.arrays, addresses, strict=True)
        ])  # fmt: skip
        self._ahead = word()
        self._inputs = [
            parameters.number(own.dtype) if own.access is Access.NUMBER else next(arrays)
            for own in scheme.inputs
        ]
        self._outputs = list(arrays)
        if scheme.tile:
            self._by_tile()
        else:
            self._by_group()

    def _row(self, number: Reg, is_wanted: Reg | None = None, column: Reg | None = None) -> _Row:
        coordinates, rest = [], number
        for extent in self._extents[::-1]:
            quotient = rest // extent
            coordinates.append(rest - quotient * extent)
            rest = quotient
        exists = number < self._count
        return _Row(
            number, [rest, *coordinates[::-1]], exists if is_wanted is None else exists & is_wanted, column
        )

    def _by_group(self) -> None:
        (group,), per_block = self._trace.layout.index().registers, self._scheme.layout.per_block
        if self._scheme.repeats == 1:
            with self._e.when((row := self._row(group)).exists):
                loaded = self._rows_of(row)
                if self._scheme.prefetches:
                    self._prefetch(self._row(group + self._ahead))
                self._compute(row, loaded)
            return
        first = group // per_block * self._scheme.rows_in_block + group % per_block
        rows = [self._row(first + repeat * per_block) for repeat in range(self._scheme.repeats)]
        for row, loaded in [(row, self._rows_of(row, may_not_exist=True)) for row in rows]:
            with self._e.when(row.exists):
                self._compute(row, loaded)

    def _prefetch(self, row: _Row) -> None:
        with self._e.when(row.exists):
            for array in self._inputs:
                if isinstance(array, _Array) and array.operand.is_streamed:
                    self._trace.layout.prefetch(self._traced(array, row))

    def _by_tile(self) -> None:
        e, scheme, layout = self._e, self._scheme, self._scheme.layout
        inputs, outputs = ([own for own in side if _is_tiled(own)] for side in (self._inputs, self._outputs))
        for side in inputs, outputs:
            for array, slot in zip(side, scheme.slots, strict=False):
                array.slot = slot
        (group,) = self._trace.layout.index().registers
        first = group // layout.per_block * self._width
        thread, skipped = e.special("tid.x").resize(INT64), self._before_tile()

        def in_column(column: Reg) -> _Row:
            return self._row(first + column, column < self._width, column)

        def copy(arrays: Sequence[_Array], to_tile: bool) -> None:
            row = in_column(thread % scheme.tile)
            with e.when(row.exists):
                for array in arrays:
                    assert array.slot and row.column is not None
                    length = (array.length - skipped).apply("min", layout.size // layout.blocks)
                    column = tiles.Column(
                        array.start(row.coordinates) + skipped * array.stride, length, array.stride
                    )
                    tiles.copy(
                        self._trace,
                        column,
                        array.slot.row(row.column),
                        array.operand.dtype.itemsize,
                        scheme.tile,
                        to_tile,
                    )

        def compute(column: Reg) -> Reg:
            with e.when((row := in_column(column)).exists):
                self._compute(row, self._rows_of(row))
            return column + layout.per_block

        if inputs:
            copy(inputs, to_tile=True)
            barrier(e)
        if scheme.tile <= layout.per_block:
            compute(thread // layout.threads)
        else:
            e.loop(lambda column: column < self._width, compute, thread // layout.threads)
        if outputs:
            barrier(e)
            copy(outputs, to_tile=False)

    def _before_tile(self) -> Reg:
        """Returns how many elements of each column the earlier blocks of a cluster have in their tiles."""
        layout = self._scheme.layout
        return (self._e.special("ctaid.x") % layout.blocks).resize(INT64) * (layout.size // layout.blocks)

    def _traced(self, array: _Array, row: _Row, length: Reg | None = None) -> Any:
        operand, length = array.operand, array.length if length is None else length
        dtype = np.uint8 if is_float8(operand.dtype) else operand.dtype
        if array.slot and row.column is not None:
            start = array.slot.row(row.column, self._before_tile() * operand.dtype.itemsize)
            return traced_array(self._trace, start, dtype, length, is_in_tile=True)
        stride = array.stride if operand.access is Access.STRIDED else None
        return traced_array(
            self._trace, global_pointer(array.start(row.coordinates)), dtype, length, stride, is_global=True
        )

    def _rows_of(self, row: _Row, may_not_exist: bool = False) -> dict[int, RowArgument]:
        """Starts the loads of the row arguments, and returns those by their positions."""
        loaded = {}
        for position, array in enumerate(self._inputs):
            if isinstance(array, _Array) and array.operand.access is not Access.SCALAR:
                length = row.exists.choose(array.length, 0) if may_not_exist else None
                traced, encoding = self._traced(array, row, length), _encoding(array)
                kind = self._program.arguments[position].kind

                def load(traced: Any = traced, encoding: Any = encoding) -> Any:
                    return self._trace.layout.load(traced, encoding)

                is_readable = not encoding and not (array.slot and self._scheme.layout.blocks > 1)
                loaded[position] = RowArgument(
                    self._trace, kind, traced if is_readable else None, load, array.operand.is_shared
                )
        return loaded

    def _compute(self, row: _Row, loaded: dict[int, RowArgument]) -> None:
        def argument(position: int, given: Any) -> Traced:
            if position in loaded:
                return loaded[position]
            return (
                array_element(self._traced(given, row), 0, _encoding(given))
                if isinstance(given, _Array)
                else given
            )

        scheme, layout = self._scheme, self._trace.layout
        arguments = dict(
            zip(self._program.arguments, map(argument, range(len(self._inputs)), self._inputs), strict=True)
        )
        returned = Emission(self._trace._replace(fastmath=scheme.fastmath)).run(
            self._program.routine, arguments
        )
        results = [own for own in walk(returned) if isinstance(own, Traced)]
        if scheme.measures:
            pairs = zip(results, values_in(self._program.routine.result), strict=True)
            results = [result.size for result, value in pairs if value.is_row]
        if scheme.is_in_place or any(map(_is_tiled, self._outputs)):
            layout.sync()  # Other threads may still be reading what this one is about to overwrite.
        for array, result in zip(self._outputs, results, strict=True):
            traced, result = self._traced(array, row), Traced(self._trace, result.kind, result.registers)
            if array.operand.access is Access.SCALAR:
                with self._e.when(layout.rank().registers[0].eq(0)):
                    store_element(traced, result, _encoding(array))
            else:
                self._e.require(
                    result.size.registers[0].resize(INT64).eq(array.length),
                    "the function returned arrays of different lengths for two rows",
                )
                layout.store(traced, result, _encoding(array), sync=False)


def _is_tiled(array: Any) -> bool:
    return isinstance(array, _Array) and array.operand.access is Access.TILED


def _encoding(array: _Array) -> str | None:
    """Returns the name of the 8-bit float that an array holds, if it does."""
    return array.operand.dtype.name if is_float8(array.operand.dtype) else None
