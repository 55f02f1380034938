"""Connects our calls to NVIDIA's two Numba compilers. Neither is imported until the program imports it."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from ..intrinsics.device_call import DeviceCall
from . import patches, versions
from .imports import when_imported

if TYPE_CHECKING:
    from .base import Backend

#: Each back end's folder, and its compiler's copy of Numba.
PACKAGES = {name: compiler.package for name, compiler in patches.COMPILERS.items()}


@functools.cache
def backend(name: str) -> Backend:
    versions.require(name)
    return importlib.import_module(f"{__name__}.{name}").BACKEND


def backend_of(kernel: Any) -> Backend:
    """Returns the back end of a kernel's compiler. A plain function belongs to numba-cuda."""
    if hasattr(type(kernel), "is_rowwise"):
        return backend(versions.usable_backend())
    is_mlir = type(kernel).__module__.startswith("numba_cuda_mlir.")
    return backend("mlir" if is_mlir else "numba_cuda")


def watch_compilers() -> None:
    """Arranges for each compiler to be patched when the program imports it."""
    when_imported("numba.cuda", lambda module: versions.check_numpy())
    patches.patch_on_import("numba_cuda", lambda: backend("numba_cuda"))
    when_imported("numba_cuda_mlir", _watch_mlir)


def _watch_mlir(package: Any) -> None:
    if versions.is_tested_mlir(package.__version__):
        patches.patch_on_import("mlir", lambda: backend("mlir"))
    else:
        # The compiler asks an unknown object for this attribute, so only kernels with our calls are refused.
        DeviceCall._numba_type_ = property(lambda call: versions.require("mlir"))  # type: ignore[attr-defined]
