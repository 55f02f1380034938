"""The benchmark's sums by key: its kernels pass its checks, and a wrong sum does not."""

import dataclasses
import re

import pytest

from benchmarks.case import WrongResult
from benchmarks.results import CUB, KEYS, OURS, TORCH, CaseResult, Results, Timing
from benchmarks.targets import summary
from benchmarks.whole.keyed_jobs import Keys, Pairs, keyed_jobs

pytestmark = pytest.mark.default_compiler

JOBS = [dataclasses.replace(job, count=9000) for job in keyed_jobs() if job.keys == Keys(256)]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
@pytest.mark.slow
def test_right_sums_pass_and_a_lost_pair_does_not(job, device):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    pairs = Pairs(torch, job.keys, job.count, job.dtype, "cpu")
    kernels = [setting for setting in job.settings() if setting.side != CUB]

    def run(setting, count):
        bins, verify = job.bins_for(setting, pairs)
        arrays = pairs.keys[:count].numpy(), pairs.x[:count].numpy(), bins.numpy()
        device(setting.recipe.kernel())[setting.blocks, setting.threads](*arrays)
        verify(bins)

    for setting in kernels:
        run(setting, job.count)
        with pytest.raises(WrongResult):
            run(setting, job.count - 3)
    sides = {setting.side for setting in job.settings()}
    for contender in job.host_calls(pairs):
        contender.check()
        sides.add(contender.side)
    assert sides >= {OURS, *job.targets}


@pytest.mark.host
@pytest.mark.parametrize(("slowest", "outcome"), [(128, "2.50x .*: met"), (800, "1.00x .*: missed")])
def test_the_mean_of_bincount_is_judged(slowest, outcome):
    cases = [
        CaseResult(JOBS[-1].name, KEYS, {}, [Timing(OURS, "", ours), Timing(TORCH, "", 100)])
        for ours in (12.5, slowest)
    ]
    (line,) = summary(Results({}, cases))
    assert re.search(outcome, line)
