"""Shared memory through which a group rearranges a row. The sorts and all moves of elements share it.

Every thread writes its items at their positions, the group meets at a barrier, and every thread reads the
positions that it wants. One 32-bit word of each item passes at a time. A row that does not fit passes in
turns, each of which carries one stretch of its positions.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ...core.groups import is_power_of_two
from ...core.layouts import Placement
from ...core.scalars import BOOL, UINT32
from ...emit import Reg, Registers, Scratch, pack, select, unpack
from ...emit.vectors import WIDEST
from ...ops import concatenate
from .thread_slice import ThreadSlice

# The limit for a block, which leaves most of the shared memory to the kernel.
_MOST_WORDS = 4096
# More turns than this become a loop, so that the code does not grow with the square of the row.
_MOST_UNROLLED_TURNS = 4
Position = TypeVar("Position", int, Reg)


class Positions(NamedTuple):
    """The `width` positions from `first + step` on. Those three numbers have no bit in common."""

    first: Reg
    step: int = 0
    width: int = 1
    #: If given, the positions are written only where this is true.
    when: Reg | None = None


class _Progress(NamedTuple):
    turn: Reg
    found: list[Registers]


def positions_of(first: Reg, placement: Placement) -> list[Positions]:
    """Returns the positions of the items of the thread whose first item is at `first`."""
    count = min(placement.run, WIDEST)
    return [Positions(first.view(UINT32), step, count) for step in placement.steps[::count]]


class GroupExchange:
    """With `is_dense`, all positions must be in the row, and neighbouring lanes should use nearby ones.

    That needs no spare words within the group's part, and so saves most of the arithmetic of an address.
    """

    def __init__(self, thread: ThreadSlice, is_dense: bool = False) -> None:
        placement, e, self._is_dense = thread.placement, thread.e, is_dense
        words = min(placement.block_threads * placement.items, _MOST_WORDS)
        self.thread, self._per_turn = thread, words // placement.per_block
        self.turns = -(-placement.capacity // self._per_turn)
        self._start = thread.group_in_block * self._per_turn
        pool = f"exchange_{placement.threads}_{self._per_turn}"
        self._scratch = Scratch.allocate(e, _padded(words), pool=pool)

    def move(
        self, items: Sequence[Registers], source: Sequence[Positions], wanted: Sequence[Positions]
    ) -> list[Registers]:
        """Returns the items at the `wanted` positions, where each thread's `items` lie at its `source`."""
        writers = (
            functools.partial(self.write, words, source) for words in zip(*map(pack, items), strict=True)
        )
        columns = [self._in_turns(write, wanted) for write in writers]
        return [unpack(words, [scalar.dtype for scalar in items[0]]) for words in zip(*columns, strict=True)]

    def maxima(
        self, words: Sequence[Reg], targets: Sequence[Positions], own: Sequence[Positions]
    ) -> Registers:
        """Returns for each of the thread's `own` positions the greatest word sent there, or else 0."""
        zeros = [self.thread.e.word(0)] * sum(each.width for each in own)

        def write(turn: Reg | int) -> None:
            self.write(zeros, own, turn)
            for word, target in zip(words, targets, strict=True):
                scratch, slot = self._slot(target)
                scratch.raise_if(self._is_written(turn, target), slot, word)
            self.thread.sync()

        return self._in_turns(write, own)

    def write(self, words: Sequence[Reg], source: Sequence[Positions], turn: Reg | int = 0) -> None:
        """Writes one turn's words. Its barriers wait for the last reads, and make the words visible."""
        self.thread.sync()
        for own, end in zip(source, itertools.accumulate(each.width for each in source), strict=True):
            scratch, slot = self._slot(own)
            is_written = self._is_written(turn, own)
            if own.when is not None and own.width == 1:
                scratch.write_if(is_written, slot, words[end - 1])
                continue
            with self.thread.e.when(is_written):
                scratch.write(slot // own.width, words[end - own.width : end])
        self.thread.sync()

    def read(self, wanted: Positions) -> Registers:
        scratch, slot = self._slot(wanted)
        return concatenate(scratch.read(slot, [UINT32], wanted.width))

    def _is_written(self, turn: Reg | int, positions: Positions) -> Reg:
        conditions = [self._is_in(turn, positions)] if self.turns > 1 else []
        conditions += [] if positions.when is None else [positions.when]
        return functools.reduce(operator.and_, conditions, self.thread.e.const(BOOL, True))

    def _in_turns(self, write: Callable[[Reg | int], None], wanted: Sequence[Positions]) -> Registers:
        e = self.thread.e

        def take_turn(turn: Reg | int, found: Sequence[Registers]) -> list[Registers]:
            write(turn)
            read = [self.read(each) for each in wanted]
            if not found:
                return read
            return [*map(select, (self._is_in(turn, each) for each in wanted), read, found)]

        found: list[Registers] = []
        if self.turns <= _MOST_UNROLLED_TURNS:
            for turn in range(self.turns):
                found = take_turn(turn, found)
            return concatenate(found)
        # The first turn is hidden from LLVM, which would unroll the loop.
        start = _Progress(e.word(0).opaque(), [(e.word(0),) * each.width for each in wanted])
        end = e.loop(
            lambda now: now.turn < self.turns, lambda now: _Progress(now.turn + 1, take_turn(*now)), start
        )
        return concatenate(end.found)

    def _is_in(self, turn: Reg | int, positions: Positions) -> Reg:
        return (positions.first // self._per_turn).eq(turn - positions.step // self._per_turn)

    def _slot(self, positions: Positions) -> tuple[Scratch, Reg]:
        if self._is_dense:
            within = positions.first if self.turns == 1 else positions.first % self._per_turn
            return self._scratch.after(positions.step % self._per_turn), _padded(self._start) + within
        position = self._within_turn(positions.first) | self._start
        return self._scratch.after(_padded(positions.step % self._per_turn)), _padded(position)

    def _within_turn(self, position: Reg) -> Reg:
        """Any position, also one outside the row, must end in a slot that has been written."""
        if is_power_of_two(self._per_turn):
            return position % self._per_turn
        return position.apply("min", self._per_turn - 1)  # There is only one turn.


def _padded(position: Position) -> Position:
    """Adds four spare words after every 32, which keeps the threads' wide accesses in different banks."""
    return position + ((position >> 5) << 2)
