"""The sixteen barriers of a block, and the barrier of a cooperative grid."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..faults import Fault, Site
from ..geometry import WARP
from ..instructions.table import Opcode
from ..ptx.program import Instruction, Values, broadcast
from .barrier_uses import two_counts
from .registers import LockstepGroup
from .state import BatchState
from .sync import SiteOf, Sync, missing_thread_fault

_BARRIERS = 16
_WHOLE_BLOCK: Values = np.full(1, -1, np.int64)
_REDUCTIONS = ("popc", "and", "or")


class Barrier(Sync):
    """`bar.sync` or `bar.red`. The operands are its number, its thread count and any predicate to reduce."""

    title = "barrier"
    advice = "Every thread that a barrier counts must reach it."

    def __init__(self, instruction: Instruction) -> None:
        opcode = Opcode.parse(instruction.opcode)
        opcode.allow("cta", "aligned", "sync", "arrive", "red", *_REDUCTIONS)
        self.reduction = opcode.one_of(_REDUCTIONS) if "red" in opcode.modifiers else None
        predicate = ["pred"] if self.reduction else []
        self.counted = len(instruction.sources) - len(predicate) == 2
        super().__init__(instruction, ["u32"] * (1 + self.counted) + predicate)
        self.purpose = f"barrier {self.reduction}"
        #: Whether PTX requires the whole block to execute this same instruction.
        self.is_aligned = not self.counted and (opcode.name == "bar" or "aligned" in opcode.modifiers)

    def operands(self, group: LockstepGroup) -> list[Values]:
        number, *rest = super().operands(group)
        count = rest.pop(0).astype(np.int64) if self.counted else _WHOLE_BLOCK
        return [number, count, *rest]

    def _by_barrier(self, threads: Values, operands: list[Values]) -> Iterator[tuple[int, int, Values]]:
        """Yields each barrier number and count in use, with a flag for each thread that gave them."""
        numbers, counts = operands[:2]
        pending = np.ones(threads.size, bool)
        while pending.any():
            first = pending.argmax()
            number, count = int(numbers[first % numbers.size]), int(counts[first % counts.size])
            if number >= _BARRIERS or count == 0 or (count > 0 and count % WARP):
                raise Fault(
                    threads[first],
                    f"uses barrier {number} with a count of {max(count, 0)}: barriers are numbered 0 to "
                    f"{_BARRIERS - 1}, and a count is a positive multiple of {WARP}.",
                )
            chosen = pending & (numbers == number) & (counts == count)
            pending &= ~chosen
            yield number, count, chosen

    def _is_met_by_all(self, state: BatchState, threads: Values, operands: list[Values]) -> bool:
        """Returns whether every thread of the batch is here, at one barrier that has no count."""
        is_everyone = threads.size == state.batch.blocks * state.batch.launch.threads
        return is_everyone and not self.counted and operands[0].size == 1 and operands[0].item() < _BARRIERS

    def _released(self, state: BatchState, threads: Values, number: int, count: int) -> Values:
        """Returns flags by [block, warp] for the warps that the barrier releases."""
        batch = state.batch
        here = _per_warp(state, threads)
        if count < 0:
            if self.is_collective:
                return (here > 0) & (here.sum(axis=1) == batch.launch.threads)[:, None]
            return (here > 0) & (here == _live(state)).all(axis=1)[:, None]
        if self.is_collective:
            complete = (here.sum(axis=1) == count) & (here % WARP == 0).all(axis=1)
            return (here > 0) & complete[:, None]
        if number in state.arrivals:
            here = here + (state.arrivals[number][0] > 0).reshape(*here.shape, WARP).sum(axis=2)
        present = (here > 0) & (here >= _live(state))
        places = present.cumsum(axis=1) * WARP
        return present & (places <= count) & (places[:, -1:] >= count)

    def ready(self, state: BatchState, threads: Values, operands: list[Values]) -> Values:
        if self._is_met_by_all(state, threads, operands):
            return np.ones(1, bool)
        ready = np.zeros(threads.size, bool)
        for number, count, chosen in self._by_barrier(threads, operands):
            released = self._released(state, threads[chosen], number, count)
            ready[chosen] = released.ravel()[threads[chosen] // WARP]
        return ready

    def perform(self, state: BatchState, threads: Values, operands: list[Values], site: Site) -> list[Values]:
        if not self.reduction and self._is_met_by_all(state, threads, operands):
            state.clocks.sync_blocks(threads)
            return []
        results = np.zeros(threads.size, np.uint32 if self.reduction == "popc" else bool)
        for number, count, chosen in self._by_barrier(threads, operands):
            blocks = state.batch.block_of[threads[chosen]]
            if count < 0:
                state.clocks.sync_blocks(threads[chosen])
            else:
                self._sync_warps(state, threads[chosen], number, count)
            if self.reduction:
                votes = np.bincount(blocks, broadcast(operands[2], threads.size)[chosen])[blocks]
                results[chosen] = votes == np.bincount(blocks)[blocks] if self.reduction == "and" else votes
        return [results]

    def _sync_warps(self, state: BatchState, threads: Values, number: int, count: int) -> None:
        released, waited = self._released(state, threads, number, count), _per_warp(state, threads) > 0
        state.barrier_uses(number).complete(released, waited, count)
        sent_clocks = state.clocks.vector_clocks()
        if number in state.arrivals:
            arrived, known_on_arrival = state.arrivals[number]
            sent_clocks = np.where(waited[:, :, None], sent_clocks, known_on_arrival)
            arrived -= (released & ~waited).repeat(WARP) & (arrived > 0)
        state.clocks.sync_warps(sent_clocks, released, waited)

    def stuck(self, state: BatchState, threads: Values, operands: list[Values], where: SiteOf) -> Fault:
        batch, thread = state.batch, threads[0]
        number, count, chosen = next(self._by_barrier(threads, operands))
        in_block = batch.block_of == batch.block_of[thread]
        came = threads[chosen & in_block[threads]]
        problem = f"waits at barrier {number}" + (f" of a {self.title}" if self.is_collective else "")
        numbers, counts = (broadcast(operand, threads.size) for operand in operands[:2])
        if (rivals := in_block[threads] & (numbers == number) & (counts != count)).any():
            return two_counts(thread, number, count, int(counts[rivals.argmax()]))
        if count > 0:
            problem += f", which counts {count} threads, and {came.size} came."
            return Fault(thread, f"{problem} {self.advice}")
        expected = np.flatnonzero(in_block & (batch.exists if self.is_collective else state.alive))
        missing = np.setdiff1d(expected, came)[0]
        problem += f" for thread {batch.thread_index(missing)}"
        return missing_thread_fault(state, thread, missing, problem, self.advice, where)


class Arrival(Barrier):
    """`bar.arrive` counts towards a barrier without waiting for it."""

    ready = Sync.ready

    def perform(self, state: BatchState, threads: Values, operands: list[Values], site: Site) -> list[Values]:
        for number, count, chosen in self._by_barrier(threads, operands):
            known = state.clocks.vector_clocks()
            nobody = np.zeros(state.batch.size, np.int32)
            arrived, known_on_arrival = state.arrivals.setdefault(number, (nobody, known))
            arrived[threads[chosen]] += 1
            warps = _per_warp(state, threads[chosen]) > 0
            known_on_arrival[warps] = known[warps]
            state.barrier_uses(number).arrive_counts[warps] = count
        return []


class GridSync(Sync):
    """`cuda.cg.this_grid().sync()`. A kernel that has one runs as a single batch."""

    title = "grid synchronisation"
    advice = "The first thread of every block must reach it, and every other that has not exited."

    def __init__(self, call: Instruction) -> None:
        super().__init__(call, ["u64"] * len(call.sources))

    def _expected(self, state: BatchState) -> Values:
        """Flags the threads that must arrive: the live ones, and thread 0 of every block in any case."""
        return state.alive | (state.batch.block_slot == 0)

    def ready(self, state: BatchState, threads: Values, operands: list[Values]) -> Values:
        return np.array([threads.size == np.count_nonzero(self._expected(state))])

    def perform(self, state: BatchState, threads: Values, operands: list[Values], site: Site) -> list[Values]:
        state.clocks.sync_grid()
        state.grid_calls.note_grid_sync(state.alive)
        return [np.zeros(1, np.uint64)]

    def stuck(self, state: BatchState, threads: Values, operands: list[Values], where: SiteOf) -> Fault:
        batch = state.batch
        missing = np.setdiff1d(np.flatnonzero(self._expected(state)), threads)[0]
        other = f"thread {batch.thread_index(missing)} of block {batch.block_index(missing)}"
        problem = f"waits in a {self.title} for {other}"
        return missing_thread_fault(state, threads[0], missing, problem, self.advice, where)


def _per_warp(state: BatchState, threads: Values) -> Values:
    return np.bincount(threads // WARP, minlength=state.live_lanes.size).reshape(-1, state.batch.warps)


def _live(state: BatchState) -> Values:
    return np.bitwise_count(state.live_lanes).reshape(-1, state.batch.warps)
