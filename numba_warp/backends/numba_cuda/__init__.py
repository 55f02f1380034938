"""The back end for numba-cuda."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from numba import cuda
from numba.core.errors import TypingError

from ...core.targets import Target
from .. import PACKAGES, versions
from ..base import Backend, LoweredKernel
from ..patches import patch_typing


class NumbaCuda(Backend):
    """It imports its other modules late, because they fail on Numba's simulator before we can say why."""

    package, cuda, TypingError = PACKAGES["numba_cuda"], cuda, TypingError

    @functools.cached_property
    def dispatcher_class(self) -> type:  # type: ignore[override]
        return self.module("dispatcher").CUDADispatcher

    @functools.cached_property
    def frontend(self) -> object:
        from .lowering import NumbaCudaFrontend
        from .patches import patch_lowering

        frontend = NumbaCudaFrontend(self)
        patch_typing(frontend.fragments)
        patch_lowering()
        return frontend

    @property
    def typing_context(self) -> Any:
        return self.module("descriptor").cuda_target.typing_context

    def notes(self, compiled: Any) -> dict[str, Any]:
        """A kernel drops its compile result, but keeps that result's library."""
        return compiled.library.__dict__

    def compiled_for(self, kernel: Any, args: Sequence[Any]) -> Any:
        if kernel.specialized:
            return next(iter(kernel.overloads.values()))
        return kernel.overloads.get(self.launch_types(kernel, args))

    def compiled_from(self, kernel: Any, result: Any) -> Any:
        return result

    def check_usable(self, caller: str) -> None:
        if cuda.config.ENABLE_CUDASIM:
            raise RuntimeError(
                f"{caller} needs Numba's real compiler, which its simulator replaces: "
                "unset NUMBA_ENABLE_CUDASIM."
            )
        versions.check_numpy()

    def as_kernel(self, kernel: Any, caller: str) -> Any:
        return (
            _with_default_options(kernel) if inspect.isfunction(kernel) else super().as_kernel(kernel, caller)
        )

    def typeof(self, kernel: Any, value: Any) -> Any:
        return kernel.typeof_pyval(value)

    def declared_types(self, kernel: Any, given: tuple[Any, ...]) -> tuple[Any, ...] | None:
        declared = kernel.typingctx.resolve_overload(kernel, kernel.nopython_signatures, given, {})
        return None if declared is None else tuple(declared.args)

    def array_parameters(self, kind: Any, address: int, array: Any) -> Sequence[int]:
        return 0, 0, array.size, array.itemsize, address, *array.shape, *array.strides

    def complex_parameters(self, number: Any) -> Sequence[Any]:
        return number.real, number.imag

    def lower_kernel(self, kernel: Any, types: tuple[Any, ...], target: Target, lines: bool) -> LoweredKernel:
        from .kernels import lower_kernel

        return lower_kernel(self, kernel, types, target, lines)

    def without_gpu(self, target: Target) -> AbstractContextManager[None]:
        from .kernels import private_compilations

        return private_compilations(target, lines=False)


@functools.lru_cache(maxsize=256)
def _with_default_options(function: Callable[..., Any]) -> Any:
    return cuda.jit(function)


BACKEND = NumbaCuda()
