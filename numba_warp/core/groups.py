"""Which threads take part in a collective, as far as that is known while compiling."""

from __future__ import annotations

from typing import NamedTuple

WARP_SIZE = 32
MAX_THREADS = 1024
ALL_LANES = 0xFFFFFFFF
WIDTHS = (1, 2, 4, 8, 16, 32)
MAX_SHARED_BYTES = 48 * 1024


def doubling(start: int, stop: int) -> list[int]:
    """`start`, twice that and so on, below `stop`."""
    return [start << step for step in range(stop.bit_length()) if start << step < stop]


def ceil_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


class Group(NamedTuple):
    """Lanes of an aligned run of `width` that are equal modulo `stride`."""

    width: int = WARP_SIZE
    stride: int = 1

    @property
    def size(self) -> int:
        return self.width // self.stride

    @property
    def is_warp(self) -> bool:
        return self.size == WARP_SIZE

    @property
    def distances(self) -> list[int]:
        return doubling(self.stride, self.width)

    @property
    def pattern(self) -> int:
        """The lanes of lane 0's group, as a mask."""
        return sum(1 << lane for lane in range(0, self.width, self.stride))


class Span(NamedTuple):
    """Threads that reduce together across warps. `threads=None` is the block, sized at run time."""

    threads: int | None
    stride: int = 1
    offset: int = 0
    barrier: int | None = None
    repeats: bool = False  # the block is cut into several spans

    @property
    def capacity(self) -> int:
        return self.threads or MAX_THREADS

    @property
    def row(self) -> int:
        """How many consecutive threads fill one row of scratch slots."""
        return max(WARP_SIZE, self.stride)

    @property
    def rows(self) -> int:
        return ceil_power_of_two(-(-self.capacity // self.row))

    @property
    def copies(self) -> int:
        return MAX_THREADS // self.capacity if self.repeats else 1

    @property
    def crosses_warps(self) -> bool:
        return self.rows > 1
