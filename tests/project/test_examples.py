"""Each example against NumPy. No kernel may use local memory or float64."""

import itertools
import os
import re

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from benchmarks.whole.cases import whole_kernels
from benchmarks.whole.order_jobs import order_jobs
from examples import (
    compaction,
    cross_entropy,
    layer_norm_backward,
    logsumexp,
    norms,
    producer_consumer,
    quantise_fp8,
    recurrence,
    robust_zscore,
    router,
    run_lengths,
    sampling,
    softmax,
    spmv,
)

from ..oracle import row_trees

pytestmark = pytest.mark.default_compiler

BFLOAT16 = ml_dtypes.bfloat16
RELATIVE_ERRORS = {np.float32: 1e-5, BFLOAT16: 2**-8 + 1e-5}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def require_registers_and_float32(compiled):
    assert compiled.local_bytes == 0
    # A Python float beside a fragment is a float64 constant that is only converted.
    assert set(re.findall(r"(\w[\w.]*)\.f64", compiled.ptx)) <= {"mov", "cvt.rn.f32"}


@pytest.fixture
def run(device):
    """Launches as `device` does, once the kernel is known to use no local memory or float64."""

    class Run:
        def __init__(self, kernel):
            self.kernel = kernel

        def __getitem__(self, config):
            def launch(*args):
                # An emulated launch then reuses what this compiles.
                require_registers_and_float32(nw.emulate(self.kernel).runner_for(args).compiled)
                device(self.kernel)[config](*args)

            return launch

    return Run


def lean(function, *args):
    """Calls a `rowwise` function, once its kernel is known to use no local memory or float64."""
    require_registers_and_float32(nw.compile_for(function, args, "sm_90a"))
    return function(*args)


def assert_close(actual, expected, dtype=np.float32, absolute=0.0):
    np.testing.assert_allclose(
        actual.astype(float), expected, RELATIVE_ERRORS[dtype], absolute, equal_nan=False
    )


def masked_rows(random, length, dtype):
    """Three rows: large values, mostly masked, and all masked."""
    x = random.standard_normal((3, length)) + np.array([[500], [0], [0]])
    x[1, :-1][random.random(length - 1) < 0.9] = x[1, : length // 2] = x[2] = -np.inf
    x = x.astype(dtype)
    return x, np.logaddexp.reduce(x.astype(float), axis=1)


@pytest.mark.parametrize(
    ("length", "dtype"), [(1, np.float32), (37, BFLOAT16), (1001, np.float32), (4096, BFLOAT16)]
)
def test_softmax(random, length, dtype):
    x, log_totals = masked_rows(random, length, dtype)
    out = lean(softmax.softmax, x)
    assert_close(out[:2], np.exp(x[:2].astype(float) - log_totals[:2, None]), dtype)
    assert not out[2].astype(float).any()


@pytest.mark.parametrize(("length", "dtype"), [(5, BFLOAT16), (9001, np.float32), (270_001, np.float32)])
def test_logsumexp(run, random, length, dtype):
    x, log_totals = masked_rows(random, length, dtype)
    assert_close(logsumexp.logsumexp(x, run), log_totals, absolute=1e-6)


@pytest.mark.parametrize(("length", "dtype"), [(5, BFLOAT16), (9001, np.float32)])
def test_logsumexp_of_rows_that_are_not_finite(run, length, dtype):
    x = np.ones((5, length), dtype)
    x[0, 0] = x[1, -1] = x[2] = x[3, 0] = np.inf
    x[3:, 1] = np.nan
    np.testing.assert_array_equal(logsumexp.logsumexp(x, run), [np.inf] * 3 + [np.nan] * 2)


@pytest.mark.parametrize("length", [300, 1024])
def test_layer_norm_of_a_constant_row_is_zero(length):
    x, ones = np.full((2, length), 1e4 / 3, np.float32), np.ones(length, np.float32)
    x[1] *= -77
    assert not lean(norms.layer_norm, x, ones, 0 * ones).any()


@pytest.mark.parametrize(("length", "centred"), [(3, True), (2048, True), (4099, True), (1001, False)])
def test_norms(random, length, centred):
    x = (random.standard_normal((3, length)) + 20).astype(BFLOAT16)
    weight, bias = random.standard_normal((2, length)).astype(BFLOAT16)
    wide = x.astype(float) - (x.astype(float).mean(axis=1, keepdims=True) if centred else 0)
    scaled = wide / np.sqrt((wide**2).mean(axis=1, keepdims=True) + 1e-5) * weight.astype(float)
    if centred:
        assert_close(lean(norms.layer_norm, x, weight, bias), scaled + bias.astype(float), BFLOAT16, 1e-4)
    else:
        assert_close(lean(norms.rms_norm, x, weight), scaled, BFLOAT16)


@pytest.mark.parametrize(("shape", "dtype"), [((37, 50), np.float32), ((5, 2050), BFLOAT16)])
def test_layer_norm_backward(run, random, shape, dtype):
    x, dy = (random.standard_normal((2, *shape)) + np.array([20, 0])[:, None, None]).astype(dtype)
    weight = random.standard_normal(shape[1]).astype(dtype)
    dx, dweight, dbias = layer_norm_backward.layer_norm_backward(x, weight, dy, run, groups=2)
    x, dy, weight = x.astype(float), dy.astype(float), weight.astype(float)

    def normalised(x):
        centred = x - x.mean(axis=-1, keepdims=True)
        return centred / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + 1e-5)

    # A complex step differentiates the forward pass, with no formula shared with the kernel.
    columns = np.linspace(0, shape[1] - 1, 50).astype(int)
    stepped = x[:, None] + 1e-20j * (np.arange(shape[1]) == columns[:, None])
    expected = (normalised(stepped) * weight * dy[:, None]).sum(axis=-1).imag / 1e-20
    assert_close(dx[:, columns], expected, dtype, 1e-5)
    assert_close(dweight, (dy * normalised(x)).sum(axis=0), absolute=1e-4)
    assert_close(dbias, dy.sum(axis=0), absolute=1e-5)


