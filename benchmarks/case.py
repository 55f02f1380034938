"""What the harness needs from a case, and the order of work that all cases share: check, then time."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from .recipes import Recipe
from .results import Timing

if TYPE_CHECKING:
    from .driver import Kernel
    from .gpu import Gpu

Launch = Callable[[], object]

WARM_UPS, LAUNCHES = 5, 30
LATENCY_LAUNCHES = 7


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Latency:
    """Two launches of one warp or block. Their difference is the time of `extra_steps` steps."""

    short: Launch
    long: Launch
    extra_steps: int


@dataclass(frozen=True)
class Checked:
    """A contender whose result was right."""

    launch: Launch
    kernels: Sequence[Kernel] = field(default_factory=tuple)
    latency: Latency | None = None


@dataclass(frozen=True)
class Contender:
    side: str
    variant: str
    check: Callable[[], Checked]


class Case(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def group(self) -> str: ...

    @property
    def targets(self) -> dict[str, float]: ...

    def recipes(self) -> list[Recipe]: ...

    def contenders(self, gpu: Gpu) -> list[Contender]: ...


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1500]


def measure(case: Case, gpu: Gpu) -> list[Timing]:
    """Times the contenders that pass their check, and reports the errors of the rest."""
    timings, passed = [], []
    for contender in case.contenders(gpu):
        timing = Timing(contender.side, contender.variant)
        timings.append(timing)
        try:
            passed.append((timing, contender.check()))
        except Exception as error:
            timing.error = describe(error)
            if not gpu.is_alive():
                return timings
    samples = gpu.time_interleaved([checked.launch for _, checked in passed], WARM_UPS, LAUNCHES)
    for (timing, checked), microseconds in zip(passed, samples, strict=True):
        lower, median, upper = statistics.quantiles(microseconds, n=4)
        timing.median_us, timing.spread = round(median, 2), round((upper - lower) / median, 4)
        timing.registers = max((kernel.registers for kernel in checked.kernels), default=None)
        timing.local_bytes = max((kernel.local_bytes for kernel in checked.kernels), default=None)
        if latency := checked.latency:
            pair = gpu.time_interleaved([latency.short, latency.long], 1, LATENCY_LAUNCHES)
            short, long = map(statistics.median, pair)
            timing.latency_ns = round(1000 * (long - short) / latency.extra_steps, 1)
    return timings
