"""The lowest levels of a row's reduction, which combine a thread's items into one term for each operator."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...core.groups import Group
from ...core.scalars import BOOL
from ...core.targets import Tier
from ...emit import Reg, Registers, maths
from ...emit.packed import PAIRED_EXTREMES_FROM, Pairs, fresh_zero
from ...emit.sinking import sunk
from ...ops import ANY, ArgExtreme, Extreme, FloatExtreme, Operator, concatenate
from ..strategy import distinct_tiers, is_order_free, specialise
from ..terms import Node, Term, enter, has_identity, refill, states_of
from ..thread.tree import fold_pairwise, fold_terms
from ..warp.batch import reduce_scattered
from ..warp.dispatch import reduce_state
from ..warp.lanes import Lanes
from .argmax import best_in_warp
from .thread_slice import ThreadSlice

_ALL = slice(None)
# A warp with padding folds its items in this many parts, if each then has enough to pay for a branch.
_PARTS, _FEWEST_IN_PART = 4, 8


class Elements(NamedTuple):
    """A thread's input to a reduction or scan: each item's operands for all operators, and its `valid`."""

    operands: Sequence[Registers]
    length: Reg
    valid: Registers | None = None

    def part(self, items: slice) -> Elements:
        return Elements(self.operands[items], self.length, self.valid and self.valid[items])

    def presence(self, inside: Registers | None) -> Sequence[Reg | None]:
        """Returns whether each item counts, given whether it is `inside` the row. None stands for true."""
        return (self.valid or [None] * len(self.operands)) if inside is None else self.counted(inside)

    def counted(self, inside: Registers) -> Registers:
        return inside if self.valid is None else tuple(map(operator.and_, inside, self.valid))


class Folded(NamedTuple):
    """A reduction in progress, whose `terms` have yet to be reduced over the `lanes`."""

    lanes: Lanes
    ops: Sequence[Operator]
    terms: Node

    def at(self, tier: Tier) -> tuple[Lanes, Node]:
        """Returns the lanes and the terms, converted to the states that a tier's strategies work on."""
        lanes = self.lanes._replace(tier=tier)
        return lanes, [
            _as_keys(specialise(op, lanes.group, tier), term)
            for op, term in zip(self.ops, self.terms, strict=True)
        ]

    def warp_total(self) -> Node:
        """Returns the warp's total on every lane. It avoids float redux, whose states do not combine."""
        terms = [*map(_as_keys, self.ops, self.terms)]

        def build(tier: Tier) -> Registers:
            lanes = self.lanes._replace(tier=tier)
            return states_of(term.with_state(reduce_state(lanes, *term)) for term in terms)

        tiers = [tier for tier in distinct_tiers(self.ops, self.lanes.group) if tier < Tier.FLOAT_REDUX]
        return [term.partial() for term in refill(terms, self.lanes.e.by_tier(tiers, build))]


def _as_keys(op: Operator, term: Term) -> Term:
    """Converts a float minimum or maximum to the integer keys that `op` works on. Other terms stay."""
    return Term(op, op.enter(term.leave())) if isinstance(term.op, FloatExtreme) else term


def fold_elements(thread: ThreadSlice, ops: Sequence[Operator], elements: Elements) -> Folded:
    """Reduces each thread's items.

    If `valid` may leave nothing to reduce, a last operator is added that says whether any element counted.
    """
    e, ops = thread.e, list(ops)
    if elements.valid is not None and has_identity(ops):
        ops, true = [*ops, ANY], e.const(BOOL, True)
        elements = elements._replace(operands=[(*operands, true) for operands in elements.operands])
    own_ops = [FloatExtreme(op) if isinstance(op, Extreme) and op.operands[0].is_float else op for op in ops]

    def nodes(inside: Registers | None, items: slice = _ALL) -> list[Node]:
        own = elements.part(items)
        if inside is None and own.valid is None and (node := _extreme_of_pairs(own_ops, own.operands)):
            return [node]
        each = zip(own.operands, own.presence(inside), strict=True)
        return [enter(own_ops, [*map(sunk, operands)], is_present) for operands, is_present in each]

    op, *others = ops
    if others or not isinstance(op, ArgExtreme) or op.state[0].bits < 32 or thread.placement.loads == 1:
        return fold_nodes(thread, ops, elements.length, nodes, takes_slices=True)

    def by_tree() -> Registers:
        runs = _fold_runs(nodes(thread.presence(elements.length)), thread.placement.run)
        return states_of(_join_loads(thread.lanes(), ops, runs).warp_total())

    best = best_in_warp(thread.lanes(), op, elements.operands, thread.is_full(elements.length), by_tree)
    return Folded(thread.lanes()._replace(group=Group(1)), ops, [Term(op, best)])


