"""Operators: what their state is, how two states combine, and what nobody's result is."""

from .adapters import Flipped, Packed, Skipping, UserFunction
from .arithmetic import ANY, Arithmetic, ComplexProduct, FlagArithmetic
from .base import Operator, Primitive, concatenate, split_among
from .extremes import ArgExtreme, Extreme, FloatReduxExtreme, HighHalfExtreme
from .statistics import OnlineSoftmax, Welford

__all__ = [
    "ANY",
    "ArgExtreme",
    "Arithmetic",
    "ComplexProduct",
    "Extreme",
    "FlagArithmetic",
    "Flipped",
    "FloatReduxExtreme",
    "HighHalfExtreme",
    "OnlineSoftmax",
    "Operator",
    "Packed",
    "Primitive",
    "Skipping",
    "UserFunction",
    "Welford",
    "concatenate",
    "split_among",
]
