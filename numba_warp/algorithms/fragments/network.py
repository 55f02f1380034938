"""A bitonic network over a group's codes. Its levels are a loop, which keeps the code small."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...core.groups import WARP_SIZE
from ...emit import Reg, State
from ...ops import concatenate
from ..thread.networks import keep_one, merging_partners, run_steps, sorting_partners
from .board import Board, spans_of


def sort_codes(board: Board, codes: Sequence[Reg]) -> State:
    """Thread `t` gets the `t`-th run of the sorted codes, wherever they were."""
    e, threads, count = board.share.e, board.share.placement.threads, len(codes)

    def halving(state: State) -> State:
        distance, *items = state
        return distance >> 1, *_step(board, items, items, distance, distance)

    def merge(state: State) -> State:
        half, *items = state
        mirrored = _step(board, items, items[::-1], half * 2 - 1, half)
        _, *items = e.loop(lambda state: state[0].ne(0), halving, (half >> 1, *mirrored))
        return half * 2, *_in_thread(items, merging_partners(count))

    codes = _in_thread(codes, sorting_partners(count))
    if threads == 1:
        return codes
    # Hidden from LLVM, which would unroll the loops.
    return e.loop(lambda state: state[0] < threads, merge, (e.word(1).opaque(), *codes))[1:]


def _in_thread(codes: Sequence[Reg], partners: Sequence[int]) -> State:
    return concatenate(run_steps([(code,) for code in codes], partners))


def _step(board: Board, own: Sequence[Reg], sent: Sequence[Reg], partner: Reg, upper_bit: Reg) -> State:
    """Compares with what the thread at the xor `partner` sent."""
    share = board.share

    def through_board() -> State:
        blocked = share.placement.blocked
        source, wanted = (spans_of(rank * len(own), blocked) for rank in (share.rank, share.rank ^ partner))
        return concatenate(board.move([(code,) for code in sent], source, wanted))

    shuffled = partial(share.lanes().exchange, sent, partner)
    theirs = (
        share.e.branch(partner < WARP_SIZE, shuffled, through_board)
        if share.placement.warps > 1
        else shuffled()
    )
    return concatenate(keep_one([(a,) for a in own], [(b,) for b in theirs], (share.rank & upper_bit).ne(0)))
