"""The stable sort that gives a row's indices.

The sorting network is fastest on single words, so each element becomes one word: a digit of its code in the
high bits, and its position in the low bits, where it breaks ties. The first attempt sorts by the leading
digit alone. That leaves only elements with equal leading digits out of order, and a few rounds of swapping
neighbours usually mend those. If they do not, a radix sort starts again from the lowest digit, and runs the
network once for each digit.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from ...core.scalars import BOOL, INT32, UINT32
from ...emit import Reg, Registers, select
from ...ops import ANY, Extreme, concatenate
from .exchange import GroupExchange, Positions, positions_of
from .fold import Elements
from .network import sort_codes
from .reduce import reduce, reduce_threads
from .thread_slice import Row

# A round moves an element by up to two places. Random keys need three rounds at 4096 elements.
_MOST_ROUNDS = 8


class _RadixPass(NamedTuple):
    #: The lowest bit of the digit that is sorted next.
    shift: Reg
    indices: Registers


class _SwapRound(NamedTuple):
    number: Reg
    is_unsorted: Reg
    codes: Registers
    indices: Registers


class _Sorter:
    """Sorts one row's codes. Its results are in the blocked placement, as the network leaves them."""

    def __init__(self, exchange: GroupExchange, codes: Row) -> None:
        self.exchange, self.thread, self.e, self.codes = exchange, exchange.thread, exchange.thread.e, codes
        placement = self.thread.placement
        self.position_bits = placement.index_bits
        self.digit_bits, self.first = 32 - self.position_bits, placement.blocked_first(self.thread.rank)
        self.as_given = positions_of(self.thread.first, placement)
        self.as_sorted = positions_of(self.first, placement.blocked)

    def gather(
        self, values: Sequence[Reg], source: Sequence[Positions], positions: Sequence[Reg]
    ) -> Registers:
        """Returns the values at `positions`, where each thread's `values` lie at its `source`."""
        return concatenate(
            self.exchange.move([(value,) for value in values], source, [*map(Positions, positions)])
        )

    def with_indices(self, digits: Sequence[Reg]) -> Registers:
        """Returns a word for each item, with its digit above its index in the row."""
        pairs = zip(digits, self.thread.indices(), strict=True)
        return tuple((digit << self.position_bits) | index.view(UINT32) for digit, index in pairs)

    def positions_in_order(self, words: Sequence[Reg]) -> Registers:
        """Sorts the words, and returns the positions in their low bits."""
        return tuple(word % (1 << self.position_bits) for word in sort_codes(self.exchange, words))

    def by_digits(self, bits: int) -> Registers:
        """Returns the indices by a radix sort, whose time does not depend on the data."""
        e = self.e

        def one_pass(before: _RadixPass) -> _RadixPass:
            shift, indices = before
            digits = [(code >> shift.resize(code.dtype)).resize(UINT32) for code in self.codes.items]

            def with_positions() -> Registers:
                moved = self.gather(digits, self.as_given, indices)
                return tuple(
                    (digit << self.position_bits) | (self.first + i) for i, digit in enumerate(moved)
                )

            positions = self.positions_in_order(
                e.branch(shift.eq(0), lambda: self.with_indices(digits), with_positions)
            )
            order = e.branch(
                shift.eq(0), lambda: positions, lambda: self.gather(indices, self.as_sorted, positions)
            )
            return _RadixPass(shift + self.digit_bits, order)

        start = _RadixPass(e.word(0).opaque(), (e.word(0),) * len(self.codes.items))
        return e.loop(lambda now: now.shift < bits, one_pass, start).indices

    def by_leading_digit(self) -> tuple[Registers, Reg]:
        """Returns the indices after the first attempt, and whether some may still be out of order."""
        indices = self.positions_in_order(self.with_indices(self._leading_digits()))
        count = len(indices)

        def swap_round(now: _SwapRound) -> _SwapRound:
            pairs: list[Registers] = [*zip(now.codes, now.indices, strict=True)]
            for low in (*range(0, count, 2), *range(1, count - 1, 2)):
                pairs[low : low + 2] = _in_order(pairs[low], pairs[low + 1])
            before, after = self._neighbours(pairs[0], pairs[-1])
            pairs[0], pairs[-1] = _in_order(before, pairs[0])[1], _in_order(pairs[-1], after)[0]
            codes, indices = zip(*pairs, strict=True)
            inverted = functools.reduce(operator.or_, map(operator.gt, codes[::2], codes[1::2]))
            return _SwapRound(now.number + 1, reduce_threads(self.thread, ANY, inverted), codes, indices)

        first = self.e.word(0).opaque()
        codes = self.gather(self.codes.items, self.as_given, indices)
        start = _SwapRound(first, self.e.const(BOOL, True), codes, indices)
        end = self.e.loop(lambda now: now.is_unsorted & (now.number < _MOST_ROUNDS), swap_round, start)
        return end.indices, end.is_unsorted

    def _leading_digits(self) -> Registers:
        """Returns the top bits of each code less the row's lowest, which tell close keys apart too."""
        codes, dtype = self.codes.items, self.codes.items[0].dtype
        extremes = [Extreme(verb, dtype, dtype) for verb in ("min", "max")]
        twice = Elements([(code, code) for code in codes], self.codes.length)
        low, high = reduce(self.thread, extremes, twice)
        range_bits = self.e.compute(f"bfind.u{dtype.bits}", INT32, high - low) + 1
        shift = (range_bits - self.digit_bits).apply("max", 0)
        distances = (code.apply("min", high) - low for code in codes)  # Padding's code is the highest of all.
        return tuple((distance >> shift.resize(dtype)).resize(UINT32) for distance in distances)

    def _neighbours(self, first: Registers, last: Registers) -> list[Registers]:
        """Returns the pairs before this thread's `first` and after its `last`. The row's ends repeat."""
        own, end = self.thread.rank * 2, 2 * self.thread.placement.threads - 1
        wanted = Positions(own.apply("max", 1) - 1), Positions((own + 2).apply("min", end))
        return self.exchange.move([first, last], [Positions(own, width=2)], wanted)


def _in_order(a: Registers, b: Registers) -> tuple[Registers, Registers]:
    """Sorts two `(code, index)` pairs by their codes. Equal ones keep their order."""
    swap = a[0] > b[0]
    return select(swap, b, a), select(swap, a, b)


def order_of(exchange: GroupExchange, codes: Row, bits: int) -> Registers:
    """Returns the indices that sort codes of `bits` bits, in the blocked placement."""
    sorter = _Sorter(exchange, codes)
    if bits <= sorter.digit_bits or len(codes.items) == 1:
        return sorter.by_digits(bits)
    indices, is_unsorted = sorter.by_leading_digit()
    return sorter.e.branch(is_unsorted, lambda: sorter.by_digits(bits), lambda: indices, likely=False)
