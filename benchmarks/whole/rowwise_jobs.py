"""`rowwise`: beside torch and JAX, beside our hand-written kernels, and its time on the host."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

import numba_warp as nw
from examples import cross_entropy, norms, softmax

from ..case import Contender
from ..recipes import Recipe
from ..results import BY_LAYOUT, COMPILED, COPY, FASTEST_PEER, HOST, JAX, MODELS, OURS, ROWWISE, TORCH, TRITON
from . import numpy_rows, peer_rows
from .call_job import CallJob, Way, by_host_clock, import_jax, on_host, require_matching
from .cases import whole_kernels
from .row_jobs import TRITON_KERNELS, CrossEntropy, Norm, RowJob, Softmax

if TYPE_CHECKING:
    from ..gpu import Gpu

SAMPLED_ROWS = 24
SHARE_OF_GAPS = 0.1
HOST_CALLS = 200


def copy_of(x: Any) -> Way:
    return Way(
        COPY,
        lambda: functools.partial(x.new_empty(x.shape).copy_, x),
        lambda found: require_matching(found[-1], on_host(x[-1]), 0),
    )


@dataclass(frozen=True)
class EverydayJob(CallJob):
    """One of `numpy_rows`, with `rowwise`'s defaults."""

    function: Callable[..., Any]
    length: int

    group = ROWWISE
    targets: ClassVar = {FASTEST_PEER: 0.85}
    compiled_sides = (COMPILED, JAX, OURS)  # type: ignore[assignment]

    @property
    def name(self) -> str:
        return f"{self.function.__name__}, rows of {self.length}"

    def _arguments(self, torch: Any, device: str) -> list[Any]:
        title, x = (
            self.function.__name__,
            torch.randn(self.elements // self.length, self.length, device=device),
        )
        if title in ("nan_anomaly", "ffill"):
            x[torch.rand_like(x) < SHARE_OF_GAPS] = torch.nan
        if title == "pearson_r":
            return [x, x + torch.randn_like(x)]
        return [x, torch.randn(self.length, device=device)] if title == "rms_norm" else [x]

    def ways(self, torch: Any, device: str) -> Iterator[Way]:
        title, arguments = self.function.__name__, self._arguments(torch, device)
        sample = np.linspace(0, len(arguments[0]) - 1, SAMPLED_ROWS).astype(int)

        def verifier(function: Callable[..., Any]) -> Callable[[Any], None]:
            def verify(found: Any) -> None:
                given = [
                    on_host(each[sample] if each.ndim > 1 else each.expand(SAMPLED_ROWS, -1))
                    for each in arguments
                ]
                require_matching(found[sample], np.array([*map(function, *given)]), 1e-4)

            return verify

        def with_jax() -> Any:
            jax = import_jax()
            torch.cuda.synchronize()
            call = functools.partial(
                jax.jit(peer_rows.in_jax(jax)[title]), *map(jax.numpy.from_dlpack, arguments)
            )
            return by_host_clock(call, jax.block_until_ready)

        eager, like_numpy = peer_rows.in_torch(torch)[title], verifier(self.function)
        like_torch = verifier(_lower_mad) if title == "mad" else like_numpy
        yield Way(OURS, lambda: functools.partial(nw.rowwise(self.function), *arguments), like_numpy)
        yield Way(TORCH, lambda: functools.partial(eager, *arguments), like_torch)
        yield Way(
            COMPILED, lambda: functools.partial(torch.compile(eager, dynamic=False), *arguments), like_torch
        )
        yield Way(JAX, with_jax, like_numpy)
        yield copy_of(arguments[0])


def _lower_mad(v: np.ndarray) -> Any:
    lower_median = functools.partial(np.quantile, q=0.5, method="lower")
    return lower_median(np.abs(v - lower_median(v)))


@dataclass(frozen=True)
class ExampleJob(CallJob):
    """An example's `rowwise` function, beside the hand-written kernel of the same job."""

    job: RowJob

    group = MODELS
    targets: ClassVar = {BY_LAYOUT: 0.97}

    @property
    def name(self) -> str:
        return self.job.name

    def recipes(self) -> list[Recipe]:
        return [*super().recipes(), self.job.settings()[0].recipe]

    def ways(self, torch: Any, device: str) -> Iterator[Way]:
        job, data = self.job, self.job.data(torch, device)

        def call() -> Any:
            if isinstance(job, CrossEntropy):
                return cross_entropy.cross_entropy(*data.inputs)[::-1]
            if isinstance(job, Norm):
                return [(norms.layer_norm if job.centred else norms.rms_norm)(*data.inputs)]
            return [softmax.softmax(*data.inputs)]

        yield Way(OURS, lambda: call, data.verify)

    def contenders(self, gpu: Gpu) -> list[Contender]:
        theirs = [own for own in self.job.contenders(gpu) if own.side in (OURS, COPY)]
        return [*super().contenders(gpu), replace(theirs[0], side=BY_LAYOUT), theirs[-1]]


@dataclass(frozen=True)
class HostJob(CallJob):
    """The host's time for one small call with a new output."""

    name = "softmax of 64 rows of 1024"
    group = HOST
    targets: ClassVar = {TRITON: 1.0}

    def ways(self, torch: Any, device: str) -> Iterator[Way]:
        x = torch.randn(64, 1024, device=device)

        def with_triton() -> Any:
            kernel = importlib.import_module(TRITON_KERNELS).softmax

            def call() -> Any:
                kernel[(len(x),)](x, out := torch.empty_like(x), *x.shape, 1, x.shape[1])
                return out

            return call

        calls = {OURS: lambda: functools.partial(nw.rowwise(numpy_rows.softmax), x), TRITON: with_triton}
        for side, prepare in (calls | {TORCH: lambda: functools.partial(x.softmax, 1)}).items():
            yield Way(
                side,
                lambda prepare=prepare: by_host_clock(
                    prepare(), lambda _: torch.cuda.synchronize(), HOST_CALLS
                ),  # type: ignore[misc]
                lambda found: require_matching(found, on_host(x.double().softmax(1)), 1e-5),
            )


def rowwise_jobs() -> list[CallJob]:
    examples = [
        job for job in whole_kernels() if isinstance(job, Softmax | Norm | CrossEntropy) and not job.blocks
    ]
    return [
        *(EverydayJob(function, length) for function in numpy_rows.FUNCTIONS for length in (64, 1024, 4096)),
        *map(ExampleJob, examples),
        HostJob(),
    ]
