"""Conversions, promotion and arithmetic of fragments.

A fragment's elements are an `Elements`. Anything else is a scalar: a Python number, or an array with one
for each row.
"""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from .values import BOOL, HALVES, convert, saturate

FLOAT8S = (np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2))
FLOAT32, INT32 = np.dtype("f4"), np.dtype("i4")
COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
#: These are only as exact as the compiler's scalar code.
APPROXIMATE = (np.exp, np.exp2, np.expm1, np.log, np.log2, np.log1p, np.tanh, np.sin, np.cos)
_OF_FLOATS = (*APPROXIMATE, np.true_divide, np.sqrt, np.rint)


class Refused(Exception):
    """The compiler must refuse this, or the kernel stop."""


@dataclass(eq=False)
class Elements:
    values: np.ndarray


def to_float8(values, dtype):
    """The nearest finite code, and of two the even one."""
    codes = np.arange(128, dtype="u1").view(dtype).astype("f8")
    finite, exact = codes[np.isfinite(codes)], convert(values, "f8")
    midpoints = (finite[:-1] + finite[1:]) / 2
    below, above = (np.searchsorted(midpoints, np.abs(exact), side) for side in ("left", "right"))
    magnitude = np.where(np.isnan(exact), 0x7F, np.where(below % 2 == 0, below, above))
    return (magnitude | np.signbit(exact) << 7).astype("u1").view(dtype)


def stored(values, dtype):
    return to_float8(values, dtype) if np.dtype(dtype) in FLOAT8S else saturate(values, dtype)


def loaded(values):
    return values.astype(FLOAT32) if values.dtype in HALVES + FLOAT8S else values


def kind_of(dtype):
    return {"b": 0, "i": 1, "u": 1}.get(dtype.kind, 2)


def default_type(scalar):
    return (BOOL, INT32, FLOAT32)[kind_of(np.asarray(scalar).dtype)]


def common_type(operands):
    types = [x.values.dtype for x in operands if isinstance(x, Elements)]
    scalars = [default_type(x) for x in operands if not isinstance(x, Elements)]
    kind = max(map(kind_of, types + scalars))
    result = np.result_type(*[dtype for dtype in types if kind_of(dtype) == kind] or [BOOL])
    if kind_of(result) > kind:
        raise Refused("uint64 with a signed type")
    return result if kind_of(result) == kind else (BOOL, INT32, FLOAT32)[kind]


def _raw(operand):
    return operand.values if isinstance(operand, Elements) else np.asarray(operand)


def converted(operand, dtype):
    result = convert(_raw(operand), dtype)
    if dtype.kind in "iu" and not isinstance(operand, Elements) and (result != _raw(operand)).any():
        raise Refused("the scalar does not fit")
    return result


def apply(function, *operands):
    """A ufunc, or `np.clip`."""
    integers = all(kind_of(_raw(x).dtype) < 2 for x in operands)
    if integers and function in COMPARISONS:
        return function(*map(_raw, operands))
    dtype = FLOAT32 if integers and function in _OF_FLOATS else common_type(operands)
    with np.errstate(all="ignore"):
        return function(*(converted(x, dtype) for x in operands))


def where(condition, a, b):
    dtype = common_type((a, b))
    return np.where(_raw(condition) != 0, converted(a, dtype), converted(b, dtype))
