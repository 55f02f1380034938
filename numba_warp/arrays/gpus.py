"""A real GPU, which we drive directly. That takes a sixth of the time of a launch through Numba."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from cuda.bindings import driver as cu

from ..core.targets import Target
from .kernels import MOST_WORDS, Launch
from .views import View


class Gpu(Protocol):
    """What the host's calls need of a real or an emulated GPU. A `stream` is the driver's handle."""

    @property
    def target(self) -> Target: ...

    @property
    def multiprocessors(self) -> int: ...

    def launch(self, launch: Launch, stream: int, views: Sequence[View], numbers: Sequence[int]) -> None:
        """Starts a kernel whose words are the addresses of the `views`, and then the `numbers`."""

    def upload(self, target: View, source: np.ndarray, stream: int) -> None:
        """Copies the bytes of a dense array to the GPU. The host may change them once this returns."""

    def download(self, target: np.ndarray, source: View, stream: int) -> None:
        """Copies a dense view's bytes to the host, and waits for them."""

    def clear(self, view: View, stream: int) -> None:
        """Fills a dense view with zeros."""

    def order(self, earlier: int, later: int) -> None:
        """Makes the stream `later` wait for the work that `earlier` has now."""

    def is_capturing(self, stream: int) -> bool:
        """Tells whether the stream is recording a CUDA graph, in which case the host cannot wait for it."""


def built_for(major: int, minor: int) -> Target:
    """Returns the target for a card. From sm_90 on, that includes the instructions of its own generation."""
    return Target.parse((major, minor, "a" if major >= 9 else ""))


def _checked(function: Callable[..., Any], *arguments: Any) -> Any:
    status, *values = function(*arguments)
    if status:
        raise _error(function, status)
    return values[0] if values else None


def _error(function: Callable[..., Any], status: Any) -> RuntimeError:
    if status == cu.CUresult.CUDA_ERROR_ASSERT:
        return RuntimeError(f"A kernel has stopped, and printed its reason ({status.name}).")
    return RuntimeError(f"The CUDA driver's {function.__name__} failed with {status.name}.")


class _Words(threading.local):
    """Each thread's room for a kernel's parameters, and the address of each, as the driver takes them."""

    def __init__(self) -> None:
        self.values = (ctypes.c_int64 * MOST_WORDS)()
        first = ctypes.addressof(self.values)
        self._addresses = (ctypes.c_void_p * MOST_WORDS)(*range(first, first + 8 * MOST_WORDS, 8))
        self.addresses = ctypes.addressof(self._addresses)


_words = _Words()


class RealGpu:
    """A `Gpu` that is driven through the CUDA driver, in the device's primary context."""

    def __init__(self, ordinal: int) -> None:
        _checked(cu.cuInit, 0)
        self.ordinal, self._device = ordinal, _checked(cu.cuDeviceGet, ordinal)
        self.target = built_for(*(self._attribute(f"COMPUTE_CAPABILITY_{own}") for own in ("MAJOR", "MINOR")))
        self.multiprocessors = self._attribute("MULTIPROCESSOR_COUNT")
        # torch, CuPy and Numba all use the device's primary context.
        self._context = _checked(cu.cuDevicePrimaryCtxRetain, self._device)
        self._context_number = int(self._context)

    def _attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_checked(cu.cuDeviceGetAttribute, attribute, self._device))

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        _checked(cu.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            cu.cuCtxPopCurrent()

    def launch(self, launch: Launch, stream: int, views: Sequence[View], numbers: Sequence[int]) -> None:
        self.launch_at(launch, stream, [view.address for view in views], numbers)

    def launch_at(
        self, launch: Launch, stream: int, addresses: Sequence[int], numbers: Sequence[int]
    ) -> None:
        """Does what `launch` does, given the views' addresses."""
        if int(cu.cuCtxGetCurrent()[1] or 0) != self._context_number:
            with self._current():
                return self.launch_at(launch, stream, addresses, numbers)
        kernel, grid, block, shared_bytes = launch
        function = kernel.loaded.get(self) or self._load(launch)
        struct.pack_into(f"{len(addresses) + len(numbers)}q", _words.values, 0, *addresses, *numbers)
        (status,) = cu.cuLaunchKernel(
            function, grid, 1, 1, block, 1, 1, shared_bytes, stream, _words.addresses, 0
        )
        if status:
            raise _error(cu.cuLaunchKernel, status)

    def _load(self, launch: Launch) -> Any:
        kernel = launch.kernel
        library = _checked(cu.cuLibraryLoadData, kernel.compiled.cubin, None, None, 0, None, None, 0)
        handle = _checked(cu.cuLibraryGetKernel, library, kernel.entry.encode())
        if launch.dynamic_shared_bytes:
            attribute = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            most = self.target.max_shared_bytes - kernel.compiled.shared_bytes
            _checked(cu.cuKernelSetAttribute, attribute, most, handle, self._device)
        # The library stays loaded, since a CUDA graph may hold the kernel for longer than we do.
        return kernel.loaded.setdefault(self, cu.CUfunction(int(handle)))

    def upload(self, target: View, source: np.ndarray, stream: int) -> None:
        if self.is_capturing(stream):
            raise ValueError("A CUDA graph cannot capture a host array: copy it to the GPU beforehand.")
        with self._current():
            _checked(cu.cuMemcpyHtoDAsync, target.address, source.ctypes.data, source.nbytes, stream)
            # The driver has copied ordinary memory by now, but reads pinned memory only when its turn comes.
            if cu.cuMemHostGetFlags(source.ctypes.data)[0] == cu.CUresult.CUDA_SUCCESS:
                _checked(cu.cuStreamSynchronize, stream)

    def download(self, target: np.ndarray, source: View, stream: int) -> None:
        with self._current():
            _checked(cu.cuMemcpyDtoHAsync, target.ctypes.data, source.address, target.nbytes, stream)
            _checked(cu.cuStreamSynchronize, stream)

    def clear(self, view: View, stream: int) -> None:
        with self._current():
            _checked(cu.cuMemsetD8Async, view.address, 0, view.size * view.dtype.itemsize, stream)

    def order(self, earlier: int, later: int) -> None:
        with self._current():
            event = _checked(cu.cuEventCreate, cu.CUevent_flags.CU_EVENT_DISABLE_TIMING)
            _checked(cu.cuEventRecord, event, earlier)
            _checked(cu.cuStreamWaitEvent, later, event, 0)
            _checked(cu.cuEventDestroy, event)

    def is_capturing(self, stream: int) -> bool:
        with self._current():
            return bool(_checked(cu.cuStreamIsCapturing, stream))


@functools.cache
def real_gpu(ordinal: int) -> RealGpu:
    return RealGpu(ordinal)


def ordinal_of(address: int) -> int:
    """Returns the number of the GPU whose memory has this address."""
    attribute = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(_checked(cu.cuPointerGetAttribute, attribute, address))
