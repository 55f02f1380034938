"""Finds races on one shared array.

The array is divided into cells, and each remembers its recent accesses as stamps: a time and a thread. A new
access must be ordered after those that it conflicts with, which clocks.py decides from the barriers that the
threads have passed. So a race is found even if this schedule gave the right answer.

A cell keeps the write that gave it its value, and for each warp its two latest reads by different threads.
Many threads may write the same value, as when they all set a flag. Such a write counts as a read, and its
thread is kept as a co-writer: a later read need only be ordered after one of the writers.
"""

from __future__ import annotations

import numpy as np

from ..faults import Findings, Site
from ..geometry import WARP, lane_bits
from ..ptx.program import UNSIGNED, Values, all_true
from .clocks import SLOT_BITS, SLOT_MASK, Clocks, cells_touched
from .race_reports import ATOMIC_VERB, RaceReporter


class _Accessors:
    """Keeps for each cell and warp the latest access, and the latest access by a different thread."""

    def __init__(self, cells: int, warps: int) -> None:
        #: The time of the latest access to any cell.
        self.time = 0
        self.newest = np.zeros(cells, np.int64)
        self.stamps = np.zeros((cells, warps, 2), np.int64)

    def record(self, cells: Values, stamps: Values, own_warps: Values) -> None:
        self.time, self.newest[cells] = stamps.item(0) >> SLOT_BITS, stamps
        flat, warps = self.stamps.reshape(-1), self.stamps.shape[1]
        latest = 2 * (cells * warps + own_warps)
        before = flat[latest]
        flat[latest] = stamps
        winners = flat[latest]
        if (displaced := ((before ^ winners) & SLOT_MASK).nonzero()[0]).size:
            flat[latest[displaced] + 1] = before[displaced]
        if (losers := (stamps != winners).nonzero()[0][::-1]).size:
            flat[latest[losers] + 1] = stamps[losers]

    def refine(self, factor: int) -> None:
        self.newest, self.stamps = self.newest.repeat(factor), self.stamps.repeat(factor, axis=0)


