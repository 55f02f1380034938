"""Loads and stores of whole rows, each run in the widest accesses that its address allows.

Loads that a thread issues before it uses any are in flight together, so no branch here uses what it loads.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial

from ...core.scalars import INT64
from ...emit import Array, Reg, State, pack, select, unpack, word_count
from ...ops import concatenate, split_among
from .share import Row, Share

_WIDEST_BYTES = 16
# Each misalignment has code of its own, so only this many are told apart.
_MOST_MISALIGNMENTS = 4

#: The number of elements in each access of a run.
Pieces = Sequence[int]


class _Access:
    """An array, as one thread meets it. Some of its runs are whole, and the row may end within one."""

    def __init__(self, share: Share, array: Array, length: Reg) -> None:
        self.e, self.share, self.array, self.length = share.e, share, array, length
        (self.dtype,), self.run = array.dtypes, share.placement.run
        self.starts = share.placement.steps[:: self.run]
        self.left, self.origin = length - share.first, share.first.resize(INT64) * array.strides[0]
        self.run_bytes = self.run * array.itemsize

    def is_whole(self, start: int) -> Reg:
        return self.left >= start + self.run

    def offset(self, step: int) -> Reg:
        return self.origin + self.array.strides[0] * step

    def each_item(self) -> list[tuple[Reg, Reg]]:
        """Whether it is in the row, and its offset."""
        return [(self.left > step, self.offset(step)) for step in self.share.placement.steps]

    def is_cut(self) -> Reg:
        return (self.length & self.run - 1).ne(0)

    def cut_run(self) -> list[tuple[Reg, Reg]]:
        """As `each_item`, for the run that the row ends in, if this thread has it."""
        placement, start = self.share.placement, self.length & -self.run
        is_own = ((start - self.share.first) & ~self.starts[-1]).eq(0) if placement.threads > 1 else None
        count = self.length - start if is_own is None else is_own.choose(self.length - start, 0)
        origin = start.resize(INT64) * self.array.itemsize
        return [(count > i, origin + i * self.array.itemsize) for i in range(self.run - 1)]

    def by_address(
        self, aligned: Callable[[], State], misaligned: Callable[[], State], strided: Callable[[], State]
    ) -> State:
        if self.run == 1 or self.run_bytes < 4 or not self.array.aligned:
            return strided()
        is_aligned = self._misalignment(min(self.run_bytes, _WIDEST_BYTES)).eq(0)
        contiguous = partial(self.e.branch, is_aligned, aligned, misaligned, likely=True)
        if self.array.is_contiguous:
            return contiguous()
        return self.e.branch(self.array.strides[0].eq(self.array.itemsize), contiguous, strided, likely=True)

    def _misalignment(self, modulus: int) -> Reg:
        return self.array.address(self.e.const(INT64, 0)) & modulus - 1

    def in_pieces(self, build: Callable[[Pieces], State]) -> State:
        """For a misaligned row, all of whose runs split alike."""
        itemsize = self.array.itemsize
        modulus = min(self.run_bytes // 2, _WIDEST_BYTES // 2, _MOST_MISALIGNMENTS * itemsize)

        def from_shift(shift: int) -> State:
            own = partial(build, _split(shift // itemsize, self.run, modulus // itemsize))
            if shift + itemsize == modulus:
                return own()
            return self.e.branch(
                self._misalignment(modulus).eq(shift), own, lambda: from_shift(shift + itemsize)
            )

        return from_shift(0)

    def offsets(self, start: int, pieces: Pieces) -> list[Reg]:
        return [self.offset(step) for step in itertools.accumulate(pieces[:-1], initial=start)]


def _split(position: int, count: int, widest: int) -> Pieces:
    """`count` elements from `position`, as pieces that are each aligned to their own size."""
    pieces: list[int] = []
    while count:
        pieces.append(min(position & -position or widest, widest, 1 << count.bit_length() - 1))
        position, count = position + pieces[-1], count - pieces[-1]
    return pieces


def load(share: Share, array: Array) -> Row:
    """Its items have the array's own type."""
    size = share.placement.size
    length = share.checked_length(
        array.shape[0], f"rows.load was given more than the layout's {size} elements"
    )
    e, access = share.e, _Access(share, array, length)
    dtypes, zero = [access.dtype] * access.run, e.word(0)

    def read_if(is_inside: Reg, offsets: Sequence[Reg], pieces: Pieces) -> list[State]:
        """The words of each piece."""
        layouts = [[zero] * word_count([access.dtype] * count) for count in pieces]
        reads = [
            partial(array.read_bits, at, n * array.itemsize) for at, n in zip(offsets, pieces, strict=True)
        ]
        words = e.branch(
            is_inside, lambda: concatenate(read() for read in reads), lambda: concatenate(layouts)
        )
        return split_among(words, layouts)

    def joined(words: Sequence[State], pieces: Pieces) -> State:
        # Hidden from LLVM, which would move their first use into the branch that loads them.
        hidden = [[word.opaque() for word in own] for own in words]
        return concatenate(unpack(own, [access.dtype] * n) for own, n in zip(hidden, pieces, strict=True))

    def read_singly(places: Sequence[tuple[Reg, Reg]]) -> list[State]:
        return [read_if(is_inside, [offset], [1])[0] for is_inside, offset in places]

    def read_whole_runs(pieces: Pieces) -> State:
        runs = [
            read_if(access.is_whole(start), access.offsets(start, pieces), pieces) for start in access.starts
        ]
        return concatenate(run[0] if len(pieces) == 1 else pack(joined(run, pieces)) for run in runs)

    def with_cut_run(words: State, singles: Sequence[State]) -> State:
        cut = pack((*joined(singles, [1] * len(singles)), e.const(access.dtype, 0)))
        runs = split_among(words, [cut] * len(access.starts))
        return concatenate(
            select(access.is_whole(at), run, cut) for at, run in zip(access.starts, runs, strict=True)
        )

    def aligned() -> State:
        words = read_whole_runs([access.run])
        return e.branch(
            access.is_cut(), lambda: with_cut_run(words, read_singly(access.cut_run())), lambda: words, False
        )

    def misaligned() -> State:
        singles = read_singly(access.cut_run())
        return with_cut_run(access.in_pieces(read_whole_runs), singles)

    def strided() -> State:
        return pack(joined(read_singly(access.each_item()), [1] * share.placement.items))

    return Row(unpack(access.by_address(aligned, misaligned, strided), dtypes * len(access.starts)), length)


