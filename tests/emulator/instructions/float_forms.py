"""Floating-point instructions. The bounds of the approximate ones are those of the PTX manual."""

import functools
import itertools
import math
import operator

import numpy as np

from . import exact
from .exact import FORMATS, TO_WHOLE
from .harness import Form, width
from .integer_forms import INTEGERS, RELATIONS, saturated

HALVES = ("f16", "bf16")
#: The number of sources, and the exact result from them and the rounding mode.
_EXACT = {
    "add": (2, exact.total),
    "sub": (2, lambda a, b, mode: exact.total(a, -b, mode)),
    "mul": (2, lambda a, b, mode: exact.product(a, b)),
    "fma": (3, lambda a, b, c, mode: exact.total(exact.product(a, b), c, mode)),
    "div": (2, lambda a, b, mode: exact.quotient(a, b)),
    "rcp": (1, lambda a, mode: exact.quotient(1.0, a)),
    "sqrt": (1, lambda a, mode: exact.square_root(a)),
}


def _clamped(value, extra):
    if "sat" in extra:
        return min(value, 1.0) if value > 0 else 0.0
    return 0.0 if "relu" in extra and value <= 0 else value


def _form(name, extra, kind, count, model, **options):
    """Adds flushing, clamping and pairs to the model of an operation on one format."""
    flush = FORMATS[kind.removesuffix("x2")].flush if "ftz" in extra else float

    def single(*values):
        return _clamped(flush(model(*map(flush, values))), extra)

    def paired(*pairs):
        return [single(*values) for values in zip(*pairs, strict=True)]

    return Form(
        f"{name}{extra}.{kind}", kind, f"{kind} " * count, paired if "x2" in kind else single, **options
    )


def _rounded(name, mode, kind, extra=""):
    (count, compute), target = _EXACT[name], FORMATS[kind.removesuffix("x2")]

    def model(*values):
        result = compute(*values, mode)
        rounded = target.round(result, mode)
        # Flushing goes by the result as rounded with every bit of precision, which doubling restores.
        is_tiny = "ftz" in extra and abs(target.round(2 * result, mode)) < 2 * target.tiny
        return math.copysign(0.0, rounded) if is_tiny else rounded

    return _form(f"{name}.{mode}", extra, kind, count, model, nan_bits=kind != "f64")


def rounded(kind):
    for name in _EXACT:
        for mode in TO_WHOLE:
            yield _rounded(name, mode, kind)
        if kind == "f32":
            yield _rounded(name, "rn", kind, ".ftz")
    if kind == "f32":
        yield _rounded("add", "rn", kind, ".sat")
        yield _rounded("fma", "rz", kind, ".ftz.sat")


def halves():
    for kind in (*HALVES, "f16x2", "bf16x2"):
        for name in ("add", "sub", "mul", "fma"):
            yield _rounded(name, "rn", kind)
        yield _rounded("fma", "rn", kind, ".relu")
    yield _rounded("add", "rn", "f16", ".ftz")
    yield _rounded("mul", "rn", "f16x2", ".sat")


def mixed_precision():
    for name in ("add", "sub", "mul", "fma"):
        yield _rounded(name, "rn", "f32x2")
        yield _rounded(name, "rz", "f32x2", ".ftz")
    for half in HALVES:
        for name, sources in {"add": half, "sub": half, "fma": f"{half} {half}"}.items():
            for mode, extra in [*((mode, "") for mode in TO_WHOLE), ("rn", ".sat")]:
                single = _rounded(name, mode, "f32", extra)
                yield Form(f"{single.opcode}.{half}", "f32", f"{sources} f32", single.model)


def extreme(pick, propagates, *values):
    numbers = [value for value in values if value == value]
    if not numbers or (propagates and len(numbers) < len(values)):
        return math.nan
    return pick(numbers, key=lambda value: (value, not exact.is_negative(value)))


def signs_and_extremes():
    for kind in (*HALVES, "f16x2", "bf16x2", "f32", "f64"):
        yield _form("neg", "", kind, 1, operator.neg)
        yield _form("abs", "", kind, 1, abs)
        for pick in (min, max):
            for extra in {"f64": [""], "f32": ["", ".NaN", ".ftz"]}.get(kind, ["", ".NaN"]):
                model = functools.partial(extreme, pick, extra == ".NaN")
                yield _form(pick.__name__, extra, kind, 2, model, nan_bits=kind != "f64")
    for kind, pick, extra in itertools.product((*HALVES, "f16x2", "f32"), (min, max), ("", ".NaN")):

        def xorsign(a, b, pick=pick, extra=extra):
            sign = -1 if exact.is_negative(a) != exact.is_negative(b) else 1
            return math.copysign(extreme(pick, bool(extra), abs(a), abs(b)), sign)

        yield _form(pick.__name__, f"{extra}.xorsign.abs", kind, 2, xorsign)
    yield _form("abs", ".ftz", "f32", 1, abs)
    for kind in ("f32", "f64"):
        bits = f"b{width(kind)}"
        yield Form(f"copysign.{kind}", kind, f"{kind} {kind}", lambda a, b: math.copysign(b, a))
        yield Form(f"selp.{kind}", bits, f"{bits} {bits} pred", lambda a, b, first: a if first else b)


