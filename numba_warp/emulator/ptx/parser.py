"""Parses PTX. The assembler has already accepted it, so there are no syntax errors to report."""

from __future__ import annotations

import math
import re
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .program import (
    DTYPES,
    UNSIGNED,
    Instruction,
    Negated,
    Program,
    PtxFunction,
    PtxOperand,
    Register,
    SourceLine,
    Variable,
)

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)".*', re.MULTILINE)
_DEBUG_SECTION = re.compile(r"\.section\s+\.\w+\s*\{[^}]*\}")
_TAGGED_LINE = re.compile(r"^(.*?)//\s*numba_warp\b:?(.*)", re.MULTILINE)
# Marks the code with which a GPU prints why a kernel stops. It is skipped: the trap carries the reason too.
_REPORT = "// numba_warp report"
_CLAIM = re.compile(r"(claim\.[\w.]+ [^:]*):(.*)")
_INLINE_ASM = re.compile(r"// (begin|end) inline asm")
_INLINE_ASM_BODY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(r"\.loc\s.*")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_TAG = "\x01"
_STATEMENT = re.compile(
    r"""\s*(?:
      (?P<brace>[{}])
    | \.loc\s(?P<location>.*)
    | \.(?:version|target|address_size)\b.*
    | (?P<label>[\w$]+)\s*:(?!:)
    | (?:\.\w+\s+)*?\.(?:entry|func)\b(?P<header>[^{;]*)\{
    | (?P<directive>\.[^;]*);
    | (?P<instruction>[^;]*);
    )""",
    re.VERBOSE,
)
_HEADER = re.compile(r"\s*(?:\((.*?)\))?\s*([\w$]+)\s*(?:\((.*?)\))?(.*)", re.DOTALL)
_DECLARATION = re.compile(r"((?:\.[\w:]+\s*(?:\d+\s+)?)+)([^=]*)(?:=(.*))?", re.DOTALL)
_INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w%$]+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,\s][^,]*")
_SPACES = ("reg", "param", "shared", "local", "const", "global")
_NO_RESULT = {"st", "red", "bar", "barrier", "nanosleep", "membar", "fence", "prefetch", "prefetchu", "claim"}
_COMPLETES = ".mbarrier::complete_tx::bytes"
_CARRY_IN = {"addc", "subc", "madc"}


@dataclass
class _Parameter:
    words: list[Register]
    size: int


@dataclass
class _Label:
    position: int
    #: The labels of a jump table.
    table: tuple[str, ...] = ()


def parse(modules: Iterable[str]) -> Program:
    program = Program()
    linked: dict[str, Variable] = {}
    for number, text in enumerate(modules):
        _ModuleParser(program, linked, number).read(text)
    return program


