"""Scratch: the static shared memory that our calls allocate for themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from ..core.errors import Misuse
from ..core.groups import MAX_SHARED_BYTES
from ..core.scalars import UINT32, Scalar
from .emitter import Emitter
from .registers import Reg, Registers
from .vectors import load_words, store_words
from .words import pack, unpack, word_count

_SHARED = 3
_PREFIX = "nw_scratch"


def _check_total(size: int) -> None:
    if size > MAX_SHARED_BYTES:
        raise Misuse(
            f"value needs {size} bytes of scratch, and a kernel has {MAX_SHARED_BYTES} (48 KiB) of static "
            "shared memory: use a smaller batch or stride, or fewer distinct calls"
        )


class Scratch:
    """Consecutive words of shared memory, addressed in slots that each hold one packed tuple of scalars."""

    def __init__(self, e: Emitter, variable: Any, start: int = 0) -> None:
        self._e, self._variable, self._start = e, variable, start

    @classmethod
    def allocate(cls, e: Emitter, words: int, pool: str | None = None) -> Scratch:
        """Returns new scratch. Calls that name the same `pool` and size get the same memory."""
        module = e.builder.module
        name = f"{_PREFIX}_{pool}_{words}" if pool else module.get_unique_name(_PREFIX)
        if name not in module.globals:
            array = ir.ArrayType(ir.IntType(32), words)
            variable = ir.GlobalVariable(module, array, name, addrspace=_SHARED)
            variable.linkage, variable.align = "internal", 16
            variable.initializer = ir.Constant(array, ir.Undefined)
            ours = (value for key, value in module.globals.items() if key.startswith(_PREFIX))
            _check_total(sum(4 * value.value_type.count for value in ours))
        return cls(e, module.globals[name])

    def after(self, words: int) -> Scratch:
        return Scratch(self._e, self._variable, self._start + words)

    def read(self, slot: Reg, dtypes: Sequence[Scalar], count: int = 1) -> list[Registers]:
        """Reads `count` consecutive slots, starting at a `slot` that is a multiple of `count`."""
        size = word_count(dtypes)
        aligned_to = math.gcd(self._start, size * count)
        words = load_words(self._e, self._pointer(slot, size), size * count, aligned_to, exact=True)
        if any(dtype.bits == 64 for dtype in dtypes):  # NVVM would read two joined words byte by byte.
            words = tuple(word.opaque() for word in words)
        return [unpack(words[i * size : (i + 1) * size], dtypes) for i in range(count)]

    def write(self, slot: Reg, values: Sequence[Reg]) -> None:
        words = pack(values)
        store_words(self._e, self._pointer(slot, len(words)), words, math.gcd(self._start, len(words)))

    def write_if(self, flag: Reg, slot: Reg, word: Reg) -> None:
        """Writes one word with a predicated store, where the assembler might keep a slow branch."""
        self._predicated("st.shared.b32", flag, slot, word)

    def raise_if(self, flag: Reg, slot: Reg, word: Reg) -> None:
        """Atomically replaces one word by `word`, if that is greater."""
        self._predicated("red.shared.max.u32", flag, slot, word)

    def _predicated(self, opcode: str, flag: Reg, slot: Reg, word: Reg) -> None:
        text = f"{{ .reg .pred p; setp.ne.u32 p, $0, 0; @p {opcode} [$1], $2; }}"
        self._e.asm(text, [], [flag.resize(UINT32), self.address(slot, 1), word], sync=True)

    def address(self, slot: Reg, size: int) -> Reg:
        """Returns the address, in the shared state space, of a slot of `size` words."""
        return Reg(self._e, UINT32, self._e.builder.ptrtoint(self._pointer(slot, size), ir.IntType(32)))

    def _pointer(self, slot: Reg, size: int) -> Any:
        index = slot * size + self._start
        return self._e.builder.gep(self._variable, [index.like(0).ir, index.ir], inbounds=True)
