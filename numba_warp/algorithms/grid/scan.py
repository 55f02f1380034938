"""A scan's way across the blocks.

A block publishes one node: the highest that ends in it. That needs only the node's children, so no chain of
waits forms. Its carry needs the nodes to its left at each level, which are all from blocks that started
earlier. A word's tag is the number of the launch, which the last block advances.
"""

from __future__ import annotations

from ...core.grids import FAN_IN, LEVEL_BITS, LEVELS
from ...core.scalars import INT64, UINT32, UINT64
from ...emit import Array, Reg, State, barrier, relaxed
from ..block.place import Place
from ..terms import Node, refill, states_of
from .levels import Levels
from .workspace import TAG_BITS, Workspace

# Words that the grid does not reach get the launch's tag this often, so that no old tag comes round again.
_RETAG_EVERY = 1 << TAG_BITS - 1
# On a full card the nodes come late, and asking early slows their writers. Nanoseconds, for the first
# worker and for the others.
_NAPS_FROM, _NEAR_NAP, _FAR_NAP = 512, 1500, 3000


class GridScan:
    """Make one before the work that leads to the warps' totals, which hides its read of the workspace."""

    def __init__(self, block: Place, array: Array) -> None:
        e = self.e = block.e
        self.block, self.array, self.index = block, array, e.block_index().resize(UINT32)
        e.require(array.shape[0] > 0, "the workspace is too small for grid_scan: use grid_workspace(blocks)")
        self.counter, never = array.address(e.const(INT64, 0)), [e.const(UINT64, 0)]
        (self._earlier,) = e.branch(block.rank.eq(0), lambda: [relaxed.load(self.counter)], lambda: never)

    def carry(self, own: Node, root_carry: Node) -> Node:
        """What comes before this warp, whose total is `own`."""
        e, block, count = self.e, self.block, self.e.block_count().resize(UINT32)
        work, levels = Workspace(self.array, own), Levels(block, own, kept=1 + LEVELS, notes=1)
        work.check_size("grid_scan")
        launch = self._earlier + 1
        levels.collect(lambda: levels.notes.write(e.word(0), [launch.resize(UINT32)]))
        ((tag,),) = levels.notes.read(e.word(0), [UINT32])
        position = self.index * FAN_IN + block.row
        top = (position | FAN_IN - 1).highest_bit() // LEVEL_BITS
        with e.when(levels.is_worker):
            self._fill(levels, work, tag, top)
        barrier(e)
        with e.when(self.index.eq(count - 1), likely=False):
            # Every block has published, so each has read the counter.
            with e.when(block.rank.eq(0)):
                relaxed.store(self.counter, launch)
            with e.when((tag % _RETAG_EVERY).eq(0), likely=False):
                self._retag(work, work.first_word(e.block_count()), tag)

        def descend(state: State) -> State:
            level, carry = state[0] - 1, refill(own, state[1:])
            return level, *states_of(
                levels.descend(level, position >> level * LEVEL_BITS & FAN_IN - 1, carry)
            )

        return refill(own, e.loop(lambda state: state[0] > 0, descend, (top + 1, *states_of(root_carry)))[1:])

    def _fill(self, levels: Levels, work: Workspace, tag: Reg, top: Reg) -> None:
        """The first worker climbs to the block's node. The levels above that are shared among all."""
        e, worker = self.e, self.block.row
        highest = (~self.index).lowest_bit() // LEVEL_BITS

        def join(level: Reg, others: Node) -> Node:
            """The children to the left of this block's ancestor, and then `others`."""
            shift = (level - 1) * LEVEL_BITS
            own = self.index >> shift

            def child(mask: Reg | int, i: Reg) -> Node:
                return work.wait_for(
                    mask, ((own & -FAN_IN) + i + 1 << shift) - 1, tag, i < own % FAN_IN, others
                )

            return levels.join(level, child)

        def climb(state: State) -> State:
            level, node = state[0] + 1, refill(levels.own, state[1:])
            return level, *states_of(join(level, node))

        def look_left(state: State) -> State:
            join(state[0], levels.absent)
            return (state[0] + levels.workers,)

        with e.when(worker.eq(0)):
            _, *node = e.loop(
                lambda state: state[0] < highest, climb, (e.word(0), *states_of(levels.join_warps()))
            )
            with e.when(levels.has_total):
                work.publish(self.index, refill(levels.own, node), tag)
        with e.when(self.index >= _NAPS_FROM):
            relaxed.nap(worker.eq(0).choose(e.word(_NEAR_NAP), _FAR_NAP))
        e.loop(lambda state: state[0] <= top, look_left, (highest + 1 + worker,))

    def _retag(self, work: Workspace, first: Reg, tag: Reg) -> None:
        def write(state: State) -> State:
            relaxed.store(work.address(state[0]), work.tagged(tag))
            return (state[0] + self.block.threads.resize(INT64),)

        self.e.loop(
            lambda state: state[0] < self.array.shape[0], write, (first + self.block.rank.resize(INT64),)
        )
