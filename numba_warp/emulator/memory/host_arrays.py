"""NumPy arrays as ranges of the host's bytes."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from ..ptx.program import Values

#: The alignment that the CUDA driver guarantees.
ALLOCATION_ALIGNMENT = 256


def owner_of(array: Values) -> Values:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def byte_bounds(array: Values) -> tuple[int, int]:
    if array.flags.forc:  # Every empty array is contiguous.
        low = array.ctypes.data
        return low, low + array.nbytes
    return np.lib.array_utils.byte_bounds(array)


def allocation_skew(array: Values) -> int:
    """Returns how far the lowest byte would be past an aligned address, if its base array were on a GPU."""
    if array.base is None:
        return 0
    skew = (byte_bounds(array)[0] - owner_of(array).ctypes.data) % ALLOCATION_ALIGNMENT
    # A view may start at any byte of a buffer, but Numba's copy of it has aligned elements.
    return skew - skew % array.dtype.alignment


def host_bytes(address: int, size: int) -> Values:
    if not size:
        return np.empty(0, np.uint8)
    interface = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def untyped(array: Values) -> Values:
    """Returns a view as raw bytes, so that copying it keeps every bit, including a record's padding."""
    return array if array.dtype == np.uint8 else array.view(np.dtype((np.void, array.itemsize)))
