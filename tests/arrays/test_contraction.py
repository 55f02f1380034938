"""Under `fastmath`, the function alone decides which products are fused with an addition."""

import numpy as np
import pytest

import numba_warp as nw

from .harness import assert_matches, by_numpy, random_rows, run, same_bits

A, B = np.float32(1.7), np.float32(0.3)


def short(shape, seed):
    """Returns numbers of 16 bits from 1 to 2. Their products and sums are exact in float64."""
    return (np.random.default_rng(seed).integers(2**15, 2**16, shape) / 2**15).astype("f4")


def in_a_branch(v, w):
    product = v * A
    return product - w if v[0] > 0 else w


def shared_product(v, w):
    product = v * w
    return product - product.max()


FUSED = {
    "v * w + B": lambda v, w: v * w + B,
    "v * A - w": lambda v, w: v * A - w,
    "w - v * A": lambda v, w: w - v * A,
    "v**2 - w": lambda v, w: v**2 - w,
    "np.square(v) + v": lambda v, w: np.square(v) + v,
    "v - v[0] * w[1]": lambda v, w: v - v[0] * w[1],
    "v[0] * w[0] - B": lambda v, w: v[0] * w[0] - B,
    "in a branch": in_a_branch,
}
UNFUSED = {
    "three rows": lambda v, w: v * w - v[::-1],
    "a shared product": shared_product,
    "a moved product": lambda v, w: (v * w)[::-1] - B,
}


@pytest.mark.parametrize("name", [*FUSED, *UNFUSED])
def test_what_rounds_once(device, name):
    function, v, w = (FUSED | UNFUSED)[name], short((64, 8), 0), short((64, 8), 1)
    once, twice = by_numpy(function, v.astype("f8"), w.astype("f8")).astype("f4"), by_numpy(function, v, w)
    assert not same_bits(once, twice)
    assert same_bits(run(device, function, fastmath=True)(v, w), once if name in FUSED else twice)


def test_nothing_is_fused_without_fastmath(device):
    v, w = short((64, 8), 0), short((64, 8), 1)
    assert same_bits(run(device, FUSED["v * w + B"])(v, w), v * w + B)


def test_a_row_is_fused_in_preference_to_a_number(device):
    v = short((64, 8), 0)
    wanted = ((v[:, :1] * A).astype("f8") - v.astype("f8") * A).astype("f4")
    assert same_bits(run(device, lambda v: v[0] * A - v * A, fastmath=True)(v), wanted)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_quotients_and_logarithms_in_sums(device, dtype):
    def function(v, w):
        return (v / w.sum() - w) + (1 - np.log(w)) + (v + 2 / w) + (v * v - w)

    v, w = short((4, 100), 0).astype(dtype), short((4, 100), 1).astype(dtype)
    wanted = by_numpy(function, v.astype("f8"), w.astype("f8")).astype(dtype)
    assert_matches(run(device, function, fastmath=True)(v, w), wanted, 8 * np.finfo(dtype).eps)


def test_a_product_that_an_operator_uses_is_kept(device):
    def function(v):
        cap = v[0] * A
        return cap + B, nw.reduce(v, lambda a, b: min(max(a, b), cap))

    v = short((64, 8), 0)
    total, peak = run(device, function, fastmath=True)(v)
    assert same_bits(total, v[:, 0] * A + B)
    assert same_bits(peak, np.minimum(v.max(axis=1), v[:, 0] * A))


@pytest.mark.parametrize("length", [8, 1024])
def test_the_bits_do_not_depend_on_the_axis_or_the_number_of_rows(device, length):
    f, count = run(device, FUSED["v * w + B"], fastmath=True), 2**21 // length if device.is_gpu else 4
    x, w = random_rows((count, length)), random_rows(length, seed=1)
    wanted = np.stack([f(row, w) for row in x[:4]])
    assert same_bits(f(x, w)[:4], wanted)
    assert same_bits(f(x, np.tile(w, (count, 1)))[:4], wanted)
    assert same_bits(f(x.T.copy(), w, axis=0).T[:4], wanted)


@pytest.mark.host
def test_the_assembler_is_left_nothing_to_fuse():
    def function(v, w):
        return np.exp(v * w + v[::-1]) / w.sum() + np.log(v) ** 3

    x = np.empty((4, 100), "f4")
    compiled = nw.compile_for(nw.rowwise(function, fastmath=True), (x, x), "sm_90")
    assert compiled.count("mul.rn.f32") and compiled.count("fma.rn.f32")
    assert not any(map(compiled.count, ("mul.f32", "add.f32", "sub.f32")))
