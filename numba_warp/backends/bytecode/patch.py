"""Puts the jumps from copies to originals into the bytecode as Numba holds it."""

from __future__ import annotations

import dis
from types import FunctionType
from typing import Any

from .copies import jumps_to_originals


def merge_copies(bytecode: Any, code: Any, function: FunctionType) -> None:
    """`code` is `function` as the compiler with this `bytecode` module has just read it."""
    if len(code.labels) == 1:  # Without a jump there is no copy.
        return
    for offsets in jumps_to_originals(function).items():
        copy, original = (offset + bytecode._FIXED_OFFSET for offset in offsets)
        replaced = code.table[copy]
        # Numba takes any distance, so one opcode serves both directions on every version.
        distance = (original - replaced.next) // 2
        jump = bytecode.ByteCodeInst(copy, dis.opmap["JUMP_FORWARD"], distance, replaced.next)
        jump.lineno = replaced.lineno
        code.table[copy] = jump
        code.labels = sorted({*code.labels, original})