@pytest.mark.parametrize(("length", "dtype"), [(37, np.float32), (3000, BFLOAT16)])
def test_cross_entropy(random, length, dtype):
    x, log_totals = (array[[0, 0, 1]] for array in masked_rows(random, length, dtype))
    labels = np.array([0, length // 2, length - 1])
    losses, gradient = lean(cross_entropy.cross_entropy, x, labels)
    assert_close(losses, log_totals - x[range(3), labels].astype(float), absolute=1e-6)
    expected = np.exp(x.astype(float) - log_totals[:, None]) - (np.arange(length) == labels[:, None])
    assert_close(gradient, expected, dtype, 1e-6)


@pytest.mark.parametrize(("length", "dtype"), [(37, np.float32), (2048, BFLOAT16)])
def test_quantise_fp8(random, length, dtype):
    x = (random.standard_normal((4, length)) * np.array([[1], [1e30], [1e-30], [0]])).astype(dtype)
    codes, scales = quantise_fp8.quantise(x)
    assert_close(scales[:3], np.abs(x[:3].astype(float)).max(axis=1) / 448)
    exact = x.astype(float) / scales[:, None]
    nearest = exact.astype(ml_dtypes.float8_e4m3fn).astype(float)
    assert (np.abs(codes.astype(float) - exact) <= np.abs(nearest - exact) + 1e-6 * np.abs(exact)).all()


@pytest.mark.parametrize(("length", "dtype"), [(37, BFLOAT16), (1001, np.float32), (2050, BFLOAT16)])
def test_recurrence(random, length, dtype):
    a, b = random.uniform(-1, 1, (2, 3, length)).astype(dtype)
    a[0] = 1 - np.abs(a[0]) / 64  # A long memory, which reaches across warps.
    expected = b.astype(float)
    for t in range(1, length):
        expected[:, t] += a[:, t].astype(float) * expected[:, t - 1]
    assert_close(lean(recurrence.recurrence, a, b), expected, dtype, 2e-5)


@pytest.mark.parametrize("experts", [9, 128, 256])
def test_router(run, random, experts):
    scores = random.standard_normal((7, experts), np.float32)
    scores[1], scores[2, 3:] = scores[1].round(), -np.inf
    best_scores, best_experts = router.route(scores, 8, run)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :8]
    np.testing.assert_array_equal(best_experts, expected)
    np.testing.assert_array_equal(best_scores, np.take_along_axis(scores, expected, 1))


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, bool])
def test_router_picks_only_experts_that_exist(run, random, dtype):
    scores = random.integers(-300, 0, (3, 60)).astype(dtype)
    scores[1], scores[2] = scores.min(), 0
    expected = np.argsort(-scores.astype(int), axis=1, kind="stable")[:, :8]
    np.testing.assert_array_equal(router.route(scores, 8, run)[1], expected)


@pytest.mark.parametrize(("length", "dtype"), [(5, np.float32), (300, BFLOAT16)])
def test_robust_zscore(random, length, dtype):
    x = random.standard_normal((length, 9)).astype(dtype)
    x[2, 1] = np.nan
    deviations = x.astype(float) - np.nanmedian(x.astype(float), axis=0)
    expected = deviations / (1.4826 * np.nanmedian(np.abs(deviations), axis=0))
    found = robust_zscore.robust_zscore(x, axis=0).astype(float)
    np.testing.assert_allclose(found, expected, RELATIVE_ERRORS[dtype], 1e-6)


