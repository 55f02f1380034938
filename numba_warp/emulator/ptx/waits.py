"""Finds the loops that may be waiting for another thread, and among them those that do nothing else."""

from __future__ import annotations

import enum
import re
from collections import defaultdict
from collections.abc import Iterable

from .program import Instruction, PtxFunction, register_numbers

WAITING_INSTRUCTIONS = frozenset({"atom", "nanosleep", "membar", "fence", "mbarrier"})
_POLLING_ACCESS = re.compile(r"ld\..*(volatile|relaxed|acquire)|st\..*volatile")
_READS_MEMORY = frozenset({"ld", "ldu", "atom", "mbarrier", "call"})
_OTHER_EFFECT = re.compile(r"(st|call)\b|mbarrier\.(?!try_wait|test_wait)")
_ORDERS = re.compile(r"(bar|barrier|membar|fence|mbarrier|nanosleep)\b|.*\.(acquire|acq_rel)\.")


class Waiting(enum.Enum):
    """How likely a loop is to be waiting for another thread, and what else it does meanwhile."""

    #: No other thread can make the loop end sooner.
    NEVER = enum.auto()
    #: It may be waiting, but it may also be doing work.
    MAYBE = enum.auto()
    #: Each iteration is like the last, for as long as no atomic changes memory.
    ONLY = enum.auto()
    #: As `ONLY`, and it has no effect but that of one atomic, such as adding to a counter.
    COUNTS = enum.auto()
    #: Each iteration is like the last, whatever is in memory.
    FOR_EVER = enum.auto()

    @property
    def is_idle(self) -> bool:
        return self not in (Waiting.NEVER, Waiting.MAYBE)


def polling_functions(functions: list[PtxFunction]) -> set[str]:
    """Returns the names of the functions that a loop may call in order to wait for another thread."""
    called = {instruction.callee for function in functions for instruction in function.instructions}
    candidates = [function for function in functions if function.name in called]
    polling: set[str] = set()
    while (found := {each.name for each in candidates if _polls(each.instructions, polling)}) != polling:
        polling = found
    return polling


def _polls(instructions: list[Instruction], polling: set[str]) -> bool:
    return any(
        each.name in WAITING_INSTRUCTIONS or each.callee in polling or _POLLING_ACCESS.match(each.opcode)
        for each in instructions
    )


class Loop:
    """A loop's instructions, in any order, and the registers that are needed when an iteration starts."""

    def __init__(self, instructions: list[Instruction], live_in: set[int]) -> None:
        self.instructions = instructions
        self.definitions: dict[int, list[Instruction]] = defaultdict(list)
        for instruction in instructions:
            for number in instruction.writes():
                self.definitions[number].append(instruction)
        #: The registers that one iteration hands to the next.
        self.carried = live_in & self.definitions.keys()

    def waiting(self, inner_loops: list[Loop], polling: set[str]) -> Waiting:
        """Classifies the loop. `polling` comes from `polling_functions`."""
        if not _polls(self.instructions, polling):
            return Waiting.NEVER
        deciding = self._feeding(n for each in self._named("bra", "brx") for n in each.reads())
        deciders = [instruction for number in deciding for instruction in self.definitions[number]]
        if not any(each.name in _READS_MEMORY for each in deciders):
            return Waiting.NEVER if self.carried & deciding or inner_loops else Waiting.FOR_EVER
        if self._has(_OTHER_EFFECT) or not all(inner.retries_a_swap() for inner in inner_loops):
            return Waiting.MAYBE
        atomics = self._named("atom", "red")
        if len(atomics) == 1 and not self.carried:
            return Waiting.COUNTS
        operands = self._feeding(n for each in atomics for n in register_numbers(each.sources))
        if not self.carried & (deciding | operands):
            return Waiting.ONLY
        # With nothing to order it, a plain load cannot see another thread's write, except through a race.
        return Waiting.MAYBE if self._has(_ORDERS) or _polls(deciders, polling) else Waiting.NEVER

    def retries_a_swap(self) -> bool:
        """Returns whether the loop carries only what its compare-and-swap found, as in an atomic maximum."""
        found = {number for each in self._named("atom") if ".cas." in each.opcode for number in each.writes()}
        return bool(found) and all(
            each.name == "mov" and found.issuperset(each.reads())
            for number in self.carried - found
            for each in self.definitions[number]
        )

    def _named(self, *names: str) -> list[Instruction]:
        return [instruction for instruction in self.instructions if instruction.name in names]

    def _has(self, opcodes: re.Pattern[str]) -> bool:
        return any(opcodes.match(instruction.opcode) for instruction in self.instructions)

    def _feeding(self, numbers: Iterable[int]) -> set[int]:
        """Returns those registers that the loop writes on the way to computing the given ones."""
        pending, found = list(numbers), set()
        while pending:
            if (number := pending.pop()) in self.definitions and number not in found:
                found.add(number)
                pending += (source for each in self.definitions[number] for source in each.reads())
        return found
