"""NVIDIA's two Numba compilers. Neither is imported, or told of our calls, until a program uses it."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from ..intrinsics.device_call import DeviceCall
from . import versions
from .imports import when_imported

if TYPE_CHECKING:
    from .base import Backend

#: Each back end's folder, and its compiler's copy of Numba.
PACKAGES = {"numba_cuda": "numba.cuda", "mlir": "numba_cuda_mlir.numba_cuda"}


@functools.cache
def backend(name: str) -> Backend:
    versions.require(name)
    return importlib.import_module(f"{__name__}.{name}").BACKEND


def backend_of(kernel: Any) -> Backend:
    """A plain function means numba-cuda."""
    is_mlir = type(kernel).__module__.startswith("numba_cuda_mlir.")
    return backend("mlir" if is_mlir else "numba_cuda")


def watch_compilers() -> None:
    when_imported("numba.cuda", lambda module: versions.check_numpy())
    _watch("numba_cuda")
    when_imported("numba_cuda_mlir", _watch_mlir)


def _watch(name: str) -> None:
    """Whatever a compiler compiles, it first reads bytecode. That is when it learns our calls."""

    def on_import(bytecode: Any) -> None:
        read = bytecode.ByteCode.__init__

        def read_and_merge(code: Any, func_id: Any) -> None:
            from .bytecode import merge_copies

            _ = backend(name).frontend
            read(code, func_id)
            merge_copies(bytecode, code, func_id.func)

        bytecode.ByteCode.__init__ = read_and_merge

    when_imported(f"{PACKAGES[name]}.core.bytecode", on_import)


def _watch_mlir(package: Any) -> None:
    if versions.is_tested_mlir(package.__version__):
        _watch("mlir")
    else:
        # Its kernels without our calls still work. It asks objects that it does not know for this attribute.
        DeviceCall._numba_type_ = property(lambda call: versions.require("mlir"))  # type: ignore[attr-defined]
