"""`nw.scan` of one long contiguous row, which takes a single launch."""

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from numba_warp.arrays import single_pass_scan
from numba_warp.arrays.devices import Device

from .harness import assert_matches, random_rows, same_bits
from .test_reduce import quietly
from .test_scan import UFUNCS, scan_by_oracle

LENGTH = 17_001


@pytest.fixture
def launches(monkeypatch):
    made, launch = [], Device.launch
    monkeypatch.setattr(Device, "launch", lambda *arguments: (made.append(1), launch(*arguments)))
    return made


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_it_has_the_bits_of_one_fragment(launches, dtype, exclusive):
    x = random_rows(LENGTH + 1, dtype)[1:]
    x[:2] = -0.0
    assert same_bits(nw.scan(x, exclusive=exclusive), scan_by_oracle(x, 0, exclusive=exclusive))
    assert len(launches) == 1


@pytest.mark.parametrize(
    ("op", "dtype"),
    [("sum", "?"), ("sum", "i4"), ("prod", "u1"), ("min", "i8"), ("max", "i2"), ("and", "?"), ("xor", "u8")],
)
def test_integers_match_numpy(launches, op, dtype):
    x = np.random.default_rng(2).integers(-(2**30), 2**30, LENGTH)
    x = (x > -(2**30) * 0.9998 if dtype == "?" else x | 1).astype(dtype)
    assert_matches(nw.scan(x, op), UFUNCS[op].accumulate(x))
    assert len(launches) == 1


@pytest.mark.parametrize(
    ("op", "skip_nan", "function"),
    [("sum", True, np.nancumsum), ("max", True, np.fmax.accumulate), ("min", False, np.minimum.accumulate)],
)
def test_nan(op, skip_nan, function):
    x = np.round(random_rows(LENGTH))
    x[slice(9000) if skip_nan else 9000], x[12_000] = np.nan, np.nan
    assert_matches(nw.scan(x, op, skip_nan=skip_nan), quietly(function, x))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ml_dtypes.bfloat16, {}),
        ("f4", {"dtype": "f2"}),
        ("f4", {"dtype": "i1"}),
        ("i4", {"dtype": "?"}),
        ("f2", {"op": "max", "exclusive": True}),
        ("f4", {"op": "min", "exclusive": True, "skip_nan": True, "dtype": "f8"}),
        ("i2", {"op": "and", "exclusive": True}),
    ],
    ids=str,
)
def test_a_strided_row_and_several_passes_give_the_same(monkeypatch, launches, source, options):
    x = random_rows((LENGTH, 2), source)[:, 0]
    at_once = nw.scan(x.copy(), **options)
    assert len(launches) == 1
    assert same_bits(at_once, nw.scan(x, **options))
    # A GPU gets a contiguous copy of a host array, which takes the single pass again.
    assert len(launches) > 2 if Device("scan", [x]).shares_host_memory else len(launches) == 2
    monkeypatch.setattr(single_pass_scan.PlainScan, "takes", lambda *arguments: False)
    launches.clear()
    assert same_bits(at_once, nw.scan(x, **options)) and len(launches) > 1


def test_several_rows_in_place_and_another_type_of_out(monkeypatch, launches):
    monkeypatch.setattr(single_pass_scan, "_LONG_ROW", 9000)
    x = random_rows((2, 2, 9001))[::-1]
    wanted, wide = scan_by_oracle(x, -1), np.empty(x.shape, "f8")
    nw.scan(x, out=wide)
    assert len(launches) == 4
    assert nw.scan(x, out=x) is x and same_bits(x, wanted) and same_bits(wide, wanted.astype("f8"))
