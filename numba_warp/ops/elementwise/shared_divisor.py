"""Correctly rounded float32 quotients of many dividends by one divisor, in half the usual instructions.

With the correctly rounded reciprocal, a product and one correction by its remainder give the exact quotient's
bits (Brisebarre, Muller and Raina, IEEE Transactions on Computers 53, 2004). That holds while nothing
overflows or underflows, so a thread that has an extreme operand divides in the usual way.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from ...core.scalars import UINT32
from ...emit import Reg, Registers, maths
from .loops import map_in_loop

# For fewer dividends than this, the reciprocal and the checks cost more than they save.
_FEWEST = 8
# Every remainder is exact for a dividend above the first, and a quotient or a reciprocal within the second is
# normal.
_SMALLEST_DIVIDEND, _RANGE = 2.0**-95, 2.0**120


def divide_all(dividends: Sequence[Reg], divisor: Reg) -> Registers:
    e, divide = divisor.e, partial(maths.arithmetic, "div")
    if e.codegen.fastmath or len(dividends) < _FEWEST:
        return tuple(divide(each, divisor) for each in dividends)

    def by_reciprocal() -> Registers:
        reciprocal, negated = divisor.like(1) / divisor, maths.function("neg", divisor)

        def quotient(dividend: Reg) -> Reg:
            estimate = dividend * reciprocal
            corrected = maths.multiply_add(
                maths.multiply_add(negated, estimate, dividend), reciprocal, estimate
            )
            return maths.copy_sign(corrected, estimate)  # The correction may change the sign of a zero.

        return tuple(map(quotient, dividends))

    one_by_one = partial(map_in_loop, divide, [dividends, [divisor] * len(dividends)])
    return e.branch(
        _are_moderate(dividends, maths.function("abs", divisor)), by_reciprocal, one_by_one, likely=True
    )


def _are_moderate(dividends: Sequence[Reg], size: Reg) -> Reg:
    """Tells whether a divisor of this `size` is in range, and each dividend is too, or is 0 or NaN."""

    def ranked(value: Reg) -> Reg:
        return value.view(UINT32) * 2 - 1  # Doubling drops the sign, and zero then becomes the greatest.

    largest = reduce(lambda a, b: a.apply("max", b), (maths.function("abs", each) for each in dividends))
    smallest = reduce(lambda a, b: a.apply("min", b), map(ranked, dividends))
    lowest = (size * (1 / _RANGE)).apply("max", _SMALLEST_DIVIDEND)
    return (size > 1 / _RANGE) & (size < _RANGE) & ~(largest >= size * _RANGE) & (smallest >= ranked(lowest))
