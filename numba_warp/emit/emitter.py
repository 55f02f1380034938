"""`Emitter`, which writes the code of one call.

It is built in layers: `Instructions`, `ControlFlow` and `TargetChoice`. This last one adds what belongs to
the call and its kernel: the arguments, the special registers, and the means to stop.
"""

from __future__ import annotations

import copy
import dataclasses
import os
import re
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from llvmlite import ir

from ..core.scalars import INT64, UINT32, integer
from ..core.targets import Codegen
from ..core.types import Function, Type
from .functions import allow_outlining, limit_registers, set_cluster_size
from .registers import Reg, Registers
from .stops import REPORT, SourceLocation, report_operands, source_location
from .targets import TargetChoice

#: If an instruction has this comment, the emulator checks that every thread that it names reaches it.
MARK = "// numba_warp"
# A reason may quote a user's message.
_UNSAFE_IN_COMMENT = re.compile(r"[^ -~]|[$;{}|\\]")

#: An operand of a user's function: a type with its registers, or the name of an argument to pass on.
Operand = tuple[Type, Sequence[Reg]] | str


class Caller(Protocol):
    """A compiler's means of calling a user's function."""

    def call(self, e: Emitter, function: Function, operands: Sequence[Operand]) -> tuple[Type, Registers]: ...


class Emitter(TargetChoice):
    """Writes the code of one call. `arguments` holds the LLVM values of each parameter that was given."""

    def __init__(
        self,
        builder: ir.IRBuilder,
        arguments: Mapping[str, Sequence[Any]],
        codegen: Codegen,
        caller: Caller,
        location: SourceLocation,
    ) -> None:
        super().__init__(builder, codegen)
        self.arguments, self.caller, self._location = arguments, caller, location
        self._line_note = ""

    def for_call(self, arguments: Mapping[str, Sequence[Reg]], fastmath: bool) -> Emitter:
        """Returns an emitter for one of our calls within this one."""
        inner = copy.copy(self)
        inner.arguments = {name: [register.ir for register in own] for name, own in arguments.items()}
        inner.codegen = dataclasses.replace(self.codegen, fastmath=fastmath)
        return inner

    def with_arguments(self, arguments: Mapping[str, Sequence[Reg]]) -> Emitter:
        """Returns an emitter for the same call, in which some of the arguments have other registers."""
        inner = self.for_call(arguments, self.codegen.fastmath)
        inner.arguments = {**self.arguments, **inner.arguments}
        return inner

    def with_caller(self, caller: Caller) -> Emitter:
        inner = copy.copy(self)
        inner.caller = caller
        return inner

    def without_contraction(self) -> Emitter:
        """Returns an emitter whose products and sums the assembler never fuses, even under `fastmath`."""
        inner = copy.copy(self)
        inner.codegen = dataclasses.replace(self.codegen, may_contract=False)
        return inner

    def at_line(self, filename: str, line: int) -> Emitter:
        """Returns an emitter whose stops name this line, of a function that the compiler never sees."""
        inner = copy.copy(self)
        inner._location = source_location(self.builder, filename, line)
        inner._line_note = f" @{urllib.parse.quote(os.fsencode(filename))}:{line}"
        return inner

    def special(self, name: str) -> Reg:
        """Reads a special register, such as `tid.x`."""
        if name.startswith("lanemask") and not self.codegen.has_intrinsics:
            return self.asm(f"mov.u32 $0, %{name.replace('.', '_')};", [UINT32], [], sync=False)[0]
        return self.call(f"llvm.nvvm.read.ptx.sreg.{name}", UINT32)

    def lane(self) -> Reg:
        return self.special("laneid")

    def rank(self) -> Reg:
        """Returns the thread's linear index in its block."""
        x, y, z = (self.special(f"tid.{axis}") for axis in "xyz")
        return x + self.special("ntid.x") * (y + self.special("ntid.y") * z)

    def block_size(self) -> Reg:
        return self.special("ntid.x") * self.special("ntid.y") * self.special("ntid.z")

    def block_index(self) -> Reg:
        plane = self.special("ctaid.y") + self.special("nctaid.y") * self.special("ctaid.z")
        x, width = (self.special(name).resize(INT64) for name in ("ctaid.x", "nctaid.x"))
        return x + width * plane.resize(INT64)

    def block_count(self) -> Reg:
        x, y, z = (self.special(f"nctaid.{axis}").resize(INT64) for axis in "xyz")
        return x * y * z

    def allow_outlining(self) -> None:
        """Says that this call does enough work to pay for a real function call, if a kernel has many."""
        allow_outlining(self.builder.function)

    def limit_registers(self, most: int | None) -> None:
        """Limits the registers of a thread in every kernel that includes this code."""
        limit_registers(self.builder.module, most)

    def launch_in_clusters(self, blocks: int) -> None:
        """Sets the size of the kernel's clusters. It has no effect in a device function."""
        set_cluster_size(self.builder.module, blocks)

    def require(self, condition: Reg, reason: str) -> None:
        """Stops the kernel unless `condition` holds. The user is told `reason` and the call's line."""
        with self.when(~condition, likely=False):
            values = report_operands(self.builder, reason, self._location)
            operands = [Reg(self, integer(value.type.width, signed=False), value) for value in values]
            # A GPU ends in the report. The emulator skips it, and reads the reason from the trap's comment.
            comment = _UNSAFE_IN_COMMENT.sub("?", reason) + self._line_note
            self.asm(f"{REPORT} {MARK} report\ntrap; {MARK}: {comment}", [], operands, sync=True)
