"""What fragments compile to."""

import re

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ...harness.kernels import define

pytestmark = pytest.mark.host
MATRICES = "float32[:, ::1], float32[:, ::1]"


def softmax(rows, **options):
    @cuda.jit(**options)
    def kernel(x, out):
        r = rows.index()
        if r < x.shape[0]:
            v = rows.load(x[r])
            e = np.exp(v - v.max())
            rows.store(out[r], e / e.sum())

    return kernel


@pytest.mark.parametrize("size", [128, 1001, 8192])
def test_a_softmax_stays_in_registers_and_moves_wide_words(size):
    compiled = nw.compile_for(softmax(nw.Layout(size), fastmath=True), MATRICES)
    assert compiled.local_bytes == 0
    assert compiled.count("ld.global.v4") + compiled.count("ld.global.nc.v4") > 0
    assert compiled.count("st.global.v4") > 0
    assert compiled.count("ex2.approx") > 0
    assert compiled.count("div.rn") == 0
    assert ".f64" not in compiled.ptx


def test_run_time_subscripts_and_scalars_need_no_local_memory_or_float64():
    rows = nw.Layout(64, threads=8)

    def kernel(x, out):
        v = rows.load(x[rows.index()])
        rows.store(out[0], (v * 0.1 + v[out.shape[0]])[: out.shape[1]].cumsum() / len(v) - v.var())

    compiled = nw.compile_for(kernel, MATRICES)
    assert (compiled.local_bytes, compiled.shared_bytes, compiled.count("bar.sync")) == (0, 0, 0)
    assert set(re.findall(r"(\w+)[\w.]*\.f64", compiled.ptx)) <= {"mov", "cvt"}  # Of the scalar.


@pytest.mark.parametrize("where", ["kernel", "device function", "nested device function"])
def test_a_layout_bounds_the_registers(where):
    """The row alone would take the 64 registers that each of 1024 threads can have."""
    rows = nw.Layout(32768, threads=1024, dtype="f8")

    def centre(x):
        v = rows.load(x)
        rows.store(x, v - v.sum())

    helper = cuda.jit(centre, device=True)
    outer = cuda.jit(lambda x: helper(x), device=True) if "nested" in where else helper
    kernel = centre if where == "kernel" else lambda x: outer(x)
    assert nw.compile_for(kernel, "float64[::1],").registers <= 64


def test_the_bound_counts_whole_warps_in_each_quarter_of_a_multiprocessor():
    """With 17 warps, one quarter holds 5. So a thread gets 96 registers, and not 65,536 / 544."""
    rows = nw.Layout(544 * 64, threads=544, dtype="f8")

    def kernel(x):
        v = rows.load(x)
        rows.store(x, v - v.sum())

    assert nw.compile_for(kernel, "float64[::1],").registers <= 96


def test_a_sort_of_many_items_is_not_unrolled():
    """One step of an unrolled network would shuffle each of the 64 items."""
    rows = nw.Layout(2048, threads=32)

    def kernel(x, out):
        out[0, 0] = np.argsort(rows.load(x[rows.index()]))[0]

    compiled = nw.compile_for(kernel, MATRICES)
    assert compiled.count("shfl") < 32
    assert compiled.count("") < 4000


@pytest.mark.default_compiler
@pytest.mark.parametrize(("sums", "copies"), [(4, 4), (100, 1)])
def test_a_reduction_that_is_used_very_often_is_compiled_once(sums, copies):
    def barriers(count):
        lines = ["def kernel(x, out):", "v = rows.load(x[rows.index()])"]
        lines += [f"out[0, {i}] = v.sum()" for i in range(count)]
        kernel = define("\n    ".join(lines), rows=nw.Layout(4096))
        return nw.compile_for(kernel, MATRICES).count("bar.sync")

    assert barriers(sums) == copies * barriers(1)
