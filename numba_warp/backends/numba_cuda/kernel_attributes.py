"""Gives a kernel what its layouts ask for: a limit on registers, and the size of its clusters."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from ...emit.functions import limit_registers, register_limit
from ...emit.kernels import annotate_requests


def inherit_limits(finalize: Any, library: Any) -> None:
    """Gives a function its callees' limits. While they are being linked, it has no module to hold one."""
    for module in library.modules if library._module is not None else ():
        limit_registers(library._module, register_limit(module))
    finalize(library)


def annotate_kernel(set_launch_bounds: Any, kernel: ir.Function, launch_bounds: Any) -> None:
    set_launch_bounds(kernel, launch_bounds)
    annotate_requests(kernel)
