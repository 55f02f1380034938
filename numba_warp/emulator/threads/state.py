"""Everything that the instructions of one batch of blocks can see and change."""

from __future__ import annotations

import functools

import numpy as np

from ..faults import Fault, Site
from ..geometry import Batch, lanes_by_warp
from ..memory.address_space import Memory
from ..ptx.flow import BasicBlock
from ..ptx.program import Values, pick
from .barrier_uses import BarrierUses
from .call_history import CallHistory
from .cluster_barrier import ClusterBarrier
from .frames import Frame
from .grid_calls import GridCalls
from .pure_branches import PureBranch


class BatchState:
    def __init__(self, batch: Batch, memory: Memory, seed: int | None) -> None:
        memory.begin_batch(batch)
        self.batch, self.memory, self.clocks = batch, memory, memory.clocks
        self.random = None if seed is None else np.random.default_rng([seed, batch.first_block])
        self.alive = batch.exists.copy()
        self.live_lanes = lanes_by_warp(self.alive)
        #: Instructions that each thread has run.
        self.steps = np.zeros(batch.size, np.int64)
        #: A waiting loop sets this, and an atomic that changes memory clears it.
        self.memory_is_unchanged = False
        #: A number for each instruction that has read garbage. While this is empty, taint is not traced.
        self.origins: dict[Site, int] = {}
        #: By join and pure branch: the taint of each thread that branched on unwritten memory.
        self.open_branches: dict[tuple[Frame, BasicBlock], dict[PureBranch, Values]] = {}
        #: For each named barrier: the pending `bar.arrive`s of each thread, and its warp's vector clock.
        self.arrivals: dict[int, tuple[Values, Values]] = {}
        self._barrier_uses: dict[int, BarrierUses] = {}
        self.call_histories: dict[Site, CallHistory] = {}
        self.grid_calls = GridCalls(batch, memory.workspaces)

    @functools.cached_property
    def cluster_barrier(self) -> ClusterBarrier:
        return ClusterBarrier(self.batch, self.clocks)

    def barrier_uses(self, number: int) -> BarrierUses:
        if number not in self._barrier_uses:
            self._barrier_uses[number] = BarrierUses(self.clocks, number)
        return self._barrier_uses[number]

    def report(self, finding: Fault) -> None:
        self.memory.findings.add(finding, self.batch)

    def retire(self, threads: Values) -> None:
        self.alive[threads] = False
        self.live_lanes = lanes_by_warp(self.alive)
        if self.batch.launch.cluster:
            self.cluster_barrier.note_exits(self.alive)
        self.grid_calls.note_leaving(threads)

    def special_register(self, name: str, threads: Values) -> Values:
        if name == "%gridid":
            return np.array([self.memory.grid_id], np.uint64)
        values = self.batch.special_register(name)
        return values if threads.size == values.size else pick(values, threads)
