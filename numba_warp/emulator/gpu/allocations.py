"""The emulated GPU's memory, which outlives a launch."""

from __future__ import annotations

import functools
import itertools
import threading
from dataclasses import dataclass

import numpy as np

from ...backends.driver import DriverError
from ..memory.address_space import WINDOW_BITS, window_of
from ..memory.heap import Heap
from ..memory.host_arrays import ALLOCATION_ALIGNMENT, host_bytes
from ..memory.regions import JUNK
from ..memory.unwritten import mark_unwritten
from ..ptx.program import Values

CAPACITY = 2 << 30
# Lower windows are left to local arrays and host addresses. Windows are used in rotation, so that a pointer
# to freed memory stays invalid.
_WINDOWS = range(1 << (16 + WINDOW_BITS), 1 << 63, 1 << WINDOW_BITS)
_MIDDLE = 1 << (WINDOW_BITS - 1)
HEAP_WINDOW = _WINDOWS.start - _WINDOWS.step


@dataclass(frozen=True)
class Allocation:
    name: str
    space: str
    start: int
    data: Values
    #: How much of the capacity it takes.
    charge: int


class Allocations:
    """The blocks of memory that the emulated driver has handed out, and their addresses."""

    def __init__(self) -> None:
        self.by_window: dict[int, Allocation] = {}
        self.used = 0
        # Pinned, mapped and managed memory, by its address on the host.
        self._on_host: dict[int, Allocation] = {}
        self._turns = itertools.count()
        # The garbage collector frees memory, and may do so in the middle of an allocation.
        self._lock = threading.RLock()

    @functools.cached_property
    def heap(self) -> Heap:
        heap = Heap()
        heap.start = HEAP_WINDOW + _MIDDLE
        return heap

    def allocate(self, size: int) -> int:
        with self._lock:
            self._require_room(size)
            data = np.full(size, JUNK, np.uint8)
            mark_unwritten(data)
            return self.add("a device array", "global", data, size).start

    def allocate_on_host(self, size: int) -> int:
        """Allocates pinned or managed memory. It counts as written, since the host's writes are invisible."""
        with self._lock:
            self._require_room(size)
            padded = np.zeros(size + ALLOCATION_ALIGNMENT, np.uint8)
            data = np.frombuffer(padded.data, np.uint8, size, -padded.ctypes.data % ALLOCATION_ALIGNMENT)
            return self._add_on_host(data.ctypes.data, data, size)

    def register(self, address: int, size: int) -> None:
        with self._lock:
            for low, other in list(self._on_host.items()):
                if low < address + size and address < low + other.data.size:
                    raise DriverError("HOST_MEMORY_ALREADY_REGISTERED", "part of it is pinned already")
            self._add_on_host(address, host_bytes(address, size), 0)

    def add(self, name: str, space: str, data: Values, charge: int = 0) -> Allocation:
        with self._lock:
            windows = (_WINDOWS[turn % len(_WINDOWS)] for turn in self._turns)
            window = next(window for window in windows if window not in self.by_window)
            self.by_window[window] = Allocation(name, space, window + _MIDDLE, data, charge)
            self.used += charge
            return self.by_window[window]

    def free(self, pointer: int) -> None:
        with self._lock:
            allocation = self._on_host.pop(pointer, None) or self.holding(pointer)
            del self.by_window[window_of(allocation.start)]
            self.used -= allocation.charge

    def on_device(self, address: int) -> int:
        """Translates a host address in mapped or managed memory to the device's. Others are unchanged."""
        for low, allocation in list(self._on_host.items()):
            if 0 <= address - low < allocation.data.size:
                return allocation.start + address - low
        return address

    def holding(self, pointer: int) -> Allocation:
        if (allocation := self.by_window.get(window_of(self.on_device(pointer)))) is None:
            raise DriverError("INVALID_VALUE", f"{pointer:#x} is not in the emulated GPU's memory")
        return allocation

    def bytes_at(self, pointer: int, size: int) -> Values:
        if not size:
            return np.empty(0, np.uint8)
        allocation = self.holding(pointer)
        offset, available = self.on_device(pointer) - allocation.start, allocation.data.size
        if not 0 <= offset <= available - size:
            raise DriverError(
                "INVALID_VALUE", f"{size} bytes at offset {offset} leave an allocation of {available}"
            )
        return allocation.data[offset : offset + size]

    def _add_on_host(self, address: int, data: Values, charge: int) -> int:
        self._on_host[address] = self.add("a mapped or managed array", "global", data, charge)
        return address

    def _require_room(self, size: int) -> None:
        if size > CAPACITY - self.used:
            raise DriverError(
                "OUT_OF_MEMORY",
                f"{size} bytes were asked for, and the emulated GPU has {CAPACITY - self.used} free of "
                f"{CAPACITY}",
            )
