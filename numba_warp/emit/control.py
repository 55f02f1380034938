"""Branches and loops, which carry registers in any nesting of tuples."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from llvmlite import ir

from ..core.scalars import Scalar
from .nesting import Nested, registers_in, with_registers
from .registers import Instructions, Reg, Registers, llvm_type


class Label(NamedTuple):
    """A place to jump to. Its `parameters` hold the registers that the jump brings."""

    block: ir.Block
    parameters: Registers


class ControlFlow(Instructions):
    def label(self, dtypes: Sequence[Scalar]) -> Label:
        """Returns a new label, for control flow that `branch` and `loop` cannot express."""
        inside = ir.IRBuilder(self.builder.append_basic_block("nw"))
        return Label(inside.block, tuple(Reg(self, own, inside.phi(llvm_type(own))) for own in dtypes))

    def enter(self, label: Label) -> Registers:
        """Emits the code that follows at `label`, and returns its parameters."""
        self.builder.position_at_end(label.block)
        return label.parameters

    def jump(self, label: Label, registers: Sequence[Reg]) -> None:
        _add_incoming(label.parameters, tuple(registers), self.builder.block)
        self.builder.branch(label.block)

    def jump_if(self, condition: Reg, if_true: Label, if_false: Label) -> None:
        self.builder.cbranch(condition.ir, if_true.block, if_false.block)

    @contextlib.contextmanager
    def when(self, condition: Reg, likely: bool | None = None) -> Iterator[None]:
        """Runs the code emitted in the `with` block only where `condition` is true."""
        with self.builder.if_then(condition.ir, likely):
            yield

    def branch(
        self,
        condition: Reg,
        if_true: Callable[[], Nested],
        if_false: Callable[[], Nested],
        likely: bool | None = None,
    ) -> Nested:
        """Emits an if-else, and returns the result of the side that runs. Both results must have one form."""
        return self._branch_on_any([condition], if_true, if_false, likely)

    def _branch_on_any(
        self,
        conditions: Sequence[Reg],
        if_true: Callable[[], Nested],
        if_false: Callable[[], Nested],
        likely: bool | None = None,
    ) -> Nested:
        builder = self.builder
        starts = [builder.append_basic_block("nw") for _ in range(2)]
        end = builder.append_basic_block("nw")
        for condition in conditions[:-1]:
            next_test = builder.append_basic_block("nw")
            builder.cbranch(condition.ir, starts[0], next_test)
            builder.position_at_end(next_test)
        jump = builder.cbranch(conditions[-1].ir, *starts)
        if likely is not None:
            jump.set_weights([99, 1] if likely else [1, 99])
        arrivals = []
        for start, block in zip(starts, (if_true, if_false), strict=True):
            builder.position_at_end(start)
            arrivals.append((block(), builder.block))
            builder.branch(end)
        builder.position_at_end(end)
        merged = self._phis(*arrivals[0])
        _add_incoming(merged, *arrivals[1])
        return merged

    def loop(self, more: Callable[[Nested], Reg], body: Callable[[Nested], Nested], state: Nested) -> Nested:
        """Emits `while more(state): state = body(state)`, and returns the last state."""
        builder, entry = self.builder, self.builder.block
        head, inside, end = (builder.append_basic_block("nw") for _ in range(3))
        builder.branch(head)
        builder.position_at_end(head)
        carried = self._phis(state, entry)
        builder.cbranch(more(carried).ir, inside, end)
        builder.position_at_end(inside)
        _add_incoming(carried, body(carried), builder.block)
        builder.branch(head)
        builder.position_at_end(end)
        return carried

    def _phis(self, values: Nested, source: ir.Block) -> Nested:
        fresh = (Reg(self, value.dtype, self.builder.phi(value.ir.type)) for value in registers_in(values))
        phis = with_registers(values, fresh)
        _add_incoming(phis, values, source)
        return phis


def _add_incoming(phis: Nested, values: Nested, source: ir.Block) -> None:
    for phi, value in zip(registers_in(phis), registers_in(values), strict=True):
        phi.ir.add_incoming(value.ir, source)
