"""An llvmlite function as the text of an MLIR module.

Linking LLVM's own IR beside the kernel would be simpler, but needs LTO, which miscompiles it for sm_100a.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from llvmlite import ir

from .addresses import WORD_BYTES, Address, scratch_address

_SPECIAL_REGISTER = "llvm.nvvm.read.ptx.sreg."
_WORD = ir.IntType(32)
_SHARED_POINTER = "!llvm.ptr<3>"
_SAME_BYTES = 0x3210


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


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\\n\0]', lambda found: f"\\{ord(found[0]):02X}", text) + '"'


def _constant(constant: ir.Constant) -> str:
    kind, value = spell(constant.type), constant.constant
    if value is ir.Undefined or isinstance(constant.type, ir.VectorType):  # The emitter fills vectors in.
        return f"llvm.mlir.undef : {kind}"
    if kind in ("f32", "f64"):
        value = "0x" + struct.pack(">f" if kind == "f32" else ">d", value).hex()
    return f"llvm.mlir.constant({value if isinstance(value, str) else int(value)} : {kind}) : {kind}"


def _types(values: Sequence[Any]) -> str:
    return ", ".join(spell(value.type) for value in values)


def _phis(block: ir.Block) -> list[Any]:
    return [instruction for instruction in block.instructions if isinstance(instruction, ir.PhiInstr)]


def _definitions_first(entry: ir.Block) -> list[ir.Block]:
    """In reverse postorder: below sm_100 the compiler translates blocks in the order that it finds them."""
    order, seen = [], {entry}
    path = [entry]
    while path:
        targets = (target for target in path[-1].terminator.operands[::-1] if isinstance(target, ir.Block))
        if following := next((target for target in targets if target not in seen), None):
            seen.add(following)
            path.append(following)
        else:
            order.append(path.pop())
    return order[::-1]


class Printer:
    """Variables get `prefix`, since linking keeps only the first symbol of each name.

    `hidden` are the MLIR types of further parameters, and `takes` says which of those each callee also gets.
    `place` is the location of every operation.
    """

    def __init__(
        self,
        function: ir.Function,
        prefix: str,
        hidden: Sequence[str],
        takes: Mapping[str, Sequence[int]],
        place: str,
    ) -> None:
        self.function, self.prefix, self.hidden, self.takes, self.place = (
            function,
            prefix,
            hidden,
            takes,
            place,
        )
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.names: dict[int, str] = {}

    def text(self, name: str) -> str:
        function = self.function
        parameters = self._declared(function.args) + [f"%h{i}: {kind}" for i, kind in enumerate(self.hidden)]
        result = spell(function.ftype.return_type)
        header = f"@{name}({', '.join(parameters)}) -> {result}"
        self.lines.append(f"func.func private {header} attributes {{always_inline}} {{")
        for block in _definitions_first(function.blocks[0]):
            phis = _phis(block)
            if block is not function.blocks[0]:
                self.lines.append(f"{self._name(block)}({', '.join(self._declared(phis))}):")
            for instruction in block.instructions[len(phis) :]:
                text = self._instruction(instruction)
                has_result = not isinstance(instruction.type, ir.VoidType)
                self._write(f"{self._name(instruction)} = {text}" if has_result else text)
        return "\n".join([*self.declarations.values(), *self.lines, "}"])

    def _write(self, operation: str) -> None:
        self.lines.append(f"{operation} {self.place}")

    def _name(self, value: Any) -> str:
        sign = "^" if isinstance(value, ir.Block) else "%"
        return self.names.setdefault(id(value), f"{sign}v{len(self.names)}")

    def _declared(self, values: Sequence[Any]) -> list[str]:
        return [f"{self._name(value)}: {spell(value.type)}" for value in values]

    def _use(self, value: Any) -> str:
        """MLIR has no constants among operands, so each gets a line before its use."""
        if isinstance(value, ir.GlobalVariable):
            return self._temporary(f"llvm.mlir.addressof {self._variable(value)} : {spell(value.type)}")
        if isinstance(value, ir.FormattedConstant):  # The emitter's only one: a generic pointer to text.
            text = self.function.module.globals[value.constant.split('"')[1]]
            return self._temporary(f"llvm.addrspacecast {self._use(text)} : {spell(text.type)} to !llvm.ptr")
        return self._temporary(_constant(value)) if isinstance(value, ir.Constant) else self._name(value)

    def _temporary(self, text: str) -> str:
        name = f"%c{len(self.lines)}"
        self._write(f"{name} = {text}")
        return name

    def _uses(self, values: Sequence[Any]) -> str:
        return ", ".join(map(self._use, values))

    def _variable(self, variable: ir.GlobalVariable) -> str:
        symbol = f"@{self.prefix}_{variable.name.replace('.', '_')}"
        is_text = variable.global_constant
        content = _quoted(variable.initializer.constant.decode()) if is_text else ""
        self.declarations[symbol] = (
            f"llvm.mlir.global internal {'constant' * is_text} {symbol}({content}) "
            f"{{addr_space = {variable.addrspace} : i32, alignment = {variable.align or 1} : i64}} "
            f": {spell(variable.value_type)}"
        )
        return symbol

    def _instruction(self, instruction: Any) -> str:
        name, kind, operands = instruction.opname, spell(instruction.type), instruction.operands
        if special := getattr(self, f"_{name.partition(' ')[0]}", None):
            return special(instruction, *operands)
        if isinstance(instruction, ir.CastInstr):
            return f"llvm.{name} {self._uses(operands)} : {_types(operands)} to {kind}"
        return f"llvm.{name} {self._uses(operands)} : {kind}"

    def _edge(self, source: ir.Block, target: ir.Block) -> str:
        values = [next(value for value, block in phi.incomings if block is source) for phi in _phis(target)]
        return self._name(target) + (f"({self._uses(values)} : {_types(values)})" if values else "")

    def _br(self, branch: Any, *operands: Any) -> str:
        if len(operands) == 1:
            return f"llvm.br {self._edge(branch.parent, operands[0])}"
        condition, *targets = operands
        edges = ", ".join(self._edge(branch.parent, target) for target in targets)
        odds = [weight.constant for weight in branch.metadata["prof"].operands[1:]] if branch.metadata else []
        return f"llvm.cond_br {self._use(condition)} {f'weights({odds})' if odds else ''}, {edges}"

    def _ret(self, ret: Any, *values: Any) -> str:
        return f"return {self._uses(values)} : {_types(values)}" if values else "return"

    def _call(self, call: Any, callee: Any, *args: Any) -> str:
        result = spell(call.type)
        if isinstance(callee, ir.InlineAsm):
            effects = "has_side_effects" * callee.side_effect
            code = f"{effects} {_quoted(callee.asm)}, {_quoted(callee.constraint)}"
            return f"llvm.inline_asm {code} {self._uses(args)} : ({_types(args)}) -> {result}"
        # Special registers stay calls: the dialect's own become inline PTX, which LLVM keeps in loops.
        if callee.name.startswith("llvm.") and not callee.name.startswith(_SPECIAL_REGISTER):
            return f"llvm.intr.{callee.name.split('.')[1]}({self._uses(args)}) : ({_types(args)}) -> {result}"
        passed = self.takes.get(callee.name, ())
        values = [*map(self._use, args), *(f"%h{i}" for i in passed)]
        kinds = [*(spell(arg.type) for arg in args), *(self.hidden[i] for i in passed)]
        return self._declared_call(callee.name, values, kinds, result)

    def _declared_call(self, name: str, values: Sequence[str], kinds: Sequence[str], result: str) -> str:
        signature = f"({', '.join(kinds)}) -> {result}"
        self.declarations[name] = f"func.func private @{name}{signature}"
        return f"func.call @{name}({', '.join(values)}) : {signature}"

    def _getelementptr(self, gep: Any, base: Any, *indices: Any) -> str:
        return (
            f"llvm.getelementptr {'inbounds' * gep.inbounds} {self._use(base)}[{self._uses(indices)}] "
            f": ({_types(gep.operands)}) -> {spell(gep.type)}, {spell(base.type.pointee)}"
        )

    def _base(self, address: Address) -> str:
        """The pointer that the offset counts from.

        Without LTO, NVVM moves plain arithmetic back into a loop to spare registers. It leaves a `prmt` out.
        """
        start, line = self._use(address.variable), self._temporary
        if address.index is None:
            return start
        index = line(f"llvm.sub {self._uses([address.index, _WORD(address.constant)])} : i32")
        distance = line(f"llvm.mul {index}, {self._use(_WORD(WORD_BYTES))} : i32")
        first = line(f"llvm.ptrtoint {start} : {_SHARED_POINTER} to i32")
        operands = [
            line(f"llvm.add {first}, {distance} : i32"),
            *map(self._use, map(_WORD, (0, _SAME_BYTES))),
        ]
        same = line(self._declared_call("llvm.nvvm.prmt", operands, ["i32"] * 3, "i32"))
        wide = line(f"llvm.sext {same} : i32 to i64")  # Without its offset it may be negative.
        return line(f"llvm.inttoptr {wide} : i64 to {_SHARED_POINTER}")

    def _pointer(self, pointer: Any) -> str:
        if not (address := scratch_address(pointer)):
            return self._use(pointer)
        base, words = self._base(address), self._use(_WORD(address.offset // WORD_BYTES))
        kinds = f"({_SHARED_POINTER}, i32) -> {_SHARED_POINTER}, i32"
        return self._temporary(f"llvm.getelementptr {base}[{words}] : {kinds}")

    def _load(self, load: Any, pointer: Any) -> str:
        if getattr(load, "is_volatile", False):
            address = scratch_address(pointer)
            assert address, "only scratch is read exactly"
            return self._volatile_load(load.type, address)
        kinds = f"{spell(pointer.type)} -> {spell(load.type)}"
        return f"llvm.load {self._use(pointer)} {{alignment = {load.align} : i64}} : {kinds}"

    def _volatile_load(self, kind: ir.Type, address: Address) -> str:
        """Of words in shared memory. It is PTX, since below sm_100 the compiler drops `volatile`."""
        count = getattr(kind, "count", 1)
        constraints = "=r," * count + ("i" if address.index is None else "l")
        registers = ", ".join(f"${index}" for index in range(count))
        shape = f"v{count}.b32 {{{registers}}}" if count > 1 else f"b32 {registers}"
        # LLVM merges like texts from two branches, and then drops a load whose "i" is no longer a constant.
        unlike_others = f"// {self._variable(address.variable)}"
        load = f"ld.volatile.shared.{shape}, [${count}+{address.offset}]; {unlike_others}"
        code = f'"{load}", "{constraints},~{{memory}}"'
        call = f"llvm.inline_asm has_side_effects {code} {self._base(address)} : ({_SHARED_POINTER}) -> "
        if count == 1:
            return call + "i32"
        words = spell(ir.LiteralStructType([kind.element] * count))
        loaded, text = self._temporary(call + words), _constant(kind(ir.Undefined))
        for index in range(count):
            word = self._temporary(f"llvm.extractvalue {loaded}[{index}] : {words}")
            vector, position = self._temporary(text), self._use(kind.element(index))
            text = f"llvm.insertelement {word}, {vector}[{position} : i32] : {spell(kind)}"
        return text

    def _store(self, store: Any, value: Any, pointer: Any) -> str:
        operands = f"{self._use(value)}, {self._pointer(pointer)}"
        return f"llvm.store {operands} {{alignment = {store.align} : i64}} : {_types(store.operands)}"

    def _icmp(self, compare: Any, *operands: Any) -> str:
        return f'llvm.icmp "{compare.op}" {self._uses(operands)} : {spell(operands[0].type)}'

    def _select(self, select: Any, *operands: Any) -> str:
        return f"llvm.select {self._uses(operands)} : i1, {spell(select.type)}"

    def _extractvalue(self, extract: Any, whole: Any) -> str:
        return f"llvm.extractvalue {self._use(whole)}{list(extract.indices)} : {spell(whole.type)}"

    def _insertvalue(self, insert: Any, whole: Any, part: Any) -> str:
        return f"llvm.insertvalue {self._uses([part, whole])}{list(insert.indices)} : {spell(whole.type)}"

    def _extractelement(self, extract: Any, whole: Any, index: Any) -> str:
        return f"llvm.extractelement {self._use(whole)}[{self._use(index)} : i32] : {spell(whole.type)}"

    def _insertelement(self, insert: Any, whole: Any, part: Any, index: Any) -> str:
        return (
            f"llvm.insertelement {self._uses([part, whole])}[{self._use(index)} : i32] : {spell(whole.type)}"
        )
