"""Functions of floats. They are as exact as a kernel's scalar code, and approximate under `fastmath`."""

from __future__ import annotations

import math

from ..core.scalars import BOOL, FLOAT32
from .registers import Reg

# For each fast function: its instruction, and the factors of its argument and of its result.
# `tanh.approx` is left out, since it is good to only 11 bits.
_APPROXIMATIONS = {
    "exp": ("ex2.approx.ftz", math.log2(math.e), 1),
    "exp2": ("ex2.approx.ftz", 1, 1),
    "log": ("lg2.approx.ftz", 1, math.log(2)),
    "log2": ("lg2.approx.ftz", 1, 1),
    "sqrt": ("sqrt.approx.ftz", 1, 1),
    "sin": ("sin.approx.ftz", 1, 1),
    "cos": ("cos.approx.ftz", 1, 1),
}
_INSTRUCTIONS = {
    "sqrt": "sqrt.rn",
    "abs": "abs",
    "neg": "neg",
    "floor": "cvt.rmi.{}",
    "ceil": "cvt.rpi.{}",
    "trunc": "cvt.rzi.{}",
    "rint": "cvt.rni.{}",
}
NAN_MODIFIER_FROM = 80


def _is_fast(value: Reg) -> bool:
    return value.e.codegen.fastmath and value.dtype == FLOAT32


def arithmetic(verb: str, a: Reg, b: Reg) -> Reg:
    """Emits add, sub, mul or div. Where the assembler may fuse them, it names no rounding mode."""
    e = a.e
    if verb == "div":  # Divisions by one divisor share its reciprocal.
        return arithmetic("mul", a, e.compute("rcp.approx.ftz.f32", FLOAT32, b)) if _is_fast(a) else a / b
    if e.codegen.fastmath and e.codegen.may_contract:
        return e.compute(f"{verb}.f{a.dtype.bits}", a.dtype, a, b)
    return a.apply(verb, b)


def multiply_add(a: Reg, b: Reg, c: Reg) -> Reg:
    """Returns `a * b + c`, rounded once."""
    return a.e.compute(f"fma.rn.f{a.dtype.bits}", a.dtype, a, b, c)


def function(name: str, *values: Reg) -> Reg:
    """Applies the function that C calls `name`, as one instruction if there is one."""
    first = values[0]
    e, dtype, suffix = first.e, first.dtype, f"f{first.dtype.bits}"
    if _is_fast(first) and name in _APPROXIMATIONS:
        opcode, before, after = _APPROXIMATIONS[name]
        return _scaled(e.compute(f"{opcode}.f32", dtype, _scaled(first, before)), after)
    if name in _INSTRUCTIONS:
        return e.compute(f"{_INSTRUCTIONS[name].format(suffix)}.{suffix}", dtype, first)
    return libdevice(name, *values)


def libdevice(name: str, *values: Reg) -> Reg:
    e, dtype = values[0].e, values[0].dtype
    is_long = dtype.bits == 64 and e.codegen.can_outline
    return e.call(f"__nv_{name}{'f' * (dtype == FLOAT32)}", dtype, *values, is_long=is_long)


def _scaled(value: Reg, factor: float) -> Reg:
    return value if factor == 1 else arithmetic("mul", value, value.like(factor))


def copy_sign(magnitude: Reg, sign: Reg) -> Reg:
    return sign.e.compute(f"copysign.f{sign.dtype.bits}", sign.dtype, sign, magnitude)


def extreme_or_nan(verb: str, a: Reg, b: Reg) -> Reg:
    """Returns the "min" or "max", or NaN if either is. Wrap many calls in one `Emitter.choosing_once`."""
    e, suffix = a.e, f"f{a.dtype.bits}"

    def by_selection() -> Reg:
        return e.compute(f"setp.num.{suffix}", BOOL, a, b).choose(a.apply(verb, b), math.nan)

    if a.dtype != FLOAT32:
        return by_selection()
    return e.by_arch(NAN_MODIFIER_FROM, lambda: e.compute(f"{verb}.NaN.f32", FLOAT32, a, b), by_selection)
