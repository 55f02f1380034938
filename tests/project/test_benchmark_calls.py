"""The benchmark's cases for the host's calls, on small CPU tensors: each check passes, and can fail."""

from dataclasses import replace

import pytest

from benchmarks.case import WrongResult
from benchmarks.results import OURS, TORCH
from benchmarks.whole import numpy_rows
from benchmarks.whole.axis_jobs import REDUCTIONS, AxisJob
from benchmarks.whole.rowwise_jobs import EverydayJob

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.host, pytest.mark.default_compiler, pytest.mark.filterwarnings("ignore:.*emulator")]

JOBS = [
    *(EverydayJob(function, 64) for function in numpy_rows.FUNCTIONS),
    *(AxisJob(op, 64, axis) for op in (*REDUCTIONS, "cumsum", "softmax") for axis in (0, 1)),
]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_the_check_takes_the_right_result_and_refuses_a_wrong_one(job):
    torch.manual_seed(0)
    ways = [way for way in replace(job, elements=2048).ways(torch, "cpu") if way.side in (OURS, TORCH)]
    assert len(ways) == 2
    for way in ways:
        way.verify(found := way.prepare()())
        with pytest.raises(WrongResult):
            way.verify(found * 1.1 + 1)
