"""Warp-aggregated atomics: lanes that update one address merge their states, and one of them updates it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...core.groups import ALL_LANES, WARP_SIZE
from ...core.scalars import BOOL
from ...emit import (
    WHOLE_WARP,
    Reg,
    Registers,
    Shuffle,
    ballot,
    select,
    shuffle,
    split_words,
    sync_lanes,
    vote_any,
)
from ...emit.atomics import by_space
from ...emit.matching import active_mask, match_any
from ...ops import Primitive
from ..warp.lanes import Lanes
from ..warp.reduce import warp_reduce
from .accumulator import Accumulator, Update
from .bins import Bins


class _Chain(NamedTuple):
    """A lane's partial result, and the lane that holds the next part of it, or all ones if none does."""

    state: Registers
    successor: Reg


def reduce_scalar(bins: Bins, index: Sequence[Reg], parts: Sequence[tuple[Accumulator, Registers]]) -> None:
    """Combines one value, which may have several `parts`, into a bin. Any lanes of a warp may call."""
    e = bins.start.e
    bins.require_atomics()
    address, exists = bins.locate(index)
    e.require(exists, f"{bins.caller} was given an index out of range")

    def among(mask: Reg | int) -> None:
        # Another lane may make this lane's update. The two barriers keep it in this lane's program order.
        sync_lanes(e, mask)
        for accumulator, value in parts:
            update = Update(e.const(BOOL, True), *accumulator.enter(address, value))
            commit(accumulator, bins, [merge(accumulator, mask, update)])
        sync_lanes(e, mask)

    # The assembler adds checks to every instruction whose mask is not a constant.
    active = active_mask(e)
    e.branch(active.eq(ALL_LANES), lambda: among(WHOLE_WARP), lambda: among(active))


def commit(accumulator: Accumulator, bins: Bins, updates: Sequence[Update]) -> None:
    """Makes the updates, with the instructions for whichever memory space holds the bins."""
    by_space(bins.start, lambda space: accumulator.commit(space, updates))


def merge(accumulator: Accumulator, mask: Reg | int, update: Update) -> Update:
    """Merges the updates that lanes in `mask` have for one address. The lowest of those lanes keeps it."""
    e, op, (is_wanted, _, state) = update.address.e, accumulator.op, update
    # A match takes time for each distinct value, and high words seldom differ, so two beat one of 64 bits.
    low, high = split_words(update.address)
    peers = is_wanted.choose(match_any(low, mask) & match_any(high, mask) & ballot(is_wanted, mask), 0)
    is_leader = is_wanted & (peers & e.special("lanemask.lt")).eq(0)
    if accumulator.counts_calls:
        state = (peers.count_bits(),)
    else:
        state = e.branch(
            peers.eq(ALL_LANES),
            lambda: warp_reduce(Lanes(e), [op] * len(state), state, None),
            lambda: _reduce_peers(op, mask, peers, state),
        )
    return Update(is_leader, update.address, state)


def _reduce_peers(op: Primitive, mask: Reg | int, peers: Reg, state: Registers) -> Registers:
    """Gives each lane the reduction of itself and its higher peers, by pointer jumping.

    Each round doubles the number of peers that a lane covers. If all addresses differ, there is no round.
    """
    e, bounds = peers.e, Shuffle.INDEX.bounds(WARP_SIZE)

    def jump(chain: _Chain) -> _Chain:
        # A lane with no successor reads lane 31, which may be absent, and ignores what it gets.
        own, has_more = [*chain.state, chain.successor], chain.successor < WARP_SIZE
        *theirs, successor = shuffle(Shuffle.INDEX, own, chain.successor, bounds, mask)
        combined = [op.combine((mine,), (other,))[0] for mine, other in zip(chain.state, theirs, strict=True)]
        return _Chain(select(has_more, combined, chain.state), has_more.choose(successor, chain.successor))

    first = _Chain(state, (peers & e.special("lanemask.gt")).lowest_bit())
    return e.loop(lambda chain: vote_any(chain.successor < WARP_SIZE, mask), jump, first).state
