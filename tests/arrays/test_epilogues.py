"""A function that ends by applying weights to a long row stores it run by run, and gets the same bits."""

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from numba_warp.arrays import tuning

from .harness import by_numpy, random_rows, run, same_bits

LENGTH = 10_240


@pytest.fixture(autouse=True)
def layout_of_many_rows(monkeypatch):
    monkeypatch.setattr(tuning, "_BUSY_THREADS", 0)


def affine(v, weight, bias):
    return (v - v.max()) * weight + bias


def operands(length, dtypes=("f4", "f4", "f4")):
    shapes = (2, length), length, length
    return [random_rows(shapes[seed], dtype, seed) for seed, dtype in enumerate(dtypes)]


def expected(function, x, *weights):
    def wide(array):
        return array.astype("f4") if array.dtype.kind in "fV" and array.itemsize < 4 else array

    return by_numpy(lambda v: function(v, *map(wide, weights)), wide(x))


def stores_before_last_load(function, *arguments):
    """The ordinary code loads everything first. Run by run, loads and stores take turns."""
    ptx = nw.compile_for(nw.rowwise(function), arguments, "sm_90").ptx
    return max(
        block.rpartition("ld.global.v")[0].count("st.global.v")
        for block in ptx.replace("bra", ":").split(":")
    )


@pytest.mark.host
def test_what_is_streamed():
    x, weight, bias = operands(LENGTH)
    assert stores_before_last_load(affine, x, weight, bias) == 6
    assert not stores_before_last_load(affine, *operands(4096))
    assert not stores_before_last_load(affine, x, x, x)
    assert not stores_before_last_load(lambda v, w: np.cumsum(v * w), x, weight)


# Whole warps; a warp of nothing but padding; a row that ends within a warp; a cluster.
@pytest.mark.parametrize(
    ("length", "dtype"),
    [(LENGTH, "f4"), (LENGTH, ml_dtypes.bfloat16), (9216, "f4"), (10_000, "f2"), (20_480, "f2")],
)
def test_every_length_has_numpys_bits(device, length, dtype):
    arrays = operands(length, [dtype] * 3)
    assert same_bits(run(device, affine)(*arrays), expected(affine, *arrays).astype(dtype))


@pytest.mark.parametrize("dtypes", [("f8", "u1", "?"), ("f2", "f8", "i2"), ("i4", "i8", "i1")], ids="-".join)
def test_mixed_types(device, dtypes):
    arrays = operands(LENGTH, dtypes)
    assert same_bits(run(device, affine)(*arrays), expected(affine, *arrays))


@pytest.mark.parametrize("shifted", range(4), ids=["row", "weight", "bias", "out"])
def test_one_misaligned_array(device, shifted):
    arrays = [*operands(LENGTH), np.zeros((2, LENGTH), "f4")]
    wanted, own = expected(affine, *arrays[:3]), arrays[shifted]
    arrays[shifted] = np.append(own.flat[0], own)[1:].reshape(own.shape)
    run(device, affine)(*arrays[:3], out=arrays[3])
    assert same_bits(arrays[3], wanted)


def test_in_place(device):
    def function(v, weight, bias):
        return (v - v[0]) * weight + bias

    x, weight, bias = operands(LENGTH)
    wanted = expected(function, x, weight, bias)
    run(device, function)(x, weight, bias, out=x)
    assert same_bits(x, wanted)


def test_several_results(device):
    def function(v, weight, bias):
        centred = v - v.max()
        scaled = centred * weight
        return centred.min(), scaled, centred, np.where(scaled > 0, bias, v), scaled > bias, scaled, weight

    arrays = operands(LENGTH)
    for pair in zip(run(device, function)(*arrays), expected(function, *arrays), strict=True):
        assert same_bits(*pair)


def test_results_of_different_lengths(device):
    def function(v, weight, bias):
        return v[:9216] * 2, v * weight

    arrays = operands(LENGTH)
    for pair in zip(run(device, function)(*arrays), expected(function, *arrays), strict=True):
        assert same_bits(*pair)


@pytest.mark.host
def test_a_row_that_is_shorter_than_its_weight_stops_the_kernel():
    f = nw.emulate(nw.rowwise(lambda v, weight: weight * v[: int(v[0])]), "sm_90")
    x, weight, _ = operands(LENGTH)
    x[:, 0] = LENGTH, 9216
    with pytest.raises(nw.KernelFault, match="different lengths"):
        f(x, weight)
