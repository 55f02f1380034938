"""Sorts of a row: of its keys alone, with their indices, or only to find the keys at some ranks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...core.groups import WARP_SIZE
from ...core.scalars import INT32, UINT32
from ...emit import Reg, Registers, pack, unpack
from ...ops import concatenate
from ...ops.ordered_bits import decode, encode
from ..warp.looped_sort import looped_sort
from ..warp.ranking import code_from_words, code_words
from .argsort import order_of
from .exchange import GroupExchange, Positions, positions_of
from .indexing import element
from .moves import Table
from .network import sort_codes
from .thread_slice import Row, ThreadSlice

#: The largest `size` that can be sorted. A longer row does not fit in a block's registers during a sort.
MAX_SORTED = 16384
# A thread with more than this uses `looped_sort`, since a network in registers would compile too slowly.
_MOST_CODE_WORDS, MOST_ITEMS_WITH_INDICES = 128, 32
_MOST_PICKED = 3


def codes_of(thread: ThreadSlice, keys: Row, descending: bool, signed_zeros: bool = False) -> Registers:
    """Returns an unsigned code of 32 or 64 bits for each key, which ascends in the wanted order.

    Padding gets the highest code. If an element has that code too, its lower index puts it first.
    """
    codes = [encode(key, descending, signed_zeros) for key in keys.items]
    wide = [code if code.dtype.bits > 32 else code.resize(UINT32) for code in codes]

    def padded(inside: Registers | None) -> Registers:
        if inside is None:
            return tuple(wide)
        return tuple(ok.choose(code, codes[0].dtype.highest) for ok, code in zip(inside, wide, strict=True))

    return thread.by_fullness(keys.length, padded)


def _key_of(code: Reg, like: Reg, descending: bool) -> Reg:
    return decode(code.resize(like.dtype.unsigned), like.dtype, descending)


def _to_layout(exchange: GroupExchange, blocked: Sequence[Reg]) -> Registers:
    """Moves items from the blocked placement to the layout's own."""
    thread, placement = exchange.thread, exchange.thread.placement
    if placement.loads == 1 or placement.threads == 1:
        return tuple(blocked)
    source = positions_of(placement.blocked_first(thread.rank), placement.blocked)
    return concatenate(
        exchange.move([(item,) for item in blocked], source, positions_of(thread.first, placement))
    )


def _in_loops(thread: ThreadSlice, entries: Sequence[Registers], key_words: int) -> list[Registers]:
    """Runs `looped_sort` over the group."""

    def exchange(entry: Registers, bit: Reg) -> Registers:
        def between_warps() -> Registers:
            one_each = GroupExchange(ThreadSlice(thread.e, thread.placement._replace(loads=1, run=1)))
            return one_each.move([entry], [Positions(thread.rank)], [Positions(thread.partner(bit))])[0]

        in_warp = partial(thread.lanes().exchange, entry, bit)
        if thread.placement.warps == 1:
            return in_warp()
        return thread.e.branch(bit < WARP_SIZE, in_warp, between_warps)

    return looped_sort(thread.placement, thread.rank, entries, key_words, exchange)


def _sorted_codes(thread: ThreadSlice, keys: Row, descending: bool) -> tuple[Registers, bool]:
    """Returns the sorted codes, and whether they are in the blocked placement and not the layout's."""
    thread.e.allow_outlining()
    codes = codes_of(thread, keys, descending, signed_zeros=True)
    bits = codes[0].dtype.bits
    if len(codes) * bits <= 32 * _MOST_CODE_WORDS:
        return sort_codes(GroupExchange(thread), codes), True
    entries = _in_loops(thread, [*map(code_words, codes)], bits // 32)
    return tuple(code_from_words(words, bits) for words in entries), False


def sort_keys(thread: ThreadSlice, keys: Row, descending: bool) -> Row:
    codes, is_blocked = _sorted_codes(thread, keys, descending)
    if is_blocked:
        codes = _to_layout(GroupExchange(thread), codes)
    return keys.with_items([_key_of(code, keys.items[0], descending) for code in codes])


def sort_columns(
    thread: ThreadSlice, keys: Row, columns: Sequence[Registers], descending: bool
) -> tuple[Row, list[Row]]:
    """Sorts stably by `keys`. Returns the int32 indices in that order, and each column's items likewise."""
    thread.e.allow_outlining()
    codes = codes_of(thread, keys, descending)
    values = [tuple(column[item] for column in columns) for item in range(len(codes))]
    if len(codes) <= MOST_ITEMS_WITH_INDICES:
        exchange, source = GroupExchange(thread), positions_of(thread.first, thread.placement)
        indices = _to_layout(exchange, order_of(exchange, keys.with_items(codes), keys.items[0].dtype.bits))
        if columns:
            values = exchange.move(values, source, [*map(Positions, indices)])
    else:
        words = len(code_words(codes[0]))
        unsorted = zip(codes, thread.indices(), values, strict=True)
        entries = [(*code_words(code), index.view(UINT32), *pack(own)) for code, index, own in unsorted]
        entries = _in_loops(thread, entries, key_words=words + 1)
        indices = tuple(entry[words] for entry in entries)
        values = [unpack(entry[words + 1 :], [column[0].dtype for column in columns]) for entry in entries]
    order = keys.with_items(index.view(INT32) for index in indices)
    return order, [keys.with_items(column) for column in zip(*values, strict=True)]


def argsort(thread: ThreadSlice, keys: Row, descending: bool) -> Row:
    return sort_columns(thread, keys, [], descending)[0]


def order_statistics(thread: ThreadSlice, keys: Row, ranks: Sequence[Reg]) -> Registers:
    """Returns the key that a sort would put at each rank. The row is not moved back into its layout."""
    (codes, is_blocked), capacity = _sorted_codes(thread, keys, descending=False), thread.placement.capacity
    holder = ThreadSlice(thread.e, thread.placement.blocked) if is_blocked else thread
    row = Row(codes, keys.length.like(capacity))
    # For a few ranks, picking each from the registers costs less than a copy of the row in shared memory.
    look_up = Table(holder, row).element if len(ranks) > _MOST_PICKED else partial(element, holder, row)
    # The ranks of an empty row may be negative.
    found = [look_up(rank.view(rank.dtype.unsigned).apply("min", capacity - 1)) for rank in ranks]
    return tuple(_key_of(code, keys.items[0], descending=False) for code in found)
