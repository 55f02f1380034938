"""Integer instructions, modelled with Python's unbounded integers."""

import itertools
import operator
import struct

from .harness import Form, width

INTEGERS = ("s16", "u16", "s32", "u32", "s64", "u64")
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def _truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _arithmetic(kind):
    bits, two, three = width(kind), f"{kind} {kind}", f"{kind} {kind} {kind}"
    binary = {"add": operator.add, "sub": operator.sub, "mul.lo": operator.mul, "min": min, "max": max}
    binary["mul.hi"] = lambda a, b: a * b >> bits
    for name, model in binary.items():
        yield Form(f"{name}.{kind}", kind, two, model)
    # Division by zero is left open, so a zero divisor becomes 1.
    nonzero = f".reg .pred zero; setp.eq.{kind} zero, s1, 0; @zero mov.{kind} s1, 1;"
    division = {"div": _truncated, "rem": lambda a, b: a - b * _truncated(a, b)}
    for name, model in division.items():
        text = f"{nonzero} {name}.{kind} d0, s0, s1;"
        yield Form(f"{name}.{kind}", kind, two, lambda a, b, model=model: model(a, b or 1), text)
    yield Form(f"mad.lo.{kind}", kind, three, lambda a, b, c: a * b + c)
    yield Form(f"mad.hi.{kind}", kind, three, lambda a, b, c: (a * b >> bits) + c)
    yield Form(f"sad.{kind}", kind, three, lambda a, b, c: abs(a - b) + c)
    if bits < 64:
        wide = f"{kind[0]}{2 * bits}"
        yield Form(f"mul.wide.{kind}", wide, two, operator.mul)
        yield Form(f"mad.wide.{kind}", wide, f"{two} {wide}", lambda a, b, c: a * b + c)
    if kind[0] == "s":
        yield Form(f"neg.{kind}", kind, kind, operator.neg)
        yield Form(f"abs.{kind}", kind, kind, abs)


def _carries(kind):
    bits = width(kind)
    for name, sign in (("add", 1), ("sub", -1)):
        text = f"{name}.cc.{kind} d0, s0, s1; {name}c.cc.{kind} d1, s2, s3; {name}c.{kind} d2, 0, 0;"

        def model(a, b, c, d, sign=sign):
            total = (c << bits | a) + sign * (d << bits | b)
            return total, total >> bits, total >> 2 * bits

        yield Form(f"{name}c.cc.{kind}", f"{kind} " * 3, f"{kind} " * 4, model, text)
    text = f"mad.lo.cc.{kind} d0, s0, s1, s2; madc.hi.cc.{kind} d1, s0, s1, s3; addc.{kind} d2, 0, 0;"

    def multiply_add(a, b, c, d):
        return [a * b + (d << bits | c) >> shift for shift in (0, bits, 2 * bits)]

    yield Form(f"madc.hi.cc.{kind}", f"{kind} " * 3, f"{kind} " * 4, multiply_add, text)


def _low_24(value, signed):
    value %= 2**24
    return value - 2**24 if signed and value >= 2**23 else value


def _short_products(kind):
    signed = kind[0] == "s"

    def product(a, b):
        return _low_24(a, signed) * _low_24(b, signed)

    def dot(a, b, c):
        def byte(word, index):
            return int.from_bytes([word >> 8 * index & 0xFF], "little", signed=signed)

        return c + sum(byte(a, index) * byte(b, index) for index in range(4))

    yield Form(f"mul24.lo.{kind}", kind, f"{kind} " * 2, product)
    yield Form(f"mul24.hi.{kind}", kind, f"{kind} " * 2, lambda a, b: product(a, b) >> 16)
    yield Form(f"mad24.lo.{kind}", kind, f"{kind} " * 3, lambda a, b, c: product(a, b) + c)
    yield Form(f"dp4a.{kind}.{kind}", kind, f"{kind} " * 3, dot)


def _pairs():
    models = {"add": operator.add, "min": min, "max": max}
    clamped = {"min.relu": lambda a, b: max(min(a, b), 0), "max.relu": lambda a, b: max(a, b, 0)}
    for kind, known in (("u16x2", models), ("s16x2", models | clamped)):
        for name, model in known.items():
            yield Form(f"{name}.{kind}", kind, f"{kind} {kind}", lambda a, b, f=model: [*map(f, a, b)])


