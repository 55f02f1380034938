"""A kernel that uses no numba_warp call, with its launch and what NumPy says it computes."""

from dataclasses import dataclass, field

import numpy as np

JOBS = {}


@dataclass
class Job:
    kernel: object
    config: tuple
    args: tuple
    #: The final contents of arguments, by position.
    expected: dict = field(default_factory=dict)
    #: The error allowed, relative to the largest expected value. It is 0 unless the assembler may fuse
    #: a multiply and an add, an instruction is approximate, or float atomics come in any order.
    tolerance: float = 0.0

    def run(self, launcher):
        launcher(self.kernel)[self.config](*self.args)
        return {position: self.args[position] for position in self.expected}

    def check(self, actual, expected):
        for position, wanted in expected.items():
            if self.tolerance:
                allowed = self.tolerance * np.abs(wanted).max()
                np.testing.assert_allclose(actual[position], wanted, rtol=0, atol=allowed)
            else:
                np.testing.assert_array_equal(actual[position], wanted)


def job(make):
    """Registers a function from a random generator to a `Job`."""
    JOBS[make.__name__] = lambda: make(np.random.default_rng(1))
    return make
