"""A pointer into scratch, taken apart so that its constant can be an instruction's offset."""

from __future__ import annotations

from typing import Any, NamedTuple

from llvmlite import ir

WORD_BYTES = 4


class Address(NamedTuple):
    """`offset` bytes after word `index - constant` of `variable`. Without an `index`, after its start."""

    variable: ir.GlobalVariable
    index: Any
    constant: int
    offset: int


def _parts(value: Any) -> tuple[int, bool]:
    """The constant term of an integer, and whether that is all of it."""
    if isinstance(value, ir.Constant):
        return value.constant, True
    if getattr(value, "opname", None) not in ("add", "mul"):
        return 0, False
    (left, left_is_whole), (right, right_is_whole) = map(_parts, value.operands)
    return left + right if value.opname == "add" else left * right, left_is_whole and right_is_whole


def scratch_address(pointer: Any) -> Address | None:
    offset = 0
    while True:
        match getattr(pointer, "opname", None), getattr(pointer, "operands", ()):
            case "bitcast", [source]:
                pointer = source
            case "getelementptr", [source, ir.Constant(constant=steps)] if source.type.addrspace:
                offset += WORD_BYTES * getattr(source.type.pointee, "count", 1) * steps
                pointer = source
            case "getelementptr", [ir.GlobalVariable(global_constant=False) as variable, _, index]:
                constant, is_whole = _parts(index)
                constant = (constant + 2**31) % 2**32 - 2**31
                return Address(
                    variable, None if is_whole else index, constant, offset + WORD_BYTES * constant
                )
            case _:
                return None
