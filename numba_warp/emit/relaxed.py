"""64-bit words of global memory that blocks share while they run. No access here orders any other."""

from __future__ import annotations

from ..core.scalars import UINT32, UINT64
from .registers import Reg


def load(address: Reg) -> Reg:
    return address.e.asm("ld.relaxed.gpu.b64 $0, [$1];", [UINT64], [address], sync=True)[0]


def store(address: Reg, word: Reg) -> None:
    address.e.asm("st.relaxed.gpu.b64 [$0], $1;", [], [address, word], sync=True)


def count_round(address: Reg, highest: Reg) -> Reg:
    """Adds one to the word's low half, which goes from `highest` back to 0. Gives what it held."""
    return address.e.asm("atom.relaxed.gpu.inc.u32 $0, [$1], $2;", [UINT32], [address, highest], sync=True)[0]


def nap(nanoseconds: Reg) -> None:
    nanoseconds.e.asm("nanosleep.u32 $0;", [], [nanoseconds], sync=True)
