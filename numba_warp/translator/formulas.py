"""Formulas: what the host can work out before a launch, from the rows' lengths and the number arguments.

They tell the host how long a result is, how large a layout must be, and whether the function would raise an
exception. A formula is a constant, a `Formula`, or `UNKNOWN` if only the kernel can know the value.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

UNKNOWN: Any = type("Unknown", (), {"__repr__": lambda self: "UNKNOWN"})()


@dataclass(frozen=True, eq=False)
class Formula:
    """The call `function(*operands)`, which the host can make once it knows the arguments of a launch."""

    #: None for an argument's own length or value.
    function: Callable[..., Any] | None
    operands: tuple[Any, ...]
    #: The positions of the arguments that it depends on.
    inputs: frozenset[int]
    #: Whether the function can give an answer although an operand is `UNKNOWN`.
    is_lenient: bool = False


# Equal formulas are one object, so that comparing them is quick.
_made: weakref.WeakValueDictionary[Any, Formula] = weakref.WeakValueDictionary()


def of_argument(position: int) -> Formula:
    """Returns the formula of a number argument's value, or of a row argument's length."""
    return Formula(None, (), frozenset([position]))


def formula(function: Callable[..., Any], *operands: Any, is_lenient: bool = False) -> Any:
    """Returns the formula of `function(*operands)`."""
    if not is_lenient and any(operand is UNKNOWN for operand in operands):
        return UNKNOWN
    if not any(isinstance(operand, Formula) for operand in operands) and function is not _at_most:
        return _apply(function, operands)
    key = (function, *((type(operand), operand) for operand in operands))
    return _made.setdefault(key, Formula(function, operands, inputs_of(*operands), is_lenient))


def inputs_of(*formulas: Any) -> frozenset[int]:
    """Returns the positions of the arguments that these formulas depend on."""
    return frozenset().union(*(each.inputs for each in formulas if isinstance(each, Formula)))


def are_same(first: Any, second: Any) -> bool:
    """Tells whether two formulas are known to be equal. Unlike `==`, it tells 1 from 1.0 and True."""
    return first is second or (type(first) is type(second) and first == second)


def _apply(function: Callable[..., Any], operands: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return function(*operands)
    except (ArithmeticError, TypeError, ValueError):  # It may stand in a branch that is not taken.
        return UNKNOWN


class Evaluation:
    """Computes the values of formulas for the arguments of one call.

    A length made by `at_most` is `UNKNOWN`, unless `bounds` is true. It then has its greatest value.
    """

    def __init__(self, arguments: Mapping[int, Any], bounds: bool = False) -> None:
        self._arguments, self._bounds = arguments, bounds
        self._known: dict[Formula, Any] = {}

    def __call__(self, wanted: Any) -> Any:
        pending = [wanted]
        while pending:  # An unrolled loop makes a chain that is too deep for recursion.
            own = pending[-1]
            if not self._is_open(own):
                pending.pop()
            elif missing := [operand for operand in own.operands if self._is_open(operand)]:
                pending += missing
            else:
                self._known[own] = self._compute(own)
        return self._value(wanted)

    def _is_open(self, own: Any) -> bool:
        return isinstance(own, Formula) and own not in self._known

    def _value(self, own: Any) -> Any:
        return self._known[own] if isinstance(own, Formula) else own

    def _compute(self, own: Formula) -> Any:
        if own.function is None:
            return self._arguments[min(own.inputs)]
        operands = [*map(self._value, own.operands)]
        if own.function is _at_most:
            return operands[0] if self._bounds else UNKNOWN
        return formula(own.function, *operands, is_lenient=own.is_lenient)


def _at_most(length: int) -> int:
    return length


def at_most(length: Any) -> Any:
    """Returns the formula of a length that depends on the data, and does not exceed `length`."""
    return formula(_at_most, length)


def _both(first: Any, second: Any) -> Any:
    if any(each is not UNKNOWN and not each for each in (first, second)):
        return False
    return UNKNOWN if first is UNKNOWN or second is UNKNOWN else True


def _any(*conditions: Any) -> Any:
    if any(each is not UNKNOWN and each for each in conditions):
        return True
    return UNKNOWN if any(each is UNKNOWN for each in conditions) else False


def _taken(*paths: Any) -> Any:
    first, *others = [
        value
        for is_taken, value in zip(paths[::2], paths[1::2], strict=True)
        if is_taken is UNKNOWN or is_taken
    ] or [UNKNOWN]
    return first if all(other == first for other in others) else UNKNOWN


def _first_known(*values: Any) -> Any:
    return next((value for value in values if value is not UNKNOWN), UNKNOWN)


def both(first: Any, second: Any) -> Any:
    """Returns the formula of `first and second`, which is False if one is, even if the other is unknown."""
    return second if first is True else formula(_both, first, second, is_lenient=True)


def any_of(*conditions: Any) -> Any:
    """Returns the formula of `any(conditions)`, which is True if one is, even if others are unknown."""
    return formula(_any, *conditions, is_lenient=True)


def by_path(conditions: list[Any], values: list[Any]) -> Any:
    """Returns the formula of the value whose path is taken. Each path has one of the `conditions`."""
    paths = (each for path in zip(conditions, values, strict=True) for each in path)
    return formula(_taken, *paths, is_lenient=True)


def first_known(*values: Any) -> Any:
    """Returns one formula for a number that several describe. It takes the first that has a value."""
    distinct = [*dict.fromkeys(value for value in values if value is not UNKNOWN)] or [UNKNOWN]
    return distinct[0] if len(distinct) == 1 else formula(_first_known, *distinct, is_lenient=True)
