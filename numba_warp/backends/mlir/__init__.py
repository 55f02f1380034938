"""The back end for numba-cuda-mlir."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from numba_cuda_mlir import cuda
from numba_cuda_mlir.array_storage import ArrayStorageLayout
from numba_cuda_mlir.descriptor import MLIRDispatcher, mlir_target
from numba_cuda_mlir.numba_cuda.core.errors import TypingError
from numba_cuda_mlir.numba_cuda.cudadrv.devicearray import DeviceNDArray
from numba_cuda_mlir.numba_cuda.typing.typeof import Purpose, typeof

from ...core.targets import Target
from .. import PACKAGES
from ..base import Backend, LoweredKernel
from . import fragments
from .kernels import lower_kernel, private_compilations
from .lowering import MlirFrontend
from .patches import patch_compiler


class _StridedArray(DeviceNDArray):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Adds the strides, which the compiler leaves out for a broadcast array as if it were contiguous."""
        return super().__cuda_array_interface__ | {"strides": self.strides}


class Mlir(Backend):
    package, cuda, TypingError, dispatcher_class = PACKAGES["mlir"], cuda, TypingError, MLIRDispatcher
    device_array_class = _StridedArray

    @functools.cached_property
    def frontend(self) -> MlirFrontend:
        frontend = MlirFrontend(self)
        fragments.register(frontend)
        patch_compiler(frontend)
        return frontend

    @property
    def typing_context(self) -> Any:
        return mlir_target.typing_context

    def notes(self, compiled: Any) -> dict[str, Any]:
        """A dispatcher wraps each result, and forwarding an attribute through the wrapper is slow."""
        return getattr(compiled, "cres", compiled).metadata

    def compiled_for(self, kernel: Any, args: Sequence[Any]) -> Any:
        return kernel._compile_result_for(self.launch_types(kernel, args), None)

    def compiled_from(self, kernel: Any, result: Any) -> Any:
        """The result names no signature, but starts with the cubin."""
        signatures = (*kernel.overloads.values(), *kernel._launch_config_overloads.values())
        return next((each for each in signatures if self.notes(each).get("cubin") is result[0]), None)

    def typeof(self, kernel: Any, value: Any) -> Any:
        return typeof(self.without_hint(value), Purpose.argument)

    def declared_types(self, kernel: Any, given: tuple[Any, ...]) -> tuple[Any, ...] | None:
        best, _ = kernel._resolve_overload(given)
        return tuple(best[0]) if best else None

    def array_parameters(self, kind: Any, address: int, array: Any) -> Sequence[int]:
        """An array is a memref: its allocation, first element, offset, shape, and strides in units."""
        unit = ArrayStorageLayout(kind).unit_bytes
        return address, address, 0, *array.shape, *(stride // unit for stride in array.strides)

    def complex_parameters(self, number: Any) -> Sequence[Any]:
        return [number]

    def lower_kernel(self, kernel: Any, types: tuple[Any, ...], target: Target, lines: bool) -> LoweredKernel:
        return lower_kernel(self, kernel, types, target, lines)

    def without_gpu(self, target: Target) -> AbstractContextManager[None]:
        mlir_target.ensure_initialized()
        return private_compilations(target, lines=False)


BACKEND = Mlir()
