"""The calls that the harness times."""

from collections.abc import Callable
from dataclasses import dataclass

# A contender that takes longer than this gets one launch to warm up, and only a few more.
SLOW_MICROSECONDS, FEWEST_LAUNCHES = 3000, 3

Launch = Callable[[], object]


@dataclass(frozen=True)
class SelfTimed:
    """A launch that CUDA events cannot time, with a function that measures it in microseconds."""

    launch: Launch
    microseconds: Callable[[], float]

    def __call__(self) -> object:
        return self.launch()


@dataclass(frozen=True)
class Waiting:
    """A launch that synchronises with the device part of the way through, so its time includes host time."""

    launch: Launch

    def __call__(self) -> object:
        return self.launch()
