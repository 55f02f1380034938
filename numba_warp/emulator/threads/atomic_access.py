"""Atomics and fences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..faults import Fault
from ..geometry import Scope
from ..instructions.table import Opcode
from ..memory import atomics
from ..ptx.program import DTYPES, Instruction, Values, bits_of, broadcast, pick
from .addressing import SCOPES, SPACES, STRONG, Ordering, join, locator
from .registers import LockstepGroup, PtxStep, Reader, reader
from .taint import clean_step, require_clean


def atomic(instruction: Instruction) -> PtxStep:
    opcode = Opcode.parse(instruction.opcode)
    opcode.allow(*SPACES, *STRONG, *SCOPES, *atomics.UPDATES, "noftz", "v2", "v4")
    is_vector = bool(opcode.modifiers & {"v2", "v4"})
    if opcode.type.endswith("x2") or (opcode.is_float and "add" not in opcode.modifiers):
        raise opcode.unsupported()
    if is_vector and opcode.name != "red":
        raise opcode.unsupported()
    readers = [reader(operand, opcode.type) for operand in instruction.sources[1:]]
    update = atomics.FLOAT_ADD if opcode.is_float else atomics.UPDATES[opcode.one_of(atomics.UPDATES)]
    ordering = Ordering.of(opcode, is_strong=True)
    if is_vector:
        return _vector_step(instruction, opcode, update, ordering, readers)
    apply = updater(instruction, opcode, update, ordering)
    return clean_step(instruction, lambda group: apply(group, [read(group) for read in readers]))


def _vector_step(
    instruction: Instruction,
    opcode: Opcode,
    update: atomics.Update,
    ordering: Ordering,
    readers: list[Reader],
) -> PtxStep:
    """A vector is aligned as a whole, but each of its elements is a separate atomic update."""
    size = opcode.dtype.itemsize
    check_whole = locator(instruction, opcode, size * len(readers), "atomically updates")
    elements = [updater(instruction, opcode, update, ordering, size * i) for i in range(len(readers))]

    def step(group: LockstepGroup) -> None:
        check_whole(group)
        for apply, read in zip(elements, readers, strict=True):
            apply(group, [read(group)])

    return step


def updater(
    instruction: Instruction, opcode: Opcode, update: atomics.Update, ordering: Ordering, skip: int = 0
) -> Callable[[LockstepGroup, list[Values]], Values]:
    """Returns a function that updates memory atomically, and returns the old value that each thread read.

    The updated element lies `skip` bytes past the instruction's address.
    """
    dtype = DTYPES[opcode.type]
    size, reads = dtype.itemsize, opcode.name == "atom"
    locate = locator(instruction, opcode, size, "atomically updates")
    # The order of these integer updates shows only in the values that the threads find.
    is_unordered = opcode.name in ("atom", "red") and not instruction.results and not opcode.is_float
    ufunc = next((each for name, each in atomics.REDUCTIONS.items() if update is atomics.UPDATES[name]), None)

    def apply(group: LockstepGroup, operands: list[Values]) -> Values:
        require_clean(group, instruction, "passes to an atomic", *instruction.sources[1:])
        state, site, parts, pieces = group.state, group.site(instruction), locate(group), []
        if ordering.releases:
            state.clocks.release(group.threads, ordering.scope)
        if opcode.name != "mbarrier":  # Arriving at an mbarrier is not a poll.
            state.clocks.last_atomic[group.threads] = state.clocks.tick()
        for region, chosen, offsets in parts:
            threads = group.threads[chosen]
            order = state.random.permutation(threads.size) if state.random else slice(None)
            threads, offsets = threads[order], pick(offsets + skip if skip else offsets, order)
            marks = region.load_marks(offsets, size, threads)
            if marks is not None and update is not atomics.UPDATES["exch"]:
                name = region.name_at(offsets.item(marks.argmax()))
                problem = f"atomically updates an element of {name} that nothing wrote."
                state.report(Fault(threads[marks.argmax()], problem, site=site))
            elements, indices = region.for_update(offsets, size, threads, site, ordering.scope)
            if marks is not None:
                region.store_marks(offsets, size, threads, 0)
            ordering.exchange(state, region, offsets, threads, reads, writes=True)
            own = [broadcast(pick(pick(operand, chosen), order), threads.size) for operand in operands]
            how = atomics.FLUSHING_ADD if opcode.type == "f32" and region.space == "global" else update
            pieces.append(np.empty(threads.size, dtype))
            if is_unordered and ufunc and not state.memory_is_unchanged:
                ufunc.at(elements.view(dtype), indices, *own)
                continue
            pieces[-1][order] = atomics.apply(how, elements.view(dtype), indices, own)
            if state.memory_is_unchanged and np.count_nonzero(
                bits_of(pieces[-1])[order] != elements[indices]
            ):
                state.memory_is_unchanged = False
        return join(parts, pieces, group.threads.size)

    return apply


def fence(instruction: Instruction) -> PtxStep:
    opcode = Opcode.parse(instruction.opcode)
    words = opcode.allow(*SCOPES, "gl", "sc", "acq_rel", "acquire", "release", "mbarrier_init").modifiers
    scope = Scope.GRID if "gl" in words else SCOPES[opcode.one_of(SCOPES)]

    def step(group: LockstepGroup) -> None:
        if "release" not in words:
            group.state.clocks.handoffs.acquire(group.threads, scope)
        if "acquire" not in words:
            group.state.clocks.release(group.threads, scope)

    return step
