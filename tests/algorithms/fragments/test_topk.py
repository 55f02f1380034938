"""Top-k of fragments and of long arrays, on the rows that defeat a threshold."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ...harness.kernels import TARGETS
from ...harness.rows import RowKernel, untouched
from ...harness.samples import finite, pick, samples, seeded
from ...oracle import row_order
from ...oracle.elementwise import loaded
from ...oracle.values import BOOL, INTEGERS, Expected


def hard_rows(length, k, layout):
    rng, noise = seeded("hard", length), finite("f4", (1, length))[0]
    ramp, in_one_thread, few_values = np.arange(length, dtype="f4"), noise.copy(), np.round(noise / 8)
    in_one_thread[(np.arange(length) // 4 % min(layout.threads, 32) == 0).nonzero()[0][: 2 * k]] += 100
    last_bits = (np.float32(1).view("u4") + rng.permutation(length).astype("u4")).view("f4")
    constant = [np.full(length, value, "f4") for value in (2, -np.inf, np.nan)]
    with_nan = np.where(rng.random(length) < 0.01, np.nan, noise).astype("f4")
    creeping = (np.float32(1).view("u4") + np.arange(length, dtype="u4") * 7 // length).view("f4")
    rows = [
        noise,
        ramp,
        -ramp,
        np.sort(noise),
        in_one_thread,
        -in_one_thread,
        few_values,
        last_bits,
        with_nan,
        creeping,
        -creeping,
    ]
    return np.stack([*rows, *constant, np.where(noise > 1, 0.0, -0.0).astype("f4")])


@pytest.mark.parametrize(
    ("size", "threads", "k"),
    [
        (1, 1, 1),
        (6, 2, 6),
        (14, 1, 1),
        (256, 16, 8),
        (256, 32, 200),
        (1024, 64, 16),
        (1500, 64, 100),
        (4096, 256, 32),
        (32768, 1024, 1024),
        (4096, 32, 5),
        (1500, 96, 70),
        (600, 160, 300),
    ],
)
def test_of_a_fragment(device, size, threads, k):
    layout = nw.Layout(size, threads=threads)
    hard = hard_rows(size, k, layout)[: 3 if size > 4096 else None]
    kernel = RowKernel(layout, count=len(hard) + (2 if size > 4096 else 8))
    kernel.given(x=np.concatenate([kernel.samples("f4")[len(hard) :], hard]))
    kernel.lengths[-len(hard) :] = size
    kernel.add(f"rows.topk(x, {k}, largest={k != 16})")
    kernel.check(device, pick(seeded(size), TARGETS))


@pytest.mark.parametrize("dtype", (BOOL, *INTEGERS, np.dtype("f8")), ids=str)
def test_every_type(device, dtype):
    kernel, largest = RowKernel(nw.Layout(60, threads=8), count=35), dtype.kind != "u"
    kernel.given(x=kernel.samples(dtype))
    kernel.add(f"rows.topk(x, 3, largest={largest})")
    kernel.add_like(
        f"rows.topk(x_[r, :n], 2, largest={not largest})", f"rows.topk(x, 2, largest={not largest})"
    )
    kernel.check(device, pick(seeded(dtype.name), TARGETS))


def check_arrays(device, rows, k, x, lengths, largest=True, step=1):
    @cuda.jit
    def kernel(x, lengths, values, indices):
        r = rows.index()
        if r < x.shape[0]:
            best, where = rows.topk(x[r, : lengths[r]], k, largest=largest)
            rows.store(values[r, : len(best)], best)
            rows.store(indices[r, : len(where)], where)

    held = loaded(x[:, ::step])
    values, indices = untouched((len(x), k), held.dtype), untouched((len(x), k), "i4")
    want_values, want_indices = values.copy(), indices.copy()
    for r, order in enumerate(row_order.order(held, lengths, largest)):
        best = order[: min(k, lengths[r])]
        want_values[r, : len(best)], want_indices[r, : len(best)] = held[r, best], best
    device(kernel)[rows.launch(len(x))](x[:, ::step], np.array(lengths), values, indices)
    Expected(want_indices).check(indices)
    Expected(want_values, keeps_nan_bits=x.dtype == held.dtype).check(values)


@pytest.mark.parametrize(
    ("size", "threads", "k", "length"),
    [
        (4096, None, 50, 20_001),
        (100, 16, 5, 777),
        (1024, 512, 1024, 3500),
        (64, 4, 30, 150),
        (1, 1, 1, 40),
        (64, 2, 40, 300),
        (700, 96, 20, 4000),
    ],
)
def test_of_an_array(device, size, threads, k, length):
    rows = nw.Layout(size, threads=threads)
    hard = hard_rows(length, k, rows)[: 5 if k > 100 else None]
    short = [0, 1, k - 1, k, size, size + 1, 2 * size]
    x = np.concatenate([hard, samples("f4", (len(short), length))])
    check_arrays(device, rows, k, x, [length] * len(hard) + short, largest=k != 5)


@pytest.mark.parametrize(("dtype", "step"), [("f2", 1), ("f8", 3), ("i1", 2)])
def test_of_an_array_of_another_type_or_stride(device, dtype, step):
    x = samples(dtype, (13, 601 * step))
    check_arrays(device, nw.Layout(128, threads=64, dtype=dtype), 7, x, [601] * len(x), step=step)
