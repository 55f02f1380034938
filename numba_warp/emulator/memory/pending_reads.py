"""Holds the reads of global memory that the race detector has not yet stamped on their cells.

Stamping a read is costly, and matters only if its cell is written later. So reads wait here until a write
touches one of their cells, or until there are too many.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..ptx.program import Values

_MOST_ACCESSES = 1 << 22
# A read counts as at least this many accesses, which bounds the number of reads.
_LEAST_ACCESSES = 1 << 10
# How many of the latest reads a write is compared with, to see whether it updates what its threads read.
_COMPARED_READS = 4


class Read(NamedTuple):
    cells: Values
    #: The thread that read each cell.
    threads: Values
    #: The stamp that slot 0 of the batch would give the read.
    base: int
    is_plain: bool


class PendingReads:
    """The reads of one allocation that are waiting to be stamped."""

    def __init__(self) -> None:
        self._reads: list[Read] = []
        self._accesses = 0
        # A flag for each cell that one of the first `_flagged` reads touched.
        self._flags: Values | None = None
        self._flagged = 0

    def add(self, read: Read) -> bool:
        """Keeps a read, and returns whether it is now time to take them all."""
        self._reads.append(read)
        self._accesses += max(read.cells.size, _LEAST_ACCESSES)
        return self._accesses > _MOST_ACCESSES

    def take(self) -> list[Read]:
        reads, self._reads, self._accesses, self._flags, self._flagged = self._reads, [], 0, None, 0
        return reads

    def drop_own(self, cells: Values, threads: Values) -> None:
        """Forgets a read that the same threads now overwrite, as in `x[i] += 1`.

        Whatever races with the read also races with the write, as long as each cell has only one thread. That
        is cheap to see if the cells ascend, so other reads are kept.
        """
        for index in range(max(self._flagged, len(self._reads) - _COMPARED_READS), len(self._reads)):
            read = self._reads[index]
            if read.is_plain and _are_equal(read.cells, cells) and _are_equal(read.threads, threads):
                if not np.count_nonzero(cells[1:] <= cells[:-1]):
                    del self._reads[index]
                return

    def touch(self, cells: Values, cell_count: int) -> bool:
        """Returns whether any read touched one of `cells`, in an allocation of `cell_count` cells."""
        if not self._reads:
            return False
        if self._flags is None or self._flags.size != cell_count:
            self._flags, self._flagged = np.zeros(cell_count, bool), 0
        for read in self._reads[self._flagged :]:
            self._flags[read.cells] = True
        self._flagged = len(self._reads)
        return bool(np.count_nonzero(self._flags.take(cells)))


def _are_equal(first: Values, second: Values) -> bool:
    return first.size == second.size and first[0] == second[0] and not np.count_nonzero(first != second)
