"""Loads a shared library of host code, and calls the C functions that the headers in whole/ define."""

import ctypes
import functools
import tempfile
from collections.abc import Callable
from typing import Any

from .recipes import Binary

STORAGE_BYTES = 1 << 24  # More than CUB needs for any case, which it checks.


@functools.cache
def _load(image: bytes) -> ctypes.CDLL:
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(image)
        file.flush()
        return ctypes.CDLL(file.name)


def bind(binary: Binary, entry: str, stream: int, x: Any, *outputs: Any) -> Callable[[], None]:
    """Returns a call of a library function on torch tensors. Its temporary storage is allocated here."""
    function, storage = getattr(_load(binary.image), entry), x.new_empty(STORAGE_BYTES // x.element_size())
    arguments = [
        ctypes.c_void_p(storage.data_ptr()),
        ctypes.c_size_t(STORAGE_BYTES),
        ctypes.c_void_p(stream),
        ctypes.c_int(len(x)),
        *(ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, *outputs)),
    ]

    def launch(_kept_alive: object = (storage, x, outputs)) -> None:
        if status := function(*arguments):
            raise RuntimeError(f"{entry} gave CUDA error {status}")

    return launch
