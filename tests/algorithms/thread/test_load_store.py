import numpy as np
import pytest

import numba_warp as nw

from ... import oracle
from ...harness.compiler import cuda
from ...harness.kernels import define
from ...harness.samples import finite, samples
from ...harness.slots import SLOT, column, keep, numba_type
from ...oracle.values import BFLOAT16, DTYPES, Expected

LENGTH = 1200
CONTIGUOUS = [np.s_[:], np.s_[1:], np.s_[2:-3], np.s_[4:9], np.s_[8:40], np.s_[3:4], np.s_[5:5]]
STRIDED = [np.s_[::2], np.s_[1::3], np.s_[::-1]]
CASES = [
    *[(dtype, (1, 3, 16 // dtype.itemsize) if dtype.itemsize < 8 else (1, 2)) for dtype in DTYPES],
    (np.dtype("f4"), (2, 7, 12)),
    (BFLOAT16, (2, 4, 10)),
    (np.dtype("u1"), (256,)),
]
every_type = pytest.mark.parametrize(("dtype", "counts"), CASES, ids=str)


def views_for(dtype):
    """A strided array costs a second compilation, so only some types get one."""
    return CONTIGUOUS + (STRIDED if dtype.name in ("int8", "bfloat16", "float32", "complex128") else [])


def buffer_of(dtype):
    return samples(dtype, (LENGTH // 10, 10)).flatten()


@every_type
def test_load(device, dtype, counts):
    """Every start from before the array to beyond it, so every alignment and both ends."""
    loads = "".join(f"nw.load(array, starts[i], {count}), " for count in counts)
    kernel = define(
        f"""
        def kernel(array, starts, out):
            i = cuda.grid(1)
            keep(out, i * {sum(counts)}, 0, TYPES, ({loads}))
        """,
        keep=keep,
        TYPES=numba_type(tuple((np.empty(0, dtype),) * count for count in counts)),
    )
    kernel, buffer = cuda.jit(kernel), buffer_of(dtype)
    for view in views_for(dtype):
        array = buffer[view]
        far = [-(2**40), -(2**32), -300, 2**31, 2**32, 2**40, 2**63 - 300, -(2**63)]
        starts = np.concatenate([np.arange(-20, 40), len(array) + np.arange(-50, 10), far])
        out = np.zeros((128, sum(counts)), SLOT)
        device(kernel)[2, 64](array, starts, out.ravel())
        got = np.stack([column(out, index, dtype) for index in range(sum(counts))], axis=1)
        for count, rows in zip(counts, np.split(got, np.cumsum(counts)[:-1], axis=1), strict=True):
            oracle.load(array, starts, count).check(rows, f"{count} from {view}")


@every_type
def test_store(device, dtype, counts):
    """Threads write runs that do not overlap, at every alignment, and nothing round them may change."""
    stores = "".join(
        f"""
            if count == {count}:
                nw.store(array, starts[i], nw.load(rows[i], 0, {count}))"""
        for count in counts
    )
    kernel = define(
        f"""
        def kernel(array, starts, rows, count):
            i = cuda.threadIdx.x{stores}
        """
    )
    kernel = cuda.jit(kernel)
    for count in counts:
        rows = samples(dtype, (40, count), "rows")
        for view in views_for(dtype):
            buffer, expected = buffer_of(dtype), buffer_of(dtype)
            runs = np.arange(36) * (count + 1 + count % 2)
            low, high = runs[:18] - count - count // 2, len(buffer[view]) + count // 2 - runs[:18]
            high = np.where(high >= low[-1] + count, high, 2**33 + runs[:18])
            if len(buffer[view]) < low[-1]:
                high[:] = 2**33
            starts = np.concatenate([low, high, [-(2**32), 2**32, -(2**63), 2**63 - 300]])
            device(kernel)[1, 40](buffer[view], starts, rows, count)
            oracle.store(expected[view], starts, rows)
            Expected(expected, keeps_nan_bits=True).check(buffer, f"{count} to {view}")


@pytest.mark.parametrize("dtype", ["f4", "f2", BFLOAT16], ids=str)
def test_fill_is_cast_to_the_arrays_type(device, dtype):
    @cuda.jit
    def kernel(array, fill, out):
        t = cuda.threadIdx.x
        nw.store(out[0, t], 0, nw.load(array, 4 * t - 6, 4, -np.inf))
        nw.store(out[1, t], 0, nw.load(array, 4 * t - 6, fill=fill, count=4))
        nw.store(out[2, t], 0, nw.load(array, 4 * t - 6, 4, fill=7))

    array, out = finite(dtype, (21,)), np.zeros((3, 8, 4), dtype)
    device(kernel)[1, 8](array, 0.1, out)
    for got, fill in zip(out, [-np.inf, 0.1, 7], strict=True):
        oracle.load(array, 4 * np.arange(8) - 6, 4, fill).check(got, fill)


@pytest.mark.parametrize("start_type", ["i4", "u4", "u8", "i1"])
def test_starts_of_every_integer_type(device, start_type):
    @cuda.jit
    def kernel(array, starts, out):
        t = cuda.threadIdx.x
        nw.store(out[t], 0, nw.load(array, starts[t], 4, -1))

    limits = np.iinfo(start_type)
    largest = min(limits.max, 2**63 + 1)
    starts = np.array([0, 4, 5, 126, largest, largest - 1, max(limits.min, -2), limits.min], start_type)
    array, out = np.arange(200, dtype="i4"), np.zeros((8, 4), "i4")
    device(kernel)[1, 8](array, starts, out)
    oracle.load(array, np.minimum(starts, min(limits.max, 2**62)), 4, -1).check(out)


@pytest.mark.parametrize(
    ("source", "dtype"),
    [("f8", "f4"), ("f4", BFLOAT16), ("f4", "f2"), ("f2", "f8"), ("i8", "i1"), ("i4", "f4")],
)
def test_store_converts_and_takes_a_scalar(device, source, dtype):
    @cuda.jit
    def kernel(x, out):
        t = cuda.threadIdx.x
        nw.store(out[0], 4 * t, (x[t, 0], x[t, 1], x[t, 2], x[t, 3]))
        nw.store(out[1], values=x[t, 0], start=5 * t - 5)
        nw.store(out[2], 3 * t, (x[t, 0], 1, 2.0))

    x, t = samples(source, (64, 4)), np.arange(64)
    out, expected = np.zeros((2, 3, 250), dtype)
    device(kernel)[1, 64](x, out)
    oracle.store(expected[0], 4 * t, x)
    oracle.store(expected[1], 5 * t - 5, x[:, :1])
    oracle.store(expected[2], 3 * t, x[:, :1])
    oracle.store(expected[2], 3 * t + 1, np.tile([1, 2], (64, 1)))
    Expected(expected).check(out)


def test_shared_local_and_read_only_arrays(device):
    table = np.arange(100, 140, dtype="f4")

    @cuda.jit
    def kernel(x, out):
        t = cuda.threadIdx.x
        shared, local = cuda.shared.array(131, np.float32), cuda.local.array(6, np.float32)
        nw.store(shared[1:], 4 * t, nw.load(x, 4 * t, 4))
        cuda.syncthreads()
        nw.store(local, t % 3, nw.load(shared[1:], 124 - 4 * t, 4))
        nw.store(out[0], 4 * t, nw.load(local, t % 3, 4))
        nw.store(out[1], 4 * t, nw.load(cuda.const.array_like(table), 4 * t, 4))

    x, out = finite("f4", (128,)), np.zeros((2, 128), "f4")
    x.flags.writeable = False
    device(kernel)[1, 32](x, out)
    assert (out[0].reshape(32, 4) == x.reshape(32, 4)[::-1]).all()
    assert (out[1] == np.pad(table, (0, 88))).all()


def test_they_are_ordered_with_ordinary_accesses(device):
    @cuda.jit
    def kernel(x, out):
        i = 4 * cuda.threadIdx.x
        before = nw.load(x, i, 4)
        x[i + 1] = 5
        after = nw.load(x, i, 4)
        nw.store(x, i, (6, 7, 8, 9))
        nw.store(out, i, (before[1], after[1], x[i + 1], nw.load(x, i, 4)[3]))

    x, out = np.ones(128, "i4"), np.zeros(128, "i4")
    device(kernel)[1, 32](x, out)
    assert (out.reshape(32, 4) == (1, 5, 7, 9)).all()
