"""The kernel round a translated function: it finds each row, loads it, and stores the results."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.scalars import INT64
from ..emit import Reg, Registers, barrier
from ..emit.addresses import global_pointer
from ..intrinsics.fragments.memory import array_element, store_element
from ..intrinsics.fragments.tracing import Traced, traced_array
from ..translator import Program
from ..translator.emission import Emission, RowArgument
from ..translator.epilogues import Epilogue
from ..translator.values import Value, values_in, walk
from . import tiles
from .dtypes import is_float8
from .epilogues import StreamedEpilogue, gains_from_streaming
from .kernels import Parameters
from .schemes import Access, Operand, Scheme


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

        scheme, routine = self._scheme, self._program.routine
        arguments = dict(
            zip(self._program.arguments, map(argument, range(len(self._inputs)), self._inputs), strict=True)
        )
        emission = Emission(self._trace._replace(fastmath=scheme.fastmath))
        if streamed := self._streamed_epilogue(row, arguments):
            self._compute_with(streamed, row, emission, arguments)
            return
        results = [own for own in walk(emission.run(routine, arguments)) if isinstance(own, Traced)]
        if scheme.measures:
            pairs = zip(results, values_in(routine.result), strict=True)
            results = [result.size for result, value in pairs if value.is_row]
        self._wait_for_readers()
        self._store(row, self._outputs, results)

    def _streamed_epilogue(self, row: _Row, arguments: dict[Value, Traced]) -> StreamedEpilogue | None:
        """Returns None unless the function ends by applying weights to long, contiguous rows."""
        if self._scheme.measures or self._scheme.tile or not gains_from_streaming(self._trace.placement):
            return None
        epilogue, pairs = Epilogue.of(self._program.routine), zip(arguments, self._inputs, strict=True)
        # Only a weight has no registers yet.
        weights = {at: own for at, own in pairs if at in epilogue.inputs and not arguments[at].registers}
        targets = self._arrays_for(epilogue.outputs)
        if not (weights and targets and all(map(_is_plain, [*weights.values(), *targets]))):
            return None
        return StreamedEpilogue(
            self._trace,
            epilogue,
            {value: self._traced(own, row) for value, own in weights.items()},
            [self._traced(own, row) for own in targets],
        )

    def _arrays_for(self, results: Sequence[Value]) -> list[_Array]:
        pairs = zip(values_in(self._program.routine.result), self._outputs, strict=True)
        return [array for value, array in pairs if value in results]

    def _compute_with(
        self, streamed: StreamedEpilogue, row: _Row, emission: Emission, arguments: dict[Value, Traced]
    ) -> None:
        routine, epilogue = self._program.routine, streamed.epilogue
        others = [own for own in values_in(routine.result) if own not in epilogue.outputs]
        needed = (*others, *(own for own in epilogue.inputs if own not in arguments))
        before = emission.run(dataclasses.replace(routine, result=needed), arguments, skipped=epilogue.steps)
        made = dict(zip(needed, before, strict=True)) | arguments
        self._wait_for_readers()
        self._store(row, self._arrays_for(others), before[: len(others)])
        inputs = {own: made[own] for own in epilogue.inputs}

        def all_at_once() -> Registers:
            results = emission.run_steps(epilogue.steps, inputs)
            self._store(row, self._arrays_for(epilogue.outputs), [results[own] for own in epilogue.outputs])
            return ()

        run_by_run = functools.partial(streamed.emit, emission, inputs)
        self._e.branch(streamed.is_possible(inputs), run_by_run, all_at_once, likely=True)

    def _wait_for_readers(self) -> None:
        """Other threads may still be reading what this one is about to overwrite."""
        if self._scheme.is_in_place or any(map(_is_tiled, self._outputs)):
            self._trace.layout.sync()

    def _store(self, row: _Row, arrays: Sequence[_Array], results: Sequence[Traced]) -> None:
        layout = self._trace.layout
        for array, result in zip(arrays, results, strict=True):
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


def _is_plain(array: Any) -> bool:
    return array.operand.access is Access.CONTIGUOUS and not _encoding(array)


def _is_tiled(array: Any) -> bool:
    return isinstance(array, _Array) and array.operand.access is Access.TILED


def _encoding(array: _Array) -> str | None:
    """Returns the name of the 8-bit float that an array holds, if it does."""
    return array.operand.dtype.name if is_float8(array.operand.dtype) else None
