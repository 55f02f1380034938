"""The arrays that a kernel can address, one class for each way of storing them."""

from __future__ import annotations

import functools
import weakref

import numpy as np

from ..faults import Fault, Findings, Site
from ..geometry import WIDEST_ACCESS, Scope
from ..ptx.program import UNSIGNED, Values, broadcast, pick
from .clocks import Clocks
from .global_races import GlobalHistory
from .host_arrays import allocation_skew, byte_bounds, host_bytes, untyped
from .shared_races import SharedHistory
from .unwritten import UNWRITTEN, marks_of

# Shared and local memory start with junk on a GPU. Zeros would hide a missing initialisation.
JUNK = 0xCD


class Region:
    """An array that all threads share. An offset counts bytes from its lowest address."""

    def __init__(self, name: str, space: str, data: Values, size: int) -> None:
        self.name, self.space, self.data, self.size = name, space, data, size
        #: How far the lowest byte lies past an aligned address.
        self.skew = 0
        self.start = 0
        self.gap = "in a gap between its elements"
        #: For each byte, whether anything has written it; None if all count as written.
        self.marks: Values | None = None
        #: For global memory: its race detector, and the position there of the region's lowest byte.
        self.history: GlobalHistory | None = None
        self.history_offset = 0

    @functools.cached_property
    def host_address(self) -> int:
        return self.data.ctypes.data

    def name_at(self, offset: int) -> str:
        """Returns what a report calls the array that has this byte, or else the one that is nearest to it."""
        return self.name

    def holes(self, offsets: Values, size: int) -> Values | None:
        """Flags the accesses that fall in the gaps of a strided view. Returns None if it has no gaps."""
        return None

    def positions(self, offsets: Values, threads: Values) -> Values:
        """Returns indices into `data`. They differ from the offsets if each block or thread has a copy."""
        return offsets

    def host_addresses(self, offsets: Values, threads: Values) -> Values:
        """Returns where each thread's byte really is, which is the same through any view or block."""
        return broadcast(self.positions(offsets, threads), threads.size) + self.host_address

    def _elements(self, data: Values, positions: Values, size: int) -> tuple[Values, Values]:
        """Returns `data` viewed as elements of `size` bytes, and the indices in that view of `positions`."""
        if (first := -self.skew % size) or data.size % size:
            data = data[first : first + (data.size - first) // size * size]
        return data.view(UNSIGNED[size]), positions >> (size.bit_length() - 1)

    def load_marks(self, offsets: Values, size: int, threads: Values) -> Values | None:
        """Returns the marks of each element's bytes as one word, or None if all bytes are written."""
        if self.marks is None:
            return None
        elements, indices = self._elements(self.marks, self.positions(offsets, threads), size)
        return marks if np.count_nonzero(marks := elements[indices]) else None

    def store_marks(self, offsets: Values, size: int, threads: Values, marks: Values | int) -> None:
        if self.marks is not None:
            positions = broadcast(self.positions(offsets, threads), threads.size)
            elements, indices = self._elements(self.marks, positions, size)
            elements[indices] = marks

    def note_read(self, offsets: Values, size: int, threads: Values, site: Site, scope: Scope) -> None:
        """Checks a read of global memory for races. It takes a whole vector at once, for speed."""
        if self.history:
            self.history.read(self._begin_access(self.history, offsets, threads), size, threads, site, scope)

    def load(self, offsets: Values, size: int, threads: Values, site: Site, scope: Scope) -> Values:
        elements, indices = self._elements(self.data, self.positions(offsets, threads), size)
        return elements[indices]

    def store(self, offsets: Values, vector: list[Values], threads: Values, site: Site, scope: Scope) -> None:
        size = vector[0].itemsize
        elements, indices = self._for_writing(offsets, size, threads)

        def differs() -> Values:
            flags = (elements[index:][indices] != values for index, values in enumerate(vector))
            return functools.reduce(np.logical_or, flags)

        def commit() -> None:
            for index, values in enumerate(vector):
                elements[index:][indices] = values

        if self.history:
            positions = broadcast(self._begin_access(self.history, offsets, threads), threads.size)
            self.history.write(positions, size * len(vector), threads, site, scope, differs, commit)
        else:
            commit()

    def for_update(
        self, offsets: Values, size: int, threads: Values, site: Site, scope: Scope
    ) -> tuple[Values, Values]:
        """Checks an atomic for races. Returns the memory as elements, and each thread's index in it."""
        if self.history:
            positions = broadcast(self._begin_access(self.history, offsets, threads), threads.size)
            self.history.update(positions, size, threads, site, scope)
        return self._for_writing(offsets, size, threads)

    def _for_writing(self, offsets: Values, size: int, threads: Values) -> tuple[Values, Values]:
        if self.space == "const":
            raise Fault(threads[0], f"writes to {self.name}, which is read-only.")
        return self._elements(self.data, broadcast(self.positions(offsets, threads), threads.size), size)

    def _begin_access(self, history: GlobalHistory, offsets: Values, threads: Values) -> Values:
        """Returns positions in the history, which other arrays may share, and tells it this one's name."""
        region = weakref.proxy(self)  # A cycle would keep the history's memory after the launch.
        history.array_name = lambda thread: region.name_at(pick(offsets, threads == thread).item(0))
        return offsets + self.history_offset if self.history_offset else offsets


class HostArray(Region):
    """A caller's array, used in place so that overlapping arguments behave as they would on a GPU."""

    def __init__(self, name: str, array: Values, backups: list[tuple[Values, Values]]) -> None:
        low, high = byte_bounds(array)
        is_bytes = array.dtype == np.uint8 and array.strides == (1,)
        data = np.asarray(array) if is_bytes else host_bytes(low, high - low)
        super().__init__(name, "global", data, high - low)
        self.host_address = low
        self.array, self.backups, self.backed_up = array, backups, False
        self.first_element = 0 if array.flags.forc else array.ctypes.data - low
        self.skew = allocation_skew(array)
        self.chunk_bytes, self.gapped_axes = _layout(array)
        self.marks = marks_of(array)

    def holes(self, offsets: Values, size: int) -> Values | None:
        if not self.gapped_axes:
            return None
        for stride, length in self.gapped_axes:
            offsets = offsets - np.minimum(offsets // stride, length - 1) * stride
        return offsets + size > self.chunk_bytes

    def _for_writing(self, offsets: Values, size: int, threads: Values) -> tuple[Values, Values]:
        if not self.backed_up:
            if not self.array.flags.writeable:
                raise Fault(threads[0], f"writes to {self.name}, which is read-only.")
            self.backups.append((untyped(self.array), untyped(self.array).copy()))
            if self.marks is not None:
                self.backups.append((self.marks, self.marks.copy()))
            self.backed_up = True
        return super()._for_writing(offsets, size, threads)


def _layout(array: Values) -> tuple[int, list[tuple[int, int]]]:
    """Returns the size of an array's contiguous chunks, and the (stride, length) of the axes with gaps."""
    if array.flags.forc:
        return array.nbytes, []
    axes = sorted((abs(stride), length) for stride, length in zip(array.strides, array.shape, strict=True))
    chunk_bytes = extent = array.itemsize
    gapped: list[tuple[int, int]] = []
    for stride, length in axes:
        if length <= 1 or stride == 0:
            continue
        if stride <= chunk_bytes and not gapped:
            chunk_bytes += stride * (length - 1)
        elif stride < extent:
            return 0, []  # Interleaved axes: only the two ends are checked.
        else:
            gapped.insert(0, (stride, length))
        extent += stride * (length - 1)
    return chunk_bytes, gapped


class _Replicated(Region):
    """A region with a separate copy for each block or thread of a batch."""

    def __init__(self, name: str, space: str, size: int, copies: int) -> None:
        self.pitch = -(-size // WIDEST_ACCESS) * WIDEST_ACCESS
        super().__init__(name, space, np.full(copies * self.pitch, JUNK, np.uint8), size)
        self.marks = np.full(self.data.size, UNWRITTEN, np.uint8)


class LocalArray(_Replicated):
    """Local memory, of which each thread has its own copy."""

    def __init__(self, size: int, threads: int) -> None:
        super().__init__("the thread's local arrays", "local", size, threads)
        #: For each byte, the taint of an absent lane's value. It is allocated when the first is stored.
        self.taints: Values | None = None

    def positions(self, offsets: Values, threads: Values) -> Values:
        return threads * self.pitch + offsets

    def load_taint(self, offsets: Values, used: list[int], threads: Values) -> Values:
        assert self.taints is not None
        return self.taints[self.positions(offsets, threads)[:, None] + np.array(used, np.intp)].max(axis=1)

    def store_taint(self, offsets: Values, size: int, threads: Values, taint: Values) -> None:
        if self.taints is None and taint.any():
            self.taints = np.zeros(self.data.size, taint.dtype)
        if self.taints is not None:
            self.taints[self.positions(offsets, threads)[:, None] + np.arange(size)] = taint[:, None]


class SharedArray(_Replicated):
    """An array in shared memory, of which each block has its own copy."""

    def __init__(self, name: str, size: int, clocks: Clocks, findings: Findings) -> None:
        super().__init__(name, "shared", size, clocks.batch.blocks)
        self.clocks, self.findings = clocks, findings
        self.block_starts = clocks.batch.block_of * self.pitch
        self.shared_history: SharedHistory | None = None

    def positions(self, offsets: Values, threads: Values) -> Values:
        return self.block_starts.take(threads) + offsets

    def _races(self, size: int) -> SharedHistory:
        self.shared_history = self.shared_history or SharedHistory(
            self.clocks, self.findings, self.data, size
        )
        return self.shared_history

    def load(self, offsets: Values, size: int, threads: Values, site: Site, scope: Scope) -> Values:
        positions = self.positions(offsets, threads)
        self._races(size).access("volatile" if scope else "plain", positions, size, threads, site)
        elements, indices = self._elements(self.data, positions, size)
        return elements[indices]

    def store(self, offsets: Values, vector: list[Values], threads: Values, site: Site, scope: Scope) -> None:
        for index, values in enumerate(vector):
            place = offsets + index * values.itemsize if index else offsets
            if scope:
                elements, indices = self.for_update(place, values.itemsize, threads, site, scope)
                elements[indices] = values
            else:
                positions = self.positions(place, threads)
                self._races(values.itemsize).write(positions, broadcast(values, threads.size), threads, site)

    def for_update(
        self, offsets: Values, size: int, threads: Values, site: Site, scope: Scope
    ) -> tuple[Values, Values]:
        self._races(size).access("atomic", self.positions(offsets, threads), size, threads, site)
        return self._for_writing(offsets, size, threads)


class PeerArray(SharedArray):
    """A shared array at an address from `mapa`: the copy in the block with `rank` in the thread's cluster."""

    def __init__(self, original: SharedArray, rank: int) -> None:
        Region.__init__(self, original.name, "shared", original.data, original.size)
        self.original, self.rank = original, rank
        self.pitch, self.marks, self.clocks = original.pitch, original.marks, original.clocks

    def blocks(self, threads: Values) -> Values:
        batch = self.clocks.batch
        return batch.cluster_of[threads] * batch.launch.cluster_blocks + self.rank

    def positions(self, offsets: Values, threads: Values) -> Values:
        return self.blocks(threads) * self.pitch + offsets

    def _races(self, size: int) -> SharedHistory:
        return self.original._races(size)
