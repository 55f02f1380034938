"""Our calls on the host, beside the hand-written kernel and the peers of the same job."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numba_warp as nw

from ..case import Contender
from ..recipes import Recipe
from ..results import BY_LAYOUT, COPY, CUB, GRID, MODELS, OURS, TRITON
from .call_job import CallJob, Way
from .cases import whole_kernels
from .grid_jobs import ArrayScan
from .job import Job
from .row_job import HandWritten, RowJob
from .row_jobs import CrossEntropy, Norm, Softmax
from .two_row_jobs import two_row_jobs

if TYPE_CHECKING:
    from ..gpu import Gpu

LONGEST_AS_FAST_AS_A_COPY = 32768
CROSS_ENTROPY_TARGETS = {32000: 0.9, 128256: 0.78}


def _as_peers(job: Job, gpu: Gpu) -> list[Contender]:
    return [replace(each, side=BY_LAYOUT) if each.side == OURS else each for each in job.contenders(gpu)]


@dataclass(frozen=True)
class ModelJob(CallJob):
    """A row kernel of a model, through `rowwise`."""

    job: RowJob

    group = MODELS

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def targets(self) -> dict[str, float]:
        job = self.job
        if not isinstance(job, HandWritten):
            return job.targets
        targets = {BY_LAYOUT: 0.97}
        if job.dtype != "bfloat16":
            return targets
        if isinstance(job, CrossEntropy):
            return targets | {COPY: CROSS_ENTROPY_TARGETS[job.length], TRITON: 1.0}
        if job.function != "rms_norm" and job.length <= LONGEST_AS_FAST_AS_A_COPY:
            return targets | {COPY: 0.95}
        return targets

    def recipes(self) -> list[Recipe]:
        return [*super().recipes(), *self.job.recipes()]

    def ways(self, torch: Any, device: str) -> Iterator[Way]:
        data = self.job.data(torch, device)
        yield Way(OURS, lambda: functools.partial(self.job.with_rowwise, *data.inputs), data.verify)

    def contenders(self, gpu: Gpu) -> list[Contender]:
        peers = _as_peers(self.job, gpu)
        if self.job.dtype == "float32":  # To save time: the hand-written kernel's case has the others.
            peers = [peer for peer in peers if peer.side in (BY_LAYOUT, COPY)]
        return [*super().contenders(gpu), *peers]


@dataclass(frozen=True)
class ScanJob(CallJob):
    """`nw.scan` of a whole array, with default arguments."""

    group = GRID
    targets: ClassVar = {CUB: 1.1}

    @property
    def job(self) -> ArrayScan:
        return ArrayScan(input_bytes=4 * self.elements, compares_bits=False)

    @property
    def name(self) -> str:
        return f"{self.job.name} with nw.scan"

    def recipes(self) -> list[Recipe]:
        return [*super().recipes(), *self.job.recipes()]

    def ways(self, torch: Any, device: str) -> Iterator[Way]:
        data = self.job.data(torch, device)
        yield Way(OURS, lambda: lambda: [nw.scan(data.inputs[0])], data.verify)

    def contenders(self, gpu: Gpu) -> list[Contender]:
        return [*super().contenders(gpu), *_as_peers(self.job, gpu)]


def model_jobs() -> list[CallJob]:
    jobs: list[RowJob] = [
        job for job in whole_kernels() if isinstance(job, Softmax | Norm | CrossEntropy) and not job.blocks
    ]
    jobs += [Norm("bfloat16", 32768, centred=True), CrossEntropy("bfloat16", 128256), *two_row_jobs()]
    return [*map(ModelJob, jobs), ScanJob(elements=1 << 27)]
