"""Splits a function into basic blocks, in an order that lets divergent threads reconverge.

The scheduler always runs the threads at the earliest block. So the blocks are sorted to put a join after its
branches, and a loop's exits after its whole body.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

from .demand import find_used_bytes
from .program import Instruction, PtxFunction, register_numbers
from .waits import WAITING_INSTRUCTIONS, Loop, Waiting

SYNCHRONISING = frozenset({"shfl", "vote", "match", "redux", "elect", "bar", "barrier"})
_ENDS_BLOCK = SYNCHRONISING | {"bra", "brx", "call", "ret", "exit", "trap"}
_TOUCHES_MEMORY = {"ld", "ldu", "st", "red", "activemask", "claim", "mapa", "getctarank", "isspacep"}
_TOUCHES_MEMORY |= WAITING_INSTRUCTIONS
_LEAVES = ("ret", "exit", "trap")


@dataclass(eq=False)
class BasicBlock:
    body: list[Instruction] = field(default_factory=list)
    #: The branch, call or synchronisation that ends the block. A conditional branch lists its target first.
    last: Instruction | None = None
    successors: list[BasicBlock] = field(default_factory=list)
    number: int = 0
    #: Registers that are still needed on entry and on exit.
    live_in: set[int] = field(default_factory=set)
    live_out: set[int] = field(default_factory=set)
    #: Set only in a latch, the empty block that leads back to a loop's head: the branch that jumps here.
    repeats: Instruction | None = None
    #: In a latch: how its loop may be waiting for another thread to write memory.
    waiting: Waiting = Waiting.NEVER
    #: Whether the block is in a loop that does nothing but wait.
    is_idle: bool = False

    @property
    def instructions(self) -> list[Instruction]:
        return [*self.body, self.last] if self.last else self.body


def basic_blocks(function: PtxFunction, polling: set[str]) -> list[BasicBlock]:
    """Returns the function's blocks in scheduling order. `polling` comes from `polling_functions`."""
    _find_cas_guesses(function.instructions)
    find_used_bytes(function.instructions)
    blocks = _reverse_postorder(_split(function.instructions))
    loops = _loops(blocks)
    _find_live_registers(blocks, {register.number for register in function.results})
    _drop_unused_atomic_results(blocks)
    return _numbered(_nest(blocks, loops, polling))


def _numbered(blocks: list[BasicBlock]) -> list[BasicBlock]:
    for number, block in enumerate(blocks):
        block.number = number
    return blocks


def _split(instructions: list[Instruction]) -> BasicBlock:
    """Builds the graph of basic blocks, and returns its entry."""
    starts = {target: BasicBlock() for instruction in instructions for target in instruction.targets}
    entry = current = BasicBlock()
    for position, instruction in enumerate(instructions):
        if position in starts:
            current.successors = [starts[position]]
            current = starts[position]
        name, guard = instruction.name, instruction.guard
        if name not in _ENDS_BLOCK and not (guard and name in _TOUCHES_MEMORY):
            current.body.append(instruction)
            continue
        following = BasicBlock()
        if guard and name != "bra":
            # A guard on anything but arithmetic becomes a branch round the instruction.
            guarded = BasicBlock()
            current.last = Instruction("bra", guard=guard, original=instruction)
            current.successors = [guarded, following]
            current, instruction = guarded, replace(instruction, guard=None, original=instruction)
        if name in _ENDS_BLOCK:
            current.last = instruction
        else:
            current.body.append(instruction)
        current.successors = [starts[target] for target in instruction.targets]
        if instruction.guard or not (instruction.targets or name in _LEAVES):
            current.successors.append(following)
        current = following
    return entry


def _reverse_postorder(entry: BasicBlock) -> list[BasicBlock]:
    """Returns the reachable blocks in reverse postorder, and leaves out the empty ones."""
    finished, seen = [], {entry}
    stack = [(entry, iter(_bypass_empty(entry)))]
    while stack:
        block, successors = stack[-1]
        following = next((successor for successor in successors if successor not in seen), None)
        if following is None:
            finished.append(block)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(_bypass_empty(following))))
    return _numbered(finished[::-1])


def _bypass_empty(block: BasicBlock) -> list[BasicBlock]:
    for index, successor in enumerate(block.successors):
        while not successor.instructions:
            successor = successor.successors[0]
        block.successors[index] = successor
    return block.successors


