"""CPython copies a loop's test and a function's last instructions; a collective there must stay one call."""

import math

import numpy as np
import pytest

import numba_warp as nw
from numba_warp import block_reduce
from numba_warp.backends.bytecode.copies import jumps_to_originals

from ...harness.compiler import IS_MLIR, cuda
from ...harness.kernels import define

reduce = nw.AllReduce(lambda a, b: a + b, 64)
named = nw.AllReduce("sum", 64, barrier=2)


def conditional_argument(i):
    return nw.block_reduce(i if i % 3 else 0)


def conditional_keyword(i):
    return nw.block_reduce(i, valid=i if i % 3 else 0)


def nested_call(i):
    return abs(reduce(i if i % 3 else 0))


def after_branches(i):
    if i % 3 == 0:
        value = 0
    elif i % 3 == 1:
        value = i
    else:
        value = abs(i)
    return block_reduce(value)


def two_calls_on_one_line(i):
    return reduce(i) if cuda.blockIdx.x else nw.block_reduce(i, "sum", valid=i % 3)


@pytest.mark.parametrize("inline", ["never", "always"])
@pytest.mark.parametrize(
    "function, calls",
    [
        (conditional_argument, 1),
        (conditional_keyword, 1),
        (nested_call, 1),
        (after_branches, 1),
        (two_calls_on_one_line, 2),
    ],
)
def test_a_call_before_a_return(device, function, calls, inline):
    total = cuda.jit(function, device=True, inline=inline)

    @cuda.jit
    def kernel(out):
        out[cuda.threadIdx.x] = total(cuda.threadIdx.x)

    out = np.zeros(64, np.int64)
    device(kernel)[1, 64](out)
    assert (out == sum(i for i in range(64) if i % 3)).all()
    # numba-cuda-mlir inlines it all the same, and also leaves the function in the PTX.
    functions = 2 if IS_MLIR and inline == "never" else 1
    assert nw.compile_for(kernel, "int64[::1],").count("bar") == 2 * calls * functions


def test_calls_that_the_user_wrote_apart_keep_their_constants(device):
    @cuda.jit(device=True)
    def extreme(i):
        return nw.warp_reduce(i, "min") if cuda.blockIdx.x else nw.warp_reduce(i, "max")

    @cuda.jit
    def kernel(out):
        out[cuda.grid(1)] = extreme(cuda.laneid)

    out = np.ones(64, np.int32)
    device(kernel)[2, 32](out)
    assert out.tolist() == [31] * 32 + [0] * 32


def test_calls_under_another_name_stay_apart(device):
    @cuda.jit(device=True)
    def extreme(t, c):
        r = nw.warp_reduce
        return r(t, "min") if c else r(t, "max")

    @cuda.jit
    def kernel(out):
        out[cuda.grid(1)] = extreme(cuda.laneid, cuda.blockIdx.x)

    out = np.ones(64, np.int32)
    device(kernel)[2, 32](out)
    assert out.tolist() == [31] * 32 + [0] * 32


@pytest.mark.parametrize("inline", ["never", "always"])
@pytest.mark.parametrize("collective", [nw.block_reduce, named], ids=["block", "named barrier"])
def test_a_call_behind_device_functions(device, collective, inline):
    jit = cuda.jit(device=True, inline=inline)
    total = jit(lambda v: collective(v))
    deeper = jit(lambda t: total(t if t % 2 else 0))
    deepest = jit(lambda t: deeper(t if t % 4 else 0))
    through_argument = jit(lambda t, given: given(t if t % 2 else 0))

    @cuda.jit
    def kernel(out):
        t = cuda.threadIdx.x
        out[0, t], out[1, t], out[2, t] = deeper(t), deepest(t), through_argument(t, collective)

    out = np.zeros((3, 64), np.int64)
    device(kernel)[1, 64](out)
    assert (out == 1024).all()


def test_a_lambda_before_a_return(device):
    @cuda.jit(device=True)
    def total(t):
        return nw.warp_reduce(t if t % 2 else 0, lambda a, b: a + b)

    @cuda.jit
    def kernel(out):
        out[cuda.laneid] = total(cuda.laneid)

    out = np.zeros(32, np.int64)
    device(kernel)[1, 32](out)
    assert (out == 256).all()


@pytest.mark.parametrize("padding", [0, 150], ids=["short", "with long jumps"])
@pytest.mark.parametrize("call", ['nw.block_reduce(n, "max")', "highest(n)"])
def test_a_call_in_the_test_of_a_loop(device, call, padding):
    source = f"""
        def kernel(out):
            t = cuda.threadIdx.x
            n = t % 4
            while {call} > 0:
                n -= 1
                if t % 2:
                    continue
                {"n += 0; " * padding}out[t] += 1
    """
    kernel = cuda.jit(define(source, highest=nw.AllReduce("max", 64, barrier=1)))
    out = np.zeros(64, np.int32)
    device(kernel)[1, 64](out)
    assert out.tolist() == [3, 0] * 32


@pytest.mark.host
def test_functions_without_collectives_are_left_alone():
    @cuda.jit(device=True)
    def half(x):
        return math.floor(np.float32(x) / 2)

    def ordinary(x, flat, square):
        while half(x) > abs(x - 9):
            x -= 1
        return len(flat if x else square)

    def collective(x):
        while nw.warp_reduce(half(x)):
            x -= 1

    assert not jumps_to_originals(ordinary)
    assert jumps_to_originals(collective)
