"""The layout of an array from `exact_sums`. Users save these arrays, so it must never change.

The array holds int64, and has the shape `(copies, planes, *bins)`. A real sum has a plane for each of its
limbs, and then three that count the NaNs, the positive infinities and the negative infinities. A complex sum
has the planes of its real part, and then those of its imaginary part.

Limb `j` is a signed multiple of `2**(origin + 32 * j)`. A sum is the total of its limbs in all the copies.
"""

from __future__ import annotations

from typing import NamedTuple

#: The distance in bits between two limbs. A limb has twice as many, so it carries to the next but one.
LIMB_BITS = 32
#: The planes after the limbs, and their number.
NAN, PLUS_INFINITY, MINUS_INFINITY, COUNTERS = range(4)


class SumFormat(NamedTuple):
    """The planes of one real sum. Its last two limbs receive only carries, and so cannot overflow."""

    limbs: int
    #: The exponent of the lowest limb's unit.
    origin: int

    @property
    def planes(self) -> int:
        return self.limbs + COUNTERS


# The origins put all float32 values from 2**-20 to 2**12 in one limb. They differ by a whole number of limbs.
SINGLE, DOUBLE = SumFormat(12, -171), SumFormat(68, -1099)
#: The number of planes for each type of result.
PLANES = {
    "float32": SINGLE.planes,
    "float64": DOUBLE.planes,
    "complex64": 2 * SINGLE.planes,
    "complex128": 2 * DOUBLE.planes,
}


def format_of(real_type: str) -> SumFormat:
    """Returns the format of a "float32" or a "float64" sum."""
    return {"float32": SINGLE, "float64": DOUBLE}[real_type]