def _extreme_of_pairs(ops: Sequence[Operator], operands: Sequence[Registers]) -> Node | None:
    """Returns the minimum or maximum of packed 16-bit floats, which newer targets compare two at a time.

    For any other operator or operands, it returns None.
    """
    op, *others = ops
    if others or not isinstance(op, FloatExtreme) or op.magnitude:
        return None
    if (pairs := Pairs.behind(concatenate(operands))) is None:
        return None
    e = pairs.words[0].e

    def among(some: Pairs) -> Registers:
        return fold_pairwise(op, [(item,) for item in some.widened(fresh_zero(e))])

    def paired() -> Registers:
        return among(pairs.extremes(op.verb, op.propagate_nan))

    return [Term(op, e.by_arch(PAIRED_EXTREMES_FROM, paired, partial(among, pairs)))]


def fold_nodes(
    thread: ThreadSlice,
    ops: Sequence[Operator],
    length: Reg,
    nodes: Callable[..., Sequence[Node]],
    takes_slices: bool = False,
) -> Folded:
    """Reduces each thread's `nodes(inside)`, where `inside` is as in `ThreadSlice.by_fullness`.

    If it `takes_slices`, `nodes(inside, items)` returns the nodes of a slice of the items. A warp with
    padding then masks only the slice that the row ends in.
    """
    e, placement, is_free = thread.e, thread.placement, all(map(is_order_free, ops))
    like: Node = []  # Only registers come out of a branch, so this keeps their operators.

    def joined(own: Sequence[Node]) -> list[Registers]:
        runs = _fold_runs(own, len(own) if is_free else placement.run)
        like[:] = runs[0]
        return [*map(states_of, runs)]

    def fold(*arguments: Any) -> list[Registers]:
        return joined(nodes(*arguments))

    def fold_part(start: int, stop: int) -> list[Registers]:
        items, reach = slice(start, stop), length - thread.warp_start

        def with_padding() -> list[Registers]:
            runs = 1 if is_free else (stop - start) // placement.run
            return e.branch(
                reach > start * placement.lanes,
                lambda: fold(thread.presence(length, items), items),
                lambda: [states_of(term.absent() for term in like)] * runs,
            )

        return e.branch(reach >= stop * placement.lanes, partial(fold, None, items), with_padding)

    def ragged() -> list[Registers]:
        count = max(placement.items // _PARTS, _FEWEST_IN_PART, placement.run)
        if not takes_slices or count >= placement.items:
            return fold(thread.presence(length))
        runs = [run for at in range(0, placement.items, count) for run in fold_part(at, at + count)]
        return joined([refill(like, run) for run in runs]) if is_free else runs

    body = partial(e.branch, thread.is_full(length), partial(fold, None), ragged)
    keeps_nan = any(isinstance(op, Extreme) and op.propagate_nan for op in ops)
    runs = e.choosing_once(maths.NAN_MODIFIER_FROM, body) if keeps_nan else body()
    return _join_loads(thread.lanes(), ops, [refill(like, run) for run in runs])


def _fold_runs(items: Sequence[Node], run: int) -> list[Node]:
    return [
        [fold_terms(column).skippable() for column in zip(*items[at : at + run], strict=True)]
        for at in range(0, len(items), run)
    ]


def _join_loads(lanes: Lanes, ops: Sequence[Operator], runs: Sequence[Node]) -> Folded:
    """Reduces each load across the lanes, so that lane `i` has the total of load `i`.

    If there are more loads than lanes, every lane gets the total of them all.
    """
    if len(runs) == 1:
        return Folded(lanes, ops, *runs)
    if len(runs) > (width := lanes.group.threads):
        parts = [
            _join_loads(lanes, ops, runs[at : at + width]).warp_total() for at in range(0, len(runs), width)
        ]
        return Folded(lanes._replace(group=Group(1)), ops, *_fold_runs(parts, len(parts)))
    columns = ([_as_keys(op, term) for term in column] for op, *column in zip(ops, *runs, strict=True))
    terms = [
        first.with_state(reduce_scattered(lanes, first.op, [term.state for term in (first, *rest)]))
        for first, *rest in columns
    ]
    return Folded(lanes._replace(group=Group(len(runs))), ops, terms)
