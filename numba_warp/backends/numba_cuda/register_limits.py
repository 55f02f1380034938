"""Carries a layout's limit on registers from wherever it is used to the kernel."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils
from numba.cuda.codegen import CUDACodeLibrary
from numba.cuda.cudadrv import nvvm

from ...emit.functions import limit_registers, register_limit


def install() -> None:
    finalize, set_launch_bounds = CUDACodeLibrary.finalize, nvvm.set_launch_bounds

    def finalize_with_limit(library: Any) -> None:
        """Not as each callee is linked, which is before the caller's library has its module."""
        for module in library.modules if library._module is not None else ():
            limit_registers(library._module, register_limit(module))
        finalize(library)

    def set_bounds_and_limit(kernel: ir.Function, launch_bounds: Any) -> None:
        set_launch_bounds(kernel, launch_bounds)
        module = kernel.module
        if (most := register_limit(module)) is not None:
            entry = module.add_metadata((kernel, ir.MetaDataString(module, "maxnreg"), ir.IntType(32)(most)))
            cgutils.get_or_insert_named_metadata(module, "nvvm.annotations").add(entry)

    CUDACodeLibrary.finalize, nvvm.set_launch_bounds = finalize_with_limit, set_bounds_and_limit
