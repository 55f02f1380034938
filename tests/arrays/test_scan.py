"""`nw.scan`, against NumPy for values and types, and against the oracle for bits."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import cuda
from ..oracle import row_trees
from .harness import assert_matches, random_rows, same_bits
from .test_reduce import SHAPES, compose, quietly

UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
UFUNCS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


def scan_by_oracle(x, axis, op="sum", head=None, **options):
    moved = np.moveaxis(x, axis, -1)
    rows = moved.reshape(-1, moved.shape[-1])
    head = False if head is None else np.moveaxis(head, axis, -1).reshape(rows.shape)
    scanned = row_trees.scan(rows, np.full(len(rows), rows.shape[1]), op, head=head, **options)
    return np.moveaxis(scanned.values.reshape(moved.shape), -1, axis)


@pytest.mark.parametrize(("shape", "axis"), [own for own in SHAPES if isinstance(own[1], int)])
def test_a_scan_has_the_bits_of_one_fragment(shape, axis):
    x = random_rows(shape)
    x[(0,) * x.ndim] = -0.0
    assert same_bits(nw.scan(x, axis=axis), scan_by_oracle(x, axis))


@pytest.mark.parametrize("length", [200, 50])
@pytest.mark.parametrize(
    ("has_head", "exclusive", "reverse", "initial"), [*itertools.product(*[[False, True]] * 3, [None, 0.3])]
)
def test_every_option(length, has_head, exclusive, reverse, initial):
    x, head = random_rows((length, 16)), np.random.default_rng(1).random((length, 16)) < 0.01
    head[0, ::2], head[-1, 1], head[64::64, 3], head[63::64, 5] = True, True, True, True
    options = {
        "head": head if has_head else None,
        "exclusive": exclusive,
        "reverse": reverse,
        "initial": initial,
    }
    assert same_bits(nw.scan(x, axis=0, **options), scan_by_oracle(x, 0, **options))


@pytest.mark.parametrize(("op", "reverse"), [("sum", True), ("max", False)])
def test_three_levels_with_every_option(op, reverse):
    x, head = random_rows((8300, 16)), np.zeros((8300, 16), bool)
    head[0, 0], head[4096, 1], head[8250, 2] = True, True, True
    options = {"head": head, "exclusive": True, "reverse": reverse, "initial": 2.5}
    assert same_bits(nw.scan(x, op, 0, **options), scan_by_oracle(x, 0, op, **options))


@pytest.mark.parametrize("op", UFUNCS)
@pytest.mark.parametrize("dtype", ["i4", "?", "u1", "i8"])
def test_integers_match_numpy(op, dtype):
    x = np.random.default_rng(2).integers(-(2**30), 2**30, (150, 16))
    x = (x > -(2**30) * 0.9 if dtype == "?" else x | 1).astype(dtype)
    assert_matches(nw.scan(x, op, 0), UFUNCS[op].accumulate(x))


@pytest.mark.parametrize(
    ("op", "skip_nan", "function"),
    [
        ("sum", True, np.nancumsum),
        ("prod", True, np.nancumprod),
        ("max", True, np.fmax.accumulate),
        ("min", False, np.minimum.accumulate),
        ("sum", False, np.cumsum),
    ],
)
def test_nan(op, skip_nan, function):
    x = np.random.default_rng(3).uniform(0.9, 1.1, (150, 16)).astype("f4")
    x[:130, 0], x[70, 1], x[149, 2] = np.nan, np.nan, np.nan
    assert_matches(nw.scan(x, op, 0, skip_nan=skip_nan), quietly(function, x, axis=0))


@pytest.mark.parametrize(
    ("wrap", "reverse", "exclusive"),
    [(lambda f: f, False, True), (lambda f: f, True, False), (cuda.jit(device=True), False, False)],
)
def test_a_function_of_tuples_keeps_its_operands_in_order(wrap, reverse, exclusive):
    a, b = np.random.default_rng(4).integers(-3, 4, (2, 200, 16)) | 1
    states = [(np.full(16, 3), np.arange(16))]
    for step in [*zip(a, b, strict=True)][:: -1 if reverse else 1]:
        states.append(compose(step, states[-1]) if reverse else compose(states[-1], step))
    wanted = np.array(states[:-1] if exclusive else states[1:])[:: -1 if reverse else 1]
    got = nw.scan((a, b), wrap(compose), 0, reverse=reverse, exclusive=exclusive, initial=(3, np.arange(16)))
    assert_matches(got, (wanted[:, 0], wanted[:, 1]))


def test_one_row_of_heads_serves_all():
    head = np.array([0, 0, 1, 0])
    assert nw.scan(np.ones((4, 2), int), axis=0, head=head).T.tolist() == [[1, 2, 1, 2]] * 2


@pytest.mark.parametrize("shape", [(200, 16), (20, 3)])
def test_in_place_and_into_an_overlapping_array(shape):
    x = random_rows(shape)
    wanted, other = scan_by_oracle(x, 0), x.copy()
    assert nw.scan(x, axis=0, out=x) is x and same_bits(x, wanted)
    assert same_bits(nw.scan(other, axis=0, out=other[::-1]), wanted)


def test_flattening_16_bit_floats_and_empty_arrays():
    x = np.ones((50, 60), "f2").T
    assert same_bits(nw.scan(x, axis=None), np.arange(1, 3001).astype("f2"))
    assert_matches(nw.scan(np.zeros((0, 3), "i1"), axis=0), np.zeros((0, 3), "i8"))


def test_a_repeated_call_notices_new_data_a_new_start_and_a_changed_operator():
    step = [0]

    def add(a, b):
        return a + b + step[0]

    for seed, (step[0], initial) in enumerate([(0, 1), (0, 1), (0, 2), (5, 2)]):
        x = random_rows((130, 16), "i8", seed)
        wanted = initial + (x + step[0]).cumsum(0)
        np.testing.assert_array_equal(nw.scan(x, add, 0, initial=initial), wanted)


def test_a_repeated_call_notices_the_sign_of_a_zero_start():
    x = np.full(3, -0.0)
    for initial in (0.0, -0.0):
        assert same_bits(nw.scan(x, initial=initial), initial + x.cumsum())


def test_inside_a_rowwise_function():
    @nw.rowwise
    def smoothed(v, decay):
        _, states = nw.scan((np.full_like(v, decay), v), compose)
        return states - nw.reduce(v, lambda a, b: max(a, b) + 0 * decay) + nw.reduce(v, "argmin")

    x, wanted = random_rows((3, 40), "f8"), np.zeros((3, 41))
    for t in range(40):
        wanted[:, t + 1] = 0.5 * wanted[:, t] + x[:, t]
    assert_matches(smoothed(x, 0.5), wanted[:, 1:] - x.max(1, keepdims=True) + x.argmin(1, keepdims=True))


@pytest.mark.host
@pytest.mark.parametrize(
    ("op", "keywords", "error", "message"),
    [
        ("mean", {}, ValueError, "must be one of"),
        (compose, {"exclusive": True}, ValueError, "needs initial"),
        ("sum", {"head": np.ones(4)}, ValueError, "head has the shape"),
        ("sum", {"initial": np.ones(3)}, ValueError, "initial has the shape"),
        ("sum", {"reverse": 1}, TypeError, "True or False"),
        ("sum", {"axis": 2}, np.exceptions.AxisError, "out of bounds"),
        ("xor", {}, TypeError, "needs integers"),
    ],
)
def test_refusals(op, keywords, error, message):
    with pytest.raises(error, match=message):
        nw.scan(np.ones((2, 3)), op, **keywords)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn], ids=str)
@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("sum", {}),
        ("max", {}),
        (lambda a, b: a + b, {}),
        ("min", {"dtype": "f2"}),
        ("max", {"dtype": ml_dtypes.float8_e4m3fn}),
    ],
)
def test_narrow_floats_in_several_pieces(dtype, op, options):
    x = np.random.default_rng(4).integers(-7, 8, (150, 16))
    found = nw.scan(x.astype(dtype), op, 0, **options)
    np.testing.assert_array_equal(found, UFUNCS.get(op, np.add).accumulate(x).astype(found.dtype))
