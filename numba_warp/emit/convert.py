"""Conversions between scalar types. Each rounds once, keeps denormals and links nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from llvmlite import ir

from ..core.scalars import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, UINT32, Scalar
from .registers import Reg, Registers
from .words import unpack

T = TypeVar("T")
_PAIRS_FROM = 80


def convert(value: Reg, dtype: Scalar) -> Reg:
    source = value.dtype
    if source == dtype:
        return value
    if source.is_half:
        return convert(value.widened(), dtype)
    if dtype == BOOL:
        return value.ne(0)
    if (source, dtype) == (FLOAT64, FLOAT32) and isinstance(value.ir, ir.Constant):
        with np.errstate(over="ignore"):  # LLVM cannot work out inline PTX, so a float64 would stay in it.
            return value.e.const(dtype, float(np.float32(value.ir.constant)))
    if not source.is_float and not dtype.is_float:
        return value.resize(dtype)
    if source == BOOL and not dtype.is_half:
        return value.choose(value.e.const(dtype, 1), 0)
    if source.bits < 32:
        return convert(value.resize(INT32), dtype)
    if dtype.is_half:
        return _narrow([round_to_odd(value)], dtype)[0]
    if not dtype.is_float:
        # Through a signed type where one is wide enough, so that negative values wrap as Numba's do.
        return _cvt(".rzi", value, INT32 if dtype.bits < 32 else dtype).resize(dtype)
    return _cvt("" if source.is_float and source.bits < dtype.bits else ".rn", value, dtype)


def saturate(value: Reg, dtype: Scalar) -> Reg:
    """Converts a float to an integer `dtype`, clamped to its limits, with 0 for NaN.

    Any other value, and a value for any other `dtype`, is returned unchanged.
    """
    if not value.dtype.is_float or dtype.is_float or dtype == BOOL:
        return value
    real = convert(value, value.dtype.widened)
    whole = convert(real, INT32 if dtype.bits < 32 else dtype)
    if dtype.bits < 32:
        whole = whole.apply("max", dtype.lowest).apply("min", dtype.highest)
    # With a 64-bit type on either side, the instruction turns NaN into an integer with only its top bit set.
    return (~real.is_nan()).choose(whole, 0).resize(dtype)


def convert_all(values: Sequence[Reg], dtypes: Sequence[Scalar]) -> Registers:
    """Converts each value to its dtype. Two neighbours that become 16-bit floats share an instruction."""
    pending, done = list(zip(values, dtypes, strict=True)), list[Reg]()
    while pending:
        value, dtype = pending.pop(0)
        if dtype.is_half and value.dtype == FLOAT32 and pending and pending[0][1] == dtype:
            done += _narrow([value, round_to_odd(pending.pop(0)[0])], dtype)
        else:
            done.append(convert(value, dtype))
    return tuple(done)


def convert_many(values: Sequence[Reg], dtype: Scalar) -> Registers:
    """Converts values of one type to `dtype`, with one branch on the target for all of them."""
    if not dtype.is_half or values[0].dtype == dtype:
        return tuple(convert(value, dtype) for value in values)
    return _narrow([round_to_odd(value) for value in values], dtype)


def _cvt(rounding: str, value: Reg, dtype: Scalar) -> Reg:
    def suffix(scalar: Scalar) -> str:
        return f"{'f' if scalar.is_float else 's' if scalar.signed else 'u'}{scalar.bits}"

    return value.e.compute(f"cvt{rounding}.{suffix(dtype)}.{suffix(value.dtype)}", dtype, value)


def round_to_odd(value: Reg) -> Reg:
    """Returns a float32 that rounds to the same narrower float as `value` would, with no double rounding."""
    if value.dtype == FLOAT32 or value.dtype.bits < 32:
        return convert(value, FLOAT32)
    truncated = _cvt(".rz", value, FLOAT32)
    inexact = convert(truncated, value.dtype).ne(value)
    return (truncated.view(UINT32) | inexact.resize(UINT32)).view(FLOAT32)


def _narrow(singles: Sequence[Reg], dtype: Scalar) -> Registers:
    """Rounds float32 values to a 16-bit float. From sm_80 on, one instruction rounds two."""
    e, opcode = singles[0].e, f"cvt.rn.{'f16x2' if dtype == FLOAT16 else 'bf16x2'}.f32"

    def in_pairs() -> Registers:
        words = [e.compute(opcode, UINT32, high, low) for low, high in pairs_of(singles)]
        return unpack(words, [dtype] * len(singles))

    return e.by_arch(_PAIRS_FROM, in_pairs, lambda: tuple(x.narrowed(dtype) for x in singles))


def pairs_of(values: Sequence[T]) -> list[tuple[T, T]]:
    """Returns the values two by two. If their number is odd, the last is paired with itself."""
    return [(values[i], values[min(i + 1, len(values) - 1)]) for i in range(0, len(values), 2)]
