"""The reduction by key of a fragment.

The group combines its values in a table in shared memory, and then makes one update for each key. A value
that finds no slot, or that the table cannot hold, is a *miss*, and makes its own update afterwards.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...core.groups import Group, ceil_power_of_two
from ...core.scalars import BOOL, INT32, UINT32
from ...emit import Reg, Registers, barrier, pick, vote_any
from ...ops import Extreme
from ..block.reduce import group_reduce
from ..fragments.counting import ITEMS_PER_MASK
from ..fragments.thread_slice import ThreadSlice
from ..warp.reduce import warp_reduce
from .accumulator import Accumulator, Staging, Update
from .bins import MOST_KEYS, NO_KEY, Bins
from .merging import commit, merge
from .table import Table

# How many keys a thread flushes at once, so that it does not wait for each atomic in turn.
_BATCH = 4
# Only one item in this many claims a slot of the cache, which is enough for a common key to win it.
_CLAIM_STEP = 4


class _KeyRange(NamedTuple):
    """The group's lowest key, the distance to its highest, and whether the table has a slot for each."""

    lowest: Reg
    span: Reg
    fits: Reg


class _Place(NamedTuple):
    """The address of an item's slot, whether the item may use it, and whether it is a miss if it does not."""

    address: Reg
    is_usable: Reg
    can_miss: Reg


class Items(NamedTuple):
    """A thread's keys, and each part of its values. An item that is left out has `NO_KEY` and the value 0."""

    keys: Registers
    parts: Sequence[Registers]


def keyed_items(
    thread: ThreadSlice,
    bins: Bins,
    indices: Sequence[Registers],
    parts: Sequence[Registers],
    length: Reg,
    valid: Registers | None,
) -> Items:
    """Checks the index of each item, and leaves out the padding and the items that are not valid."""
    e, name = thread.e, bins.caller
    bins.require_atomics()
    e.require(
        bins.size <= MOST_KEYS, f"{name} of fragments takes fewer than 2**31 bins: pass a slice of them"
    )

    def build(presence: Registers | None) -> tuple[Items, Reg]:
        keys, kept, are_fine = [], [list[Reg]() for _ in parts], e.const(BOOL, True)
        for item, index in enumerate(indices):
            flags = [each[item] for each in (presence, valid) if each is not None]
            is_wanted = functools.reduce(operator.and_, flags, e.const(BOOL, True))
            key, exists = bins.key_of(index)
            keys.append(is_wanted.choose(key, NO_KEY))
            are_fine &= exists | ~is_wanted
            for own, part in zip(kept, parts, strict=True):
                own.append(is_wanted.choose(part[item], 0))
        return Items(tuple(keys), [*map(tuple, kept)]), are_fine

    items, are_fine = thread.by_fullness(length, build)
    e.require(are_fine, f"{name} was given an index out of range")
    return items


def has_key(key: Reg) -> Reg:
    return key.view(INT32) >= 0


