"""`rowwise`: beside torch and JAX, and its time on the host."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import numba_warp as nw

from ..results import COMPILED, COPY, FASTEST_PEER, HOST, JAX, OURS, ROWWISE, TORCH, TRITON
from . import inductor, numpy_rows, peer_rows
from .call_job import CallJob, Way, by_host_clock, import_jax, on_host, require_matching
from .row_job import TRITON_KERNELS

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
            COMPILED, lambda: functools.partial(inductor.compiled(torch, eager), *arguments), like_torch
        )
        yield Way(JAX, with_jax, like_numpy)
        yield copy_of(arguments[0])


def _lower_mad(v: np.ndarray) -> Any:
    lower_median = functools.partial(np.quantile, q=0.5, method="lower")
    return lower_median(np.abs(v - lower_median(v)))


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
    return [
        *(EverydayJob(function, length) for function in numpy_rows.FUNCTIONS for length in (64, 1024, 4096)),
        HostJob(),
    ]