def _unordered(a, b):
    return math.isnan(a) or math.isnan(b)


def comparisons():
    tests = {"num": lambda a, b: not _unordered(a, b), "nan": _unordered}
    for name, relation in RELATIONS.items():
        tests[name] = lambda a, b, relation=relation: not _unordered(a, b) and relation(a, b)
        tests[f"{name}u"] = lambda a, b, relation=relation: _unordered(a, b) or relation(a, b)
    for kind in (*HALVES, "f32", "f64"):
        for name, model in tests.items():
            yield Form(f"setp.{name}.{kind}", "pred", f"{kind} {kind}", model)
    flush = FORMATS["f32"].flush
    yield Form("setp.lt.ftz.f32", "pred", "f32 f32", lambda a, b: flush(a) < flush(b))
    yield Form("setp.lt.f16x2", "pred pred", "f16x2 f16x2", lambda a, b: (a[0] < b[0], a[1] < b[1]))
    yield Form("set.eq.f16.f16", "f16", "f16 f16", lambda a, b: float(a == b))
    yield Form("set.gt.u32.f32", "u32", "f32 f32", lambda a, b: -(a > b))
    yield Form(
        "set.le.bf16x2.bf16x2", "bf16x2", "bf16x2 bf16x2", lambda a, b: [*map(float, map(operator.le, a, b))]
    )
    for kind in ("f32", "f64"):
        tiny = FORMATS[kind].tiny
        classes = {"finite": math.isfinite, "infinite": math.isinf, "notanumber": math.isnan}
        classes["number"] = lambda a: a == a
        classes["subnormal"] = lambda a, tiny=tiny: 0 < abs(a) < tiny
        classes["normal"] = lambda a, tiny=tiny: a == 0 or tiny <= abs(a) < math.inf
        for name, model in classes.items():
            yield Form(f"testp.{name}.{kind}", "pred", kind, model)


def _to_integer(mode, to, source, value):
    if value != value:
        return 2 ** (width(to) - 1) if source == "f64" or width(to) == 64 else 0
    return saturated(TO_WHOLE[mode](value) if math.isfinite(value) else value, to)


def _to_whole(mode, value):
    return math.copysign(TO_WHOLE[mode](value), value) if math.isfinite(value) else value


def integer_conversions():
    for kind in (*HALVES, "f32", "f64"):
        for mode in TO_WHOLE:
            for integer in INTEGERS if mode in ("rn", "rz") else ("s32", "u64"):
                to_float = functools.partial(FORMATS[kind].round, mode=mode)
                yield Form(f"cvt.{mode}.{kind}.{integer}", kind, integer, to_float)
                to_integer = functools.partial(_to_integer, mode, integer, kind)
                yield Form(f"cvt.{mode}i.{integer}.{kind}", integer, kind, to_integer)
    flush = FORMATS["f32"].flush
    yield Form("cvt.rpi.ftz.s32.f32", "s32", "f32", lambda a: _to_integer("rp", "s32", "f32", flush(a)))


def _finite(kind, value):
    largest = FORMATS[kind].largest
    return value if value != value else FORMATS[kind].round(min(max(value, -largest), largest), "rn")


def _tf32(mode, value):
    if value == 0 or not math.isfinite(value):
        return value
    unit = 2.0 ** (max(math.frexp(value)[1] - 1, -126) - 10)
    whole = math.floor(abs(value) / unit + 0.5) if mode == "rna" else TO_WHOLE[mode](abs(value) / unit)
    return math.copysign(whole * unit if whole * unit < 2.0**128 else math.inf, value)


