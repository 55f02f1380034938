"""Loaded 16-bit floats stay two to a register, and still mean float32."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ...harness.kernels import TARGETS
from ...harness.rows import RowKernel
from ...harness.samples import finite
from ...oracle.values import BFLOAT16, HALVES


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_reductions_of_every_kind_of_value_and_length(device, dtype, target):
    kernel = RowKernel(nw.Layout(128, threads=4, dtype=dtype), count=67)
    kernel.given(x=kernel.samples(dtype), y=kernel.samples(dtype, 1), w=kernel.flags(0))
    kernel.add(
        "x.max()", "x.min()", "rows.reduce(x, 'max')", "rows.reduce(y, 'min')", "x.sum()", "x.argmax()"
    )
    kernel.add("rows.reduce(x, 'absmax')", "rows.reduce(x, 'max', where=w)", "rows.reduce((x, y), 'max')")
    kernel.add("x * y", "x")
    kernel.check(device, target)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_every_call_takes_one(device, dtype):
    kernel = RowKernel(nw.Layout(300, threads=96, dtype=dtype), count=7, shortest=1)
    kernel.given(x=finite(dtype, kernel.shape), w=kernel.flags(0))
    kernel.add("x[n // 2]", "x[: n // 2]", "x.cumsum()", "x.var()", "np.where(w, x, 1)", "x.astype(np.int32)")
    kernel.add("rows.sort(x, x)", "rows.topk(x, 3)")
    kernel.add_like("rows.map(lambda a: a, x)", "x")
    kernel.check(device)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_it_mixes_with_float32_in_branches_loops_tuples_and_calls(device, dtype):
    rows, other = nw.Layout(64, threads=8), HALVES[dtype == HALVES[0]]

    @cuda.jit(device=True)
    def same(v):
        return v

    @cuda.jit
    def kernel(x, y, out):
        r = rows.index()
        a, b = rows.load(x[r]), rows.load(y[r])
        total = a
        for _ in range(r % 3):
            total = total + b
        for each in (a, b, a * 2):
            total = total + each
        for element in same(b):
            total = total + element
        rows.store(out[r], total + (same(a) if r % 2 else b) + (a, b)[r // 2 % 2])

    x, y = (np.random.default_rng(seed).integers(-9, 9, (16, 61)) for seed in (0, 1))
    out, r = np.zeros(x.shape, "f4"), np.arange(16)[:, None]
    device(kernel)[rows.launch(16)](x.astype(dtype), y.astype(other), out)
    chosen = np.where(r % 2, x, y) + np.where(r // 2 % 2, y, x)
    np.testing.assert_array_equal(out, 4 * x + (r % 3 + 1) * y + y.sum(1, keepdims=True) + chosen)


def backward(y, g):
    return y * (g - (y * g).sum())


@pytest.mark.host
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_two_rows_take_fewer_registers_than_their_elements(dtype):
    x = np.empty((4096, 1024), dtype)
    assert nw.compile_for(nw.rowwise(backward), (x, x)).registers <= 2 * 32


@pytest.mark.host
def test_a_kernel_of_ones_own_saves_registers_too():
    rows = nw.Layout(1024, dtype=BFLOAT16)

    def registers(convert):
        def kernel(x, dx, out):
            r = rows.index()
            y, g = rows.load(x[r], convert), rows.load(dx[r], convert)
            rows.store(out[r], y * (g - (y * g).sum()))

        return nw.compile_for(kernel, (np.empty((1, 1024), BFLOAT16),) * 3).registers

    assert registers(None) <= registers(np.float32) - 8
