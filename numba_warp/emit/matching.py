"""Instructions with which the lanes that happen to run together find each other."""

from __future__ import annotations

from ..core.scalars import UINT32
from .emitter import MARK, Emitter
from .registers import Reg


def active_mask(e: Emitter) -> Reg:
    """Returns the mask of the lanes that run this instruction together with the caller."""
    return e.asm("activemask.b32 $0;", [UINT32], [], sync=True)[0]


def match_any(value: Reg, mask: Reg | int) -> Reg:
    """Returns the mask of those lanes in `mask` that have the same 32-bit integer as the caller."""
    text = f"match.any.sync.b32 $0, $1, $2; {MARK}"
    return value.e.asm(text, [UINT32], [value, mask], sync=True)[0]