def arithmetic():
    for kind in INTEGERS:
        yield from _arithmetic(kind)
    for kind in ("u32", "u64"):
        yield from _carries(kind)
    for kind in ("s32", "u32"):
        yield from _short_products(kind)
    yield from _pairs()
    for first, second in itertools.product(("s32", "u32"), repeat=2):
        for half, start in (("lo", 0), ("hi", 2)):

            def dot(a, b, c, start=start, first=first, second=second):
                halves = struct.unpack("<2h" if first == "s32" else "<2H", a.to_bytes(4, "little"))
                octets = struct.unpack("4b" if second == "s32" else "4B", b.to_bytes(4, "little"))
                return c + halves[0] * octets[start] + halves[1] * octets[start + 1]

            yield Form(f"dp2a.{half}.{first}.{second}", "b32", "b32 b32 b32", dot)
    yield Form("max.relu.s32", "s32", "s32 s32", lambda a, b: max(a, b, 0))
    yield Form("min.relu.s32", "s32", "s32 s32", lambda a, b: max(min(a, b), 0))
    yield Form("add.sat.s32", "s32", "s32 s32", lambda a, b: saturated(a + b, "s32"))
    yield Form("sub.sat.s32", "s32", "s32 s32", lambda a, b: saturated(a - b, "s32"))


def saturated(value, kind):
    low = -(2 ** (width(kind) - 1)) if kind[0] == "s" else 0
    return min(max(value, low), low + 2 ** width(kind) - 1)


def _fields(kind):
    bits = width(kind)

    def extract(a, start, length):
        sign = a >> min(start + length - 1, bits - 1) & 1 if kind[0] == "s" and length else 0
        picked = (a >> start + i & 1 if i < length and start + i < bits else sign for i in range(bits))
        return sum(bit << i for i, bit in enumerate(picked))

    def highest(a):
        return (~a if a < 0 else a).bit_length() - 1

    yield Form(f"bfe.{kind}", kind, f"{kind} count count", extract)
    yield Form(f"bfind.{kind}", "u32", kind, highest)
    yield Form(
        f"bfind.shiftamt.{kind}", "u32", kind, lambda a: -1 if highest(a) < 0 else bits - 1 - highest(a)
    )