def float_conversions():
    for mode in ("rna", "rn", "rz"):
        # PTX leaves the unused bits open, and so whether a NaN that has no others stays one.
        text = (
            ".reg .pred nan; testp.notanumber.f32 nan, s0; @nan mov.b32 s0, 0x7FFFFFFF; "
            f"cvt.{mode}.tf32.f32 d0, s0; and.b32 d0, d0, 0xFFFFE000;"
        )
        yield Form(f"cvt.{mode}.tf32.f32", "f32", "f32", functools.partial(_tf32, mode), text)
    for kind in (*HALVES, "f32", "f64"):
        for mode in TO_WHOLE:
            yield Form(f"cvt.{mode}i.{kind}.{kind}", kind, kind, functools.partial(_to_whole, mode))
    for wide, narrow in [("f64", "f32"), *((wide, half) for wide in ("f32", "f64") for half in HALVES)]:
        yield Form(f"cvt.{wide}.{narrow}", wide, narrow, float)
        for mode in TO_WHOLE:
            model = functools.partial(FORMATS[narrow].round, mode=mode)
            known = wide == "f32" and mode in ("rn", "rz")
            yield Form(f"cvt.{mode}.{narrow}.{wide}", narrow, wide, model, nan_bits=known)
    for half in HALVES:
        nearest = functools.partial(FORMATS[half].round, mode="rn")
        pair = f"{half}x2"
        yield Form(f"cvt.rn.{pair}.f32", pair, "f32 f32", lambda a, b, f=nearest: (f(b), f(a)), nan_bits=True)
        yield Form(f"cvt.rn.satfinite.{half}.f32", half, "f32", functools.partial(_finite, half))
    for byte in ("e4m3", "e5m2"):
        finite, pair = functools.partial(_finite, byte), f"{byte}x2"
        yield Form(f"cvt.rn.satfinite.{pair}.f32", pair, "f32 f32", lambda a, b, f=finite: (f(b), f(a)))
        yield Form(f"cvt.rn.f16x2.{pair}", "f16x2", pair, tuple)
    flush = FORMATS["f32"].flush
    yield Form("cvt.sat.f32.f32", "f32", "f32", lambda a: _clamped(a, "sat"))
    yield Form("cvt.ftz.f64.f32", "f64", "f32", flush)
    yield Form("cvt.rmi.ftz.f32.f32", "f32", "f32", lambda a: _to_whole("rm", flush(a)))


def _relative(exponent, kind="f32"):
    """The exact result has itself been rounded, and a denormal one has less precision."""
    target = FORMATS[kind]
    last_place = 2.0**-target.fraction_bits
    return lambda result, *sources: (
        abs(result) * (2.0**exponent + last_place / 2) + 2 * target.tiny * last_place
    )


def _trigonometric(result, angle):
    if abs(angle) <= 2 * math.pi:
        return 2**-20.5 + 2**-25
    return 2**-14.7 if abs(angle) <= 100 * math.pi else (None if math.isfinite(angle) else 0)


def _logarithmic(result, a):
    return 2**-22 + 2**-25 if 0.5 < a < 2 else _relative(-22)(result)


def _division(result, a, b):
    """2 ulp, for divisors of ordinary size."""
    return _relative(-22)(result) if 2.0**-126 <= abs(b) <= 2.0**126 else None


def _approximate(name, extra, kind, function, bound, **options):
    def model(*values):
        with np.errstate(all="ignore"):
            return FORMATS[kind].round(float(function(*map(np.float64, values))), "rn")

    def flushed_bound(result, *sources):
        allowed = bound(result, *sources)
        # Flushing turns a small error next to the smallest normal number into a jump.
        return allowed + FORMATS[kind].tiny if allowed is not None and extra else allowed

    return _form(name, extra, kind, 2 if name.startswith("div") else 1, model, bound=flushed_bound, **options)


def approximations():
    single = {
        "rcp.approx": (np.reciprocal, _relative(-23)),
        "sqrt.approx": (np.sqrt, _relative(-23)),
        "rsqrt.approx": (lambda a: 1 / np.sqrt(a), _relative(-22.9)),
        "sin.approx": (np.sin, _trigonometric),
        "cos.approx": (np.cos, _trigonometric),
        "lg2.approx": (np.log2, _logarithmic),
        "ex2.approx": (np.exp2, _relative(-22)),
        "div.approx": (np.divide, _division),
        "div.full": (np.divide, _relative(-22)),
    }
    for name, (function, bound) in single.items():
        for extra in ("", ".ftz"):
            yield _approximate(name, extra, "f32", function, bound)
    yield _approximate("tanh.approx", "", "f32", np.tanh, _relative(-11))
    yield _approximate("tanh.approx", "", "f16", np.tanh, lambda result, a: 2**-10.987 + 2**-12)
    yield _approximate("ex2.approx", "", "f16", np.exp2, _relative(-9.9, "f16"))
    # These two keep 20 bits of their source and of their result. The manual gives no closer bound.
    yield _approximate("rcp.approx", ".ftz", "f64", np.reciprocal, _relative(-18, "f64"), read_bits=-1 << 32)
    yield _approximate(
        "rsqrt.approx", ".ftz", "f64", single["rsqrt.approx"][0], _relative(-18, "f64"), read_bits=-1 << 32
    )
