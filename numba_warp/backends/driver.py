"""Stand-ins for the parts of a compiler that call the CUDA driver. `patches.py` puts them in place."""

from __future__ import annotations

import math
import sys
import uuid
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
from cuda.bindings.driver import CUcontext, CUresult, CUstream
from cuda.core import ObjectCode
from cuda.core._utils.cuda_utils import CUDAError
from cuda.core.utils import StridedMemoryView

from ..core.targets import Target
from .linking import DriverlessProgram

CONTEXT = CUcontext(1)


class DriverError(Exception):
    """An error that the real driver would return. `status` is a name such as "OUT_OF_MEMORY"."""

    def __init__(self, status: str, reason: str) -> None:
        self.code = getattr(CUresult, f"CUDA_ERROR_{status}")
        super().__init__(f"{self.code.name}: {reason}")


class Source(NamedTuple):
    """The user's kernel behind a launch, so that a fault can name it."""

    kernel: Any
    types: tuple[Any, ...]
    #: For each parameter, the argument that it is part of.
    arguments: Sequence[str]
    #: The variable that a thread sets when it raises an exception.
    error_flag: str
    #: For each array, which parameter is its address, and how many dimensions it has.
    arrays: Sequence[tuple[int, int]] = ()


class Gpu(Protocol):
    target: Target

    def call(self, name: str) -> Callable[..., Any]:
        """Returns the driver's function of that name."""

    def link(self, objects: Sequence[ObjectCode], arch: str, max_registers: int | None, lines: bool) -> Any:
        """Returns a stand-in for the `ObjectCode` of a cubin, whose kernels have a method `launch`."""

    def launch_on_views(
        self, kernel: Any, config: tuple[Any, ...], cluster: Any, args: Sequence[Any]
    ) -> None:
        """Compiles a kernel itself, and runs it on views of device arrays."""


def real_driver_is_in_use(package: str) -> bool:
    module = sys.modules.get(f"{package}.cudadrv.driver")
    return bool(module and module.driver.is_initialized and module.driver.initialization_error is None)


def function_finder(driver: Any, gpu: Gpu) -> Callable[[Any, str], Callable[..., Any]]:
    """Returns the method with which a compiler's module `driver` finds a function of the emulated GPU."""

    def find(api: Any, name: str) -> Callable[..., Any]:
        if not name.startswith("cu"):
            raise AttributeError(name)
        function = gpu.call(name)

        def call(*args: Any) -> Any:
            api._detect_fork()
            try:
                return function(*args)
            except DriverError as error:
                raise driver.CudaAPIError(error.code, f"Call to {name} results in {error}") from None

        call.__name__ = name
        return call

    return find


def forget_real_driver(driver: Any) -> None:
    """Clears the functions that a compiler's module `driver` has found, and its failure to find a GPU."""
    if not driver.config.DISABLE_CUDA:
        for name in [name for name in vars(driver.driver) if name.startswith("cu")]:
            delattr(driver.driver, name)
        driver.driver.is_initialized, driver.driver.initialization_error = False, None


def exact_size(wrapping: Callable[..., int], shape: Any, strides: Any, itemsize: int) -> int:
    """Returns the bytes that an array spans. The compiler's own function overflows for a huge one."""
    axes = zip(shape, strides, strict=False)
    size = itemsize + sum((int(length) - 1) * abs(int(stride)) for length, stride in axes)
    return size if size > sys.maxsize and all(shape) else wrapping(shape, strides, itemsize)


def program_maker(real: Any) -> Callable[[str, str, Any], Any]:
    """Returns a stand-in for the class `cuda.core.Program`. The `real` one needs no driver for LTO-IR."""

    def program(source: str, language: str, options: Any) -> Any:
        return (real if options.link_time_optimization else DriverlessProgram)(source, language, options)

    return program


def as_core_error(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function in place of `cuda.core`, and raises that library's class of error if it fails."""
    try:
        return function(*args)
    except DriverError as error:
        raise CUDAError(str(error)) from None


# The rest stand in for classes of `cuda.core`, which call the real driver from C.


class Device:
    name, uuid, memory_resource = "numba_warp emulator", uuid.UUID(int=0), None
    context = SimpleNamespace(handle=CONTEXT, _handle=CONTEXT)

    def __init__(self, gpu: Gpu, number: int) -> None:
        if number != 0:
            raise ValueError(f"The emulated GPU is device 0, and there is no device {number}")
        self.gpu, self.device_id = gpu, number
        self.compute_capability = gpu.target.major, gpu.target.minor

    def set_current(self) -> None:
        """Numba pushes the context itself."""

    def allocate(self, size: int, stream: Any) -> Buffer:
        buffer = Buffer(int(as_core_error(self.gpu.call("cuMemAlloc"), size)))
        weakref.finalize(buffer, self.gpu.call("cuMemFree"), buffer.address)
        return buffer


@dataclass(frozen=True)
class Stream:
    handle: CUstream

    @classmethod
    def from_handle(cls, handle: Any) -> Stream:
        return cls(CUstream(int(handle)))

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self.handle)


@dataclass
class Buffer:
    address: int

    @classmethod
    def from_handle(cls, ptr: int, size: int, mr: None) -> Buffer:
        return cls(ptr)


class View:
    """A view of device memory. Views of host memory need no driver, so cuda.core still makes those."""

    from_any_interface = StridedMemoryView.from_any_interface
    from_array_interface = StridedMemoryView.from_array_interface

    def __init__(self, owner: Any, address: int, shape: Any, strides: Any, dtype: np.dtype[Any]) -> None:
        self.owner, self.ptr, self.shape, self.dtype = owner, address, tuple(shape), dtype
        self.size = math.prod(shape)
        self._layout = SimpleNamespace(strides_in_bytes=strides, is_contiguous_c=True, is_contiguous_f=False)

    @classmethod
    def from_buffer(cls, buffer: Buffer, shape: Any, strides: Any, dtype: np.dtype[Any]) -> View:
        in_bytes = strides and tuple(stride * dtype.itemsize for stride in strides)
        return cls(buffer, buffer.address, shape, in_bytes, dtype)

    @classmethod
    def from_cuda_array_interface(cls, array: Any, stream_ptr: Any) -> View:
        layout = array.__cuda_array_interface__
        dtype = np.dtype(layout["typestr"])
        return cls(array, layout["data"][0], layout["shape"], layout.get("strides"), dtype)

    @classmethod
    def from_dlpack(cls, array: Any, stream_ptr: Any) -> View:
        if not hasattr(array, "__cuda_array_interface__"):
            raise NotImplementedError(
                f"The emulated GPU lacks DLPack, which a {type(array).__name__} needs: pass a device array"
            )
        return cls.from_cuda_array_interface(array, stream_ptr)
