"""What the harness needs from a case, and the order of work that all cases share: check, then time."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from .launches import Launch
from .recipes import Recipe
from .results import Timing

if TYPE_CHECKING:
    from .driver import Kernel
    from .gpu import Gpu

WARM_UPS, LAUNCHES = 5, 30
LATENCY_LAUNCHES = 7
BIT_REPEATS = 20  # The runs that are compared to tell whether a contender repeats its bits.


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Latency:
    """A short and a long launch of one warp or block. Their times differ by `extra_steps` steps."""

    short: Launch
    long: Launch
    extra_steps: int


@dataclass(frozen=True)
class Entry:
    """The launch to time for a contender, and the other facts to record about it."""

    launch: Launch
    kernel: Kernel | None = None
    latency: Latency | None = None
    repeats_bits: bool | None = None


@dataclass(frozen=True)
class Contender:
    """One implementation of a case. `check` runs it, raises if its result is wrong, and returns its entry."""

    side: str
    variant: str
    check: Callable[[], Entry]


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


def measure(case: Case, gpu: Gpu, failed: Sequence[Timing] = ()) -> list[Timing]:
    """Times the contenders that pass their check, and reports the errors of the rest.

    If one destroys the CUDA context, the list ends there with nothing timed. Those in `failed` are skipped.
    """
    timings, passed = [], []
    errors = {timing.label: timing.error for timing in failed}
    for contender in case.contenders(gpu):
        timing = Timing(contender.side, contender.variant)
        timings.append(timing)
        timing.error = errors.get(timing.label)
        if timing.error:
            continue
        try:
            entry = contender.check()
            gpu.time_interleaved([entry.launch], 0, 1)  # A launch that cannot be timed then fails alone.
            passed.append((timing, entry))
        except Exception as error:
            timing.error = describe(error)
            if not gpu.is_alive():
                return timings
    samples = gpu.time_interleaved([entry.launch for _, entry in passed], WARM_UPS, LAUNCHES)
    for (timing, entry), microseconds in zip(passed, samples, strict=True):
        lower, median, upper = statistics.quantiles(microseconds, n=4)
        timing.median_us, timing.spread = round(median, 2), round((upper - lower) / median, 4)
        timing.repeats_bits = entry.repeats_bits
        if kernel := entry.kernel:
            timing.registers, timing.local_bytes = kernel.registers, kernel.local_bytes
        if latency := entry.latency:
            pair = gpu.time_interleaved([latency.short, latency.long], 1, LATENCY_LAUNCHES)
            short, long = map(statistics.median, pair)
            timing.latency_ns = round(1000 * (long - short) / latency.extra_steps, 1)
    return timings
