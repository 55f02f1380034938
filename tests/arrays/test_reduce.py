"""`nw.reduce`, against NumPy for values and types, and against the oracle for bits."""

import operator
import warnings

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import TypingError, cuda
from ..oracle import row_trees
from .harness import assert_matches, random_rows, same_bits

NUMPY = {
    **{name: getattr(np, name) for name in ("sum", "prod", "min", "max", "argmin", "argmax", "mean", "var")},
    **{name: getattr(np, f"bitwise_{name}").reduce for name in ("and", "or", "xor")},
}
# Both sides of each change of method: short rows that share a thread, one piece or several, and columns that
# go to registers or through a tile, in one level or more.
SHAPES = [
    ((3, 8192), 1),
    ((2, 8193), 1),
    ((40_000, 3), 1),
    ((128, 16), 0),
    ((129, 16), 0),
    ((8193, 17), 0),
    ((1024, 3), 0),
    ((1025, 3), 0),
    ((257, 15), 0),
    ((3, 700, 5), 1),
    ((3, 40_000), 0),
    ((3, 5, 24), (0, 2)),
    ((3, 5, 25), (2, 0)),
    ((20, 4, 96), None),
]


def sum_by_oracle(x, axis):
    axes = range(x.ndim) if axis is None else sorted(np.atleast_1d(axis))
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = moved.shape[: x.ndim - len(axes)]
    rows = moved.reshape(int(np.prod(kept)), -1)
    return row_trees.reduce(rows, np.full(len(rows), rows.shape[1])).values.reshape(kept)


def quietly(function, *args, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args, **keywords)


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_a_sum_has_the_bits_of_one_fragment(shape, axis):
    x = random_rows(shape)
    assert same_bits(nw.reduce(x, "sum", axis), sum_by_oracle(x, axis)[()])


@pytest.mark.parametrize(
    "view",
    [
        np.transpose,
        lambda x: x[::-1, ::2],
        lambda x: x.astype(">f4"),
        lambda x: np.broadcast_to(x[0], x.shape),
    ],
)
def test_the_strides_change_no_bit(view):
    x = view(random_rows((150, 70)))
    for axis in (None, 0):
        assert same_bits(nw.reduce(x, axis=axis), sum_by_oracle(x.astype("f4"), axis)[()])


@pytest.mark.parametrize("op", NUMPY)
@pytest.mark.parametrize(("dtype", "length"), [("i4", 300), ("f4", 300), ("?", 130), ("u1", 5), ("f8", 9000)])
def test_every_operator_matches_numpy(op, dtype, length):
    x = np.random.default_rng(1).uniform(0.9, 1.1, (length, 16)) ** (1 if dtype[0] == "f" else 20)
    x = (x > 0.2 if dtype == "?" else x + (dtype[0] != "f")).astype(dtype)
    if op in ("and", "or", "xor") and dtype[0] == "f":
        with pytest.raises(TypeError, match="needs integers or bool"):
            nw.reduce(x, op, 0)
    else:
        assert_matches(nw.reduce(x, op, 0), quietly(NUMPY[op], x, axis=0))


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max", "argmin", "argmax", "mean", "var"])
@pytest.mark.parametrize("skip_nan", [True, False])
def test_nan_and_infinities(op, skip_nan):
    x = np.random.default_rng(2).uniform(0.9, 1.1, (200, 16)).astype("f4")
    x[:128, 0], x[70, 1], x[190, 2], x[[3, 150], 3], x[:199, 4] = (
        np.nan,
        np.nan,
        np.inf,
        (np.inf, -np.inf),
        np.nan,
    )
    x[[10, 100, 195], 5], x[0, 6], x[1:, 6] = 7, np.nan, -np.inf
    x[4:6, 8], x[4:6, 9] = (np.inf, -np.inf), (np.inf, 0)  # One piece's own sum, or its product, is NaN.
    if "arg" not in op or not skip_nan:
        x[:, 7] = np.nan
    wanted = quietly(getattr(np, "nan" * skip_nan + op), x, axis=0)
    assert_matches(nw.reduce(x, op, 0, skip_nan=skip_nan), wanted)


def test_an_error_about_an_operator_quotes_no_line_of_ours():
    with pytest.raises(TypingError, match="does not fit its parameters") as caught:
        nw.reduce(np.ones(3), lambda a: a)
    assert len(str(caught.value).splitlines()) == 1


