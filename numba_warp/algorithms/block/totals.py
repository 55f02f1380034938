"""How the totals of a block's warps cross the block, in shared memory.

Each warp writes its total to a slot of its own, and the totals are then combined in one of two ways. Both
take two barriers, and both let the next call use the same slots at once.

- Every warp reads all the totals, and combines them for itself: `Slots.share`. The first barrier waits for
  the last call's reads, and the second for this call's writes.
- The first warp combines the totals, and writes results that all threads read: `in_first_warp`. The totals
  are written before the first barrier and read before the second. The results are written between the two,
  and read after the second.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...core.groups import WARP_SIZE, Group, ceil_power_of_two
from ...core.targets import Tier
from ...emit import Emitter, Reg, Scratch, barrier, pick, word_count
from ..terms import Node, Term, dtypes_of, only_if, refill, states_of
from ..thread.tree import fold_terms
from ..warp.dispatch import reduce_state
from ..warp.lanes import Lanes
from ..warp.sweep import Tree, across_lanes, in_thread, leaf
from .position import BlockPosition


def words_in(node: Node) -> int:
    return word_count(dtypes_of(node))


class Slots(NamedTuple):
    """An array of nodes in shared memory, each with the operators and types of `like`."""

    scratch: Scratch
    like: Node

    @classmethod
    def allocate(cls, e: Emitter, count: int, like: Node, pool: str | None = None) -> Slots:
        return cls(Scratch.allocate(e, count * words_in(like), pool), like)

    def read(self, slot: Reg) -> Node:
        return self.read_run(slot, 1)[0]

    def read_run(self, first: Reg, count: int) -> list[Node]:
        """Reads `count` slots in wide accesses. `first` must be a multiple of `count`."""
        return [refill(self.like, state) for state in self.scratch.read(first, dtypes_of(self.like), count)]

    def write(self, slot: Reg, node: Node) -> None:
        self.scratch.write(slot, states_of(node))

    def share(self, slot: Reg, total: Node, lane: int = 0, also: Callable[[], None] = lambda: None) -> None:
        """Makes the `total` on one `lane` of each warp readable by all, with whatever `also` writes."""
        e = slot.e
        barrier(e)
        with e.when(e.lane().eq(lane)):
            self.write(slot, total)
        also()
        barrier(e)


@contextlib.contextmanager
def in_first_warp(block: BlockPosition) -> Iterator[None]:
    """Runs the code that is emitted inside it on the first warp alone, between two barriers."""
    block.barrier()
    with block.e.when(block.is_first_warp()):
        yield
    block.barrier()


class WarpTotals(NamedTuple):
    """The totals of all the warps of a row, as one warp holds them: each of its `lanes` has a `run`."""

    lanes: Lanes
    run: list[Node]

    @classmethod
    def read(cls, e: Emitter, slots: Slots, warps: int) -> WarpTotals:
        """Reads the totals, and pads them with absent ones up to a power of two.

        More than 32 warps are those of a cluster, whose number is a multiple of a run's length.
        """
        padded = ceil_power_of_two(warps)
        lanes, count = Lanes(e, Group(min(padded, WARP_SIZE))), max(padded // WARP_SIZE, 1)
        first = lanes.position() * count
        if padded == warps:
            return cls(lanes, slots.read_run(first, count))
        run = slots.read_run(first.apply("min", warps - count), count)
        return cls(lanes, [only_if(first < warps, node) for node in run])

    @classmethod
    def of_block(cls, e: Emitter, warps: int, warp: Reg, own: Node) -> WarpTotals:
        """Shares this warp's `own` total with the block, and returns the totals of all its warps."""
        slots = Slots.allocate(e, warps, own)
        slots.share(warp, own)
        return cls.read(e, slots, warps)

    def reduced(self, tier: Tier) -> Node:
        """Returns the total of all the warps."""
        lanes, terms = self.lanes._replace(tier=tier), map(fold_terms, zip(*self.run, strict=True))
        return [Term(op, reduce_state(lanes, op, state)) for op, state in terms]

    def tree(self, warp: Reg, own: Tree, reverse: bool) -> Tree:
        """Returns the tree over all the warps, of which this one is number `warp` and has the tree `own`."""
        order = slice(None, None, -1 if reverse else 1)
        whole = across_lanes(self.lanes, in_thread([*map(leaf, self.run[order])]), reverse)

        def carries(carry: Node) -> list[Node]:
            columns = zip(*map(states_of, whole.carries(carry)[order]), strict=True)
            state = [pick(column, warp) for column in columns]
            return own.carries(refill(carry, self.lanes.read_lane(state, warp // len(self.run))))

        return Tree(whole.total, carries)
