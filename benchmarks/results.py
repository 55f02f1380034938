"""What a run measured, its JSON form, and how it stands against the targets."""

from __future__ import annotations

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS, CUB, BY_HAND, STOCK = "numba_warp", "CUB", "best C++", "stock Numba"
MLIR = "numba_warp on numba-cuda-mlir"
COPY, READ, TORCH, TRITON = "copy", "read", "torch", "Triton"

CORE, MORE, PUBLISHED, WHOLE, ORDER = "core", "more", "published", "whole", "order"
GEOMETRIC_MEAN_TARGET = 1.5
TIE = 0.97
MLIR_ALLOWANCE = 1.05

# The group whose target is set against CUB's fastest variant, and the contender that only it has.
RAKING, WITHOUT_RAKING = "raking", "numba_warp without raking"


@dataclass
class Timing:
    """One contender in one case. `spread` is the interquartile range over the median."""

    side: str
    variant: str = ""
    median_us: float | None = None
    spread: float | None = None
    latency_ns: float | None = None
    registers: int | None = None
    local_bytes: int | None = None
    error: str | None = None

    @property
    def label(self) -> str:
        return f"{self.side} ({self.variant})" if self.variant else self.side


@dataclass
class CaseResult:
    """A side's first timing is its default. `targets` gives the least ratio of a peer's time to ours."""

    name: str
    group: str
    targets: dict[str, float]
    timings: list[Timing] = field(default_factory=list)

    def default(self, side: str) -> Timing | None:
        return next((timing for timing in self.timings if timing.side == side), None)

    def fastest(self, side: str) -> Timing | None:
        timed = [timing for timing in self.timings if timing.side == side and timing.median_us]
        return min(timed, key=lambda timing: timing.median_us or 0, default=None)

    def ratio(self, peer: Timing | None) -> float | None:
        """The peer's time over that of our default: above 1, we are faster."""
        ours = self.default(OURS)
        if peer and peer.median_us and ours and ours.median_us:
            return peer.median_us / ours.median_us
        return None

    def verdict(self) -> str:
        """CUB's default must meet the target and its fastest variant a tie; other peers' fastest counts."""
        ours = self.default(OURS)
        misses = ["local memory"] if ours and ours.local_bytes else []
        for side, target in self.targets.items():
            ratio = self.ratio(self.fastest(side))
            if ratio is None:
                return "not measured"
            against_default = side == CUB and self.group not in (RAKING, ORDER)
            if (self.ratio(self.default(side)) or 0 if against_default else ratio) < target:
                misses.append(side)
            elif side == CUB and ratio < TIE:
                misses.append("fastest CUB only")
        if through_mlir := self.default(MLIR):
            if (ratio := self.ratio(through_mlir)) is None:
                return "not measured"
            if ratio > MLIR_ALLOWANCE or through_mlir.local_bytes:
                misses.append("MLIR")
        return f"missed: {', '.join(misses)}" if misses else "met"


@dataclass
class Results:
    environment: dict[str, str]
    cases: list[CaseResult]

    def group(self, name: str) -> list[CaseResult]:
        return [case for case in self.cases if case.group == name]

    def errors(self) -> list[tuple[CaseResult, Timing]]:
        return [(case, timing) for case in self.cases for timing in case.timings if timing.error]

    def geometric_mean(self, fastest: bool) -> tuple[float, int] | None:
        """CUB's time over ours across the core rows that were measured, and their number."""
        found = (case.ratio(case.fastest(CUB) if fastest else case.default(CUB)) for case in self.group(CORE))
        ratios = [ratio for ratio in found if ratio]
        return (statistics.geometric_mean(ratios), len(ratios)) if ratios else None

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Results:
        document = json.loads(path.read_text())
        cases = [
            CaseResult(**{**case, "timings": [Timing(**timing) for timing in case["timings"]]})
            for case in document["cases"]
        ]
        return cls(document["environment"], cases)
