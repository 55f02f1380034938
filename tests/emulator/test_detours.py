"""An absent lane's value may steer a computation, as long as the result is dropped."""

import math

import numpy as np
import pytest
from numba import cuda

import numba_warp as nw

from .faulting import fault_of

pytestmark = pytest.mark.host

LANES = 20
FUNCTIONS = {
    "exp": lambda v: math.exp(v),
    "log": lambda v: math.log(v),
    "sin": lambda v: math.sin(v),
    "sin32": lambda v: math.sin(np.float32(v)),
    "pow": lambda v: math.pow(v, 1.5),
    "float //": lambda v: v // 3.0,
    "int //": lambda v: 1000 // np.int64(v),
    "int %": lambda v: 1000 % np.int64(v),
}


@pytest.mark.parametrize("target", ["sm_90", "sm_100a"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_of_an_absent_lanes_value(name, target):
    function = cuda.jit(FUNCTIONS[name])

    def kernel(x, out, kept):
        t = cuda.threadIdx.x
        result = np.float64(function(cuda.shfl_down_sync(-1, x[t], 1)))
        out[t] = cuda.selp(t < kept, result, 0.0)  # fault

    x, out = np.arange(1.0, LANES + 1), np.ones(LANES)
    nw.emulate(kernel, target)[1, LANES](x, out, LANES - 1)
    np.testing.assert_allclose(out, [*map(FUNCTIONS[name], x[1:]), 0], rtol=1e-6)
    if name in ("exp", "int //"):
        fault_of(kernel, (1, LANES), x, out, LANES, match="stores a value .* from lane 20", target=target)


def test_what_a_detour_chose_is_spoilt_though_not_computed_from_the_value():
    def in_a_register(x, out):
        t, steps = cuda.threadIdx.x, 0
        value = cuda.shfl_down_sync(-1, x[t], 1)
        while value > 1:
            value, steps = value / 2, steps + 1
        out[t] = steps  # fault

    def in_a_local_array(x, out):
        t, flags = cuda.threadIdx.x, cuda.local.array(LANES, np.int32)
        flags[t] = 0
        if cuda.shfl_down_sync(-1, x[t], 1) > 1:
            flags[LANES - 1 - t // LANES] = 1
        out[t] = flags[t]  # fault

    for kernel in (in_a_register, in_a_local_array):
        fault = fault_of(kernel, (1, LANES), np.full(LANES, 8.0), np.zeros(LANES), match="from lane 20")
        assert fault.thread == (LANES - 1, 0, 0)
