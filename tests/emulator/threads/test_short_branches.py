"""Divergent branches that only compute, which the emulator runs without splitting the threads."""

import numpy as np
import pytest

from ...harness.compiler import cuda
from ..inline_ptx import ptx_expression

# One arm overwrites `t`, which the other reads. Only the arms write `r`, and only one of them changes `b`.
nested = ptx_expression(
    """{ .reg .pred p, q; .reg .s64 t, r, b;
    add.s64 t, $1, 100; mov.s64 b, $2; setp.lt.s64 p, $1, 0; @p bra negative;
    mul.lo.s64 t, $1, 3; setp.gt.s64 q, t, $2; mov.s64 r, t; @q bra done;
    neg.s64 b, b; bra both;
    negative: sub.s64 r, t, 7; setp.lt.s64 q, $2, 0; @q add.s64 r, r, 1; @!q bra done;
    both: shl.b64 r, r, 1;
    done: add.s64 kept, r, b; }"""
)


@pytest.mark.default_compiler
@pytest.mark.parametrize("blocks", [1, 20])
def test_each_thread_gets_the_results_of_its_own_arms(device, blocks):
    @cuda.jit
    def kernel(x, y, out):
        i = cuda.grid(1)
        out[i] = nested(x[i], y[i])

    x, y = np.random.default_rng(0).integers(-9, 9, (2, blocks * 64))
    out = np.zeros_like(x)
    device(kernel)[blocks, 64](x, y, out)
    negative = np.where(y < 0, 2 * (x + 94), x + 93) + y
    np.testing.assert_array_equal(out, np.where(x < 0, negative, np.where(3 * x > y, 3 * x + y, 6 * x - y)))
