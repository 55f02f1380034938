"""Asking for the target in device code."""

from __future__ import annotations

from typing import Any

from numba import types

from .device_call import Lowering, device_function


@device_function
def arch_at_least(major: Any, minor: Any = 0) -> Any:
    """Whether the compile target is at least `sm_{major}{minor}`. Both are constants.

    The compiler folds the answer, so the other branch never reaches the PTX. Both must pass Numba's typing,
    and `debug=True`, which folds nothing, keeps both.
    """
    number = 10 * major.in_range(1, 19, ", as in arch_at_least(8, 0)") + minor.in_range(0, 9)
    return Lowering(types.boolean, lambda e: [e.arch_at_least(number)], inline=True)
