"""`bincount` against NumPy's, and its float sums against sums of `Fraction`s."""

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from numba_warp.arrays.keyed import bincount as module
from numba_warp.arrays.keyed import columns

from ...algorithms.keyed.harness import keys_for
from ...harness.samples import random_bits, seeded
from ...oracle.exact_sums import rounded_sums, true_sums


@pytest.fixture
def bincount(place):
    def call(keys, weights=None, minlength=0, **options):
        return module.counted_on(place(keys, weights, **options), keys, weights, minlength)

    return call


def expected_for(keys, weights, minlength=0):
    keys = np.asarray(keys, np.int64)
    counts = np.bincount(keys, minlength=minlength)
    if weights is None:
        return counts
    if weights.dtype.kind in "iub":
        np.add.at(sums := np.zeros_like(counts), keys, weights.astype(np.int64))
        return sums
    dtype = "f8" if weights.itemsize == 8 else "f4"
    return rounded_sums(true_sums(len(counts), keys, weights.astype(dtype)), dtype)


def weights_for(dtype, count):
    if dtype is None:
        return None
    rng, dtype = seeded(str(dtype), count), np.dtype(dtype)
    if dtype.kind in "iub":
        return rng.random(count) < 0.5 if dtype.kind == "b" else random_bits(rng, dtype, count)
    return (rng.normal(size=count) * 2.0 ** rng.integers(-12, 6, count)).astype(dtype)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


TYPES = [("i8", None), ("i4", "f4"), ("i8", "f8"), ("u1", "i8"), ("u8", "f2"), ("i2", "?"), ("?", "u1")]
TYPES += [("u4", ml_dtypes.bfloat16), ("i1", ml_dtypes.float8_e4m3fn)]


@pytest.mark.parametrize(("key_type", "weight_type"), TYPES)
def test_every_type(key_type, weight_type, bincount):
    keys, weights = keys_for("skewed", 17000, 100).astype(key_type), weights_for(weight_type, 17000)
    assert_same(bincount(keys, weights), expected_for(keys, weights))
    assert_same(bincount(keys, weights, 130), expected_for(keys, weights, 130))


@pytest.mark.parametrize(("dtype", "target"), [("f8", "sm_75"), ("f4", "sm_90"), ("f4", "sm_100a")])
@pytest.mark.slow
def test_bincount_of_many_bins(dtype, target, bincount):
    keys, weights = keys_for("skewed", 9000, 17000), weights_for(dtype, 9000)
    weights[:4] = np.inf, np.nan, -np.inf, np.finfo(dtype).max
    assert_same(bincount(keys, weights, target=target), expected_for(keys, weights))


@pytest.mark.parametrize("dtype", ["i4", "f4"])
@pytest.mark.slow
def test_bincount_in_several_passes_and_pieces(dtype, bincount, monkeypatch):
    monkeypatch.setattr(module, "_MOST_BYTES_OF_SUMS", 120 * 9000)
    monkeypatch.setattr(module, "_MOST_INTEGER_BINS", 9000)
    for owner in (module, columns):
        monkeypatch.setattr(owner, "PIECE", 700)
    keys, weights = keys_for("random", 1500, 20000), weights_for(dtype, 1500)
    keys[:4] = 8999, 9000, 17999, 18000
    assert_same(bincount(keys.astype(">i4"), weights), expected_for(keys, weights))


@pytest.mark.slow
def test_bincount_of_arrays_as_users_have_them(bincount):
    keys, weights = keys_for("random", 999, 100), weights_for("f4", 999)
    expected, records = expected_for(keys, weights), np.zeros(999, "u1, i4, f4")
    records["f1"], records["f2"] = keys, weights
    keys.flags.writeable = weights.flags.writeable = False
    assert_same(bincount(keys, weights), expected)
    assert_same(bincount(keys.astype(">i4"), weights.astype(">f4")), expected)
    assert_same(bincount(records["f1"], records["f2"]), expected)
    assert_same(bincount(keys[::-1], weights.repeat(2)[::-2]), expected)
    same = np.broadcast_to(weights[0], 999)
    assert_same(bincount(keys[::-1], same), expected_for(keys, same))


def test_lists_and_empty_arrays():
    assert_same(nw.bincount([3, 1, 3]), np.array([0, 1, 0, 2]))
    assert_same(nw.bincount([]), np.zeros(0, np.int64))
    assert_same(nw.bincount([], [], 2), np.zeros(2))
    assert_same(nw.bincount(np.zeros(0, "u1"), np.zeros(0, "f2"), minlength=np.int8(3)), np.zeros(3, "f4"))


@pytest.mark.slow
def test_bincount_of_cpu_tensors():
    torch = pytest.importorskip("torch")
    assert nw.bincount(torch.tensor([3, 1, 3])).equal(torch.tensor([0, 1, 0, 2]))


@pytest.mark.host
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1, -1],), ValueError, "a key is negative"),
        (([1.0],), TypeError, "keys holds float64, and must hold integers"),
        (([[1]],), ValueError, r"keys has the shape \(1, 1\), and must be 1-D"),
        ((3,), ValueError, "must be 1-D"),
        (([1], 2.0), ValueError, "weights has the shape"),
        (([1, 2], [1.0]), ValueError, "2 keys, but 1 weights"),
        (([1], [1j]), TypeError, "complex"),
        (([1], ["a"]), TypeError, "must hold bool or numbers"),
        (([1], None, -1), ValueError, "minlength=-1 must not be negative"),
        (([1], None, 2.0), TypeError, "minlength=2.0 must be an integer"),
        ((np.array([2**63], "u8"),), ValueError, "too large"),
        ((np.ma.array([1]),), TypeError, "masked"),
    ],
)
def test_refused(arguments, error, message):
    with pytest.raises(error, match=f"bincount: .*{message}"):
        nw.bincount(*arguments)
