"""The accumulator of `exact_add`. It adds floats to long fixed-point numbers, with integer atomics.

Integer additions commute, so any order gives the same sum. `core/exact_sums.py` describes the limbs.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from ...core.exact_sums import DOUBLE, LIMB_BITS, MINUS_INFINITY, NAN, PLUS_INFINITY, SINGLE
from ...core.scalars import FLOAT32, FLOAT64, INT32, INT64, UINT32, Scalar, integer
from ...emit import Array, Reg, Registers, atomics, convert_many
from ...emit.atomics import Pointer
from ...ops import Arithmetic
from .accumulator import Accumulator, Update
from .bins import Bins


def exponent_bias(dtype: Scalar) -> int:
    return dtype.infinity_bits >> (dtype.mantissa_bits + 1)


def lowest_exponent(dtype: Scalar) -> int:
    """Returns the exponent of the smallest denormal, of which every value is a multiple."""
    return 1 - exponent_bias(dtype) - dtype.mantissa_bits


def held_type(dtype: Scalar) -> Scalar:
    """Returns the float type in which a value of `dtype` is taken apart, whatever the type of the sums."""
    return FLOAT32 if dtype == FLOAT32 or dtype.bits <= 16 else FLOAT64


class Sums:
    """An array from `exact_sums`. The number of its planes tells its type, at run time."""

    def __init__(self, array: Array, is_dense: bool, needs_complex: bool) -> None:
        e, (copies, planes, *shape), (copy_stride, self.plane_stride, *strides) = (
            array.e,
            array.shape,
            array.strides,
        )
        is_complex = planes.eq(2 * SINGLE.planes) | planes.eq(2 * DOUBLE.planes)
        is_real = planes.eq(SINGLE.planes) | planes.eq(DOUBLE.planes)
        e.require((is_real | is_complex) & (copies > 0), "exact_add needs an array from exact_sums")
        if needs_complex:
            e.require(is_complex, "exact_add was given a complex value for real sums")
        self.is_single = planes < DOUBLE.planes
        self.limbs, self.origin = (self.by_type(*pair) for pair in zip(SINGLE, DOUBLE, strict=True))
        # Blocks use different copies, so that the atomics on a few bins are spread over many addresses.
        start = array.address((e.block_index() & (copies - 1)) * copy_stride)
        self.bins = Bins(start, shape, strides, is_dense, "exact_add")

    def by_type(self, if_single: int, if_double: int) -> Reg:
        """Returns the constant that applies to this array, whose precision is known only at run time."""
        return self.is_single.choose(self.is_single.e.const(INT32, if_single), if_double)

    def rounded(self, values: Sequence[Reg]) -> Registers:
        """Converts values to the type of the sums, and returns them in their `held_type`."""
        held = held_type(values[0].dtype)
        if held == FLOAT32:
            return convert_many(values, held)
        return self.is_single.e.branch(
            self.is_single,
            lambda: convert_many(convert_many(values, FLOAT32), held),
            lambda: convert_many(values, held),
        )


class _Addition(NamedTuple):
    address: Reg
    addend: Reg


class Limbs(Accumulator):
    """Adds to the real or the imaginary part of exact sums.

    A state has the addends of one limb or of two neighbours. Its address is that of the higher limb.
    """

    op = Arithmetic("add", INT64, INT64)

    def __init__(self, sums: Sums, is_imaginary: bool) -> None:
        self.sums = sums
        self._first_plane = sums.by_type(is_imaginary * SINGLE.planes, is_imaginary * DOUBLE.planes)

    def enter(self, address: Reg, value: Registers) -> tuple[Reg, Registers]:
        dtype = value[0].dtype
        bits, fraction_bits = value[0].view(integer(dtype.bits, signed=True)), dtype.mantissa_bits
        biased = ((bits & dtype.highest) >> fraction_bits).resize(INT32)
        fraction = bits & ((1 << fraction_bits) - 1)
        magnitude = biased.ne(0).choose(fraction | (1 << fraction_bits), fraction)
        mantissa = (bits < 0).choose(-magnitude, magnitude).resize(INT64)
        limb, shift = self._limb_of(biased.apply("max", 1) + (lowest_exponent(dtype) - 1))
        if dtype == FLOAT32:
            addends = [mantissa << shift]
        else:
            limb, addends = limb + 1, [*_across_limbs(mantissa, shift)]
        # An infinity or a NaN adds 1 to its counter instead.
        is_finite = biased.ne(dtype.infinity_bits >> fraction_bits)
        infinity = (bits < 0).choose(limb.like(MINUS_INFINITY), PLUS_INFINITY)
        plane = is_finite.choose(limb, self.sums.limbs + fraction.eq(0).choose(infinity, NAN))
        count = [0] * (len(addends) - 1) + [1]
        return self._in_plane(address, plane), tuple(map(is_finite.choose, addends, count))

    def enter_scaled(self, address: Reg, multiple: Reg, exponent: Reg) -> tuple[Reg, Registers]:
        """Returns the update that adds an int64 `multiple` of `2**exponent`, to one limb if it fits."""
        limb, shift = self._limb_of(exponent)
        low, high = _across_limbs(multiple, shift)
        fits = ((multiple << shift) >> shift).eq(multiple)
        return self._in_plane(address, limb + 1), (
            fits.choose(multiple << shift, low),
            (~fits).choose(high, 0),
        )

    def _limb_of(self, exponent: Reg) -> tuple[Reg, Reg]:
        """Returns the limb that holds the bit of `2**exponent`, and that bit's position in it."""
        position = exponent - self.sums.origin
        return position >> (LIMB_BITS.bit_length() - 1), (position & (LIMB_BITS - 1)).resize(INT64)

    def _in_plane(self, address: Reg, plane: Reg) -> Reg:
        return address + (self._first_plane + plane).resize(INT64) * self.sums.plane_stride

    def commit(self, space: str, updates: Sequence[Update]) -> None:
        """Starts all the additions before it looks at any old value, so that their latencies overlap."""
        e, stride = self.sums.plane_stride.e, self.sums.plane_stride
        additions = [
            _Addition(address - stride * below, is_wanted.choose(addend, 0))
            for is_wanted, address, state in updates
            for below, addend in enumerate(reversed(state))
        ]
        olds = [_add_unless_zero(space, addition) for addition in additions]
        overflows = [_overflows(old, each.addend) for old, each in zip(olds, additions, strict=True)]
        with e.when(functools.reduce(operator.or_, overflows), likely=False):
            for addition, has_overflowed in zip(additions, overflows, strict=True):
                self._carry(space, addition, has_overflowed)

    def _carry(self, space: str, addition: _Addition, has_overflowed: Reg) -> None:
        """Passes on a limb's overflow. It has lost 2**64, which is one unit of the limb two places higher."""
        unit = (addition.addend >> 63) | 1

        def carry(last: tuple[Reg, Reg]) -> tuple[Reg, Reg]:
            address = last[0] + self.sums.plane_stride * 2
            return address, _overflows(atomics.fetch(Pointer.to(space, address), "add", unit), unit)

        unit.e.loop(lambda last: last[1], carry, (addition.address, has_overflowed))


def _across_limbs(multiple: Reg, shift: Reg) -> tuple[Reg, Reg]:
    """Returns `multiple << shift` as the addends of two neighbouring limbs."""
    return (multiple << shift).resize(UINT32).resize(INT64), multiple >> (shift.like(LIMB_BITS) - shift)


def _add_unless_zero(space: str, addition: _Addition) -> Reg:
    """Returns the limb's old value. An addend of 0 is skipped, and its address may be outside the array."""
    address, addend = addition
    return atomics.fetch_add_unless_zero(Pointer.to(space, address), addend)


def _overflows(old: Reg, addend: Reg) -> Reg:
    total = old + addend
    return ((old ^ total) & (addend ^ total)) < 0
