"""A row's reduction: the pairwise tree over its elements, whatever the layout."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...core.groups import Group
from ...core.scalars import BOOL
from ...core.targets import Tier
from ...emit import Reg, State, maths
from ...ops import ANY, Extreme, FloatExtreme, Operator, concatenate, split_among
from ..block.reduce import block_scratch, reduce_terms_in_block
from ..strategy import distinct_tiers, is_order_free, specialise
from ..terms import Term, enter, has_identity, with_identities
from ..thread.tree import fold_pairwise
from ..warp.batch import reduce_scattered
from ..warp.lanes import Lanes
from ..warp.reduce import reduce_terms
from ..warp.single import reduce_state
from .share import Share


class Elements(NamedTuple):
    """For each of a thread's items, the operands of all the operators, and whether it is valid."""

    operands: Sequence[State]
    length: Reg
    valid: State | None = None

    def presence(self, inside: State | None) -> Sequence[Reg | None]:
        """Which items count, given which are no padding. None stands for true."""
        if inside is None or self.valid is None:
            return inside or self.valid or [None] * len(self.operands)
        return [a & b for a, b in zip(inside, self.valid, strict=True)]


def reduce(share: Share, ops: Sequence[Operator], elements: Elements) -> State:
    e, placement, everyone = share.e, share.placement, share.lanes()
    tracks_presence = elements.valid is not None and has_identity(ops)
    if tracks_presence:
        ops_and_presence, true = [*ops, ANY], e.const(BOOL, True)
        elements = elements._replace(operands=[(*operands, true) for operands in elements.operands])
    else:
        ops_and_presence = list(ops)
    is_free = all(map(is_order_free, ops))
    columns = _fold_in_thread(
        share, ops_and_presence, elements, placement.items if is_free else placement.run
    )
    group = Group(placement.threads)
    scratch = block_scratch(e, group, ops_and_presence)

    def build(tier: Tier) -> State:
        lanes = everyone._replace(tier=tier)
        terms = [_join_loads(lanes, op, column) for op, column in zip(ops_and_presence, columns, strict=True)]
        if (count := len(columns[0])) > 1:
            lanes = lanes._replace(group=Group(count if count <= placement.lanes else 1))
        results = (
            reduce_terms(lanes, terms)
            if scratch is None
            else reduce_terms_in_block(group, lanes, scratch, terms)
        )
        return with_identities(ops, results, elements.length > 0)

    return e.by_tier(distinct_tiers(ops, everyone.group), build)


def one_each(share: Share, value: Reg) -> tuple[Share, Elements]:
    """The row that has a `value` from each thread of the group."""
    threads = share.placement.threads
    placement = share.placement._replace(size=threads, loads=1, run=1)
    return Share(share.e, placement), Elements([(value,)], share.first.like(threads))


def reduce_threads(share: Share, op: Operator, value: Reg) -> Reg:
    each, elements = one_each(share, value)
    return reduce(each, [op], elements)[0]


def _fold_in_thread(
    share: Share, ops: Sequence[Operator], elements: Elements, count: int
) -> list[list[Term]]:
    """For each operator, the tree over each `count` of the thread's items."""
    own_ops = [FloatExtreme(op) if isinstance(op, Extreme) and op.operands[0].is_float else op for op in ops]
    folded: list[Term] = []

    def fold(inside: State | None) -> State:
        present = elements.presence(inside)
        items = [
            enter(own_ops, operands, flag) for operands, flag in zip(elements.operands, present, strict=True)
        ]
        runs = [
            column[at : at + count]
            for column in zip(*items, strict=True)
            for at in range(0, len(items), count)
        ]
        folded[:] = [_fold(run).skippable() for run in runs]
        return concatenate(term.state for term in folded)

    body = partial(share.by_fullness, elements.length, fold)
    keeps_nan = any(isinstance(op, FloatExtreme) and op.propagate_nan for op in own_ops)
    registers = share.e.choosing_once(maths.NAN_MODIFIER_FROM, body) if keeps_nan else body()
    states = split_among(registers, (term.state for term in folded))
    terms, each = [*map(Term.holding, folded, states)], len(folded) // len(ops)
    return [terms[at : at + each] for at in range(0, len(terms), each)]


def _fold(terms: Sequence[Term]) -> Term:
    return Term(terms[0].op.for_partials, fold_pairwise(terms[0].op, [term.state for term in terms]))


def _join_loads(lanes: Lanes, op: Operator, runs: Sequence[Term]) -> Term:
    """Reduces each load across the lanes. Lane `i` keeps load `i`; with too few, all get the total."""
    if isinstance(runs[0].op, FloatExtreme):
        by_keys = specialise(op, lanes.group, lanes.tier) if len(runs) == 1 else op
        runs = [Term(by_keys, by_keys.enter(run.leave())) for run in runs]
    if len(runs) == 1:
        return runs[0]
    op, states, width = runs[0].op, [run.state for run in runs], lanes.group.threads
    if len(runs) <= width:
        return Term(op, reduce_scattered(lanes, op, states))
    scattered = (reduce_scattered(lanes, op, states[at : at + width]) for at in range(0, len(runs), width))
    return _fold([Term(op, reduce_state(lanes, op, state)) for state in scattered])
