"""`Device`: where one call on the host runs, and how its arrays get there and back."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import backends
from ..core.targets import Target
from ..translator.guards import Guards
from .dtypes import REAL, is_real, native
from .gpus import Gpu, built_for, ordinal_of, real_gpu
from .kernels import Launch, compiler_name
from .libraries import (
    Library,
    NumPy,
    device_library,
    host_array,
    is_tensor,
    numba_library,
    torch_library,
)
from .views import Shape, View

_HOST = NumPy()


class Device:
    """The GPU, the stream and the array library of one call, which it chooses from the call's `arrays`.

    The first array on a GPU decides. If there is none, the call runs on Numba's current GPU, or else on the
    emulator. With an `emulator`, it runs there in any case. Use it in a `with` statement.
    """

    def __init__(self, caller: str, arrays: Sequence[Any], emulator: Gpu | None = None) -> None:
        self.caller, self.stream, self._arrays = caller, 0, arrays
        self._other_streams: Iterable[int] = ()
        libraries = [(library, array) for array in arrays if (library := device_library(array))]
        #: Whether the caller's arrays are all on the host, so that the results go there too.
        self.is_for_host = not libraries
        if emulator is not None and libraries:
            raise TypeError(f"{caller}: the emulator takes arrays on the host: copy the device arrays there")
        if emulator is not None:
            self._library: Library = _HOST
            self.gpu: Gpu = emulator
            self._ordinal = 0
        elif libraries:
            self._join(libraries)
        else:
            self._choose_for_host()

    def _join(self, libraries: Sequence[tuple[Library, Any]]) -> None:
        """Chooses the GPU, the stream and the library from the arrays that are on a GPU."""
        emulated = _emulated_gpu()
        find_ordinal = ordinal_of if emulated is None else lambda address: 0
        places = [library.locate(array, find_ordinal) for library, array in libraries]
        self._library, _ = libraries[0]
        ordinal, self.stream = places[0]
        if ordinal is None or places.count(places[0]) < len(places):
            ordinal, *others = sorted({own for own, _ in places if own is not None}) or [0]
            if others:
                raise ValueError(
                    f"{self.caller}: the arrays are on two devices, GPU {ordinal} and GPU {others[0]}: "
                    "copy them to one"
                )
            self._other_streams = {stream for _, stream in places} - {self.stream}
        self._ordinal, self.gpu = ordinal, emulated or real_gpu(ordinal)

    def _choose_for_host(self) -> None:
        backend = backends.backend(compiler_name())
        backend.check_usable(self.caller)
        if backend.cuda.is_available():
            self._library, self._ordinal = (
                numba_library(compiler_name()),
                backend.cuda.current_context().device.id,
            )
            self.gpu = _emulated_gpu() or real_gpu(self._ordinal)
        else:
            from ..emulator.host.launch import announce_emulator
            from .emulated import Emulator

            announce_emulator()
            self._library, self._ordinal, self.gpu = _HOST, 0, Emulator(Target.parse("sm_90"))

    def __enter__(self) -> Device:
        for stream in self._other_streams:
            self.gpu.order(stream, self.stream)
        return self

    def __exit__(self, *error: object) -> None:
        for stream in self._other_streams:
            self.gpu.order(self.stream, stream)

    def describe(self, array: Any, allow_complex: bool = False) -> tuple[View, bool]:
        """Checks an array. Returns its view where it lies now, and whether that is on the host."""
        try:
            library = device_library(array)
            view = View.of_numpy(host_array(array)) if library is None else library.describe(array)
        except TypeError as error:
            raise TypeError(f"{self.caller}: {error}") from None
        if view.dtype not in REAL:
            if view.dtype == object and not view.shape:
                raise TypeError(
                    f"{self.caller}: an argument of type {type(array).__name__} is not an array or a number"
                )
            self._check_dtype(view.dtype, allow_complex)
        return view, library is None

    def _check_dtype(self, dtype: np.dtype[Any], allow_complex: bool) -> None:
        if is_real(dtype) or (allow_complex and native(dtype) in (np.complex64, np.complex128)):
            return
        if dtype.kind == "c" and not allow_complex:
            raise TypeError(
                f"{self.caller}: an array is complex: pass its real and imaginary parts separately"
            )
        raise TypeError(
            f"{self.caller}: an array holds {dtype}, and must hold bool or numbers of up to 64 bits"
        )

    def view(self, array: Any, allow_complex: bool = False) -> View:
        """Returns a view of an argument that the GPU can reach. A host array is copied there.

        A device array is left as it is, and so may not be `View.is_clean`.
        """
        view, is_on_host = self.describe(array, allow_complex)
        return self.from_host(view.owner) if is_on_host else view

    def from_host(self, array: np.ndarray) -> View:
        """Returns a clean view of a host array, which is a copy unless kernels can read it where it is."""
        if self.shares_host_memory and View.of_numpy(array).is_clean:
            return View.of_numpy(array)
        # A broadcast axis is copied once, and the other axes keep their order in memory.
        distinct = array[(..., *(slice(None if stride else 1) for stride in array.strides))]
        axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        dense = np.asarray(distinct.transpose(axes), native(array.dtype), order="C")
        copy = self.empty(dense.shape, dense.dtype)
        if dense.size:
            self.gpu.upload(copy, dense, self.stream)
        copy = copy.transposed(np.argsort(axes).tolist())
        strides = tuple(own if given else 0 for own, given in zip(copy.strides, array.strides, strict=True))
        return copy._replace(shape=array.shape, strides=strides)

    @property
    def shares_host_memory(self) -> bool:
        return self._library is _HOST

    def reaches(self, array: Any) -> bool:
        """Tells whether kernels work on an array itself, and not on a copy."""
        return self.reaches_view(*self.describe(array))

    def reaches_view(self, view: View, is_on_host: bool) -> bool:
        """Tells the same as `reaches`, from what `describe` has returned for the array."""
        return view.is_clean and (self.shares_host_memory or not is_on_host)

    def empty(self, shape: Shape, dtype: np.dtype[Any], order: str = "C") -> View:
        """Returns a new array. The library reuses its memory only after this stream's work on it."""
        return self._library.allocate(shape, dtype, order, self._ordinal, self.stream)

    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> View:
        view = self.empty(shape, dtype)
        if view.size:
            self.gpu.clear(view, self.stream)
        return view

    def launch(self, launch: Launch, views: Sequence[View], numbers: Sequence[int]) -> None:
        self.gpu.launch(launch, self.stream, views, numbers)

    def rely_on(self, guards: Guards) -> None:
        """Notes that the call's kernels are right only while the `guards` hold. Only `replay.py` needs it."""

    def read(self, view: View) -> np.ndarray:
        """Waits for an array that `empty` made, and returns it on the host."""
        if self.shares_host_memory:
            return view.owner
        array = np.empty(view.shape, view.dtype, "C" if view.has_order("C") else "F")
        if array.size:
            self.gpu.download(array, view, self.stream)
        return array

    def result(self, view: View) -> Any:
        """Returns an array that `empty` made, in the caller's library. A 0-d NumPy array becomes a scalar."""
        if not self.is_for_host:
            return view.owner
        array = self.read(view)
        return torch_library().from_numpy(array) if any(map(is_tensor, self._arrays)) else array[()]


def _emulated_gpu() -> Gpu | None:
    """Returns the GPU of `install_emulator`, if the program has called that."""
    installer = sys.modules.get("numba_warp.emulator.gpu.install")
    if installer is None or (target := installer.installed_target()) is None:
        return None
    from .emulated import GPU, EmulatedGpu

    return EmulatedGpu(built_for(target.major, target.minor), strict=GPU.strict)