@pytest.mark.parametrize(("length", "p"), [(131_072, 0.9), (20, 1.0), (20, 0.01)])
def test_sampling(run, random, length, p):
    logits, uniform = 3 * random.standard_normal((4, length), np.float32), np.array([0, 0.3, 0.7, 0.999])
    logits[1, ::2] = -np.inf
    expected = []
    for row, number in zip(logits.astype(float), uniform, strict=True):
        best = np.argsort(-row, kind="stable")[:50]
        mass = np.cumsum(np.exp(row[best]) / np.exp(row[best]).sum())
        nucleus = mass[: np.searchsorted(mass, p) + 1]
        expected.append(best[np.searchsorted(nucleus / nucleus[-1], number, side="right")])
    assert sampling.sample(logits, uniform, 50, p, run).tolist() == expected


@pytest.mark.parametrize(("length", "share"), [(0, 1), (1, 1), (300, 0), (2**14, 0.9), (140_001, 0.3)])
def test_compaction(run, random, length, share):
    x = (share - random.random(length)).astype(np.float32)
    np.testing.assert_array_equal(compaction.positives(x, run), x[x > 0])


@pytest.mark.parametrize(("length", "longest"), [(0, 1), (1, 1), (8192, 1), (30_001, 9), (30_001, 9000)])
def test_run_lengths(run, random, length, longest):
    ends = random.integers(1, longest + 1, length).cumsum()
    x = np.searchsorted(ends, np.arange(length), "right").astype(np.int32) % 3
    values, lengths = run_lengths.encode(x, run)
    assert [*zip(values, lengths, strict=True)] == [(key, len([*same])) for key, same in itertools.groupby(x)]


@pytest.mark.parametrize("density", [0.02, 0.7])
def test_spmv(run, random, density):
    dense = random.standard_normal((45, 100), np.float32) * (random.random((45, 100)) < density)
    dense[7], dense[8] = 0, 1
    x = random.standard_normal(100, np.float32)
    rows, columns = np.nonzero(dense)
    out = spmv.spmv(np.searchsorted(rows, np.arange(46)), columns.copy(), dense[rows, columns], x, run)
    assert_close(out, dense.astype(float) @ x, absolute=1e-5)


@pytest.mark.crossing_barriers
@pytest.mark.parametrize("shape", [(1, 1), (8, 50), (19, 333)])
def test_producer_consumer(run, random, shape):
    x = random.standard_normal(shape, np.float32)
    x[1:2] = 0
    codes, scales, errors = producer_consumer.quantise(x, run)
    expected_scales = np.where(x.any(axis=1), np.abs(x).max(axis=1) / 127, 1)[:, None]
    np.testing.assert_array_equal(scales, expected_scales[:, 0])
    np.testing.assert_array_equal(codes, np.rint(x / expected_scales))
    expected_errors = ((x - codes * expected_scales.astype(float)) ** 2).sum(axis=1)
    np.testing.assert_allclose(errors, expected_errors, rtol=1e-3, atol=1e-12)


def tree_sum(x):
    return row_trees.reduce(np.append(x, x.dtype.type(0))[None], np.array([len(x)])).values.item()


@pytest.mark.host
@pytest.mark.parametrize("workers", [1, 2, 3])
def test_dask_sum_has_the_bits_of_one_gpu(random, workers):
    dask_array = pytest.importorskip("dask.array")
    pytest.importorskip("distributed")
    from examples import dask_sum

    x = random.standard_normal(40_001, np.float32)
    with dask_sum.local_cluster(workers) as client:
        assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == workers
        for chunk in (2**11, 2**14, 2**16):
            assert dask_sum.distributed_sum(client, dask_array.from_array(x, chunks=chunk)) == tree_sum(x)
        with pytest.raises(ValueError, match="a power of two"):
            dask_sum.distributed_sum(client, dask_array.from_array(x, chunks=3000))


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: logsumexp.logsumexp(np.zeros(2, np.float32)), r"2-D array .* shape \(2,\)"),
        (lambda: norms.rms_norm(np.zeros((2, 3), BFLOAT16), np.zeros(2, BFLOAT16)), "3 and 2 elements"),
        (lambda: cross_entropy.cross_entropy(np.zeros((1, 3), BFLOAT16), -1), "negative"),
        (lambda: recurrence.recurrence(np.zeros((3, 3), BFLOAT16), np.zeros((2, 3), BFLOAT16)), "broadcast"),
        (lambda: router.route(np.zeros((2, 7), np.float32)), "rows of k=8 to"),
        (lambda: sampling.sample(np.zeros((2, 7), np.float32), np.zeros(3)), "each of 2 rows"),
        (lambda: compaction.positives(np.zeros((2, 3), np.float32)), "1-D"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.host
@pytest.mark.parametrize(
    "job", list({type(job): job for job in whole_kernels() + order_jobs()}.values()), ids=lambda job: job.name
)
def test_benchmarked_kernels_stay_in_registers_and_float32(job):
    recipe = job.settings()[0].recipe
    compiled = nw.compile_for(recipe.kernel(), recipe.signature)
    assert compiled.local_bytes == 0
    assert ".f64" not in compiled.ptx
