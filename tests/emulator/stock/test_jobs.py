"""Ordinary kernels give NumPy's results, and the same results emulated as on a GPU."""

import functools

import pytest
from cuda.bindings import nvrtc

import numba_warp as nw

from ...harness.compiler import mlir_limit
from . import discrete, numerical  # noqa: F401 (they fill JOBS)
from .job import JOBS

LIMITS = {
    "histogram": mlir_limit("takes an atomic's uint8 index as signed"),
    "sum_finished_by_the_last_block": mlir_limit("has no threadfence"),
    "compaction_by_ballot": mlir_limit("has no lanemask_lt"),
    "monte_carlo": mlir_limit("cannot call its random numbers in a kernel"),
    "spin_lock": mlir_limit("has no threadfence"),
    "producer_and_consumer": mlir_limit("cannot loop over the rows of an array"),
}
NAMES = [pytest.param(name, marks=LIMITS.get(name, ())) for name in JOBS]


# From sm_100 on a newer LLVM writes the PTX, in a style of its own.
@pytest.mark.parametrize("target", ["sm_90", pytest.param("sm_100a", marks=pytest.mark.host)])
@pytest.mark.parametrize("name", NAMES)
def test_result_is_numpys(name, target, device):
    if (name, target) == ("sparse_product_by_atomics", "sm_100a") and nvrtc.nvrtcVersion()[1] == 12:
        pytest.skip("numba-cuda cannot compile a float atomic add for sm_100 with CUDA 12")
    job = JOBS[name]()
    job.check(job.run(functools.partial(device, target=target)), job.expected)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_emulator_agrees_with_the_gpu(name, device):
    job = JOBS[name]()
    job.check(JOBS[name]().run(nw.emulate), job.run(device))
