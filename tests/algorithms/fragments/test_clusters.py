"""A row across the blocks of a cluster gives what one block would."""

import functools

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import IS_MLIR, TypingError, cuda
from ...harness.kernels import define
from ...harness.rows import RowKernel
from ...harness.samples import finite, moments, recurrence, samples, softmax_states
from ...oracle.values import Expected

#: numba-cuda-mlir has no clusters before that.
TARGET = "sm_100a" if IS_MLIR else "sm_90"


@pytest.mark.parametrize(
    ("size", "threads", "blocks", "hint"),
    [
        (300, 64, 2, None),
        (1, 64, 4, None),
        (5000, 128, 4, "f2"),
        (2100, 256, 8, "f8"),
        (9000, 1024, 8, "u1"),
        (760, 96, 2, None),
        (2500, 160, 8, None),
        (4300, 544, 8, None),
    ],
    ids=str,
)
def test_every_cluster_gives_the_same_bits(device, size, threads, blocks, hint):
    kernel = RowKernel(nw.Layout(size, threads=threads, blocks=blocks, dtype=hint), count=6)
    kernel.given(x=finite("f4", kernel.shape), w=kernel.flags(0), h=kernel.heads(), c=kernel.scalars("i1"))
    kernel.add(
        "x.sum()",
        "rows.reduce(x, first, where=w)",
        "x.argmax()",
        "rows.scan(x, initial=c, total=True)",
        f"rows.scan(x, head=h, reverse={blocks != 4}, exclusive={threads > 64}, initial=c, total=True)",
    )
    kernel.check(device, TARGET)


def test_every_method_in_a_loop_and_back_to_back(device):
    kernel = RowKernel(nw.Layout(520, threads=64, blocks=4), count=9, shortest=1, blocks=8)
    kernel.given(x=kernel.samples("f4"), i=kernel.samples("i8"))
    kernel.add(*(f"x.{name}()" for name in ("min", "max", "argmin", "any", "mean", "var", "cumsum")))
    kernel.add("i.sum()", "i.sum()", "i[n // 2]", "i[-1]", "x[0]", "i[: n // 3].max()")
    kernel.add("rows.arange(n) + rows.full(n, 3)", "np.where(x > 0, i, 7)")
    kernel.check(device, TARGET)


def test_other_operators(device):
    kernel = RowKernel(nw.Layout(300, threads=64, blocks=2, dtype="f8"), count=7)
    (a, b), (peak, mass) = recurrence(kernel.shape), softmax_states("f4", kernel.shape)
    kernel.given(a=a, b=b, peak=peak, mass=mass, mean=moments("f8", kernel.shape)[1], w=kernel.flags(0))
    kernel.add(
        "rows.reduce((a, b), compose)",
        "rows.scan((a, b), compose, where=w, reverse=True, total=True)",
        "rows.reduce((1, mean, 0.0), 'welford', where=w)",
        "rows.reduce((peak, mass), 'online_softmax')",
        "rows.reduce((a, peak, w), ('xor', 'min', 'sum'))",
        "rows.reduce(peak, dtype=np.float16)",
    )
    kernel.check(device, TARGET)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_other_schedules(seed):
    kernel = RowKernel(nw.Layout(256, threads=64, blocks=2), count=6, shortest=1, blocks=4)
    kernel.given(x=finite("f4", kernel.shape))
    kernel.add("x.sum()", "x[-1]", "x.cumsum()")
    kernel.check(functools.partial(nw.emulate, strict=True, seed=seed), TARGET)


def test_ranks_and_a_barrier_for_global_memory(device):
    rows = nw.Layout(1001, threads=64, blocks=4)

    @cuda.jit
    def kernel(x, spare, places):
        r = rows.index()
        places[cuda.grid(1), 0], places[cuda.grid(1), 1] = r * 1000 + rows.rank(), rows.count() * rows.blocks
        backwards = 1000 - rows.arange(1001)
        rows.scatter(spare[r], backwards, rows.map(lambda a: a + 1, rows.load(x[r]), dtype=np.int32))
        rows.sync()
        rows.store(x[r], rows.load(spare[r]) - rows.gather(spare[r], backwards))

    x, places = samples("i2", (3, 1001)).astype("i4"), np.zeros((3 * 256, 2), "i8")
    want = x[:, ::-1] - x
    assert rows.launch(3) == (12, 64)
    device(kernel, TARGET)[rows.launch(3)](x, np.zeros_like(x), places)
    Expected(want).check(x)
    assert places.tolist() == [[r * 1000 + rank, 12] for r in range(3) for rank in range(256)]


@pytest.mark.slow
@pytest.mark.parametrize("size", [131_072, 262_144])
def test_the_longest_rows(device, size):
    kernel = RowKernel(nw.Layout(size), count=3)
    kernel.given(x=finite("f4", kernel.shape))
    kernel.add("x - x.sum()")
    kernel.check(device, TARGET)


CLUSTER = nw.Layout(256, threads=64, blocks=2)


@cuda.jit(device=True)
def own_sum(x):
    return CLUSTER.load(x[CLUSTER.index()]).sum()


def test_a_device_function_in_a_kernel_that_calls_index(device):
    @cuda.jit
    def kernel(x, out):
        out[CLUSTER.index(), CLUSTER.rank()] = own_sum(x)

    x, out = samples("i2", (3, 250)), np.zeros((3, 128), "i4")
    device(kernel, TARGET)[CLUSTER.launch(3)](x, out)
    assert (out == x.sum(axis=1, keepdims=True)).all()


def test_a_kernel_that_does_not_call_index_stops():
    @cuda.jit
    def kernel(x, out):
        out[cuda.grid(1)] = CLUSTER.load(x[0]).sum()

    with pytest.raises(nw.KernelFault, match=r"the kernel itself must call rows\.index\(\)"):
        nw.emulate(kernel, TARGET)[CLUSTER.launch(1)](np.zeros((1, 9), "i4"), np.zeros(128, "i4"))


@pytest.mark.parametrize("target", ["sm_75", "sm_89", *["sm_90"] * IS_MLIR])
def test_an_older_target_is_refused(target):
    @cuda.jit
    def kernel(x):
        CLUSTER.store(x[CLUSTER.index()], CLUSTER.arange(3))

    with pytest.raises(TypingError, match=f"needs sm_{100 if IS_MLIR else 90}.*loop over the row's pieces"):
        nw.compile_for(kernel, "void(int32[:, ::1])", target=target)


@pytest.mark.parametrize("call", ["np.sort(v)", "np.median(v)", "rows.topk(v, 2)", "rows.topk(x, 2)"])
def test_ordering_is_refused(call):
    source = f"def kernel(x):\n    v = rows.load(x[rows.index() :])\n    {call}"
    with pytest.raises(TypingError, match="one block"):
        nw.compile_for(cuda.jit(define(source, rows=CLUSTER)), "void(float32[::1])", target=TARGET)
