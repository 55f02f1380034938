"""Sends what numba-cuda links and launches to a stand-in for the GPU. Its dispatcher works unchanged."""

from __future__ import annotations

from typing import Any

from cuda.core import ObjectCode
from numba.cuda import dispatcher, types

from ..driver import Gpu, Source, as_core_error
from ..frames import Local, on_stack

_DISPATCHER = Local(dispatcher.CUDADispatcher, "call", "self")
_COMPILED = Local(dispatcher._Kernel, "launch", "self")
# An array passes its meminfo, parent, size, item size and address, and then its shape and strides.
_ARRAY_FIELDS = 5


def link(gpu: Gpu, linker: Any) -> Any:
    module = gpu.link(linker._object_codes, linker.arch, linker.max_registers, linker.lineinfo)
    linker.linker, linker._complete, linker._info_log, linker._error_log = module, True, module.log, ""
    return module


def load_module(gpu: Gpu, load: Any, context: Any, code: Any, *callbacks: Any) -> Any:
    module = gpu.link([code], gpu.target.name, None, False) if isinstance(code, ObjectCode) else code
    return load(context, module, *callbacks)


def launch(stream: Any, config: Any, kernel: Any, *parameters: Any, has_source: bool = True) -> None:
    # Versions of cuda.core have different names for this.
    cooperative = getattr(config, "is_cooperative", False) or getattr(config, "cooperative_launch", False)
    owner = next(on_stack(_DISPATCHER), None) if has_source else None
    source = None if owner is None else _source(owner, next(on_stack(_COMPILED)))
    shape = config.grid, config.block, 0, config.shmem_size
    as_core_error(kernel.launch, shape, cooperative, parameters, source)


def _source(kernel: Any, compiled: Any) -> Source:
    arguments: list[str] = []
    arrays = []
    # An extension may pass an argument as any number of parameters.
    names = () if compiled.extensions else kernel.py_func.__code__.co_varnames
    for name, argument_type in zip(names, compiled.argument_types, strict=False):
        for kind in _leaves(argument_type):
            if isinstance(kind, types.Array):
                arrays.append((len(arguments) + _ARRAY_FIELDS - 1, kind.ndim))
                arguments += [name] * (_ARRAY_FIELDS + 2 * kind.ndim)
            else:
                arguments += [name] * (2 if isinstance(kind, types.Complex) else 1)
    return Source(kernel, compiled.argument_types, arguments, f"{compiled.entry_name}__errcode__", arrays)


def _leaves(kind: Any) -> list[Any]:
    """Returns the types that an argument is passed as: a tuple passes each of its items."""
    return [leaf for item in kind for leaf in _leaves(item)] if isinstance(kind, types.BaseTuple) else [kind]
