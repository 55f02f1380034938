"""`mbarrier`: a barrier that lives in a word of shared memory, and that threads poll.

From the top, the word holds the phase's number, the arrivals that each phase expects, and those still due.
"""

from __future__ import annotations

import numpy as np

from ..faults import Fault
from ..geometry import Scope
from ..instructions.table import Opcode
from ..memory import atomics
from ..ptx.program import Instruction, Values, spread
from .access import SCOPES, SPACES, Ordering, Step, join, locator
from .atomic_access import updater
from .registers import CLEAN, LockstepGroup, Reader, reader, writer
from .taint import set_taint

_COUNT_BITS = 20
_MOST = (1 << _COUNT_BITS) - 1
_PHASE_SHIFT = 2 * _COUNT_BITS
_ACTIONS = ("init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count")
_ONE = np.ones(1, np.uint64)


def _arrival(drops: bool) -> atomics.Update:
    def arrive(word: int, count: int) -> int:
        word, count = int(word), int(count)
        phase, due = word >> _PHASE_SHIFT, (word & _MOST) - count
        expected = max((word >> _COUNT_BITS & _MOST) - count * drops, 0)
        if due <= 0:
            phase, due = phase + 1, expected
        return (phase << _PHASE_SHIFT | expected << _COUNT_BITS | due) % 2**64

    return atomics.stepwise(arrive)


def mbarrier(instruction: Instruction) -> Step:
    opcode = Opcode.parse(instruction.opcode)
    opcode.allow(*_ACTIONS, *SPACES, *SCOPES, "relaxed", "acquire", "release", "parity", "noComplete")
    action = opcode.only_for("b64").one_of(_ACTIONS)
    write = writer(instruction.results[0] if instruction.results else "_")
    if action == "pending_count":
        read = reader(instruction.sources[0], "u64")
        compute = lambda group: (read(group) & _MOST).astype(np.uint32)  # noqa: E731
    else:
        compute = (
            _wait(instruction, opcode) if action.endswith("wait") else _change(instruction, opcode, action)
        )

    def step(group: LockstepGroup) -> None:
        write(group, compute(group))
        set_taint(group, instruction.results, CLEAN)

    return step


def _ordering(opcode: Opcode, acquires: bool = False, releases: bool = False) -> Ordering:
    orders = "relaxed" not in opcode.modifiers
    scope = SCOPES[opcode.one_of(SCOPES, default="cta")]
    return Ordering(scope, acquires and orders, releases and orders)


def _change(instruction: Instruction, opcode: Opcode, action: str) -> Reader:
    arrives = action.startswith("arrive")
    update = _arrival(action == "arrive_drop") if arrives else atomics.UPDATES["exch"]
    apply = updater(instruction, opcode, update, _ordering(opcode, releases=arrives))
    read = reader(instruction.sources[1], "u32") if instruction.sources[1:] else lambda group: _ONE

    def change(group: LockstepGroup) -> Values:
        counts = read(group).astype(np.uint64)
        if (wrong := (counts == 0) | (counts > _MOST)).any():
            problem = (
                f"gives an mbarrier the count {counts[wrong.argmax()]}, which must be from 1 to {_MOST}."
            )
            raise Fault(group.threads[wrong.argmax()], problem)
        if not arrives:
            return apply(group, [(counts << _COUNT_BITS | counts) * np.uint64(action == "init")])
        found = apply(group, [counts])
        if (wrong := counts > found & _MOST).any():
            raise Fault(group.threads[wrong.argmax()], "arrives at an mbarrier more often than it expects.")
        return found

    return change


def _wait(instruction: Instruction, opcode: Opcode) -> Reader:
    locate, ordering = locator(instruction, opcode, 8, "waits on"), _ordering(opcode, acquires=True)
    by_parity = "parity" in opcode.modifiers
    read = reader(instruction.sources[1], "u32" if by_parity else "u64")

    def is_complete(group: LockstepGroup) -> Values:
        state, threads, site, parts = group.state, group.threads, group.site(instruction), locate(group)
        words = [
            region.load(offsets, 8, threads[chosen], site, Scope.GRID) for region, chosen, offsets in parts
        ]
        awaited = read(group) if by_parity else read(group) >> _PHASE_SHIFT
        complete = (join(parts, words, threads.size) >> _PHASE_SHIFT ^ awaited) & 1 == 1
        state.clocks.last_atomic[threads[complete]] = state.clocks.tick()
        for region, chosen, offsets in parts:
            if (done := complete[chosen]).any():
                offsets = spread(offsets, done.size)[done]
                ordering.exchange(state, region, offsets, threads[chosen][done], reads=True, writes=False)
        return complete

    return is_complete
