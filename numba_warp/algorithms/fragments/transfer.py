"""Loads and stores of whole rows, in accesses of up to 16 bytes wherever the row is contiguous.

Loads that a thread issues before it uses any are in flight together, so no branch here uses what it loads.
Which thread touches an element depends on the array alone, so a store to what was loaded needs no barrier.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from ...core.scalars import INT32, INT64, UINT32
from ...emit import Array, Reg, State, pack, select, unpack, word_count
from ...ops import concatenate, split_among
from . import realign
from .share import Row, Share

_WIDEST_BYTES = 16

#: For each of some elements, whether it is in the row, and its offset.
Places = Sequence[tuple[Reg, Reg]]


class _Access:
    """An array, as one thread meets it. Some of its runs are whole, and the row may end within one."""

    def __init__(self, share: Share, array: Array, length: Reg) -> None:
        self.e, self.share, self.array, self.length = share.e, share, array, length
        (self.dtype,), self.run = array.dtypes, share.placement.run
        self.starts = share.placement.steps[:: self.run]
        self.left, self.origin = length - share.first, share.first.resize(INT64) * array.strides[0]
        self.run_bytes = self.run * array.itemsize
        self.alignment = min(self.run_bytes, _WIDEST_BYTES)

    def is_whole(self, start: int) -> Reg:
        return self.left >= start + self.run

    def offset(self, step: int) -> Reg:
        return self.origin + self.array.strides[0] * step

    def each_item(self) -> Places:
        return [(self.left > step, self.offset(step)) for step in self.share.placement.steps]

    def is_cut(self) -> Reg:
        return (self.length & self.run - 1).ne(0)

    def cut_run(self) -> Places:
        """The run that the row ends in, if this thread has it."""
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
        contiguous = partial(self.e.branch, self.misalignment().eq(0), aligned, misaligned, likely=True)
        if self.array.is_contiguous:
            return contiguous()
        return self.e.branch(self.array.strides[0].eq(self.array.itemsize), contiguous, strided, likely=True)

    def misalignment(self) -> Reg:
        return self.array.address(self.e.const(INT64, 0)).resize(UINT32) & self.alignment - 1

    def lead(self) -> Reg:
        """How many elements of a misaligned row lie before its first aligned address."""
        return ((-self.misalignment() + self.alignment) // self.array.itemsize).view(INT32)

    def lead_count(self) -> Reg:
        """How many of its warp's lead this thread handles: all, if it is the first."""
        is_first = (self.share.rank % self.share.placement.lanes).eq(0)
        return is_first.choose(self.lead().apply("min", self.left).apply("max", 0), 0)

    def past_lead(self) -> _Access:
        """The rest of this warp's part of the row, which is aligned."""
        placement = self.share.placement
        end = self.length.apply("min", self.share.warp_start + placement.lanes * placement.items)
        length = (end - self.lead()).apply("max", 0)
        return _Access(self.share, self.array.piece(self.lead().resize(INT64), length.resize(INT64)), length)

    def read_runs(self) -> list[State]:
        return [self._read_if(self.is_whole(start), self.offset(start), self.run) for start in self.starts]

    def read_singly(self, places: Places) -> list[State]:
        return [self._read_if(is_inside, offset, 1) for is_inside, offset in places]

    def _read_if(self, is_inside: Reg, offset: Reg, count: int) -> State:
        read = partial(self.array.read_bits, offset, count * self.array.itemsize)
        return self.e.branch(is_inside, read, lambda: [self.e.word(0)] * word_count([self.dtype] * count))

    def elements(self, singles: Sequence[State]) -> State:
        # Hidden from LLVM, which would move their first use into the branch that loads them.
        return concatenate(unpack([word.opaque() for word in words], [self.dtype]) for words in singles)

    def with_cut_run(self, runs: Sequence[State], singles: Sequence[State]) -> list[State]:
        cut = pack((*self.elements(singles), self.e.const(self.dtype, 0)))
        return [select(self.is_whole(start), run, cut) for start, run in zip(self.starts, runs, strict=True)]

    def write_singly(self, places: Places, items: Sequence[Reg]) -> State:
        for (is_inside, offset), item in zip(places, items, strict=False):
            with self.e.when(is_inside):
                self.array.write(offset, [item])
        return ()

    def write_runs(self, runs: Sequence[State]) -> State:
        for start, run in zip(self.starts, runs, strict=True):
            with self.e.when(self.is_whole(start)):
                self.array.write_bits(self.offset(start), run, self.run_bytes)
        with self.e.when(self.is_cut(), likely=False):
            words = runs[0]
            for start, run in zip(self.starts[1:], runs[1:], strict=True):
                words = select(self.left > start, run, words)
            self.write_singly(self.cut_run(), unpack(words, [self.dtype] * self.run))
        return ()


def load(share: Share, array: Array) -> Row:
    """Its items have the array's own type."""
    size = share.placement.size
    length = share.checked_length(
        array.shape[0], f"rows.load was given more than the layout's {size} elements"
    )
    e, access = share.e, _Access(share, array, length)

    def aligned() -> State:
        runs = access.read_runs()
        return e.branch(
            access.is_cut(),
            lambda: concatenate(access.with_cut_run(runs, access.read_singly(access.cut_run()))),
            lambda: concatenate(runs),
            likely=False,
        )

    def misaligned() -> State:
        rest, lead, count = access.past_lead(), access.lead(), access.lead_count()
        # The lead, as the last elements of the aligned piece before the rest.
        backwards = range(access.alignment // array.itemsize - 1, 0, -1)
        end = access.origin + lead.resize(INT64) * array.itemsize
        places = [
            ((lead - back).view(UINT32) < count.view(UINT32), end - back * array.itemsize)
            for back in backwards
        ]
        leading, runs, cut = access.read_singly(places), rest.read_runs(), rest.read_singly(rest.cut_run())
        head = pack((e.const(access.dtype, 0), *access.elements(leading)))
        return realign.towards_end(
            share, rest.with_cut_run(runs, cut), head, access.misalignment(), array.itemsize
        )

    def strided() -> State:
        return pack(access.elements(access.read_singly(access.each_item())))

    words = access.by_address(aligned, misaligned, strided)
    return Row(unpack(words, [access.dtype] * share.placement.items), length)


def store(share: Share, array: Array, fragment: Row) -> None:
    """Its items must have the array's own type."""
    e, access = share.e, _Access(share, array, fragment.length)
    e.require(
        array.shape[0].eq(fragment.length.resize(INT64)), "rows.store needs an array of the fragment's length"
    )
    runs = [pack(fragment.items[at : at + access.run]) for at in range(0, len(fragment.items), access.run)]

    def misaligned() -> State:
        count, skipped = access.lead_count(), access.lead().view(UINT32) * array.itemsize
        places = [(count > i, access.offset(i)) for i in range(access.alignment // array.itemsize - 1)]
        access.write_singly(places, fragment.items)
        words = realign.towards_start(share, runs, access.alignment // 4, skipped, array.itemsize)
        return access.past_lead().write_runs(split_among(words, runs))

    access.by_address(
        lambda: access.write_runs(runs),
        misaligned,
        lambda: access.write_singly(access.each_item(), fragment.items),
    )
