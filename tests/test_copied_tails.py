"""CPython copies a function's last instructions into each branch; a collective there must stay one call."""

import numpy as np
import pytest
from numba import cuda

import numba_warp as nw
from numba_warp import block_reduce

reduce = nw.AllReduce(lambda a, b: a + b, 64)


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
    assert nw.compile_for(kernel, "int64[::1],").count("bar") == 2 * calls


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
