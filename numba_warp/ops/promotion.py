"""The type that operands are brought to. float64 appears only if a fragment has it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..core.errors import Misuse
from ..core.scalars import BOOL, FLOAT32, INT32, Scalar, integer


def _kind(dtype: Scalar) -> int:
    return 2 if dtype.is_float else int(dtype != BOOL)


def _promote_pair(a: Scalar, b: Scalar) -> Scalar:
    if _kind(a) != _kind(b):
        return max(a, b, key=_kind)
    if a.signed == b.signed:
        return max(a, b, key=lambda dtype: dtype.bits)
    signed, unsigned = (a, b) if a.signed else (b, a)
    if unsigned.bits == 64:
        raise Misuse(f"no integer type holds both {unsigned} and {signed}: convert one with astype")
    return integer(max(signed.bits, 2 * unsigned.bits), signed=True)


def promote(fragments: Sequence[Scalar], scalars: Sequence[Scalar] = ()) -> Scalar:
    """A scalar takes the fragments' type, unless it is of a higher kind."""
    # Floats go first, since they make a clash between integers moot.
    common = functools.reduce(_promote_pair, sorted(fragments, key=_kind, reverse=True), BOOL)
    highest = max(map(_kind, scalars), default=0)
    return (BOOL, INT32, FLOAT32)[highest] if highest > _kind(common) else common


def promote_to_float(fragments: Sequence[Scalar], scalars: Sequence[Scalar] = ()) -> Scalar:
    """No scalar is of a higher kind."""
    return promote([FLOAT32, *fragments])
