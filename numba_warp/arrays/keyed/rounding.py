"""Rounds exact sums to floats. It uses only NumPy's ufuncs, so it runs on arrays and on fragments alike.

The limbs are read from the lowest up, and turned into digits of 32 bits by passing their carries on. The
highest three digits and one more bit decide the rounding. The sign is known only at the end, so this is done
both for the sum and for its negation.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.exact_sums import LIMB_BITS, MINUS_INFINITY, NAN, PLUS_INFINITY

_DIGIT = 2**LIMB_BITS - 1


class Magnitude(NamedTuple):
    """What is known of a number after some of its limbs. All the members are int64."""

    #: What the limbs so far carry into the next digit.
    carry: Any
    #: The last two digits, and whether any digit before them is not zero.
    recent: Any
    is_inexact: Any
    #: The highest digit that is not zero, and its limb's number.
    top: Any
    top_limb: Any
    #: The two digits below `top`. The lowest bit is also set if any digit below them is not zero.
    rest: Any


def split_limb(limb: Any) -> tuple[Any, Any]:
    """Returns a limb's own digit, and what it carries to the next limb. Many of those can be added safely."""
    return limb & _DIGIT, limb >> LIMB_BITS


def begin(zero: Any) -> tuple[Magnitude, Magnitude]:
    """Returns the state of a sum and of its negation before the first limb."""
    return (Magnitude(*[zero] * len(Magnitude._fields)),) * 2


def advance(state: Sequence[Sequence[Any]], number: Any, limb: Any) -> tuple[Magnitude, Magnitude]:
    """Returns the state after the limb with this `number`."""
    (positive, negative), (low, high) = (Magnitude(*each) for each in state), split_limb(limb)
    return _with_limb(positive, number, low, high), _with_limb(negative, number, -low, -high)


def _with_limb(before: Magnitude, number: Any, low: Any, high: Any) -> Magnitude:
    digit, carry = split_limb(before.carry + low)
    oldest, newest = split_limb(before.recent)
    return Magnitude(
        carry=carry + high,
        recent=(digit << LIMB_BITS) | (newest & _DIGIT),
        is_inexact=np.where(oldest != 0, 1, before.is_inexact),
        top=np.where(digit != 0, digit, before.top),
        top_limb=np.where(digit != 0, number, before.top_limb),
        rest=np.where(digit != 0, before.recent | before.is_inexact, before.rest),
    )


def finish(
    state: Sequence[Sequence[Any]], limbs: int, origin: int, counters: Sequence[Any], dtype: Any
) -> Any:
    """Returns the nearest float of `dtype` to a sum whose `limbs` have all been read."""
    zero = np.zeros_like(Magnitude(*state[0]).carry)
    positive, negative = advance(state, limbs, zero)  # The last carry becomes a digit too.
    is_negative = positive.carry < 0
    own = Magnitude(*(np.where(is_negative, *pair) for pair in zip(negative, positive, strict=True)))
    top, rest = own.top.astype(np.uint64), own.rest.astype(np.uint64)
    if dtype == np.float32:
        # Two digits have at least 33 significant bits, which the conversion rounds once.
        two_digits = (top << LIMB_BITS) | (rest >> LIMB_BITS) | np.minimum(rest & _DIGIT, 1)
        rounded = two_digits.astype(np.float32).astype(np.float64) * 2.0**LIMB_BITS
    else:
        # Each half of the three digits is exact in a float64, so their sum rounds once.
        upper, lower = (top << 16) | (rest >> 48), rest & (2**48 - 1)
        rounded = upper.astype(np.float64) * 2.0**48 + lower.astype(np.float64)
    # Scaling adds no error: a sum of floats that is small enough to be a denormal is exactly that denormal.
    magnitude = np.ldexp(rounded, ((own.top_limb - 2) * LIMB_BITS + origin).astype(np.int32))
    total = np.where(is_negative, -magnitude, magnitude)
    has_nan, has_plus, has_minus = (counters[plane] != 0 for plane in (NAN, PLUS_INFINITY, MINUS_INFINITY))
    total = np.where(has_plus, np.inf, np.where(has_minus, -np.inf, total))
    return np.where(has_nan | (has_plus & has_minus), np.nan, total).astype(dtype)
