"""The examples on input that is not ordinary, with either compiler: other types, huge values, odd arrays."""

import importlib
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import examples
import numba_warp as nw

from ..harness.compiler import IS_MLIR

BFLOAT16 = ml_dtypes.bfloat16
NAN, INF = np.nan, np.inf


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Imports an example. For numba-cuda-mlir it takes a copy whose imports follow the manual."""
    if not IS_MLIR:
        yield lambda name: importlib.import_module(f"examples.{name}")
        return
    copy = tmp_path_factory.mktemp("examples") / "examples_on_mlir"
    copy.mkdir()
    for file in Path(examples.__file__).parent.glob("*.py"):
        source = file.read_text().replace("from numba import", "from numba_cuda_mlir import")
        (copy / file.name).write_text(source.replace("from numba.cuda.", "from numba_cuda_mlir.numba_cuda."))
    sys.path.append(str(copy.parent))
    yield lambda name: importlib.import_module(f"{copy.name}.{name}")
    sys.path.remove(str(copy.parent))


@pytest.fixture
def random():
    return np.random.default_rng(0)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_sampling_never_draws_a_masked_token(device, example, random):
    logits = random.integers(0, 4, (24, 12)).astype("f4")
    logits[np.arange(12) >= random.integers(1, 12, (24, 1))] = -INF
    logits[0] = 0, 0, 2, 2, *[-INF] * 8
    logits[1] = 3e38, -3e38, *[-INF] * 10
    # The last number is 1 once it is rounded to float32.
    for number in (1 - 2**-24, 1 - 2**-40):
        tokens = example("sampling").sample(logits, np.full(24, number), p=1, run=device)
        assert np.isfinite(logits[np.arange(24), tokens]).all()
        assert tokens[1] == 0


@pytest.mark.parametrize("row", [[1, NAN, 30, 2], [1, INF, 30, 2], [-INF] * 4], ids=str)
def test_sampling_refuses_a_row_with_no_distribution(device, example, row):
    with pytest.raises(ValueError, match="row 1 cannot be sampled"):
        example("sampling").sample(np.array([[1, 2, 3, 4], row], "f4"), np.zeros(2), run=device)


VECTORS = [
    np.array([2**24 + 1, -1, -1, 2**53 + 1]),
    np.array([True, True, False, True]),
    np.array([2**30, 2**30, -7, 2**30], "i4"),
    np.array([255, 0, 255, 255], "u1"),
    np.array([1e100, 3e100, -0.1, 1e-300]),
    np.array([0.5, -2, 8, 8], "f2"),
    np.array([1, 1, -3, 2], ">f4"),
]
every_type = pytest.mark.parametrize("x", VECTORS, ids=lambda x: str(x.dtype))


def native(x):
    return x.astype(x.dtype.newbyteorder("="))


@every_type
def test_compaction_keeps_values_and_type(device, example, x):
    assert_same(example("compaction").positives(x, device), native(x[x > 0]))


def test_compaction_of_a_long_array_of_64_bits(device, example, random):
    x = random.integers(-(2**62), 2**62, 2**17 + 5)
    assert_same(example("compaction").positives(x, device), x[x > 0])


@every_type
def test_whole_array_calls_have_numpys_values_and_type(x):
    assert_same(nw.scan(x), x.cumsum())
    assert_same(nw.reduce(x), x.sum())
    assert nw.reduce(x, "argmax") == x.argmax()
    found, expected = np.array([nw.reduce(x, "mean"), nw.reduce(x, "var")]), np.array([x.mean(), x.var()])
    np.testing.assert_allclose(found, expected, 4 * np.finfo(expected.dtype).eps, strict=True)


@every_type
def test_run_lengths_keep_values_and_type(device, example, x):
    assert_same(np.repeat(*example("run_lengths").encode(x, device)), native(x))


@pytest.mark.parametrize(
    ("x", "expected"), [([3e38, -3e38], [0, INF]), ([3e38, -3e38] * 5000, [0, INF]), ([1, INF], [INF, NAN])]
)
def test_a_mean_stays_finite_where_only_the_variance_overflows(x, expected):
    assert_same([nw.reduce(np.array(x, "f4"), op) for op in ("mean", "var")], np.array(expected, "f4"))


@pytest.mark.parametrize(("dtype", "large"), [("i8", 2**24 + 1), ("f8", 1e100), ("?", 1), ("f2", 3)])
def test_spmv_has_numpys_values_and_type(device, example, dtype, large):
    dense, x = np.array([[large, 0, 2], [0, 0, 0], [3, 4, 5]], dtype), np.array([large, 1, 7], dtype)
    rows, columns = np.nonzero(dense)
    found = example("spmv").spmv(np.array([0, 2, 2, 5]), columns, dense[rows, columns], x, device)
    assert_same(found, dense @ x)


def standardised(x, centred=True):
    x = x - x.mean(axis=-1, keepdims=True) * centred
    return x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + 1e-5)


def rows_of_every_size(random, length, dtype):
    """Huge rows lie between ordinary ones, so that the groups of a warp take different branches."""
    sizes = np.array([2e19, 1, 3e38, 1e-25, 1e18, 1e26, 1e-3])[:, None]
    x = random.uniform(-1, 1, (len(sizes), length))
    x[:, :2] = 1, -1
    return (x * sizes).astype(dtype)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(("length", "dtype"), [(2, "f4"), (50, BFLOAT16), (2050, "f4")])
def test_norms_of_huge_and_tiny_rows(example, random, length, dtype, centred):
    x, norms = rows_of_every_size(random, length, dtype), example("norms")
    ones = np.ones(length, dtype)
    found = norms.layer_norm(x, ones, ones - ones) if centred else norms.rms_norm(x, ones)
    expected = standardised(x.astype(float), centred)
    errors = np.abs(found.astype(float) - expected) / np.abs(expected).max(axis=1, keepdims=True)
    assert errors.max() < (2**-8 if dtype is BFLOAT16 else 2e-6)


def test_norms_of_rows_that_are_not_finite(example):
    x, ones = np.array([[INF, 1], [1, -INF], [1, NAN]], "f4"), np.ones(2, "f4")
    np.testing.assert_array_equal(example("norms").rms_norm(x, ones), [[NAN, 0], [0, NAN], [NAN, NAN]])
    assert np.isnan(example("norms").layer_norm(x, ones, ones)).all()


def test_layer_norm_backward_of_huge_and_tiny_rows(device, example, random):
    x, ones = rows_of_every_size(random, 9, "f4"), np.ones(9, "f4")
    dy = 1e20 * random.standard_normal(x.shape, "f4")
    dx, dweight, _ = example("layer_norm_backward").layer_norm_backward(x, ones, dy, device)
    # A complex step differentiates the forward pass.
    x = x.astype(float)
    step = 1e-20 * np.abs(x).max(axis=1, keepdims=True)
    expected = (standardised(x[:, None] + 1j * step[:, None] * np.eye(9)) * dy[:, None]).sum(-1).imag / step
    assert (np.abs(dx - expected) < 1e-5 * np.abs(expected).max(axis=1, keepdims=True)).all()
    np.testing.assert_allclose(dweight, (dy * standardised(x)).sum(axis=0), atol=1e15)


@pytest.mark.parametrize("dtype", ["f4", BFLOAT16], ids=["float32", "bfloat16"])
def test_recurrence_is_right_wherever_a_loop_is(example, dtype):
    a, b = np.full((7, 300), 2.0), np.zeros((7, 300))
    b[1, 100] = 2.0**-100  # The products overflow, and the state does not.
    b[2], b[2, 0] = -1, 1  # The state stays 1, while the products grow and cancel.
    a[3:6], b[3, 0], b[4, 0], b[5] = 0.5, INF, 2.0**127, 1  # The products underflow.
    a[6], b[6, :4] = 1, np.array([-1, 0, 1, 1]) * 2.0**127  # A sum of neighbours overflows.
    expected = b.copy()
    for t in range(1, 300):
        expected[:, t] += a[:, t] * expected[:, t - 1]
    found = example("recurrence").recurrence(a.astype(dtype), b.astype(dtype))
    np.testing.assert_allclose(found.astype(float), expected, 2**-8, 2**-126)


def test_recurrence_of_mixed_types_is_float32(example):
    a, b = np.full((1, 2), 2**-20, "f4"), np.ones((1, 2), BFLOAT16)
    assert_same(example("recurrence").recurrence(a, b), np.array([[1, 1 + 2**-20]], "f4"))


def test_exponentials_of_logits_whose_difference_overflows(device, example):
    x = np.array([[3e38, -3e38, 3e38], [-3e38, -3e38, -INF]], "f4")
    shares = np.array([[0.5, 0, 0.5], [0.5, 0.5, 0]])
    np.testing.assert_allclose(example("softmax").softmax(x), shares, 1e-6)
    assert_same(example("logsumexp").logsumexp(x, device), x[:, 0])
    losses, gradient = example("cross_entropy").cross_entropy(x, np.zeros(2, "u1"))
    np.testing.assert_allclose(losses, np.log([2, 2]), 1e-6)
    np.testing.assert_allclose(gradient, shares - [1, 0, 0], 1e-6)


def test_a_value_that_is_not_finite_spoils_only_its_own_fp8_code(example):
    x = np.array([[448, INF, -2], [NAN, -INF, 224]], "f4")
    codes, scales = example("quantise_fp8").quantise(x)
    np.testing.assert_array_equal(codes.astype("f4") * scales[:, None], np.where(np.isinf(x), NAN, x))


@pytest.mark.crossing_barriers
def test_int8_codes_of_tiny_rows_stay_in_range(device, example):
    x = np.array([[1e-45, -1e-45], [2.5e-43, -1e-43], [1e-36, -1e-37]], "f4")
    codes, scales, _ = example("producer_consumer").quantise(x, device)
    scales = scales.astype(float)[:, None]
    assert (np.abs(codes * scales - x) <= scales / 2).all()


#: How to call each example of rows, as a function of its module, an array and `run`.
ROW_CALLS = {
    "softmax": lambda m, x, run: [m.softmax(x)],
    "logsumexp": lambda m, x, run: [m.logsumexp(x, run)],
    "robust_zscore": lambda m, x, run: [m.robust_zscore(x)],
    "norms": lambda m, x, run: [m.rms_norm(x, ones_for(x)), m.layer_norm(x, *[ones_for(x)] * 2)],
    "layer_norm_backward": lambda m, x, run: m.layer_norm_backward(x, ones_for(x), x, run),
    "cross_entropy": lambda m, x, run: m.cross_entropy(x, np.ones(len(x), ">i8")),
    "quantise_fp8": lambda m, x, run: m.quantise(x),
    "producer_consumer": lambda m, x, run: m.quantise(x, run),
    "recurrence": lambda m, x, run: [m.recurrence(x, x)],
    "router": lambda m, x, run: m.route(x, 2, run),
    "sampling": lambda m, x, run: [m.sample(x, np.full(len(x), 0.5, ">f8"), run=run)],
}


def ones_for(x):
    return np.ones(x.shape[1], x.dtype)


@pytest.mark.crossing_barriers
@pytest.mark.parametrize("name", ROW_CALLS)
def test_odd_arrays_give_the_results_of_clean_ones(device, example, random, name):
    def call(x):
        return ROW_CALLS[name](example(name), x, device)

    x = random.uniform(-1, 1, (3, 4)).astype("f4")
    strided = np.repeat(x[::-1], 2, axis=1)[::-1, ::2]
    strided.flags.writeable = False
    packed = np.zeros(x.shape, "u1,f4")
    packed["f1"] = x
    clean = call(x)
    for odd in (strided, x.astype(">f4"), packed["f1"]):
        for found, expected in zip(call(odd), clean, strict=True):
            assert (found.dtype, found.tobytes()) == (expected.dtype, expected.tobytes())
    for found, expected in zip(call(x[:0]), clean, strict=True):
        # A result has a line for each row, or is a sum over the rows.
        assert_same(found, expected[:0] if len(expected) == len(x) else np.zeros_like(expected))


def test_rows_of_no_elements(device, example):
    x = np.zeros((2, 0), "f4")
    for name in ("softmax", "norms", "layer_norm_backward", "quantise_fp8", "recurrence"):
        assert ROW_CALLS[name](example(name), x, device)[0].shape == x.shape
    assert example("logsumexp").logsumexp(x, device).tolist() == [-INF, -INF]


ROWS, STARTS, COLUMNS = np.ones((2, 9), "f4"), np.array([0, 1, 2]), np.array([0, 1])


@pytest.mark.host
@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("logsumexp.logsumexp", [np.ma.masked_equal(ROWS, 1)], "masked array"),
        (
            "layer_norm_backward.layer_norm_backward",
            [ROWS, np.ones(9), ROWS],
            "float32 or bfloat16, not float64",
        ),
        ("compaction.positives", [np.ones(2, complex)], "real numbers, not complex128"),
        ("compaction.positives", [np.broadcast_to(True, 2**31)], "has 2147483648 elements"),
        ("sampling.sample", [np.broadcast_to(ROWS[0, 0], (1, 2**31)), np.zeros(1)], "not 2147483648"),
        ("sampling.sample", [ROWS, np.array([0, NAN])], r"in \[0, 1\)"),
        ("sampling.sample", [ROWS, np.zeros(2), 0], "k=0"),
        ("router.route", [ROWS * NAN], "a score is NaN"),
        ("router.route", [ROWS, 0], "k from 1 to 32"),
        ("producer_consumer.quantise", [ROWS.astype(int)], "float32 or bfloat16, not int64"),
        ("producer_consumer.quantise", [ROWS * INF], "no code for NaN or infinity"),
        ("spmv.spmv", [STARTS, COLUMNS + 1, np.ones(2), np.ones(2)], "column from 0 to 1"),
        ("spmv.spmv", [STARTS[::-1], COLUMNS, np.ones(2), np.ones(2)], "ascend from 0 to 2"),
    ],
)
def test_bad_input(example, function, arguments, message):
    module, name = function.split(".")
    with pytest.raises(ValueError, match=message):
        getattr(example(module), name)(*arguments)
