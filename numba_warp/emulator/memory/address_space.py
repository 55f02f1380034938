"""The address space of a launch.

Every array lies in the middle of its own window, a huge aligned range of addresses. The high bits of an
address therefore say which array it was computed from, even when it is out of bounds, and generic addresses
need no conversion.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from ..faults import Fault, Findings, Site
from ..geometry import WIDEST_ACCESS, Batch
from ..ptx.program import DTYPES, Values, Variable, literal, pick
from .clocks import Clocks
from .global_races import GlobalHistory
from .heap import Heap
from .regions import HostArray, LocalArray, PeerArray, Region, SharedArray

WINDOW_BITS = 40
# Shared addresses must fit in 32 bits, so their windows subdivide window 0.
_SHARED_WINDOW_BITS = 20
_EVERYONE = slice(None)
_grid_ids = itertools.count(1)

#: The part of an access that falls in one region: the region, an index into the threads, and their offsets.
Part = tuple[Region, Any, Values]


def window_of(address: int) -> int:
    bits = WINDOW_BITS if address >> WINDOW_BITS else _SHARED_WINDOW_BITS
    return (address >> bits) << bits


def _any_bits(offsets: Values, start: int) -> int:
    """Returns a number whose lowest bits are those that are set in any of the addresses."""
    return int(np.bitwise_or.reduce(offsets + start if start % WIDEST_ACCESS else offsets))


def _windows(addresses: Values) -> Values:
    bits = np.where(addresses >> WINDOW_BITS, WINDOW_BITS, _SHARED_WINDOW_BITS)
    return (addresses >> bits) << bits


class Memory:
    """All the regions that one launch can address, with the backups that let it be undone."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.regions: dict[int, Region] = {}
        self.arguments: dict[tuple[Any, ...], HostArray] = {}
        self.variables: dict[tuple[Variable | None, int], Region] = {}
        self.backups: list[tuple[Values, Values]] = []
        self.peers: dict[tuple[SharedArray, int], PeerArray] = {}
        self.histories: list[GlobalHistory] = []
        self.batch: Batch
        self.clocks: Clocks
        #: The launch's `%gridid`.
        self.grid_id = 0
        #: The first grid call that used each workspace in this launch, by the workspace's host address.
        self.workspaces: dict[int, tuple[str, Site]] = {}

    def add_argument(self, name: str, array: Values) -> int:
        """Maps a caller's array into the address space, and returns the address of its first element."""
        key = (array.ctypes.data, array.shape, array.strides, array.itemsize, array.flags.writeable)
        if key not in self.arguments:
            self.arguments[key] = HostArray(name, array, self.backups)
            self._place(self.arguments[key])
        return self.arguments[key].start + self.arguments[key].first_element

    def undo(self) -> None:
        """Puts the caller's arrays back as they were."""
        for array, backup in reversed(self.backups):
            array[...] = backup

    @property
    def can_undo(self) -> bool:
        """Tells whether `undo` restores all that the launch has changed."""
        return True

    @contextlib.contextmanager
    def as_before(self) -> Iterator[None]:
        """Restores the arrays' original contents inside the `with` block, and the results after it."""
        results = [(array, array.copy()) for array, _ in self.backups]
        self.undo()
        try:
            yield
        finally:
            for array, result in results:
                array[...] = result

    def region_at(self, window: int) -> Region | None:
        return self.regions.get(window)

    def begin_batch(self, batch: Batch) -> None:
        if batch.first_block == 0:
            self.clocks, self.histories = Clocks(), []
            self.grid_id, self.workspaces = next(_grid_ids), {}
        for history in self.histories:
            history.end_batch()
        self.batch, self.peers = batch, {}
        self.clocks.begin_batch(batch)
        lasting = ("global", "const")
        self.regions = {key: region for key, region in self.regions.items() if region.space in lasting}
        self.variables = {key: region for key, region in self.variables.items() if region.space in lasting}
        if batch.first_block == 0:
            for regions in _overlapping(list(self.regions.values())):
                self._watch(*regions)

    def _watch(self, *regions: Region) -> None:
        """Starts to detect races on overlapping regions, which share a history. The lowest comes first."""
        if self.batch.launch.blocks * self.batch.launch.threads == 1:
            for region in regions:
                region.history = None
            return
        origin = regions[0].host_address - regions[0].skew
        size = max(region.host_address + region.size for region in regions) - origin
        self.histories.append(GlobalHistory(size, self.clocks, self.findings))
        for region in regions:
            region.history, region.history_offset = self.histories[-1], region.host_address - origin

    def note_inputs(self, parameters: list[Values], only_read: list[bool]) -> None:
        """Marks as inputs the arrays that the kernel cannot write through any parameter."""
        verdicts: dict[GlobalHistory, bool] = {}
        for word, is_input in zip(parameters, only_read, strict=True):
            window = window_of(word.item())
            if window >> WINDOW_BITS and (region := self.region_at(window)) and region.history:
                verdicts[region.history] = verdicts.get(region.history, True) and is_input
        for history, is_input in verdicts.items():
            history.is_input = is_input

    @functools.cached_property
    def heap(self) -> Heap:
        heap = Heap()
        self._place(heap)
        self._watch(heap)
        return heap

    def peer_array(self, array: SharedArray, rank: int) -> PeerArray:
        original = array.original if isinstance(array, PeerArray) else array
        if (original, rank) not in self.peers:
            self.peers[original, rank] = PeerArray(original, rank)
            self._place(self.peers[original, rank])
        return self.peers[original, rank]

    def region_of(self, variable: Variable, depth: int = 0) -> Region:
        # All dynamic shared arrays alias each other, and each level of a recursion has its own local arrays.
        key = (None if variable.size is None else variable, depth if variable.space == "local" else 0)
        if key not in self.variables:
            self.variables[key] = self._allocate(variable)
            self._place(self.variables[key])
            if variable.space == "global":
                self._watch(self.variables[key])
        return self.variables[key]

    def address_of(self, variable: Variable, depth: int) -> Values:
        return np.array([self.region_of(variable, depth).start], np.uint64)

    def _allocate(self, variable: Variable) -> Region:
        if variable.size is None:
            size = self.batch.launch.dynamic_shared_bytes
            return SharedArray("dynamic shared memory", size, self.clocks, self.findings)
        if variable.space == "shared":
            return SharedArray("a shared array", variable.size, self.clocks, self.findings)
        if variable.space == "local":
            return LocalArray(variable.size, self.batch.size)
        return Region(variable_name(variable), variable.space, initial_bytes(variable), variable.size)

    def _place(self, region: Region) -> None:
        bits = _SHARED_WINDOW_BITS if region.space == "shared" else WINDOW_BITS
        window = 1 << bits
        while window in self.regions:
            window += 1 << bits
        self.regions[window] = region
        region.start = window + (1 << (bits - 1)) + region.skew

    def locate(
        self,
        addresses: Values,
        size: int,
        threads: Values,
        space: str | None,
        verb: str,
        used: range | None = None,
        displacement: int = 0,
    ) -> list[Part]:
        """Sorts accesses of `size` bytes by region, having checked that each is aligned and in bounds.

        Each access is `displacement` bytes past its address. Only its `used` bytes need be in bounds.
        """
        parts, used = [], used or range(size)
        for chosen, low, high in self._by_window(addresses, displacement):
            region = self.region_at(window_of(low))
            some, accessors = pick(addresses, chosen), threads[chosen]
            if region is None or space not in (None, region.space):
                address = (int(some[0]) + displacement) % 2**64
                raise Fault(accessors[0], f"{verb} address {address:#x}, which is outside every array.")
            offsets = some - (region.start - displacement)
            if low + used.start < region.start or high + used.stop > region.start + region.size:
                outside = (offsets + used.start < 0) | (offsets + used.stop > region.size)
                _refuse(outside, offsets, accessors, f"{verb} outside {{}}", size, region)
            if (low if low == high else _any_bits(offsets, region.start)) & (size - 1):
                problem = f"{verb} a misaligned address in {{}}"
                _refuse(
                    ((offsets + region.start) & (size - 1)) != 0, offsets, accessors, problem, size, region
                )
            holes = region.holes(offsets + used.start if used.start else offsets, len(used))
            if holes is not None and holes.any():
                problem = f"{verb} outside {{}}, {region.gap}"
                _refuse(holes, offsets, accessors, problem, size, region)
            parts.append((region, chosen, offsets))
        return parts

    def regions_at(self, addresses: Values) -> Iterator[tuple[Region | None, Any]]:
        """Yields each region that the addresses were computed from, with the indices of its addresses."""
        for chosen, low, _ in self._by_window(addresses):
            yield self.region_at(window_of(low)), chosen

    def is_in_space(self, addresses: Values, space: str) -> Values:
        inside = np.zeros(addresses.size, bool)
        for region, chosen in self.regions_at(addresses):
            inside[chosen] = region is not None and region.space == space
        return inside

    def are_in_tables(self, addresses: Values) -> bool:
        """Tells whether all addresses are in the program's global variables, and none in an argument."""
        tables = [window_of(region.start) for region in self.variables.values() if region.space == "global"]
        return bool(np.isin(_windows(addresses), tables).all())

    def taint_local_arrays(self, threads: Values, taint: Values) -> None:
        for region in self.regions.values():
            if isinstance(region, LocalArray):
                region.store_taint(np.zeros(1, np.int64), region.size, threads, taint)

    def _by_window(self, addresses: Values, displacement: int = 0) -> list[tuple[Any, int, int]]:
        """Returns for each window the indices of the addresses in it, and their lowest and highest."""
        low = high = addresses.item(addresses.argmin()) + displacement
        if addresses.size > 1:
            high = addresses.item(addresses.argmax()) + displacement
        if window_of(low) == window_of(high):
            return [(_EVERYONE, low, high)]
        addresses = addresses + displacement
        windows = _windows(addresses)
        members = (np.flatnonzero(windows == window) for window in np.unique(windows))
        return [(chosen, int(addresses[chosen].min()), int(addresses[chosen].max())) for chosen in members]


