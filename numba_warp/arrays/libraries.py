"""The array libraries: how each describes an array, names its stream, and allocates a result.

None of them is imported here. If a call is given a tensor, the program has imported torch already.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from .. import backends
from .dtypes import EXTRA_FLOATS, dtype_named, torch_as_name
from .kernels import compiler_name
from .views import Shape, View, dense_strides


class Library(Protocol):
    """What the host's calls need of an array library."""

    def describe(self, array: Any) -> View:
        """Returns the view of one of the library's arrays on a GPU."""

    def locate(self, array: Any, ordinal_of: Callable[[int], int]) -> tuple[int | None, int]:
        """Returns the number of the array's GPU, if it has one, and the stream to use it on."""

    def allocate(self, shape: Shape, dtype: np.dtype[Any], order: str, ordinal: int, stream: int) -> View:
        """Returns a new array in the order "C" or "F", for use on `stream`."""


class Torch:
    def __init__(self) -> None:
        self._torch = sys.modules["torch"]
        self._dtypes: dict[Any, np.dtype[Any]] = {}

    def dtype_of(self, tensor: Any) -> np.dtype[Any]:
        if (dtype := self._dtypes.get(tensor.dtype)) is None:
            try:
                dtype = dtype_named(torch_as_name(tensor.dtype))
            except TypeError:
                raise TypeError(
                    f"a tensor of {tensor.dtype} is not supported: convert it with .to()"
                ) from None
            self._dtypes[tensor.dtype] = dtype
        return dtype

    @functools.cache  # noqa: B019 (there is one instance)
    def _own_dtype(self, dtype: np.dtype[Any]) -> Any:
        return getattr(self._torch, dtype.name)

    def _checked(self, tensor: Any) -> Any:
        if tensor.requires_grad and self._torch.is_grad_enabled():
            raise TypeError(
                "a tensor requires a gradient, which this call cannot give: pass tensor.detach(), "
                "or make the call inside a torch.autograd.Function"
            )
        if tensor.layout != self._torch.strided:
            raise TypeError(f"a tensor has the layout {tensor.layout}: pass tensor.to_dense()")
        # torch may note that a tensor is negated or conjugated, and leave its memory as it was.
        return tensor.resolve_conj().resolve_neg() if tensor.is_neg() or tensor.is_conj() else tensor

    def describe(self, array: Any) -> View:
        tensor = self._checked(array)
        dtype = self.dtype_of(tensor)
        size = dtype.itemsize
        strides = tuple([stride * size for stride in tensor.stride()])
        return View(tensor, tensor.data_ptr(), dtype, tuple(tensor.shape), strides)

    def locate(self, array: Any, ordinal_of: Callable[[int], int]) -> tuple[int | None, int]:
        ordinal = array.get_device()
        return ordinal, self.stream_of(ordinal)

    @staticmethod
    def stream_of(ordinal: int) -> int:
        return sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal)

    def allocator(self, like: Any) -> Callable[[], Any]:
        """Returns a function that allocates a tensor with the shape, strides, type and device of `like`."""
        form = tuple(like.shape), like.stride()
        return functools.partial(self._torch.empty_strided, *form, dtype=like.dtype, device=like.device)

    def allocate(self, shape: Shape, dtype: np.dtype[Any], order: str, ordinal: int, stream: int) -> View:
        steps, strides = _strides(shape, dtype.itemsize, order)
        tensor = self._torch.empty_strided(shape, steps, dtype=self._own_dtype(dtype), device=_gpu(ordinal))
        return View(tensor, tensor.data_ptr(), dtype, shape, strides)

    def to_numpy(self, tensor: Any) -> np.ndarray:
        """Returns an array that shares the memory of a CPU tensor."""
        tensor, dtype = self._checked(tensor).detach(), self.dtype_of(tensor)
        bits = EXTRA_FLOATS.get(dtype.name)
        return tensor.view(getattr(self._torch, bits)).numpy().view(dtype) if bits else tensor.numpy()

    def from_numpy(self, array: np.ndarray) -> Any:
        bits = EXTRA_FLOATS.get(array.dtype.name, array.dtype)
        return self._torch.from_numpy(array.view(bits)).view(self._own_dtype(array.dtype))

    def note_written(self, tensor: Any) -> None:
        """Lets autograd notice if it had saved the tensor's old values."""
        if not tensor.is_inference():
            self._torch.autograd.graph.increment_version(tensor)


