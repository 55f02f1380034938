"""A bitonic network over a group's codes. Its levels are a loop, which keeps the code small."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...core.groups import WARP_SIZE
from ...core.scalars import INT32, UINT32
from ...emit import Reg, State
from ...ops import concatenate
from ..thread.networks import merging_partners, run_steps, sorting_partners
from .board import Board, spans_of


def sort_codes(board: Board, codes: Sequence[Reg]) -> State:
    """Thread `t` gets the `t`-th run of the sorted codes, wherever they were."""
    e, threads, count = board.share.e, board.share.placement.threads, len(codes)

    def halving(state: State) -> State:
        distance, flipped, *items = state
        return distance >> 1, *_step(board, flipped, items, distance, distance)

    def merge(state: State) -> State:
        half, *items = state
        mirrored = _step(board, e.word(0), items, half * 2 - 1, half, mirrors=True)
        _, flipped, *items = e.loop(lambda state: state[0].ne(0), halving, (half >> 1, *mirrored))
        return half * 2, *_in_thread(_flip(items, flipped), merging_partners(count))

    codes = _in_thread(codes, sorting_partners(count))
    if threads == 1:
        return codes
    # Hidden from LLVM, which would unroll the loops.
    return e.loop(lambda state: state[0] < threads, merge, (e.word(1).opaque(), *codes))[1:]


def _in_thread(codes: Sequence[Reg], partners: Sequence[int]) -> State:
    return concatenate(run_steps([(code,) for code in codes], partners))


def _flip(codes: Sequence[Reg], mask: Reg) -> State:
    """`code ^ mask`, for a mask of no bits or all. As a product, it leaves the comparing unit free."""
    if codes[0].dtype != UINT32:
        return tuple(code ^ mask.view(INT32).resize(code.dtype) for code in codes)
    return tuple(mask.e.compute("mad.lo.u32", UINT32, code, mask | 1, mask) for code in codes)


def _step(
    board: Board, flipped: Reg, codes: Sequence[Reg], partner: Reg, upper_bit: Reg, mirrors: bool = False
) -> State:
    """Compares with the thread at the xor `partner`, and gives the new `flipped` and the codes.

    The upper thread of a pair holds its codes with all bits `flipped`, so both keep a minimum.
    """
    share = board.share
    wanted = (share.rank & upper_bit).ne(0).choose(share.e.word(-1), 0)
    sent = _flip(codes[::-1] if mirrors else codes, ~(flipped ^ wanted))

    def through_board() -> State:
        blocked = share.placement.blocked
        source, target = (spans_of(rank * len(codes), blocked) for rank in (share.rank, share.rank ^ partner))
        return concatenate(board.move([(code,) for code in sent], source, target))

    shuffled = partial(share.lanes().exchange, sent, partner)
    theirs = (
        share.e.branch(partner < WARP_SIZE, shuffled, through_board)
        if share.placement.warps > 1
        else shuffled()
    )
    return wanted, *(a.apply("min", b) for a, b in zip(_flip(codes, flipped ^ wanted), theirs, strict=True))
