"""`Condition`, which tells the host whether a path through the function is taken."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .formulas import any_of, both, formula


@dataclass(frozen=True, eq=False)
class _Fork:
    """A branch, which is reached under the condition `before`."""

    before: Condition


class _Side(NamedTuple):
    formula: Any
    #: The branch that this is one side of.
    fork: _Fork | None = None


class Condition(NamedTuple):
    """The condition under which a path is taken, which is that any one of its `sides` holds.

    Each side remembers its branch. When both sides of a branch meet again, the host then knows that the path
    is taken, even if only the data decide the branch.
    """

    sides: tuple[_Side, ...]

    @classmethod
    def of(cls, formula: Any) -> Condition:
        return cls((_Side(formula),))

    @classmethod
    def either(cls, conditions: Sequence[Condition]) -> Condition:
        """Returns the condition of joined paths. Two sides of one branch give the condition before it."""
        pending, sides = [side for own in conditions for side in own.sides], list[_Side]()
        while pending:
            fork = (side := pending.pop()).fork
            if fork is not None and any(other.fork is fork for other in sides):
                sides = [other for other in sides if other.fork is not fork]
                pending += fork.before.sides
            else:
                sides.append(side)
        return cls(tuple(sides))

    @property
    def formula(self) -> Any:
        return self.sides[0].formula if len(self.sides) == 1 else any_of(*(own.formula for own in self.sides))

    def split(self, test: Any) -> list[Condition]:
        """Returns the conditions where the formula `test` is true as well, and where it is false."""
        fork, tests = _Fork(self), (test, formula(operator.not_, test))
        return [Condition((_Side(both(self.formula, own), fork),)) for own in tests]
