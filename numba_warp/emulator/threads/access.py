"""Loads, stores, atomics and fences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..instructions.table import Opcode
from ..memory import atomics
from ..memory.address_space import Part
from ..memory.regions import LocalArray
from ..ptx.program import DTYPES, UNSIGNED, Instruction, Register, Values, bits_of, pick, spread
from .registers import CLEAN, LockstepGroup, reader, writer
from .taint import require_clean, set_taint, taint_of

Step = Callable[[LockstepGroup], None]

_SPACES = {
    "global": "global",
    "shared": "shared",
    "shared::cta": "shared",
    "local": "local",
    "const": "const",
}
_ORDERED = {"volatile", "relaxed", "acquire", "release", "acq_rel"}
_SCOPES = {"cta", "gpu", "sys"}
_HINTS = {"weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "v2", "v4", "v8"}
_CACHE_HINTS = {"L1::evict_first", "L1::evict_last", "L1::evict_normal", "L1::no_allocate", "L2::128B"}
_QUALIFIERS = {*_SPACES, *_ORDERED, *_SCOPES, *_HINTS, *_CACHE_HINTS}


def _locator(
    instruction: Instruction, opcode: Opcode, size: int, verb: str, used: range | None = None
) -> Callable[[LockstepGroup], list[Part]]:
    base = instruction.sources[0]
    narrow = isinstance(base, Register) and base.dtype.itemsize == 4
    read_base = reader(base, "u32" if narrow else "s64")
    space = next((_SPACES[word] for word in opcode.modifiers if word in _SPACES), None)
    read_only = "nc" in opcode.modifiers

    def locate(group: LockstepGroup) -> list[Part]:
        addresses = read_base(group)
        # `math.sin` picks its coefficients by its argument, and stays within its table whatever that is.
        if group.state.bad_shuffles and not (read_only and group.state.memory.are_in_tables(addresses)):
            require_clean(group, "computes an address from", base)
        if narrow:
            addresses = (addresses.astype(np.int64) + instruction.offset) & 0xFFFFFFFF
        elif instruction.offset:
            addresses = addresses + instruction.offset
        return group.state.memory.locate(addresses, size, group.threads, space, verb, used)

    return locate


def _join(parts: list[Part], pieces: list[Values], count: int) -> Values:
    if len(parts) == 1:
        return pieces[0]
    joined = np.empty(count, pieces[0].dtype)
    for (_, chosen, _), piece in zip(parts, pieces, strict=True):
        joined[chosen] = piece
    return joined


def _runs(used: list[int], start: int, size: int) -> list[tuple[int, int]]:
    """The fewest aligned (start, size) that cover the `used` ones among some bytes."""
    count = sum(start <= byte < start + size for byte in used)
    if count in (0, size):
        return [(start, size)] if count else []
    return _runs(used, start, size // 2) + _runs(used, start + size // 2, size // 2)


def load(instruction: Instruction) -> Step:
    opcode = Opcode.parse(instruction.opcode).allow(*_QUALIFIERS)
    dtype = DTYPES[opcode.type]
    size, results = dtype.itemsize, instruction.results
    used = [byte for byte in range(size * len(results)) if instruction.used_bytes >> byte & 1]
    locate = _locator(instruction, opcode, size * len(results), "reads", range(used[0], used[-1] + 1))
    elements = [
        (result, writer(result), own, _runs(own, index * size, size))
        for index, result in enumerate(results)
        if (own := [byte for byte in used if byte // size == index])
    ]
    ordered = bool(opcode.modifiers & _ORDERED)
    atomic = ordered or instruction.feeds_cas

    def fetch(group: LockstepGroup, parts: list[Part], skip: int, width: int) -> Values:
        threads, site = group.threads, group.site(instruction)
        pieces = [
            region.load(offsets + skip if skip else offsets, width, threads[chosen], site, atomic)
            for region, chosen, offsets in parts
        ]
        return _join(parts, pieces, threads.size)

    def step(group: LockstepGroup) -> None:
        parts, threads = locate(group), group.threads
        address_taint = taint_of(group, instruction.sources[0])
        if ordered:
            group.state.clocks.last_atomic[threads] = group.state.clocks.tick()
        for result, write, own, runs in elements:
            if len(own) == size:
                bits = fetch(group, parts, own[0], size)
            else:
                bits = np.zeros(1, UNSIGNED[size])
                for skip, width in runs:
                    bits = bits | fetch(group, parts, skip, width).astype(bits.dtype) << 8 * (skip % size)
            write(group, bits.view(dtype))
            if group.state.bad_shuffles:
                taint = np.zeros(threads.size, CLEAN.dtype)
                for region, chosen, offsets in parts:
                    if isinstance(region, LocalArray):
                        taint[chosen] = region.load_taint(offsets, own, threads[chosen])
                set_taint(group, (result,), np.maximum(taint, address_taint))

    return step


def store(instruction: Instruction) -> Step:
    opcode = Opcode.parse(instruction.opcode).allow(*_QUALIFIERS)
    size, operands = DTYPES[opcode.type].itemsize, instruction.sources[1:]
    locate = _locator(instruction, opcode, size * len(operands), "writes")
    readers = [reader(operand, opcode.type) for operand in operands]
    atomic = bool(opcode.modifiers & _ORDERED)

    def step(group: LockstepGroup) -> None:
        site = group.site(instruction)
        for region, chosen, offsets in locate(group):
            threads = group.threads[chosen]
            for element, (operand, read) in enumerate(zip(operands, readers, strict=True)):
                place = offsets + element * size if element else offsets
                if not isinstance(region, LocalArray):
                    require_clean(group, "stores", operand)
                elif group.state.bad_shuffles:
                    region.store_taint(place, size, threads, pick(taint_of(group, operand), chosen))
                region.store(place, pick(bits_of(read(group)), chosen), threads, site, atomic)

    return step


def atomic(instruction: Instruction) -> Step:
    opcode = Opcode.parse(instruction.opcode).allow(*_SPACES, *_ORDERED, *_SCOPES, *atomics.UPDATES, "noftz")
    if opcode.type.endswith("x2") or (opcode.is_float and "add" not in opcode.modifiers):
        raise opcode.lacking()
    dtype = DTYPES[opcode.type]
    locate = _locator(instruction, opcode, dtype.itemsize, "atomically updates")
    readers = [reader(operand, opcode.type) for operand in instruction.sources[1:]]
    write = writer(instruction.results[0] if instruction.results else "_")
    update = atomics.FLOAT_ADD if opcode.is_float else atomics.UPDATES[opcode.one_of(atomics.UPDATES)]

    def step(group: LockstepGroup) -> None:
        require_clean(group, "passes to an atomic", *instruction.sources[1:])
        parts, clocks = locate(group), group.state.clocks
        clocks.last_atomic[group.threads] = clocks.tick()
        pieces = []
        for region, chosen, offsets in parts:
            threads = group.threads[chosen]
            elements, indices = region.for_update(offsets, dtype.itemsize, threads, group.site(instruction))
            operands = [spread(pick(read(group), chosen), threads.size) for read in readers]
            flushes = opcode.type == "f32" and region.space == "global"
            how = atomics.FLUSHING_ADD if flushes else update
            pieces.append(atomics.apply(how, elements.view(dtype), indices, operands))
        write(group, _join(parts, pieces, group.threads.size))
        set_taint(group, instruction.results, CLEAN)

    return step


def fence(instruction: Instruction) -> Step:
    Opcode.parse(instruction.opcode).allow(*_SCOPES, "cluster", "gl", "sc", "acq_rel", "acquire", "release")

    def step(group: LockstepGroup) -> None:
        group.state.clocks.fenced[group.threads] = group.state.clocks.tick()

    return step


def is_space(instruction: Instruction) -> Step:
    space = _SPACES[Opcode.parse(instruction.opcode).allow(*_SPACES).one_of(_SPACES)]
    read, write = reader(instruction.sources[0], "s64"), writer(instruction.results[0])

    def step(group: LockstepGroup) -> None:
        write(group, group.state.memory.is_in_space(read(group), space))
        set_taint(group, instruction.results, taint_of(group, *instruction.sources))

    return step
