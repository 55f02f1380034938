"""What a run measured, and its JSON form."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

# The sides.
OURS, MLIR, WITHOUT_RAKING = "numba_warp", "numba_warp on numba-cuda-mlir", "numba_warp without raking"
CUB, BY_HAND, STOCK = "CUB", "best C++", "stock Numba"
COPY, READ, TORCH, TRITON = "copy", "read", "torch", "Triton"
ONE_SORT, WITH_WHERE = "one sort", "where="
COMPILED, JAX, CUPY, MEMORY, BY_LAYOUT = "torch.compile", "jax.jit", "CuPy", "memory", "by hand"
#: Stands for whichever of the `LIBRARIES` is the fastest in a case.
FASTEST_PEER, LIBRARIES = "fastest peer", (TORCH, COMPILED, JAX, CUPY)
SCALARS, ADD = "with scalars", "add"

# The groups: of primitives, and of whole kernels.
CORE, MORE, RAKING = "core", "more", "raking"
WHOLE, GRID, ORDER, FUNCTIONS = "whole", "grid", "order", "functions"
# The groups of calls on the host.
ROWWISE, MODELS, AXES, HOST = "rowwise", "models", "axes", "host"
# The group of sums by key.
KEYS = "keys"

#: The start of the names of the cases that time `nw.bincount`.
BINCOUNT = "nw.bincount"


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
    repeats_bits: bool | None = None

    @property
    def label(self) -> str:
        return f"{self.side} ({self.variant})" if self.variant else self.side


@dataclass
class CaseResult:
    """The timings of one case. A side's first is its default. `targets` has the speed-ups that we aim for."""

    name: str
    group: str
    targets: dict[str, float]
    timings: list[Timing] = field(default_factory=list)

    @property
    def family(self) -> str:
        """Returns the name without its row length, or for a top-k without the part after the comma."""
        return self.name.partition("," if self.name.startswith("top") or self.group == AXES else ", rows of")[
            0
        ]

    @property
    def our_time(self) -> float | None:
        ours = self.default(OURS)
        return ours.median_us if ours else None

    def default(self, side: str) -> Timing | None:
        return next((timing for timing in self.timings if timing.side == side), None)

    def fastest(self, side: str) -> Timing | None:
        sides = LIBRARIES if side == FASTEST_PEER else (side,)
        timed = [timing for timing in self.timings if timing.side in sides and timing.median_us]
        return min(timed, key=lambda timing: timing.median_us or 0, default=None)

    def ratio(self, peer: Timing | None) -> float | None:
        """Returns our default's speed-up over the peer: 2 means twice as fast."""
        return peer.median_us / self.our_time if peer and peer.median_us and self.our_time else None


@dataclass
class Results:
    environment: dict[str, str]
    cases: list[CaseResult]

    def group(self, name: str) -> list[CaseResult]:
        return [case for case in self.cases if case.group == name]

    def errors(self) -> list[tuple[CaseResult, Timing]]:
        return [(case, timing) for case in self.cases for timing in case.timings if timing.error]

    def core_ratios(self, fastest: bool) -> list[float]:
        """Returns our speed-up over CUB in each core case that was measured."""
        found = (case.ratio(case.fastest(CUB) if fastest else case.default(CUB)) for case in self.group(CORE))
        return [ratio for ratio in found if ratio]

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
