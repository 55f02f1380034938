"""Pointers that no argument supplies: from an integer, to constant data, and to dynamic shared memory.

Each is a register that holds a generic pointer to bytes, as the first register of an array does.
"""

from __future__ import annotations

import hashlib
from typing import Any

from llvmlite import ir

from ..core.groups import WIDEST_BYTES
from ..core.scalars import INT64
from .emitter import Emitter
from .registers import Reg

_GLOBAL, _SHARED = 1, 3
_BYTE = ir.IntType(8)


def _generic(e: Emitter, pointer: Any) -> Reg:
    """The compiler follows the cast back, and so uses the instructions of the pointer's own state space."""
    to_bytes = e.builder.bitcast(pointer, _BYTE.as_pointer(pointer.type.addrspace))
    return Reg(e, INT64, e.builder.addrspacecast(to_bytes, _BYTE.as_pointer()))


def global_pointer(address: Reg) -> Reg:
    return _generic(address.e, address.e.builder.inttoptr(address.ir, _BYTE.as_pointer(_GLOBAL)))


def constant_pointer(e: Emitter, data: bytes) -> Reg:
    """Returns the address of a copy of `data` in global memory."""
    module, symbol = e.builder.module, f"nw_data_{hashlib.sha256(data).hexdigest()[:16]}"
    if symbol not in module.globals:
        kind = ir.ArrayType(_BYTE, len(data))
        variable = ir.GlobalVariable(module, kind, symbol, addrspace=_GLOBAL)
        variable.linkage, variable.global_constant = "internal", True
        variable.initializer, variable.align = kind(bytearray(data)), WIDEST_BYTES
    return _generic(e, module.globals[symbol])


def dynamic_shared_pointer(e: Emitter, offset: Reg) -> Reg:
    """Returns the address `offset` bytes into the block's dynamic shared memory."""
    module, symbol = e.builder.module, "nw_dynamic_shared"
    if symbol not in module.globals:
        variable = ir.GlobalVariable(module, ir.ArrayType(_BYTE, 0), symbol, addrspace=_SHARED)
        variable.linkage, variable.align = "external", WIDEST_BYTES
    start = _generic(e, module.globals[symbol])
    return Reg(e, INT64, e.builder.gep(start.ir, [offset.ir]))
