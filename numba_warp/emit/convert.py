"""Conversions between scalar types. Each rounds once, keeps denormals and links nothing."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.scalars import BFLOAT16, BOOL, FLOAT16, FLOAT32, INT32, UINT16, UINT32, Scalar
from ..core.targets import Tier
from .registers import Reg, State
from .words import unpack


def convert(value: Reg, dtype: Scalar) -> Reg:
    source = value.dtype
    if source == dtype:
        return value
    if source.is_half:
        return convert(_widen(value), dtype)
    if dtype == BOOL:
        return value.ne(0)
    if not source.is_float and not dtype.is_float:
        return value.resize(dtype)
    if source.bits < 32:
        return convert(value.resize(INT32), dtype)
    if dtype.is_half:
        single = _round_to_odd(value)
        return _narrow_pair(single, single, dtype)[0]
    if not dtype.is_float:
        # Through a signed type where one is wide enough, so that negative values wrap as Numba's do.
        return _cvt(".rzi", value, INT32 if dtype.bits < 32 else dtype).resize(dtype)
    return _cvt("" if source.is_float and source.bits < dtype.bits else ".rn", value, dtype)


def saturate(value: Reg, dtype: Scalar) -> Reg:
    """A float beyond an integer `dtype` becomes its nearest limit, and NaN 0. Other values are unchanged."""
    if not value.dtype.is_float or dtype.is_float or dtype == BOOL:
        return value
    real = convert(value, value.dtype.widened)
    whole = convert(real, INT32 if dtype.bits < 32 else dtype)
    if dtype.bits < 32:
        whole = whole.apply("max", dtype.lowest).apply("min", dtype.highest)
    # With a 64-bit type on either side, the instruction makes NaN the top bit.
    return (~real.is_nan()).choose(whole, 0).resize(dtype)


def convert_all(values: Sequence[Reg], dtypes: Sequence[Scalar]) -> State:
    """Like `convert`, but two neighbours that become 16-bit floats share an instruction."""
    pending, done = list(zip(values, dtypes, strict=True)), list[Reg]()
    while pending:
        value, dtype = pending.pop(0)
        if dtype.is_half and value.dtype == FLOAT32 and pending and pending[0][1] == dtype:
            done += _narrow_pair(value, _round_to_odd(pending.pop(0)[0]), dtype)
        else:
            done.append(convert(value, dtype))
    return tuple(done)


def _cvt(rounding: str, value: Reg, dtype: Scalar) -> Reg:
    def suffix(scalar: Scalar) -> str:
        return f"{'f' if scalar.is_float else 's' if scalar.signed else 'u'}{scalar.bits}"

    return value.e.compute(f"cvt{rounding}.{suffix(dtype)}.{suffix(value.dtype)}", dtype, value)


def _widen(half: Reg) -> Reg:
    if half.dtype == BFLOAT16:
        return (half.view(UINT16).resize(UINT32) << 16).view(FLOAT32)
    return _cvt("", half, FLOAT32)


def _round_to_odd(value: Reg) -> Reg:
    """A float32 that rounds to the same 16-bit float as `value` does."""
    if value.dtype == FLOAT32 or value.dtype.bits < 32:
        return convert(value, FLOAT32)
    truncated = _cvt(".rz", value, FLOAT32)
    inexact = convert(truncated, value.dtype).ne(value)
    return (truncated.view(UINT32) | inexact.resize(UINT32)).view(FLOAT32)


def _narrow_pair(low: Reg, high: Reg, dtype: Scalar) -> State:
    def build(tier: Tier) -> State:
        if tier is Tier.SHUFFLE:
            return _narrow_on_sm_75(low, dtype), _narrow_on_sm_75(high, dtype)
        kind = "f16x2" if dtype == FLOAT16 else "bf16x2"
        return unpack([low.e.compute(f"cvt.rn.{kind}.f32", UINT32, high, low)], [dtype, dtype])

    return low.e.by_tier([Tier.SHUFFLE, Tier.INT_REDUX], build)


def _narrow_on_sm_75(value: Reg, dtype: Scalar) -> Reg:
    if dtype == FLOAT16:
        return _cvt(".rn", value, dtype)
    bits = value.view(UINT32)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return (~value.is_nan()).choose(nearest_even, dtype.highest).resize(UINT16).view(dtype)