def variable_name(variable: Variable) -> str:
    return "a constant array" if variable.space == "const" else "a global variable"


def initial_bytes(variable: Variable) -> Values:
    data = np.zeros(variable.size or 0, np.uint8)
    if variable.initializer:
        items = variable.initializer.replace("{", "").replace("}", "").split(",")
        values = np.concatenate([literal(item.strip(), variable.type) for item in items])
        data.view(DTYPES[variable.type])[: values.size] = values
    return data


def _overlapping(regions: list[Region]) -> list[list[Region]]:
    """Groups the global regions, so that equally aligned views of the same memory are together."""
    spans = [(region.host_address, region) for region in regions if region.space == "global"]
    groups: list[list[Region]] = []
    end = alignment = 0
    for low, region in sorted(spans, key=lambda span: span[0]):
        if low >= end or (low - region.skew) % WIDEST_ACCESS != alignment:
            groups.append([])
        groups[-1].append(region)
        end, alignment = max(end, low + region.size), (low - region.skew) % WIDEST_ACCESS
    return groups


def _refuse(
    bad: Values, offsets: Values, threads: Values, problem: str, size: int, region: Region
) -> NoReturn:
    """Raises a fault for the first bad access. The braces in `problem` stand for the array's name."""
    first = bad.argmax()
    problem = problem.format(region.name_at(offsets.item(first)))
    raise Fault(threads[first], f"{problem}: {size} bytes at offset {offsets[first]} of {region.size}.")
