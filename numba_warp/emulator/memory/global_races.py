"""Finds races on one allocation of global memory, between any two threads of a launch.

Memory is divided into cells. Each remembers three accesses: the write that gave it its value, the latest
read, and a read by another thread. A read must be ordered after that write, and a write that changes the
value must be ordered after all three; clocks.py answers those questions. Two strong (atomic, volatile or
relaxed) accesses do not race if their scopes include both threads. Forgetting the other reads can hide a
race, but never invents one.

An access is stored as a 64-bit stamp. From the highest bits down, it holds the time, the thread's number in
the launch, the flag `_REPEATED`, and the access's scope. 0 means no access.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..faults import Findings, Site
from ..geometry import WIDEST_ACCESS, Scope
from ..ptx.program import Values, broadcast
from .clocks import Clocks, cells_touched
from .pending_reads import PendingReads, Read
from .race_reports import ATOMIC_VERB, RaceReporter

_SCOPE_MASK = 3
#: Set in a write's stamp when other threads have since written the same value.
_REPEATED = 4
_FLAG_BITS = 3
_MOST_THREAD_BITS = 36
# An allocation this large gets cells only for the pages that are touched.
_SPARSE_BYTES = 1 << 28
_PAGE_BITS = 12
_WRITER, _READER, _OTHER_READER = range(3)


class GlobalHistory:
    """A cell is as wide as the narrowest access so far. A position counts bytes from an aligned address."""

    def __init__(self, size: int, clocks: Clocks, findings: Findings) -> None:
        self.clocks, self.reporter = clocks, RaceReporter(clocks, findings, "global")
        #: Gives the name of the array through which a thread makes the present access.
        self.array_name: Callable[[int], str] | None = None
        self.pages: dict[int, int] | None = {} if size > _SPARSE_BYTES else None
        self.size = size + -size % WIDEST_ACCESS if self.pages is None else 0
        self.cell_bytes = WIDEST_ACCESS
        #: Whether the kernel is known not to write here, so that no read can be in a race.
        self.is_input = False
        #: For the writer, the reader and the other reader: a stamp for each cell, allocated on first use.
        self.stamps: dict[int, Values] = {}
        self.pending = PendingReads()
        #: The narrowest scope of any write so far.
        self.narrowest_write = Scope.GRID
        #: For each cluster of the batch, when it last wrote a value that was there already.
        self.repeated_at: Values | None = None
        batch = clocks.batch
        bits = min((batch.launch.blocks * batch.slots_per_block).bit_length(), _MOST_THREAD_BITS)
        self.time_shift, self.thread_mask = bits + _FLAG_BITS, (1 << bits) - 1

    def end_batch(self) -> None:
        self._record_pending()
        self.repeated_at = None

    def read(self, positions: Values, size: int, threads: Values, site: Site, scope: Scope) -> None:
        if self.is_input and _WRITER not in self.stamps:
            return
        base = self._base("reads", site, scope)
        is_one_address = positions.size < threads.size
        if is_one_address and _WRITER in self.stamps:
            self._check_read(*self._cells(broadcast(positions, threads.size), size, threads), scope)
        if is_one_address:  # Only the first and the last reader are kept.
            positions, threads = positions.repeat(2), threads[[0, -1]]
        cells, threads = self._cells(positions, size, threads)
        if not is_one_address and _WRITER in self.stamps:
            self._check_read(cells, threads, scope)
        if self.pending.add(Read(cells, threads, base, not scope)):
            self._record_pending()

    def _check_read(self, cells: Values, threads: Values, scope: Scope) -> None:
        if min(scope, self.narrowest_write) < Scope.GRID:
            self._require_after(self.stamps[_WRITER].take(cells), cells, threads, scope, reading=True)

    def update(self, positions: Values, size: int, threads: Values, site: Site, scope: Scope) -> None:
        """Checks and records an atomic. It follows earlier atomics at its address, so it replaces them."""
        base = self._base(ATOMIC_VERB, site, scope)
        cells, threads = self._cells(positions, size, threads)
        self._record_reads_of(cells)
        self.narrowest_write = min(self.narrowest_write, scope)
        self._overwrite(cells, threads, (threads << _FLAG_BITS) + base, scope)
        if scope < Scope.GRID:
            self._require_after(self.stamps[_WRITER][cells], cells, threads, scope)

    def write(
        self,
        positions: Values,
        size: int,
        threads: Values,
        site: Site,
        scope: Scope,
        differs: Callable[[], Values],
        commit: Callable[[], None],
    ) -> None:
        """Checks and records a store, which `commit` performs.

        `differs` returns for each thread whether memory holds anything other than the value that it stores.
        """
        base = self._base("writes", site, scope)
        cells, threads = self._cells(positions, size, threads)
        self.narrowest_write = min(self.narrowest_write, scope)
        if not scope:
            self.pending.drop_own(cells, threads)
        self._record_reads_of(cells)
        parts, stamps = cells.size // positions.size, (threads << _FLAG_BITS) + base
        writer = self._role(_WRITER)
        before = writer.take(cells)
        if len(self.stamps) == 1 and not np.count_nonzero(
            before
        ):  # The common case: written once, never read.
            writer[cells] = stamps
        else:
            changes = slice(None) if scope else differs().repeat(parts) | (before == 0)
            self._overwrite(cells[changes], threads[changes], stamps[changes], scope)
        commit()
        if scope == Scope.GRID or not (beaten := (writer.take(cells) != stamps).nonzero()[0]).size:
            return
        lost = differs().repeat(parts)
        if lost.any():
            winners = np.flatnonzero(~lost)
            writer[cells[winners]] = stamps[winners]
            self._require_after(writer[cells[lost]], cells[lost], threads[lost], scope)
        elif not scope:
            self._record_repeats(cells[beaten], threads[beaten], stamps[beaten])

    def forget(self, position: int, size: int) -> None:
        self._record_pending()
        for stamps in self.stamps.values():
            stamps[position // self.cell_bytes : -(-(position + size) // self.cell_bytes)] = 0

    def _base(self, verb: str, site: Site, scope: Scope) -> int:
        """Takes a time for a new access, and returns the stamp that slot 0 of the batch would give it."""
        time = self.clocks.tick(verb, site)
        return (time << self.time_shift) | (self.clocks.batch.first_thread << _FLAG_BITS) | scope

    def _thread(self, stamps: Values) -> Values:
        return (stamps >> _FLAG_BITS) & self.thread_mask

    def _role(self, role: int) -> Values:
        if role not in self.stamps:
            self.stamps[role] = np.zeros(self.size // self.cell_bytes, np.int64)
        return self.stamps[role]

    def _cells(self, positions: Values, size: int, threads: Values) -> tuple[Values, Values]:
        if size < self.cell_bytes:
            self._record_pending()
            self.stamps = {role: each.repeat(self.cell_bytes // size) for role, each in self.stamps.items()}
            self.cell_bytes = size
        if self.pages is not None:
            positions = self._paged(self.pages, positions)
        return cells_touched(positions, size, self.cell_bytes, threads)

    def _paged(self, pages: dict[int, int], positions: Values) -> Values:
        """Maps positions in a sparse allocation to positions among the pages that have been touched."""
        touched, page_of = np.unique(positions >> _PAGE_BITS, return_inverse=True)
        cluster_slots = np.array([pages.setdefault(page, len(pages)) for page in touched.tolist()])
        if (len(pages) << _PAGE_BITS) > self.size:
            self.size = (2 * len(pages)) << _PAGE_BITS
            cells = self.size // self.cell_bytes
            self.stamps = {role: np.pad(each, (0, cells - each.size)) for role, each in self.stamps.items()}
        return (cluster_slots[page_of] << _PAGE_BITS) | (positions & ((1 << _PAGE_BITS) - 1))

    def _overwrite(self, cells: Values, threads: Values, stamps: Values, scope: Scope) -> None:
        self._role(_WRITER)
        for role in sorted(self.stamps):
            if role == _WRITER and self.narrowest_write == Scope.GRID:
                continue  # As in a histogram, every write so far is strong, and so is this one.
            self._require_after(
                self.stamps[role].take(cells), cells, threads, scope, of_writes=role == _WRITER
            )
            if role != _WRITER and not scope:
                self.stamps[role][cells] = 0
        self.stamps[_WRITER][cells] = stamps

    def _record_reads_of(self, cells: Values) -> None:
        if self.pending.touch(cells, self.size // self.cell_bytes):
            self._record_pending()

    def _record_pending(self) -> None:
        for read in self.pending.take():
            # A read from before the grid last synchronised is ordered before every later access.
            if read.base >> self.time_shift >= self.clocks.grid:
                self._record_readers(read.cells, (read.threads << _FLAG_BITS) + read.base)

    def _record_readers(self, cells: Values, stamps: Values) -> None:
        reader = self._role(_READER)
        before = reader.take(cells)
        reader[cells] = stamps
        latest = reader.take(cells)
        for rivals in (before, stamps):
            differs = (((rivals ^ latest) & (self.thread_mask << _FLAG_BITS)) != 0) & (rivals != 0)
            if (chosen := differs.nonzero()[0][::-1]).size:
                self._record_other_readers(cells[chosen], rivals[chosen], latest[chosen])

    def _record_other_readers(self, cells: Values, stamps: Values, latest: Values) -> None:
        """Stores second readers, but keeps one from another cluster, which no local barrier can order."""
        other, slots = self._role(_OTHER_READER), self.clocks.batch.slots_per_cluster
        before = other[cells]
        is_far = self._thread(before) // slots != self._thread(latest) // slots
        replaced = ~is_far | (before < (self.clocks.grid << self.time_shift))
        other[cells[replaced]] = stamps[replaced]

    def _record_repeats(self, cells: Values, threads: Values, stamps: Values) -> None:
        """Records writes that left the value unchanged. They can race only as reads would."""
        writer, batch = self.stamps[_WRITER], self.clocks.batch
        writer[cells[self._thread(writer[cells]) != self._thread(stamps)]] |= _REPEATED
        self._record_readers(cells, stamps)
        if self.repeated_at is None:
            self.repeated_at = np.zeros(batch.clusters, np.int64)
        self.repeated_at[batch.cluster_of[threads]] = stamps >> self.time_shift

    def _ordered(self, stamps: Values, threads: Values) -> Values:
        clocks, batch = self.clocks, self.clocks.batch
        times, others = stamps >> self.time_shift, self._thread(stamps)
        clusters, cluster_slots = np.divmod(others - batch.first_thread, batch.slots_per_cluster)
        known = (clusters == batch.cluster_of[threads]) & clocks.by_barriers(times, cluster_slots, threads)
        known |= times < clocks.grid
        return known if known.all() else known | clocks.handoffs.ordered(times, others, threads)

    def _require_after(
        self,
        stamps: Values,
        cells: Values,
        threads: Values,
        scope: Scope,
        of_writes: bool = True,
        reading: bool = False,
    ) -> None:
        """Reports a race unless each access in `stamps` is ordered before the corresponding thread."""
        if not np.count_nonzero(stamps):
            return
        batch = self.clocks.batch
        slots = self._thread(stamps) - batch.first_thread
        suspects = (slots != threads) & (stamps != 0)
        if scope:  # Strong accesses do not race if the scope of each includes the other's thread.
            shared_scope = np.minimum(stamps & _SCOPE_MASK, scope)
            suspects &= shared_scope < Scope.GRID
            if np.count_nonzero(suspects):
                suspects &= shared_scope < batch.scope_between(slots, threads)
        if not (chosen := suspects.nonzero()[0]).size:
            return
        chosen = chosen[~self._ordered(stamps[chosen], threads[chosen])]
        if chosen.size and of_writes and not scope:
            chosen = chosen[~self._observed(stamps[chosen], cells[chosen], threads[chosen])]
        if chosen.size and reading:
            chosen = chosen[~self._after_a_repeat(stamps[chosen], threads[chosen])]
        if chosen.size:
            self._report(stamps[chosen], threads[chosen])

    def _observed(self, stamps: Values, cells: Values, threads: Values) -> Values:
        """Returns whether each write is a strong one that the thread has seen by polling its cell."""
        seen = np.zeros(stamps.size, bool)
        if not (strong := (stamps & _SCOPE_MASK) != 0).any():
            return seen
        self._record_pending()
        polled = self.clocks.last_atomic[threads] > (stamps >> self.time_shift)
        for role in self.stamps.keys() - {_WRITER}:
            reads = self.stamps[role][cells]
            seen |= (reads > stamps) & ((reads & _SCOPE_MASK) != 0) & (polled | self._ordered(reads, threads))
        return seen & strong

    def _after_a_repeat(self, stamps: Values, threads: Values) -> Values:
        """Returns whether each thread may be ordered after an unrecorded write of the same value."""
        after = self.clocks.handoffs.has_received(threads)
        if self.repeated_at is not None:
            after |= self.repeated_at[self.clocks.batch.cluster_of[threads]] >= (stamps >> self.time_shift)
        return after & ((stamps & _REPEATED) != 0)

    def _report(self, stamps: Values, threads: Values) -> None:
        others = self._thread(stamps) - self.clocks.batch.first_thread
        self.reporter.report(stamps >> self.time_shift, others, threads, self.array_name)
