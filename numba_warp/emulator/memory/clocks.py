"""Which accesses to shared memory are ordered before which, whatever the schedule.

Every access and synchronisation gets a time. A thread is ordered after the accesses that another made
before the two last synchronised, directly or through others. That is kept at three levels, the cheapest
first: the block, pairs of warps, and pairs of lanes in a warp.
"""

from __future__ import annotations

import numpy as np

from ..faults import Site
from ..geometry import FULL_MASK, WARP, Batch
from ..ptx.program import Values

#: A stamp is a time, shifted by this much, and the rank of a thread. 0 is no access.
RANK_BITS = 10
RANK_MASK = (1 << RANK_BITS) - 1


class Clocks:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        #: What happened at each time.
        self.events: list[tuple[str, Site]] = [("", ())] * 2
        self.block = np.ones(batch.blocks, np.int64)
        self.warp = np.zeros((batch.size // WARP, batch.warps), np.int64)
        self.lane: Values | None = None
        self.fenced = np.zeros(batch.size, np.int64)
        self.last_atomic = np.zeros(batch.size, np.int64)

    def tick(self, verb: str = "", site: Site = ()) -> int:
        self.events.append((verb, site))
        return len(self.events) - 1

    def ordered(self, stamps: Values, threads: Values) -> Values:
        """Whether each stamped access comes before what the thread beside it does now."""
        batch = self.batch
        times, ranks = stamps >> RANK_BITS, stamps & RANK_MASK
        known = (times < self.block[batch.block_of[threads]]) | (ranks == batch.rank_of[threads])
        if known.all():
            return known
        known |= times < self.warp[threads // WARP, ranks // WARP]
        others = threads - batch.rank_of[threads] + ranks
        if self.lane is not None:
            known |= (others // WARP == threads // WARP) & (times < self.lane[threads, ranks % WARP])
        # A lock or a flag: the other thread has fenced since, and this one has used an atomic since.
        return known | ((times < self.fenced[others]) & (times < self.last_atomic[threads]))

    def sync_blocks(self, blocks: Values) -> None:
        self.block[blocks] = self.tick()

    def knowledge(self) -> Values:
        """What each warp would pass on at a barrier now, as [block, warp, other warp]."""
        warps = np.arange(self.batch.warps)
        known = self.warp.reshape(-1, warps.size, warps.size).copy()
        known[:, warps, warps] = self.tick()
        return known

    def sync_warps(self, brought: Values, giving: Values, taking: Values) -> None:
        """The warps `taking` learn what those `giving` have brought. Both are flags by [block, warp]."""
        pooled = (brought * giving[:, :, None]).max(axis=1, keepdims=True)
        known = self.warp.reshape(brought.shape)
        np.maximum(known, pooled * taking[:, :, None], out=known)

    def sync_lanes(self, threads: Values, masks: Values) -> None:
        now = self.tick()
        if (masks == FULL_MASK).all():
            warps = threads // WARP
            self.warp[warps, warps % self.batch.warps] = now
            return
        if self.lane is None:
            self.lane = np.zeros((self.batch.size, WARP), np.int64)
        teams, team_of = np.unique(threads // WARP << WARP | masks, return_inverse=True)
        pooled = np.zeros((teams.size, WARP), np.int64)
        np.maximum.at(pooled, team_of, self.lane[threads])
        pooled[teams[:, None] >> np.arange(WARP) & 1 == 1] = now
        self.lane[threads] = pooled[team_of]
