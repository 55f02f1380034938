"""Turns instructions into Python closures, called steps. A basic block is decoded when it first runs."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from ..instructions import operation_for
from ..ptx import flow
from ..ptx.pointers import only_read_through
from ..ptx.program import Instruction, Program, Register, select
from ..ptx.waits import polling_functions
from . import access, addressing, atomic_access, barriers, claims, clusters, mbarriers, warps
from .fast_steps import fast_step
from .propagation import propagation
from .pure_branches import find_pure_branch
from .registers import LockstepGroup, PtxStep, reader, writer
from .short_branches import find_short_branch
from .sync import Sync


def _no_effect(instruction: Instruction) -> PtxStep:
    return lambda group: None


_WITH_EFFECTS: dict[str, Callable[[Instruction], PtxStep]] = {
    "ld": access.load,
    "ldu": access.load,
    "st": access.store,
    "atom": atomic_access.atomic,
    "red": atomic_access.atomic,
    "membar": atomic_access.fence,
    "fence": atomic_access.fence,
    "mbarrier": mbarriers.mbarrier,
    "mapa": clusters.map_address,
    "getctarank": clusters.rank_of_address,
    "isspacep": addressing.is_space,
    "activemask": warps.active_mask,
    "claim": claims.check,
    **dict.fromkeys(("nanosleep", "prefetch", "prefetchu"), _no_effect),
    # LTO brackets inlined calls with these. Nothing moves the stack pointer, since `alloca` is not modelled.
    **dict.fromkeys(("stacksave", "stackrestore"), _no_effect),
}
_WARP_SYNCS: dict[str, Callable[[Instruction], Sync]] = {
    "shfl": warps.WarpShuffle,
    "vote": warps.Vote,
    "match": warps.Match,
    "redux": warps.Redux,
    "elect": warps.Elect,
}
# Addresses pass through these. If they all work on signed numbers, no step has to change a value's type.
_SAME_IF_SIGNED = re.compile(r"^(and|or|xor|shl|selp|mov|cvta\.to\.global)\.[bu](64)$")


class Decoded(NamedTuple):
    instruction: Instruction
    step: PtxStep
    #: Registers whose values can be dropped afterwards.
    finished: list[int]


class Executable:
    """A program and the cache of its decoded parts, which all launches of the kernel share."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.only_read_through = functools.cache(only_read_through)
        polling = polling_functions(program.functions)
        self.blocks = functools.cache(lambda function: flow.basic_blocks(function, polling))
        self.body = functools.cache(_body)
        self.sync = functools.cache(_sync)
        self.short_branch = functools.cache(find_short_branch)
        self.pure_branch = functools.cache(functools.partial(find_pure_branch, program))

    @functools.cached_property
    def live_registers(self) -> int:
        """Returns an upper bound on the number of registers that hold a value at one time."""
        return sum(flow.most_live(self.blocks(function)) for function in self.program.functions)


def _body(block: flow.BasicBlock, tracing: bool) -> list[Decoded]:
    """Decodes a block's instructions. With `tracing`, each step also propagates taint."""
    return [
        Decoded(instruction, _step(instruction, tracing), done + [~n for n in done if tracing])
        for instruction, done in zip(block.body, flow.last_uses(block), strict=True)
    ]


def _sync(instruction: Instruction) -> Sync:
    if instruction.name in _WARP_SYNCS:
        return _WARP_SYNCS[instruction.name](instruction)
    if instruction.name == "call":
        return barriers.GridSync(instruction)
    if instruction.opcode == "bar.warp.sync":
        return warps.SyncWarp(instruction)
    arrives = ".arrive" in instruction.opcode
    if instruction.opcode.startswith("barrier.cluster"):
        return (clusters.ClusterArrival if arrives else clusters.ClusterWait)(instruction)
    return (barriers.Arrival if arrives else barriers.Barrier)(instruction)


def _step(instruction: Instruction, tracing: bool) -> PtxStep:
    if instruction.opcode.startswith("cp.async.bulk.prefetch."):
        return _no_effect(instruction)
    if instruction.name in _WITH_EFFECTS:
        return _WITH_EFFECTS[instruction.name](instruction)
    step = _arithmetic(instruction)
    if instruction.guard:
        step = _guarded(step, instruction)
    if not tracing:
        return step
    propagate = propagation(instruction)

    def traced(group: LockstepGroup) -> None:
        propagate(group)
        step(group)

    return traced


def _arithmetic(instruction: Instruction) -> PtxStep:
    opcode = _SAME_IF_SIGNED.sub(r"\1.s\2", instruction.opcode)
    kinds, compute = operation_for(opcode, len(instruction.results), len(instruction.sources))
    readers = [reader(source, kind) for source, kind in zip(instruction.sources, kinds, strict=True)]
    writers = [writer(result) for result in instruction.results]
    if len(writers) > 1:

        def step(group: LockstepGroup) -> None:
            for write, values in zip(writers, compute(*[read(group) for read in readers]), strict=True):
                write(group, values)

        return step
    (write,) = writers
    if fast := fast_step(instruction, kinds, compute):
        return fast
    # The common cases get closures without a loop, for speed.
    if len(readers) == 1:
        (only,) = readers
        return lambda group: write(group, compute(only(group)))
    if len(readers) == 2:
        first, second = readers
        return lambda group: write(group, compute(first(group), second(group)))
    if len(readers) == 3:
        first, second, third = readers
        return lambda group: write(group, compute(first(group), second(group), third(group)))
    return lambda group: write(group, compute(*[read(group) for read in readers]))


def _guarded(step: PtxStep, instruction: Instruction) -> PtxStep:
    """Wraps the step of a predicated instruction, so that disabled threads keep their old registers."""
    assert instruction.guard is not None
    read_guard = reader(instruction.guard, "pred")
    numbers = [result.number for result in instruction.results if isinstance(result, Register)]

    def guarded(group: LockstepGroup) -> None:
        enabled, before = read_guard(group), [group[number] for number in numbers]
        step(group)
        for number, old in zip(numbers, before, strict=True):
            group[number] = select(enabled, group[number], old)

    return guarded
