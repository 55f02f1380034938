"""arange, full, subscripts, gather, scatter and map."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import IS_MLIR, cuda
from ...harness.rows import RowKernel, lengths_for, untouched
from ...harness.samples import samples, seeded
from ...oracle.values import BFLOAT16, Expected


@pytest.mark.parametrize(("size", "threads", "dtype"), [(6, 1, "?"), (37, 8, "f8"), (300, 64, "i2")])
def test_subscripts(device, size, threads, dtype):
    kernel, rng = RowKernel(nw.Layout(size, threads=threads), count=40, shortest=1), seeded(size)
    stops = rng.integers(-size - 2, size + 3, 40)
    stops[:5] = 2**32, -(2**32), 2**63 - 1, -(2**63), 0
    kernel.given(x=kernel.samples(dtype), i=rng.integers(-kernel.lengths, kernel.lengths), stop=stops)
    kernel.given(huge=kernel.scalars("u4") >> IS_MLIR)  # Its slices take an unsigned bound as signed.
    kernel.add("x[i]", "x[0]", "x[-1]", "x[:stop]", "x[:stop].sum()", "x[:-1].max()", "x[:huge].argmin()")
    kernel.check(device)


def test_arange_and_full(device):
    kernel = RowKernel(nw.Layout(21, threads=8))
    kernel.given(real=kernel.scalars("f8"), whole=kernel.scalars("i8"), flag=kernel.scalars("?"))
    kernel.add("rows.arange(n)", "rows.arange(n, np.float64)", "rows.arange(5, dtype=np.uint8)")
    kernel.add("rows.full(n, real)", "rows.full(n, 7)", "rows.full(n, flag)", "rows.full(rows.size, 0.1)")
    kernel.add("rows.full(n, whole, np.int64)", "rows.full(n, real, dtype=np.int8)", "rows.full(0, 1).sum()")
    kernel.add("rows.full(n, 0.1, np.float64)", "rows.full(n, 0.1, np.float16)")
    kernel.check(device)


@pytest.mark.parametrize(
    ("threads", "dtype", "index"), [(4, "f4", "i1"), (64, BFLOAT16, "i8"), (1, "i2", "u4")], ids=str
)
def test_gather_and_scatter(device, threads, dtype, index):
    rows = nw.Layout(min(threads * 3, 90), threads=threads)

    @cuda.jit
    def kernel(table, indices, wanted, lengths, gathered, scattered):
        r = rows.index()
        if r < lengths.shape[0]:
            n = lengths[r]
            i, w = rows.load(indices[r, :n]), rows.load(wanted[r, :n])
            v = rows.gather(table, i, where=w, fill=-np.inf)
            rows.store(gathered[r, :n], v)
            rows.scatter(scattered[0, r], i, v, where=w)
            rows.scatter(scattered[1, r], rows.arange(n) - n, rows.gather(table, rows.arange(n)))

    rng, shape, lengths = seeded(threads), (12, rows.size), lengths_for(rows.size, 12)
    table, wanted = samples(dtype, (1, 200))[0, ::-2], rng.random(shape) < 0.7
    indices = np.stack([rng.permutation(100)[: rows.size] for _ in lengths])
    indices -= 100 * rng.integers(0, 2, shape) * (np.dtype(index).kind == "i")
    indices = np.where(wanted, indices, np.iinfo(index).max).astype(index)
    gathered, scattered = untouched(shape, dtype), untouched((2, 12, 100), dtype)
    want_gathered, want_scattered = gathered.copy(), scattered.copy()
    for r, n in enumerate(lengths):
        places = indices[r, :n][wanted[r, :n]]
        want_gathered[r, :n] = np.iinfo(dtype).min if dtype == "i2" else -np.inf
        want_gathered[r, :n][wanted[r, :n]] = want_scattered[0, r, places] = table[places]
        want_scattered[1, r, 100 - n :] = table[:n]
    device(kernel)[rows.launch(12)](table, indices, wanted, lengths, gathered, scattered)
    Expected(want_gathered).check(gathered)
    Expected(want_scattered).check(scattered)


@cuda.jit(device=True)
def tally(i, counts, x, step):
    cuda.atomic.add(counts, i, step)
    return x + i


@pytest.mark.parametrize("threads", [2, 64])
def test_map_calls_once_for_each_element_and_never_for_padding(device, threads):
    rows = nw.Layout(threads * 3, threads=threads)

    @cuda.jit
    def kernel(x, lengths, counts):
        r = rows.index()
        if r < x.shape[0]:
            row = x[r, : lengths[r]]
            rows.store(row, rows.map(tally, rows.arange(len(row)), counts[r], rows.load(row), 3))

    x, lengths = samples("i8", (12, rows.size)), lengths_for(rows.size, 12)
    counts, present = np.zeros(x.shape, "i4"), np.arange(rows.size) < lengths[:, None]
    want = x + np.arange(rows.size) * present
    device(kernel)[rows.launch(12)](x, lengths, counts)
    Expected(want).check(x)
    assert (counts == 3 * present).all()


def test_map_gives_what_its_function_returns(device):
    kernel = RowKernel(nw.Layout(7, threads=4))
    kernel.given(x=kernel.samples("f4"), i=kernel.samples("i4"))
    kernel.add_like("rows.map(lambda a: a * 0.1, x)", "x.astype(np.float64) * 0.1")
    kernel.add_like("rows.map(lambda a, b: a + b, i, n)", "i.astype(np.int64) + n")
    kernel.add_like("rows.map(lambda a, b: a > b, x, 0)", "x > 0")
    kernel.add_like("rows.map(lambda a: a, x, dtype=np.int8)", "x.astype(np.int8)")
    kernel.add_like("rows.map(lambda a: np.float16(a), x)", "x.astype(np.float16)")
    kernel.check(device)


@cuda.jit(device=True)
def mark(i, marks):
    marks[i] += 1


def test_map_of_a_function_that_gives_a_tuple_or_nothing(device):
    rows = nw.Layout(7, threads=4)

    @cuda.jit
    def kernel(x, halves, odd, marks):
        if rows.index() == 0:
            half, is_odd = rows.map(lambda a: (a // 2, a % 2 == 1), rows.load(x))
            rows.store(halves, half)
            rows.store(odd, is_odd)
            rows.map(mark, rows.load(x), marks)

    x, outputs = np.array([5, 0, 3, 8, 2]), [np.zeros(5, "i8"), np.zeros(5, bool), np.zeros(9, "i4")]
    device(kernel)[rows.launch(1)](x, *outputs)
    for found, wanted in zip(outputs, (x // 2, x % 2 == 1, np.bincount(x)), strict=True):
        np.testing.assert_array_equal(found, wanted)
