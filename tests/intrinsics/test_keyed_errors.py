"""Misuse of `atomic_reduce` and `exact_add` is refused while compiling, or stops the kernel with a reason."""

import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import TypingError, cuda, types
from ..harness.kernels import define

pytestmark = pytest.mark.host
NAMES = {"rows": nw.Layout(8, threads=8), "other": nw.Layout(16)}
ARGUMENTS = {
    "x": types.float32[::1],
    "k": types.int32[::1],
    "square": types.float64[:, ::1],
    "small": types.uint8[::1],
    "half": types.float16[::1],
    "z": types.complex64[::1],
    "sums": types.int64[:, :, ::1],
    "frozen": types.Array(types.int32, 1, "C", readonly=True),
}
REFUSED = {
    "atomic_reduce(x[0], 0, 1)": "array=float32 must be an array",
    "atomic_reduce(frozen, 0, 1)": "read-only",
    "atomic_reduce(small, 0, 1)": "uint8, which has no atomics",
    "atomic_reduce(x, 0, 1, 'prod')": 'op="prod" must be one of "sum", "min"',
    "atomic_reduce(x, 0, 1, max)": "op=max must be",
    "atomic_reduce(x, 0, 1, 'xor')": "needs an array of integers",
    "atomic_reduce(half, 0, 1, 'max')": "array holds float16",
    "atomic_reduce(z, 0, 1, 'min')": "array holds complex64",
    "atomic_reduce(x, 0, z[0])": "is complex, and array holds float32",
    "atomic_reduce(x, x[0], 1)": "index=float32 must be an integer",
    "atomic_reduce(x, rows.load(x), 1)": "index=fragment.* must be an integer",
    "atomic_reduce(x, k, 1)": "index=array.* must be an integer",
    "atomic_reduce(square, 0, 1)": "one integer for each dimension, and the bins have 2",
    "atomic_reduce(x, 0, x)": "value=array.* must be a number or a fragment",
    "atomic_reduce(x, 0, 1, valid=x[0])": "valid=float32 must be a bool",
    "atomic_reduce(x, 0, 1, valid=rows.load(k))": "valid=fragment.* must be a bool",
    "atomic_reduce(x, rows.load(k), other.load(x))": "do not mix",
    "exact_add(x, 0, 1)": "must be an array from exact_sums",
    "exact_add(sums, (0, 0), 1)": "the bins have 1",
    "exact_add(sums, 0, (1, 2))": "must be a number",
}


@pytest.mark.parametrize(("call", "message"), REFUSED.items(), ids=list(REFUSED))
def test_refused(call, message):
    kernel = define(f"def kernel({', '.join(ARGUMENTS)}):\n    nw.{call}", **NAMES)
    with pytest.raises(TypingError, match=f"{call.partition('(')[0]}: .*{message}"):
        nw.compile_for(cuda.jit(kernel), tuple(ARGUMENTS.values()))


STOPPED = {
    "atomic_reduce(x, k[0] + 8, 1)": "atomic_reduce was given an index out of range",
    "atomic_reduce(x, rows.load(k) + 1, 1)": "atomic_reduce was given an index out of range",
    "atomic_reduce(x, rows.load(k) - 9, 1)": "index out of range",
    "atomic_reduce(x, k[0] - 9, 1)": "index out of range",
    "atomic_reduce(x, rows.load(k).astype(np.int64) + 2**32, 1)": "index out of range",
    "atomic_reduce(sums, (0, rows.load(k), 8), 1)": "index out of range",
    "atomic_reduce(x[:0], rows.load(k) * 0, 1)": "index out of range",
    "atomic_reduce(x, rows.load(k), rows.load(x[:5]))": "different lengths",
    "atomic_reduce(x[rows.rank() % 2 :], rows.load(k) % 4, 1)": "with the same array",
    "atomic_reduce(cuda.local.array(8, np.int32), k[0], 1)": "needs a global or a shared array",
    "atomic_reduce(huge, rows.load(k), 1)": r"fewer than 2\*\*31 bins",
    "exact_add(sums, k[0] + 8, 1)": "exact_add was given an index out of range",
    "exact_add(sums, k[0], 1j)": "a complex value for real sums",
    "exact_add(sums[:, :14], k[0], 1)": "needs an array from exact_sums",
    "exact_add(sums[:0], k[0], 1)": "needs an array from exact_sums",
}


@pytest.mark.parametrize(("call", "message"), STOPPED.items(), ids=list(STOPPED))
def test_stopped(call, message):
    kernel = cuda.jit(define(f"def kernel(x, k, sums, huge):\n    nw.{call}", **NAMES))
    x, sums = np.zeros(8, "f4"), nw.exact_sums(8, "f4")
    huge = np.lib.stride_tricks.as_strided(np.zeros(1, "f4"), [2**31 if "huge" in call else 1], [0])
    with pytest.raises(nw.KernelFault, match=message):
        nw.emulate(kernel, strict=True)[NAMES["rows"].launch(1)](x, np.arange(8, dtype="i4"), sums, huge)
