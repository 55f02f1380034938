"""The float atomics that Numba has no name for: those on vectors, and those on 16-bit floats."""

import ml_dtypes
import numpy as np
import pytest
from numba.cuda import types
from numba.cuda.extending import intrinsic

import numba_warp as nw

from ...harness.compiler import cuda
from ..inline_ptx import ptx_expression

pytestmark = pytest.mark.default_compiler

THREADS, CELLS = 96, 5


def kernel_for(instruction, step):
    """Thread `t` runs `instruction` on the address `step * places[t]` bytes into `cells`, with `bits[t]`."""

    @intrinsic
    def address_of(typing, array):
        def emit(context, builder, signature, operands):
            data = context.make_array(array)(context, builder, operands[0]).data
            return builder.ptrtoint(data, context.get_value_type(types.int64))

        return types.int64(array), emit

    update = ptx_expression(f".reg .b16 h; mov.b64 {{a, b}}, $2; cvt.u16.u32 h, a; {instruction};")

    @cuda.jit
    def kernel(cells, places, bits):
        t = cuda.threadIdx.x
        update(address_of(cells) + step * places[t], bits[t])

    return kernel


ADD_PAIR = "red.relaxed.gpu.global.add.v2.f32 [$1], {a, b}"


def test_a_vector_adds_each_element(device):
    rng = np.random.default_rng(0)
    places, values = rng.integers(0, CELLS, THREADS), rng.integers(-9, 9, (THREADS, 2)).astype(np.float32)
    cells, expected = np.ones((2, CELLS, 2), np.float32)
    device(kernel_for(ADD_PAIR, 8))[1, THREADS](cells, places, values.view(np.int64).ravel())
    np.add.at(expected, places, values)
    np.testing.assert_array_equal(cells, expected)


def test_a_vector_drops_denormals(device):
    cells, values = np.zeros(2, np.float32), np.array([2.0**-140, 2.0**-126], np.float32)
    device(kernel_for(ADD_PAIR, 8))[1, 1](cells, np.zeros(1, np.int64), values.view(np.int64))
    assert cells.tolist() == [0, 2.0**-126]


@pytest.mark.host
def test_a_vector_must_be_aligned_as_a_whole():
    with pytest.raises(nw.KernelFault, match="misaligned"):
        nw.emulate(kernel_for(ADD_PAIR, 4), "sm_90")[1, 1](
            np.zeros(4, np.float32), *np.ones((2, 1), np.int64)
        )


@pytest.mark.parametrize(("kind", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_16_bit_floats_add_and_keep_denormals(kind, dtype, device):
    rng = np.random.default_rng(1)
    places = rng.integers(0, CELLS, THREADS)
    units = np.where(places == 0, float(ml_dtypes.finfo(dtype).smallest_subnormal), 1.0)
    values = units * rng.integers(-2, 4, THREADS)
    cells, bits = np.zeros(CELLS, np.uint16), values.astype(dtype).view(np.uint16).astype(np.int64)
    device(kernel_for(f"red.relaxed.gpu.add.noftz.{kind} [$1], h", 2))[1, THREADS](cells, places, bits)
    np.testing.assert_array_equal(cells.view(dtype).astype(np.float64), np.bincount(places, values))
