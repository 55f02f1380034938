"""Writes the report of a race, with advice that fits what the two threads have done."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..faults import Findings, Race, Related
from ..geometry import WARP
from ..ptx.program import Values
from .clocks import Clocks

ATOMIC_VERB = "atomically updates"
_CLUSTERS = "the cluster's"
_FENCES = "cuda.threadfence() on both sides: before the flag is written, and after it is read"


class RaceReporter(NamedTuple):
    """Reports the races that a detector finds in one memory `space`, "global" or "shared"."""

    clocks: Clocks
    findings: Findings
    space: str

    def report(
        self, times: Values, others: Values, threads: Values, name: Callable[[int], str] | None
    ) -> None:
        """Reports that the latest access by `threads` races with the accesses by `others` at `times`.

        `name` gives the name of the array that a thread is accessing.
        """
        # One earlier access may be on an accepted line, and must not hide another that is not.
        for first in np.sort(np.unique(times, return_index=True)[1]).tolist():
            time, other, thread = int(times[first]), int(others[first]), int(threads[first])
            (_, site), (_, other_site) = self.clocks.events[-1], self.clocks.events[time]
            describe = functools.partial(self._describe, time, other, thread, name)
            self.findings.add_race(site, other_site, describe, self.clocks.batch)

    def _describe(self, time: int, other: int, thread: int, name: Callable[[int], str] | None) -> Race:
        (verb, site), (other_verb, other_site) = self.clocks.events[-1], self.clocks.events[time]
        element = f"an element of {name(thread)}" if name else "an element"
        other_name, advice = self.clocks.batch.name_for(other, thread), self._advice(time, other, thread)
        problem = (
            f"is in a race on {self.space} memory: it {verb} {element} that "
            f"{other_name} {other_verb}, with {advice}."
        )
        race = Race(thread, problem, Related(f"the other thread {other_verb} it at", other_site), site)
        race.is_fatal = self.space == "shared"
        return race

    def _advice(self, time: int, other: int, thread: int) -> str:
        slots_per_block = self.clocks.batch.slots_per_block
        is_near = other // slots_per_block == thread // slots_per_block
        if self.space == "global" and not is_near:
            return (
                "nothing to order them. Between blocks that takes an atomic or a volatile flag, "
                f"and {_FENCES}"
            )
        if self._is_handed_over(time, other, thread):
            return (
                "only atomic or volatile accesses between them, which order nothing by themselves. "
                f"To hand a value over through a flag, call {_FENCES}. Without a flag, it takes "
                + ("a barrier" if is_near else f"{_CLUSTERS} barrier")
            )
        barrier = "cuda.syncwarp()" if other // WARP == thread // WARP else "cuda.syncthreads()"
        return f"no barrier such as {barrier if is_near else _CLUSTERS} between them"

    def _is_handed_over(self, time: int, other: int, thread: int) -> bool:
        """Returns whether, between their accesses, one thread may have set a flag and the other polled it."""
        clocks = self.clocks
        if ATOMIC_VERB in (clocks.events[-1][0], clocks.events[time][0]):
            return False
        has_signalled = max(clocks.last_atomic[other], clocks.last_strong_store[other]) > time
        return bool(has_signalled and clocks.last_atomic[thread] > time)
