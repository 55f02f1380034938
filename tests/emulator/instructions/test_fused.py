"""The host's loop for `fma`, at lengths round that of a vector and with operands that all threads share."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from numba_warp.backends import host_fma

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("has_instruction", [True, False])
def test_it_gives_the_rounding_error_of_a_product(dtype, has_instruction):
    """That error fits the type exactly, and is 0 if the product is rounded before the sum."""
    loop = host_fma.multiply_add if has_instruction else host_fma.Loop(np.dtype(dtype).itemsize, features="")
    random = np.random.default_rng(0)
    for count, shared in itertools.product([1, 2, 7, 8, 9, 37], ["", "a", "b", "ab"]):
        a, b = (random.uniform(1, 2, 2 if name in shared else 2 * count).astype(dtype)[::2] for name in "ab")
        pairs = zip(*(operand.tolist() for operand in np.broadcast_arrays(a, b, a * b)), strict=True)
        errors = [float(Fraction(x) * Fraction(y) - Fraction(product)) for x, y, product in pairs]
        assert loop(a, b, -(a * b)).tolist() == errors
    whole = np.arange(11, dtype=dtype)
    np.testing.assert_array_equal(loop(whole, whole, whole[3:4]), whole * whole + 3)