class SharedHistory:
    """A cell is as wide as the narrowest access so far. A position is an index into all blocks' bytes."""

    def __init__(self, clocks: Clocks, findings: Findings, data: Values, cell_bytes: int) -> None:
        self.reporter = RaceReporter(clocks, findings, "shared")
        self.clocks, self.batch, self.data, self.cell_bytes = clocks, clocks.batch, data, cell_bytes
        #: The write that gave each cell its value.
        self.writer = np.zeros(data.size // cell_bytes, np.int64)
        #: The time of the latest write to any cell.
        self.written_at = 0
        #: The accesses of each kind. "plain" has the reads, and the writes that changed nothing.
        self.accessors: dict[str, _Accessors] = {}
        #: By cell and warp: the time of the first co-writer, and a mask of the lanes that are co-writers.
        self.cowriters: Values | None = None

    def access(self, kind: str, positions: Values, size: int, threads: Values, site: Site) -> None:
        """Checks and records a "plain" read, a "volatile" read or an "atomic" update."""
        verb = ATOMIC_VERB if kind == "atomic" else "reads"
        cells, threads, stamps = self._stamp(positions, size, threads, verb, site)
        if self.written_at >= self.clocks.all_clusters:
            self._require_value_seen(cells, threads)
        if kind != "volatile":
            self._require_after("plain" if kind == "atomic" else "atomic", cells, threads)
        self._record(kind, cells, threads, stamps)

    def write(self, positions: Values, values: Values, threads: Values, site: Site) -> None:
        """Checks a write and carries it out."""
        cells, threads, stamps = self._stamp(positions, values.itemsize, threads, "writes", site)
        memory = self.data.view(UNSIGNED[self.cell_bytes])
        values = np.ascontiguousarray(values).view(memory.dtype)
        self._require_after("atomic", cells, threads)
        changes = ((memory[cells] != values) | (self.writer[cells] == 0)).nonzero()[0]
        changed, changers = cells[changes], threads[changes]
        if self.written_at >= self.clocks.all_clusters:
            self._require(self.writer[changed], changers)
        self._require_after("plain", changed, changers)
        self._require_after("volatile", changed, changers)
        self.writer[changed], self.written_at = stamps[changes], self.clocks.now
        memory[cells] = values
        if (overwritten := (memory[cells] != values).nonzero()[0]).size:
            # NumPy keeps the last of several values for one element, here as it did in memory.
            self.writer[cells[overwritten]] = 0
            winners = np.flatnonzero(self.writer[cells] == 0)
            self.writer[cells[winners]] = stamps[winners]
            self._report(self.writer[cells[overwritten]], threads[overwritten])
        if (repeats := (self.writer[cells] != stamps).nonzero()[0]).size:
            self._record("plain", cells[repeats], threads[repeats], stamps[repeats])
            self._record_cowriters(cells[repeats], threads[repeats])

    def _stamp(
        self, positions: Values, size: int, threads: Values, verb: str, site: Site
    ) -> tuple[Values, ...]:
        """Returns the cells that an access touches, with the thread and the stamp for each."""
        if size < self.cell_bytes:
            self._refine(self.cell_bytes // size)
        cells, threads = cells_touched(positions, size, self.cell_bytes, threads)
        return cells, threads, (self.clocks.tick(verb, site) << SLOT_BITS) | self.batch.cluster_slot[threads]

    def _refine(self, factor: int) -> None:
        self.cell_bytes //= factor
        self.writer = self.writer.repeat(factor)
        for accessors in self.accessors.values():
            accessors.refine(factor)
        if self.cowriters is not None:
            self.cowriters = self.cowriters.repeat(factor, axis=0)

    def _record(self, kind: str, cells: Values, threads: Values, stamps: Values) -> None:
        if kind not in self.accessors:
            self.accessors[kind] = _Accessors(self.writer.size, self.batch.warps)
        self.accessors[kind].record(cells, stamps, self.batch.warp_in_block.take(threads))

    def _record_cowriters(self, cells: Values, threads: Values) -> None:
        if self.cowriters is None:
            self.cowriters = np.zeros((self.writer.size, self.batch.warps_per_cluster, 2), np.int64)
        warps = self.batch.cluster_slot[threads] // WARP
        stale = self.cowriters[cells, warps, 0] < (self.writer[cells] >> SLOT_BITS)
        self.cowriters[cells[stale], warps[stale]] = self.clocks.now, 0
        masks = 2 * (cells * self.batch.warps_per_cluster + warps) + 1
        np.bitwise_or.at(self.cowriters.reshape(-1), masks, lane_bits(threads).astype(np.int64))

    def _require_value_seen(self, cells: Values, threads: Values) -> None:
        """Reports a race unless each thread is ordered after some write of its cell's present value."""
        stamps = self.writer[cells]
        suspects = (~self.clocks.ordered(stamps, threads)).nonzero()[0]
        if suspects.size and self.cowriters is not None:
            suspects = suspects[~self._after_a_cowriter(self.cowriters, cells[suspects], threads[suspects])]
        if suspects.size:
            self._report(stamps[suspects], threads[suspects])

    def _after_a_cowriter(self, cowriters: Values, cells: Values, threads: Values) -> Values:
        times, lanes = cowriters[cells].transpose(2, 0, 1)
        lanes = np.where(times >= (self.writer[cells] >> SLOT_BITS)[:, None], lanes, 0)
        own_warp = self.batch.cluster_slot[threads] // WARP
        seen = (lanes[np.arange(cells.size), own_warp] & lane_bits(threads)) != 0
        for lane in range(WARP):
            rows, warps = np.nonzero((((lanes >> lane) & 1) == 1) & ~seen[:, None])
            stamps = (times[rows, warps] << SLOT_BITS) | (warps * WARP + lane)
            seen[rows[self.clocks.ordered(stamps, threads[rows])]] = True
        return seen

    def _require_after(self, kind: str, cells: Values, threads: Values) -> None:
        """Reports a race unless each thread is ordered after all accesses of that kind to its cell."""
        # Usually every block has passed a barrier since the latest access of that kind.
        if kind not in self.accessors or self.accessors[kind].time < self.clocks.all_clusters:
            return
        accessors = self.accessors[kind]
        recent = (accessors.newest[cells] >> SLOT_BITS) >= self.clocks.cluster[self.batch.cluster_of[threads]]
        if np.count_nonzero(recent):
            stamps = accessors.stamps[cells[recent]].reshape(-1, 2 * self.batch.warps)
            rows, columns = np.nonzero(stamps)
            self._require(stamps[rows, columns], threads[recent][rows])

    def _require(self, stamps: Values, threads: Values) -> None:
        ordered = self.clocks.ordered(stamps, threads)
        if not all_true(ordered):
            self._report(stamps[~ordered], threads[~ordered])

    def _report(self, stamps: Values, threads: Values) -> None:
        others = threads - self.batch.cluster_slot[threads] + (stamps & SLOT_MASK)
        self.reporter.report(stamps >> SLOT_BITS, others, threads, None)
