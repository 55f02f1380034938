"""Instructions that move bits without changing them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..ptx.program import DTYPES, UNSIGNED, Values, bits_of, select
from .rounding import flush
from .table import Opcode, Operation, builds, uniform


def unchanged(value: Values, *ignored: Values) -> Values:
    return value


def pack(*parts: Values) -> Values:
    """Joins equally wide values, the first in the lowest bits."""
    size = parts[0].itemsize
    dtype = UNSIGNED[size * len(parts)]
    packed = bits_of(parts[0]).astype(dtype)
    for index, part in enumerate(parts[1:], 1):
        packed = packed | (bits_of(part).astype(dtype) << (8 * size * index))
    return packed


def unpack(packed: Values, count: int) -> Sequence[Values]:
    size = packed.itemsize // count
    return [(packed >> (8 * size * index)).astype(UNSIGNED[size]) for index in range(count)]


def by_halves(opcode: Opcode, compute: Callable[..., Values]) -> Operation:
    """Like `uniform`, but for a packed type such as f16x2 it applies `compute` to each half of the word."""
    if not opcode.type.endswith("x2"):
        return uniform(opcode, compute)
    dtype = DTYPES[opcode.type.removesuffix("x2")]

    def paired(*words: Values) -> Values:
        halves = zip(*(unpack(word, 2) for word in words), strict=True)
        return pack(*(compute(*(operand.view(dtype) for operand in half)) for half in halves))

    return uniform(opcode, paired)


@builds("mov")
def _move(opcode: Opcode) -> Operation:
    opcode.allow()
    if opcode.sources > 1:
        return Operation((f"b{opcode.bits // opcode.sources}",) * opcode.sources, pack)
    if opcode.results > 1:
        return uniform(opcode, lambda packed: unpack(packed, opcode.results))
    return uniform(opcode, unchanged)


@builds("cvta")
def _convert_address(opcode: Opcode) -> Operation:
    """`cvta` is a plain move, because an emulated address is the same in every state space."""
    opcode.allow("to", "global", "shared", "shared::cta", "shared::cluster", "local", "const")
    return uniform(opcode, unchanged)


@builds("selp")
def _select(opcode: Opcode) -> Operation:
    opcode.allow()
    return Operation((opcode.type, opcode.type, "pred"), lambda a, b, condition: select(condition, a, b))


@builds("slct")
def _select_by_sign(opcode: Opcode) -> Operation:
    kind, sign_kind = opcode.allow("ftz").types
    tidy = flush if opcode.modifiers else np.asarray
    return Operation((kind, kind, sign_kind), lambda a, b, sign: np.where(tidy(sign) >= 0, a, b))


@builds("getparam")
def _read_parameter(opcode: Opcode) -> Operation:
    bits, dtype = UNSIGNED[opcode.dtype.itemsize], opcode.dtype
    if dtype.itemsize == 8:
        return Operation((opcode.type, "u64"), unchanged)
    return Operation(("u64", "u64"), lambda word, shift: (word >> shift).astype(bits).view(dtype))


@builds("setparam")
def _write_parameter(opcode: Opcode) -> Operation:
    field = np.uint64(2**opcode.bits - 1)

    def insert(word: Values, value: Values, shift: Values) -> Values:
        return (word & ~(field << shift)) | (bits_of(value).astype(np.uint64) << shift)

    return Operation(("u64", opcode.type, "u64"), insert)


# For each mode of `prmt`, the selectors that the two lowest bits of its last operand stand for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@builds("prmt")
def _permute(opcode: Opcode) -> Operation:
    mode = opcode.allow(*_PERMUTATIONS).only_for("b32").one_of(_PERMUTATIONS, default="")

    def permute(low: Values, high: Values, selectors: Values) -> Values:
        if mode:
            selectors = np.array(_PERMUTATIONS[mode], np.uint32)[selectors & 3]
        pool, chosen = pack(low, high), []
        for position in range(4):
            selector = selectors >> (4 * position)
            byte = (pool >> ((selector & 7) * 8)).astype(np.int8)
            chosen.append(np.where(selector & 8, byte >> 7, byte))
        return pack(*chosen)

    return uniform(opcode, permute)
