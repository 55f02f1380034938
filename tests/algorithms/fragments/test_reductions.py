"""Reductions and scans give the oracle's bits, which know nothing of threads, hints or targets."""

import itertools

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ...harness.kernels import TARGETS
from ...harness.rows import RowKernel, lengths_for
from ...harness.samples import finite, moments, pick, recurrence, seeded, softmax_states, variants_for
from ...oracle.values import BFLOAT16, FRAGMENT_DTYPES

METHODS = ("sum", "prod", "min", "max", "argmin", "argmax", "any", "all", "mean", "var", "cumsum")
#: Size, threads and hint.
LAYOUTS = [
    (1, 1, None),
    (11, 1, "f8"),
    (19, 2, None),
    (33, 4, "u1"),
    (3, 8, None),
    (100, 16, "f8"),
    (300, 32, None),
    (700, 64, "f2"),
    (1100, 128, "f8"),
    (5, 256, None),
    (1025, 512, "u1"),
    (4100, 1024, "f8"),
    (130, None, BFLOAT16),
    (700, 96, None),
    (3, 160, None),
    (5120, None, None),
    (1900, 992, "f8"),
]


def keywords(options):
    return "".join(f", {name}={value}" for name, value in options.items())


@pytest.mark.parametrize(("size", "threads", "hint"), LAYOUTS, ids=str)
def test_every_layout_gives_the_same_bits(device, size, threads, hint):
    kernel = RowKernel(nw.Layout(size, threads=threads, dtype=hint), count=11 if size > 500 else 19)
    kernel.given(x=finite("f4", kernel.shape), w=kernel.flags(0), h=kernel.heads(), c=kernel.scalars("i1"))
    kernel.add(
        "x.sum()",
        "rows.reduce(x, where=w)",
        "rows.reduce(x, first, where=w)",
        "x.argmax()",
        "rows.scan(x, initial=c, total=True)",
        f"rows.scan(x, head=h, reverse={bool(size % 2)}, exclusive={size % 3 == 0}, initial=c, total=True)",
    )
    kernel.check(device, pick(seeded(size), TARGETS))


@pytest.mark.parametrize("dtype", FRAGMENT_DTYPES, ids=str)
def test_every_operator_and_method(device, dtype):
    rng = seeded(dtype.name)
    kernel = RowKernel(nw.Layout(13, threads=4), count=35)
    if dtype.itemsize == 4:
        kernel = RowKernel(nw.Layout(70, threads=32), count=35)
    kernel.given(x=kernel.samples(dtype), w=kernel.flags(0))
    variants = [keywords({name: repr(x) for name, x in options.items()}) for options in variants_for(dtype)]
    kernel.add(*(f"rows.reduce(x{options}{pick(rng, ['', ', where=w'])})" for options in variants))
    kernel.add(*(f"rows.scan(x{pick(rng, variants)}, {flag}=True)" for flag in ("exclusive", "reverse")))
    kernel.add(*(pick(rng, [f"x.{name}()", f"np.{name}(x)"]) for name in METHODS))
    kernel.check(device, "sm_100a" if dtype == "f4" else pick(rng, TARGETS))


