"""Moves a warp's runs along the row by a few bytes, so that a misaligned row gets aligned accesses.

Narrow accesses would do no better than use a part of each sector, which a store pays for in full.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial

from ...core.scalars import UINT32
from ...emit import Reg, State, select
from ...ops import concatenate
from .share import Share


def towards_end(share: Share, runs: Sequence[State], head: State, skipped: Reg, itemsize: int) -> State:
    """Each run becomes what starts `skipped` bytes into the `len(head)` words before it.

    `head` is those words for the warp's first run, on its first lane.
    """
    lane, last = share.rank % share.placement.lanes, share.placement.lanes - 1

    def build(word: int) -> list[State]:
        tails = [run[word - len(head) :] for run in runs]
        sent = [tails[0], *(select(lane.eq(last), *pair) for pair in itertools.pairwise(tails))]
        received = [_from_neighbour(share, words, lane - 1) for words in sent]
        received[0] = select(lane.eq(0), head[word:], received[0])
        return [before + run for before, run in zip(received, runs, strict=True)]

    return _shift(build, len(runs[0]), skipped, len(head), itemsize)


def towards_start(share: Share, runs: Sequence[State], widest: int, skipped: Reg, itemsize: int) -> State:
    """Each run becomes what starts `skipped` bytes into it, which is less than `widest` words."""
    lane = share.rank % share.placement.lanes

    def build(word: int) -> list[State]:
        heads = [run[: word + (itemsize < 4)] for run in runs]
        sent = [*(select(lane.eq(0), *pair) for pair in zip(heads[1:], heads, strict=False)), heads[-1]]
        return [
            run[word:] + _from_neighbour(share, words, lane + 1)
            for run, words in zip(runs, sent, strict=True)
        ]

    return _shift(build, len(runs[0]), skipped, widest, itemsize)


def _from_neighbour(share: Share, words: State, position: Reg) -> State:
    return words if share.placement.lanes == 1 else share.lanes().read_position(words, position)


def _shift(
    build: Callable[[int], list[State]], count: int, skipped: Reg, widest: int, itemsize: int
) -> State:
    """`build` skips whole words. Each number of those has its own code, as registers cannot be indexed."""
    e = skipped.e

    def shifted(word: int) -> State:
        if itemsize >= 4:
            return concatenate(words[:count] for words in build(word))
        return tuple(
            e.compute("shf.r.wrap.b32", UINT32, words[i], words[i + 1], skipped * 8)
            for words in build(word)
            for i in range(count)
        )

    def among(words: range) -> State:
        if len(words) == 1:
            return shifted(words[0])
        lower, upper = words[: len(words) // 2], words[len(words) // 2 :]
        return e.branch(skipped < 4 * upper[0], partial(among, lower), partial(among, upper))

    return among(range(itemsize // 4, widest, max(itemsize // 4, 1)))
