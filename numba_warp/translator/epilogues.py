"""Finds a function's epilogue: the elementwise steps at its end, which lead only to its results."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import NamedTuple

from .program import Routine, Step
from .values import Value, values_in


class Epilogue(NamedTuple):
    steps: Sequence[Step]
    #: The values that its steps read, and that were made before them.
    inputs: Sequence[Value]
    #: The rows that its steps make, and that the function returns.
    outputs: Sequence[Value]

    @classmethod
    def of(cls, routine: Routine) -> Epilogue:
        results, steps = values_in(routine.result), list[Step]()
        other_uses = routine.uses() - collections.Counter(results)
        for step in routine.last.steps[::-1]:
            if (
                hasattr(step.function, "is_elementwise")
                and step.result.is_row
                and not other_uses[step.result]
            ):
                other_uses.subtract(values_in(step.arguments))
                steps.insert(0, step)
        made = {step.result for step in steps}
        read = dict.fromkeys(value for step in steps for value in values_in(step.arguments))
        return cls(steps, [own for own in read if own not in made], [own for own in results if own in made])