class _ModuleParser:
    def __init__(self, program: Program, linked: dict[str, Variable], module: int) -> None:
        self.program, self.linked, self.module = program, linked, module
        self.scope: ChainMap[str, Any] = ChainMap()
        self.function = PtxFunction("", module)
        self.files: dict[str, str] = {}
        self.tags: list[str] = []
        self.lines: tuple[SourceLine, ...] = ()
        self.inlined: dict[tuple[str, ...], tuple[SourceLine, ...]] = {}
        self.label = _Label(0)
        self.used_bytes = -1
        self.in_inline_asm = False
        self.handwritten: set[Instruction] = set()
        self.branches: list[tuple[Instruction, str, ChainMap[str, Any]]] = []

    def read(self, text: str) -> None:
        self.files = {number: _unescape(name) for number, name in _FILE.findall(text)}
        text = _DEBUG_SECTION.sub("", _FILE.sub("", text))
        if ".loc\t" in text:  # NVVM may count the lines of inline PTX as if they were those of the source.
            text = _INLINE_ASM_BODY.sub(lambda body: _LOCATION.sub("", body[0]), text)
        if "numba_warp" in text:
            text = "\n".join(map(self._keep_tag, text.split("\n")))
            if "redux" in text:  # `_tag_redux` needs these comments, so they become directives.
                text = _INLINE_ASM.sub(r".inline \1;", text)
        for statement in _STATEMENT.finditer(_COMMENT.sub("", text)):
            if kind := statement.lastgroup:
                getattr(self, f"_read_{kind}")(statement[kind])

    def _keep_tag(self, line: str) -> str:
        """Replaces a `// numba_warp` comment by an index into `tags`, which survives comment removal."""
        tagged = "numba_warp" in line and _TAGGED_LINE.match(line)
        if not tagged:
            return line
        code, tag = tagged[1], tagged[2].strip()
        if tagged[0].rstrip().endswith(_REPORT):
            return ""
        if claim := _CLAIM.match(tag):  # The assembler ignores a claim, but the emulator executes it.
            code, tag = f"{claim[1]};", claim[2].strip()
        self.tags.append(tag)
        return code.replace(";", f"{_TAG}{len(self.tags) - 1};")

    def _read_header(self, text: str) -> None:
        results, name, parameters, attributes = _match(_HEADER, text).groups("")
        self.function = function = PtxFunction(name, self.module)
        self.program.functions.append(function)
        self.scope, self.lines = self.scope.new_child(), ()
        self.scope["%carry"] = self._new_register(DTYPES["pred"])
        for words, declarations in ((function.results, results), (function.parameters, parameters)):
            for declaration in filter(str.strip, declarations.split(",")):
                words += self._declare(declaration.strip()).words
        if bound := re.search(r"\.maxntid([\d,\s]+)", attributes):
            function.max_threads = math.prod(map(int, bound[1].split(",")))
        if shape := re.search(r"\.reqnctapercluster([\d,\s]+)", attributes):
            x, y, z, *_ = *map(int, shape[1].split(",")), 1, 1
            function.cluster = x, y, z
        function.needs_cluster = ".explicitcluster" in attributes

    def _read_brace(self, brace: str) -> None:
        self.scope = self.scope.new_child() if brace == "{" else self.scope.parents
        if len(self.scope.maps) == 1:
            self.function.instructions.append(Instruction("ret", lines=self.lines))
            _tag_redux(self.function.instructions, self.handwritten)
            for branch, name, scope in self.branches:
                branch.targets = tuple(scope[target].position for target in scope[name].table or (name,))
            self.branches = []

    def _read_label(self, name: str) -> None:
        self.scope[name] = self.label = _Label(len(self.function.instructions))

    def _read_location(self, text: str) -> None:
        place = tuple(text.partition(",")[0].split())
        caller = tuple(text.partition("inlined_at")[2].split())
        callers = self.inlined.get(caller, (self._source_line(caller),)) if caller else ()
        line = self._source_line(place)
        # The compiler gives line 0 to an instruction that it has merged from several lines.
        if not line.line and (depth := len(self.lines) - len(callers)) > 0 and self.lines[depth:] == callers:
            line = self.lines[depth - 1]._replace(is_exact=False)
        self.inlined[place] = self.lines = (line, *callers)

    def _source_line(self, place: tuple[str, ...]) -> SourceLine:
        return SourceLine(self.files.get(place[0], ""), int(place[1]))

    def _read_directive(self, text: str) -> None:
        text = text.partition(_TAG)[0]
        if text.startswith(".branchtargets"):
            self.label.table = tuple(re.findall(r"[\w$]+", text)[1:])
        elif text.startswith(".inline"):
            self.in_inline_asm = text.endswith("begin")
        elif used := re.match(r'\.pragma\s+"used_bytes_mask\s+(\w+)"', text):
            self.used_bytes = int(used[1], 0)
        elif not re.search(r"\.(func|entry|pragma|callprototype|calltargets|alias)\b", text):
            self._declare(text)

    def _declare(self, text: str) -> Any:
        prefix, names, initializer = _match(_DECLARATION, text).groups()
        words = re.findall(r"\.(\w+)", prefix)
        space = next((word for word in words if word in _SPACES), None)
        kind = next((word for word in words if word in DTYPES), None)
        if space is None or kind is None or {"v2", "v4"} & set(words):
            raise NotImplementedError(f"The emulator lacks the declaration {text.strip()!r}")
        declared: Any = None
        for item in names.split(","):
            name, numbered, shape = _match(r"\s*([\w%$]+)\s*(<)?(.*)", item).groups()
            size = DTYPES[kind].itemsize * math.prod(map(int, re.findall(r"\[(\d+)\]", shape)))
            if space == "reg":
                dtype = DTYPES[kind] if kind == "pred" else UNSIGNED[DTYPES[kind].itemsize]
                # The registers of a range such as %r<9> are made when first met.
                name, declared = (f"{name}<", dtype) if numbered else (name, self._new_register(dtype))
            elif space == "param":
                declared = _Parameter([self._new_register(UNSIGNED[8]) for _ in range(0, size, 8)], size)
            else:
                variable = Variable(name, space, kind, None if "[]" in shape else size, initializer)
                declared = self._link(variable, words)
            self.scope[name] = declared
        return declared

    def _link(self, variable: Variable, words: list[str]) -> Variable:
        """Returns the single variable that all modules share, if the name has external linkage."""
        known = variable
        if {"extern", "visible", "weak", "common"} & set(words):
            known = self.linked.setdefault(variable.name, variable)
        if known is variable:
            self.program.variables.append(variable)
        elif "extern" not in words:
            known.size, known.initializer = variable.size, variable.initializer
        return known

    def _new_register(self, dtype: np.dtype[Any]) -> Register:
        register = Register(len(self.function.registers), dtype)
        self.function.registers.append(register)
        return register

    def _operand(self, text: str) -> Any:
        text = text.strip()
        if text[0] == "!":
            negated = self._operand(text[1:])
            return Negated(negated) if isinstance(negated, Register) else str(int(not int(negated, 0)))
        family = text.rstrip("0123456789") + "<"
        for names in self.scope.maps:
            if text in names:
                return names[text]
            if family in names:
                return names.setdefault(text, self._new_register(names[family]))
        return text

    def _operands(self, text: str) -> list[Any]:
        """Returns the members of a vector, a list or a pair such as `d|p`, or else the single operand."""
        return [self._operand(item) for item in re.split(r"[,|]", text.strip("{}() \t\n")) if item.strip()]

    def _read_instruction(self, text: str) -> None:
        text, _, tag = text.partition(_TAG)
        if not text.strip():
            return
        guard, opcode, rest = _match(_INSTRUCTION, text).groups()
        instruction = Instruction(opcode, guard=self._operand(guard) if guard else None, lines=self.lines)
        instruction.tag = self.tags[int(tag)] if tag else None
        instruction.used_bytes, self.used_bytes = self.used_bytes, -1
        if self.in_inline_asm:
            self.handwritten.add(instruction)
        operands = [operand.strip() for operand in _OPERAND.findall(rest)]
        name = instruction.name
        if name in ("bra", "brx"):
            self.branches.append((instruction, operands.pop(), self.scope))
            instruction.sources = tuple(map(self._operand, operands))
        elif name == "call":
            self._fill_call(instruction, operands)
        elif opcode.startswith("st.async.") and _COMPLETES in opcode:
            instruction = self._split_async_store(instruction, operands)
        else:
            self._fill(instruction, operands)
        if instruction.sources and isinstance(instruction.sources[0], _Parameter):
            self.function.instructions += _parameter_accesses(instruction)
        else:
            self.function.instructions.append(instruction)

    def _fill(self, instruction: Instruction, operands: list[str]) -> None:
        results: list[PtxOperand] = []
        sources: list[PtxOperand] = []
        has_result = instruction.name not in _NO_RESULT or ".red." in instruction.opcode
        if operands and has_result and operands[0][0] != "[":
            results = self._operands(operands.pop(0))
        for operand in operands:
            if operand[0] == "[":
                base, _, offset = operand[1:-1].partition("+")
                sources.append(self._operand(base))
                instruction.offset = int(offset or "0", 0)
            else:
                sources += self._operands(operand)
        if instruction.name in _CARRY_IN:
            sources.append(self.scope["%carry"])
        if ".cc." in instruction.opcode:
            results.append(self.scope["%carry"])
        instruction.results, instruction.sources = tuple(results), tuple(sources)

    def _split_async_store(self, both: Instruction, operands: list[str]) -> Instruction:
        """Adds a plain store, and returns the instruction that counts its bytes at the mbarrier."""
        store = replace(both, opcode=both.opcode.replace(".async", "").replace(_COMPLETES, ""))
        self._fill(store, operands[:2])
        self.function.instructions.append(store)
        size = DTYPES[store.type].itemsize * len(store.sources[1:])
        signal = replace(both, opcode="mbarrier.complete_tx.release.cluster.shared::cluster.b64")
        self._fill(signal, [operands[2], str(size)])
        return signal

    def _fill_call(self, call: Instruction, operands: list[str]) -> None:
        def words(text: str) -> tuple[PtxOperand, ...]:
            return tuple(word for parameter in self._operands(text) for word in parameter.words)

        if operands[0][0] == "(":
            call.results = words(operands.pop(0))
        call.callee = operands.pop(0)
        call.sources = words(operands[0]) if operands else ()


