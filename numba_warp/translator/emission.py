"""Emits a translated function's code, by running each of its steps with an emitter."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..core.errors import Misuse
from ..core.types import Function, TupleType, Type, scalars_of
from ..emit import Emitter, Reg, Registers
from ..emit.emitter import Operand
from ..intrinsics.fragments.tracing import Trace, Traced
from ..intrinsics.unpacking import unpacked, unpacked_type
from .program import Block, Operator, Routine, Step
from .values import Value, map_leaves, values_in, walk


class RowArgument(Traced):
    """A row of an argument, with the `array` that it comes from if that holds its elements as they are.

    One with no registers yet is loaded where it is used, so that a weight takes none until it is needed.
    """

    def __init__(
        self, trace: Trace, kind: Type, array: Traced | None, load: Callable[[], Any], is_lazy: bool
    ) -> None:
        row = Traced(trace, kind, ()) if is_lazy else load()
        super().__init__(trace, row.kind, row.registers)
        self.array, self.load = array, load


def kind_of(result: Any) -> Type:
    return TupleType(tuple(map(kind_of, result))) if isinstance(result, tuple) else result.kind


class Functions:
    """Types and calls the user's functions inside a step: translated operators, and device functions."""

    def __init__(self, compiler: Any) -> None:
        self._compiler = compiler

    def result_type(self, function: Function, arguments: Sequence[Type]) -> Type | None:
        if isinstance(function.python, Operator):
            return kind_of(function.python.routine_for(tuple(arguments)).result)
        return self._compiler.result_type(function, arguments)


class Emission(Functions):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace.compiler)
        assert trace.e is not None
        self._caller, self._e, self._trace = (
            trace.e.caller,
            trace.e.with_caller(self).without_contraction(),
            trace._replace(compiler=self),
        )
        self._made: dict[Value, Traced] = {}

    def call(self, e: Emitter, function: Function, operands: Sequence[Operand]) -> tuple[Type, Registers]:
        if not isinstance(function.python, Operator):
            return self._caller.call(e, function, operands)
        kinds, registers = zip(*operands, strict=True)
        routine, trace = function.python.routine_for(kinds), self._trace._replace(e=e)
        arguments = [trace.python_value(kind, iter(own)) for kind, own in zip(kinds, registers, strict=True)]
        pairs = zip(walk(routine.parameters), walk(tuple(arguments)), strict=True)
        result = trace.typed(
            self.run(routine, {value: own for value, own in pairs if isinstance(value, Value)})
        )
        return result.kind, result.registers

    def run(self, routine: Routine, arguments: Mapping[Value, Traced], skipped: Sequence[Step] = ()) -> Any:
        """Emits a routine where the emitter stands, and returns its traced result.

        The `skipped` steps are left out, so the result must not depend on them.
        """
        e, blocks, results = self._e, [*routine.blocks()], values_in(routine.result)
        self._made.update(arguments)
        labels = {block: e.label(_scalars(block.parameters)) for block in blocks[1:]}
        end = e.label(_scalars(results))
        for block in blocks:
            if block is not routine.first:
                self._define(block.parameters, e.enter(labels[block]))
            loaded: dict[Value, Traced] = {}
            for step in block.steps:
                if not any(step is own for own in skipped):
                    self._emit(step, loaded)
            self._leave(block, results if block is routine.last else None, labels, end, loaded)
        self._define(results, e.enter(end))
        return map_leaves(self._made.__getitem__, routine.result)

    def run_steps(self, steps: Sequence[Step], inputs: Mapping[Value, Traced]) -> Mapping[Value, Traced]:
        """Emits steps that `run` has skipped, and returns all the values that have been made so far."""
        self._made.update(inputs)
        loaded: dict[Value, Traced] = {}
        for step in steps:
            self._emit(step, loaded)
        return self._made

    def _bind(self, values: Any, traced: Any) -> None:
        pairs = zip(walk(values), walk(traced), strict=True)
        self._made.update((value, own) for value, own in pairs if isinstance(value, Value))

    def _define(self, values: Sequence[Value], registers: Registers) -> None:
        remaining = iter(registers)
        for value in values:
            own = tuple(next(remaining) for _ in scalars_of(value.kind))
            self._made[value] = Traced(self._trace, value.kind, own)

    def _traced(self, value: Value, trace: Trace, loaded: dict[Value, Traced]) -> Traced:
        """Returns a value whose operations go through `trace`. `loaded` has this block's rows."""
        made = self._made[value]
        if isinstance(made, RowArgument) and not made.registers:
            made = loaded[value] if value in loaded else loaded.setdefault(value, made.load())
        registers = [Reg(trace.e, own.dtype, own.ir) for own in made.registers]  # type: ignore[arg-type]
        return Traced(trace, unpacked_type(made.kind), unpacked(made.kind, registers))

    def _emit(self, step: Step, loaded: dict[Value, Traced]) -> None:
        trace = self._trace._replace(e=self._e.at_line(*step.source[:2]))

        def argument(thing: Any) -> Any:
            if not isinstance(thing, Value):
                return thing
            if (
                isinstance(made := self._made[thing], RowArgument)
                and made.array is not None
                and hasattr(step.function, "takes_array")
            ):
                return Traced(trace, made.array.kind, made.array.registers)
            return self._traced(thing, trace, loaded)

        with blamed_on(step.source):
            self._bind(step.result, step.function(trace, *map_leaves(argument, step.arguments)))

    def _leave(self, block: Block, results: Any, labels: dict[Block, Any], end: Any, loaded: Any) -> None:
        e, given = self._e, block.operands if results is None else results
        registers = [own for value in given for own in self._traced(value, self._trace, loaded).registers]
        if len(block.targets) == 2:
            e.jump_if(registers[0], *(labels[target] for target in block.targets))
        elif block.targets or results is not None:
            e.jump(labels[block.targets[0]] if block.targets else end, registers)
        else:  # The kernel has stopped, which LLVM cannot see.
            e.jump(end, [own.like(0) for own in end.parameters])


def _scalars(values: Sequence[Value]) -> list[Any]:
    return [scalar for value in values for scalar in scalars_of(value.kind)]


@contextlib.contextmanager
def blamed_on(source: Any) -> Iterator[None]:
    """Notes the user's line on a `Misuse` that does not have one yet."""
    try:
        yield
    except Misuse as misuse:
        vars(misuse).setdefault("source", source)
        raise
