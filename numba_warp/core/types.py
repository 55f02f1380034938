"""The types of a kernel's values, in terms that both compilers' types are translated to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from .fragments import FragmentType
from .layouts import Placement
from .scalars import BOOL, INT64, Scalar


@dataclass(frozen=True)
class Complex:
    part: Scalar

    def __str__(self) -> str:
        return f"complex{2 * self.part.bits}"


@dataclass(frozen=True)
class TupleType:
    members: tuple[Type, ...]
    #: The class of a named tuple.
    named: type | None = None

    @classmethod
    def repeat(cls, member: Type, count: int) -> TupleType:
        return cls((member,) * count)

    def like(self, members: Iterable[Type]) -> TupleType:
        return TupleType(tuple(members), self.named)

    def __iter__(self) -> Iterator[Type]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __str__(self) -> str:
        shown = ", ".join(map(str, self)) if len(self) < 5 else f"{self.members[0]}, ... {len(self)} in all"
        return f"({shown})"


@dataclass(frozen=True)
class ArrayType:
    dtype: Type
    ndim: int
    #: "C", "F", or "A" for any strides.
    layout: str
    mutable: bool
    aligned: bool
    #: Whether the host has found it aligned but not contiguous, so that it needs no code for other cases.
    is_strided: bool = False
    #: Whether it is a row of a tile: it is aligned to 16 bytes, and each block has only its own part.
    is_in_tile: bool = False
    #: Whether it is known to be in global memory.
    is_global: bool = False

    def __str__(self) -> str:
        return f"{'' if self.mutable else 'readonly '}array({self.dtype}, {self.ndim}d, {self.layout})"


@dataclass(frozen=True)
class Constant:
    """A value that the compiler knows, and the `type` that it has at run time."""

    value: Any
    type: Type

    def __str__(self) -> str:
        return repr(self.value).replace("'", '"')


@dataclass(frozen=True)
class TypeName:
    """A type that is given as a value, as to `dtype=`."""

    named: Type

    def __str__(self) -> str:
        return str(self.named)


@dataclass(frozen=True)
class Function:
    """A device function, a plain function or a builtin. In a kernel, `native` is the compiler's type."""

    python: Any
    native: Any = None

    def __str__(self) -> str:
        return str(getattr(self.python, "__name__", self.python))


@dataclass(frozen=True)
class Foreign:
    """Any other type of a compiler's. One with `bits`, such as a vector or a datetime, can be shuffled."""

    name: str
    native: Any = None
    bits: tuple[Scalar, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class LayoutType:
    placement: Placement

    def __str__(self) -> str:
        return str(self.placement)


@dataclass(frozen=True)
class SliceType:
    """A slice. Its `start` and `step` are None unless they are known when its subscript is lowered.

    Its registers are the start, the stop and the step. An omitted bound is a number that Python would
    clamp to the same end of a row.
    """

    start: int | None
    step: int | None

    def __str__(self) -> str:
        return "slice"


Type = (
    LayoutType
    | FragmentType
    | SliceType
    | Scalar
    | Complex
    | TupleType
    | ArrayType
    | Constant
    | TypeName
    | Function
    | Foreign
)

NOTHING = Foreign("none")
TEXT = Foreign("unicode_type")
# The compilers have no arrays of these, so they occur only as a `dtype=`.
FLOAT8_E4M3, FLOAT8_E5M2 = Foreign("float8_e4m3fn"), Foreign("float8_e5m2")
FLOAT8 = FLOAT8_E4M3, FLOAT8_E5M2


def is_real(kind: Type) -> TypeGuard[Scalar]:
    return isinstance(kind, Scalar)


def is_integer(kind: Type) -> TypeGuard[Scalar]:
    return is_real(kind) and not kind.is_float and kind != BOOL


def is_flag(kind: Type) -> bool:
    return is_real(kind) and not kind.is_float


def is_number(kind: Type) -> bool:
    return isinstance(kind, Scalar | Complex)


def is_movable(kind: Type) -> bool:
    return is_number(kind) or (isinstance(kind, Foreign) and bool(kind.bits))


def map_members(function: Callable[[Type], Type], kind: Type) -> Type:
    if not isinstance(kind, TupleType):
        return function(kind)
    return kind.like(map_members(function, member) for member in kind)


def at_run_time(kind: Type) -> Type:
    return map_members(lambda member: member.type if isinstance(member, Constant) else member, kind)


def members_of(kind: Type) -> list[Type]:
    """Returns the types that are left when all nested tuples are opened."""
    return [leaf for member in kind for leaf in members_of(member)] if isinstance(kind, TupleType) else [kind]


def scalars_of(kind: Type) -> tuple[Scalar, ...]:
    """Returns the types of the registers that hold a value of this type."""
    if isinstance(kind, Scalar):
        return (kind,)
    if isinstance(kind, TupleType):
        return tuple(scalar for member in kind for scalar in scalars_of(member))
    if isinstance(kind, Complex):
        return kind.part, kind.part
    if isinstance(kind, Constant):
        return scalars_of(kind.type)
    if isinstance(kind, FragmentType):
        return kind.parts.flat
    if isinstance(kind, SliceType):
        return INT64, INT64, INT64
    return kind.bits if isinstance(kind, Foreign) else ()


def can_convert(source: Type, target: Type) -> bool:
    if isinstance(source, TupleType) and isinstance(target, TupleType):
        return len(source) == len(target) and all(map(can_convert, source, target))
    source = at_run_time(source)
    return is_number(source) and is_number(target) and (is_real(source) or not is_real(target))
