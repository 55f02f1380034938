"""Widens 16-bit floats that a thread keeps two to a word, afresh for each use.

If two uses shared one widening, its results would hold twice the registers in between. LLVM and the assembler
both merge equal instructions, so each use first changes the word in a way that they cannot see through.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..core.scalars import BFLOAT16, FLOAT32, UINT32, Scalar
from .convert import pairs_of
from .emitter import Emitter
from .registers import Reg, Registers
from .sinking import recipe_of, sinkable
from .words import unpack

PAIRED_EXTREMES_FROM = 80
_HIGH_HALF = 0xFFFF0000


def fresh_zero(e: Emitter) -> Reg:
    """Returns a 0 that the compilers can neither work out nor equate with that of an earlier call."""
    number = next(vars(e.builder.module).setdefault("numba_warp_zeros", itertools.count()))
    # A layout's blocks have one dimension.
    return e.compute("mad.lo.s32", UINT32, e.special("ntid.z"), number + 1, -number - 1)


@dataclass(frozen=True)
class _Half:
    """Widens one of the two floats in a word."""

    dtype: Scalar
    is_second: bool

    def __call__(self, word: Reg, disguise: Reg) -> Reg:
        if self.dtype == BFLOAT16:
            return (word & disguise if self.is_second else word * disguise).view(FLOAT32)
        return unpack([word ^ disguise], [self.dtype] * 2)[self.is_second].widened()

    def disguise(self, zero: Reg) -> Reg:
        """A bfloat16 needs a mask or a shift anyway, which hides the zero at no cost."""
        return zero + (_HIGH_HALF if self.is_second else 1 << 16) if self.dtype == BFLOAT16 else zero


class Pairs(NamedTuple):
    """Some `words` that each hold two floats of this `dtype`."""

    words: Sequence[Reg]
    dtype: Scalar

    @classmethod
    def behind(cls, values: Sequence[Reg]) -> Pairs | None:
        """Returns the pairs that `widened` has made exactly these values from, or None."""
        first, _ = recipe_of(values[0])
        if not isinstance(first, _Half) or len(values) % 2:
            return None
        words = []
        for (low, lower), (high, upper) in pairs_of([*map(recipe_of, values)]):
            if (low, high) != _halves(first.dtype) or lower[0].ir is not upper[0].ir:
                return None
            words.append(lower[0])
        return cls(words, first.dtype)

    def widened(self, zero: Reg) -> Registers:
        """Returns the floats as float32. `zero` comes from `fresh_zero`."""
        halves = [(half, half.disguise(zero)) for half in _halves(self.dtype)]
        return tuple(sinkable(half, word, disguise) for word in self.words for half, disguise in halves)

    def extremes(self, verb: str, propagate_nan: bool) -> Pairs:
        """Returns one pair, with the "min" or "max" of the first floats and that of the second ones."""
        opcode = f"{verb}{'.NaN' * propagate_nan}.{'b' * (self.dtype == BFLOAT16)}f16x2"
        words = self.words
        while len(words) > 1:
            words = [a.e.compute(opcode, UINT32, a, b) for a, b in pairs_of(words)]
        return self._replace(words=words)


def _halves(dtype: Scalar) -> tuple[_Half, _Half]:
    return _Half(dtype, False), _Half(dtype, True)
