"""Runs a short divergent branch without splitting the group of threads.

Splitting a group and joining it again copies every live register. If the arms are a few cheap instructions
that only compute, it is faster to run each arm for all threads, and keep its results only where it was taken.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..ptx.flow import BasicBlock
from ..ptx.program import Instruction, Values, select
from .registers import LockstepGroup, Reader, reader

_MOST_INSTRUCTIONS = 32
_CHEAP = re.compile(
    r"(abs|add|and|bra|cvt|fma|mad|max|min|mov|mul|neg|not|or|selp|setp|shl|shr|sub|xor|(div|rcp|sqrt)(?=.*\.f))\b"
    r"(?!.*\.r[zmp]\b)"
)


@dataclass(frozen=True)
class _Arm:
    block: BasicBlock
    #: The registers that it writes and that are needed after it.
    results: frozenset[int]
    #: Reads the condition of the branch that ends it, if there is one.
    condition: Reader | None


class _ArmRegisters(LockstepGroup):
    """The registers as an arm sees them. What it writes stays here, and the rest come from `outer`."""

    __slots__ = ("outer",)

    def __init__(self, outer: LockstepGroup) -> None:
        super().__init__(outer.state, outer.frame, outer.threads)
        self.outer = outer

    def __missing__(self, number: int) -> Values:
        return self.outer[number]


@dataclass(frozen=True)
class ShortBranch:
    """A branch whose arms are cheap enough to run for all the threads."""

    start: BasicBlock
    #: In an order in which each block follows all those that lead to it.
    arms: list[_Arm]
    join: BasicBlock
    #: The instructions on the shortest way to the join, which is what counts towards the step limit.
    steps: int

    def run(
        self, group: LockstepGroup, taken: Values, run_body: Callable[[LockstepGroup, BasicBlock], None]
    ) -> None:
        """Leaves the group's registers as they would be at the join."""
        entering = {self.start.successors[0]: taken, self.start.successors[1]: ~taken}
        defined = set(self.start.live_out)
        for arm in self.arms:
            active = entering.get(arm.block)
            if active is None or not np.count_nonzero(active):
                continue
            own = _ArmRegisters(group)
            run_body(own, arm.block)
            leaving = [active]
            if arm.condition:
                condition = arm.condition(own)
                leaving = [active & condition, active & ~condition]
            for successor, threads in zip(arm.block.successors, leaving, strict=True):
                entering[successor] = entering[successor] | threads if successor in entering else threads
            for number in arm.results:
                group[number] = (
                    select(active, own[number], group[number]) if number in defined else own[number]
                )
            defined |= arm.results


def find_short_branch(start: BasicBlock) -> ShortBranch | None:
    """Describes the branch that ends a block. Returns None unless its arms are short and only compute."""
    arms: list[_Arm] = []
    #: The blocks that the arms lead to, and the fewest instructions that a thread runs on its way there.
    ahead = dict.fromkeys(start.successors, 0)
    budget = _MOST_INSTRUCTIONS
    while len(ahead) > 1:
        block = min(ahead, key=lambda block: block.number)
        budget -= len(block.instructions)
        if budget < 0 or block.repeats or not all(map(_is_cheap, block.instructions)):
            return None
        steps = ahead.pop(block) + len(block.instructions)
        for successor in block.successors:
            ahead[successor] = min(steps, ahead.get(successor, steps))
        written = frozenset(number for instruction in block.body for number in instruction.writes())
        guard = block.last.guard if block.last else None
        arms.append(_Arm(block, written & block.live_out, reader(guard, "pred") if guard else None))
    return ShortBranch(start, arms, *ahead.popitem())


def _is_cheap(instruction: Instruction) -> bool:
    return bool(_CHEAP.match(instruction.opcode))
