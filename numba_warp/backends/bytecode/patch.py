"""Puts the jumps from copies to originals into the bytecode as Numba holds it."""

from __future__ import annotations

import dis
from collections.abc import Callable
from typing import Any

from .copies import jumps_to_originals


def merge_copies_in(bytecode: Any, before_reading: Callable[[], object]) -> None:
    """From now on, for every function that the compiler with this `bytecode` module reads."""
    read = bytecode.ByteCode.__init__

    def read_and_merge(self: Any, func_id: Any) -> None:
        before_reading()
        read(self, func_id)
        if len(self.labels) == 1:  # Without a jump there is no copy.
            return
        for offsets in jumps_to_originals(func_id.func).items():
            copy, original = (offset + bytecode._FIXED_OFFSET for offset in offsets)
            replaced = self.table[copy]
            # Numba takes any distance, so one opcode serves both directions on every version.
            distance = (original - replaced.next) // 2
            jump = bytecode.ByteCodeInst(copy, dis.opmap["JUMP_FORWARD"], distance, replaced.next)
            jump.lineno = replaced.lineno
            self.table[copy] = jump
            self.labels = sorted({*self.labels, original})

    bytecode.ByteCode.__init__ = read_and_merge
