"""Marks the bytes that nothing has written. An array's marks last as long as its memory, across launches."""

from __future__ import annotations

import weakref

import numpy as np

from ..ptx.program import Values
from .host_arrays import byte_bounds, owner_of

#: The marks that a byte can have. A copy of an unwritten byte is unwritten too.
WRITTEN, UNWRITTEN, COMPUTED_FROM_UNWRITTEN = range(3)

# By the identity of the array that owns the memory: its lowest address, and a mark for each byte.
_marks: dict[int, tuple[int, Values]] = {}


def mark_unwritten(array: Values) -> None:
    """Marks `array`, so that a kernel that uses an element before it is written gets a finding."""
    owner = owner_of(array)
    if id(owner) not in _marks:
        low, high = byte_bounds(owner)
        _marks[id(owner)] = low, np.zeros(high - low, np.uint8)
        weakref.finalize(owner, _marks.pop, id(owner), None)
    _set(array, UNWRITTEN)


def mark_written(array: Values) -> None:
    """Clears the marks after the host has written `array`, which the emulator cannot see for itself."""
    owner = owner_of(array)
    if array.flags.forc and array.nbytes == owner.nbytes:
        _marks.pop(id(owner), None)  # Memory without marks is cheaper to hold and to load from.
    else:
        _set(array, WRITTEN)


def copy_marks(target: Values, source: Values) -> None:
    """Copies the marks after the host has copied between two arrays of one shape and item size."""
    marks = _by_element(source)
    if marks is None or not marks.any():
        mark_written(target)
        return
    marks = marks.copy()
    mark_unwritten(target)
    _set(target, marks)


def marks_of(array: Values) -> Values | None:
    """Returns the marks from the array's lowest byte to its highest, or None if its allocation has none."""
    if not _marks or id(owner := owner_of(array)) not in _marks:
        return None
    origin, marks = _marks[id(owner)]
    if array is owner:
        return marks
    low, high = byte_bounds(array)
    return marks[low - origin : high - origin]


def _by_element(array: Values) -> Values | None:
    if (marks := marks_of(array)) is None or not array.size:
        return None
    first = array.ctypes.data - byte_bounds(array)[0]
    return np.ndarray((*array.shape, array.itemsize), np.uint8, marks.data, first, (*array.strides, 1))


def _set(array: Values, marks: Values | int) -> None:
    is_uniform = isinstance(marks, int) and array.flags.forc
    if (own := marks_of(array) if is_uniform else _by_element(array)) is not None:
        own[...] = marks
