"""Fragments and scalars among a call's arguments: their checks while typing, and their registers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...algorithms.fragments.casts import cast, held_as
from ...algorithms.fragments.thread_slice import Row, ThreadSlice
from ...core.dtypes import parse_stored_dtype
from ...core.errors import Misuse
from ...core.fragments import FragmentType
from ...core.layouts import Placement
from ...core.scalars import BOOL, INT64, Scalar
from ...core.types import (
    FLOAT8,
    Constant,
    LayoutType,
    Type,
    TypeName,
    at_run_time,
    is_integer,
    is_real,
    members_of,
    scalars_of,
)
from ...emit import Array, Emitter, Reg, Registers, claim, reachable_by_block
from ...ops import narrow, split_among
from ...ops.elementwise import compare_exactly
from ...ops.promotion import promote
from ..arguments import Argument
from ..device_call import Call


class Input(NamedTuple):
    """An operand that is a fragment or a scalar, with its registers."""

    kind: Type
    value: Row | Reg

    @classmethod
    def of(cls, e: Emitter, argument: Argument) -> Input:
        (only,) = cls.members(e, argument)
        return only

    @classmethod
    def members(cls, e: Emitter, argument: Argument) -> list[Input]:
        """Returns one operand for each member of an argument that may be a tuple."""
        kinds = members_of(argument.type)
        pairs = zip(kinds, split_among(argument.scalars(e), map(scalars_of, kinds)), strict=True)
        return [
            cls(kind, Row.from_flat(own) if isinstance(kind, FragmentType) else own[0]) for kind, own in pairs
        ]

    def items(self, dtype: Type | None, count: int) -> Registers:
        """Returns a value for each of a thread's `count` items, converted to `dtype` if that is given."""
        if not isinstance(self.value, Reg):
            return self.value.items if dtype is None else cast(self.value.items, dtype)
        if dtype is None:
            return (self.value,) * count
        if is_integer(dtype) and is_integer(self.value.dtype):
            self._require_fit(self.value, dtype)
        return cast([self.value], dtype) * count

    def items_for(self, result: FragmentType) -> Registers:
        """Returns a thread's items as operands for a fragment of the `result` type."""
        if not result.is_narrow:
            return self.items(result.dtype, result.placement.items)
        if isinstance(self.value, Reg):
            self._require_fit(self.value, result.dtype)
        return tuple(item.resize(result.held) for item in self.items(None, result.placement.items))

    def _require_fit(self, value: Reg, dtype: Scalar) -> None:
        # Checked while lowering: until typing ends, a variable may look like the constant that it starts as.
        if isinstance(self.kind, Constant) and not dtype.lowest <= self.kind.value <= dtype.highest:
            raise Misuse(
                f"{self.kind} does not fit in {dtype}: convert the fragment to a wider type with astype"
            )
        if isinstance(self.kind, Constant) or dtype.holds(value.dtype):
            return
        fits = compare_exactly("==", value.resize(dtype), value)
        value.e.require(fits, f"an integer scalar does not fit in its fragment's type, {dtype}")


def common_length(operands: Iterable[Input]) -> Reg:
    """Returns the length of the fragments among `operands`, and stops the kernel if they differ in it."""
    first, *others = (operand.value.length for operand in operands if not isinstance(operand.value, Reg))
    for other in others:
        if other.ir is not first.ir:
            first.e.require(first.eq(other), "the fragments of one operation have different lengths")
    return first


def common_placement(kinds: Iterable[Type]) -> Placement:
    """Returns the placement of the layouts and fragments among `kinds`, which must all agree."""
    first, *others = (kind.placement for kind in kinds if isinstance(kind, FragmentType | LayoutType))
    for other in others:
        if other != first:
            raise Misuse(f"fragments of {first} and of {other} do not mix: use one layout for both")
    return first


def unify(first: FragmentType, second: FragmentType) -> FragmentType:
    """Returns the type of a variable that holds either of two different fragments."""
    if first.placement != second.placement:
        raise Misuse(f"it holds a {first} on one path and a {second} on another: use one layout for both")
    return FragmentType(first.placement, promote([first, second]))


def fragment_holding(call: Call, dtype: Type, are_small: bool = False) -> FragmentType:
    """Returns the type of a fragment of the call's layout that holds values of `dtype`."""
    return narrow.fragment(common_placement(call.types), held_as(dtype), are_small)


def thread_of(e: Emitter, call: Call) -> ThreadSlice:
    return ThreadSlice(e, common_placement(call.types))


def shared_array(thread: ThreadSlice, argument: Argument, function: str, is_written: bool = False) -> Array:
    """Returns a 1-D array argument, and has the emulator check that the whole group passes the same one."""
    array = argument.array(thread.e)
    if array.is_in_tile:
        return array
    address = array.address(thread.e.const(INT64, 0))
    reason = f"every thread of the group must call {function}, with the same array"
    thread.claim_called_alike([address, array.shape[0], array.strides[0]], reason)
    if is_written and thread.placement.threads > 1:
        claim(thread.e, [reachable_by_block(address, f"{function} needs a global or a shared array")])
    return array


def fragment_type(argument: Argument) -> FragmentType:
    if not isinstance(argument.type, FragmentType):
        argument.refuse("must be a fragment: make one with rows.load, rows.full or rows.arange")
    return argument.type


def fragment_of(e: Emitter, argument: Argument) -> Row:
    return Row.from_flat(argument.scalars(e))


def operand_types(arguments: Sequence[Argument]) -> list[Type]:
    """Checks that each argument is a fragment or a real number, and returns their types."""
    for argument in arguments:
        if not isinstance(at_run_time(argument.type), FragmentType | Scalar):
            argument.refuse("must be a fragment or a real number: an array becomes a fragment with rows.load")
    return [argument.type for argument in arguments]


def check_flags(argument: Argument) -> None:
    if not (argument.is_none or (isinstance(argument.type, FragmentType) and argument.type.dtype == BOOL)):
        argument.refuse("must be a fragment of bool, such as v > 0")


def flags_of(e: Emitter, argument: Argument, length: Reg) -> Registers | None:
    """Returns the items of an optional fragment of bool, which must have this `length`."""
    if argument.is_none:
        return None
    flags = fragment_of(e, argument)
    e.require(flags.length.eq(length), f"{argument.name} has another length than the fragment")
    return flags.items


def stored_dtype(argument: Argument) -> Type | None:
    """Returns the real type, possibly an 8-bit float, that a `dtype=` names, or None if it names none."""
    if isinstance(argument.type, TypeName) and argument.type.named in FLOAT8:
        return argument.type.named
    if not argument.is_given or isinstance(argument.constant, str):
        return None if argument.is_none else parse_stored_dtype(argument.constant)
    if (dtype := argument.dtype()) is not None and not is_real(dtype):
        argument.refuse("must be a real type: a fragment holds no complex numbers")
    return dtype
