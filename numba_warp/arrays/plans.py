"""`Plan`: the results' shapes and the launch for one kind of call of a row function."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..translator.formulas import UNKNOWN, Evaluation, inputs_of
from ..translator.values import computed_as, values_in
from .batches import Batch, Rows, Traversal
from .devices import Device
from .dtypes import is_float, is_half
from .gpus import Gpu
from .kernels import Launch, as_word
from .layout_choice import LayoutChoice
from .programs import Constant, Parameter, RowFunction, Signature
from .schemes import Access, Operand, Scheme
from .tuning import Tuner, prefetch_distance
from .views import Shape, View, dense_strides

MOST_PLANS = 1024
_MOST_BLOCKS = 2**31 - 1
_INT32 = np.dtype(np.int32)


class Form(NamedTuple):
    """How a call's flat list of arguments goes to the function."""

    #: The names by which the last arguments are passed.
    keywords: tuple[str, ...] = ()
    #: The positions of the arrays that hold one number for each row.
    per_row: frozenset[int] = frozenset()


class Result(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]
    is_row: bool


class _Prepared(NamedTuple):
    launch: Launch
    words: list[int]


class Plan:
    """What the host has worked out for calls whose arguments have the same types, shapes and strides.

    An argument is a `View`, a number or a `Constant`. The plan also depends on the numbers at `sensitive`.
    """

    def __init__(
        self, function: RowFunction, gpu: Gpu, form: Form, arguments: Sequence[Any], axis: int
    ) -> None:
        self._function, self._gpu = function, gpu
        # A plan must not keep the arrays alive.
        views = {at: own._replace(owner=None) for at, own in enumerate(arguments) if type(own) is View}
        self.batch = batch = Batch.of(function.name, views, form.per_row, axis)
        self.count, self.order = math.prod(batch.shape), batch.order
        self._signature = Signature(
            tuple(map(self._parameter, range(len(arguments)), arguments)), form.keywords
        )
        self._numbers = [at for at, own in enumerate(arguments) if not isinstance(own, View | Constant)]
        self._known = {at: arguments[at] for at in self._numbers} | {
            at: own.length for at, own in batch.arrays.items()
        }
        self._choice = LayoutChoice(function, self._signature, batch, gpu.target)
        self._layout, self.program = self._choice.choose(self._known, has_rows=self.count > 0)
        self._lengths = [self._length(value) for value in values_in(self.program.routine.result)]
        #: The types in which the results are computed.
        self.dtypes = [value.dtype for value in values_in(self.program.routine.result)]
        #: None if a length is known only once the function has run.
        self.results = None if UNKNOWN in self._lengths else self._results(self._lengths)
        self._last_measured: list[Result] | None = None
        self._prepared: dict[Any, _Prepared] = {}

    def _parameter(self, position: int, argument: Any) -> Parameter | Constant:
        if isinstance(argument, Constant):
            return argument
        if not isinstance(argument, View):
            is_python = not isinstance(argument, np.generic)
            return Parameter(np.asarray(type(argument)(0)).dtype, is_python=is_python)
        length = self.batch.arrays[position].length
        is_row = length is not None
        return Parameter(
            argument.dtype, is_row, is_known=is_row, broadcasts=length == 1 and self.batch.longest != 1
        )

    @property
    def sensitive(self) -> list[int]:
        program = self.program
        lengths = [value.formula for value in values_in(program.routine.result) if value.is_row]
        formulas = [
            *lengths,
            *(own.is_failure for own in program.checks),
            *(part for own in program.growths for part in own),
        ]
        return sorted(inputs_of(*formulas).intersection(self._numbers))

    # The results

    def _length(self, value: Any) -> Any:
        if not value.is_row:
            return None
        return Evaluation(self._known)(value.formula) if self.count else self.batch.longest

    def _results(self, lengths: Sequence[int | None]) -> list[Result]:
        first, *others = {own.view.dtype for own in self.batch.rows if is_float(own.view.dtype)} or {
            np.dtype("f4")
        }
        for_float32 = first if is_half(first) and not others else np.dtype(np.float32)
        return [
            Result(
                self.batch.result_shape(None if length is None else int(length)),
                for_float32 if value.is_row and value.dtype == np.float32 else value.dtype,
                value.is_row,
            )
            for value, length in zip(values_in(self.program.routine.result), lengths, strict=True)
        ]

    def measured(self, device: Device, arguments: Sequence[Any]) -> list[Result]:
        """Runs the function on the first row, and waits for the lengths of its results."""
        if device.gpu.is_capturing(device.stream):
            if self._last_measured is None:
                raise ValueError(f"{self._function.name} must be called once before a CUDA graph captures it")
            return self._last_measured
        found = device.empty((sum(length is not None for length in self._lengths),), _INT32)
        places = [
            found._replace(address=found.address + 4 * i, shape=(), strides=()) for i in range(found.size)
        ]
        if "measure" not in self._prepared:
            self._prepared["measure"] = self._prepare(
                [Rows.along(own, None) for own in places], 1, measures=True
            )
        self._launch(device, self._prepared["measure"], arguments, places)
        lengths = iter(device.read(found).tolist())
        self._last_measured = self._results([own if own is None else next(lengths) for own in self._lengths])
        return self._last_measured

    # Launching

    def prepared(self, outputs: Sequence[View], is_in_place: bool = False) -> _Prepared:
        key = is_in_place, *[own[2:] for own in outputs]
        if (prepared := self._prepared.get(key)) is None:
            if len(self._prepared) > MOST_PLANS:
                self._prepared.clear()
            pairs = zip(outputs, self._lengths, strict=True)
            arrays = [Rows.along(view, None if length is None else self.batch.axis) for view, length in pairs]
            prepared = self._prepared[key] = self._prepare(arrays, self.count, is_in_place=is_in_place)
        return prepared

    def _prepare(self, outputs: Sequence[Rows], count: int, **options: bool) -> _Prepared:
        traversal = Traversal.of(self.batch.shape, [*self.batch.arrays.values(), *outputs])
        arrays = iter(traversal.operands)
        inputs = tuple(
            Operand(computed_as(own.dtype), Access.NUMBER) if at in self._numbers else next(arrays)
            for at, own in enumerate(self._signature.arguments)
            if isinstance(own, Parameter)
        )
        function, gpu = self._function, self._gpu
        scheme = Scheme(
            inputs, tuple(arrays), len(traversal.shape), self._layout, function.fastmath, **options
        )
        allows_cluster = functools.partial(self._choice.allows_cluster, self.program)
        tuner = Tuner(scheme, count, traversal.shape[-1], gpu, allows_cluster)
        scheme, tried = tuner.first(), None
        while scheme != tried:
            kernel = function.kernel(
                function.program(self._signature, scheme.layout, gpu.target), scheme, gpu.target
            )
            scheme, tried = tuner.revised(scheme, kernel), scheme
        blocks = (
            -(-count // (traversal.tile_width(scheme.tile) or scheme.rows_in_block)) * scheme.layout.blocks
        )
        if blocks > _MOST_BLOCKS:
            raise ValueError(
                f"{function.name}: {count} rows are more than one launch can take: pass fewer at a time"
            )
        _, threads = scheme.layout.launch(1)
        streams = zip(traversal.arrays, traversal.operands, strict=True)
        sizes = [(own.length or 0) * kind.dtype.itemsize * kind.is_streamed for own, kind in streams]
        read, written = sum(sizes[: len(self.batch.arrays)]), sum(sizes[len(self.batch.arrays) :])
        words = [*traversal.words(count, scheme.tile), prefetch_distance(gpu, read, written)]
        return _Prepared(Launch(kernel, blocks, threads, scheme.dynamic_shared_bytes), words)

    def run(
        self, device: Device, arguments: Sequence[Any], outputs: Sequence[View], is_in_place: bool = False
    ) -> None:
        if self.count:
            self._launch(device, self.prepared(outputs, is_in_place), arguments, outputs)

    def _launch(
        self, device: Device, prepared: _Prepared, arguments: Sequence[Any], outputs: Sequence[View]
    ) -> None:
        views = [*[arguments[at] for at in self.batch.arrays], *outputs]
        device.launch(prepared.launch, views, self.words(prepared, arguments))

    def words(self, prepared: _Prepared, arguments: Sequence[Any]) -> list[int]:
        """Returns the kernel's words after the addresses."""
        return [*prepared.words, *[as_word(arguments[at]) for at in self._numbers]]

    def example_outputs(self) -> list[View]:
        """Returns views like those of a call without `out`, for compiling with no launch."""
        results = self.results or self._results(
            [self.batch.longest if own is UNKNOWN else own for own in self._lengths]
        )
        return [
            View(None, 0, dtype, shape, dense_strides(shape, dtype.itemsize, self.order))
            for shape, dtype, _ in results
        ]
