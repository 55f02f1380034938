"""A thread's place in a span of several warps, and the checks that a launch fits the span."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...core.groups import WARP_SIZE, Group, Span, ceil_power_of_two
from ...emit import Emitter, FixedMask, Reg, State, barrier, vote_any
from ..warp.lanes import Lanes


def promised_block(e: Emitter, threads: int | None, function: str) -> Span:
    if threads is not None:
        e.require(e.block_size().eq(threads), f"{function} was promised a block of threads={threads}")
    return Span(threads)


def check_launch(e: Emitter, span: Span) -> None:
    assert span.threads is not None
    size, end = e.block_size(), span.offset + span.threads
    if span.barrier is not None:
        fits = (e.rank() - span.offset < span.threads) & (size >= end)
        e.require(fits, f"this AllReduce must be called by exactly the ranks {span.offset} to {end - 1}")
    elif span.threads > WARP_SIZE:
        e.require((size % span.threads).eq(0), f"AllReduce needs a block that is a multiple of threads={end}")
    else:
        e.require((e.rank() | WARP_SIZE - 1) < size, "AllReduce without a barrier needs whole warps")


class Block:
    def __init__(self, e: Emitter, span: Span) -> None:
        self.e, self.span = e, span
        self.threads = e.block_size() if span.threads is None else e.word(span.threads)
        rank = e.rank() - span.offset
        self.copy = rank // span.capacity if span.copies > 1 else e.word(0)
        self.rank = rank % span.capacity if span.copies > 1 else rank
        self.row = self.rank // span.row
        self.rows = (self.threads + (span.row - 1)) // span.row

    @property
    def fills_rows(self) -> bool:
        """Whether every row of scratch is sure to have its threads."""
        return self.span.threads == self.span.rows * self.span.row

    @property
    def has_whole_warps(self) -> bool:
        return self.span.threads is not None and self.span.threads % WARP_SIZE == 0

    def is_first_row(self) -> Reg:
        """Through a vote where possible: the assembler then knows that no warp splits on it."""
        return vote_any(self.row.eq(0)) if self.has_whole_warps else self.row.eq(0)

    def barrier(self) -> None:
        barrier(self.e, self.span.barrier, self.span.threads)

    def short_warp(self) -> Lanes:
        """The lanes of a last warp that is not whole."""
        if self.span.threads is not None:
            return Lanes(self.e, Group(), FixedMask((1 << self.span.threads % WARP_SIZE) - 1))
        return Lanes(self.e, Group(), (self.e.word(1) << self.threads % WARP_SIZE) - 1)

    def in_each_warp(self, lanes: Lanes, build: Callable[[Lanes], Sequence[Reg]]) -> State:
        """Whole warps keep the constant mask, which spares them the assembler's convergence check."""
        if self.has_whole_warps:
            return tuple(build(lanes))
        is_whole = (self.rank | WARP_SIZE - 1) < self.threads
        return self.e.branch(
            is_whole,
            lambda: build(lanes),
            lambda: build(lanes._replace(mask=self.short_warp().mask)),
            likely=True,
        )


def single_warp(e: Emitter, span: Span) -> Lanes:
    """The lanes of a span of at most 32 threads."""
    assert span.threads is not None
    if span.repeats:
        return Lanes(e, Group(span.threads, span.stride))
    width = ceil_power_of_two(span.threads)
    return Lanes(e, Group(width, span.stride), FixedMask((1 << span.threads) - 1))