@functools.cache
def _gpu(ordinal: int) -> Any:
    return sys.modules["torch"].device("cuda", ordinal)


@functools.lru_cache(maxsize=1024)
def _strides(shape: Shape, itemsize: int, order: str) -> tuple[Shape, Shape]:
    """Returns the strides of a new array, in elements and in bytes."""
    return dense_strides(shape, 1, order), dense_strides(shape, itemsize, order)


class CuPy:
    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]

    def describe(self, array: Any) -> View:
        return View(array, array.data.ptr, array.dtype, array.shape, array.strides)

    def locate(self, array: Any, ordinal_of: Callable[[int], int]) -> tuple[int | None, int]:
        ordinal = array.device.id
        return ordinal, self._cupy.cuda.get_current_stream(ordinal).ptr

    def allocate(self, shape: Shape, dtype: np.dtype[Any], order: str, ordinal: int, stream: int) -> View:
        with self._cupy.cuda.Device(ordinal):
            return self.describe(self._cupy.empty(shape, dtype, order))


class Numba:
    """Numba's device arrays, and any others that have `__cuda_array_interface__`."""

    def __init__(self, compiler: str) -> None:
        self.cuda = backends.backend(compiler).cuda

    def describe(self, array: Any) -> View:
        interface = array.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise TypeError("a device array has a mask, which a kernel would ignore: fill it first")
        # The interface has no name for bfloat16, and Numba leaves out the strides of a broadcast array.
        own_dtype, is_numbas = getattr(array, "dtype", None), getattr(array, "__cuda_ndarray__", False)
        dtype = own_dtype if isinstance(own_dtype, np.dtype) else np.dtype(interface["typestr"])
        shape, strides = tuple(interface["shape"]), array.strides if is_numbas else interface.get("strides")
        strides = dense_strides(shape, dtype.itemsize) if strides is None else tuple(map(int, strides))
        return View(array, interface["data"][0] or 0, dtype, shape, strides)

    def locate(self, array: Any, ordinal_of: Callable[[int], int]) -> tuple[int | None, int]:
        interface = array.__cuda_array_interface__
        address, _ = interface["data"]
        return ordinal_of(address) if address else None, interface.get("stream") or 0

    def allocate(self, shape: Shape, dtype: np.dtype[Any], order: str, ordinal: int, stream: int) -> View:
        with self.cuda.gpus[ordinal]:
            own = self.cuda.external_stream(stream) if stream else 0
            return self.describe(self.cuda.device_array(shape, dtype, order=order, stream=own))


class NumPy:
    """The host's arrays, which are the device's too where kernels run on the emulator."""

    def describe(self, array: Any) -> View:
        return View.of_numpy(array)

    def locate(self, array: Any, ordinal_of: Callable[[int], int]) -> tuple[int | None, int]:
        return None, 0

    def allocate(self, shape: Shape, dtype: np.dtype[Any], order: str, ordinal: int, stream: int) -> View:
        return View.of_numpy(np.empty(shape, dtype, "F" if order == "F" else "C"))


torch_library = functools.cache(Torch)
cupy_library = functools.cache(CuPy)
numba_library = functools.cache(Numba)


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def device_library(value: Any) -> Library | None:
    """Returns the library of an array on a GPU, and None for any other value."""
    if is_tensor(value):
        return torch_library() if value.is_cuda else None
    if not hasattr(value, "__cuda_array_interface__"):
        return None
    if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
        return cupy_library()
    return numba_library("mlir" if type(value).__module__.startswith("numba_cuda_mlir.") else compiler_name())


def is_writable(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return array.flags.writeable
    return is_tensor(array) or not array.__cuda_array_interface__["data"][1]


def host_array(value: Any) -> np.ndarray:
    """Returns anything that is not on a GPU as a NumPy array, which shares its memory if it can."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("an array is masked, and a kernel would ignore the mask: pass array.filled(value)")
    return torch_library().to_numpy(value) if is_tensor(value) else np.asarray(value)
