"""Finds the function that an opcode computes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..ptx.program import DTYPES

_FLOATS = frozenset({"f16", "bf16", "f32", "f64", "f16x2", "bf16x2", "f32x2"})

# The forms that the builders know. PTX keeps adding types and operands to old instructions, so any other
# is refused. A carry counts as an operand.
_SOURCE_COUNTS = {
    name: counts
    for counts, names in {
        (1,): "abs bfind brev clz cnot cos cvta ex2 lg2 neg not popc rcp rsqrt sin sqrt tanh testp",
        (2,): "add and bmsk copysign div getparam mul mul24 or rem shl shr sub szext xor",
        (3,): "addc bfe dp2a dp4a fma fns mad mad24 prmt sad selp setparam shf slct subc",
        (4,): "bfi lop3 madc",
        (1, 2, 3): "cvt",
        (1, 2, 4): "mov",
        (2, 3): "max min set setp",
    }.items()
    for name in names.split()
}
_RESULT_COUNTS = {"mov": (1, 2, 4), "setp": (1, 2)}
_TYPE_COUNTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("dp2a", "dp4a", "set", "slct"), (2,)),
    **dict.fromkeys(("add", "sub", "fma"), (1, 2)),
    "cvt": (2, 3),
}
# For each of these types, the only instructions that take it.
_USERS = {"f32x2": "add sub mul fma", "s16x2": "add min max", "u16x2": "add min max", "tf32": "cvt"}


@dataclass(frozen=True)
class Opcode:
    """An opcode such as `add.rn.f32`, split into its name, its modifiers and its types."""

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
        """Refuses any modifier that is not listed, or an unexpected second type, so that none is ignored."""
        if not self.modifiers.issubset(modifiers) or len(self.types) > max(_TYPE_COUNTS.get(self.name, (1,))):
            raise self.unsupported()
        return self

    def only_for(self, *types: str) -> Opcode:
        if self.types != types:
            raise self.unsupported()
        return self

    def one_of(self, choices: Iterable[str], default: str | None = None) -> str:
        """Returns the one modifier that is among `choices`, or `default` if there is none."""
        found, *others = self.modifiers.intersection(choices) or [default]
        if found is None or others:
            raise self.unsupported()
        return found

    def unsupported(self) -> NotImplementedError:
        return NotImplementedError(f"The emulator lacks the instruction {self.text}")


class Operation(NamedTuple):
    #: The PTX type that each source is read as.
    sources: tuple[str, ...]
    #: Returns an array, or a sequence of them if there are several results.
    compute: Callable[..., Any]


Builder = Callable[[Opcode], Operation]
_BUILDERS: dict[tuple[str, bool], Builder] = {}


def builds(*names: str, floats: bool | None = None) -> Callable[[Builder], Builder]:
    """Registers a builder for float types, for the others, or by default for both."""

    def register(builder: Builder) -> Builder:
        for name in names:
            for is_float in (False, True) if floats is None else (floats,):
                _BUILDERS[name, is_float] = builder
        return builder

    return register


def uniform(opcode: Opcode, compute: Callable[..., Any]) -> Operation:
    """Returns an operation whose sources all have the opcode's type."""
    return Operation((opcode.type,) * opcode.sources, compute)


def only_computes(name: str) -> bool:
    return name in _SOURCE_COUNTS


def _has_known_shape(opcode: Opcode) -> bool:
    results = (2,) if "cc" in opcode.modifiers else _RESULT_COUNTS.get(opcode.name, (1,))
    return (
        opcode.sources in _SOURCE_COUNTS[opcode.name]
        and opcode.results in results
        and len(opcode.types) in _TYPE_COUNTS.get(opcode.name, (1,))
        and all(opcode.name in _USERS[kind].split() for kind in opcode.types if kind in _USERS)
    )


@functools.cache
def operation_for(text: str, results: int, sources: int) -> Operation:
    opcode = replace(Opcode.parse(text), results=results, sources=sources)
    builder = _BUILDERS.get((opcode.name, opcode.is_float))
    if builder is None or not _has_known_shape(opcode):
        raise opcode.unsupported()
    operation = builder(opcode)
    if len(operation.sources) != sources:
        raise opcode.unsupported()
    return operation
