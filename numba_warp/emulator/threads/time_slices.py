"""Chooses which warps may run. By default all may, which is the fastest way.

With a seed, random sets of warps run for random lengths of time, to try another interleaving. In a long loop,
one cluster runs ahead alone, so that an endless loop reaches the step limit much sooner.
"""

from __future__ import annotations

import numpy as np

from ..geometry import WARP
from ..ptx.flow import BasicBlock
from ..ptx.program import Values
from .frames import Frame
from .state import BatchState

#: Threads, with the frame and the basic block at which they resume.
Entry = tuple[Frame, BasicBlock, Values]

_LONGEST_SLICE_BITS = 7
# One cluster runs ahead once a loop has this many threads and has run this many instructions.
_RUN_AHEAD_THREADS = 4096
_RUN_AHEAD_STEPS = 4096


class TimeSlices:
    """The warps that may run now, and the threads that are paused until a later slice."""

    def __init__(self, state: BatchState) -> None:
        self.state, self.random = state, state.random
        #: Which warps may run in this slice; None if all may.
        self.active: Values | None = None
        self.paused: list[Entry] = []
        #: How many more basic blocks a random slice lasts.
        self.remaining = 0
        self.is_running_ahead = False
        self.run_ahead_steps = _RUN_AHEAD_STEPS

    def admit(self, frame: Frame, block: BasicBlock, threads: Values) -> Values:
        """Returns those of the threads that may run, and pauses the others until the next slice."""
        if self.active is None or (may_run := self.active[threads // WARP]).all():
            return threads
        self.paused.append((frame, block, threads[~may_run]))
        return threads[may_run]

    def is_over(self) -> bool:
        """Counts one basic block of a seeded launch, and returns whether that ends the slice."""
        self.remaining -= 1
        return self.remaining <= 0 and not self.is_running_ahead

    def next(self) -> list[Entry]:
        """Starts the next slice, and returns the threads that were paused."""
        batch, self.active = self.state.batch, None
        if self.is_running_ahead:
            self.is_running_ahead, self.run_ahead_steps = False, 2 * int(self.state.steps.max())
        if self.random:
            width = 1 if self.random.random() < 0.5 else batch.warps
            self.active = self.random.random((batch.blocks, width)) < self.random.choice((0.25, 0.5))
            self.active = np.broadcast_to(self.active, (batch.blocks, batch.warps)).ravel()
            self.remaining = 1 << int(self.random.integers(_LONGEST_SLICE_BITS))
        paused, self.paused = self.paused, []
        return paused

    def run_ahead(self, threads: Values, steps: int) -> bool:
        """Lets only the first thread's cluster run, if the loop is long enough. Returns whether it is."""
        if self.is_running_ahead or threads.size < _RUN_AHEAD_THREADS:
            return False
        if self.state.steps[threads[0]] + steps < self.run_ahead_steps:
            return False
        cluster_of = self.state.batch.cluster_of
        self.active, self.is_running_ahead = cluster_of[::WARP] == cluster_of[threads[0]], True
        return True
