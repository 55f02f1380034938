"""A row's scan: up the tree of its reduction, and down it again with carries, as Blelloch's does.

A node is a list of terms, one for each operator. All orders here are the scan's, so a reverse one mirrors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...core.groups import Group
from ...core.scalars import BOOL
from ...emit import Reg, Scratch, State, barrier, select, word_count
from ...ops import ANY, Operator, Segmented, UserFunction
from ..terms import (
    Term,
    chain,
    enter,
    has_identity,
    in_scan_order,
    only_if,
    refill,
    states_of,
    with_identities,
)
from ..warp.lanes import Lanes
from .reduce import Elements
from .share import Share

Node = list[Term]


class Tree(NamedTuple):
    total: Node
    #: From the carry of this tree, those of the leaves that the thread holds.
    carries: Callable[[Node], list[Node]]


def _leaf(node: Node) -> Tree:
    return Tree(node, lambda carry: [carry])


def _in_thread(trees: Sequence[Tree]) -> Tree:
    if len(trees) == 1:
        return trees[0]
    first, second = _in_thread(trees[: len(trees) // 2]), _in_thread(trees[len(trees) // 2 :])
    return Tree(
        chain(first.total, second.total),
        lambda carry: first.carries(carry) + second.carries(chain(carry, first.total)),
    )


def _across_lanes(lanes: Lanes, own: Tree, reverse: bool) -> Tree:
    """A butterfly hands each lane its sibling at every level, so the walk down needs no shuffle."""
    total, siblings = own.total, []
    for distance in lanes.group.distances:
        sibling = refill(total, lanes.exchange(states_of(total), distance))
        comes_second = lanes.has_bit(distance) ^ reverse
        siblings.append((sibling, comes_second))
        pairs = zip(total, sibling, strict=True)
        total = [
            mine.holding(mine.op.absorb(mine.state, theirs.state, comes_second)) for mine, theirs in pairs
        ]

    def carries(carry: Node) -> list[Node]:
        for sibling, comes_second in reversed(siblings):
            carry = refill(carry, select(comes_second, states_of(chain(carry, sibling)), states_of(carry)))
        return own.carries(carry)

    return Tree(total, carries)


def _across_warps(share: Share, own: Tree, reverse: bool) -> Tree:
    """Every warp scans all the warps' totals in its lanes, and keeps its own carry."""
    e, warps = share.e, share.placement.warps
    dtypes = [value.dtype for value in states_of(own.total)]
    slots, lanes = Scratch.allocate(e, warps * word_count(dtypes)), Lanes(e, Group(warps))
    barrier(e)  # The slots may still be in use.
    with e.when(e.lane().eq(0)):
        slots.write(share.warp, states_of(own.total))
    barrier(e)
    block = _across_lanes(lanes, _leaf(refill(own.total, slots.read(lanes.position(), dtypes)[0])), reverse)

    def carries(carry: Node) -> list[Node]:
        (each,) = block.carries(carry)
        return own.carries(refill(each, lanes.read_lane(states_of(each), share.warp)))

    return Tree(block.total, carries)


def _row_tree(share: Share, leaves: Sequence[Node], reverse: bool) -> Tree:
    run, lanes = share.placement.run, share.lanes()
    runs = [_in_thread([*map(_leaf, leaves[at : at + run])]) for at in range(0, len(leaves), run)]
    warp = _in_thread([_across_lanes(lanes, tree, reverse) for tree in runs])
    return _across_warps(share, warp, reverse) if share.placement.warps > 1 else warp


class RowScan(NamedTuple):
    ops: Sequence[Operator]
    elements: Elements
    heads: State | None = None
    # `initial` has the result's type, which may need other operators to enter it.
    initial: tuple[Sequence[Operator], State] | None = None
    exclusive: bool = False
    reverse: bool = False
    total: bool = False

    def run(self, share: Share) -> tuple[list[State], State]:
        """The results of each item, and the total if it is wanted."""
        length, order = self.elements.length, slice(None, None, -1 if self.reverse else 1)
        inside, indices = share.presence(length), share.indices()
        own = self._nodes(share, inside)
        start = (
            [term.absent() for term in own[0]] if self.initial is None else self._enter(*self.initial, None)
        )
        if self.heads is None:
            tree = _row_tree(share, own[order], self.reverse)
            carries, total = tree.carries(start)[order], chain(start, tree.total)
        else:
            # The first element starts no new segment, so it does not keep `initial` out.
            heads = [
                head & ok & index.ne(0) for head, ok, index in zip(self.heads, inside, indices, strict=True)
            ]
            carries, total = self._by_segments(share, own, heads, start, order)
        prefixes = carries if self.exclusive else [*map(chain, carries, own)]
        starts_empty, first = self.exclusive and self.initial is None, length - 1 if self.reverse else 0
        results = [
            self._leave(node, at.ne(first) if starts_empty else None)
            for node, at in zip(prefixes, indices, strict=True)
        ]
        return results, self._leave(total, length > 0 if self.initial is None else None) if self.total else ()

    def _nodes(self, share: Share, inside: State) -> list[Node]:
        calls_function = any(isinstance(op, UserFunction) for op in self.ops)
        # Padding comes last, so a plain forward scan never passes it on to an element.
        present = self.elements.presence(inside if self.reverse or self.total or calls_function else None)
        return [self._enter(self.ops, *item) for item in zip(self.elements.operands, present, strict=True)]

    def _enter(self, ops: Sequence[Operator], operands: State, is_present: Reg | None) -> Node:
        terms = enter(in_scan_order(ops, self.reverse), operands)
        if has_identity(ops) and (self.elements.valid is not None or self.heads is not None):
            terms.append(Term(ANY, (operands[0].e.const(BOOL, True),)))
        terms = [Term(term.op.for_partials, term.state).skippable() for term in terms]
        return terms if is_present is None else only_if(is_present, terms)

    def _by_segments(
        self, share: Share, own: Sequence[Node], heads: Sequence[Reg], start: Node, order: slice
    ) -> tuple[list[Node], Node]:
        """A head cuts off what comes before it. In reverse that leaves the head itself behind too."""

        def marked(node: Node, is_cut: Reg) -> Node:
            return [Term(Segmented(term.op), (*term.state, is_cut)) for term in node]

        def plain(node: Node) -> Node:
            return [like.holding(term.state[:-1]) for like, term in zip(own[0], node, strict=True)]

        leaves = [
            marked(only_if(~head, node) if self.reverse else node, head)
            for node, head in zip(own, heads, strict=True)
        ]
        tree, start = _row_tree(share, leaves[order], self.reverse), marked(start, share.e.const(BOOL, False))
        carries = [*map(plain, tree.carries(start)[order])]
        if not self.reverse:
            carries = [only_if(~head, carry) for carry, head in zip(carries, heads, strict=True)]
        return carries, plain(chain(start, tree.total))

    def _leave(self, node: Node, is_present: Reg | None) -> State:
        return with_identities(self.ops, [term.leave() for term in node], is_present)
