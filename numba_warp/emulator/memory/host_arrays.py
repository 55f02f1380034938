"""NumPy arrays as ranges of the host's bytes."""

from __future__ import annotations

import ctypes

import numpy as np

from ..ptx.program import Values

#: What the driver promises.
ALLOCATION_ALIGNMENT = 256


def owner_of(array: Values) -> Values:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def byte_bounds(array: Values) -> tuple[int, int]:
    return np.lib.array_utils.byte_bounds(array) if array.size else (array.ctypes.data,) * 2


def allocation_skew(array: Values) -> int:
    """How far past an aligned address the lowest byte would lie, if a GPU held the array that it views."""
    skew = (byte_bounds(array)[0] - owner_of(array).ctypes.data) % ALLOCATION_ALIGNMENT
    # A view may start at any byte of a buffer. Numba's copy of it has aligned elements, so ours has too.
    return skew - skew % array.dtype.alignment


def host_bytes(address: int, size: int) -> Values:
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


def untyped(array: Values) -> Values:
    """A view whose copies keep every bit, a record's padding included."""
    return array.view(np.dtype((np.void, array.itemsize)))
