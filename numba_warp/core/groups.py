"""Which threads take part in a collective, as far as that is known while compiling."""

from __future__ import annotations

from typing import NamedTuple

from .errors import Misuse

WARP_SIZE = 32
MAX_THREADS = 1024
ALL_LANES = 0xFFFFFFFF
WIDTHS = (1, 2, 4, 8, 16, 32)
MAX_SHARED_BYTES = 48 * 1024
#: The size of the widest load or store.
WIDEST_BYTES = 16
# A multiprocessor's registers lie in partitions that hold whole warps, and a thread gets them in granules.
_PARTITIONS, _PARTITION_REGISTERS, _GRANULE = 4, 16384, 8


def doubling(start: int, stop: int) -> list[int]:
    """Returns `start`, twice that, and so on, while they are below `stop`."""
    return [start << step for step in range(stop.bit_length()) if (start << step) < stop]


def ceil_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def is_power_of_two(number: int) -> bool:
    return number > 0 and (number & (number - 1)) == 0


def check_threads(threads: int) -> None:
    """Refuses a number of threads that is neither an even share of a warp nor some whole warps."""
    if not 0 < threads <= MAX_THREADS or (threads % WARP_SIZE and WARP_SIZE % threads):
        raise Misuse(
            f"threads={threads} must be a power of two up to 32, or a multiple of 32 up to {MAX_THREADS}"
        )


class Group(NamedTuple):
    """`threads` consecutive threads from rank `offset`. Those whose ranks agree modulo `stride` combine."""

    threads: int = WARP_SIZE
    stride: int = 1
    offset: int = 0
    #: The named barrier at which these threads meet, or None for the block's.
    barrier: int | None = None
    #: Whether the block is divided into several such groups.
    repeats: bool = False
    #: If false, this is a whole block whose size is known only at launch, and `threads` is an upper bound.
    is_exact: bool = True

    @classmethod
    def block(cls, threads: int | None) -> Group:
        return cls(threads or MAX_THREADS, is_exact=threads is not None)

    @property
    def size(self) -> int:
        """The number of threads whose values make one result."""
        return self.threads // self.stride

    @property
    def is_warp(self) -> bool:
        return self.threads == self.size == WARP_SIZE

    @property
    def distances(self) -> list[int]:
        return doubling(self.stride, self.threads)

    @property
    def pattern(self) -> int:
        """The mask of the lanes that combine with lane 0 of a warp."""
        return sum(1 << lane for lane in range(0, self.threads, self.stride))

    @property
    def slot_threads(self) -> int:
        """The number of consecutive threads that share one slot of scratch: a warp, or a longer stride."""
        return max(WARP_SIZE, self.stride)

    @property
    def slots(self) -> int:
        return ceil_power_of_two(-(-self.threads // self.slot_threads))

    @property
    def copies(self) -> int:
        return MAX_THREADS // self.threads if self.repeats else 1

    @property
    def crosses_warps(self) -> bool:
        return self.slots > 1


def warps_that_fit(registers: int) -> int:
    """Returns how many warps a multiprocessor holds if each thread has this many registers."""
    allocated = -(-max(registers, 1) // _GRANULE) * _GRANULE
    return _PARTITIONS * (_PARTITION_REGISTERS // (WARP_SIZE * allocated))


def registers_that_fit(warps: int) -> int:
    """Returns the most registers that each thread may have if a multiprocessor is to hold this many warps."""
    return _PARTITION_REGISTERS // (WARP_SIZE * -(-warps // _PARTITIONS)) // _GRANULE * _GRANULE
