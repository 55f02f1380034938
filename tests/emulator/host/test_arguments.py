"""Arguments and launch shapes mean the same on the emulator as on a GPU."""

import collections
import enum

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda, mlir_limit

Pair = collections.namedtuple("Pair", "first second")
RECORD = np.dtype([("flag", "i1"), ("weight", "f8"), ("counts", "i2", 3)], align=True)


class Colour(enum.Enum):
    RED = 1
    BLUE = 5


@cuda.jit
def put(out, value):
    out[0] = value


@pytest.mark.parametrize(
    "value",
    [
        True,
        -(2**62),
        0.1,
        1.5 - 2j,
        np.int8(-3),
        np.uint16(65535),
        np.int32(-7),
        np.uint64(2**64 - 1),
        np.float16(0.1),
        np.float32(0.1),
        np.complex64(0.1 + 3j),
        np.datetime64("2001-02-03"),
        np.timedelta64(-5, "s"),
    ],
    ids=repr,
)
def test_scalars(value, device):
    out = np.zeros(1, np.asarray(value).dtype)
    device(put)[1, 1](out, value)
    assert out[0] == value


def test_tuples_records_and_enums(device):
    @cuda.jit
    def kernel(out, nested, pair, colour, records, record):
        small, (array, scale) = nested
        out[0], out[1], out[2] = small + array[1] * scale, pair.second - pair.first, colour == Colour.BLUE
        records[1].counts[2] = record.counts[1] + record.flag
        record.weight = records[0].weight

    out, records, single = np.zeros(3), np.zeros(2, RECORD), np.array([(3, 0, (0, 40, 0))], RECORD)
    records["weight"] = 2.5
    device(kernel)[1, 1](
        out, (np.int8(-1), (np.arange(3.0), 0.5)), Pair(2, 9.5), Colour.BLUE, records, single[0]
    )
    assert (out.tolist(), records["counts"][1, 2], single["weight"][0]) == ([-0.5, 7.5, 1], 43, 2.5)


@cuda.jit
def add_index(view):
    row, column = cuda.grid(2)
    if row < view.shape[0] and column < view.shape[1]:
        view[row, column] += 100 * row + column


VIEWS = {
    "whole": lambda x: x,
    "sliced": lambda x: x[1:5, 2:7],
    "strided": lambda x: x[::2, 1::3],
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-2],
    "empty": lambda x: x[3:3],
    "one column": lambda x: x[:, 4:5],
}


@pytest.mark.parametrize("name", VIEWS)
def test_views(name, device):
    x, expected = np.arange(48, dtype=np.int16).reshape(6, 8), np.arange(48).reshape(6, 8)
    rows, columns = np.indices(VIEWS[name](x).shape)
    VIEWS[name](expected)[...] += 100 * rows + columns
    device(add_index)[(2, 3), (4, 3)](VIEWS[name](x))
    np.testing.assert_array_equal(x, expected)


def test_overlapping_arguments_share_their_memory(device):
    @cuda.jit
    def kernel(behind, ahead):
        for i in range(ahead.size):
            ahead[i] += behind[i]

    x = np.arange(10)
    device(kernel)[1, 1](x[:-1], x[1:])
    np.testing.assert_array_equal(x, np.arange(10).cumsum())


def test_threads_choose_between_arrays_and_spaces(device):
    @cuda.jit
    def kernel(a, b):
        t, shared = cuda.threadIdx.x, cuda.shared.array(30, np.int64)
        shared[t] = -t
        arrays = (a[:], b[:], shared[:])
        arrays[t % 3][t] += 1000
        b[t] += shared[t]

    a, b, t = np.zeros(30, np.int64), np.zeros(30, np.int64), np.arange(30)
    device(kernel)[1, 30](a, b)
    np.testing.assert_array_equal([a, b], [1000 * (t % 3 == 0), 1000 * (t % 3 > 0) - t])


@pytest.mark.host
def test_read_only_broadcast_scalar_and_wrapped_arrays():
    def kernel(out, repeated, windows, scalar):
        out[0] = repeated[2, 1] + windows[3, 2] + scalar[()]

    out, x = np.zeros(1), np.arange(6.0)
    windows = np.lib.stride_tricks.sliding_window_view(x, 3)
    nw.emulate(kernel)[1, 1](cuda.Out(out), np.broadcast_to(x, (3, 6)), windows, np.array(0.5))
    assert out[0] == 6.5


def test_indices_in_three_dimensions(device):
    @cuda.jit
    def kernel(out):
        block, thread = cuda.blockIdx, cuda.threadIdx
        mine = out[block.z, block.y, block.x, thread.z, thread.y, thread.x]
        mine[0], mine[1], mine[2] = cuda.grid(3)
        mine[3], mine[4] = cuda.laneid, cuda.gridDim.z * cuda.blockDim.y

    out = np.zeros((4, 3, 2, 2, 7, 5, 5), np.int32)
    device(kernel)[(2, 3, 4), (5, 7, 2)](out)
    bz, by, bx, z, y, x = np.indices(out.shape[:-1])
    expected = [5 * bx + x, 7 * by + y, 2 * bz + z, (x + 5 * y + 35 * z) % 32, 0 * x + 28]
    np.testing.assert_array_equal(out, np.stack(expected, axis=-1))


@mlir_limit("types a reshaped array with its old number of dimensions")
def test_reshape_links_numbas_helper(device):
    @cuda.jit
    def kernel(x):
        x.reshape((2, 3))[1, 0] = 7

    x = np.zeros(6)
    device(kernel)[1, 1](x)
    assert x.tolist() == [0, 0, 0, 7, 0, 0]


@pytest.mark.gpu
def test_declared_signature_converts_scalars():
    @cuda.jit("void(float64[:], float32)")
    def kernel(out, value):
        out[0] = value

    out = np.zeros(1)
    nw.emulate(kernel)[1, 1](out, 0.1)
    assert out[0] == float(np.float32(0.1))
    with pytest.raises(TypeError, match="declares no signature"):
        nw.emulate(kernel)[1, 1](out.astype(np.int8), 0.1)


@pytest.mark.gpu
def test_auto_uses_the_gpu(capsys):
    out = cuda.device_array(1, np.float64)
    nw.auto(put)[1, 1](out, 2.5)
    assert (out.copy_to_host()[0], "emulator" in capsys.readouterr().err) == (2.5, False)