@pytest.mark.parametrize("threads", [2, 64])
@pytest.mark.parametrize("reverse", [False, True])
def test_every_option_of_a_scan(device, threads, reverse):
    """Each pair of options meets in all four ways. In the loop, each call also follows itself."""
    kernel = RowKernel(nw.Layout(threads * 3, threads=threads, dtype="f8"), count=70 // threads + 9, blocks=1)
    kernel.given(x=finite("f4", kernel.shape), w=kernel.flags(0), h=kernel.heads(), c=kernel.scalars("i2"))
    options = ("where=w", "head=h", "exclusive=True", "initial=c")
    for chosen in ("0000", "0111", "1011", "1101", "1110"):
        given = "".join(f", {option}" for option in itertools.compress(options, map(int, chosen)))
        kernel.add(f"rows.scan(x, reverse={reverse}, total=True{given})")
    kernel.check(device)


@pytest.mark.parametrize(("size", "threads"), [(13, 4), (150, 64)])
def test_functions_that_do_not_commute(device, size, threads):
    kernel = RowKernel(nw.Layout(size, threads=threads, dtype="f8"))
    a, b = recurrence(kernel.shape)
    kernel.given(a=a, b=b, w=kernel.flags(0), h=kernel.heads(), c=kernel.scalars("u4"))
    kernel.add(
        "rows.reduce((a, b), compose)",
        "rows.reduce((a, b), (last, 'xor'), where=w)",
        "rows.scan((a, b), compose, head=h, where=w, total=True)",
        "rows.scan(a | 65536, compose_packed, reverse=True, exclusive=True, initial=c, total=True)",
    )
    kernel.check(device, "sm_75")


def test_lambdas_and_the_names_of_operators(device):
    kernel = RowKernel(nw.Layout(6, threads=2))
    kernel.given(x=kernel.samples("i2"))
    kernel.add("rows.reduce(x, lambda a, b: b)", "rows.scan(x, lambda a, b: a + b)")
    kernel.add("rows.reduce(x, operator.mul)", "rows.reduce(x, op=max)", "rows.reduce(v=x)")
    kernel.check(device)


@cuda.jit(device=True)
def watchful(a, b):
    """A state is (index, length, wanted), and no padding has an index below its length."""
    if a[0] >= a[1] or b[0] >= b[1] or a[2] != 7 or b[2] != 7:
        print("saw", a[0], b[0])
    return b


@pytest.mark.parametrize(("size", "threads"), [(11, 4), (150, 64)])
def test_a_function_sees_no_padding_and_nothing_left_out(device, capfd, size, threads):
    rows = nw.Layout(size, threads=threads, dtype="f8")

    @cuda.jit
    def kernel(lengths, marks, out):
        r = rows.index()
        if r < lengths.shape[0]:
            n = lengths[r, 0]
            i, length, mark = rows.arange(n), rows.load(lengths[r, :n]), rows.load(marks[r, :n])
            out[r, 0] = rows.reduce((i, length, 7), watchful)[0]
            out[r, 1] = rows.scan((i, length, mark), watchful, where=mark == 7, total=True)[1][0]

    lengths = lengths_for(size, 12).astype("i4")
    marks, out = seeded(size).choice([0, 7], (12, size)).astype("i4"), np.zeros((12, 2), "i4")
    marks[:, 0] = 7
    device(kernel)[rows.launch(12)](lengths[:, None].repeat(size, axis=1), marks, out)
    assert "saw" not in capfd.readouterr().out
    for n, mark, got in zip(lengths, marks, out, strict=True):
        assert n == 0 or got.tolist() == [n - 1, np.flatnonzero(mark[:n])[-1]]


@pytest.mark.parametrize(("size", "threads", "real"), [(13, 4, "f8"), (150, 64, "f4")])
def test_compound_operators(device, size, threads, real):
    kernel = RowKernel(nw.Layout(size, threads=threads, dtype="f8"))
    count, mean, m2 = moments(real, kernel.shape)
    peak, mass = softmax_states(real, kernel.shape)
    kernel.given(x=kernel.samples(real), i=kernel.samples("i2"), w=kernel.flags(0))
    kernel.given(count=count, mean=mean, m2=m2, peak=peak, mass=mass)
    kernel.add(
        "rows.reduce((x, i), 'argmin', where=w)",
        "rows.reduce((x, i), 'argmax', propagate_nan=True)",
        "rows.reduce((1, x, 0.0), 'welford')",
        "rows.reduce((count, mean, m2), 'welford', where=w)",
        "rows.reduce((peak, mass), 'online_softmax')",
        "rows.scan((x, i), 'argmax', exclusive=True)",
        "rows.scan((1, x, 0.0), 'welford', total=True)[1]",
    )
    kernel.check(device)


@pytest.mark.parametrize(("size", "threads"), [(13, 4), (70, 64)])
def test_batches_scalars_and_dtype(device, size, threads):
    kernel = RowKernel(nw.Layout(size, threads=threads))
    kernel.given(x=finite("f4", kernel.shape), y=finite("f8", kernel.shape, 1), i=kernel.samples("i1"))
    kernel.add(
        "rows.reduce((x, y, i, 0.1, n))",
        "rows.reduce((i, 0.1, (y, x)), ('min', 'sum', 'absmax'))",
        "rows.reduce((i, 0.1))",
        "rows.reduce((x, i), dtype=np.float64)",
        "rows.reduce(i, dtype=np.int8)",
        "rows.reduce(i, dtype=np.bool_)",
        "rows.reduce(x, dtype=np.float16)",
        "rows.scan((x, 1), initial=(0.1, 5), total=True)",
        "rows.scan(i, 'max', initial=-np.inf, exclusive=True)",
        "rows.scan(x, dtype=np.float64)",
    )
    kernel.check(device)


def test_fastmath_changes_no_reduction(device):
    kernel = RowKernel(nw.Layout(23, threads=4), count=35, fastmath=True)
    kernel.given(x=kernel.samples("f4"), y=kernel.samples("f8"))
    kernel.add(*(f"x.{name}()" for name in METHODS), "y.var()", "rows.reduce((1, x, 0.0), 'welford')")
    kernel.check(device)


@pytest.mark.parametrize(("size", "threads", "real"), [(32, 2, "f4"), (512, 32, "f4"), (512, 64, "f8")])
def test_the_first_of_many_equal_extremes(device, size, threads, real):
    """Full warps with several loads find the key first. Zeros and NaNs tie with keys of other bits."""
    kernel = RowKernel(nw.Layout(size, threads=threads, dtype=real), count=12)
    kernel.lengths[4:] = size
    pools = [[1, 2, -3], [0.0, -0.0, -1], [0.0, -0.0, 1], [np.nan, -np.nan, 5, -np.inf], [np.inf], [np.nan]]
    rng = seeded(size, real)
    x = np.array([rng.choice(pool, size) for pool in pools * 2], real)
    kernel.given(x=x, k=rng.integers(-2, 2, x.shape).astype("i4"), i=kernel.samples("i2"))
    kernel.add("x.argmax()", "k.argmin()", "rows.reduce((x, i), 'argmin')", "rows.reduce((k, i), 'argmax')")
    kernel.add("rows.reduce((x, i), 'argmax', propagate_nan=True)")
    kernel.check(device, pick(rng, TARGETS))


@pytest.mark.parametrize(
    ("size", "threads", "hint"), [(21, 2, None), (1024, 32, None), (1024, 64, "u1"), (640, 32, "f8")], ids=str
)
def test_counts_of_flags(device, size, threads, hint):
    """Several loads are counted in one word, whose fields must hold a load that has every flag set."""
    kernel = RowKernel(nw.Layout(size, threads=threads, dtype=hint), count=11)
    w = kernel.flags(0)
    w[0] = True
    kernel.given(w=w, u=kernel.flags(1), c=kernel.scalars("i1"))
    kernel.add(
        "w.cumsum()",
        "rows.scan(w, where=u, exclusive=True, initial=c, total=True)",
        "rows.scan(w, exclusive=True, total=True, dtype=np.uint32)",
        "rows.scan(w, dtype=np.int8)",
    )
    kernel.check(device, pick(seeded(size), TARGETS))


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_a_row_may_end_anywhere_in_a_warp(device, dtype):
    """Padding is loaded as 0, which would show in each of these."""
    kernel = RowKernel(nw.Layout(128, threads=4, dtype=dtype), count=129)
    kernel.lengths[:] = np.arange(129)
    kernel.given(x=-abs(finite(dtype, kernel.shape)) - 1)
    kernel.add("x.max()", "(x + 1).sum()", "((x + 1) * (x + 2)).sum()", "rows.reduce(x, last)")
    kernel.check(device)
