"""Correctly rounded arithmetic in every format and rounding mode, built from float64.

Narrower formats are computed in float64 and rounded to odd, which keeps enough to round a second time
without error. In the directed modes, float64 itself finds the sign of its error with exact fractions.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np

from ...backends.host_fma import multiply_add
from ..ptx.program import Values, bits_of

MODES: dict[str, np.ufunc] = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}

_format = functools.cache(ml_dtypes.finfo)


def canonical(values: Values) -> Values:
    """Replaces each NaN by the one that a GPU makes. float64 keeps its payloads."""
    if values.itemsize == 8 or not np.count_nonzero(nans := values != values):
        return values
    bits = bits_of(values)
    return np.where(nans, bits.dtype.type(2 ** (8 * values.itemsize - 1) - 1), bits).view(values.dtype)


def flush(values: Values) -> Values:
    """Turns denormals into zeros of the same sign."""
    is_denormal = np.abs(values) < _format(values.dtype).smallest_normal
    return np.where(is_denormal, values * values.dtype.type(0), values)


def flush_result(rounded: Values, unrounded: Callable[[], Values], mode: str) -> Values:
    """Flushes denormal results to zero, and also those that rounded up to the smallest normal number."""
    smallest = _format(rounded.dtype).smallest_normal
    if (np.abs(rounded) == smallest).any():
        tiny = np.abs(narrow(2 * unrounded(), rounded.dtype, mode)) < 2 * smallest
        rounded = np.where(tiny, rounded * rounded.dtype.type(0), rounded)
    return flush(rounded)


def saturate(values: Values) -> Values:
    """Clamps to [0, 1], with NaN going to 0."""
    zero, one = values.dtype.type(0), values.dtype.type(1)
    return np.where(values > zero, np.minimum(values, one), zero)


def narrow(values: Values, dtype: np.dtype[Any], mode: str) -> Values:
    """Rounds float64 to a narrower format."""
    if mode == "rn" and dtype in (np.float32, np.float16):
        return values.astype(dtype)
    info = _format(dtype)
    last_place = np.maximum(np.frexp(values)[1] - 1, info.minexp) - info.nmant
    rounded = np.ldexp(MODES[mode](np.ldexp(values, -last_place)), last_place)
    low = -float(info.max) if mode in ("rz", "rp") else -np.inf
    high = float(info.max) if mode in ("rz", "rm") else np.inf
    return np.where(np.isinf(values), values, rounded.clip(low, high)).astype(dtype)


def two_sum(a: Values, b: Values) -> tuple[Values, Values]:
    """Returns the rounded sum and its rounding error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def to_odd(nearest: Values, error: Values) -> Values:
    """Rounds `nearest + error` to float64, choosing the neighbour whose last bit is set if it is inexact."""
    move = (np.abs(error) > 0) & ((bits_of(nearest) & 1) == 0)
    return np.where(move, np.nextafter(nearest, np.copysign(np.inf, error)), nearest)


def redirect(nearest: Values, error: Values, mode: str) -> Values:
    """Rounds `nearest + error` to float64 in a directed mode. Only the error's sign matters."""
    towards = -np.sign(nearest) if mode == "rz" else np.array([1.0 if mode == "rp" else -1.0])
    return np.where(error * towards > 0, np.nextafter(nearest, towards * np.inf), nearest)


def _zero_sign(total: Values, a: Values, b: Values, mode: str) -> Values:
    """Gives a sum that cancels exactly the value -0 when rounding down, as IEEE 754 requires."""
    return np.where(total == 0, -(-a - b), total) if mode == "rm" else total


def add(a: Values, b: Values, mode: str) -> Values:
    if a.itemsize == 8:
        return a + b if mode == "rn" else fma(a, np.ones(1), b, mode)
    if mode == "rn" and a.dtype == np.float32:
        return a + b
    return _narrow_sum(a.astype(np.float64), b.astype(np.float64), a.dtype, mode)


def _narrow_sum(a: Values, b: Values, dtype: np.dtype[Any], mode: str) -> Values:
    return narrow(_zero_sign(to_odd(*two_sum(a, b)), a, b, mode), dtype, mode)


def _rounded(compute: Callable[..., Values], excess: Callable[..., Fraction]) -> Callable[..., Values]:
    """Adds rounding modes to an operation whose float64 result is precise enough for narrower formats.

    `excess(result, *operands)` has the sign of the exact result minus `result`.
    """

    def operation(*operands: Values, mode: str) -> Values:
        dtype = operands[0].dtype
        if mode == "rn" and dtype in (np.float32, np.float64):
            return compute(*operands)
        if dtype != np.float64:
            return narrow(compute(*(operand.astype(np.float64) for operand in operands)), dtype, mode)
        nearest = compute(*operands)
        return redirect(nearest, _error_signs(excess, nearest, *operands), mode)

    return operation


def _error_signs(excess: Callable[..., Fraction], nearest: Values, *operands: Values) -> Values:
    def sign(result: float, *values: float) -> float:
        if math.isnan(result) or not all(map(math.isfinite, values)):
            return 0.0
        if math.isinf(result):  # An overflow, unless it is a division by zero.
            return -result if values[1] else 0.0
        difference = excess(Fraction(result), *map(Fraction, values))
        return (difference > 0) - (difference < 0)

    return np.vectorize(sign, [np.float64])(nearest, *operands)


multiply = _rounded(np.multiply, lambda result, a, b: a * b - result)
divide = _rounded(np.divide, lambda result, a, b: a / b - result)
square_root = _rounded(np.sqrt, lambda result, a: a - result * result)


def fma(a: Values, b: Values, c: Values, mode: str) -> Values:
    if mode == "rn" and a.itemsize >= 4:
        return multiply_add(a, b, c)
    if a.itemsize < 8:
        return _narrow_sum(a.astype(np.float64) * b.astype(np.float64), c.astype(np.float64), a.dtype, mode)
    nearest = multiply_add(a, b, c)
    errors = _error_signs(lambda result, a, b, c: a * b + c - result, nearest, a, b, c)
    return np.where(errors == 0, _zero_sign(nearest, a * b, c, mode), redirect(nearest, errors, mode))
