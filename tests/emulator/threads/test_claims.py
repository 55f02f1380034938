"""Comments that say which registers threads must agree on."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ..faulting import fault_of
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
