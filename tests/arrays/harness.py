"""Runs a `rowwise` function where the tests run, and compares it with NumPy on each row."""

import warnings

import numpy as np

import numba_warp as nw


def run(device, function, target="sm_90", **options):
    """Returns the `rowwise` form of a function, on the GPU if that is the device and has this target."""
    function = function if hasattr(function, "is_rowwise") else nw.rowwise(function, **options)
    return function if device.is_gpu and target == "sm_90" else nw.emulate(function, target, strict=True)


def by_numpy(function, *rows, **keywords):
    """Calls the plain function on a copy of each row of some matrices."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = [function(*(row.copy() for row in own), **keywords) for own in zip(*rows, strict=True)]
    if isinstance(results[0], tuple):
        return tuple(map(np.array, zip(*results, strict=True)))
    return np.array(results)


def assert_matches(got, wanted, tolerance=None, dtype=None):
    if isinstance(wanted, tuple):
        assert isinstance(got, tuple) and len(got) == len(wanted)
        for pair in zip(got, wanted, strict=True):
            assert_matches(*pair, tolerance, dtype)
        return
    assert (got.shape, got.dtype) == (wanted.shape, dtype or wanted.dtype)
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(got, wanted)
    else:
        tolerance = tolerance or 200 * np.finfo(got.dtype).eps
        np.testing.assert_allclose(
            got, wanted, tolerance, tolerance * np.abs(np.nan_to_num(wanted)).max(initial=1)
        )


def check(device, function, *rows, **keywords):
    assert_matches(run(device, function)(*rows, **keywords), by_numpy(function, *rows, **keywords))


def random_rows(shape, dtype="f4", seed=0):
    return (np.random.default_rng(seed).standard_normal(shape) * 10).astype(dtype)


def same_bits(first, second):
    return (first.shape, first.dtype) == (second.shape, second.dtype) and first.tobytes() == second.tobytes()
