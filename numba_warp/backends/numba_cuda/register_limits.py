"""Carries a layout's limit on registers from wherever it is used to the kernel."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils
from numba.cuda.codegen import CUDACodeLibrary
from numba.cuda.cudadrv import nvvm

from ...emit.functions import limit_registers, register_limit


def install() -> None:
    link, set_launch_bounds = CUDACodeLibrary.add_linking_library, nvvm.set_launch_bounds

    def link_with_limit(library: Any, other: Any) -> None:
        link(library, other)
        for module in other.modules:
            if library._module is not None:
                limit_registers(library._module, register_limit(module))

    def set_bounds_and_limit(kernel: ir.Function, launch_bounds: Any) -> None:
        set_launch_bounds(kernel, launch_bounds)
        module = kernel.module
        if (most := register_limit(module)) is not None:
            entry = module.add_metadata((kernel, ir.MetaDataString(module, "maxnreg"), ir.IntType(32)(most)))
            cgutils.get_or_insert_named_metadata(module, "nvvm.annotations").add(entry)

    CUDACodeLibrary.add_linking_library, nvvm.set_launch_bounds = link_with_limit, set_bounds_and_limit
