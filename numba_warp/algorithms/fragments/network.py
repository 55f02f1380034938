"""The bitonic sorting network over a group's codes, which are unsigned integers that order as the keys do.

Each thread first sorts its own codes. Each stage then merges pairs of sorted sequences into sequences over
twice as many threads. A stage's first step compares every code with its mirror image in the other sequence,
so that no sequence has to be sorted downwards. The steps that follow halve the distance, and the last ones
stay within a thread. Codes cross between threads by shuffles within a warp, and through shared memory between
warps. The stages and the steps between threads are run-time loops, to keep the code small.

Every comparison gives the higher code to the higher rank. So if the number of warps is not a power of two,
the missing threads act as if they held the highest codes, and a thread without a partner keeps its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...core.groups import WARP_SIZE, is_power_of_two
from ...emit import Reg, Registers, select
from ...ops import concatenate
from ..thread.networks import apply_steps, keep_one, merging_partners, sorting_partners
from .exchange import GroupExchange, positions_of


class _Stage(NamedTuple):
    #: How far apart the threads are that the next step compares.
    distance: Reg
    codes: Registers


def sort_codes(exchange: GroupExchange, codes: Sequence[Reg]) -> Registers:
    """Returns the sorted codes in the blocked placement. They may come in any placement."""
    e, threads, count = exchange.thread.e, exchange.thread.placement.threads, len(codes)

    def halve(stage: _Stage) -> _Stage:
        distance, items = stage
        return _Stage(distance >> 1, _step(exchange, items, items, distance, distance))

    def merge(stage: _Stage) -> _Stage:
        half, items = stage
        mirrored = _step(exchange, items, items[::-1], half * 2 - 1, half)
        items = e.loop(lambda inner: inner.distance.ne(0), halve, _Stage(half >> 1, mirrored)).codes
        return _Stage(half * 2, _in_thread(items, merging_partners(count)))

    codes = _in_thread(codes, sorting_partners(count))
    if threads == 1:
        return codes
    # The first distance is hidden from LLVM, which would otherwise unroll the loops.
    return e.loop(lambda stage: stage.distance < threads, merge, _Stage(e.word(1).opaque(), codes)).codes


def _in_thread(codes: Sequence[Reg], partners: Sequence[int]) -> Registers:
    return concatenate(apply_steps([(code,) for code in codes], partners))


def _step(
    exchange: GroupExchange, own: Sequence[Reg], sent: Sequence[Reg], partner: Reg, upper_bit: Reg
) -> Registers:
    """Compares `own` with what thread `rank ^ partner` `sent`. Ranks with `upper_bit` keep the higher."""
    thread = exchange.thread

    def through_exchange() -> Registers:
        blocked, other = thread.placement.blocked, thread.partner(partner)
        source, wanted = (positions_of(blocked.blocked_first(rank), blocked) for rank in (thread.rank, other))
        theirs = concatenate(exchange.move([(code,) for code in sent], source, wanted))
        return theirs if is_power_of_two(blocked.threads) else select(other.ne(thread.rank), theirs, own)

    shuffled = partial(thread.lanes().exchange, sent, partner)
    theirs = (
        thread.e.branch(partner < WARP_SIZE, shuffled, through_exchange)
        if thread.placement.warps > 1
        else shuffled()
    )
    return concatenate(keep_one([(a,) for a in own], [(b,) for b in theirs], (thread.rank & upper_bit).ne(0)))
