"""What fragments need of a compiler's type inference, beyond the types of single calls.

The compiler goes over a function again and again, and only ever widens the type of a variable. So a call
must not get one type on an early pass and an unrelated one later, and fragments that the user knows to be
alike must have one type.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from ..core.errors import Misuse
from .compilations import note_our_types
from .fragments import FragmentTypes


def resolve_with_final_types(
    natives: FragmentTypes, resolve: Any, constraint: Any, inferer: Any, typevars: Any, fnty: Any
) -> None:
    """Types a call. If it has a fragment, or is a method of one, its variables first lose any constant type.

    Until a loop's body is typed, a variable that starts as 0 looks like the constant 0. A uint8 fragment plus
    that variable would be uint8 at first and int64 later. Their sums would be uint64 and int64, and the
    compiler would settle on float64.
    """
    types, variables = natives.types, [*constraint.args, *dict(constraint.kws).values()]
    arguments = [typevars[variable.name].type for variable in variables]
    if natives.holds_fragment(arguments) and isinstance(fnty, types.NumberClass):
        note_our_types()
        with natives.frontend.reported(str(fnty.instance_type)):
            raise Misuse("it converts only scalars: convert a fragment with v.astype(dtype)")
    if natives.contains_fragment([*arguments, getattr(fnty, "this", None)]):
        for variable in variables:
            kind = typevars[variable.name].type
            if isinstance(kind, types.IntegerLiteral) and _varies(inferer.func_ir, variable.name):
                inferer.add_type(variable.name, types.unliteral(kind), loc=constraint.loc)
    resolve(constraint, inferer, typevars, fnty)


def _varies(function: Any, name: str) -> bool:
    """Tells whether a variable of the compiler's IR is assigned in more than one place."""
    first, *others = function._definitions.get(name) or [None]
    if others or getattr(first, "op", None) == "phi":
        return True
    return type(first).__name__ == "Var" and _varies(function, first.name)


def unpack(natives: FragmentTypes, exhaust: Any, constraint: Any, inferer: Any) -> None:
    if natives.holds_fragment([inferer.typevars[constraint.iterator.name].type]):
        with natives.frontend.reported("Unpacking"):
            raise Misuse("a fragment's length is not known while compiling: write a, b = v[0], v[1]")
    exhaust(constraint, inferer)


def build_tuple(natives: FragmentTypes, build: Any, constraint: Any, inferer: Any) -> None:
    """Types a tuple, and widens its narrow or packed fragments if that gives all its members one type."""
    build(constraint, inferer)
    members = [inferer.typevars[item.name].type for item in constraint.items]
    if (wide := _widened_alike(natives, members)) is not None:
        inferer.add_type(constraint.target, natives.types.UniTuple(wide, len(members)), constraint.loc)


def _widened_alike(natives: FragmentTypes, members: Sequence[Any]) -> Any:
    """Returns the wide type of fragments that differ only in being narrow or packed, and otherwise None."""
    if not all(isinstance(member, natives.fragment) for member in members) or len(set(members)) < 2:
        return None
    wide, *others = {dataclasses.replace(member.ours.unpacked, is_narrow=False) for member in members}
    return None if others else natives.fragment(wide)
