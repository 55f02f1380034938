"""A function's instructions, its loops, and which of its variables are still needed at each instruction.

We read bytecode because a lambda or a function from the REPL has no source to read.
"""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType
from typing import Any

from ..core.errors import Misuse

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
#: Two variables that we add to a frame: a generator's stack at a `yield`, and the stack of its caller.
SUSPENDED, CALLERS_STACK = _ADDED = "<suspended>", "<stack>"


class Bytecode:
    """A function's instructions. They are numbered by their positions in the list, and not by offset."""

    def __init__(self, code: CodeType) -> None:
        self.code, self.instructions = code, list(dis.get_instructions(code))
        #: The variables that a closure may share.
        self.cells = (*code.co_cellvars, *code.co_freevars)
        self._positions = {each.offset: position for position, each in enumerate(self.instructions)}
        lines = {at: line for start, end, line in code.co_lines() for at in range(start, end, 2)}
        self.lines = [lines.get(each.offset) for each in self.instructions]
        self._refuse_try()
        self._successors = self._reachable()
        jumps = [(at, target) for at in self._successors if (target := self.target(at)) is not None]
        #: The position of each `for` loop's FOR_ITER, by that of its first instruction.
        self.for_loops = {
            self._with_prefix(at): at for at, _ in jumps if self.instructions[at].opname == "FOR_ITER"
        }
        #: The instructions that some jump leads to, or that start a `for` loop.
        self.labels = {target for _, target in jumps} | self.for_loops.keys()
        #: The last instruction of each loop, by its first.
        self.loops = _nested({target: at for at, target in sorted(jumps) if target <= at})
        self._live = self._liveness()

    def target(self, position: int) -> int | None:
        """Returns where an instruction can jump to, unless that is to handle an exception."""
        instruction = self.instructions[position]
        is_jump = instruction.opcode in _JUMPS and not instruction.opname.startswith("SETUP_")
        return self._positions[instruction.argval] if is_jump else None

    def _with_prefix(self, position: int) -> int:
        while self.instructions[position - 1].opname == "EXTENDED_ARG":
            position -= 1
        return position

    def yields_in(self, first: int) -> bool:
        """Tells whether the loop that starts at `first` has a `yield`."""
        return any(each.opname == "YIELD_VALUE" for each in self.instructions[first : self.loops[first]])

    def made_in_comprehension(self, name: str, end: int) -> set[CodeType]:
        """Returns the code of the functions in the inlined comprehension that restores `name` at `end`."""
        found: list[Any] = []
        for each in reversed(self.instructions[:end]):
            if each.opname == "LOAD_FAST_AND_CLEAR" and each.argval == name:
                break
            found.append(each.argval)
        for thing in found:
            found += thing.co_consts if isinstance(thing, CodeType) else ()
        return {thing for thing in found if isinstance(thing, CodeType)}

    def is_needed(self, name: str, position: int) -> bool:
        """Tells whether the function, or one that it has defined, can still read a variable."""
        return name in self._live[position] or name in self.cells or name in _ADDED

    def _refuse_try(self) -> None:
        names = [each.opname for each in self.instructions]
        for position, (name, following) in enumerate(itertools.pairwise(names)):
            if name == "SETUP_FINALLY" or (name == "PUSH_EXC_INFO" and following != "WITH_EXCEPT_START"):
                line = next(filter(None, self.lines[position:]), self.code.co_firstlineno)
                raise Misuse(f"a kernel cannot catch exceptions: test for the case with `if` (line {line})")

    def _reachable(self) -> dict[int, list[int]]:
        """Returns the successors of each instruction that can be reached without an exception."""
        successors: dict[int, list[int]] = {}
        pending = [0]
        while pending:
            if (at := pending.pop()) not in successors:
                goes_on = self.instructions[at].opname not in (*_ENDS, *ALWAYS_JUMPS)
                successors[at] = [at + 1] * goes_on + [to for to in [self.target(at)] if to is not None]
                pending += successors[at]
        return successors

    def _liveness(self) -> dict[int, frozenset[str]]:
        """Returns, for each instruction, the locals that may be read before they are next assigned."""
        live = {at: frozenset[str]() for at in self._successors}
        has_changed = True
        while has_changed:
            has_changed = False
            for at in sorted(live, reverse=True):
                names = {name for successor in self._successors[at] for name in live[successor]}
                for is_read, name in reversed(_accesses(self.instructions[at])):
                    (names.add if is_read else names.discard)(name)
                has_changed |= names != live[at]
                live[at] = frozenset(names)
        return live


def _accesses(instruction: dis.Instruction) -> list[tuple[bool, str]]:
    """Returns a pair `(is_read, name)` for each access that an instruction makes to a local."""
    verbs = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE")]
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    pairs = zip(verbs, names, strict=False)
    return [(verb == "LOAD", name) for verb, name in pairs] if "_FAST" in instruction.opname else []


def _nested(loops: dict[int, int]) -> dict[int, int]:
    """Extends each loop over those that start in it. A `while` with `continue` makes two that overlap."""
    for first in sorted(loops, reverse=True):
        for inner in sorted(loops):
            if first < inner <= loops[first]:
                loops[first] = max(loops[first], loops[inner])
    return loops


bytecode_of = functools.lru_cache(maxsize=512)(Bytecode)
