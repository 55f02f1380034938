"""A bitonic sort in local memory, for threads with too many items to compile an unrolled network for.

Every level is a run-time loop, so the code has the same small size for any number of items. It is several
times slower than a network in registers. A step compares the elements whose indices differ in one bit. That
bit belongs either to the item's number or to the thread's rank, so the row is sorted in its own placement.

On every level, the sequence that holds the last item ascends. So if the number of warps is not a power of
two, the missing threads act as if they held the highest entries, and a thread without a partner keeps its
own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...core.groups import WARP_SIZE
from ...core.layouts import Placement
from ...emit import LocalArray, Reg, Registers, select
from ..thread.networks import precedes

#: `exchange(entry, bit)` returns the entry of thread `rank ^ bit`, or the caller's own if there is none.
Exchange = Callable[[Registers, Reg], Registers]


def looped_sort(
    placement: Placement, rank: Reg, entries: Sequence[Registers], key_words: int, exchange: Exchange
) -> list[Registers]:
    """Sorts a group's entries by their first `key_words` words. Entries that tie must be interchangeable."""
    array = LocalArray(rank.e, len(entries), len(entries[0]))
    array.write(entries)
    sort_in_place(placement, rank, array, key_words, exchange)
    return array.read(len(entries))


def sort_in_place(
    placement: Placement, rank: Reg, array: LocalArray, key_words: int, exchange: Exchange
) -> None:
    e = rank.e
    first = placement.first(rank // WARP_SIZE, rank % WARP_SIZE)

    def has_bit(item: Reg, bit: Reg) -> Reg:
        return ((first + placement.step(item)) & bit).ne(0)

    def descends(item: Reg, size: Reg) -> Reg:
        return has_bit(item, size) ^ (size & (placement.capacity - 1)).ne(0)

    def repeat(count: int, body: Callable[[Reg], None]) -> None:
        def next_number(number: Reg) -> Reg:
            body(number)
            return number + 1

        end = e.word(count).opaque()  # LLVM would unroll a loop whose end it knew.
        e.loop(lambda number: number < end, next_number, e.word(0))

    def step(size: Reg, distance: Reg) -> Reg:
        """Sequences of `size` elements ascend and descend by turns, so each pair of them is bitonic."""
        item_bit, rank_bit = placement.item_of(distance), placement.rank_of(distance)

        def within_thread(pair: Reg) -> None:
            low = pair + (pair & -item_bit)
            a, b = array[low], array[low + item_bit]
            swap = precedes(b[:key_words], a[:key_words]) ^ descends(low, size)
            array[low], array[low + item_bit] = select(swap, b, a), select(swap, a, b)

        def between_threads(item: Reg) -> None:
            own, keeps_later = array[item], has_bit(item, distance) ^ descends(item, size)
            theirs = exchange(own, rank_bit)
            array[item] = select(precedes(theirs[:key_words], own[:key_words]) ^ keeps_later, theirs, own)

        with e.when(rank_bit.eq(0)):
            repeat(placement.items // 2, within_thread)
        if placement.threads > 1:
            with e.when(rank_bit.ne(0)):
                repeat(placement.items, between_threads)
        return distance >> 1

    def merge(level: Reg) -> None:
        half = e.word(1) << level
        e.loop(lambda distance: distance.ne(0), lambda distance: step(half * 2, distance), half)

    repeat(placement.index_bits, merge)
