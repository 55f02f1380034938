"""The arrays that a kernel can address, one class for each way of storing them."""

from __future__ import annotations

import ctypes

import numpy as np

from ..faults import Fault, Site
from ..ptx.program import UNSIGNED, Values, spread
from .clocks import Clocks
from .races import RaceDetector

_ALLOCATION_ALIGNMENT = 256
_WIDEST_ACCESS = 32
# Shared and local memory start with junk on a GPU. Zeros would hide a missing initialisation.
_JUNK = 0xCD


class Region:
    """Bytes that all threads see alike. Offsets count from the region's lowest byte."""

    def __init__(self, name: str, space: str, data: Values, size: int) -> None:
        self.name, self.space, self.data, self.size = name, space, data, size
        #: How far the lowest byte lies past an aligned address.
        self.skew = 0
        self.start = 0

    def holes(self, offsets: Values, size: int) -> Values | None:
        """Which accesses fall between the elements of a strided view; None if there are no gaps."""
        return None

    def positions(self, offsets: Values, threads: Values) -> Values:
        return offsets

    def elements(self, positions: Values, size: int) -> tuple[Values, Values]:
        """The memory as elements of `size` bytes, and the indices in it of `positions`."""
        first = -self.skew % size
        usable = (self.data.size - first) // size * size
        return self.data[first : first + usable].view(UNSIGNED[size]), positions >> size.bit_length() - 1

    def load(self, offsets: Values, size: int, threads: Values, site: Site, atomic: bool) -> Values:
        elements, indices = self.elements(self.positions(offsets, threads), size)
        return elements[indices]

    def store(self, offsets: Values, values: Values, threads: Values, site: Site, atomic: bool) -> None:
        elements, indices = self.for_update(offsets, values.itemsize, threads, site)
        elements[indices] = values

    def for_update(self, offsets: Values, size: int, threads: Values, site: Site) -> tuple[Values, Values]:
        """As `elements`, with an index for each thread, for a write or an atomic update."""
        if self.space == "const":
            raise Fault(threads[0], f"writes to {self.name}, which is read-only.")
        return self.elements(spread(self.positions(offsets, threads), threads.size), size)


class HostArray(Region):
    """A caller's array, used in place so that overlapping arguments behave as they would on a GPU."""

    def __init__(self, name: str, array: Values, backups: list[tuple[Values, Values]]) -> None:
        low, high = np.lib.array_utils.byte_bounds(array) if array.size else (array.ctypes.data,) * 2
        data = np.frombuffer(memoryview((ctypes.c_char * (high - low)).from_address(low)), np.uint8)
        super().__init__(name, "global", data, high - low)
        self.array, self.backups, self.backed_up = array, backups, False
        self.first_element = array.ctypes.data - low
        self.skew = allocation_skew(array)
        self.run, self.gapped_axes = _layout(array)

    def holes(self, offsets: Values, size: int) -> Values | None:
        if not self.gapped_axes:
            return None
        for stride, length in self.gapped_axes:
            offsets = offsets - np.minimum(offsets // stride, length - 1) * stride
        return offsets + size > self.run

    def for_update(self, offsets: Values, size: int, threads: Values, site: Site) -> tuple[Values, Values]:
        if not self.backed_up:
            if not self.array.flags.writeable:
                raise Fault(threads[0], f"writes to {self.name}, which is read-only.")
            raw = self.array.view(np.dtype((np.void, self.array.itemsize)))
            self.backups.append((raw, raw.copy()))
            self.backed_up = True
        return super().for_update(offsets, size, threads, site)


def allocation_skew(array: Values) -> int:
    """How far past an aligned address the lowest byte would lie, if a GPU held the array that it views."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    low = np.lib.array_utils.byte_bounds(array)[0] if array.size else array.ctypes.data
    return (low - owner.ctypes.data) % _ALLOCATION_ALIGNMENT


def _layout(array: Values) -> tuple[int, list[tuple[int, int]]]:
    """The bytes in each unbroken run of elements, and the (stride, length) that repeat it, largest first."""
    axes = sorted((abs(stride), length) for stride, length in zip(array.strides, array.shape, strict=True))
    run = extent = array.itemsize
    gapped: list[tuple[int, int]] = []
    for stride, length in axes:
        if length <= 1 or stride == 0:
            continue
        if stride <= run and not gapped:
            run += stride * (length - 1)
        elif stride < extent:
            return 0, []  # Interleaved axes: only the two ends are checked.
        else:
            gapped.insert(0, (stride, length))
        extent += stride * (length - 1)
    return run, gapped


class _Replicated(Region):
    """One copy for each block or thread of a batch."""

    def __init__(self, name: str, space: str, size: int, copies: int) -> None:
        self.pitch = -(-size // _WIDEST_ACCESS) * _WIDEST_ACCESS
        super().__init__(name, space, np.full(copies * self.pitch, _JUNK, np.uint8), size)


class LocalArray(_Replicated):
    def __init__(self, size: int, threads: int) -> None:
        super().__init__("the thread's local arrays", "local", size, threads)
        #: For each byte, the bad shuffle that it came from; made when the first such value is stored.
        self.taints: Values | None = None

    def positions(self, offsets: Values, threads: Values) -> Values:
        return threads * self.pitch + offsets

    def load_taint(self, offsets: Values, used: list[int], threads: Values) -> Values | int:
        if self.taints is None:
            return 0
        return self.taints[self.positions(offsets, threads)[:, None] + np.array(used, np.intp)].max(axis=1)

    def store_taint(self, offsets: Values, size: int, threads: Values, taint: Values) -> None:
        if self.taints is None and taint.any():
            self.taints = np.zeros(self.data.size, taint.dtype)
        if self.taints is not None:
            self.taints[self.positions(offsets, threads)[:, None] + np.arange(size)] = taint[:, None]


class SharedArray(_Replicated):
    def __init__(self, name: str, size: int, clocks: Clocks) -> None:
        super().__init__(name, "shared", size, clocks.batch.blocks)
        self.clocks = clocks
        self.detector: RaceDetector | None = None

    def positions(self, offsets: Values, threads: Values) -> Values:
        return self.clocks.batch.block_of[threads] * self.pitch + offsets

    def _races(self, size: int) -> RaceDetector:
        self.detector = self.detector or RaceDetector(self.clocks, self.data, size)
        return self.detector

    def load(self, offsets: Values, size: int, threads: Values, site: Site, atomic: bool) -> Values:
        positions = self.positions(offsets, threads)
        if atomic:
            self._races(size).atomic(positions, size, threads, site, writes=False)
        else:
            self._races(size).read(positions, size, threads, site)
        elements, indices = self.elements(positions, size)
        return elements[indices]

    def store(self, offsets: Values, values: Values, threads: Values, site: Site, atomic: bool) -> None:
        if atomic:
            super().store(offsets, values, threads, site, atomic)
        else:
            positions = self.positions(offsets, threads)
            self._races(values.itemsize).write(positions, spread(values, threads.size), threads, site)

    def for_update(self, offsets: Values, size: int, threads: Values, site: Site) -> tuple[Values, Values]:
        self._races(size).atomic(self.positions(offsets, threads), size, threads, site, writes=True)
        return super().for_update(offsets, size, threads, site)
