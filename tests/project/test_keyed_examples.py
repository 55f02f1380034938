"""The examples of sums by key, against NumPy and `math.fsum`."""

import itertools
import math

import numpy as np
import pytest

from examples import deposit, histogram_2d

pytestmark = pytest.mark.default_compiler


def test_histogram_2d(device):
    x, y = np.random.default_rng(0).normal(0.5, 0.3, (2, 20_000)).astype(np.float32)
    x[:4] = np.nan, np.inf, -1e-30, 0
    expected, _, _ = np.histogram2d(x, y, (np.arange(8) / 7, np.arange(101) / 100))
    np.testing.assert_array_equal(histogram_2d.histogram_2d(x, y, (7, 100), device), expected)
    assert not histogram_2d.histogram_2d(x[:0], y[:0], (7, 100), device).any()


def test_deposit_gives_the_true_sums_in_any_order(device):
    """Positions are multiples of 1/64, so that fused multiplications cannot change a share."""
    random = np.random.default_rng(0)
    positions = random.integers(-400, 400, (700, 2)) / 64
    amplitudes = random.normal(size=700) * 10.0 ** random.integers(-8, 8, 700) + 1j * random.normal(size=700)
    cells = {cell: [] for cell in np.ndindex(3, 4)}
    for (y, x), amplitude in zip(positions, amplitudes, strict=True):
        for row, column in itertools.product(*((math.floor(at), math.floor(at) + 1) for at in (y, x))):
            cells[row % 3, column % 4].append((1 - abs(y - row)) * (1 - abs(x - column)) * amplitude)
    expected = [complex(math.fsum(np.real(own)), math.fsum(np.imag(own))) for own in cells.values()]
    for order in (np.arange(700), random.permutation(700)):
        assert (
            deposit.deposit(positions[order], amplitudes[order], (3, 4), device).ravel().tolist() == expected
        )
    with pytest.raises(ValueError, match="finite positions"):
        deposit.deposit(np.full((1, 2), np.nan), np.ones(1), (3, 4))


@pytest.mark.host
@pytest.mark.slow
def test_dask_group_by_depends_on_neither_chunks_nor_workers():
    dask_array = pytest.importorskip("dask.array")
    pytest.importorskip("distributed")
    from examples import dask_group_by

    random = np.random.default_rng(0)
    keys, values = (
        random.integers(0, 7, 9000),
        random.normal(size=9000) * 10.0 ** random.integers(-8, 8, 9000),
    )
    expected = [math.fsum(values[keys == key]) for key in range(8)]
    with dask_group_by.local_cluster(2) as client:
        for chunk in (1999, 9000):  # Both workers take part, and then only one.
            arrays = dask_array.from_array(keys, chunk), dask_array.from_array(values, 2500)
            assert dask_group_by.group_by_sum(client, *arrays, 8).tolist() == expected
