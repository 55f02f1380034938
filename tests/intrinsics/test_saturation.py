"""A float `fill` or `initial` for an integer type."""

import math

import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import cuda
from ..harness.kernels import Kernel, Source
from ..oracle.values import FLOATS, INTEGERS, convert, saturate

POWERS = [sign * 2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]
VALUES = np.array([-np.inf, np.inf, np.nan, 0.9, -0.9, -1, 5.5, 127.5, -128.5, 1e30, *POWERS])


@pytest.mark.parametrize("source", FLOATS, ids=str)
def test_initial_of_every_type(device, source):
    shape = (len(VALUES), 32)
    kernel, initial = Kernel(shape), np.broadcast_to(convert(VALUES, source)[:, None], shape)
    zeros = tuple(np.zeros(shape, dtype) for dtype in INTEGERS)
    expected = tuple(saturate(initial, dtype) for dtype in INTEGERS)
    for scan in ("warp_scan", "block_scan"):
        kernel.expect(f"nw.{scan}({kernel.text(zeros)}, 'or', initial={kernel.text(initial)})", expected)
    kernel.check(device)


def test_constant_and_compound_initials(device):
    kernel, t = Kernel((1, 32)), np.arange(32, dtype="i1")[None]
    infinity, pair = Source("np.inf", math.inf), Source("(-np.inf, np.nan)", (-math.inf, math.nan))
    kernel.require(kernel.call("warp_scan", t, "max", initial=infinity), 127)
    kernel.require(kernel.call("block_scan", t.astype("u8"), "max", initial=infinity), 2**64 - 1)
    kernel.require(kernel.call("warp_scan", (t, t), "argmin", initial=pair), (-128, 0))
    kernel.check(device)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_fill_and_a_tiles_initial(device, dtype):
    @cuda.jit
    def kernel(x, values, loaded, scanned, constants):
        row = cuda.blockIdx.x
        loaded[row, 0], loaded[row, 1] = nw.load(x, 0, 2, values[row])
        nw.tile_scan(x, scanned[row], "max", exclusive=True, initial=values[row])
        constants[row, 0] = nw.load(x, 0, 2, -math.inf)[1]
        constants[row, 1] = nw.load(x, 0, 2, math.inf)[1]
        constants[row, 2] = nw.load(x, 0, 2, math.nan)[1]

    loaded, scanned, constants = (np.ones((len(VALUES), columns), dtype) for columns in (2, 1, 3))
    device(kernel)[len(VALUES), 1](np.array([5], dtype), VALUES, loaded, scanned, constants)
    expected = saturate(VALUES, dtype).tolist()
    assert loaded.tolist() == [[5, fill] for fill in expected]
    assert scanned[:, 0].tolist() == expected
    assert constants.tolist() == [[np.iinfo(dtype).min, np.iinfo(dtype).max, 0]] * len(VALUES)


def test_store_and_dtype_still_wrap(device):
    @cuda.jit
    def kernel(x, out):
        nw.store(out, 0, x[0])
        out[1] = nw.warp_reduce(x[0], "max", dtype=np.int8)

    out = np.zeros(2, "i1")
    device(kernel)[1, 32](np.array([300.0]), out)
    assert out.tolist() == [44, 44]
