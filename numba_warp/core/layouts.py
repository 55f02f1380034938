"""Which thread of a group holds which element of a row."""

from __future__ import annotations

from typing import NamedTuple

from .errors import Misuse
from .groups import MAX_THREADS, WARP_SIZE, ceil_power_of_two, is_power_of_two

MAX_ITEMS = 128
MAX_SIZE = MAX_ITEMS * MAX_THREADS
_SMALL_BLOCK = 128
_WIDEST_BYTES = 16
# Narrow types load 8 bytes at a time: 16 are no quicker, and take more registers where a row is ragged.
_RUN_BY_ITEMSIZE = {1: 8, 2: 4, 4: 4, 8: 2}
_REGISTERS_A_BLOCK, _MOST_REGISTERS = 65536, 255


class Placement(NamedTuple):
    """Element `((warp * loads + load) * lanes + lane) * run + i` is item `load * run + i` of its thread.

    So a warp's loads are coalesced, and a run, a load and a warp are each a subtree of the row's tree.
    """

    size: int
    threads: int
    loads: int
    run: int

    @classmethod
    def choose(cls, size: int, threads: int | None, itemsize: int) -> Placement:
        if not 1 <= size <= MAX_SIZE:
            raise Misuse(f"size={size} must be from 1 to {MAX_SIZE}: loop over the pieces of a longer row")
        capacity = ceil_power_of_two(size)
        if threads is None:
            threads = _default_threads(capacity, itemsize)
        if not is_power_of_two(threads) or threads > MAX_THREADS:
            raise Misuse(f"threads={threads} must be a power of two from 1 to {MAX_THREADS}")
        items = max(capacity // threads, 1)
        if items > MAX_ITEMS:
            raise Misuse(
                f"size={size} gives each of threads={threads} more than {MAX_ITEMS} elements: "
                f"use threads={capacity // MAX_ITEMS} or more"
            )
        # A warp's lanes reduce all its loads at once, so it has no more of those than lanes.
        run = min(max(_RUN_BY_ITEMSIZE[itemsize], items // WARP_SIZE), items)
        return cls(size, threads, items // run, run)

    @property
    def items(self) -> int:
        return self.loads * self.run

    @property
    def capacity(self) -> int:
        return self.threads * self.items

    @property
    def blocked(self) -> Placement:
        """The same threads, each with one run of neighbours."""
        return self._replace(loads=1, run=self.items)

    @property
    def lanes(self) -> int:
        return min(self.threads, WARP_SIZE)

    @property
    def warps(self) -> int:
        return self.threads // self.lanes

    @property
    def block(self) -> int:
        return self.threads if self.warps > 1 else _SMALL_BLOCK

    @property
    def per_block(self) -> int:
        return self.block // self.threads

    @property
    def most_registers(self) -> int | None:
        """How many a thread may have if a block is to launch. None if the hardware's own limit does."""
        share = _REGISTERS_A_BLOCK // self.block
        return share if share < _MOST_REGISTERS else None

    @property
    def steps(self) -> list[int]:
        """How far each of a thread's items is from its first, in the row."""
        return [load * self.lanes * self.run + i for load in range(self.loads) for i in range(self.run)]

    def __str__(self) -> str:
        return f"Layout({self.size}, threads={self.threads}) in runs of {self.run}"


def _default_threads(capacity: int, itemsize: int) -> int:
    """Many items a thread spread the cost of a reduction; four threads' loads still fill whole sectors."""
    items = 16 if itemsize > 4 else 32
    return min(max(capacity // items, min(capacity * itemsize // _WIDEST_BYTES, 4), 1), MAX_THREADS)
