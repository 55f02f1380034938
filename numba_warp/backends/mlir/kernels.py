"""Lowers a kernel as a launch would, for any target and with no GPU."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from cuda.core import ObjectCode
from numba_cuda_mlir import mlir_compiler, mlir_lowering, mlir_optimization
from numba_cuda_mlir.descriptor import mlir_target
from numba_cuda_mlir.numba_cuda import types as numba_types

from ...core.targets import Target
from ..base import Backend, LoweredKernel
from ..isolation import JitOptions, PrivateCompilations, with_lines
from ..linking import object_code
from ..usage import USAGE
from .patches import without_gpu


def _adapted(target: Target, lines: bool, options: JitOptions) -> JitOptions:
    return with_lines(options, lines) | {"chip": target.name}


def private_compilations(target: Target, lines: bool) -> AbstractContextManager[None]:
    adapt = functools.partial(_adapted, target, lines)
    return without_gpu(target, lines, PrivateCompilations((target, lines), adapt))


def lower_kernel(
    backend: Backend, kernel: Any, types: tuple[Any, ...], target: Target, lines: bool
) -> LoweredKernel:
    options = _adapted(target, lines, kernel.targetoptions)
    with private_compilations(target, lines):
        mlir_target.ensure_initialized()
        result = mlir_compiler.compile_mlir(kernel.py_func, numba_types.void, types, options)
        mlir_optimization.optimize(result)
        made = result.metadata
        is_lto = "ltoir" in made
        own = ObjectCode.from_ltoir(made["ltoir"]) if is_lto else ObjectCode.from_ptx(made["ptx"].encode())
        linked = [object_code(backend, file, target, is_lto) for file in made["linked_external_link_items"]]
    passed = [kind for kind in types if kind != numba_types.none]
    return LoweredKernel(
        mlir_lowering.generate_mangled_name(result.fndesc.qualname, passed),
        made["mlir_module_optimized"],
        [own, *linked],
        made.get("max_registers", options.get("max_registers")),
        made.get("use_cooperative", False),
        _stored_exception if options.get("debug") else lambda read: None,
        made.get(USAGE),
    )


def _stored_exception(read: Callable[[str], int]) -> BaseException | None:
    """Returns the first exception of a kernel with `debug=True`, which stores only the exception's class."""
    if not (code := read(mlir_lowering.ERROR_CODE_GLOBAL_NAME)):
        return None
    classes = {number: cls for cls, number in mlir_lowering.KERNEL_ERROR_CODES.items()}
    return classes.get(code, RuntimeError)("raised in the kernel; numba-cuda-mlir keeps no message or line")
