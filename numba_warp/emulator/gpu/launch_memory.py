"""The address space of a launch that can reach all of the emulated GPU's memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..faults import Findings
from ..memory.address_space import Memory, window_of
from ..memory.heap import Heap
from ..memory.regions import HostArray, Region
from ..ptx.program import Values, Variable
from .allocations import HEAP_WINDOW, Allocation, Allocations


class ArrayArgument(NamedTuple):
    name: str
    #: The device's address of the first element.
    address: int
    itemsize: int
    shape: Sequence[int]
    strides: Sequence[int]


class AllocationRegion(HostArray):
    """A whole allocation, of which several arguments may be views."""

    def __init__(
        self,
        name: str,
        allocation: Allocation,
        backups: list[tuple[Values, Values]],
        arguments: Callable[[], list[ArrayArgument]],
    ) -> None:
        super().__init__(name, allocation.data, backups)
        self.space, self.start, self.arguments = allocation.space, allocation.start, arguments

    def name_at(self, offset: int) -> str:
        distances = {
            argument.name: _distance(argument, self.start + offset)
            for argument in self.arguments()
            if window_of(argument.address) == window_of(self.start) and all(argument.shape)
        }
        nearest = [name for name, distance in distances.items() if distance == min(distances.values())]
        return f"the array {' or '.join(nearest)}" if nearest else self.name


def _distance(argument: ArrayArgument, address: int) -> int:
    """Returns how many bytes lie from an argument's elements to the address, which is 0 inside an element."""
    axes = list(zip(argument.strides, argument.shape, strict=True))
    rest = address - argument.address - sum(min(stride, 0) * (length - 1) for stride, length in axes)
    if rest < 0:
        return -rest
    for stride, length in sorted(((abs(stride), length) for stride, length in axes if stride), reverse=True):
        rest -= min(rest // stride, length - 1) * stride
    return max(rest - argument.itemsize + 1, 0)


class LaunchMemory(Memory):
    """Maps an allocation when the kernel first addresses it, so unused allocations cost nothing."""

    def __init__(
        self,
        findings: Findings,
        allocations: Allocations,
        allocation_of: Callable[[Variable], Allocation],
        names: dict[int, str],
        arrays: Callable[[], list[ArrayArgument]],
    ) -> None:
        super().__init__(findings)
        self.allocations, self.allocation_of, self.names = allocations, allocation_of, names
        self.arrays = arrays

    def region_at(self, window: int) -> Region | None:
        if window not in self.regions and (region := self._resident(window)):
            self.regions[window] = region
            if region.space == "global":
                self._watch(region)
        return self.regions.get(window)

    def _resident(self, window: int) -> Region | None:
        if window == HEAP_WINDOW:
            return self.allocations.heap
        if (allocation := self.allocations.by_window.get(window)) is None:
            return None
        return AllocationRegion(
            self.names.get(window, allocation.name), allocation, self.backups, self.arrays
        )

    def region_of(self, variable: Variable, depth: int = 0) -> Region:
        if variable.space in ("global", "const") and variable.size is not None:
            region = self.region_at(window_of(self.allocation_of(variable).start))
            assert region is not None
            self.variables[variable, 0] = region
        return super().region_of(variable, depth)

    @functools.cached_property
    def heap(self) -> Heap:
        self.region_at(HEAP_WINDOW)
        return self.allocations.heap

    @property
    def can_undo(self) -> bool:
        return HEAP_WINDOW not in self.regions
