"""The layouts and prefetches that `rowwise` chooses, none of which changes a result."""

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from numba_warp.arrays import tuning

from ..oracle import row_trees
from .harness import random_rows, run, same_bits

PREFETCH = "cp.async.bulk.prefetch"


def centred(v):
    return v - v.sum()


def backward(y, g):
    return y * (g - (y * g).sum())


def sums_of(x):
    return row_trees.reduce(x, np.full(len(x), x.shape[1]), "sum").values.reshape(-1, 1)


@pytest.mark.host
@pytest.mark.parametrize("has_clusters", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_a_layout_holds_its_row_and_serves_nearby_lengths(dtype, has_clusters):
    lengths = np.unique(np.geomspace(1, 262_144 if has_clusters else 131_072, 1500).round().astype(int))
    layouts = [tuning.first_layout(int(length), np.dtype(dtype), has_clusters) for length in lengths]
    sizes = np.array([layout.size for layout in layouts])
    assert (sizes >= lengths).all() and (sizes < 2 * lengths).all()
    assert (sizes <= 1.34 * lengths)[(lengths > 4096) & (lengths <= 65536)].all()
    assert len(set(layouts)) <= 10 + 4 * 8


@pytest.mark.parametrize("length", [3000, 5120, 12_288, 20_001, 50_257])
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_rows_of_real_models_have_the_bits_of_the_tree(device, monkeypatch, dtype, length):
    monkeypatch.setattr(tuning, "_BUSY_THREADS", 0)  # Three rows then get the layout of many.
    monkeypatch.setattr(tuning, "_PREFETCH_BYTES", 1)
    y, g = (random_rows((3, length), dtype, seed) for seed in (0, 1))
    a, b = y.astype("f4"), g.astype("f4")
    assert same_bits(run(device, backward)(y, g), (a * (b - sums_of(a * b))).astype(dtype))
    assert same_bits(run(device, centred)(y), (a - sums_of(a)).astype(dtype))


@pytest.mark.host
@pytest.mark.parametrize(
    ("function", "length", "target", "count"),
    [
        (centred, 1024, "sm_90", 1),
        (centred, 1024, "sm_80", 0),
        (centred, 64, "sm_90", 0),
        (lambda v: v.sum(), 1024, "sm_90", 0),
        (backward, 1024, "sm_90", 0),
        (backward, 40_000, "sm_90", 2),
    ],
)
def test_what_prefetches(function, length, target, count):
    x = np.empty((2**23 // length, length), "f2")
    arguments = (x,) * function.__code__.co_argcount
    assert nw.compile_for(nw.rowwise(function), arguments, target).count(PREFETCH) == count


def test_a_comparison_with_positions_wraps_nowhere(device):
    def hits(v, at):
        return (np.arange(len(v)) == at) * np.float32(2) - (at != np.argsort(v))

    x, places = random_rows((8, 100)), np.array([0, 99, 100, -1, 2**32 + 3, -(2**31), 2**31 - 1, 37])
    found = run(device, hits, scalars=("at",))(x, places)
    np.testing.assert_array_equal(found, [*map(hits, x, places)])
