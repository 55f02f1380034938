"""Spells llvmlite's types and values in MLIR's syntax."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from ...emit.targets import TextPointer


def spell(kind: ir.Type) -> str:
    if isinstance(kind, ir.PointerType):
        return f"!llvm.ptr<{kind.addrspace}>" if kind.addrspace else "!llvm.ptr"
    if isinstance(kind, ir.VectorType):
        return f"vector<{kind.count}x{spell(kind.element)}>"
    if isinstance(kind, ir.ArrayType):
        return f"!llvm.array<{kind.count} x {spell(kind.element)}>"
    if isinstance(kind, ir.BaseStructType):
        return f"!llvm.struct<({', '.join(map(spell, kind.elements))})>"
    return {"float": "f32", "double": "f64", "void": "()"}.get(str(kind), str(kind))


def quoted(text: str | bytes) -> str:
    """Returns a string literal. A file's name may hold any bytes, so all but printable ASCII are escaped."""
    letters = (text.encode() if isinstance(text, str) else text).decode("latin-1")
    return '"' + re.sub(r'["\\]|[^ -~]', lambda found: f"\\{ord(found[0]):02X}", letters) + '"'


def spell_constant(constant: ir.Constant) -> str:
    kind, value = spell(constant.type), constant.constant
    if value is ir.Undefined or isinstance(constant.type, ir.VectorType):  # The emitter fills vectors in.
        return f"llvm.mlir.undef : {kind}"
    if kind in ("f32", "f64"):
        value = "0x" + struct.pack(">f" if kind == "f32" else ">d", value).hex()
    return f"llvm.mlir.constant({value if isinstance(value, str) else int(value)} : {kind}) : {kind}"


def spell_types(values: Sequence[Any]) -> str:
    return ", ".join(spell(value.type) for value in values)


class Writer:
    """The lines of one function, each located at `place`, and the symbols that they use.

    Variables get `prefix`, since linking keeps only the first symbol of each name.
    """

    def __init__(self, prefix: str, place: str) -> None:
        self.prefix, self.place = prefix, place
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self._names: dict[int, str] = {}

    def write(self, operation: str) -> None:
        self.lines.append(f"{operation} {self.place}")

    def name(self, value: Any) -> str:
        sign = "^" if isinstance(value, ir.Block) else "%"
        return self._names.setdefault(id(value), f"{sign}v{len(self._names)}")

    def declared(self, values: Sequence[Any]) -> list[str]:
        return [f"{self.name(value)}: {spell(value.type)}" for value in values]

    def use(self, value: Any) -> str:
        """Returns an operand's name. MLIR has no constant operands, so a constant first gets a line."""
        if isinstance(value, ir.GlobalVariable):
            return self.temporary(f"llvm.mlir.addressof {self.variable(value)} : {spell(value.type)}")
        if isinstance(value, TextPointer):
            text = value.variable
            return self.temporary(f"llvm.addrspacecast {self.use(text)} : {spell(text.type)} to !llvm.ptr")
        return self.temporary(spell_constant(value)) if isinstance(value, ir.Constant) else self.name(value)

    def temporary(self, text: str) -> str:
        name = f"%c{len(self.lines)}"
        self.write(f"{name} = {text}")
        return name

    def uses(self, values: Sequence[Any]) -> str:
        return ", ".join(map(self.use, values))

    def variable(self, variable: ir.GlobalVariable) -> str:
        symbol = f"@{self.prefix}_{variable.name.replace('.', '_')}"
        is_text = variable.global_constant
        content = quoted(variable.initializer.constant) if is_text else ""
        self.declarations[symbol] = (
            f"llvm.mlir.global {variable.linkage} {'constant' * is_text} {symbol}({content}) "
            f"{{addr_space = {variable.addrspace} : i32, alignment = {variable.align or 1} : i64}} "
            f": {spell(variable.value_type)}"
        )
        return symbol

    def declared_call(self, name: str, values: Sequence[str], kinds: Sequence[str], result: str) -> str:
        signature = f"({', '.join(kinds)}) -> {result}"
        self.declarations[name] = f"func.func private @{name}{signature}"
        return f"func.call @{name}({', '.join(values)}) : {signature}"
