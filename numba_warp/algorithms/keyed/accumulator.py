"""What the algorithms of this folder need to know about a kind of reduction."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import NamedTuple

from ...emit import Reg, Registers
from ...ops import Primitive


class Update(NamedTuple):
    """A `state` to be combined into the memory at a generic `address`, by threads where `is_wanted` holds."""

    is_wanted: Reg
    address: Reg
    state: Registers


class Accumulator(abc.ABC):
    """Turns values into updates of memory. Updates of one address can be merged before they are made."""

    #: The operator that merges each register of two states.
    op: Primitive
    #: Whether every state is 1, so that merging states only has to count them.
    counts_calls = False

    @abc.abstractmethod
    def enter(self, address: Reg, value: Registers) -> tuple[Reg, Registers]:
        """Returns the address and the state of the update that puts `value` in the bin at `address`."""

    @abc.abstractmethod
    def commit(self, space: str, updates: Sequence[Update]) -> None:
        """Makes the updates atomically, in global or shared memory. Several can be under way at once."""


class Staging(abc.ABC):
    """Says how a group's values are held in its table in shared memory. A slot has `columns` entries."""

    #: The operator for each column. The table holds its operands, and the totals of a key are its states.
    op: Primitive
    columns: int
    #: Whether every entry is 1. The GPU then serves all the lanes that have one slot at once.
    counts_calls = False

    def magnitudes(self, values: Sequence[Registers]) -> Registers:
        """Returns uint32 measures of a thread's values. `scale_to` then gets their maxima over the group."""
        return ()

    def scale_to(self, maxima: Registers) -> None:  # noqa: B027 (most tables need no scale)
        """Prepares for the group's values. It is called before `split` and `flush`."""

    @abc.abstractmethod
    def split(self, value: Registers) -> tuple[Reg, Registers]:
        """Returns whether the table can hold `value`, and the entry for each column if it can."""

    @abc.abstractmethod
    def flush(self, address: Reg, totals: Registers) -> list[tuple[Reg, Registers]]:
        """Returns the address and the state of each update that puts a slot's totals in a bin."""
