"""Computes cheap values again inside the branch that uses them.

The compilers leave an instruction above a branch if both sides need it. For a row's worth of products that
costs a row's worth of registers. If nothing else uses the original, LLVM deletes it. If something does, LLVM
merges the copy back into it, so the copy never adds work.
"""

from __future__ import annotations

from collections.abc import Callable

from .registers import Reg

_RECIPE = "numba_warp_recipe"


def sinkable(compute: Callable[..., Reg], *operands: Reg) -> Reg:
    """Returns `compute(*operands)`, and notes how `sunk` can compute it again."""
    result = compute(*operands)
    setattr(result.ir, _RECIPE, (compute, operands))
    return result


def sunk(value: Reg, depth: int = 2) -> Reg:
    """Returns the same value. If it is `sinkable` it is computed here, as are its operands to a `depth`."""
    if not depth or not hasattr(value.ir, _RECIPE):
        return value
    compute, operands = getattr(value.ir, _RECIPE)
    return sinkable(compute, *(sunk(operand, depth - 1) for operand in operands))


def recipe_of(value: Reg) -> tuple[Callable[..., Reg] | None, tuple[Reg, ...]]:
    """Returns the function and the operands that made a `sinkable` value."""
    return getattr(value.ir, _RECIPE, (None, ()))