def test_an_index_among_nothing_but_nan_is_refused():
    with pytest.raises(ValueError, match="nothing but NaN"):
        nw.reduce(np.full(3, np.nan), "argmax", skip_nan=True)


def test_a_variance_keeps_its_digits_beside_a_large_mean():
    x = (random_rows((1000, 16)) + 1e5).astype("f4")
    assert_matches(nw.reduce(x, "var", 0), x.astype("f8").var(0).astype("f4"), 1e-4)


def compose(first, second):
    return first[0] * second[0], first[1] * second[0] + second[1]


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: cuda.jit(device=True)(f)])
def test_a_function_of_tuples_keeps_its_operands_in_order(wrap):
    a, b = np.random.default_rng(3).integers(-3, 4, (2, 200, 16)) | 1
    wanted = a[0], b[0]
    for step in zip(a[1:], b[1:], strict=True):
        wanted = compose(wanted, step)
    assert_matches(nw.reduce((a, b), wrap(compose), 0), wanted)


def test_builtins_and_ufuncs_are_operators():
    x = np.full(3, 2**30, "i4")
    assert_matches(nw.reduce(x, operator.add), x.sum())
    assert_matches(nw.reduce(x / 2**30, np.logaddexp), np.logaddexp.reduce(x / 2**30))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_floats_are_added_in_float32(dtype):
    x = np.ones((3000, 16), dtype)
    assert same_bits(nw.reduce(x, axis=0), np.full(16, 3000, dtype))
    assert same_bits(nw.reduce(x, axis=0, dtype=np.float32), np.full(16, 3000, "f4"))


def test_dtype_keepdims_and_out():
    x, out = np.arange(24, dtype="i1").reshape(2, 3, 4) * 5, np.zeros((1, 6, 1))
    assert_matches(
        nw.reduce(x, "sum", (0, -1), dtype="i1", keepdims=True), x.sum((0, 2), "i1", keepdims=True)
    )
    half = out[:, ::2]
    assert nw.reduce(x, "max", (0, 2), keepdims=True, out=half) is half
    assert out.ravel().tolist() == [75, 0, 95, 0, 115, 0]


def test_out_may_be_part_of_the_input():
    x = random_rows((5, 7))
    wanted = sum_by_oracle(x, 0)
    nw.reduce(x, axis=0, out=x[4, ::-1])
    assert same_bits(x[4, ::-1], wanted)


@pytest.mark.parametrize("op", ["sum", "prod", "mean", "var", "and", "xor"])
def test_empty_axes_give_numpys_answer(op):
    x = np.zeros((3, 0), "i2")
    assert_matches(nw.reduce(x, op, 1), quietly(NUMPY[op], x, axis=1))
    assert nw.reduce(x.T, op, 1).shape == (0,)


def test_numbers_and_lists():
    assert nw.reduce([[1, 2], [3, 4]], "max", ()).tolist() == [[1, 2], [3, 4]]
    assert (nw.reduce((1, 2, 3)), nw.reduce(2.5)) == (6, 2.5)


@pytest.mark.host
@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        ((np.zeros((3, 0)), "max", 1), {}, ValueError, "are empty"),
        ((np.zeros(0), compose), {}, ValueError, "are empty"),
        ((np.ones(3), "median"), {}, ValueError, "must be one of"),
        ((np.ones(3), 5), {}, TypeError, "must be a name"),
        ((np.ones(3), "sum", 1), {}, np.exceptions.AxisError, "out of bounds"),
        ((np.ones((3, 3)), "sum", (1, -1)), {}, ValueError, "twice"),
        ((np.ones(3), "sum", 0.0), {}, TypeError, "must be an integer"),
        (((np.ones(3), np.ones(3)),), {}, ValueError, "x is a tuple"),
        (((np.ones(3), np.ones(4)), compose), {}, ValueError, "do not broadcast"),
        ((np.ones(3), compose), {"skip_nan": True}, ValueError, "named operator"),
        ((np.ones(3, complex),), {}, TypeError, "complex"),
        ((np.ones(3), np.max), {}, TypeError, 'max takes a whole array: pass op="max"'),
        ((np.ma.ones(3),), {}, TypeError, "masked"),
        ((np.ones(3), "mean"), {"dtype": int}, TypeError, "float type"),
        ((np.ones(3),), {"out": np.ones(1)}, ValueError, "out has the shape"),
    ],
)
def test_refusals(arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        nw.reduce(*arguments, **keywords)
