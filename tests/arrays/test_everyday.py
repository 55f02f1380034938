"""Functions that NumPy users write give NumPy's values, shapes and dtypes."""

import inspect

import numpy as np
import pytest

from benchmarks.whole import numpy_rows

from . import everyday
from .harness import assert_matches, by_numpy, random_rows, run

FUNCTIONS = {
    name: function
    for name, function in vars(everyday).items()
    if inspect.isfunction(function) and function.__module__ == everyday.__name__ and name[0] != "_"
} | {function.__name__: function for function in numpy_rows.FUNCTIONS}
WITH_GAPS = ("ffill", "nan_anomaly", "interpolate_gaps", "skip_warnings")
# NumPy makes these float64, because a float64 scalar meets the row. A row of floats keeps its type here.
KEEP_FLOAT32 = ("sparsemax", "winsorize")


def check(device, name, dtype, length):
    function = FUNCTIONS[name]
    count = sum(own.default is own.empty for own in inspect.signature(function).parameters.values())
    rows = [random_rows((3, length), dtype, seed) for seed in range(count)]
    if name in WITH_GAPS and dtype != "i4":
        rows[0][:2, 2::3] = np.nan
    before = [own.copy() for own in rows]
    got, wanted = run(device, function)(*rows), by_numpy(function, *rows)
    tolerance = 1e-4 if dtype == "f4" else None
    assert_matches(got, wanted, tolerance, np.float32 if name in KEEP_FLOAT32 and dtype == "f4" else None)
    np.testing.assert_array_equal(rows, before)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float32(device, name):
    check(device, name, "f4", 45)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("dtype", "length"), [("f8", 64), ("i4", 33), ("f4", 300)])
def test_other_types_and_lengths(device, name, dtype, length):
    check(device, name, dtype, length)
