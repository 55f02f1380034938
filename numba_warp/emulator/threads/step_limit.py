"""Decides when a loop is endless."""

from __future__ import annotations

import numpy as np

from ..faults import Fault
from ..ptx.flow import BasicBlock
from ..ptx.waits import Waiting
from .registers import LockstepGroup

# Every thread that could do something else gets a turn long before this many iterations of waiting.
_IDLE_ITERATIONS = 4096
# Threads that do nothing but update a counter get the step limit of this many threads between them.
_COUNTING_THREADS = 1024
_ADVICE = "If this loop does end, raise the limit with emulate(kernel, max_steps=...)."


class StepLimit:
    """Counts the instructions of a batch, and stops a thread that runs too many."""

    def __init__(self, max_steps: int) -> None:
        self.max_steps = max_steps
        #: The instructions that all groups have run, which is at least as many as any one thread has.
        self.total = 0
        # The rest start again from 0 whenever any thread does anything but wait.
        #: The iterations of waiting loops since memory last changed.
        self.waited = 0
        #: The iterations of loops that only count, and their instructions summed over their blocks' threads.
        self.counting_iterations = self.counted = 0
        self._total_at_latch = 0

    def count(self, group: LockstepGroup, block: BasicBlock, steps: int) -> None:
        group.steps += steps
        self.total += steps
        if not block.is_idle:
            self.waited = self.counting_iterations = self.counted = 0
            self._total_at_latch = self.total

    def check(self, group: LockstepGroup) -> None:
        if self.total <= self.max_steps:
            return
        earlier = group.state.steps[group.threads]
        if earlier.max() + group.steps > self.max_steps:
            problem = f"is still running after the step limit of {self.max_steps:,} instructions. {_ADVICE}"
            raise Fault(group.threads[earlier.argmax()], problem)

    def check_iteration(self, group: LockstepGroup, latch: BasicBlock) -> None:
        """Checks the limit after an iteration, and stops sooner if all the threads are stuck waiting."""
        self.check(group)
        if not latch.waiting.is_idle:
            return
        state, steps, self._total_at_latch = group.state, self.total - self._total_at_latch, self.total
        is_same = state.memory_is_unchanged or latch.waiting is Waiting.FOR_EVER
        self.waited, state.memory_is_unchanged = self.waited + 1 if is_same else 0, True
        if not is_same and latch.waiting is Waiting.COUNTS:
            # The rest of a block is usually waiting for its counting thread, so whole blocks are charged.
            blocks = 1 + int(np.count_nonzero(np.diff(state.batch.block_of.take(group.threads))))
            self.counting_iterations += 1
            self.counted += steps * blocks * state.batch.launch.threads
        elif not is_same:
            self.counting_iterations = self.counted = 0
        if self.waited > _IDLE_ITERATIONS:
            raise Fault(
                group.threads[0],
                "is in a loop that would run until the step limit: each iteration is like the last, and no "
                "thread that is running can change that. If it waits for a lock or a flag, check that some "
                "thread of this block or an earlier one releases or sets it.",
            )
        if self.counting_iterations > _IDLE_ITERATIONS and self.counted > _COUNTING_THREADS * self.max_steps:
            raise Fault(
                group.threads[0],
                "is in a loop that only repeats one atomic. No thread has left it, and together its blocks "
                f"have used up the step limit of {_COUNTING_THREADS} threads. {_ADVICE}",
            )