def _counts(kind):
    bits = width(kind)

    def insert(field, base, start, length):
        mask = 2**length - 1 << start
        return base & ~mask | field << start & mask

    yield Form(f"popc.{kind}", "u32", kind, int.bit_count)
    yield Form(f"clz.{kind}", "u32", kind, lambda a: bits - a.bit_length())
    yield Form(f"brev.{kind}", kind, kind, lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    yield Form(f"bfi.{kind}", kind, f"{kind} {kind} count count", insert)


def _permute(low, high, selectors):
    pool, picked = (high << 32 | low).to_bytes(8, "little"), []
    for selector in (selectors >> shift & 15 for shift in (0, 4, 8, 12)):
        byte = pool[selector % 8]
        picked.append(byte if selector < 8 else 255 * (byte >> 7))
    return int.from_bytes(picked, "little")


def _permutations():
    """For each mode, the source of byte `i` of the result, when the selector is `n`."""
    modes = {
        "f4e": lambda n, i: n + i,
        "b4e": lambda n, i: (n - i) % 8,
        "rc8": lambda n, i: n,
        "ecl": max,
        "ecr": min,
        "rc16": lambda n, i: n % 2 * 2 + i % 2,
    }
    for mode, source in modes.items():

        def model(low, high, selector, source=source):
            return _permute(low, high, sum(source(selector % 4, i) << 4 * i for i in range(4)))

        yield Form(f"prmt.b32.{mode}", "b32", "b32 b32 b32", model)


def _nth_set_bit(mask, base, offset):
    base, offset = base % 32, offset - 12
    searched = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [place for place in searched if mask >> place & 1]
    return (found + [-1] * 64)[max(abs(offset), 1) - 1]


def _limited_shifts(mode, limit):
    def extend(a, length):
        low = a % 2 ** limit(length)
        return low - 2 ** limit(length) if limit(length) and low >> limit(length) - 1 else low

    three = "b32 b32 count"
    yield Form(f"shf.l.{mode}.b32", "b32", three, lambda a, b, n: (b << 32 | a) << limit(n) >> 32)
    yield Form(f"shf.r.{mode}.b32", "b32", three, lambda a, b, n: (b << 32 | a) >> limit(n))
    yield Form(f"bmsk.{mode}.b32", "b32", "count count", lambda a, n: 2 ** limit(n) - 1 << limit(a))
    yield Form(f"szext.{mode}.s32", "s32", "s32 count", extend)
    yield Form(f"szext.{mode}.u32", "u32", "u32 count", lambda a, n: a % 2 ** limit(n))


def bits():
    for kind in ("pred", "b16", "b32", "b64"):
        for name in ("and", "or", "xor"):
            yield Form(f"{name}.{kind}", kind, f"{kind} {kind}", getattr(operator, f"__{name}__"))
        yield Form(f"not.{kind}", kind, kind, operator.not_ if kind == "pred" else operator.invert)
    for kind in ("b16", "b32", "b64"):
        yield Form(f"cnot.{kind}", kind, kind, operator.not_)
        yield Form(f"shl.{kind}", kind, f"{kind} count", operator.lshift)
        yield Form(f"selp.{kind}", kind, f"{kind} {kind} pred", lambda a, b, first: a if first else b)
    for kind in INTEGERS:
        yield Form(f"shr.{kind}", kind, f"{kind} count", operator.rshift)
    yield Form("shr.s32", "s32", "s32 u32", lambda a, n: a >> min(n, 32))
    for kind in INTEGERS[2:]:
        yield from _fields(kind)
    for kind in ("b32", "b64"):
        yield from _counts(kind)
    yield from _limited_shifts("wrap", lambda n: n % 32)
    yield from _limited_shifts("clamp", lambda n: min(n, 32))
    yield Form("prmt.b32", "b32", "b32 b32 b32", _permute)
    yield from _permutations()
    text = "and.b32 s1, s1, 31; and.b32 s2, s2, 31; sub.s32 s2, s2, 12; fns.b32 d0, s0, s1, s2;"
    yield Form("fns.b32", "b32", "b32 count count", lambda a, b, n: _nth_set_bit(a, b, n % 32), text)
    for kind, sign in (("b32", "s32"), ("b64", "f32")):
        yield Form(f"slct.{kind}.{sign}", kind, f"{kind} {kind} {sign}", lambda a, b, c: a if c >= 0 else b)
    yield Form("slct.ftz.b16.f32", "b16", "b16 b16 f32", lambda a, b, c: a if c > -(2.0**-126) else b)
    yield Form(
        "lop3.b32", "b32", "b32 b32 b32", lambda a, b, c: a & b | ~a & c, "lop3.b32 d0, s0, s1, s2, 0xCA;"
    )
    yield Form("mov.b64 (pack)", "b64", "b32 b32", lambda a, b: b << 32 | a, "mov.b64 d0, {s0, s1};")
    unpack = "mov.b64 {d0, d1, d2, d3}, s0;"
    yield Form("mov.b64 (unpack)", "b16 " * 4, "b64", lambda a: [a >> 16 * i for i in range(4)], unpack)


def _against(relation, combine):
    return lambda a, b, c: (combine(relation(a, b), c), combine(not relation(a, b), c))


def comparisons():
    for kind in INTEGERS:
        for name, relation in RELATIONS.items():
            yield Form(f"setp.{name}.{kind}", "pred", f"{kind} {kind}", relation)
    for name, same in {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.items():
        yield Form(f"setp.{name}.u32", "pred", "u32 u32", RELATIONS[same])
    for name in ("and", "or", "xor"):
        model = _against(operator.lt, getattr(operator, f"__{name}__"))
        yield Form(f"setp.lt.{name}.s32", "pred pred", "s32 s32 pred", model)
    yield Form("set.lt.u32.s64", "u32", "s64 s64", lambda a, b: -(a < b))
    yield Form("set.ge.f32.u16", "f32", "u16 u16", lambda a, b: float(a >= b))


def conversions():
    for field in (f"{sign}{bits}" for sign in "su" for bits in (2, 4, 8, 16)):

        def packed(a, b, above=0, field=field):
            size = 2 ** width(field)
            return (above * size + saturated(a, field) % size) * size + saturated(b, field) % size

        third = "" if width(field) == 16 else "b32"
        yield Form(f"cvt.pack.sat.{field}.s32.{third}".rstrip("."), "b32", f"s32 s32 {third}", packed)
    kinds = ("s8", "u8", *INTEGERS)
    for to in kinds:
        for source in kinds:
            yield Form(f"cvt.{to}.{source}", to, source, int)
            if any(
                saturated(saturated(end, source), to) != saturated(end, source) for end in (-(2**64), 2**64)
            ):
                yield Form(f"cvt.sat.{to}.{source}", to, source, lambda a, to=to: saturated(a, to))
