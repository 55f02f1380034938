"""Operators made from a user's function or from other operators."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.scalars import BOOL
from ..core.types import Function, Type, scalars_of
from ..emit import Reg, convert_value, select
from .base import Operator, State, concatenate, split_among


class UserFunction(Operator):
    """A user's function of two values of type `kind`. Its result is cast back to that type."""

    def __init__(self, function: Function, kind: Type) -> None:
        self.function, self.kind = function, kind
        self.operands = self.state = self.results = scalars_of(kind)

    def combine(self, lower: State, upper: State) -> State:
        e = lower[0].e
        returned, scalars = e.caller.call(e, self.function, [(self.kind, lower), (self.kind, upper)])
        return convert_value(scalars, returned, self.kind)


class _Wrapper(Operator):
    def __init__(self, inner: Operator) -> None:
        self.inner = inner
        self.operands, self.state, self.results = inner.operands, inner.state, inner.results
        self.neutral, self.identity = inner.neutral, inner.identity

    def enter(self, operands: State) -> State:
        return self.inner.enter(operands)

    def leave(self, state: State) -> State:
        (own,) = split_among(state, [self.inner.state])
        return self.inner.leave(own)


class Flipped(_Wrapper):
    """An operator with its operands swapped, for a scan that goes from the highest rank down."""

    def combine(self, lower: State, upper: State) -> State:
        return self.inner.combine(upper, lower)


class Skipping(_Wrapper):
    """Gives an operator a neutral state, by adding a flag that says whether the state holds a value."""

    def __init__(self, inner: Operator) -> None:
        super().__init__(inner)
        self.state = (*inner.state, BOOL)
        self.neutral = (0,) * len(self.state)

    def combine(self, lower: State, upper: State) -> State:
        has_lower, has_upper = lower[-1], upper[-1]
        # With a branch, a user's function never sees the undefined value of an absent thread.
        merged = has_lower.e.branch(
            has_lower & has_upper,
            lambda: self.inner.combine(lower[:-1], upper[:-1]),
            lambda: select(has_lower, lower[:-1], upper[:-1]),
        )
        return (*merged, has_lower | has_upper)


class States(Operator):
    """Combines the states of another operator as they are, so that one launch can hand them to the next."""

    def __init__(self, inner: Operator) -> None:
        self.inner, self.neutral = inner, inner.neutral
        self.operands = self.state = self.results = inner.state

    def combine(self, lower: State, upper: State) -> State:
        return self.inner.combine(lower, upper)


class Segmented(Operator):
    """Adds a flag that marks the start of a segment. The inner operator must have a neutral state."""

    def __init__(self, inner: Operator) -> None:
        assert inner.neutral is not None
        self.inner, self.state, self.neutral = inner, (*inner.state, BOOL), (*inner.neutral, 0)

    def combine(self, lower: State, upper: State) -> State:
        joined = select(upper[-1], upper[:-1], self.inner.combine(lower[:-1], upper[:-1]))
        return *joined, lower[-1] | upper[-1]


class Packed(Operator):
    """Several narrow operators side by side, so that their states are shuffled in one word."""

    def __init__(self, parts: Sequence[Operator]) -> None:
        self.parts = tuple(parts)
        self.state = sum((part.state for part in parts), ())
        self.results = sum((part.results for part in parts), ())
        if all(part.neutral is not None for part in parts):
            self.neutral = sum((part.neutral or () for part in parts), ())

    def _split(self, state: State) -> list[State]:
        return split_among(state, (part.state for part in self.parts))

    def combine(self, lower: State, upper: State) -> State:
        operands = zip(self.parts, self._split(lower), self._split(upper), strict=True)
        return concatenate(part.combine(a, b) for part, a, b in operands)

    def absorb(self, mine: State, theirs: State, theirs_is_lower: Reg) -> State:
        operands = zip(self.parts, self._split(mine), self._split(theirs), strict=True)
        return concatenate(part.absorb(a, b, theirs_is_lower) for part, a, b in operands)

    def leave(self, state: State) -> State:
        return concatenate(part.leave(own) for part, own in zip(self.parts, self._split(state), strict=True))