def _loops(blocks: list[BasicBlock]) -> dict[BasicBlock, set[BasicBlock]]:
    """Returns the blocks of each loop, by the loop's head. Outer loops come first."""
    predecessors = defaultdict(list)
    for block in blocks:
        for successor in block.successors:
            predecessors[successor].append(block)
    loops = {}
    for head in blocks:
        pending = [block for block in predecessors[head] if block.number >= head.number]
        if pending:
            loops[head] = members = {head}
            while pending:
                block = pending.pop()
                if block not in members and block.number > head.number:
                    members.add(block)
                    pending += predecessors[block]
    return loops


def _nest(
    blocks: list[BasicBlock], loops: dict[BasicBlock, set[BasicBlock]], polling: set[str]
) -> list[BasicBlock]:
    """Sorts the blocks so that each loop is contiguous, and ends it with a latch where threads reconverge."""
    enclosing: dict[BasicBlock, list[float]] = {block: [] for block in blocks}
    keys = {}
    contents = {
        head: Loop([each for block in members for each in block.instructions], head.live_in)
        for head, members in loops.items()
    }
    for head, members in loops.items():
        latch = BasicBlock(successors=[head], live_in=head.live_in, live_out=head.live_in)
        inner_loops = [contents[block] for block in members - {head} if block in loops]
        latch.waiting = contents[head].waiting(inner_loops, polling)
        latch.is_idle = head.is_idle or latch.waiting.is_idle
        for block in sorted(members, key=lambda block: block.number):
            enclosing[block].append(head.number)
            block.is_idle = latch.is_idle
            if head in block.successors:
                latch.repeats = block.instructions[-1]
                block.successors = [latch if each is head else each for each in block.successors]
        keys[latch] = [*enclosing[head], math.inf]
    keys.update({block: [*heads, block.number] for block, heads in enclosing.items()})
    return sorted(keys, key=keys.__getitem__)


def _find_live_registers(blocks: list[BasicBlock], returned: set[int]) -> None:
    written: dict[BasicBlock, set[int]] = {}
    for block in blocks:
        written[block] = set()
        for instruction in reversed(block.instructions):
            writes = instruction.writes()
            written[block].update(writes)
            block.live_in.difference_update(writes)
            block.live_in.update(instruction.reads())
        if not block.successors:
            block.live_out |= returned
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            before = len(block.live_in)
            block.live_out.update(*(successor.live_in for successor in block.successors))
            block.live_in |= block.live_out - written[block]
            changed = changed or len(block.live_in) != before


def last_uses(block: BasicBlock) -> list[list[int]]:
    """Returns for each instruction of the body the registers that are dead after it."""
    live = block.live_out | set(block.last.reads() if block.last else ())
    finished = []
    for instruction in reversed(block.body):
        reads, writes = instruction.reads(), instruction.writes()
        finished.append([number for number in {*reads, *writes} if number not in live])
        live.difference_update(writes)
        live.update(reads)
    return finished[::-1]


def _drop_unused_atomic_results(blocks: list[BasicBlock]) -> None:
    """An atomic is much cheaper to emulate if no thread needs the value that it found."""
    for block in blocks:
        if any(instruction.name == "atom" for instruction in block.body):
            for instruction, finished in zip(block.body, last_uses(block), strict=True):
                if instruction.name == "atom" and set(finished).issuperset(instruction.writes()):
                    instruction.results = ()


def most_live(blocks: list[BasicBlock]) -> int:
    """Returns an upper bound on live registers: all that outlive a block, plus the peak within one."""
    peak = 0
    for block in blocks:
        held: set[int] = set()
        for instruction, finished in zip(block.body, last_uses(block), strict=True):
            held.update(instruction.reads(), instruction.writes())
            peak = max(peak, len(held))
            held.difference_update(finished)
    return peak + len(set().union(*(block.live_out for block in blocks)))


def _find_cas_guesses(instructions: list[Instruction]) -> None:
    """Flags the plain load that starts a compare-and-swap loop, as in Numba's atomics. It is not a race."""
    expected = {
        number
        for instruction in instructions
        if ".cas." in instruction.opcode
        for number in register_numbers(instruction.sources[1:2])
    }
    known = 0
    while len(expected) > known:
        known = len(expected)
        for instruction in instructions:
            if expected.intersection(instruction.writes()):
                if instruction.name == "mov":
                    expected.update(instruction.reads())
                instruction.feeds_cas = instruction.name == "ld"
