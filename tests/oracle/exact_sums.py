"""True sums of floats as `Fraction`s, their rounding, and the stored format as the manual describes it."""

import math
from fractions import Fraction

import numpy as np

#: For each number of planes: the type of the result, the number of limbs, and the lowest limb's exponent.
FORMATS = {15: ("f4", 12, -171), 71: ("f8", 68, -1099), 30: ("c8", 12, -171), 142: ("c16", 68, -1099)}


def rounded(total, dtype):
    """The nearest float to a `Fraction`, with ties to even. Python's `round` breaks ties in that way."""
    if not isinstance(total, Fraction) or total == 0:
        return float(total)
    info = np.finfo(dtype)
    exponent = abs(total.numerator).bit_length() - total.denominator.bit_length()
    exponent -= abs(total) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    nearest = round(total / unit) * unit
    return float(nearest) if abs(nearest) < 2**info.maxexp else math.inf if total > 0 else -math.inf


def true_sum(values):
    """A `Fraction`, or a float if there is an infinity or a NaN."""
    special = [value for value in values if not math.isfinite(value)]
    return sum(special) if special else sum(map(Fraction, values), Fraction(0))


def true_sums(shape, index, values):
    """An array of the `true_sum` of each bin of real values. Its last axis has the parts of complex ones."""
    keys = np.arange(math.prod(np.atleast_1d(shape))).reshape(shape)[index]
    parts = [values.real, values.imag] if np.iscomplexobj(values) else [values]
    totals = np.full((math.prod(np.atleast_1d(shape)), len(parts)), Fraction(0))
    for key in np.unique(keys):
        totals[key] = [true_sum(part[keys == key].tolist()) for part in parts]
    return totals.reshape(*np.atleast_1d(shape), len(parts))


def rounded_sums(totals, dtype):
    """Rounds what `true_sums` or `stored_sums` returns."""
    real = np.finfo(dtype).dtype
    return (
        np.array([rounded(total, real) for total in totals.flat], real).view(dtype).reshape(totals.shape[:-1])
    )


def zeros(shape, dtype, copies=1):
    (planes,) = (planes for planes, (name, _, _) in FORMATS.items() if np.dtype(name) == dtype)
    return np.zeros((copies, planes, *shape), np.int64)


def stored_sums(sums):
    """Reads an array of exact sums into the form that `true_sums` returns."""
    _, limbs, origin = FORMATS[sums.shape[1]]
    parts = sums.astype(object).sum(axis=0).reshape(sums.shape[1] // (limbs + 3), limbs + 3, -1)

    def total(planes):
        counted = [
            x for x, count in zip((math.nan, math.inf, -math.inf), planes[limbs:], strict=True) if count
        ]
        number = sum(limb << 32 * j for j, limb in enumerate(planes[:limbs]) if limb)
        return sum(counted) if counted else Fraction(number, 2**-origin)

    totals = [[total(part[:, key]) for part in parts] for key in range(parts.shape[2])]
    return np.array(totals, object).reshape(*sums.shape[2:], len(parts))


def assert_same_sums(found, expected):
    """Compares two arrays of true sums, in which NaN equals NaN."""
    assert found.shape == expected.shape
    same = [a == b or (a != a and b != b) for a, b in zip(found.flat, expected.flat, strict=True)]
    assert all(same), f"{same.count(False)} sums differ, of which the first is number {same.index(False)}"
