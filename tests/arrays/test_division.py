"""A float32 row divided by a number has NumPy's bits, although it takes a shortcut through the reciprocal."""

import numpy as np
import pytest

import numba_warp as nw

from ..harness.elementwise import edges
from .harness import run

divide = nw.rowwise(lambda v, divisor: v / divisor, scalars=("divisor",))


def assert_exact(device, dividends, divisors):
    # The rows are many, so that each thread holds enough elements for the shortcut.
    dividends, divisors = (np.asarray(each, "f4") for each in (dividends, divisors))
    with np.errstate(all="ignore"):
        wanted = dividends / divisors[:, None]
    found = run(device, divide)(dividends, divisors)
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(np.signbit(found)[wanted == 0], np.signbit(wanted)[wanted == 0])


def test_the_shortcut_is_in_the_kernel():
    rows = np.zeros((4096, 32), "f4")
    assert nw.compile_for(divide, (rows, rows[:, 0]), "sm_90").count("fma") >= 16


def test_quotients_that_lie_closest_to_a_tie(device):
    """Such a quotient is `(odd + k / b) / 2**25` for a tiny `k`, which determines the dividend."""
    divisors = (np.random.default_rng(0).integers(2**23, 2**24, 4096) | 1).tolist()
    dividends = [
        [(b * (-k * pow(b, -1, 2**25) % 2**25) + k) >> 25 for k in range(-31, 33, 2)] for b in divisors
    ]
    assert_exact(device, dividends, divisors)


@pytest.mark.parametrize("others", [1.0, 0.0, np.nan])
def test_every_pair_of_exponents_and_edge_values(device, others):
    rng = np.random.default_rng(1)
    exponents = np.arange(-149, 128)
    values = np.ldexp(rng.uniform(1, 2, len(exponents)) * rng.choice([-1, 1], len(exponents)), exponents)
    dividends, divisors = np.meshgrid(*[np.concatenate([values, edges(np.dtype("f4"))])] * 2)
    rows = np.full((dividends.size, 32), others)
    rows[np.arange(len(rows)), rng.integers(32, size=len(rows))] = dividends.ravel()
    assert_exact(device, rows, divisors.ravel())
