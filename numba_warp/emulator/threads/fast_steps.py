"""Steps for the commonest instructions, which do the work of `reader` and `writer` without calling them.

In a small launch, Python's calls cost more than NumPy's work, and most instructions compute an address.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..instructions.moves import unchanged
from ..ptx.program import DTYPES, Instruction, PtxOperand, Register, literal
from .registers import LockstepGroup, PtxStep

_SHIFTS: dict[str, np.ufunc] = {"shl": np.left_shift, "shr": np.right_shift}


def fast_step(
    instruction: Instruction, kinds: tuple[str, ...], compute: Callable[..., Any]
) -> PtxStep | None:
    """Returns a step for a copy or for one ufunc of two operands, or None for any other instruction."""
    (result,), sources, dtype = instruction.results, instruction.sources, DTYPES[kinds[0]]
    if not (isinstance(result, Register) and (first := _number_of(sources[0], dtype)) is not None):
        return None
    if result.dtype.itemsize != (1 if instruction.name == "setp" else dtype.itemsize):
        return None
    if compute is unchanged:
        return _copy(result.number, first)
    if instruction.name in _SHIFTS and _is_literal(sources[1]):
        by = np.minimum(literal(str(sources[1]), "u32"), 8 * dtype.itemsize).astype(dtype)
        return _with_constant(_SHIFTS[instruction.name], result.number, first, by.reshape(()))
    if not isinstance(compute, np.ufunc) or len(sources) != 2:
        return None
    if _is_literal(sources[1]):
        return _with_constant(compute, result.number, first, literal(str(sources[1]), kinds[1]).reshape(()))
    second = _number_of(sources[1], dtype)
    return None if second is None else _of_registers(compute, result.number, first, second, dtype)


def _number_of(operand: PtxOperand, dtype: np.dtype[Any]) -> int | None:
    """Returns the number of a register that is as wide as `dtype`."""
    if isinstance(operand, Register) and operand.dtype.itemsize == dtype.itemsize:
        return operand.number
    return None


def _is_literal(operand: PtxOperand) -> bool:
    return isinstance(operand, str) and not operand.startswith("%")


def _copy(result: int, source: int) -> PtxStep:
    def step(group: LockstepGroup) -> None:
        group[result] = group[source]

    return step


def _with_constant(ufunc: np.ufunc, result: int, source: int, constant: Any) -> PtxStep:
    """Returns a step for `ufunc(register, constant)`. A 0-d constant is NumPy's fastest to broadcast."""
    dtype = constant.dtype

    def step(group: LockstepGroup) -> None:
        a = group[source]
        group[result] = ufunc(a if a.dtype is dtype else a.view(dtype), constant)

    return step


def _of_registers(ufunc: np.ufunc, result: int, first: int, second: int, dtype: np.dtype[Any]) -> PtxStep:
    def step(group: LockstepGroup) -> None:
        a, b = group[first], group[second]
        group[result] = ufunc(
            a if a.dtype is dtype else a.view(dtype), b if b.dtype is dtype else b.view(dtype)
        )

    return step
