"""The driver's functions that Numba calls. Each does its work at once, so a stream never waits."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from ...backends import backend_of
from ...backends.driver import DriverError
from ...core.targets import Target
from ..geometry import Launch, dim3
from ..host.launch import emulate
from ..memory.host_arrays import host_bytes
from ..memory.unwritten import copy_marks, mark_written
from ..ptx.program import Values
from .allocations import CAPACITY
from .device import GPU
from .modules import Module, as_driver_errors
from .properties import attributes

_WITHOUT_EFFECT = (
    *("cuCtxSynchronize", "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset", "cuLibraryUnload"),
    *("cuStreamSynchronize", "cuStreamWaitEvent", "cuStreamDestroy", "cuEventQuery", "cuEventSynchronize"),
    *("cuKernelSetCacheConfig", "cuProfilerStart", "cuProfilerStop"),
)
# The driver stops at the first entry that names no device. The emulated GPU stands in for whichever is named.
_NAMES_A_DEVICE = re.compile(r"\s*(\+?\d|GPU-|MIG-)")


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


class Driver:
    """Its functions have the arguments and results of those in `cuda.bindings.driver`, without the status."""

    link = staticmethod(Module.link)

    def __init__(self, target: Target) -> None:
        self.target = target
        self.is_in_use = False
        self._contexts = _Contexts()
        # For each event that keeps time, when it was last recorded.
        self._times: dict[int, float | None] = {}

    def call(self, name: str) -> Callable[..., Any]:
        if name in _WITHOUT_EFFECT:
            return lambda *args: None
        if not hasattr(self, name):
            raise NotImplementedError(f"The emulated GPU lacks the driver's function {name}")
        return getattr(self, name)

    def launch_on_views(
        self, kernel: Any, config: tuple[Any, ...], cluster: Any, args: Sequence[Any]
    ) -> None:
        """Runs a numba-cuda-mlir kernel as `emulate` does, on NumPy views of its device arrays."""
        self.is_in_use = True
        # From sm_90 on, the compilers build for the architecture-specific target on a real GPU too.
        target = Target(self.target.major, self.target.minor, "a" if self.target.major >= 9 else "")
        emulated, views = emulate(kernel, target.name, strict=GPU.strict), _as_views(kernel, tuple(args))
        runner = emulated.runner_for(views)
        with as_driver_errors():
            launch = Launch.parse(config)
            if cluster is not None:
                if target.major < 9:
                    raise ValueError(f"{target.name} has no clusters")
                launch = launch.in_clusters(dim3("cluster", cluster, launch.grid))
            runner.check(launch)
        with GPU.launching:
            emulated.launch(launch, *views, stacklevel=5)

    # The device and its context

    def cuInit(self, flags: int) -> None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
        if not _NAMES_A_DEVICE.match(visible):
            raise DriverError("NO_DEVICE", f"CUDA_VISIBLE_DEVICES={visible!r} hides the emulated GPU")
        self.is_in_use = True

    def cuDriverGetVersion(self) -> int:
        _, major, minor = nvrtc.nvrtcVersion()
        return int(1000 * major + 10 * minor)

    def cuDeviceGetCount(self) -> int:
        return 1

    def cuDeviceGetAttribute(self, attribute: Any, device: int) -> int:
        return attributes(self.target).get(attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 0)

    def cuCtxGetDevice(self) -> int:
        return 0

    def cuCtxGetCurrent(self) -> Any:
        return self._contexts.stack[-1] if self._contexts.stack else cu.CUcontext(0)

    def cuCtxPushCurrent(self, context: Any) -> None:
        self._contexts.stack.append(context)

    def cuCtxPopCurrent(self) -> Any:
        if not self._contexts.stack:
            raise DriverError("INVALID_CONTEXT", "this thread has no context")
        return self._contexts.stack.pop()

    # Memory

    def cuMemGetInfo(self) -> tuple[int, int]:
        return CAPACITY - GPU.memory.used, CAPACITY

    def cuMemAlloc(self, size: int) -> Any:
        return cu.CUdeviceptr(GPU.memory.allocate(size))

    def cuMemAllocManaged(self, size: int, flags: int) -> Any:
        return cu.CUdeviceptr(GPU.memory.allocate_on_host(size))

    def cuMemHostAlloc(self, size: int, flags: int) -> int:
        return GPU.memory.allocate_on_host(size)

    def cuMemHostRegister(self, address: Any, size: int, flags: int) -> None:
        GPU.memory.register(int(address), size)

    def cuMemFree(self, pointer: Any) -> None:
        GPU.memory.free(int(pointer))

    cuMemFreeHost = cuMemHostUnregister = cuMemFree

    def cuMemHostGetDevicePointer(self, address: Any, flags: int) -> Any:
        return cu.CUdeviceptr(GPU.memory.on_device(int(address)))

    def cuPointerGetAttribute(self, attribute: Any, pointer: Any) -> Any:
        if attribute != cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
            raise NotImplementedError(f"The emulated GPU lacks {attribute.name}")
        GPU.memory.holding(int(pointer))
        return pointer

    def cuMemGetAddressRange(self, pointer: Any) -> tuple[Any, int]:
        allocation = GPU.memory.holding(int(pointer))
        offset = GPU.memory.on_device(int(pointer)) - allocation.start
        return cu.CUdeviceptr(int(pointer) - offset), allocation.data.size

    def cuMemcpyHtoD(self, pointer: Any, address: Any, size: int, stream: Any = 0) -> None:
        _copy(_device_bytes(pointer, size), host_bytes(int(address or 0), size))

    def cuMemcpyDtoH(self, address: Any, pointer: Any, size: int, stream: Any = 0) -> None:
        host_bytes(int(address or 0), size)[:] = _device_bytes(pointer, size)

    def cuMemcpyDtoD(self, target: Any, source: Any, size: int, stream: Any = 0) -> None:
        _copy(_device_bytes(target, size), _device_bytes(source, size))

    def cuMemsetD8(self, pointer: Any, byte: int, size: int, stream: Any = 0) -> None:
        target = _device_bytes(pointer, size)
        target.fill(byte)
        mark_written(target)

    cuMemcpyHtoDAsync, cuMemcpyDtoHAsync = cuMemcpyHtoD, cuMemcpyDtoH
    cuMemcpyDtoDAsync, cuMemsetD8Async = cuMemcpyDtoD, cuMemsetD8

    # Streams and events

    def cuStreamCreate(self, flags: int) -> Any:
        return cu.CUstream(next(GPU.handles))

    def cuEventCreate(self, flags: int) -> Any:
        event = next(GPU.handles)
        if not flags & cu.CUevent_flags.CU_EVENT_DISABLE_TIMING:
            self._times[event] = None
        return cu.CUevent(event)

    def cuEventRecord(self, event: Any, stream: Any) -> None:
        if int(event) in self._times:
            self._times[int(event)] = time.perf_counter()

    def cuEventElapsedTime(self, first: Any, second: Any) -> float:
        start, end = self._times.get(int(first)), self._times.get(int(second))
        if start is None or end is None:
            raise DriverError("INVALID_HANDLE", "both events must keep time and have been recorded")
        return 1000 * (end - start)

    def cuEventDestroy(self, event: Any) -> None:
        self._times.pop(int(event), None)

    # Modules and kernels

    def cuLibraryGetGlobal(self, module: int, name: bytes) -> tuple[Any, int]:
        if (allocation := GPU.loaded[module].find_variable(name.decode())) is None:
            raise DriverError("NOT_FOUND", f"the module has no variable {name.decode()}")
        return cu.CUdeviceptr(allocation.start), allocation.data.size

    def cuKernelSetAttribute(self, attribute: Any, value: int, kernel: int, device: int) -> None:
        name = attribute.name.removeprefix("CU_FUNC_ATTRIBUTE_")
        if name == "MAX_DYNAMIC_SHARED_SIZE_BYTES":
            GPU.loaded[int(kernel)].set_max_dynamic_shared_bytes(value)
        elif name != "PREFERRED_SHARED_MEMORY_CARVEOUT":
            raise NotImplementedError(f"The emulated GPU cannot set a kernel's {name} to {value}")

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(
        self, kernel: int, threads: int, shared_bytes: int, flags: int = 0
    ) -> int:
        return GPU.loaded[int(kernel)].resident_blocks(threads, shared_bytes)

    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags = cuOccupancyMaxActiveBlocksPerMultiprocessor


def _device_bytes(pointer: Any, size: int) -> Values:
    return GPU.memory.bytes_at(int(pointer or 0), size)


def _copy(target: Values, source: Values) -> None:
    target[:] = source
    copy_marks(target, source)


def _as_views(kernel: Any, argument: Any) -> Any:
    """Replaces each device array by a NumPy view of its allocation, which shares its unwritten marks."""
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(_as_views(kernel, item) for item in argument)
    array = backend_of(kernel).without_hint(argument)
    if getattr(array, "__cuda_ndarray__", False):
        pointer, shape, strides = array.device_ctypes_pointer.value, array.shape, array.strides
        dtype = array.dtype
    elif layout := getattr(array, "__cuda_array_interface__", None):
        pointer, shape, strides = layout["data"][0], layout["shape"], layout.get("strides")
        dtype = np.dtype(layout.get("descr") if "V" in layout["typestr"] else layout["typestr"])
    else:
        return argument
    if 0 in shape:
        return np.empty(shape, dtype)
    allocation = GPU.memory.holding(pointer)
    offset = GPU.memory.on_device(pointer) - allocation.start
    view = np.ndarray(shape, dtype, allocation.data, offset, strides)
    return view[()] if dtype.fields and not shape else view
