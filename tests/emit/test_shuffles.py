from collections import namedtuple

import numpy as np
import pytest

import numba_warp as nw

from .. import oracle
from ..harness.compiler import cuda
from ..harness.kernels import TARGETS, WIDTHS, Kernel, Source
from ..harness.samples import random_bits, samples, seeded
from ..harness.slots import FP8
from ..oracle.values import BFLOAT16, DTYPES

SHUFFLES = ("shfl_sync", "shfl_up_sync", "shfl_down_sync", "shfl_xor_sync")
FULL = Source("nw.FULL_MASK", -1)
SHAPE = (32, 64)
LANE = np.arange(64) % 32
EVERY_DISTANCE = np.broadcast_to(np.arange(32, dtype="i4")[:, None], SHAPE)
Particle = namedtuple("Particle", "mass position alive")


def noise(dtype):
    return random_bits(seeded(dtype), np.dtype(dtype), np.prod(SHAPE)).reshape(SHAPE)


@pytest.mark.parametrize("target", TARGETS)
def test_every_type_keeps_every_bit(device, target):
    kernel = Kernel(SHAPE)
    for value in [*map(samples, DTYPES), *map(noise, [*FP8, "M8[s]", "m8[ns]"])]:
        for name in SHUFFLES:
            kernel.call(name, FULL, value, EVERY_DISTANCE)
    kernel.check(device, target)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_every_width_and_distance(device, target):
    kernel, x = Kernel(SHAPE), noise("u4")
    per_lane = seeded("lanes").integers(0, 32, SHAPE)
    for name in SHUFFLES:
        for width in WIDTHS:
            for distance in (EVERY_DISTANCE, per_lane, 3):
                kernel.call(name, FULL, x, distance, width)
    kernel.check(device, target)


def test_a_source_lane_is_taken_modulo_the_width(device):
    kernel, x = Kernel(SHAPE), noise("f8")
    for width in (4, 32):
        kernel.call("shfl_sync", FULL, x, seeded("wrap").integers(-100, 100, SHAPE), width=width)
    kernel.check(device)


def test_a_distance_is_taken_modulo_32(device):
    kernel, t = Kernel(SHAPE), np.broadcast_to(LANE, SHAPE)
    for name in SHUFFLES[1:]:
        for width in (4, 32):
            for distance in (seeded("far").integers(-100, 100, SHAPE), 32, 33, -1):
                kernel.call(name, FULL, t, distance, width)
    kernel.require(kernel.call("shfl_down_sync", FULL, t, 33), np.minimum(t + 1, 31))
    kernel.check(device)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_tuples_mixed_nested_and_named(device, target):
    half, brain, byte, flag = samples("f2"), samples(BFLOAT16), noise("i1"), samples(bool)
    values = [
        (half,),
        (half, noise("f2")),
        (byte, half, flag, brain, noise("u1")),
        (byte, noise("f8"), noise("i2"), samples("c8")),
        ((half, byte), (noise("i8"), (flag, brain))),
        Particle(noise("f4"), (half, brain, noise("f2")), flag),
    ]
    kernel = Kernel(SHAPE)
    for value in values:
        for name in SHUFFLES:
            kernel.call(name, FULL, value, EVERY_DISTANCE, width=16)
    kernel.check(device, target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_signalling_half_nan_survives(device, target):
    kernel, x = Kernel((1, 32)), np.full((1, 32), 0x7D01, "u2").view("f2")
    for name in SHUFFLES:
        kernel.call(name, FULL, x, 1)
        kernel.call(name, FULL, (x, x), 1)
    for result in kernel.check(device, target):
        assert (np.asarray(result).view("u2") == 0x7D01).all()


def test_masks_of_every_spelling(device):
    kernel, x = Kernel(SHAPE), noise("i8")
    halves = np.where(LANE < 16, 0xFFFF, 0xFFFF0000)
    for mask in (-1, 0xFFFFFFFF, np.full(SHAPE, -1, "i4"), halves.astype("u4"), halves.astype("i4"), halves):
        kernel.call("shfl_xor_sync", mask, x, 9)
    kernel.call("shfl_up_sync", 0x0000FFFF, x, 2)
    kernel.call("shfl_down_sync", 0xFF00FF00, x, 2, 8)
    kernel.call("shfl_sync", 0x80000021, x, 5)
    kernel.call("shfl_xor_sync", 0xAAAAAAAA, x, 6)
    kernel.check(device)


def test_keywords_in_any_order(device):
    kernel, x = Kernel(SHAPE), noise("f4")
    kernel.call("shfl_sync", width=8, src_lane=3, value=x, mask=FULL)
    kernel.call("shfl_up_sync", FULL, delta=3, value=x)
    kernel.call("shfl_down_sync", FULL, x, width=4, delta=1)
    kernel.call("shfl_xor_sync", lane_mask=5, mask=FULL, value=x)
    kernel.check(device)


def test_they_replace_numbas_own(device):
    kernel, x = Kernel(SHAPE), noise("i4")
    for name in SHUFFLES:
        arguments = f"nw.FULL_MASK, {kernel.text(x)}, {kernel.text(EVERY_DISTANCE)}"
        expected = getattr(oracle, name)(-1, x, EVERY_DISTANCE)
        kernel.expect(f"cuda.{name}({arguments})", expected)
        kernel.expect(f"nw.{name}({arguments})", expected)
    kernel.check(device)


def test_vector_types(device):
    @cuda.jit
    def kernel(x, small, out, small_out):
        t = cuda.threadIdx.x
        wide = nw.shfl_xor_sync(nw.FULL_MASK, cuda.float32x4(x[t, 0], x[t, 1], x[t, 2], x[t, 3]), 5)
        out[t, 0], out[t, 1], out[t, 2], out[t, 3] = wide.x, wide.y, wide.z, wide.w
        narrow = nw.shfl_xor_sync(nw.FULL_MASK, cuda.int8x3(small[t, 0], small[t, 1], small[t, 2]), 5)
        small_out[t, 0], small_out[t, 1], small_out[t, 2] = narrow.x, narrow.y, narrow.z

    x, small = noise("f4")[:, :4].copy(), noise("i1")[:, :3].copy()
    out, small_out = np.zeros_like(x), np.zeros_like(small)
    device(kernel)[1, 32](x, small, out, small_out)
    assert out.tobytes() == x[np.arange(32) ^ 5].tobytes()
    assert (small_out == small[np.arange(32) ^ 5]).all()
