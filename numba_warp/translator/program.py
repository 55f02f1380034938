"""A translated function: blocks of steps, each of which is a traced function, and the jumps between them."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.types import Function, Type
from .values import Value, walk


class SourceLine(NamedTuple):
    filename: str
    line: int
    function: str


def takes_array(step: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a step that is given an argument's array in place of its row, which then need not be loaded."""
    vars(step)["takes_array"] = True
    return step


def elementwise(step: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a step that computes each element by itself, and so also works on a part of its rows."""
    vars(step)["is_elementwise"] = True
    return step


class Step(NamedTuple):
    """The call `function(trace, *arguments)`. The `result` is a value, or tuples of values and constants."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    result: Any
    source: SourceLine


@dataclass(eq=False)
class Block:
    """A basic block. Its `parameters` are the values that depend on which block jumped to it."""

    parameters: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    #: A jump has one target and a branch two. A block that ends the routine, or stops the kernel, has none.
    targets: tuple[Block, ...] = ()
    #: The condition of a branch, or the values for the parameters of a jump's target.
    operands: tuple[Value, ...] = ()


@dataclass(eq=False)
class Routine:
    """The code of one function, with its helpers inlined. Its `result` is ready at the end of `last`."""

    parameters: tuple[Any, ...]
    first: Block
    last: Block
    result: Any

    def blocks(self) -> Iterator[Block]:
        """Yields each block after one that jumps to it, so that every value is made before it is used."""
        seen, pending = {self.first}, [self.first]
        while pending:
            yield (block := pending.pop())
            pending += (target for target in block.targets[::-1] if target not in seen)
            seen.update(block.targets)

    def uses(self) -> collections.Counter[Value]:
        """Counts how often each value is an argument of a step, an operand of a jump, or a result."""
        jumps = (block.operands for block in self.blocks())
        calls = (step.arguments for block in self.blocks() for step in block.steps)
        uses = collections.Counter[Value]()
        for each in walk((self.result, *jumps, *calls)):
            if isinstance(each, Value):
                uses[each] += 1
            elif isinstance(each, Function) and isinstance(each.python, Operator):  # It may be a closure.
                for routine in each.python.routines.values():
                    uses += routine.uses()
        return uses


class Operator:
    """A user's plain function `f(a, b)`, which is translated for the types that a reduction gives it."""

    def __init__(self, name: str, translate: Callable[[tuple[Type, ...]], Routine]) -> None:
        self.__name__, self._translate = name, translate
        self.routines: dict[tuple[Type, ...], Routine] = {}

    def __call__(self, a: Any, b: Any) -> None:
        """Does nothing. It is here because a reduction checks that its operator takes two arguments."""

    def routine_for(self, kinds: tuple[Type, ...]) -> Routine:
        if kinds not in self.routines:
            self.routines[kinds] = self._translate(kinds)
        return self.routines[kinds]


class Check(NamedTuple):
    """The host raises `error(*details)` before a launch if the formula `is_failure` is true."""

    is_failure: Any
    error: Callable[..., BaseException]
    details: tuple[Any, ...]
    source: SourceLine


class Growth(NamedTuple):
    """A row that may be longer than every argument. Formulas say whether it is made, and how long it is."""

    is_made: Any
    length: Any
