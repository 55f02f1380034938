"""Which thread of a group holds which element of a row."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

from .groups import WARP_SIZE, registers_that_fit

SMALL_BLOCK = 128
_MOST_REGISTERS = 255

#: An int, or an integer register that is not negative.
Index = TypeVar("Index", bound=Any)


class Placement(NamedTuple):
    """Says where each element of a row lives: which thread holds it, and as which of its items.

    A run is `run` consecutive elements in one thread, and a load is one run from each lane of a warp. Element
    `((warp * loads + load) * lanes + lane) * run + i` is item `load * run + i` of its thread. So loads are
    coalesced, and a run, a load and a warp are each a subtree of the row's pairwise tree. A cluster's warps
    are numbered through all its `blocks`, which have `threads` threads each.

    The number of warps, and so the `capacity`, need not be a power of two. All the other counts are.
    """

    size: int
    threads: int
    loads: int
    run: int
    blocks: int = 1

    @property
    def items(self) -> int:
        return self.loads * self.run

    @property
    def capacity(self) -> int:
        """How many elements the group's registers have room for. It is at least `size`."""
        return self.blocks * self.threads * self.items

    @property
    def index_bits(self) -> int:
        """How many bits the index of an item needs."""
        return (self.capacity - 1).bit_length()

    @property
    def blocked(self) -> Placement:
        """The placement in which the same threads each hold a single run."""
        return self._replace(loads=1, run=self.items)

    @property
    def lanes(self) -> int:
        return min(self.threads, WARP_SIZE)

    @property
    def warps(self) -> int:
        """How many warps the group has in one block."""
        return self.threads // self.lanes

    @property
    def per_warp(self) -> int:
        """How many consecutive elements each warp holds."""
        return self.lanes * self.items

    @property
    def block_threads(self) -> int:
        return self.threads if self.warps > 1 else SMALL_BLOCK

    @property
    def per_block(self) -> int:
        """How many groups a block has."""
        return self.block_threads // self.threads

    @property
    def most_registers(self) -> int | None:
        """The most registers a thread may use if a block is to launch, or None if any number will do."""
        share = registers_that_fit(self.block_threads // WARP_SIZE)
        return share if share < _MOST_REGISTERS else None

    @property
    def steps(self) -> list[int]:
        """The `step` of each of a thread's items."""
        return [self.step(item) for item in range(self.items)]

    def step(self, item: Index) -> Index:
        """Returns how far a thread's item number `item` lies from its first item, in the row."""
        return item // self.run * (self.run * self.lanes) + item % self.run

    def first(self, warp: Index, lane: Index | int = 0) -> Index:
        """Returns the index of the first element that a thread holds."""
        return warp * (WARP_SIZE * self.items) + lane * self.run

    def blocked_first(self, rank: Index) -> Index:
        """Returns the index of the first element that thread `rank` holds in the `blocked` placement."""
        return rank * self.items

    def run_of(self, index: Index) -> Index:
        """Returns the number of the run that element `index` is in. Lane `number % lanes` holds that run."""
        return index // self.run

    def rank_of(self, index: Index) -> Index:
        """Returns the rank of the thread that holds element `index`."""
        return index // self.per_warp * WARP_SIZE + self.run_of(index) % self.lanes

    def item_of(self, index: Index) -> Index:
        """Returns which of its thread's items element `index` is."""
        return index // (self.run * self.lanes) % self.loads * self.run + index % self.run

    def foreign_bits(self, distance: Index) -> Index:
        """Returns 0 if one of a thread's own runs starts `distance` elements after its first item."""
        return distance & ~self.step(self.items - self.run)

    def __str__(self) -> str:
        cluster = f", blocks={self.blocks}" if self.blocks > 1 else ""
        return f"Layout({self.size}, threads={self.threads}{cluster}) in runs of {self.run}"
