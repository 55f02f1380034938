"""Call frames, and the register files that hold their threads' values between basic blocks."""

from __future__ import annotations

import numpy as np

from ..faults import Site
from ..ptx.flow import BasicBlock
from ..ptx.program import PtxFunction, Values

#: A register's taint is stored beside it, under the key `~number`. This value means no taint.
CLEAN: Values = np.zeros(1, np.int32)


class RegisterFile:
    """The registers of one function, for every thread of a batch."""

    def __init__(self, function: PtxFunction, size: int) -> None:
        self.function, self.size = function, size
        self.values: dict[int, Values] = {}
        # The registers that own their array. Any other array may be shared, and is copied before a write.
        self.private: set[int] = set()

    def read(self, number: int, threads: Values) -> Values:
        values = self.values.get(number)
        if values is None:
            return CLEAN if number < 0 else np.zeros(1, self.function.registers[number].dtype)
        if threads.size < self.size:
            return values if values.size == 1 else values.take(threads)
        self.private.discard(number)
        return values

    def write(self, number: int, threads: Values, values: Values) -> None:
        before = self.values.get(number, CLEAN if number < 0 else None)
        if values is before and values.size == 1:
            return
        if threads.size == self.size or (before is None and values.size == 1):
            self.values[number] = values
            self.private.discard(number)
            return
        if number not in self.private:
            before = np.zeros(1, values.dtype) if before is None else before
            self.values[number] = before.copy() if before.size == self.size else before.repeat(self.size)
            self.private.add(number)
        self.values[number].view(values.dtype)[threads] = values


class Frame:
    """One function, as reached through one chain of calls."""

    def __init__(self, blocks: list[BasicBlock], file: RegisterFile, depth: int) -> None:
        self.blocks, self.file = blocks, file
        #: How many calls of the same function enclose this one.
        self.depth = depth
        self.caller: tuple[Frame, BasicBlock] | None = None
        self.calls: Site = ()
        #: The basic block of each enclosing call, outermost first. The scheduler orders frames by this.
        self.path: tuple[int, ...] = ()
        self.callees: dict[BasicBlock, Frame] = {}
