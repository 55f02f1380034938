"""A row's reduction: the pairwise tree over its elements, whatever the layout."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.groups import Group
from ...core.targets import Tier
from ...emit import Reg, State
from ...ops import Operator
from ..block.reduce import block_scratch, reduce_terms_in_block
from ..strategy import distinct_tiers
from ..terms import with_identities
from ..warp.reduce import reduce_terms
from .fold import Elements, fold_elements
from .share import Share


def reduce(share: Share, ops: Sequence[Operator], elements: Elements) -> State:
    e, exchange, has_elements = share.e, share.exchange(), elements.length > 0
    folded = fold_elements(share, ops, elements)
    if exchange:
        totals = exchange.totals(share.warp, folded.warp_total()).reduced(Tier.INT_REDUX)
        return with_identities(ops, [term.leave() for term in totals], has_elements)
    group = Group(share.placement.threads)
    scratch = block_scratch(e, group, folded.ops)

    def build(tier: Tier) -> State:
        lanes, terms = folded.at(tier)
        if scratch is None:
            return with_identities(ops, reduce_terms(lanes, terms), has_elements)
        return with_identities(ops, reduce_terms_in_block(group, lanes, scratch, terms), has_elements)

    return e.by_tier(distinct_tiers(ops, share.lanes().group), build)


def one_each(share: Share, value: Reg) -> tuple[Share, Elements]:
    """The row that has a `value` from each thread of the group."""
    threads = share.placement.threads
    placement = share.placement._replace(size=threads, loads=1, run=1)
    return Share(share.e, placement), Elements([(value,)], share.first.like(threads))


def reduce_threads(share: Share, op: Operator, value: Reg) -> Reg:
    each, elements = one_each(share, value)
    return reduce(each, [op], elements)[0]
