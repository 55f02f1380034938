"""Resolves the address of a load, a store or an atomic, and applies its memory ordering."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..geometry import Scope
from ..instructions.table import Opcode
from ..memory.address_space import Part
from ..memory.regions import PeerArray, Region
from ..ptx.program import Instruction, Register, Values, broadcast
from .frames import CLEAN
from .registers import LockstepGroup, PtxStep, reader, writer
from .state import BatchState
from .taint import only_absent, report_use, set_taint, taint_of

SPACES = {
    "global": "global",
    "shared": "shared",
    "shared::cta": "shared",
    "shared::cluster": "shared",
    "local": "local",
    "const": "const",
}
STRONG = {"volatile", "relaxed", "acquire", "release", "acq_rel"}
SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, "gpu": Scope.GRID, "sys": Scope.GRID}


class Ordering(NamedTuple):
    """The memory ordering that an instruction asks for."""

    scope: Scope
    acquires: bool
    releases: bool

    @classmethod
    def of(cls, opcode: Opcode, is_strong: bool = False) -> Ordering:
        words = opcode.modifiers
        scope = SCOPES[opcode.one_of(SCOPES, default="gpu")] if is_strong or words & STRONG else Scope.WEAK
        return cls(scope, bool(words & {"acquire", "acq_rel"}), bool(words & {"release", "acq_rel"}))

    def exchange(
        self, state: BatchState, region: Region, offsets: Values, threads: Values, reads: bool, writes: bool
    ) -> None:
        """Passes handoff messages through the addresses of a strong access: see memory/handoffs.py."""
        if not (handoffs := state.clocks.handoffs).is_idle():
            addresses = region.host_addresses(offsets, threads)
            # Shared memory is never cached, so a reader acquires without a fence.
            handoffs.exchange(addresses, threads, reads, writes, self.acquires or region.space == "shared")


def locator(
    instruction: Instruction, opcode: Opcode, size: int, verb: str, used: range | None = None
) -> Callable[[LockstepGroup], list[Part]]:
    """Returns a function that checks the threads' addresses and sorts them by the region they are in."""
    base = instruction.sources[0]
    narrow = isinstance(base, Register) and base.dtype.itemsize == 4
    read_base = reader(base, "u32" if narrow else "s64")
    space = next((SPACES[word] for word in opcode.modifiers if word in SPACES), None)
    read_only = "nc" in opcode.modifiers
    own_block_only = bool(opcode.modifiers & {"shared", "shared::cta"})
    is_strong = opcode.name not in ("ld", "ldu", "st") or bool(opcode.modifiers & STRONG)

    def locate(group: LockstepGroup) -> list[Part]:
        state, addresses, taint = group.state, read_base(group), taint_of(group, base)
        # `math.sin` indexes its tables and local arrays by its argument, and stays in bounds for any value.
        if taint is not CLEAN and not (read_only and state.memory.are_in_tables(addresses)):
            taint = only_absent(taint) if space == "local" and state.open_branches else taint
            report_use(state, group.threads, group.site(instruction), "computes an address from", taint)
        if narrow:
            addresses = (addresses.astype(np.int64) + instruction.offset) & 0xFFFFFFFF
        displacement = 0 if narrow else instruction.offset
        parts = state.memory.locate(addresses, size, group.threads, space, verb, used, displacement)
        for region, chosen, _ in parts if state.memory.peers else ():
            if isinstance(region, PeerArray):
                threads, site = group.threads[chosen], group.site(instruction)
                blocks = region.blocks(threads)
                state.cluster_barrier.note_access(blocks, threads, verb, site, own_block_only, is_strong)
        return parts

    return locate


def join(parts: list[Part], pieces: list[Values], count: int) -> Values:
    """Merges the values that were read from each part into one array, in the threads' order."""
    if len(parts) == 1:
        return pieces[0]
    joined = np.empty(count, pieces[0].dtype)
    for (_, chosen, _), piece in zip(parts, pieces, strict=True):
        joined[chosen] = piece
    return joined


def is_space(instruction: Instruction) -> PtxStep:
    """Decodes `isspacep`, which tests whether a generic address is in a state space."""
    name = Opcode.parse(instruction.opcode).allow(*SPACES).one_of(SPACES)
    read, write = reader(instruction.sources[0], "s64"), writer(instruction.results[0])

    def step(group: LockstepGroup) -> None:
        state, addresses = group.state, broadcast(read(group), group.threads.size)
        inside = state.memory.is_in_space(addresses, SPACES[name])
        for region, chosen in state.memory.regions_at(addresses) if name != "shared::cluster" else ():
            if isinstance(region, PeerArray):
                threads = group.threads[chosen]
                inside[chosen] &= region.blocks(threads) == state.batch.block_of[threads]
        write(group, inside)
        set_taint(group, instruction.results, taint_of(group, *instruction.sources))

    return step
