import numpy as np
import pytest

import numba_warp as nw

from ...harness.blocks import BLOCKS, compound_operands, looping_kernel, random_operands
from ...harness.compiler import cuda
from ...harness.kernels import TARGETS, Kernel
from ...harness.samples import (
    batch,
    compose,
    finite,
    indices,
    pick,
    recurrence,
    samples,
    seeded,
    validity,
    variants_for,
)
from ...oracle.values import BFLOAT16, DTYPES


@pytest.mark.parametrize("promised", [False, True], ids=["run-time size", "promised size"])
@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_every_block_shape(device, block, promised):
    kernel, rng = looping_kernel(block), seeded("block_reduce", block, promised)
    shape = kernel.shape
    size = {"threads": shape[1]} if promised else {}
    kernel.call("block_reduce", finite("f4", shape), **size)
    kernel.call("block_reduce", samples("i4", shape), **size)
    kernel.call("block_reduce", samples("f4", shape), "max", valid=validity(shape), **size)
    kernel.call("block_reduce", recurrence(shape), compose, **size)
    for _ in range(3):
        value, variant = random_operands(rng, shape)
        kernel.call("block_reduce", value, **variant, **size, **pick(rng, [{}, {"valid": validity(shape)}]))
    kernel.check(device, pick(rng, ["sm_75", "sm_90", "sm_90", "sm_100a"]))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_operator(device, dtype):
    kernel, rng = looping_kernel(96), seeded("operators", dtype)
    x, valid = samples(dtype, kernel.shape), validity(kernel.shape)
    for variant in variants_for(dtype):
        kernel.call("block_reduce", x, threads=96, **variant, **pick(rng, [{}, {"valid": valid}]))
    kernel.check(device)


@pytest.mark.parametrize("target", TARGETS)
def test_keys_and_compound_states_cross_warps(device, target):
    kernel = looping_kernel(160)
    shape, valid = kernel.shape, validity(kernel.shape)
    for value, op in compound_operands(shape):
        kernel.call("block_reduce", value, op, 160, valid=valid)
    for dtype, op in [("f4", "argmax"), ("f2", "argmin"), ("f8", "argmin"), ("u8", "argmax")]:
        kernel.call("block_reduce", (samples(dtype, shape), indices("i4", shape)), op, 160, valid=valid)
    for op, propagate_nan in [("min", False), ("max", True), ("absmax", False)]:
        kernel.call("block_reduce", samples("f4", shape), op, 160, propagate_nan=propagate_nan)
    kernel.call("block_reduce", samples(BFLOAT16, shape), threads=160, dtype=np.dtype("f4"))
    kernel.call("block_reduce", samples("i1", shape), threads=160, dtype=np.dtype("i1"))
    kernel.check(device, target)


@pytest.mark.parametrize(("block", "size"), [(48, 7), (128, 16), (1024, 40)])
def test_wide_batches(device, block, size):
    kernel = Kernel((3, block), grid=1)
    kernel.call("block_reduce", batch("f4", size, kernel.shape))
    kernel.call("block_reduce", batch("f4", size, kernel.shape), threads=block, valid=validity(kernel.shape))
    kernel.check(device)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_one_kernel_serves_every_size(device, target):
    @cuda.jit
    def kernel(x, out):
        t = cuda.threadIdx.x
        out[0, t], out[1, t] = nw.block_reduce((x[t], x[t]), ("sum", "min"))

    x = samples("i4", (1, 1024))[0]
    for threads in [*range(1, 68), 127, 129, 511, 513, 992, 993, 1023]:
        out = np.zeros((2, threads), "i4")
        device(kernel, target)[1, threads](x, out)
        assert ((x[:threads].sum(dtype="i4"), x[:threads].min()) == out.T).all(), threads


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("path", ["block_reduce", "AllReduce"])
def test_scratch_is_safe_with_one_warp_far_behind_or_ahead(device, path, target):
    largest = (
        nw.AllReduce("max", 128) if path == "AllReduce" else cuda.jit(lambda v: nw.block_reduce(v, "max"))
    )
    total = nw.AllReduce("sum", 128) if path == "AllReduce" else cuda.jit(lambda v: nw.block_reduce(v))

    @cuda.jit
    def kernel(x, delays, out, spent):
        t = cuda.threadIdx.x
        for turn in range(x.shape[0]):
            for _ in range(delays[turn, t // 32]):
                spent[t] = spent[t] * 3 + 1
            out[turn, 0, t] = largest(x[turn, t])
            out[turn, 1, t] = total(x[turn, t])
            out[turn, 2, t] = total(x[turn, 127 - t] & 0xFF)

    x, out = samples("i4", (8, 128)), np.zeros((8, 3, 128), "i4")
    delays = 40 * np.concatenate([np.eye(4, dtype="i4"), 1 - np.eye(4, dtype="i4")])
    device(kernel, target)[1, 128](x, delays, out, np.zeros(128, "i4"))
    expected = [x.max(axis=1), x.sum(axis=1, dtype="i4"), (x & 0xFF).sum(axis=1)]
    assert (out == np.stack(expected, axis=1)[..., None]).all()
