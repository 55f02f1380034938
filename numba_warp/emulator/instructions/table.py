"""Finds the function that an opcode computes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..program import DTYPES

_FLOATS = frozenset({"f16", "bf16", "f32", "f64", "f16x2", "bf16x2"})


@dataclass(frozen=True)
class Opcode:
    text: str
    name: str
    modifiers: frozenset[str]
    types: tuple[str, ...]
    #: How many operands the instruction has, counting each member of a vector.
    results: int = 1
    sources: int = 0

    @classmethod
    def parse(cls, text: str) -> Opcode:
        name, *words = text.split(".")
        types = tuple(word for word in words if word in DTYPES)
        return cls(text, name, frozenset(words).difference(types), types)

    @property
    def type(self) -> str:
        return self.types[-1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.type]

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def is_float(self) -> bool:
        return bool(self.types) and self.type in _FLOATS

    def allow(self, *modifiers: str) -> Opcode:
        """Refuses any other modifier, so that none is silently ignored."""
        if not self.modifiers.issubset(modifiers):
            raise self.lacking()
        return self

    def one_of(self, choices: Iterable[str], default: str | None = None) -> str:
        found = next((choice for choice in choices if choice in self.modifiers), default)
        if found is None:
            raise self.lacking()
        return found

    def lacking(self) -> NotImplementedError:
        return NotImplementedError(f"The emulator lacks the instruction {self.text}")


class Operation(NamedTuple):
    #: The PTX type that each source is read as.
    sources: tuple[str, ...]
    #: Returns an array, or a sequence of them if there are several results.
    compute: Callable[..., Any]


Builder = Callable[[Opcode], Operation]
_BUILDERS: dict[tuple[str, bool], Builder] = {}


def defines(*names: str, floats: bool | None = None) -> Callable[[Builder], Builder]:
    """Registers a builder for float types, for the others, or by default for both."""

    def register(builder: Builder) -> Builder:
        for name in names:
            for is_float in (False, True) if floats is None else (floats,):
                _BUILDERS[name, is_float] = builder
        return builder

    return register


def uniform(opcode: Opcode, compute: Callable[..., Any]) -> Operation:
    """An operation whose sources all have the opcode's type."""
    return Operation((opcode.type,) * opcode.sources, compute)


@functools.cache
def operation_for(text: str, results: int, sources: int) -> Operation:
    opcode = replace(Opcode.parse(text), results=results, sources=sources)
    builder = _BUILDERS.get((opcode.name, opcode.is_float))
    if builder is None or not opcode.types:
        raise opcode.lacking()
    operation = builder(opcode)
    if len(operation.sources) != sources:
        raise opcode.lacking()
    return operation
