"""Everything that the instructions of one batch of blocks can see and change."""

from __future__ import annotations

import numpy as np

from ..faults import Site
from ..geometry import Batch, lanes_by_warp
from ..memory.address_space import Memory
from ..memory.clocks import Clocks
from ..ptx.program import Values, pick


class BatchState:
    def __init__(self, batch: Batch, memory: Memory) -> None:
        self.batch, self.memory = batch, memory
        self.clocks = Clocks(batch)
        memory.begin_batch(batch, self.clocks)
        self.alive = batch.exists.copy()
        self.live_lanes = lanes_by_warp(self.alive)
        #: Instructions that each thread has run.
        self.steps = np.zeros(batch.size, np.int64)
        #: Shuffles that have read an absent lane. Until there is one, no value needs tracing.
        self.bad_shuffles: list[Site] = []
        #: For each named barrier, the threads that have passed `bar.arrive`, and what their warps knew.
        self.arrivals: dict[int, tuple[Values, Values]] = {}

    def retire(self, threads: Values) -> None:
        self.alive[threads] = False
        self.live_lanes = lanes_by_warp(self.alive)

    def special_register(self, name: str, threads: Values) -> Values:
        values = self.batch.special_register(name)
        return values if threads.size == values.size else pick(values, threads)
