"""Turns packed fragments into ordinary ones as a call receives them, so that no definition meets one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..core.fragments import FragmentType, Parts
from ..core.types import Type, map_members, members_of, scalars_of
from ..emit import Emitter, Reg, Registers, flatten
from ..emit.packed import Pairs, fresh_zero
from ..ops import concatenate, split_among


def is_packed(kind: Type) -> bool:
    """Tells whether a type is that of a packed fragment, or of a tuple that has one."""
    return any(isinstance(own, FragmentType) and own.packed_as for own in members_of(kind))


def unpacked_type(kind: Type) -> Type:
    if not is_packed(kind):
        return kind
    return map_members(lambda own: own.unpacked if isinstance(own, FragmentType) else own, kind)


def unpacked(kind: Type, registers: Sequence[Reg], zero: Reg | None = None) -> Registers:
    """Returns a value's registers in its `unpacked_type`. Uses with the same `zero` share their work."""
    if not is_packed(kind):
        return tuple(registers)
    hidden, members = fresh_zero(registers[0].e) if zero is None else zero, members_of(kind)

    def of_member(member: Type, own: Registers) -> Registers:
        if not (isinstance(member, FragmentType) and member.packed_as):
            return own
        row = Parts.from_flat(own)
        return row.with_items(Pairs(row.items, member.packed_as).widened(hidden)).flat

    return concatenate(map(of_member, members, split_among(registers, map(scalars_of, members))))


def with_unpacked(e: Emitter, kinds: Mapping[str, Type]) -> Emitter:
    """Returns an emitter for the same call, in which the arguments of these `kinds` are unpacked."""
    zero = fresh_zero(e)
    return e.with_arguments(
        {name: unpacked(kind, flatten(e, e.arguments[name], kind), zero) for name, kind in kinds.items()}
    )
