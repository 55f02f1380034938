"""A reduction's way across the blocks.

A block takes a ticket at its parent, and goes on taking them upwards while it gets the last. It then joins
those nodes, and so waits only for blocks that are running. Tickets count round to zero, and a slot's one
reader clears it, which leaves the workspace as it was.
"""

from __future__ import annotations

from typing import NamedTuple

from ...core.grids import FAN_IN, most_parents
from ...core.scalars import BOOL, INT64, UINT32, UINT64
from ...emit import Array, Reg, Scratch, State, barrier, relaxed, select, sync_lanes
from ..block.place import Place
from ..terms import Node, refill, states_of
from ..warp.lanes import Lanes
from .levels import Levels
from .workspace import Workspace

_TAG = 1


class _Step(NamedTuple):
    """A block's ancestor: its `number` among the `peers` of its level, whose slots start at `start`."""

    number: Reg
    peers: Reg
    start: Reg

    @property
    def parent(self) -> _Step:
        return _Step(self.number // FAN_IN, (self.peers + (FAN_IN - 1)) // FAN_IN, self.start + self.peers)

    @property
    def eldest(self) -> Reg:
        return self.number & -FAN_IN

    @property
    def siblings(self) -> Reg:
        """It counts as one itself."""
        return (self.peers - self.eldest).apply("min", FAN_IN)


def _meet(lanes: Lanes) -> State:
    """A warp that a loop has split would stay so, and each of its shuffles would be slow."""
    sync_lanes(lanes.e, lanes.mask)
    return ()


class GridReduce:
    """Make one before the work that leads to the warps' totals, which hides the wait for its tickets."""

    def __init__(self, block: Place, array: Array, like: Node) -> None:
        e = self.e = block.e
        self.block, self.work, blocks = block, Workspace(array, like), e.block_count()
        self.work.check_size("grid_reduce")
        self._tickets = self.work.first_word(blocks + most_parents(blocks))
        self._own = _Step(e.block_index().resize(UINT32), blocks.resize(UINT32), e.word(0))
        self._nodes_left, self._scans = e.branch(
            block.rank.eq(0), self._take_tickets, lambda: [e.word(0), e.const(UINT64, 0)]
        )
        block.in_each_warp(Lanes(e), _meet)

    def _take_tickets(self) -> State:
        """Gives the nodes of the level where this block's work ends (1 for the root), and the first word."""
        e, work = self.e, self.work
        scans = relaxed.load(work.address(0))

        def take(state: State) -> State:
            step = _Step(*state[1:])
            ticket = self._tickets + (step.parent.start + step.parent.number - self._own.peers).resize(INT64)
            is_last = relaxed.count_round(work.address(ticket), step.siblings - 1).eq(step.siblings - 1)
            return is_last, *select(is_last, step.parent, step)

        _, *last = e.loop(
            lambda state: state[0] & (_Step(*state[1:]).peers > 1), take, (e.const(BOOL, True), *self._own)
        )
        return _Step(*last).peers, scans

    def _take_notes(self, notes: Scratch) -> None:
        reason = "grid_reduce was given the workspace of a grid_scan: each call needs its own"
        # Hidden from LLVM, which would test it before the first ticket, and so wait twice.
        self.e.require(self._scans.opaque().eq(0), reason)
        notes.write(self.e.word(0), [self._nodes_left])

    def total(self, own: Node) -> tuple[Node, Reg]:
        """From each warp's `own` total, the grid's, and whether this block is the one that has it."""
        e, work, tag = self.e, self.work, self.e.word(_TAG)
        levels = Levels(self.block, own, kept=1, notes=1)
        levels.collect(lambda: self._take_notes(levels.notes))
        ((nodes_left,),) = levels.notes.read(e.word(0), [UINT32])

        def climb(state: State) -> State:
            step, node = _Step(*state[:3]), refill(own, state[3:])
            with e.when(levels.has_total):
                work.publish(step.start + step.number, node, tag)

            def child(mask: Reg | int, i: Reg) -> Node:
                slot, exists = step.start + step.eldest + i, i < step.siblings
                found = work.wait_for(mask, slot, tag, exists, levels.absent)
                with e.when(exists):
                    work.clear(slot)
                return found

            return *step.parent, *states_of(levels.join(0, child))

        with e.when(levels.is_worker & self.block.row.eq(0)):
            state = e.loop(
                lambda state: _Step(*state[:3]).peers > nodes_left,
                climb,
                (*self._own, *states_of(levels.join_warps())),
            )
            step = _Step(*state[:3])
            with e.when(levels.has_total & (nodes_left > 1)):
                work.publish(step.start + step.number, refill(own, state[3:]), tag)

        def root() -> State:
            barrier(e)
            return states_of(levels.read(0, FAN_IN - 1))

        done = nodes_left.eq(1)
        return refill(own, e.branch(done, root, lambda: states_of(levels.absent), likely=False)), done
