"""Loads and stores of whole rows, in accesses of up to 16 bytes wherever the row is contiguous.

An aligned row takes one access for each run, and the run that the row ends in goes element by element. A
misaligned row is loaded in the widest pieces that are aligned, and the cache joins them. Storing such pieces
would cost a whole sector each, so a store realigns the runs in registers first (`realign.py`).

A thread's loads overlap only until it uses one, so no branch here uses what it loads.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ...core.groups import WARP_SIZE, WIDEST_BYTES
from ...core.scalars import BOOL, INT32, INT64, UINT32, Scalar
from ...emit import Array, Reg, Registers, pack, pick, select, unpack, word_count
from ...ops import concatenate, split_among
from . import strided
from .realign import skip_bytes
from .thread_slice import Row, ThreadSlice

# Each misalignment needs its own code, so only this many are told apart.
_MOST_MISALIGNMENTS = 4

#: For each of some elements, whether it is in the row, and its offset in bytes.
Offsets = Sequence[tuple[Reg, Reg]]


class _Access:
    """One thread's accesses to an array. A run is whole if all of it is inside the row.

    The first `whole_runs` of the thread's runs are known to be whole, and so need no checks.
    """

    def __init__(self, thread: ThreadSlice, array: Array, length: Reg, whole_runs: int = 0) -> None:
        self.e, self.thread, self.array, self.length = thread.e, thread, array, length
        (self.dtype,), self.run = array.dtypes, thread.placement.run
        self.starts = thread.placement.steps[:: self.run]
        self.whole_runs = whole_runs
        self.left, self.origin = length - thread.first, thread.first.resize(INT64) * array.strides[0]
        #: Offsets count from the start of `base`, which lies `self.skipped` bytes into the array.
        self.base, self.skipped = array, self.origin.like(0)
        if array.is_global:
            self.base, self.skipped, self.origin = array.pinned(self.origin), self.origin, self.skipped
        self.run_bytes = self.run * array.itemsize
        self.alignment = min(self.run_bytes, WIDEST_BYTES)

    def is_whole(self, start: int) -> Reg:
        is_known = start in self.starts[: self.whole_runs]
        return self.e.const(BOOL, True) if is_known else self.left >= start + self.run

    def by_fullness(
        self, full: Callable[[_Access], Registers], otherwise: Callable[[], Registers]
    ) -> Registers:
        """Emits `full` for a warp without padding, which is worth its compile time only in a cluster."""
        if self.thread.placement.blocks == 1 or self.array.is_in_tile:
            return otherwise()
        sure = copy.copy(self)
        sure.whole_runs = len(self.starts)
        return self.e.branch(self.thread.is_full(self.length), partial(full, sure), otherwise)

    def offset(self, step: int) -> Reg:
        return self.origin + self.array.strides[0] * step

    def each_item(self) -> Offsets:
        return [(self.left > step, self.offset(step)) for step in self.thread.placement.steps]

    def ends_within_run(self) -> Reg:
        return (self.length & (self.run - 1)).ne(0)

    def partial_run(self) -> Offsets:
        """Returns the elements of the run that the row ends in. They exist only on its thread."""
        placement, start = self.thread.placement, self.length & -self.run
        is_own = placement.foreign_bits(start - self.thread.first).eq(0) if placement.threads > 1 else None
        count = self.length - start if is_own is None else is_own.choose(self.length - start, 0)
        origin = start.resize(INT64) * self.array.itemsize - self.skipped
        return [(count > i, origin + i * self.array.itemsize) for i in range(self.run - 1)]

    def choose(
        self,
        whole: Callable[[], Registers],
        with_edges: Callable[[], Registers],
        singly: Callable[[], Registers],
    ) -> Registers:
        """Emits `whole` for an aligned row without padding, `singly` for a strided one, else `with_edges`."""
        if self.run == 1 or self.run_bytes < 4 or not self.array.aligned:
            return singly()
        is_whole = self.misalignment().eq(0) & self.thread.is_full(self.length)
        contiguous = partial(self.e.branch, is_whole, whole, with_edges, likely=True)
        if self.array.is_contiguous:
            return contiguous()
        return self.e.branch(self.array.strides[0].eq(self.array.itemsize), contiguous, singly, likely=True)

    def by_misalignment(
        self, aligned: Callable[[], Registers], otherwise: Callable[[], Registers]
    ) -> Registers:
        return (
            aligned()
            if self.array.is_in_tile
            else self.e.branch(self.misalignment().eq(0), aligned, otherwise)
        )

    def misalignment(self) -> Reg:
        if self.array.is_in_tile:
            return self.e.word(0)
        return self.array.address(self.e.const(INT64, 0)).resize(UINT32) & (self.alignment - 1)

    def peeled(self) -> Reg:
        """Returns how many elements of a misaligned row lie before its first aligned address."""
        return ((-self.misalignment() + self.alignment) // self.array.itemsize).view(INT32)

    def past_peeled(self) -> _Access:
        """Returns the access to the rest of this warp's part of the row, which is aligned."""
        end = self.length.apply("min", self.thread.warp_start + self.thread.placement.per_warp)
        length = (end - self.peeled()).apply("max", 0)
        rest = self.array.piece(self.peeled().resize(INT64), length.resize(INT64))
        return _Access(self.thread, rest, length, max(self.whole_runs - 1, 0))

    def read_runs(self, pieces: Sequence[int]) -> Registers:
        """Reads the whole runs, each in accesses of `pieces` elements. The other runs are 0."""
        zeros = [[self.e.word(0)] * word_count([self.dtype] * count) for count in pieces]

        def read(start: int) -> Registers:
            steps = itertools.accumulate(pieces[:-1], initial=start)
            return concatenate(
                self._read(self.offset(step), count) for step, count in zip(steps, pieces, strict=True)
            )

        runs = [
            self.e.branch(self.is_whole(start), partial(read, start), lambda: concatenate(zeros))
            for start in self.starts
        ]
        if len(pieces) == 1:
            return concatenate(runs)
        hides = not self.whole_runs
        return pack(
            concatenate(_elements(split_among(run, zeros), self.dtype, pieces, hides) for run in runs)
        )

    def read_singly(self, offsets: Offsets) -> Registers:
        nothing = (self.e.word(0),) * word_count([self.dtype])
        words = [self.e.branch(ok, partial(self._read, offset, 1), lambda: nothing) for ok, offset in offsets]
        return _elements(words, self.dtype, [1] * len(words))

    def _read(self, offset: Reg, count: int) -> Registers:
        return self.base.read_bits(offset, count * self.array.itemsize)

    def with_partial_run(self, words: Registers) -> Registers:
        """Returns the words of `read_runs` with the run that the row ends in filled in."""

        def completed() -> Registers:
            last = pack((*self.read_singly(self.partial_run()), self.e.const(self.dtype, 0)))
            runs = zip(self.starts, split_among(words, [last] * len(self.starts)), strict=True)
            return concatenate(select(self.is_whole(start), run, last) for start, run in runs)

        is_here = self.ends_within_run()
        if self.thread.placement.warps > 1:
            is_here &= ~self.thread.is_full(self.length)
        return self.e.branch(is_here, completed, lambda: words, likely=False)

    def write_singly(self, offsets: Offsets, items: Sequence[Reg]) -> Registers:
        for (is_inside, offset), item in zip(offsets, items, strict=False):
            with self.e.when(is_inside):
                self.base.write(offset, [item])
        return ()

    def write_runs(self, runs: Iterable[Registers]) -> Registers:
        """Writes the whole runs, and returns the run that the row may end in."""
        last: Registers = ()
        for start, run in zip(self.starts, runs, strict=True):
            with self.e.when(self.is_whole(start)):
                self.base.write_bits(self.offset(start), run, self.run_bytes)
            last = select(self.left > start, run, last) if last and not self.whole_runs else run
        return last

    def write_runs_by_line(self, runs: Sequence[Registers]) -> Registers:
        """As `write_runs`, but the lanes past an aligned boundary store their runs one access later."""
        width = self.thread.placement.lanes
        phase = (self.array.address(self.e.const(INT64, 0)).resize(UINT32) // self.run_bytes) % width
        is_late, step = phase + self.thread.rank >= width, width * self.run
        lag = is_late.choose(self.left.like(step), 0)
        for number, pair in enumerate(zip([runs[0], *runs], [*runs, runs[-1]], strict=True)):
            start = -lag + number * step
            with self.e.when((start >= 0) & (self.left >= start + self.run)):
                offset = self.origin + start.resize(INT64) * self.array.itemsize
                self.base.write_bits(offset, select(is_late, *pair), self.run_bytes)
        last = runs[0]
        for later, run in zip(self.starts[1:], runs[1:], strict=True):
            last = select(self.left > later, run, last)
        return last

    def write_partial_run(self, words: Registers) -> Registers:
        with self.e.when(self.ends_within_run(), likely=False):
            self.write_singly(self.partial_run(), unpack(words, [self.dtype] * self.run))
        return ()


class Runs:
    """Reads and writes a thread's runs one at a time. The array must be aligned, and fill the whole warp."""

    def __init__(self, thread: ThreadSlice, array: Array) -> None:
        self._access = _Access(thread, array, array.shape[0].resize(INT32))
        self.length, self.dtype = array.shape[0], self._access.dtype

    def is_aligned(self) -> Reg:
        return self._access.misalignment().eq(0)

    def read(self, load: int) -> Registers:
        access = self._access
        words = access.base.read_bits(access.offset(access.starts[load]), access.run_bytes)
        return unpack(words, [self.dtype] * access.run)

    def write(self, load: int, items: Registers) -> None:
        access = self._access
        access.base.write_bits(access.offset(access.starts[load]), pack(items), access.run_bytes)


def _elements(
    pieces: Sequence[Registers], dtype: Scalar, counts: Sequence[int], hides: bool = True
) -> Registers:
    # The words are hidden from LLVM, which would move their first use into the branch that loads them.
    hidden = [[word.opaque() if hides else word for word in words] for words in pieces]
    return concatenate(unpack(words, [dtype] * count) for words, count in zip(hidden, counts, strict=True))


def _split(position: int, count: int, widest: int) -> list[int]:
    """Splits `count` elements from `position` into pieces that are each aligned to their own size."""
    pieces: list[int] = []
    while count:
        pieces.append(min((position & -position) or widest, widest, 1 << (count.bit_length() - 1)))
        position, count = position + pieces[-1], count - pieces[-1]
    return pieces


def load(thread: ThreadSlice, array: Array) -> Row:
    """Returns the array as a fragment, whose items have the array's own type."""
    size = thread.placement.size
    length = thread.checked_length(
        array.shape[0], f"rows.load was given more than the layout's {size} elements"
    )
    if array.is_strided:
        return Row(
            strided.read(array, thread.first, thread.placement.steps, length, thread.is_full(length)), length
        )
    words = array.by_alignment(lambda view: _load_words(thread, view, length))
    return Row(unpack(words, array.dtypes * thread.placement.items), length)


def _load_words(thread: ThreadSlice, array: Array, length: Reg) -> Registers:
    e, access = thread.e, _Access(thread, array, length)
    itemsize = array.itemsize
    modulus = min(access.alignment // 2, _MOST_MISALIGNMENTS * itemsize)

    def whole() -> Registers:
        return concatenate(
            access.base.read_bits(access.offset(start), access.run_bytes) for start in access.starts
        )

    def misaligned(access: _Access, shift: int = 0) -> Registers:
        # A two-word load at an odd position would fix the registers' pairing, and cost aligned rows moves.
        widest = min(modulus, 4) if shift else modulus
        own = partial(access.read_runs, _split(shift // itemsize, access.run, widest // itemsize))
        if shift + itemsize == modulus:
            return own()
        return e.branch(
            (access.misalignment() % modulus).eq(shift), own, partial(misaligned, access, shift + itemsize)
        )

    def with_edges() -> Registers:
        aligned = partial(access.read_runs, [access.run])
        return access.with_partial_run(access.by_misalignment(aligned, partial(misaligned, access)))

    def singly() -> Registers:
        return pack(access.read_singly(access.each_item()))

    return access.choose(whole, partial(access.by_fullness, misaligned, with_edges), singly)


def store(thread: ThreadSlice, array: Array, fragment: Row) -> None:
    """Writes a fragment, whose items must have the array's own type."""
    thread.e.require(
        array.shape[0].eq(fragment.length.resize(INT64)), "rows.store needs an array of the fragment's length"
    )
    if array.is_strided:
        is_full = thread.is_full(fragment.length)
        strided.write(array, thread.first, thread.placement.steps, fragment.length, is_full, fragment.items)
    else:
        array.by_alignment(lambda view: _store(thread, view, fragment))


def _store(thread: ThreadSlice, array: Array, fragment: Row) -> Registers:
    access = _Access(thread, array, fragment.length)
    runs = [pack(fragment.items[at : at + access.run]) for at in range(0, len(fragment.items), access.run)]

    def whole() -> Registers:
        for start, run in zip(access.starts, runs, strict=True):
            access.base.write_bits(access.offset(start), run, access.run_bytes)
        return ()

    def misaligned(access: _Access) -> Registers:
        peeled, is_first = access.peeled(), (thread.rank % thread.placement.lanes).eq(0)
        count = is_first.choose(peeled.apply("min", access.left), 0)
        offsets = [(count > i, access.offset(i)) for i in range(access.alignment // array.itemsize - 1)]
        rest, skipped = access.past_peeled(), -access.misalignment() + access.alignment
        thread.sync_in_warp()  # Other lanes load these elements, and may do so with no barrier.
        access.write_singly(offsets, fragment.items)
        rest.write_partial_run(skip_bytes(thread, runs, skipped, array.itemsize, rest.write_runs))
        thread.sync_in_warp()
        return ()

    def with_edges() -> Registers:
        is_small = access.run <= thread.placement.lanes < WARP_SIZE and access.run_bytes <= WIDEST_BYTES
        if is_small and not array.is_in_tile:
            return _store_in_small_group(access, runs)
        return access.by_misalignment(
            lambda: access.write_partial_run(access.write_runs(runs)), partial(misaligned, access)
        )

    def singly() -> Registers:
        return access.write_singly(access.each_item(), fragment.items)

    return access.choose(whole, partial(access.by_fullness, misaligned, with_edges), singly)


def _store_in_small_group(access: _Access, runs: Sequence[Registers]) -> Registers:
    """Stores a row that is misaligned or has padding, for a group that shares its warp with others.

    Its accesses are short, so their number sets the speed. Each wide one therefore stays within a cache line,
    and each element before or after the whole runs goes to a lane of its own.
    """
    e, thread, array, lanes = access.e, access.thread, access.array, access.thread.lanes()
    skipped, lane = -access.misalignment() & (access.alignment - 1), thread.rank.view(INT32)
    head = (skipped // array.itemsize).view(INT32).apply("min", access.length)
    length = access.length - head
    body = _Access(thread, array.piece(head.resize(INT64), length.resize(INT64)), length)
    tail = length & (access.run - 1)
    realigned = partial(skip_bytes, thread, runs, skipped, array.itemsize, concatenate)
    words = e.branch(skipped.eq(0), lambda: concatenate(runs), realigned)
    thread.sync_in_warp()  # Other lanes load these elements, and may do so with no barrier.
    last = body.write_runs_by_line(list(split_among(words, runs)))
    first, final = (
        unpack(lanes.read_position(run, owner), [access.dtype] * access.run)
        for run, owner in ((runs[0], e.word(0)), (last, thread.placement.rank_of(length.view(UINT32))))
    )
    for edge in (lane + start for start in range(0, 2 * (access.run - 1), thread.placement.lanes)):
        is_head = edge < head
        index = is_head.choose(edge, length - tail + edge)
        with e.when(edge < head + tail):
            item = is_head.choose(pick(first, edge), pick(final, edge - head))
            array.write(index.resize(INT64) * array.itemsize, [item])
    thread.sync_in_warp()
    return ()
