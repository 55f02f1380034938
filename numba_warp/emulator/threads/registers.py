"""Holds the registers of running threads, and reads and writes an instruction's operands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..faults import Site
from ..ptx.program import (
    DTYPES,
    Instruction,
    Negated,
    PtxOperand,
    Register,
    Values,
    Variable,
    bits_of,
    literal,
    resize,
)
from .frames import Frame
from .state import BatchState


class LockstepGroup(dict[int, Values]):
    """Threads that run in step. As a dict, it caches the registers that they use from the register file.

    A cached value keeps the type of the instruction that wrote it, which is usually how it is read next.
    """

    __slots__ = ("fetched", "frame", "state", "steps", "threads")

    def __init__(self, state: BatchState, frame: Frame, threads: Values) -> None:
        self.state, self.frame, self.threads = state, frame, threads
        self.fetched: dict[int, Values] = {}
        self.steps = 0

    def __missing__(self, number: int) -> Values:
        values = self[number] = self.fetched[number] = self.frame.file.read(number, self.threads)
        return values

    def save(self, live: set[int]) -> None:
        """Writes the changed registers that are `live` back to the register file."""
        for number, values in self.items():
            if (number if number >= 0 else ~number) in live and self.fetched.get(number) is not values:
                self.frame.file.write(number, self.threads, values)
        if self.threads.size == self.state.steps.size:
            self.state.steps += self.steps
        elif self.steps:
            np.add.at(self.state.steps, self.threads, self.steps)
        self.steps = 0

    def site(self, instruction: Instruction) -> Site:
        return (instruction, *self.frame.calls)


Reader = Callable[[LockstepGroup], Values]
Writer = Callable[[LockstepGroup, Values], None]
#: Runs one instruction. It returns True if it made the batch's first taint, so that tracing must start.
PtxStep = Callable[[LockstepGroup], bool | None]


def reader(operand: PtxOperand, kind: str) -> Reader:
    """Returns a function that reads `operand` as the PTX type `kind`. A wider register gives its low bits."""
    dtype = DTYPES[kind]
    if isinstance(operand, Register):
        number = operand.number
        if operand.dtype.itemsize == dtype.itemsize:
            return lambda group: values if (values := group[number]).dtype is dtype else values.view(dtype)
        return lambda group: resize(bits_of(group[number]), dtype)
    if isinstance(operand, Negated):
        return lambda group: ~group[operand.register.number].view(bool)
    if isinstance(operand, Variable):
        return lambda group: resize(group.state.memory.address_of(operand, group.frame.depth), dtype)
    if operand.startswith("%"):
        return lambda group: resize(group.state.special_register(operand, group.threads), dtype)
    constant = literal(operand, kind)
    return lambda group: constant


def writer(operand: PtxOperand) -> Writer:
    """Returns a function that writes `operand`. A narrower value is extended according to its signedness."""
    if not isinstance(operand, Register):
        return lambda group, values: None
    number, dtype = operand
    size = dtype.itemsize

    def write(group: LockstepGroup, values: Values) -> None:
        if values.itemsize == size:
            group[number] = values
        else:
            group[number] = (values if values.dtype.kind == "i" else bits_of(values)).astype(dtype)

    return write
