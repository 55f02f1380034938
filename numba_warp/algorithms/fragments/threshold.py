"""Finding which of a tile's codes can be among the `k` lowest, so that few need ranking."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ...core.scalars import UINT32
from ...emit import Reg, State, join_words
from ...ops import Arithmetic, Extreme, Operator
from ..warp.ranking import code_words, sort_words
from .reduce import Elements, reduce
from .scan import RowScan
from .share import Share

_SUM = Arithmetic("add", UINT32, UINT32)


class Cut(NamedTuple):
    """The items that survive are those whose `scores` are at most `limit`."""

    scores: State
    limit: Reg
    #: How many survive on this thread, on those of lower rank, and on all.
    own: Reg
    before: Reg
    total: Reg

    @property
    def registers(self) -> State:
        return *self.scores, *self[1:]

    @classmethod
    def of(cls, registers: State) -> Cut:
        return cls(registers[:-4], *registers[-4:])


def _one_each(share: Share, value: Reg) -> tuple[Share, Elements]:
    threads = share.placement.threads
    placement = share.placement._replace(size=threads, loads=1, run=1)
    return Share(share.e, placement), Elements([(value,)], share.first.like(threads))


def _over_threads(share: Share, op: Operator, value: Reg) -> Reg:
    each, elements = _one_each(share, value)
    return reduce(each, [op], elements)[0]


def _extreme(share: Share, verb: str, code: Reg) -> Reg:
    return _over_threads(share, Extreme(verb, code.dtype, code.dtype), code)


def _lowest(codes: Sequence[Reg]) -> Reg:
    return functools.reduce(lambda a, b: a.apply("min", b), codes)


def _count(scores: State, limit: Reg) -> Reg:
    return functools.reduce(Reg.count_if, (score <= limit for score in scores), limit.e.word(0))


def cut_at(share: Share, scores: State, limit: Reg) -> Cut:
    each, elements = _one_each(share, own := _count(scores, limit))
    ((before,),), (total,) = RowScan([_SUM], elements, exclusive=True, total=True).run(each)
    return Cut(scores, limit, own, before, total)


def first_bound(share: Share, codes: State, length: Reg, k: int) -> Reg:
    """A code that `k` items reach: each full warp vouches for its part of `k`, with its threads' lowest."""
    placement, lanes, last = share.placement, share.lanes(), codes[0].like(codes[0].dtype.highest)
    if k > placement.threads:
        return last
    (words,) = sort_words(lanes, [code_words(_lowest(codes))])
    span = placement.lanes * placement.items
    vouching = (
        (length.view(UINT32) // span).apply("max", -(-k // placement.lanes)) if placement.warps > 1 else None
    )
    words = lanes.read_position(words, k - 1 if vouching is None else share.e.word(k - 1) // vouching)
    bound = words[0] if len(words) == 1 else join_words(words[1], words[0], last.dtype)
    return bound if vouching is None else _extreme(share, "max", (share.warp < vouching).choose(bound, 0))


def narrow(share: Share, codes: State, bound: Reg, k: int, room: int) -> tuple[Cut, Reg]:
    """Leaves at most `room` items, with all of the `k` lowest that are within `bound`, and gives a new bound.

    The worst case is a bisection of the codes' bits, and one of the indices' if too many tie.
    """
    e = share.e

    def bisect(scores: State, low: Reg, high: Reg, total: Reg) -> State:
        """Fewer than `k` are below `low`, and `total` are at most `high`."""

        def halve(state: State) -> State:
            low, high, total = state
            middle = low + (high - low >> 1)
            count = _over_threads(share, _SUM, _count(scores, middle))
            suffices = count >= k
            return (
                suffices.choose(low, middle + 1),
                suffices.choose(middle, high),
                suffices.choose(count, total),
            )

        return e.loop(lambda state: (state[0] < state[1]) & (state[2] > room), halve, (low, high, total))[1:]

    def break_ties(tied: Reg, total: Reg) -> State:
        scores = tuple(
            code.eq(tied).choose(index.resize(code.dtype), (code < tied).choose(code.like(0), -1))
            for code, index in zip(codes, (index + 1 for index in share.indices()), strict=True)
        )
        return *scores, bisect(scores, tied.like(1), tied.like(share.placement.capacity), total)[0]

    def tighten() -> State:
        tighter, total = bisect(codes, _extreme(share, "min", _lowest(codes)), bound, loose.total)
        *scores, limit = e.branch(total > room, lambda: break_ties(tighter, total), lambda: (*codes, tighter))
        return *cut_at(share, tuple(scores), limit).registers, tighter

    loose = cut_at(share, codes, bound)
    if room >= share.placement.capacity:
        return loose, bound
    *cut, tighter = e.branch(loose.total > room, tighten, lambda: (*loose.registers, bound), likely=False)
    return Cut.of(tuple(cut)), tighter
