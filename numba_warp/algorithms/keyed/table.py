"""A group's table in shared memory, in whose slots it combines the values of a fragment by key."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from ...core.groups import WARP_SIZE
from ...core.layouts import Placement
from ...core.scalars import UINT32
from ...emit import Reg, Registers, Scratch, atomics, convert
from ...emit.atomics import SHARED, Pointer
from ...emit.vectors import WIDEST
from ...ops import concatenate
from ..fragments.thread_slice import ThreadSlice
from .accumulator import Staging

_FEWEST_WORDS, _MOST_WORDS_A_BLOCK = 16, 8192
# A slot is at most this wide, which is five digits of a float64.
_MOST_SLOT_WORDS = 5
# An odd number whose multiples are well spread in their low bits.
_SCRAMBLER = 0x9E3779B1


def _floor_power_of_two(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def table_words(placement: Placement) -> int:
    """Returns the size of a group's table. A larger one would cost more to clear and flush than it saves."""
    wanted = min(placement.threads * placement.items // 2, _MOST_WORDS_A_BLOCK // placement.per_block)
    return _floor_power_of_two(max(wanted, _FEWEST_WORDS))


class Table:
    """The slots lie column by column. Every call with this layout shares the memory, whatever it holds.

    If the group's keys lie close together, each key has its own slots. Otherwise the first half of the slots
    is a cache, and the second half of the first column has the tags that say which key each slot holds.

    Each column ends with a spare slot for each lane, where the items go that the table does not take. That is
    cheaper than leaving out their atomics, which would take a branch for each.
    """

    def __init__(self, thread: ThreadSlice, staging: Staging) -> None:
        placement, words = thread.placement, table_words(thread.placement)
        self.e, self.threads, self._staging = thread.e, placement.threads, staging
        #: The thread's rank among those that use this table. Each block of a cluster has its own table.
        self.rank = thread.rank % self.threads
        (self._dtype,) = staging.op.operands
        self._width = self._dtype.bits // 32
        self.entry_bytes = 4 * self._width
        self.slots = _floor_power_of_two(words // (staging.columns * self._width))
        self.cached_slots = self.slots // 2
        self.spare_slot = self.rank % placement.lanes + self.slots
        self._column_words = (self.slots + placement.lanes) * self._width
        words += -(-_MOST_SLOT_WORDS * placement.lanes // WIDEST) * WIDEST
        self._first_word = thread.group_in_block * words
        self._scratch = Scratch.allocate(self.e, words * placement.per_block, pool=f"table_{self.threads}")
        self._most_spread = 0 if staging.counts_calls else placement.lanes.bit_length() - 1
        #: The totals of a key that has no values.
        self.neutral = staging.op.neutral_state(self.e) * staging.columns

    def clear(self) -> None:
        entries = [convert(self.neutral[0], self._dtype)] * (WIDEST // self._width)
        stores = -(-self._column_words * self._staging.columns // WIDEST)
        for first in range(0, stores, self.threads):
            with self.e.when((self.rank < stores - first) | (stores - first >= self.threads)):
                self._scratch.write(self._first_word // WIDEST + self.rank + first, entries)

    def spread_for(self, span: Reg) -> Reg:
        """Returns the logarithm of the number of slots for each key, if the keys differ by at most `span`.

        Lanes that use different slots of one key do not have to wait for each other.
        """
        room = span.like(self.slots.bit_length() - 2) - span.highest_bit()
        # Two slots for each key save less than it costs to combine them.
        return (room > 1).choose(room.apply("min", self._most_spread), 0)

    def cached_slot(self, key: Reg) -> Reg:
        """Neighbouring keys get neighbouring slots, but keys that differ by a power of two do not collide."""
        return (key + key // self.cached_slots * _SCRAMBLER) % self.cached_slots

    def claim(self, key: Reg) -> None:
        """Tags the key's slot with it. Of the keys that compete for a slot, the commonest usually wins."""
        address = self._scratch.address(self._tag_word(self.cached_slot(key)), 1)
        atomics.fetch(Pointer(SHARED, address), "exch", key)

    def tag(self, slot: Reg) -> Reg:
        """A slot that no key has claimed has the bits of the neutral state as its tag, which does no harm."""
        return self._scratch.read(self._tag_word(slot), [UINT32])[0][0]

    def _tag_word(self, slot: Reg) -> Reg:
        return self._first_word + self.cached_slots * self._width + slot

    def address(self, slot: Reg) -> Reg:
        """Returns the address in shared memory of a slot's first column."""
        return self._scratch.address(self._first_word // self._width + slot, self._width)

    def add(self, address: Reg, entries: Sequence[Reg]) -> None:
        for column, entry in enumerate(entries):
            at = Pointer(SHARED, address, 4 * self._column_words * column)
            atomics.reduce(at, self._staging.op.verb, entry)

    def totals(self, position: Reg, spread: Reg) -> Registers:
        """Combines the `2**spread` slots of one key. Lanes start at different ones, in different banks."""
        op, count = self._staging.op, spread.like(1) << spread
        start = (position << spread) + ((self.rank << spread) // WARP_SIZE & (count - 1))

        def read(number: Reg | int) -> Registers:
            slot = self._first_word // self._width + (start ^ number)
            columns = (self._scratch.after(self._column_words * c) for c in range(len(self.neutral)))
            return concatenate(op.enter(*column.read(slot, [self._dtype])) for column in columns)

        def step(state: tuple[Reg, Registers]) -> tuple[Reg, Registers]:
            number, totals = state
            pairs = zip(totals, read(number), strict=True)
            # The addition is hidden from LLVM, which would unroll the loop sixteen times.
            return number.add_opaquely(number.like(1)), tuple(
                op.combine((total,), (entry,))[0] for total, entry in pairs
            )

        return self.e.loop(lambda state: state[0] < count, step, (spread.like(1), read(0)))[1]

    def is_used(self, totals: Registers) -> Reg:
        """Returns whether the totals differ from the neutral state, and so would change their bin."""
        bits = totals[0].dtype.unsigned
        differences = (total.view(bits).ne(self.neutral[0].bitcast(bits)) for total in totals)
        return functools.reduce(operator.or_, differences)
