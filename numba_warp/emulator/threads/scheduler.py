"""Runs one batch of blocks to its end.

A register is a NumPy array with an element for each thread. All the threads at one position in the code,
whichever warp or block they belong to, form a `LockstepGroup` and execute each instruction together. A
divergent branch splits the group. The earliest position always runs first, and ptx/flow.py numbers a join
after its branches, so the threads reconverge there as they do on a GPU.

Threads that reach a barrier or a warp instruction early are put in the `WaitQueue`. A loop that polls memory
is deferred, so that the threads that it waits for can run. When nothing is runnable, both kinds are woken. If
no thread can be woken, the kernel is deadlocked.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..faults import Fault
from ..ptx.flow import SYNCHRONISING, BasicBlock
from ..ptx.program import (
    Instruction,
    PtxFunction,
    PtxOperand,
    Values,
    all_true,
    broadcast,
    pick,
    register_numbers,
)
from ..ptx.waits import Waiting
from . import system_calls
from .decode import Executable
from .frames import Frame, RegisterFile
from .registers import LockstepGroup, reader, writer
from .state import BatchState
from .step_limit import StepLimit
from .taint import enter_branch, only_absent, require_clean, set_taint, skip_branch, taint_at_join, taint_of
from .time_slices import Entry, TimeSlices
from .waiting import Waiter, WaitQueue

_MAX_RECURSION = 256
# Every loop yields to the other threads after this many iterations, even if it does not seem to poll.
_YIELD_PERIOD = 1024
# How often, in iterations, a loop is considered for running one cluster ahead.
_RUN_AHEAD_PERIOD = 128

#: The numbers of the basic blocks of the enclosing calls, and then that of the block to run.
Position = tuple[int, ...]
#: The group and the basic block that run next, or None if the scheduler must pick another group.
Next = tuple[LockstepGroup, BasicBlock] | None


@dataclass
class Scheduler:
    """Runs groups of threads one basic block at a time. The earliest goes first, so that they reconverge."""

    executable: Executable
    state: BatchState
    max_steps: int
    output: Callable[[str], object]
    #: Called now and then during long loops, to refresh the progress bar.
    heartbeat: Callable[[], object]

    def __post_init__(self) -> None:
        self.runnable: dict[Position, tuple[Frame, list[Values]]] = {}
        #: Threads in a loop that have yielded until no other thread is runnable.
        self.deferred: list[Entry] = []
        self.slices = TimeSlices(self.state)
        self.waiting = WaitQueue(self.state)
        self.files: dict[tuple[PtxFunction, int], RegisterFile] = {}
        self.limit, self.repeats = StepLimit(self.max_steps), 0
        self.loop_sizes: dict[BasicBlock, int] = {}

    def run(self, kernel: PtxFunction, parameters: list[Values]) -> None:
        if self.state.batch.first_block == 0:
            self.state.memory.note_inputs(parameters, self.executable.only_read_through(kernel))
        frame = self._frame(kernel, 0)
        frame.file.values.update(zip(register_numbers(tuple(kernel.parameters)), parameters, strict=True))
        self.slices.next()
        self._enqueue(frame, frame.blocks[0], self.state.alive.nonzero()[0])
        while self.runnable or self._wake():
            position = min(self.runnable)
            frame, parts = self.runnable.pop(position)
            threads = self._merged(parts)
            following: Next = LockstepGroup(self.state, frame, threads), frame.blocks[position[-1]]
            while following:
                following = self._run_block(*following)
                if self.state.random and self.slices.is_over():
                    if following:
                        self._suspend(*following)
                    following = None
                    self._next_slice()
        for history in self.state.call_histories.values():
            history.verify()
        # Frames refer to each other, so their registers would otherwise wait for the garbage collector.
        for file in self.files.values():
            file.values.clear()

    def _wake(self) -> bool:
        """Makes waiting, deferred or paused threads runnable. Returns False once all threads have exited."""
        for group, block in self.waiting.release():
            self._suspend(group, block.successors[0])
        if not self.runnable:
            if self.deferred and self.slices.paused and not self.slices.is_running_ahead:
                self._next_slice()
            while self.deferred:
                self._enqueue(*self.deferred.pop())
        while self.slices.paused and not self.runnable:
            self._next_slice()
        if self.waiting.waiters and not self.runnable:
            raise self.waiting.deadlock()
        return bool(self.runnable)

    def _next_slice(self) -> None:
        runnable, self.runnable = self.runnable, {}
        entries: dict[tuple[Frame, BasicBlock], list[Values]] = {
            (frame, frame.blocks[position[-1]]): parts for position, (frame, parts) in runnable.items()
        }
        for frame, block, threads in self.slices.next():
            entries.setdefault((frame, block), []).append(threads)
        for (frame, block), parts in entries.items():
            self._enqueue(frame, block, self._merged(parts))

    def _merged(self, parts: list[Values]) -> Values:
        """Joins ascending arrays of threads into one."""
        if len(parts) == 1:
            return parts[0]
        if sum(map(len, parts)) == self.state.batch.size:
            return self.state.batch.slots
        return np.sort(np.concatenate(parts), kind="stable")

    def _frame(self, function: PtxFunction, depth: int) -> Frame:
        file = self.files.setdefault((function, depth), RegisterFile(function, self.state.batch.size))
        return Frame(self.executable.blocks(function), file, depth)

    def _enqueue(self, frame: Frame, block: BasicBlock, threads: Values) -> None:
        if (threads := self.slices.admit(frame, block, threads)).size:
            self.runnable.setdefault((*frame.path, block.number), (frame, []))[1].append(threads)

    def _suspend(self, group: LockstepGroup, block: BasicBlock) -> None:
        group.save(block.live_in)
        self._enqueue(group.frame, block, group.threads)

    def _go(self, group: LockstepGroup, block: BasicBlock) -> Next:
        """Continues at `block`, or suspends the group if other threads are at or before that position."""
        if self.runnable and min(self.runnable) <= (*group.frame.path, block.number):
            self._suspend(group, block)
            return None
        return group, block

    def _run_block(self, group: LockstepGroup, block: BasicBlock) -> Next:
        instruction = None
        try:
            if self.state.open_branches:
                taint_at_join(group, block)
            body = self.executable.body(block, bool(self.state.origins))
            while body:
                running, body = body, []
                for instruction, step, finished in running:
                    starts_tracing = step(group)
                    for number in finished:
                        group.pop(number, None)
                    if starts_tracing:
                        body = self.executable.body(block, True)[block.body.index(instruction) + 1 :]
                        break
            self.limit.count(group, block, len(block.body) + (block.last is not None))
            instruction = block.last or block.repeats
            if block.last:
                return self._finish(group, block, block.last)
            return self._repeat(group, block) if block.repeats else self._go(group, block.successors[0])
        except Fault as fault:
            assert instruction is not None
            fault.site = fault.site or group.site(instruction)
            raise

    def _finish(self, group: LockstepGroup, block: BasicBlock, last: Instruction) -> Next:
        name = last.name
        if name == "bra":
            return self._branch(group, block, last)
        if name in SYNCHRONISING:
            return self._synchronise(group, block, last)
        if name == "brx":
            choices = reader(last.sources[0], "u32")(group)
            if taint_of(group, *last.sources).any():
                return self._branch_on_garbage(group, block, last.sources[0], choices)
            return self._scatter(group, block, choices)
        if name == "call":
            return self._call(group, block, last)
        if name == "trap":
            reason = f": {last.tag}" if last.tag else ""
            raise Fault(group.threads[0], f"stopped the kernel with a trap{reason}.")
        if name == "ret" and group.frame.caller:
            return self._return(group, *group.frame.caller)
        self.state.retire(group.threads)
        self.waiting.may_release = True
        return None

    def _branch(self, group: LockstepGroup, block: BasicBlock, branch: Instruction) -> Next:
        if branch.guard is None:
            return self._go(group, block.successors[0])
        taken = reader(branch.guard, "pred")(group)
        if self.state.origins and taint_of(group, branch.guard).any():
            return self._branch_on_garbage(group, block, branch.guard, ~taken)
        takers = np.count_nonzero(taken)
        if takers in (0, taken.size):
            return self._go(group, block.successors[0 if takers else 1])
        if not self.state.origins and (short := self.executable.short_branch(block)):
            short.run(group, taken, self._run_arm)
            self.limit.count(group, block, short.steps)
            return self._go(group, short.join)
        return self._scatter(group, block, ~taken)

    def _run_arm(self, group: LockstepGroup, block: BasicBlock) -> None:
        for _, step, _ in self.executable.body(block, False):
            step(group)

    def _branch_on_garbage(
        self, group: LockstepGroup, block: BasicBlock, condition: PtxOperand, choices: Values
    ) -> Next:
        """Reports a branch on a tainted condition, unless it is pure and so only taints its results.

        Threads that hold an absent lane's value jump straight to the join, since they might loop for ever.
        """
        pure_branch = self.executable.pure_branch(block, group.frame.file.function.module)
        if pure_branch is None:
            assert block.last is not None
            require_clean(group, block.last, "branches on", condition)
            return self._scatter(group, block, choices)
        taint = broadcast(taint_of(group, condition), group.threads.size)
        skips = only_absent(taint) != 0
        enter_branch(group, pure_branch, np.where(skips, 0, taint))
        if not skips.any():
            return self._scatter(group, block, choices)
        group.save(block.live_out)
        skipping = LockstepGroup(self.state, group.frame, group.threads[skips])
        skip_branch(skipping, pure_branch, taint[skips])
        self._suspend(skipping, pure_branch.join)
        if skips.all():
            return None
        others = LockstepGroup(self.state, group.frame, group.threads[~skips])
        return self._scatter(others, block, pick(choices, ~skips))

    def _scatter(self, group: LockstepGroup, block: BasicBlock, choices: Values) -> Next:
        """Sends each thread to the successor that it chose."""
        choices = broadcast(choices, group.threads.size)
        if choices.dtype != bool and choices.max() >= len(block.successors):
            raise Fault(group.threads[choices.argmax()], "jumps through a table with an index outside it.")
        group.save(block.live_out)
        for choice, successor in enumerate(block.successors):
            threads = group.threads[(choices == choices.dtype.type(choice)).nonzero()[0]]
            if threads.size:
                self._enqueue(group.frame, successor, threads)
        return None

    def _repeat(self, group: LockstepGroup, latch: BasicBlock) -> Next:
        """Starts a loop's next iteration, unless the group should yield to other threads or run ahead."""
        self.limit.check_iteration(group, latch)
        self.repeats += 1
        polls = latch.waiting is not Waiting.NEVER
        if polls and self.slices.is_running_ahead:  # It may be waiting for a paused thread.
            self._next_slice()
            self._suspend(group, latch.successors[0])
            return None
        stalled = polls and self.loop_sizes.get(latch) == group.threads.size
        self.loop_sizes[latch] = group.threads.size
        if self.repeats % _YIELD_PERIOD == 0:
            self.heartbeat()
            stalled = True
        is_alone = not (self.runnable or self.deferred)
        may_run_ahead = is_alone and not polls and self.repeats % _RUN_AHEAD_PERIOD == 0
        if may_run_ahead and self.slices.run_ahead(group.threads, group.steps):
            self._suspend(group, latch.successors[0])
            return None
        if stalled and (not is_alone or self.waiting.waiters or self.slices.paused):
            group.save(latch.live_out)
            self.deferred.append((group.frame, latch.successors[0], group.threads))
            return None
        return self._go(group, latch.successors[0])

    def _synchronise(self, group: LockstepGroup, block: BasicBlock, instruction: Instruction) -> Next:
        sync, self.waiting.may_release = self.executable.sync(instruction), True
        operands = sync.operands(group)
        if all_true(sync.ready(self.state, group.threads, operands)):
            sync.deliver(group, sync.perform(self.state, group.threads, operands, group.site(instruction)))
            return self._go(group, block.successors[0])
        group.save(block.live_out)
        self.waiting.admit(Waiter(group.frame, block, sync, group.threads, operands))
        return None

    def _call(self, group: LockstepGroup, block: BasicBlock, call: Instruction) -> Next:
        if call.callee == "cudaCGSynchronize":
            self.state.grid_calls.note_leaving(group.threads)
            return self._synchronise(group, block, call)
        if call.callee in system_calls.NAMES:
            system_calls.perform(group, call, self.output)
            return self._go(group, block.successors[0])
        self.limit.check(group)
        if block not in group.frame.callees:
            group.frame.callees[block] = self._callee(group, block, call)
        frame = group.frame.callees[block]
        group.save(block.live_out)
        called = _pass_values(group, call.sources, frame, tuple(frame.file.function.parameters))
        return self._go(called, frame.blocks[0])

    def _callee(self, group: LockstepGroup, block: BasicBlock, call: Instruction) -> Frame:
        caller = group.frame
        function = self.executable.program.function(call.callee, caller.file.function.module)
        if function is None:
            raise NotImplementedError(f"The emulator lacks the function {call.callee}, which has no PTX")
        depth = sum(enclosing.callee == call.callee for enclosing in caller.calls)
        if depth > _MAX_RECURSION:
            problem = f"recurses more than {_MAX_RECURSION} deep, which overflows its stack."
            raise Fault(group.threads[0], problem)
        frame = self._frame(function, depth)
        frame.caller, frame.calls = (caller, block), group.site(call)
        frame.path = (*caller.path, block.number)
        return frame

    def _return(self, group: LockstepGroup, caller: Frame, block: BasicBlock) -> Next:
        assert block.last is not None
        results = tuple(group.frame.file.function.results)
        group.save(set())
        return self._go(_pass_values(group, results, caller, block.last.results), block.successors[0])


def _pass_values(
    group: LockstepGroup, sources: tuple[PtxOperand, ...], frame: Frame, targets: tuple[PtxOperand, ...]
) -> LockstepGroup:
    """Moves the threads to another frame, and copies a call's arguments or results there."""
    moved = LockstepGroup(group.state, frame, group.threads)
    for source, target in zip(sources, targets, strict=False):
        writer(target)(moved, reader(source, "u64")(group))
        set_taint(moved, (target,), taint_of(group, source))
    return moved