class KeyedReduction:
    """Emits the code that combines one fragment's values into the bins that their keys name."""

    def __init__(
        self,
        thread: ThreadSlice,
        bins: Bins,
        accumulator: Accumulator,
        staging: Staging,
        items: Items,
    ) -> None:
        self.e, self.thread, self.bins = thread.e, thread, bins
        self.keys, self.values = items.keys, list(zip(*items.parts, strict=True))
        self.accumulator, self.staging, self.table = accumulator, staging, Table(thread, staging)

    def run(self) -> None:
        """Makes all the updates, with a barrier of the group before the first and after the last."""
        e, thread = self.e, self.thread
        if thread.placement.blocks > 1:  # The table's own barriers cover only one block.
            thread.sync()
        self.table.clear()
        keys = self._survey()
        misses, spread = e.branch(keys.fits, lambda: self._fill_directly(keys), self._fill_as_cache)
        for word, mask in enumerate(misses):
            self._commit_misses(mask, word * ITEMS_PER_MASK)
        self._sync_table()
        self._flush(keys, spread)
        thread.sync()

    def _sync_table(self) -> None:
        if self.thread.placement.warps > 1:
            barrier(self.e)
        else:
            self.thread.sync_in_warp()

    def _survey(self) -> _KeyRange:
        """Finds the range of the keys and the scale of the values, and waits for the table to be clear."""
        lowest = functools.reduce(lambda a, b: a.apply("min", b), self.keys)
        highest = functools.reduce(lambda a, b: a.apply("max", b), (key.view(INT32) for key in self.keys))
        measures = ~lowest, (highest + 1).view(UINT32), *self.staging.magnitudes(self.values)
        ops = [Extreme("max", UINT32, UINT32)] * len(measures)
        if self.thread.placement.warps > 1:  # This has barriers of its own.
            maxima = group_reduce(self.e, Group(self.table.threads), ops, measures, None)
        else:
            maxima = warp_reduce(self.thread.lanes(), ops, measures, None)
            self._sync_table()
        self.staging.scale_to(maxima[2:])
        # If there are no keys, the range has only the number `MOST_KEYS`, which is no item's key either.
        lowest = (~maxima[0]).apply("min", MOST_KEYS)
        span = (maxima[1] - 1 - lowest).view(INT32).apply("max", 0).view(UINT32)
        return _KeyRange(lowest, span, span < self.table.slots)

    def _fill_directly(self, keys: _KeyRange) -> tuple[Registers, Reg]:
        """Fills a table that has slots for every key in the range.

        It returns the misses, and the base-2 logarithm of the number of slots that each key has.
        """
        spread = self.table.spread_for(keys.span)
        count = spread.like(1) << spread
        first = self.table.address(self.table.rank & (count - 1)).opaque()
        stride, spare = (count * self.table.entry_bytes).opaque(), self.table.spare_slot >> spread
        yes = self.e.const(BOOL, True)

        def look_up(key: Reg) -> _Place:
            # The minimum sends `NO_KEY` to the spare slot.
            return _Place((key - keys.lowest).apply("min", spare) * stride + first, yes, yes)

        return self._fill(look_up), spread

    def _fill_as_cache(self) -> tuple[Registers, Reg]:
        """Fills a table that is too small for the range, so that keys must compete for its slots."""
        for key in self.keys[::_CLAIM_STEP]:
            with self.e.when(has_key(key)):
                self.table.claim(key)
        self._sync_table()

        def look_up(key: Reg) -> _Place:
            slot = self.table.cached_slot(key)
            return _Place(self.table.address(slot), has_key(key) & self.table.tag(slot).eq(key), has_key(key))

        return self._fill(look_up), self.e.word(0)

    def _fill(self, look_up: Callable[[Reg], _Place]) -> Registers:
        """Adds the values to the table, and returns words with a bit for each item that is a miss."""
        spare = self.table.address(self.table.spare_slot)
        misses = [self.e.word(0)] * -(-len(self.keys) // ITEMS_PER_MASK)
        for item, (key, value) in enumerate(zip(self.keys, self.values, strict=True)):
            place, (fits, entries) = look_up(key), self.staging.split(value)
            is_taken = place.is_usable & fits
            self.table.add(is_taken.choose(place.address, spare), entries)
            # Setting the bit at once frees the predicate, of which a GPU has few.
            word, bit = divmod(item, ITEMS_PER_MASK)
            misses[word] = misses[word].add_if(place.can_miss & ~is_taken, 1 << bit)
        return tuple(misses)

    def _flush(self, keys: _KeyRange, spread: Reg) -> None:
        """Makes an update for each key that has changed its slots."""
        e, table = self.e, self.table
        count = keys.fits.choose(keys.span + 1, table.cached_slots)
        batch = min(_BATCH, -(-table.slots // table.threads))

        def updates_at(position: Reg) -> list[Update]:
            def read() -> tuple[Reg, Registers]:
                key = e.branch(keys.fits, lambda: keys.lowest + position, lambda: table.tag(position))
                return key, table.totals(position, spread)

            key, totals = e.branch(position < count, read, lambda: (e.word(0), table.neutral))
            found = self.staging.flush(self.bins.address_of(key), totals)
            return [Update(table.is_used(totals), *each) for each in found]

        def step(first: Reg) -> Reg:
            positions = (first + table.threads * i for i in range(batch))
            commit(self.accumulator, self.bins, [update for at in positions for update in updates_at(at)])
            return first + table.threads * batch

        e.loop(lambda first: first < count, step, table.rank)

    def _commit_misses(self, misses: Reg, first: int) -> None:
        """Makes the updates of the items from `first` on that have a bit in `misses`.

        The group's lanes each take one miss at a time, and merge those that go to one address.
        """
        accumulator, lanes = self.accumulator, self.thread.lanes().mask
        items = [(key, *value) for key, value in zip(self.keys, self.values, strict=True)]
        items = items[first : first + ITEMS_PER_MASK]
        items += items[:1] * (ceil_power_of_two(len(items)) - len(items))

        def step(left: Reg) -> Reg:
            key, *value = (pick(column, left.lowest_bit()) for column in zip(*items, strict=True))
            update = Update(
                left.ne(0) & has_key(key), *accumulator.enter(self.bins.address_of(key), tuple(value))
            )
            commit(accumulator, self.bins, [merge(accumulator, lanes, update)])
            return left & (left - 1)

        self.e.loop(lambda left: vote_any(left.ne(0), lanes), step, misses)
