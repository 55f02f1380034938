"""Decodes loads and stores, which also feed the race detectors and move taint to and from memory."""

from __future__ import annotations

import itertools

import numpy as np

from ..faults import Site
from ..geometry import Scope
from ..instructions.table import Opcode
from ..memory.address_space import Part
from ..memory.regions import LocalArray, Region
from ..ptx.program import DTYPES, UNSIGNED, Instruction, Values, bits_of, pick
from .addressing import SCOPES, SPACES, STRONG, Ordering, join, locator
from .frames import CLEAN
from .registers import LockstepGroup, PtxStep, reader, writer
from .state import BatchState
from .taint import COMPUTED, as_marks, computed_from, of_marks, only_absent, report_use, set_taint, taint_of

_HINTS = {"weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "v2", "v4", "v8"}
_CACHE_HINTS = {"L1::evict_first", "L1::evict_last", "L1::evict_normal", "L1::no_allocate", "L2::128B"}
_QUALIFIERS = {*SPACES, *STRONG, *SCOPES, *_HINTS, *_CACHE_HINTS}


def _chunks(used: list[int], start: int, size: int) -> list[tuple[int, int]]:
    """Covers the `used` bytes of a range with the fewest aligned chunks, and returns each (start, size)."""
    count = sum(start <= byte < start + size for byte in used)
    if count in (0, size):
        return [(start, size)] if count else []
    return _chunks(used, start, size // 2) + _chunks(used, start + size // 2, size // 2)


def load(instruction: Instruction) -> PtxStep:
    opcode = Opcode.parse(instruction.opcode).allow(*_QUALIFIERS)
    dtype = DTYPES[opcode.type]
    size, results = dtype.itemsize, instruction.results
    used = [byte for byte in range(size * len(results)) if (instruction.used_bytes >> byte) & 1]
    locate = locator(instruction, opcode, size * len(results), "reads", range(used[0], used[-1] + 1))
    elements = [
        (result, writer(result), own, _chunks(own, index * size, size))
        for index, result in enumerate(results)
        if (own := [byte for byte in used if byte // size == index])
    ]
    used_chunks = _chunks(used, 0, size * len(results))
    ordering = Ordering.of(opcode)
    scope = Scope.GRID if instruction.feeds_cas and not ordering.scope else ordering.scope
    is_simple = len(results) == 1 and len(used) == size and not ordering.scope
    write_first = writer(results[0])

    def fetch(group: LockstepGroup, parts: list[Part], skip: int, width: int) -> tuple[Values, Values | None]:
        """Loads `width` bytes from `skip` bytes past the address. Also returns their marks, or None."""
        site, count, pieces, marks = group.site(instruction), group.threads.size, [], []
        for region, chosen, offsets in parts:
            threads, offsets = group.threads[chosen], offsets + skip if skip else offsets
            pieces.append(region.load(offsets, width, threads, site, scope))
            marks.append(region.load_marks(offsets, width, threads))
            if ordering.scope:
                ordering.exchange(group.state, region, offsets, threads, reads=True, writes=False)
        if all(each is None for each in marks):
            return join(parts, pieces, count), None
        written = np.zeros(1, UNSIGNED[width])
        return join(parts, pieces, count), join(parts, [written if m is None else m for m in marks], count)

    def fetch_chunks(
        group: LockstepGroup, parts: list[Part], chunks: list[tuple[int, int]]
    ) -> tuple[Values, Values | None]:
        """Loads the used bytes of one element, and leaves its other bytes zero."""
        if chunks[0][1] == size:
            return fetch(group, parts, *chunks[0])
        bits = marks = np.zeros(1, UNSIGNED[size])
        for skip, width in chunks:
            some_bits, some_marks = fetch(group, parts, skip, width)
            bits = bits | (some_bits.astype(bits.dtype) << (8 * (skip % size)))
            if some_marks is not None:
                marks = marks | (some_marks.astype(bits.dtype) << (8 * (skip % size)))
        return bits, marks if marks.any() else None

    def simple_step(group: LockstepGroup, region: Region, offsets: Values, site: Site) -> bool:
        """Handles the usual load, which reads one whole element of one array, with no taint in the batch."""
        threads = group.threads
        region.note_read(offsets, size, threads, site, scope)
        write_first(group, region.load(offsets, size, threads, site, scope).view(dtype))
        if (marks := region.load_marks(offsets, size, threads)) is not None:
            set_taint(group, results, of_marks(group.state, site, marks))
        return marks is not None

    def step(group: LockstepGroup) -> bool:
        state, site, parts, threads = group.state, group.site(instruction), locate(group), group.threads
        was_tracing = bool(state.origins)
        if is_simple and len(parts) == 1 and not was_tracing:
            return simple_step(group, parts[0][0], parts[0][2], site)
        address_taint = computed_from(taint_of(group, instruction.sources[0]))
        if ordering.scope:
            state.clocks.last_atomic[threads] = state.clocks.tick()
        for (region, chosen, offsets), (skip, width) in itertools.product(parts, used_chunks):
            region.note_read(offsets + skip if skip else offsets, width, threads[chosen], site, scope)
        for result, write, own, chunks in elements:
            bits, marks = fetch_chunks(group, parts, chunks)
            write(group, bits.view(dtype))
            taint = CLEAN if marks is None else of_marks(state, site, marks)
            if state.origins:
                for other in (address_taint, _spilled_taint(parts, own, threads)):
                    taint = taint if other is CLEAN else np.maximum(taint, other)
                set_taint(group, (result,), taint)
        return bool(state.origins) and not was_tracing

    return step


def _spilled_taint(parts: list[Part], used: list[int], threads: Values) -> Values:
    """Returns the taint of loaded bytes. Only a local array can hold an absent lane's value."""
    taint = CLEAN
    for region, chosen, offsets in parts:
        if isinstance(region, LocalArray) and region.taints is not None:
            taint = np.zeros(threads.size, CLEAN.dtype) if taint is CLEAN else taint
            taint[chosen] = region.load_taint(offsets, used, threads[chosen])
    return taint


def store(instruction: Instruction) -> PtxStep:
    opcode = Opcode.parse(instruction.opcode).allow(*_QUALIFIERS)
    size, operands = DTYPES[opcode.type].itemsize, instruction.sources[1:]
    locate = locator(instruction, opcode, size * len(operands), "writes")
    readers = [reader(operand, opcode.type) for operand in operands]
    ordering = Ordering.of(opcode)

    def step(group: LockstepGroup) -> None:
        state, site, parts = group.state, group.site(instruction), locate(group)
        if ordering.releases:
            state.clocks.release(group.threads, ordering.scope)
        if ordering.scope:
            state.clocks.last_strong_store[group.threads] = state.clocks.tick()
        for region, chosen, offsets in parts:
            threads = group.threads[chosen]
            vector = [pick(bits_of(read(group)), chosen) for read in readers]
            if state.origins and not isinstance(region, LocalArray):
                taint = only_absent(pick(taint_of(group, *operands), chosen))
                report_use(state, threads, site, "stores", taint)
            region.store(offsets, vector, threads, site, ordering.scope)
            if not (state.origins or ordering.scope or region.marks is not None):
                continue
            for element, operand in enumerate(operands):
                place = offsets + element * size if element else offsets
                taint = pick(taint_of(group, operand), chosen)
                _store_taint(state, site, region, place, size, threads, taint)
                if ordering.scope:
                    ordering.exchange(state, region, place, threads, reads=False, writes=True)

    return step


def _store_taint(
    state: BatchState, site: Site, region: Region, offsets: Values, size: int, threads: Values, taint: Values
) -> None:
    """Records the taint of stored values. Storing computed garbage in global memory is a finding."""
    if isinstance(region, LocalArray):
        region.store_taint(offsets, size, threads, taint if taint is CLEAN else only_absent(taint))
    elif taint is not CLEAN and region.space == "global":
        is_result = (taint >= COMPUTED) & ((taint & ((1 << size) - 1)) != 0)
        report_use(state, threads, site, "stores", taint * is_result)
        taint = taint * ~is_result
    region.store_marks(offsets, size, threads, as_marks(taint, size))
