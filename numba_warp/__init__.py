"""Warp and block collectives for Numba CUDA kernels."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .emulator import KernelFault, auto, emulate
    from .toolchain import compile_for

# Host-side tools load on first use, which keeps the import short.
_LAZY = {
    "KernelFault": "emulator",
    "auto": "emulator",
    "compile_for": "toolchain",
    "emulate": "emulator",
}

__all__ = ["KernelFault", "auto", "compile_for", "emulate"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
