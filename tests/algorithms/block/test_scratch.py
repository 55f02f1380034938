"""One call site alone in a loop, so that no other call's barriers protect its scratch from the next turn."""

import pytest

from ...harness.kernels import Kernel
from ...harness.samples import samples

SHAPE = (4, 128)
every_path = pytest.mark.parametrize(
    ("dtype", "op", "target"), [("u4", "sum", "sm_90"), ("f4", "sum", "sm_75"), ("f4", "max", "sm_90")]
)


@every_path
@pytest.mark.parametrize("threads", [None, 128])
@pytest.mark.parametrize("name", ["block_reduce", "block_scan"])
def test_block_calls(device, name, threads, dtype, op, target):
    kernel = Kernel(SHAPE, grid=1)
    kernel.call(name, samples(dtype, SHAPE), op, threads)
    kernel.check(device, target)


@every_path
@pytest.mark.parametrize("geometry", [{}, {"stride": 4}, {"offset": 32, "barrier": 1}], ids=str)
def test_allreduce(device, geometry, dtype, op, target):
    kernel = Kernel(SHAPE, grid=1)
    kernel.all_reduce(samples(dtype, SHAPE), op, 64, **geometry)
    kernel.check(device, target)
