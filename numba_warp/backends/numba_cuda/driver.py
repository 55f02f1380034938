"""Sends what numba-cuda links and launches to a stand-in for the GPU. Its dispatcher works unchanged."""

from __future__ import annotations

import inspect
import sys
from types import SimpleNamespace
from typing import Any

from cuda.core import ObjectCode
from numba.cuda import codegen, dispatcher, types
from numba.cuda.cudadrv import driver
from numba.cuda.memory_management import nrt

from .. import PACKAGES
from ..driver import Gpu, Source, as_core_error, replace_driver


def connect(gpu: Gpu) -> None:
    load_module, cache_key = driver.load_module_image, codegen.JITCUDACodegen.magic_tuple

    def complete(linker: Any) -> Any:
        module = gpu.link(linker._object_codes, linker.arch, linker.max_registers, linker.lineinfo)
        linker.linker, linker._complete, linker._info_log, linker._error_log = module, True, module.log, ""
        return module

    def link_and_load(context: Any, code: Any, *callbacks: Any) -> Any:
        module = gpu.link([code], gpu.target.name, None, False) if isinstance(code, ObjectCode) else code
        return load_module(context, module, *callbacks)

    replace_driver(PACKAGES["numba_cuda"], gpu)
    driver._Linker.complete, driver.load_module_image = complete, link_and_load
    dispatcher.launch = nrt.launch = _launch
    dispatcher.LaunchConfig = nrt.LaunchConfig = SimpleNamespace
    # A real GPU cannot load what `cache=True` keeps here, nor the emulator a cubin.
    codegen.JITCUDACodegen.magic_tuple = lambda self: (*cache_key(self), "numba_warp emulator")


def _launch(stream: Any, config: Any, kernel: Any, *parameters: Any) -> None:
    # cuda.core has renamed this.
    cooperative = getattr(config, "is_cooperative", False) or getattr(config, "cooperative_launch", False)
    caller: Any = sys._getframe(1)
    source = _source(caller.f_back.f_locals.get("self"), caller.f_locals.get("self"))
    shape = config.grid, config.block, 0, config.shmem_size
    as_core_error(kernel.launch, shape, cooperative, parameters, source)


def _source(kernel: Any, compiled: Any) -> Source | None:
    """None for Numba's own launches, which have no dispatcher."""
    if not isinstance(kernel, dispatcher.CUDADispatcher):
        return None
    named = zip(inspect.signature(kernel.py_func).parameters, compiled.argument_types, strict=False)
    # An extension may pass an argument as any number of parameters.
    arguments = [] if compiled.extensions else [name for name, kind in named for _ in range(_count(kind))]
    return Source(kernel, compiled.argument_types, arguments, f"{compiled.entry_name}__errcode__")


def _count(kind: Any) -> int:
    """How many parameters an argument is passed as."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(_count, kind))
    if isinstance(kind, types.Array):
        return 5 + 2 * kind.ndim
    return 2 if isinstance(kind, types.Complex) else 1
