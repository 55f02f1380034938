"""IEEE 754 from its definition, in fractions. It shares no method with the emulator's arithmetic."""

import math
import struct
from fractions import Fraction

import ml_dtypes
import numpy as np

TO_WHOLE = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


class Format:
    def __init__(self, dtype):
        info = ml_dtypes.finfo(dtype)
        self.dtype, self.bits, self.fraction_bits = np.dtype(dtype), info.bits, info.nmant
        self.tiny, self.largest = float(info.smallest_normal), float(info.max)
        self.unsigned = np.dtype(f"u{self.bits // 8}").type

    def decode(self, bits):
        return float(self.unsigned(bits).view(self.dtype))

    def encode(self, value):
        """The bits of a value that the format holds exactly."""
        return 2 ** (self.bits - 1) - 1 if value != value else int(self.dtype.type(value).view(self.unsigned))

    def edges(self):
        one, normal = self.encode(1.0), self.encode(self.tiny)
        magnitudes = [0, 1, normal - 1, normal, one - 1, one, one + 1, self.encode(2.5)]
        magnitudes += [self.encode(self.largest), self.encode(self.largest) + 1]
        sign, nans = 2 ** (self.bits - 1), [self.encode(self.largest) + 2, 2**self.bits - 1]
        whole = [self.encode(2.0**power) for power in (31, 63) if 2.0**power < self.largest]
        return [*magnitudes, *(sign | bits for bits in magnitudes), *nans, *whole, self.encode(0.5)]

    def flush(self, value):
        return math.copysign(0.0, value) if abs(value) < self.tiny else value

    def round(self, value, mode):
        """The float that an exact number rounds to. Zeros, infinities and NaN come as floats."""
        if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
            return value
        value = Fraction(value)
        if value == 0:
            return 0.0
        exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
        exponent -= abs(value) < Fraction(2) ** exponent
        unit = Fraction(2) ** (max(exponent, round(math.log2(self.tiny))) - self.fraction_bits)
        magnitude = abs(TO_WHOLE[mode](value / unit) * unit)
        if magnitude > self.largest:
            away = mode in ("rn", "rp" if value > 0 else "rm")
            magnitude = math.inf if away else self.largest
        return float(magnitude) if value > 0 else -float(magnitude)


FORMATS = {
    "e4m3": Format(ml_dtypes.float8_e4m3fn),
    "e5m2": Format(ml_dtypes.float8_e5m2),
    "f16": Format(np.float16),
    "bf16": Format(ml_dtypes.bfloat16),
    "f32": Format(np.float32),
    "f64": Format(np.float64),
}


def is_negative(value):
    return struct.pack(">d", value)[0] >= 0x80


def product(a, b):
    return Fraction(a) * Fraction(b) if a and b and math.isfinite(a) and math.isfinite(b) else a * b


def total(a, b, mode):
    """`a` may be an exact product."""
    special = [term for term in (a, b) if isinstance(term, float) and not math.isfinite(term)]
    if special:
        return sum(special)
    if a == 0 and b == 0 and is_negative(a) == is_negative(b):
        return b
    return Fraction(a) + Fraction(b) or (-0.0 if mode == "rm" else 0.0)


def quotient(a, b):
    if a and b and math.isfinite(a) and math.isfinite(b):
        return Fraction(a) / Fraction(b)
    with np.errstate(all="ignore"):
        return float(np.float64(a) / b)


def square_root(a):
    """Exact, or closer than any rounding can tell and never on a tie."""
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    scaled = int(Fraction(a) * 4**700)
    root = math.isqrt(scaled)
    return Fraction(2 * root + (root * root != scaled), 2**701)
