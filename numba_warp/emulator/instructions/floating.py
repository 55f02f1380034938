"""Floating-point arithmetic. An approximate instruction gives the correctly rounded result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...backends.host_fma import multiply_add
from ..ptx.program import Values, bits_of
from . import rounding
from .moves import by_halves
from .rounding import MODES, canonical, flush
from .table import Opcode, Operation, builds, uniform

Compute = Callable[..., Values]
_HIGH_WORD = np.uint64(0xFFFFFFFF00000000)
_HIGH_WORD_NAN = np.uint64(0x7FFFFFFF00000000)


def elementwise(opcode: Opcode, compute: Compute) -> Operation:
    """Wraps `compute` in what float instructions share: `.ftz`, `.sat`, `.relu`, canonical NaNs and pairs."""
    modifiers = opcode.modifiers

    def finished(*operands: Values) -> Values:
        result = flush(compute(*map(flush, operands))) if "ftz" in modifiers else compute(*operands)
        return clamp(result, modifiers)

    return by_halves(opcode, finished)


def clamp(values: Values, modifiers: frozenset[str]) -> Values:
    if "sat" in modifiers:
        return rounding.saturate(values)
    if "relu" in modifiers:
        values = np.where(values <= 0, values.dtype.type(0), values)
    return canonical(values)


_ROUNDED: dict[str, Compute] = {
    "add": rounding.add,
    "sub": lambda a, b, mode: rounding.add(a, -b, mode),
    "mul": rounding.multiply,
    "fma": rounding.fma,
    "mad": rounding.fma,
    "div": rounding.divide,
    "rcp": lambda a, mode: rounding.divide(np.ones(1, a.dtype), a, mode=mode),
    "sqrt": rounding.square_root,
}
# The host's own float32 and float64 arithmetic, which rounds to nearest.
_NATIVE: dict[str, Compute] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "fma": multiply_add,
    "mad": multiply_add,
    "div": np.divide,
    "rcp": lambda a: 1 / a,
    "sqrt": np.sqrt,
}
_APPROXIMATE: dict[str, Compute] = {
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
    # `div.approx` multiplies by a reciprocal, which underflows for the largest divisors.
    "div": lambda a, b: np.where(np.abs(b) > 2.0**126, a * np.copysign(0, b), a / b),
}


@builds(*_ROUNDED, *_APPROXIMATE, floats=True)
def _arithmetic(opcode: Opcode) -> Operation:
    approximate = "approx" in opcode.modifiers
    if opcode.name not in (_APPROXIMATE if approximate else _ROUNDED):
        raise opcode.unsupported()
    if len(opcode.types) == 2:
        return _mixed_precision(opcode)
    return _approximated(opcode) if approximate else _rounded(opcode)


def _mixed_precision(opcode: Opcode) -> Operation:
    """Builds a float32 operation in which all sources but the last are 16-bit floats. They widen exactly."""
    if opcode.allow(*MODES, "sat").types not in (("f32", "f16"), ("f32", "bf16")):
        raise opcode.unsupported()
    in_float32 = _rounded(replace(opcode, types=("f32",))).compute
    return Operation(
        (*[opcode.type] * (opcode.sources - 1), "f32"),
        lambda *operands: in_float32(*(operand.astype(np.float32) for operand in operands)),
    )


def _rounded(opcode: Opcode) -> Operation:
    mode = opcode.allow(*MODES, "full", "ftz", "sat", "relu").one_of(MODES, default="rn")
    if mode == "rn" and opcode.type in ("f32", "f64") and not opcode.modifiers & {"ftz", "sat", "relu"}:
        native = _NATIVE[opcode.name]
        return uniform(opcode, native if opcode.type == "f64" else lambda *each: canonical(native(*each)))
    compute = functools.partial(_ROUNDED[opcode.name], mode=mode)

    def flushing(*operands: Values) -> Values:
        def unrounded() -> Values:
            return compute(*(operand.astype(np.float64) for operand in operands))

        return rounding.flush_result(compute(*operands), unrounded, mode)

    return elementwise(opcode, flushing if "ftz" in opcode.modifiers else compute)


def _approximated(opcode: Opcode) -> Operation:
    exact = _APPROXIMATE[opcode.allow("approx", "ftz").name]

    def approximate(*operands: Values) -> Values:
        dtype = operands[0].dtype
        if dtype != np.float64:
            return rounding.narrow(exact(*(operand.astype(np.float64) for operand in operands)), dtype, "rn")
        if "ftz" not in opcode.modifiers:
            return exact(*operands)
        # The float64 `.approx.ftz` instructions read and write only the high word.
        return _high_word(exact((bits_of(operands[0]) & _HIGH_WORD).view(np.float64)))

    return elementwise(opcode, approximate)


def _high_word(values: Values) -> Values:
    return np.where(np.isnan(values), _HIGH_WORD_NAN, bits_of(values) & _HIGH_WORD).view(np.float64)


@builds("neg", "abs", floats=True)
def _sign(opcode: Opcode) -> Operation:
    return elementwise(opcode.allow("ftz"), np.negative if opcode.name == "neg" else np.abs)


@builds("copysign", floats=True)
def _copy_sign(opcode: Opcode) -> Operation:
    return uniform(opcode.allow(), lambda sign, magnitude: np.copysign(magnitude, sign))


def _ordered_bits(signed: Values) -> Values:
    """Maps a float's bits to an integer with the same order, and back."""
    return signed ^ ((signed >> (8 * signed.itemsize - 1)) & np.iinfo(signed.dtype).max)


def extremum(
    operands: Sequence[Values],
    which: str,
    propagates_nan: bool,
    reduce: Callable[[np.ufunc, list[Values]], Values] = functools.reduce,
) -> Values:
    """Returns the "min" or "max", with -0 below +0. NaNs are ignored unless `propagates_nan` is set."""
    dtype, signed = operands[0].dtype, np.dtype(f"i{operands[0].itemsize}")
    limits = np.iinfo(signed)
    nan_key = signed.type(limits.max if (which == "max") == propagates_nan else limits.min)
    keys = [np.where(values != values, nan_key, _ordered_bits(values.view(signed))) for values in operands]
    return canonical(_ordered_bits(reduce(np.maximum if which == "max" else np.minimum, keys)).view(dtype))


@builds("min", "max", floats=True)
def _min_max(opcode: Opcode) -> Operation:
    modifiers = opcode.allow("ftz", "NaN", "abs", "xorsign").modifiers

    def compute(*operands: Values) -> Values:
        values = [np.abs(operand) for operand in operands] if "abs" in modifiers else operands
        result = extremum(values, opcode.name, "NaN" in modifiers)
        if "xorsign" not in modifiers:
            return result
        return np.where(np.signbit(operands[0]) ^ np.signbit(operands[1]), -result, result)

    return elementwise(opcode, compute)


_CLASSES: dict[str, Compute] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": np.isnan,
    # PTX counts zero as normal.
    "normal": lambda a: np.isfinite(a) & (flush(a) == a),
    "subnormal": lambda a: np.isfinite(a) & (flush(a) != a),
}


@builds("testp", floats=True)
def _test_class(opcode: Opcode) -> Operation:
    return uniform(opcode, _CLASSES[opcode.allow(*_CLASSES).one_of(_CLASSES)])
