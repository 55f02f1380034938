"""`nw.reduce`, `nw.scan` and a `rowwise` softmax along each axis of a matrix, beside torch and CuPy."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numba_warp as nw

from ..results import AXES, COPY, CUPY, FASTEST_PEER, MEMORY, OURS, TORCH
from . import numpy_rows
from .call_job import CallJob, Way, on_host, require_matching
from .rowwise_jobs import copy_of

#: The length of the rows or the columns, and their axis. The other length is what 2^26 elements leave.
LINES = [
    (4, 1),
    (64, 1),
    (8192, 1),
    (1 << 22, 1),
    (4, 0),
    (64, 0),
    (1024, 0),
    (8192, 0),
    (1 << 18, 0),
    (1 << 22, 0),
    (1 << 24, 0),
]
SOFTMAX_TARGETS = {4: 0.85, 64: 0.85, 256: 0.85, 1024: 0.6, 4096: 0.28, 8192: 0.28}
REDUCTIONS = ("sum", "max", "argmax", "mean", "var")
FEW_COLUMNS = 16
# torch would take seconds for a cumulative sum of longer columns than this.
LONGEST_TORCH_SCAN = 1 << 18
SAMPLED_LINES, SAMPLED_ELEMENTS = 3, 4096


@dataclass(frozen=True)
class AxisJob(CallJob):
    op: str
    length: int
    axis: int

    group = AXES

    @property
    def shape(self) -> tuple[int, int]:
        # The longest columns come three to a line, which is the most awkward number.
        count = 3 if self.elements // self.length == 4 else self.elements // self.length
        return (self.length, count) if self.axis == 0 else (count, self.length)

    @property
    def name(self) -> str:
        sizes = (f"2^{size.bit_length() - 1}" if size > 8192 else size for size in self.shape)
        return "{}, axis {} of ({}, {})".format(self.op, self.axis, *sizes)

    @property
    def targets(self) -> dict[str, float]:
        if self.op in REDUCTIONS:
            return {MEMORY: 0.7 if self.axis == 0 and self.shape[1] < FEW_COLUMNS else 0.8, FASTEST_PEER: 0.8}
        return {COPY: 0.55 if self.op == "cumsum" else SOFTMAX_TARGETS[self.length]}

    def _with(self, x: Any) -> Any:
        """Returns the call in torch or CuPy, whichever `x` belongs to."""
        if hasattr(x, "amax") and self.op in ("max", "var"):
            return functools.partial(
                x.amax if self.op == "max" else functools.partial(x.var, correction=0), self.axis
            )
        return functools.partial(getattr(x, self.op), self.axis)

    def _ours(self, x: Any) -> Any:
        if self.op == "softmax":
            return functools.partial(nw.rowwise(numpy_rows.softmax), x, axis=self.axis)
        if self.op == "cumsum":
            return functools.partial(nw.scan, x, "sum", self.axis)
        return functools.partial(nw.reduce, x, self.op, self.axis)

    def ways(self, torch: Any, device: str) -> Iterator[Way]:
        x, other = torch.randn(self.shape, device=device) + 1, 1 - self.axis
        lines = torch.linspace(0, self.shape[other] - 1, SAMPLED_LINES, dtype=torch.float64).long().to(device)

        @functools.cache
        def expected() -> Any:
            rows = x.index_select(other, lines).movedim(self.axis, 1).contiguous().double()
            return on_host(sampled(AxisJob(self.op, self.length, 1)._with(rows)()))

        def sampled(rows: Any) -> Any:
            return rows[:, :: -(-self.length // SAMPLED_ELEMENTS)] if rows.ndim > 1 else rows

        def verifier(tolerance: float) -> Any:
            def verify(found: Any) -> None:
                found = torch.as_tensor(found, device=device)
                found = found.movedim(self.axis, 1) if found.ndim > 1 else found
                require_matching(sampled(found[lines]), expected(), 0 if self.op == "argmax" else tolerance)

            return verify

        yield Way(OURS, lambda: self._ours(x), verifier(1e-5))
        # The peers add long columns in order, and so lose more digits.
        if self.op != "cumsum" or self.axis == 1 or self.length <= LONGEST_TORCH_SCAN:
            yield Way(TORCH, lambda: self._with(x), verifier(1e-2))
        if self.op != "softmax":
            yield Way(CUPY, lambda: self._with(importlib.import_module("cupy").asarray(x)), verifier(1e-2))
        yield self._memory(torch, x) if self.op in REDUCTIONS else copy_of(x)

    def _memory(self, torch: Any, x: Any) -> Way:
        """Reads as many bytes as the input and the result have together, with torch's sum of a flat array."""
        words = x.numel() + self.shape[1 - self.axis] * (2 if self.op == "argmax" else 1)
        return Way(
            MEMORY,
            lambda: torch.rand(words, device=x.device).sum,
            lambda found: require_matching(found[None] / words, on_host(torch.tensor([0.5])), 0.2),
        )


def axis_jobs() -> list[CallJob]:
    return [
        *(AxisJob("softmax", length, 0) for length in SOFTMAX_TARGETS),
        *(AxisJob(op, *line) for op in (*REDUCTIONS, "cumsum") for line in LINES),
    ]
