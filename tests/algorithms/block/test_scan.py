import itertools

import numpy as np
import pytest

import numba_warp as nw

from ... import oracle
from ...harness.blocks import BLOCKS, compound_operands, looping_kernel
from ...harness.compiler import cuda
from ...harness.samples import (
    batch,
    compose,
    finite,
    heads,
    indices,
    pick,
    recurrence,
    samples,
    seeded,
    uniform,
    validity,
    variants_for,
)
from ...harness.scan_options import initial_for, random_options
from ...oracle.values import DTYPES, Expected, each

both_ways = pytest.mark.parametrize("reverse", [False, True], ids=["forward", "reverse"])


@pytest.mark.parametrize("promised", [False, True], ids=["run-time size", "promised size"])
@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_every_block_shape(device, block, promised):
    kernel, rng = looping_kernel(block), seeded("block_scan", block, promised)
    shape = kernel.shape
    size = {"threads": shape[1]} if promised else {}
    x, flags, maps = finite("f4", shape), samples(bool, shape), recurrence(shape)
    kernel.call("block_scan", x, total=True, **size)
    kernel.call("block_scan", x, reverse=True, exclusive=True, total=True, **size)
    kernel.call("block_scan", x, **size, **random_options(rng, shape, uniform(x)) | {"head": heads(shape)})
    kernel.call("block_scan", flags, **size, **random_options(rng, shape, initial_for(flags, "sum")))
    kernel.call("block_scan", maps, compose, **size, **random_options(rng, shape, each(uniform, maps), False))
    kernel.check(device, pick(rng, ["sm_75", "sm_90", "sm_90"]))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_operator(device, dtype):
    kernel, rng = looping_kernel(96), seeded("block_scan", dtype)
    x = samples(dtype, kernel.shape)
    for variant in variants_for(dtype):
        options = random_options(rng, kernel.shape, initial_for(x, variant["op"]))
        kernel.call("block_scan", x, threads=96, **variant, **options)
    kernel.check(device, pick(rng, ["sm_75", "sm_90", "sm_90", "sm_100a"]))


@both_ways
def test_every_combination_of_options_on_a_sum(device, reverse):
    kernel = looping_kernel(200)
    x = samples("f4", kernel.shape)
    choices = {"valid": validity(x.shape), "head": heads(x.shape), "initial": uniform(finite("f4", x.shape))}
    for chosen, exclusive in itertools.product(itertools.product([False, True], repeat=3), [False, True]):
        options = dict(itertools.compress(choices.items(), chosen))
        kernel.call("block_scan", x, exclusive=exclusive, reverse=reverse, total=True, **options)
    kernel.check(device)


@pytest.mark.parametrize("threads", [64, 160, 1024])
def test_integers_in_whole_warps(device, threads):
    kernel = looping_kernel(threads)
    x, valid = samples("u4", kernel.shape), validity(kernel.shape)
    kernel.call("block_scan", x, "sum", threads)
    kernel.call("block_scan", x, "sum", threads, exclusive=True, initial=uniform(x), total=True)
    kernel.call("block_scan", x, "min", threads, reverse=True, valid=valid, total=True)
    kernel.call("block_scan", (x, x.view("f4")), "max", threads, reverse=True, exclusive=True)
    kernel.check(device)


@both_ways
def test_batches_and_compound_operators(device, reverse):
    kernel, rng = looping_kernel(150), seeded("compound", reverse)
    shape = kernel.shape
    pair = samples("f4", shape), indices("i4", shape)
    for value, op in [*compound_operands(shape), (pair, "argmax"), (batch("f2", 3, shape), "min")]:
        initial = initial_for(value, op) if op == "sum" else each(uniform, value)
        options = random_options(rng, shape, initial, has_identity=op is not compose)
        kernel.call("block_scan", value, op, **options | {"reverse": reverse})
    kernel.call("block_scan", recurrence(shape), compose, head=heads(shape), reverse=reverse, total=True)
    kernel.call("block_scan", samples("f2", shape), dtype=np.dtype("f4"), reverse=reverse)
    kernel.check(device)


@cuda.jit
def long_scan(x, out, zero):
    carry = zero[0]
    for start in range(0, len(x), cuda.blockDim.x):
        i = start + cuda.threadIdx.x
        prefix, carry = nw.block_scan(x[min(i, len(x) - 1)], valid=i < len(x), initial=carry, total=True)
        if i < len(x):
            out[i] = prefix


def test_100000_integers_carried_through_initial(device):
    x = samples("i4", (1, 100_000))[0]
    out = np.zeros_like(x)
    device(long_scan)[1, 1024](x, out, np.zeros(1, "i4"))
    assert (out == np.cumsum(x, dtype="i4")).all()


def test_100000_floats_carried_through_initial(device):
    x = finite("f4", (100, 1000))
    out, carry = np.zeros_like(x), np.zeros((1, 1), "f4")
    device(long_scan)[1, 1000](x.ravel(), out.ravel(), carry[0])
    for row in range(x.shape[0]):
        prefix, total = oracle.block_scan(x[row : row + 1], initial=carry, total=True)
        Expected(prefix.values[0]).check(out[row], f"tile {row}")
        carry = total.values
