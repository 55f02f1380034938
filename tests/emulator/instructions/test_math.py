"""`math`, `cmath` and Python's operators, which compile to libdevice's code and Numba's."""

import cmath
import math

import ml_dtypes
import numpy as np
import pytest

from ...harness.compiler import cuda, mlir_limit

_EXPONENTIALS = ("exp", "exp2") if hasattr(math, "exp2") else ("exp",)  # new in Python 3.11
_UNARY = "sin cos tan atan asinh tanh erf erfc fabs ceil floor trunc isnan isinf isfinite degrees radians"
REAL = [
    *(f"math.{name}(a)" for name in _UNARY.split()),
    *(f"math.{name}(unit)" for name in ("asin", "acos", "atanh")),
    *(f"math.{name}(b)" for name in (*_EXPONENTIALS, "expm1", "sinh", "cosh", "gamma", "lgamma")),
    *(f"math.{name}(abs(a))" for name in ("log", "log2", "log10", "log1p", "sqrt")),
    *(f"math.{name}(a, b)" for name in ("atan2", "copysign", "fmod", "hypot", "remainder")),
    *("math.acosh(b * b + 1)", "math.pow(abs(b), unit)", "math.ldexp(a, 3)", "math.nextafter(b, a)"),
    *("math.frexp(a)[0]", "math.frexp(a)[1]", "math.modf(a)[0]", "math.modf(a)[1]"),
    *("a / b", "b // unit", "b**3", "round(b)", "max(a, b)", "int(b)"),
]
COMPLEX = [
    *(f"cmath.{name}(a)" for name in ("exp", "log", "sqrt", "sin", "cosh", "tanh", "asin", "acosh", "phase")),
    *("a * b", "a / b", "a**b", "abs(a)", "a.conjugate() - b"),
]
_HALF = ("sin", "cos", *_EXPONENTIALS, "tanh", "ceil", "floor", "trunc", "fabs")
HALF = [
    *(f"math.{name}(b)" for name in _HALF),
    *(f"math.{name}(abs(a))" for name in ("log", "log2", "log10", "sqrt")),
    *("a + b", "a - b", "a * b", "a / b", "-a"),
]


def assert_close(expressions, launcher, a, b, unit, tolerance, **options):
    """Compares with Python's own result, allowing an error relative to it or, if it is small, to 1."""
    lines = ["def kernel(x, y, z, out):", "  i = cuda.grid(1)", "  a, b, unit = x[i], y[i], z[i]"]
    lines += [f"  out[{row}, i] = {expression}" for row, expression in enumerate(expressions)]
    scope = {"cuda": cuda, "math": math, "cmath": cmath, "__name__": __name__}
    exec("\n".join(lines), scope)
    out = np.zeros((len(expressions), a.size), a.dtype)
    launcher(cuda.jit(scope["kernel"], **options))[1, a.size](a, b, unit, out)
    number = complex if a.dtype.kind == "c" else float
    inputs = [
        dict(zip(("a", "b", "unit"), map(number, row), strict=True)) for row in zip(a, b, unit, strict=True)
    ]
    for expression, actual in zip(expressions, out.astype(number), strict=True):
        code = compile(expression, "<expression>", "eval")
        expected = [number(eval(code, scope, names)) for names in inputs]
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=expression)


def samples(dtype, largest_exponent):
    rng = np.random.default_rng(3)
    a = rng.standard_normal(128) * 10.0 ** rng.integers(-1, largest_exponent + 1, 128)
    return [values.astype(dtype) for values in (a, rng.uniform(-8, 8, 128), rng.uniform(-0.99, 0.99, 128))]


@pytest.mark.parametrize("target", ["sm_90", "sm_100a"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_functions(dtype, target, device):
    # Large angles take libdevice's slow path, an out-of-line call with carries and local memory.
    tolerance = 16 * np.finfo(dtype).eps
    assert_close(REAL, lambda kernel: device(kernel, target), *samples(dtype, 14), tolerance)


def test_real_functions_with_fastmath(device):
    expressions = [f"math.{name}(b)" for name in ("sin", "cos", "exp", "tanh")]
    expressions += ["math.log(abs(a))", "math.log2(abs(a))", "math.sqrt(abs(a))", "abs(b) ** unit", "a / b"]
    assert_close(expressions, device, *samples(np.float32, 3), tolerance=1e-3, fastmath=True)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_functions(dtype, device):
    rng = np.random.default_rng(4)
    a, b = (rng.uniform(-2, 2, (2, 64)) + 1j * rng.uniform(-2, 2, (2, 64))).astype(dtype)
    assert_close(COMPLEX, device, a, b, b, tolerance=64 * np.finfo(dtype).eps)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize(
    "dtype",
    [np.float16, pytest.param(ml_dtypes.bfloat16, marks=mlir_limit("fails on math functions of bfloat16"))],
)
def test_16_bit_functions(dtype, target, device):
    tolerance = float(ml_dtypes.finfo(dtype).eps)
    assert_close(HALF, lambda kernel: device(kernel, target), *samples(dtype, 1), tolerance)
