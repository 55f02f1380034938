"""Relaxed atomic operations on global and shared memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..core.scalars import BFLOAT16, BOOL, UINT64, Scalar
from .registers import Reg

GLOBAL, SHARED = "global", "shared"
_BITWISE = ("and", "or", "xor", "cas", "exch")


class Pointer(NamedTuple):
    """The byte `offset` past an address in a state space. Atomics on generic addresses are slower."""

    space: str
    address: Reg
    offset: int = 0

    @classmethod
    def to(cls, space: str, generic: Reg) -> Pointer:
        return cls(space, generic.e.compute(f"cvta.to.{space}.u64", UINT64, generic))

    def after(self, size: int) -> Pointer:
        return self._replace(offset=self.offset + size)


def is_in(space: str, generic: Reg) -> Reg:
    return generic.e.compute(f"isspacep.{space}", BOOL, generic)


def by_space(generic: Reg, build: Callable[[str], None]) -> None:
    """Emits `build(SHARED)` for an address in shared memory, and `build(GLOBAL)` for any other."""
    generic.e.branch(is_in(SHARED, generic), lambda: build(SHARED), lambda: build(GLOBAL))


def _operation(verb: str, dtype: Scalar) -> str:
    if verb in _BITWISE:
        return f"{verb}.b{dtype.bits}"
    if dtype.is_half:
        return f"{verb}.noftz.{'bf16' if dtype == BFLOAT16 else 'f16'}"
    is_signed = dtype.signed and verb != "add"
    return f"{verb}.{'f' if dtype.is_float else 's' if is_signed else 'u'}{dtype.bits}"


def reduce(at: Pointer, verb: str, value: Reg) -> None:
    """Combines `value` into memory without waiting. A float32 sum in global memory flushes denormals."""
    text = f"red.{at.space}.{_operation(verb, value.dtype)} [$0+{at.offset}], $1;"
    value.e.asm(text, [], [at.address, value], sync=True)


def add_pair(at: Pointer, first: Reg, second: Reg) -> None:
    """Adds two float32 to 8 aligned bytes of global memory. It needs sm_90, and flushes denormals."""
    text = f"red.global.add.v2.f32 [$0+{at.offset}], {{$1, $2}};"
    first.e.asm(text, [], [at.address, first, second], sync=True)


def fetch(at: Pointer, verb: str, *operands: Reg) -> Reg:
    """Updates memory, and returns what it held. The verb "cas" takes the expected and the new bits."""
    dtype, names = operands[0].dtype, ", ".join(f"${2 + i}" for i in range(len(operands)))
    text = f"atom.{at.space}.{_operation(verb, dtype)} $0, [$1+{at.offset}], {names};"
    return operands[0].e.asm(text, [dtype], [at.address, *operands], sync=True)[0]


def read(at: Pointer, dtype: Scalar) -> Reg:
    """Returns the present value of an integer that other threads may be updating."""
    if at.space == SHARED:  # The sanitizer's racecheck would take a load for a race.
        return fetch(at, "cas", *[at.address.e.const(dtype, 0)] * 2)
    text = f"ld.relaxed.gpu.global.b{dtype.bits} $0, [$1+{at.offset}];"
    return at.address.e.asm(text, [dtype], [at.address], sync=True)[0]


def fetch_add_unless_zero(at: Pointer, addend: Reg) -> Reg:
    """Adds a 64-bit integer, and returns the old value. An addend of 0 touches no memory, and returns 0."""
    add = f"atom.{at.space}.add.u64 old, [$1+{at.offset}], $2;"
    text = (
        f"{{ .reg .pred p; .reg .b64 old; setp.ne.s64 p, $2, 0; mov.b64 old, 0; @p {add} mov.b64 $0, old; }}"
    )
    return addend.e.asm(text, [addend.dtype], [at.address, addend], sync=True)[0]
