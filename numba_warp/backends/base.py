"""What our host code needs from a compiler. Both keep most of Numba's modules under the same names."""

from __future__ import annotations

import abc
import functools
import importlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda.core import ObjectCode
from llvmlite import ir

from ..core.targets import Target
from .usage import Usage


@dataclass(frozen=True)
class LoweredKernel:
    """A kernel that is ready to be linked."""

    entry: str
    #: The compiler's LLVM IR or MLIR.
    ir: str
    objects: list[ObjectCode]
    max_registers: int | None
    cooperative: bool
    #: Returns the exception that a launch stored, if any. Its argument reads an int32 variable by name.
    stored_exception: Callable[[Callable[[str], int]], BaseException | None]
    #: None if the kernel reaches none of our calls.
    usage: Usage | None = None


def _names_type(thing: Any) -> bool:
    return isinstance(thing, str | type | np.dtype) or hasattr(thing, "can_convert_to")


class Backend(abc.ABC):
    #: The package with the compiler's copy of Numba's modules.
    package: str
    #: The module that users import as `cuda`.
    cuda: Any
    dispatcher_class: type
    TypingError: Any

    def module(self, name: str) -> Any:
        return importlib.import_module(f"{self.package}.{name}")

    @functools.cached_property
    def types(self) -> Any:
        return self.module("types")

    @property
    @abc.abstractmethod
    def frontend(self) -> object:
        """The compiler's `Frontend`. The first use of it registers our calls with the compiler."""

    @abc.abstractmethod
    def typeof(self, kernel: Any, value: Any) -> Any:
        """Returns the type that a launch gives an argument."""

    @abc.abstractmethod
    def declared_types(self, kernel: Any, given: tuple[Any, ...]) -> tuple[Any, ...] | None:
        """Returns the declared signature of the kernel that takes the `given` types, if there is one."""

    @abc.abstractmethod
    def array_parameters(self, kind: Any, address: int, array: Any) -> Sequence[int]:
        """Returns the 64-bit parameters that an array is passed as."""

    @abc.abstractmethod
    def complex_parameters(self, number: Any) -> Sequence[Any]:
        """Returns the parameters that a NumPy complex number is passed as."""

    @abc.abstractmethod
    def lower_kernel(self, kernel: Any, types: tuple[Any, ...], target: Target, lines: bool) -> LoweredKernel:
        """Lowers a kernel as a launch would, but for any target and with no GPU."""

    @abc.abstractmethod
    def without_gpu(self, target: Target) -> AbstractContextManager[None]:
        """For a while, makes the calling thread type device functions as `lower_kernel` does."""

    def lower_module(self, module: Any, target: Target) -> LoweredKernel:
        """Lowers an LLVM module of our own, whose kernel has the module's name. Only NVVM takes part."""
        nvvm = self.module("cudadrv.nvvm")
        module.data_layout = nvvm.NVVM().data_layout
        module.add_named_metadata("nvvmir.version", [*map(ir.IntType(32), nvvm.NVVM().get_ir_version())])
        text = str(module)
        ptx = nvvm.compile_ir(text, arch=target.name.replace("sm", "compute"), opt=3)
        code = ObjectCode.from_ptx(bytes(ptx).rstrip(b"\0"))
        return LoweredKernel(module.name, text, [code], None, False, lambda read: None)

    @property
    @abc.abstractmethod
    def typing_context(self) -> Any:
        """The compiler's context that types every kernel."""

    @abc.abstractmethod
    def notes(self, compiled: Any) -> dict[str, Any]:
        """Returns a dictionary that stays with one compiled signature of a kernel or a device function."""

    @abc.abstractmethod
    def compiled_for(self, kernel: Any, args: Sequence[Any]) -> Any:
        """Returns the compiled signature that a launch with `args` runs, if there is one yet."""

    @abc.abstractmethod
    def compiled_from(self, kernel: Any, result: Any) -> Any:
        """Returns the signature that a dispatcher has just compiled, given what its method returned."""

    def overloads_of(self, function: Callable[..., Any]) -> list[Any]:
        """Returns what `@overload` or `register_jitable` has registered for a plain function."""
        self.typing_context.refresh()
        templates = getattr(self.typing_context._lookup_global(function), "templates", ())
        return [template._overload_func for template in templates if hasattr(template, "_overload_func")]

    def check_usable(self, caller: str) -> None:  # noqa: B027
        """Refuses a setting or an installation that this compiler cannot work with."""

    def as_kernel(self, kernel: Any, caller: str) -> Any:
        if not isinstance(kernel, self.dispatcher_class):
            raise TypeError(f"{caller}: kernel={kernel!r} must be a @cuda.jit kernel or a plain function")
        dispatcher: Any = kernel
        if dispatcher.targetoptions.get("device"):
            raise TypeError(
                f"{caller}: {dispatcher.__name__} is a device function; pass a kernel that calls it"
            )
        return dispatcher

    def argument_types(self, kernel: Any, signature: Any, caller: str) -> tuple[Any, ...]:
        """Returns the types that a signature names, or that a launch with these example arguments has."""
        sigutils = self.module("core.sigutils")
        if isinstance(signature, tuple) and signature and not any(map(_names_type, signature)):
            return self.launch_types(kernel, signature)
        if not sigutils.is_signature(signature):
            raise TypeError(
                f"{caller}: signature={signature!r} must be a tuple of Numba types or of example arguments, "
                'or a string such as "void(float32[::1])"'
            )
        arguments, result = sigutils.normalize_signature(signature)
        if result not in (None, self.types.void):
            raise TypeError(
                f"{caller}: a kernel returns nothing, but signature={signature!r} returns {result}"
            )
        return tuple(arguments)

    def launch_types(self, kernel: Any, args: Sequence[Any]) -> tuple[Any, ...]:
        """Returns the types that a launch compiles for: those of `args`, unless the kernel declares any."""
        given = tuple(self.typeof(kernel, arg) for arg in args)
        declared = given if kernel._can_compile else self.declared_types(kernel, given)
        if declared is None:
            raise TypeError(f"{kernel.__name__} declares no signature that takes {given}")
        return declared

    @property
    def device_array_class(self) -> Any:
        """A class of device arrays whose strides a launch passes on unchanged."""
        return self.module("cudadrv.devicearray").DeviceNDArray

    def without_hint(self, argument: Any) -> Any:
        """Returns the value inside a `cuda.In` or `cuda.Out`, and any other argument unchanged."""
        return argument.value if isinstance(argument, self.module("args").ArgHint) else argument

    @functools.cached_property
    def toolkit_targets(self) -> tuple[tuple[int, int], ...]:
        """The compute capabilities that the installed CUDA toolkit compiles for."""
        try:
            from cuda.bindings import nvjitlink

            self.module("cudadrv.nvvm").NVVM()
            self.module("cudadrv.nvvm").LibDevice()
            nvjitlink.version()
            return tuple(self.module("cudadrv.nvrtc").get_supported_ccs())
        except Exception as error:  # Each library raises another class of error when it is missing.
            raise RuntimeError(
                'No usable CUDA toolkit was found: run pip install "numba_warp[cu13]" (or [cu12]), '
                "which needs no GPU."
            ) from error
