"""Comments that say which registers threads must agree on."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ..faulting import fault_of, finding_of, quiet
from ..inline_ptx import ptx_function

pytestmark = pytest.mark.host


def test_lanes_must_agree_only_with_those_of_their_mask_and_warp():
    claim = ptx_function("// numba_warp claim.lanes %0, %1: halves must agree", arguments=2)

    def kernel(x):
        claim(0xFFFF << (cuda.laneid & 16), x[cuda.threadIdx.x])  # fault

    x = np.arange(64) // 16
    nw.emulate(kernel)[1, 64](x)
    x[53] = 9
    fault = fault_of(kernel, (1, 64), x, match=r"disagrees with thread \(48, 0, 0\): halves must agree")
    assert fault.thread == (53, 0, 0)


@pytest.mark.parametrize("dtype", [np.int8, np.float64])
def test_an_initial_that_differs_between_threads(dtype):
    def kernel(x, out, starts):
        t, i = cuda.threadIdx.x, cuda.grid(1)
        out[0, i] = nw.warp_scan(x[i], "max", width=8, initial=starts[0, i])  # fault
        out[1, i] = nw.block_scan(x[i], initial=starts[1, i])  # fault
        nw.tile_scan(x[:64], out[2, i - t : i - t + 64], initial=starts[2, i])  # fault

    x, out = np.ones(128, dtype), np.zeros((3, 128), dtype)
    starts = (np.arange(128) // np.array([[8], [64], [64]])).astype(dtype)
    quiet(kernel, (2, 64), x, out, starts)
    for row, call in enumerate(["warp_scan", "block_scan", "tile_scan"]):
        wrong = starts.copy()
        wrong[row, 107] = 99
        fault = finding_of(kernel, (2, 64), x, out, wrong, match=f"(?s)the same initial.*{call}")
        assert (fault.block, fault.thread) == ((1, 0, 0), (43, 0, 0))
