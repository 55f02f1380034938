"""Exact sums in shared memory, whose only fast atomics are those on 32-bit integers.

A group writes its values as fixed-point numbers of a few short digits, scaled to its largest value. A digit
leaves enough spare bits to add all the group's values without a carry. A value with bits below the lowest
digit does not fit, and goes to the limbs by itself.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ...core.scalars import FLOAT32, INT32, INT64, UINT32, Scalar, integer
from ...emit import Reg, Registers, split_words
from ...ops import Arithmetic
from .accumulator import Staging
from .limbs import Limbs, exponent_bias, lowest_exponent

# The digits hold every value that is within this many powers of two of the largest.
_LEAST_RANGE = 7
# `split` rounds to a digit by adding a float32 constant, which leaves this many bits for it.
_MOST_DIGIT_BITS = 22


class Digits(Staging):
    """Holds values of `dtype` as digits, lowest first, in the table of a group that adds up to `count`."""

    op = Arithmetic("add", INT32, INT64)

    def __init__(self, limbs: Limbs, dtype: Scalar, count: int) -> None:
        self._limbs, self._dtype = limbs, dtype
        # A digit is at most 2**(bits - 1) in magnitude, so only the sum of all `count` could overflow. No
        # slot gets them all, because values that all have one key are spread over several slots.
        self._bits = min(32 - (count - 1).bit_length(), _MOST_DIGIT_BITS)
        self.columns = -(-(dtype.mantissa_bits + 2 + _LEAST_RANGE) // self._bits)

    @property
    def _exponent_shift(self) -> int:
        """Returns the position of the exponent in a value's top word, once the sign is shifted out."""
        return self._dtype.mantissa_bits % 32 + 1

    def magnitudes(self, values: Sequence[Registers]) -> Registers:
        """Returns a word that holds the thread's largest finite exponent, plus 1.

        Adding 1 wraps the exponent of an infinity or a NaN round to zero, so those never set the scale.
        """
        words = (v.view(UINT32) if v.dtype == FLOAT32 else split_words(v)[1] for (v,) in values)
        raised = ((word << 1) + (1 << self._exponent_shift) for word in words)
        return (functools.reduce(lambda a, b: a.apply("max", b), raised),)

    def scale_to(self, maxima: Registers) -> None:
        dtype, bias, width = self._dtype, exponent_bias(self._dtype), self._bits * self.columns
        # Every finite value is below 2**ceiling.
        ceiling = (maxima[0] >> self._exponent_shift).view(INT32) - bias
        # No value has a bit below the smallest denormal.
        lowest = self._limbs.sums.by_type(lowest_exponent(FLOAT32), lowest_exponent(dtype))
        unit = (ceiling - (width - 1)).apply("max", lowest)
        self._units = [unit + self._bits * digit for digit in range(self.columns)]
        self._rounders = [self._rounder(each) for each in self._units]

    def _rounder(self, unit: Reg) -> Reg:
        """Returns 1.5 times the power of two whose last place is `2**unit`.

        If that is too large for a float, it returns NaN, with which no value fits.
        """
        dtype, bias = self._dtype, exponent_bias(self._dtype)
        biased = (unit + (dtype.mantissa_bits + bias)).apply("min", 2 * bias + 1)
        return ((biased.resize(integer(dtype.bits, True)) * 2 + 1) << (dtype.mantissa_bits - 1)).view(dtype)

    def split(self, value: Registers) -> tuple[Reg, Registers]:
        """Returns whether the digits hold `value` exactly, and the digits.

        Adding a rounder rounds to a multiple of a digit's unit, and leaves that digit in the lowest bits.
        Every step is exact. After the first digit, what is left of an infinity is NaN, so it does not fit.
        """
        (rest,), digits = value, list[Reg]()
        for rounder in reversed(self._rounders):
            rounded = rest + rounder
            digits.insert(0, _low_word(rounded) - _low_word(rounder))
            taken = rounded - rounder
            is_exact, rest = taken.eq(rest), rest - taken
        return is_exact, tuple(digits)

    def flush(self, address: Reg, totals: Registers) -> list[tuple[Reg, Registers]]:
        """Returns the updates for a slot. An int64 holds two digits' totals, which halves the atomics."""
        pairs = [low + (high << self._bits) for low, high in zip(totals[::2], totals[1::2], strict=False)]
        multiples = [*pairs, *totals[2 * len(pairs) :]]
        return [
            self._limbs.enter_scaled(address, *each) for each in zip(multiples, self._units[::2], strict=True)
        ]


def _low_word(value: Reg) -> Reg:
    return (value if value.dtype == FLOAT32 else split_words(value)[0]).view(INT32)
