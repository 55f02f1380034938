"""Integer arithmetic and bit manipulation.

NumPy's shifts, like PTX's, give 0 or the sign when the distance reaches the width.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ptx.program import Values, bits_of
from .moves import by_halves, pack
from .table import Opcode, Operation, builds, uniform


def _divide(a: Values, b: Values) -> Values:
    """Divides, rounding towards zero. PTX leaves division by zero undefined, and GPUs give all ones."""
    return np.where(b == 0, ~b, (a - np.fmod(a, b)) // b)


_REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
_SIMPLE: dict[str, Callable[..., Values]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "cnot": lambda a: (a == 0).astype(a.dtype),
    "neg": np.negative,
    "abs": np.abs,
    "div": _divide,
    "rem": lambda a, b: np.where(b == 0, ~b, np.fmod(a, b)),
    "sad": lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c,
    "popc": lambda a: np.bitwise_count(a).astype(np.uint32),
    "clz": lambda a: 8 * a.itemsize - _bit_length(a),
    "brev": lambda a: _REVERSED_BYTES[a.byteswap().view(np.uint8)].view(a.dtype),
}


@builds(*_SIMPLE, floats=False)
def _simple(opcode: Opcode) -> Operation:
    return uniform(opcode.allow(), _SIMPLE[opcode.name])


@builds("min", "max", floats=False)
def _min_max(opcode: Opcode) -> Operation:
    if opcode.sources != 2:
        raise opcode.unsupported()
    choose = np.minimum if opcode.allow("relu").name == "min" else np.maximum
    if "relu" not in opcode.modifiers:
        return by_halves(opcode, choose)
    if opcode.type not in ("s32", "s16x2"):
        raise opcode.unsupported()
    return by_halves(opcode, lambda a, b: np.maximum(choose(a, b), 0))


def _bit_length(bits: Values) -> Values:
    for distance in (1, 2, 4, 8, 16, 32):
        bits = bits | (bits >> distance)
    return np.bitwise_count(bits).astype(np.uint32)


def _with_carry(opcode: Opcode, subtracts: bool) -> Callable[..., Any]:
    """Adds or subtracts, with a carry as an optional last source and, for `.cc`, as a second result."""

    def compute(a: Values, b: Values, carry: Values | bool = False) -> Any:
        a, b = bits_of(a), bits_of(b)
        total = a - b - carry if subtracts else a + b + carry
        if "cc" not in opcode.modifiers:
            return total
        return total, (a < b) | ((a == b) & carry) if subtracts else (total < a) | ((total == a) & carry)

    return compute


@builds("add", "sub", "addc", "subc", floats=False)
def _add(opcode: Opcode) -> Operation:
    subtracts = opcode.allow("cc", "sat").only_for(opcode.type).name.startswith("sub")
    plain = np.subtract if subtracts else np.add
    if "sat" in opcode.modifiers:
        opcode.allow("sat").only_for("s32")
        low, high = -(2**31), 2**31 - 1
        return uniform(opcode, lambda a, b: plain(a, b, dtype=np.int64).clip(low, high).astype(np.int32))
    if opcode.type.endswith("x2") or (opcode.sources == 2 and not opcode.modifiers):
        return by_halves(opcode.allow(), plain)
    return Operation((opcode.type, opcode.type, "pred")[: opcode.sources], _with_carry(opcode, subtracts))


def _wide_product(a: Values, b: Values) -> Values:
    return np.multiply(a, b, dtype=f"{a.dtype.kind}{2 * a.itemsize}")


def _high_product(a: Values, b: Values) -> Values:
    if a.itemsize < 8:
        return (_wide_product(a, b) >> (8 * a.itemsize)).astype(a.dtype)
    x, y, low = bits_of(a), bits_of(b), 0xFFFFFFFF
    middle = (x >> 32) * (y & low) + (((x & low) * (y & low)) >> 32)
    other_middle = (x & low) * (y >> 32) + (middle & low)
    high = ((x >> 32) * (y >> 32) + (middle >> 32) + (other_middle >> 32)).view(a.dtype)
    return high - (a < 0) * b - (b < 0) * a


_PRODUCTS: dict[str, Callable[..., Values]] = {"lo": np.multiply, "hi": _high_product, "wide": _wide_product}


@builds("mul", "mad", "madc", floats=False)
def _multiply(opcode: Opcode) -> Operation:
    half = opcode.allow("cc", *_PRODUCTS).one_of(_PRODUCTS)
    product, kind = _PRODUCTS[half], opcode.type
    if opcode.name == "mul":
        return uniform(opcode, product)
    addend = f"{kind[0]}{2 * opcode.bits}" if half == "wide" else kind
    add = _with_carry(opcode, False) if opcode.name == "madc" or "cc" in opcode.modifiers else np.add
    kinds = (kind, kind, addend, "pred")[: opcode.sources]
    return Operation(kinds, lambda a, b, *rest: add(product(a, b), *rest))


@builds("mul24", "mad24", floats=False)
def _multiply_24(opcode: Opcode) -> Operation:
    shift = 16 if opcode.allow("lo", "hi").one_of(("lo", "hi")) == "hi" else 0

    def compute(a: Values, b: Values, addend: Values | int = 0) -> Values:
        return (_wide_product((a << 8) >> 8, (b << 8) >> 8) >> shift).astype(a.dtype) + addend

    return uniform(opcode, compute)


@builds("shl", "shr", floats=False)
def _shift(opcode: Opcode) -> Operation:
    shift, bits = np.left_shift if opcode.allow().name == "shl" else np.right_shift, opcode.bits

    def compute(a: Values, by: Values) -> Values:
        return shift(a, min(by.item(), bits) if by.size == 1 else np.minimum(by, bits).astype(a.dtype))

    return Operation((opcode.type, "u32"), compute)


@builds("shf", floats=False)
def _funnel_shift(opcode: Opcode) -> Operation:
    modifiers = opcode.allow("l", "r", "wrap", "clamp").only_for("b32").modifiers

    def compute(low: Values, high: Values, by: Values) -> Values:
        by = by & 31 if "wrap" in modifiers else np.minimum(by, 32)
        return (pack(low, high) >> (32 - by if "l" in modifiers else by)).astype(np.uint32)

    return uniform(opcode, compute)


@builds("bfind", floats=False)
def _find_highest_bit(opcode: Opcode) -> Operation:
    opcode.allow("shiftamt")

    def compute(a: Values) -> Values:
        length = _bit_length(bits_of(np.where(a < 0, ~a, a)))
        return np.where(length == 0, length - 1, opcode.bits - length) if opcode.modifiers else length - 1

    return uniform(opcode, compute)


@builds("fns", floats=False)
def _find_set_bit(opcode: Opcode) -> Operation:
    opcode.allow().only_for("b32")

    def compute(mask: Values, base: Values, nth: Values) -> Values:
        mask, base, nth = (each.astype(np.int64)[:, None] for each in np.broadcast_arrays(mask, base, nth))
        places = base + np.sign(nth) * np.arange(32)
        is_set = (places >= 0) & (((mask >> places.clip(0, 32)) & 1) == 1)
        is_nth = is_set & (is_set.cumsum(axis=1) == np.maximum(abs(nth), 1))
        return np.where(is_nth, places, -1).max(axis=1).astype(np.uint32)

    return Operation(("b32", "u32", "s32"), compute)


def _low_ones(count: Values, dtype: np.dtype[Any]) -> Values:
    return ~(~dtype.type(0) << count.astype(dtype))


@builds("bfe", floats=False)
def _extract_field(opcode: Opcode) -> Operation:
    opcode.allow()

    def compute(a: Values, start: Values, length: Values) -> Values:
        start, length = (start & 0xFF).astype(a.dtype), (length & 0xFF).astype(a.dtype)
        spare = opcode.bits - np.minimum(length, opcode.bits)
        return ((a >> start) << spare) >> spare

    return Operation((opcode.type, "u32", "u32"), compute)


@builds("bfi", floats=False)
def _insert_field(opcode: Opcode) -> Operation:
    opcode.allow()

    def compute(field: Values, base: Values, start: Values, length: Values) -> Values:
        start = (start & 0xFF).astype(base.dtype)
        mask = _low_ones(length & 0xFF, base.dtype) << start
        return (base & ~mask) | ((field << start) & mask)

    return Operation((opcode.type, opcode.type, "u32", "u32"), compute)


@builds("bmsk", floats=False)
def _bit_mask(opcode: Opcode) -> Operation:
    wraps = "wrap" in opcode.allow("wrap", "clamp").modifiers

    def compute(start: Values, length: Values) -> Values:
        return _low_ones(length & 31 if wraps else length, opcode.dtype) << (start & 31 if wraps else start)

    return uniform(opcode, compute)


@builds("szext", floats=False)
def _extend(opcode: Opcode) -> Operation:
    wraps = "wrap" in opcode.allow("wrap", "clamp").modifiers

    def compute(a: Values, length: Values) -> Values:
        spare = (32 - (length & 31 if wraps else np.minimum(length, 32))).astype(a.dtype)
        return (a << spare) >> spare

    return Operation((opcode.type, "u32"), compute)


@builds("lop3", floats=False)
def _three_way_logic(opcode: Opcode) -> Operation:
    opcode.allow()

    def compute(a: Values, b: Values, c: Values, table: Values) -> Values:
        result = np.zeros(1, a.dtype)
        for row in range(8):
            if (table[0] >> row) & 1:
                result = result | ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c))
        return result

    return uniform(opcode, compute)


@builds("dp4a", "dp2a", floats=False)
def _dot_product(opcode: Opcode) -> Operation:
    """Multiplies each byte (`dp4a`) or half (`dp2a`) of `a` by a byte of `b`, and adds up the products."""
    count, halves = (4, ()) if opcode.name == "dp4a" else (2, ("lo", "hi"))
    if not {"s32", "u32"}.issuperset(opcode.allow(*halves).types):
        raise opcode.unsupported()
    first = 2 if halves and opcode.one_of(halves) == "hi" else 0

    def field(word: Values, index: int, bits: int) -> Values:
        return bits_of((word << (32 - bits * (index + 1))) >> (32 - bits))

    def compute(a: Values, b: Values, total: Values) -> Values:
        return sum((field(a, n, 32 // count) * field(b, first + n, 8) for n in range(count)), total)

    return Operation((*opcode.types, "u32"), compute)
