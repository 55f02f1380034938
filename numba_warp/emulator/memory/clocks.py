"""Vector clocks, which tell the race detectors whether one access happens before another in every schedule.

Each executed memory access or synchronisation takes the next value of one counter as its time. An access by
thread A at time t happens before thread B's present instruction if A has synchronised with B since t,
directly or through other threads. So B needs, for each A, the time of that latest synchronisation.

A table for all pairs of threads would be too large, so there are three, which are tried in this order.
`cluster[c]` is when all of cluster c last synchronised. `warp[w, v]` is when warp w last synchronised with
warp v of its cluster. `lane[t, l]` is when thread t last synchronised with lane l of its warp. A block that
is launched without clusters counts as a cluster. The order that fences give is kept in handoffs.py.
"""

from __future__ import annotations

import numpy as np

from ...core.groups import ALL_LANES
from ..faults import Site
from ..geometry import WARP, Batch, Scope
from ..ptx.program import Values, all_true
from .handoffs import Handoffs

#: A stamp records an access to shared memory as `(time << SLOT_BITS) | cluster_slot`. 0 means no access.
SLOT_BITS = 14
SLOT_MASK = (1 << SLOT_BITS) - 1


class Clocks:
    """Times run through the whole launch. The tables are reset for each batch."""

    def __init__(self) -> None:
        #: The verb and the site of the event at each time. Equal events share one tuple, to save memory.
        self.events: list[tuple[str, Site]] = [("", ())] * 2
        self._distinct: dict[tuple[str, Site], tuple[str, Site]] = {}
        self.handoffs = Handoffs()
        #: When the whole grid last synchronised.
        self.grid = 1

    def begin_batch(self, batch: Batch) -> None:
        self.batch = batch
        self.handoffs.begin_batch(batch)
        self.cluster = np.ones(batch.clusters, np.int64)
        #: A time that no element of `cluster` is below. Any earlier access to shared memory is ordered.
        self.all_clusters = 1
        self.warp = np.zeros((batch.size // WARP, batch.warps_per_cluster), np.int64)
        self.lane: Values | None = None
        #: When each thread last fenced, and when it last polled memory with an atomic or a strong load.
        self.fenced = np.zeros(batch.size, np.int64)
        self.last_atomic = np.zeros(batch.size, np.int64)
        #: When it last made a volatile or relaxed store, which may have set a flag.
        self.last_strong_store = np.zeros(batch.size, np.int64)

    @property
    def now(self) -> int:
        """Returns the time of the latest event."""
        return len(self.events) - 1

    def tick(self, verb: str = "", site: Site = ()) -> int:
        """Records an event, and returns its time."""
        event = verb, site
        self.events.append(self._distinct.setdefault(event, event))
        return len(self.events) - 1

    def by_barriers(self, times: Values, cluster_slots: Values, threads: Values) -> Values:
        """Returns whether barriers order each access, by a slot of the same cluster, before its thread."""
        batch = self.batch
        known = times < self.cluster[batch.cluster_of[threads]]
        if all_true(known):
            return known
        known = known | (cluster_slots == batch.cluster_slot[threads])
        if all_true(known):
            return known
        known |= times < self.warp[threads // WARP, cluster_slots // WARP]
        if self.lane is not None:
            same_warp = cluster_slots // WARP == batch.cluster_slot[threads] // WARP
            known |= same_warp & (times < self.lane[threads, cluster_slots % WARP])
        return known

    def ordered(self, stamps: Values, threads: Values) -> Values:
        """Returns whether barriers, locks or handoffs order each shared-memory access before its thread."""
        times, cluster_slots = stamps >> SLOT_BITS, stamps & SLOT_MASK
        known = self.by_barriers(times, cluster_slots, threads)
        if all_true(known):
            return known
        others = threads - self.batch.cluster_slot[threads] + cluster_slots
        # Assume a lock if the other thread has fenced since its access, and this one has polled since.
        known |= (times < self.fenced[others]) & (times < self.last_atomic[threads])
        return known | self.handoffs.ordered(times, self.batch.first_thread + others, threads)

    def release(self, threads: Values, scope: Scope) -> None:
        self.fenced[threads] = now = self.tick()
        after_warps = np.maximum(self.warp, self.cluster.repeat(self.batch.warps_per_cluster)[:, None])
        self.handoffs.release(threads, scope, now, after_warps, self.lane)

    def sync_grid(self) -> None:
        self.cluster[:] = self.all_clusters = self.grid = self.tick()

    def sync_blocks(self, threads: Values) -> None:
        """Synchronises the blocks of `threads`, which are all the live threads of those blocks."""
        batch = self.batch
        if batch.clusters == batch.blocks:
            self.cluster[batch.block_of[threads]] = self.tick()
            self.all_clusters = self.cluster.item(self.cluster.argmin())
        else:
            warps = np.zeros((batch.blocks, batch.warps), bool)
            warps[batch.block_of[threads]] = True
            self._pool_warps(self.vector_clocks(), warps, warps)
        if self.handoffs.threads is not None:
            senders = np.flatnonzero(np.isin(batch.block_of, batch.block_of[threads], kind="table"))
            self.handoffs.share(senders, senders, batch.block_of, whole_blocks=True)

    def vector_clocks(self) -> Values:
        """Returns the clock that each warp would send at a barrier, as [block, warp, warp of cluster]."""
        warps = np.arange(len(self.warp))
        known = self.warp.copy()
        known[warps, warps % self.batch.warps_per_cluster] = self.tick()
        return known.reshape(self.batch.blocks, self.batch.warps, -1)

    def sync_warps(self, sent_clocks: Values, sending: Values, receiving: Values) -> None:
        """Merges the clocks of the `sending` warps into the `receiving` ones. Flags are by [block, warp]."""
        self._pool_warps(sent_clocks, sending, receiving)
        if self.handoffs.threads is not None:
            senders, receivers = (np.flatnonzero(warps.repeat(WARP)) for warps in (sending, receiving))
            self.handoffs.share(senders, receivers, self.batch.block_of)

    def _pool_warps(self, sent_clocks: Values, sending: Values, receiving: Values) -> None:
        pooled = (sent_clocks * sending[:, :, None]).max(axis=1, keepdims=True)
        known = self.warp.reshape(sent_clocks.shape)
        np.maximum(known, pooled * receiving[:, :, None], out=known)

    def sync_cluster(self, warps: Values, sent_clocks: Values) -> None:
        """Merges each row of `sent_clocks` into the clock of the corresponding warp."""
        self.warp[warps] = np.maximum(self.warp[warps], sent_clocks)
        np.maximum(self.cluster, self.warp.reshape(self.batch.clusters, -1).min(axis=1), out=self.cluster)

    def sync_lanes(self, threads: Values, masks: Values) -> None:
        now, warps = self.tick(), threads // WARP
        if (masks == ALL_LANES).all():
            self.warp[warps, warps % self.batch.warps_per_cluster] = now
            team_of = warps
        else:
            if self.lane is None:
                self.lane = np.zeros((self.batch.size, WARP), np.int64)
            teams, team_of = np.unique((warps << WARP) | masks, return_inverse=True)
            pooled = np.zeros((teams.size, WARP), np.int64)
            np.maximum.at(pooled, team_of, self.lane[threads])
            pooled[((teams[:, None] >> np.arange(WARP)) & 1) == 1] = now
            self.lane[threads] = pooled[team_of]
        if self.handoffs.threads is not None:
            by_slot = np.zeros(self.batch.size, np.intp)
            by_slot[threads] = team_of
            self.handoffs.share(threads, threads, by_slot)


def cells_touched(positions: Values, size: int, cell_bytes: int, threads: Values) -> tuple[Values, Values]:
    """Returns the index of each cell that accesses of `size` bytes touch, and the thread that touches it."""
    cells, parts = positions >> (cell_bytes.bit_length() - 1), size // cell_bytes
    if parts == 1:
        return cells, threads
    return (cells[:, None] + np.arange(parts)).ravel(), threads.repeat(parts)
