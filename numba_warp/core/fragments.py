"""The form of a fragment in one thread's registers. No other module knows the order of its parts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from .layouts import Placement
from .scalars import INT32, UINT32, Scalar

Part = TypeVar("Part")


@dataclass(frozen=True)
class Parts(Generic[Part]):
    """A thread's items of a row, and the row's int32 length, either as registers or as their types.

    Items that lie past the length are padding, and may hold anything.
    """

    items: tuple[Part, ...]
    length: Part

    @classmethod
    def from_flat(cls, parts: Sequence[Part]) -> Parts[Part]:
        return cls(tuple(parts[:-1]), parts[-1])

    @property
    def flat(self) -> tuple[Part, ...]:
        return *self.items, self.length

    def with_items(self, items: Iterable[Part]) -> Parts[Part]:
        return Parts(tuple(items), self.length)

    def with_length(self, length: Part) -> Parts[Part]:
        return Parts(self.items, length)


@dataclass(frozen=True)
class FragmentType:
    placement: Placement
    dtype: Scalar
    #: Whether its 64-bit integers are small enough to be held in 32 bits. `ops/narrow.py` has the rules.
    is_narrow: bool = False
    #: The 16-bit float in which its float32 elements were loaded, if it still holds them two to a word.
    #: Only `rows.load` makes such a fragment, and a call that is given one sees it `unpacked`.
    packed_as: Scalar | None = None

    @property
    def unpacked(self) -> FragmentType:
        return replace(self, packed_as=None)

    @property
    def held(self) -> Scalar:
        """The type of the registers that hold its elements."""
        return INT32 if self.is_narrow else self.dtype

    @property
    def parts(self) -> Parts[Scalar]:
        if self.packed_as:
            return Parts((UINT32,) * (self.placement.items // 2), INT32)
        return Parts((self.held,) * self.placement.items, INT32)

    def __str__(self) -> str:
        return f"fragment({self.dtype}, {self.placement})"