def store(share: Share, array: Array, fragment: Row) -> None:
    """Its items must have the array's own type."""
    e, access = share.e, _Access(share, array, fragment.length)
    e.require(
        array.shape[0].eq(fragment.length.resize(INT64)), "rows.store needs an array of the fragment's length"
    )
    runs = split_among(fragment.items, [range(access.run)] * len(access.starts))

    def write_singly(places: Sequence[tuple[Reg, Reg]], items: Sequence[Reg]) -> State:
        for (is_inside, offset), item in zip(places, items, strict=False):
            with e.when(is_inside):
                array.write(offset, [item])
        return ()

    def write_whole_runs(pieces: Pieces) -> State:
        for start, run in zip(access.starts, runs, strict=True):
            with e.when(access.is_whole(start)):
                for offset, items in zip(
                    access.offsets(start, pieces), split_among(run, map(range, pieces)), strict=True
                ):
                    array.write_bits(offset, pack(items), len(items) * array.itemsize)
        return ()

    def write_cut_run() -> State:
        with e.when(access.is_cut(), likely=False):
            words = pack(runs[0])
            for start, run in zip(access.starts[1:], runs[1:], strict=True):
                words = select(access.left > start, pack(run), words)
            write_singly(access.cut_run(), unpack(words, [access.dtype] * access.run))
        return ()

    access.by_address(
        lambda: write_whole_runs([access.run]) + write_cut_run(),
        lambda: access.in_pieces(write_whole_runs) + write_cut_run(),
        lambda: write_singly(access.each_item(), fragment.items),
    )