def _tag_redux(instructions: list[Instruction], handwritten: set[Instruction]) -> None:
    """Tags each redux that NVVM wrote, which cannot carry a comment, if the function has tagged code."""
    tagged = [instruction for instruction in instructions if instruction.tag is not None]
    of_masks = {move.results[0]: move.tag for move in tagged if move.name == "mov"}
    for instruction in instructions if tagged else ():
        if instruction.name == "redux" and instruction.tag is None and instruction not in handwritten:
            instruction.tag = of_masks.get(instruction.sources[-1], "")


def _parameter_accesses(access: Instruction) -> list[Instruction]:
    """Rewrites `ld.param` and `st.param` as operations on the parameter's words, an element at a time."""
    parameter: Any = access.sources[0]
    if access.name not in ("ld", "st"):
        raise NotImplementedError(f"The emulator lacks {access.opcode} on the address of a parameter")
    size, parts = DTYPES[access.type].itemsize, []
    for element, operand in enumerate(access.results or access.sources[1:]):
        index, byte = divmod(access.offset + element * size, 8)
        word, shift = parameter.words[index], str(8 * byte)
        if access.name == "ld":
            name, result, sources = "getparam", operand, [word, shift]
        else:
            before = "0" if size in (8, parameter.size) else word
            name, result, sources = "setparam", word, [before, operand, shift]
        parts.append(replace(access, opcode=f"{name}.{access.type}", results=(result,), sources=(*sources,)))
    return parts


def _match(pattern: re.Pattern[str] | str, text: str) -> re.Match[str]:
    match = re.match(pattern, text)
    if match is None:
        raise NotImplementedError(f"The emulator cannot read the PTX {text.strip()!r}")
    return match


def _unescape(name: str) -> str:
    """Decodes a file name, which PTX holds as a C string of UTF-8 bytes."""
    return name.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
