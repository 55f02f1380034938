"""The scan of a row: up the tree of its reduction, and down it again with carries, as in `warp/sweep.py`.

"First" and "before" refer to the order of the scan, so a reverse scan is the mirror image.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...core.scalars import BOOL
from ...emit import Emitter, Reg, Registers
from ...ops import ANY, FlagArithmetic, Operator, Segmented, Skipping, UserFunction
from ..block.totals import WarpTotals
from ..scan_call import ScanOptions
from ..terms import (
    Node,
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
from ..warp.sweep import Tree, across_lanes, in_thread, leaf
from .counting import count_tree
from .fold import Elements
from .thread_slice import ThreadSlice


def load_tree(lanes: Lanes, run: Sequence[Node], reverse: bool = False) -> Tree:
    """Returns the tree over one load, which is a `run` from each lane."""
    return across_lanes(lanes, in_thread([*map(leaf, run)]), reverse)


class TreeScan(NamedTuple):
    """A scan of a thread's items. It makes the leaves of the tree, and turns their carries into results."""

    ops: Sequence[Operator]
    elements: Elements
    heads: Registers | None = None
    options: ScanOptions = ScanOptions()
    #: Whether the elements are only a piece of the row, which starts from a carry.
    is_piece: bool = False

    @property
    def calls_function(self) -> bool:
        return any(isinstance(op, UserFunction) for op in self.ops)

    @property
    def counts_flags(self) -> bool:
        op, *others = self.ops
        is_plain = not others and self.heads is None and not self.options.reverse
        return is_plain and isinstance(op, FlagArithmetic) and op.verb == "add"

    @property
    def tracks_presence(self) -> bool:
        """Whether a last term must record that a prefix has operands, since its index does not show that."""
        may_be_empty = self.elements.valid is not None or self.heads is not None
        return has_identity(self.ops) and (may_be_empty or (self.is_piece and self.options.exclusive))

    @property
    def node_ops(self) -> list[Operator]:
        """The operators of the terms that `leaves` returns."""
        ops = [
            op.for_partials
            for op in (*in_scan_order(self.ops, self.options.reverse), *[ANY] * self.tracks_presence)
        ]
        ops = [op if op.neutral is not None else Skipping(op) for op in ops]
        return ops if self.heads is None else [*map(Segmented, ops)]

    def without_head_on(self, is_first: Reg) -> TreeScan:
        """Returns this scan with no head on the very first element, where it would keep `initial` out."""
        if self.heads is None:
            return self
        return self._replace(heads=(self.heads[0] & ~is_first, *self.heads[1:]))

    def nodes(self, inside: Registers | None) -> list[Node]:
        """Returns a node for each item. If `inside` says which items are elements, the others are absent."""
        items = zip(self.elements.operands, self.elements.presence(inside), strict=True)
        return [self._enter(self.ops, *item) for item in items]

    def leaves(self, nodes: Sequence[Node], inside: Registers | None) -> list[Node]:
        """Marks the `nodes` that are heads. In reverse a head ends its segment, and so passes nothing on."""
        if self.heads is None:
            return list(nodes)
        heads = self.heads if inside is None else [a & b for a, b in zip(self.heads, inside, strict=True)]
        return [
            _marked(only_if(~head, node) if self.options.reverse else node, head)
            for node, head in zip(nodes, heads, strict=True)
        ]

    def root_carry(self, e: Emitter) -> Node:
        """Returns `initial` as a node, or else an absent node."""
        if self.options.initial is None:
            node = [term.absent() for term in self._enter(self.ops, self.elements.operands[0], None)]
        else:
            node = self._enter(*self.options.initial, None)
        return node if self.heads is None else _marked(node, e.const(BOOL, False))

    def results(
        self, nodes: Sequence[Node], carries: Sequence[Node], is_first: Sequence[Reg | None]
    ) -> list[Registers]:
        """Returns each item's results. `is_first` marks the scan's first element; None stands for false."""
        carries = [*map(_unmarked, carries)]
        if self.heads is not None and not self.options.reverse:
            carries = [only_if(~head, carry) for carry, head in zip(carries, self.heads, strict=True)]
        prefixes = carries if self.options.exclusive else [*map(chain, carries, nodes)]
        return [
            self._leave(node, ~flag if self.options.starts_empty and flag is not None else None)
            for node, flag in zip(prefixes, is_first, strict=True)
        ]

    def total(self, node: Node) -> Registers:
        """Returns the results of the `node` that combines `initial` and the whole row."""
        return self._leave(
            _unmarked(node), self.elements.length > 0 if self.options.initial is None else None
        )

    def _enter(self, ops: Sequence[Operator], operands: Registers, is_present: Reg | None) -> Node:
        terms = enter(in_scan_order(ops, self.options.reverse), operands)
        if self.tracks_presence:
            terms.append(Term(ANY, (operands[0].e.const(BOOL, True),)))
        terms = [term.partial().skippable() for term in terms]
        return terms if is_present is None else only_if(is_present, terms)

    def _leave(self, node: Node, is_present: Reg | None) -> Registers:
        return with_identities(self.ops, [term.leave() for term in node], is_present)


def _marked(node: Node, is_cut: Reg) -> Node:
    return [Term(Segmented(term.op), (*term.state, is_cut)) for term in node]


def _unmarked(node: Node) -> Node:
    return [
        Term(op.inner, state[:-1]) if isinstance(op, Segmented) else Term(op, state) for op, state in node
    ]


def _row_tree(thread: ThreadSlice, scan: TreeScan, leaves: Sequence[Node]) -> Tree:
    exchange, lanes = thread.cluster_exchange(), thread.lanes()
    run, warps, reverse = thread.placement.run, thread.placement.warps, scan.options.reverse
    if scan.counts_flags:
        own = count_tree(thread, leaves[0][0].op, scan.elements)
    else:
        own = in_thread(
            [load_tree(lanes, leaves[at : at + run], reverse) for at in range(0, len(leaves), run)]
        )
    if exchange:
        return exchange.totals(thread.warp, own.total).tree(thread.warp, own, reverse)
    if warps > 1:
        return WarpTotals.of_block(thread.e, warps, thread.warp, own.total).tree(thread.warp, own, reverse)
    return own


def state_of_row(thread: ThreadSlice, scan: TreeScan) -> Registers:
    """Returns the state of the root of a piece's tree."""
    inside = thread.presence(scan.elements.length)
    leaves = scan.leaves(scan.nodes(inside), inside)[:: -1 if scan.options.reverse else 1]
    return states_of(_row_tree(thread, scan, leaves).total)


def scan_from_carry(thread: ThreadSlice, scan: TreeScan, carry: Registers) -> list[Registers]:
    """Returns the results of each item of a piece, given the state of all that comes before it."""
    inside = thread.presence(scan.elements.length) if scan.options.reverse or scan.calls_function else None
    nodes, order = scan.nodes(inside), slice(None, None, -1 if scan.options.reverse else 1)
    leaves = scan.leaves(nodes, inside)
    carries = _row_tree(thread, scan, leaves[order]).carries(refill(leaves[0], carry))
    return scan.results(nodes, carries[order], [None] * len(nodes))


def scan_row(thread: ThreadSlice, scan: TreeScan) -> tuple[list[Registers], Registers]:
    """Returns the results of each item, and the total if that is asked for."""
    options = scan.options
    if options.initial is not None:
        thread.claim_same(
            options.initial.values, "a scan needs the same initial on every thread of its group"
        )
    scan, length = scan.without_head_on(thread.first.eq(0)), scan.elements.length
    # Padding comes last, so a plain forward scan never passes it on to an element.
    inside = thread.presence(length) if options.reverse or options.total or scan.calls_function else None
    nodes, order = scan.nodes(inside), slice(None, None, -1 if options.reverse else 1)
    tree, start = _row_tree(thread, scan, scan.leaves(nodes, inside)[order]), scan.root_carry(thread.e)
    is_first = [at.eq(length - 1 if options.reverse else 0) for at in thread.indices()]
    results = scan.results(nodes, tree.carries(start)[order], is_first)
    return results, scan.total(chain(start, tree.total)) if options.total else ()
