"""Batches in warp_reduce, and warp_reduce_scatter. The oracle reduces each element alone."""

from collections import namedtuple

import numpy as np
import pytest

from ...harness.kernels import TARGETS, WIDTHS, Kernel
from ...harness.samples import (
    EXTREMES,
    WARPS,
    batch,
    compose_packed,
    heads,
    indices,
    masks,
    pick,
    samples,
    seeded,
    validity,
    variants_for,
)
from ...oracle.values import BFLOAT16, DTYPES, HALVES

every_target = pytest.mark.parametrize("target", TARGETS)
Colour = namedtuple("Colour", "red green blue")


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 13, 16, 32, 33])
def test_float_sums_have_the_bits_of_single_calls(device, size):
    kernel, values = Kernel(WARPS), batch("f4", size)
    for width in WIDTHS if size <= 8 else (4, 32):
        kernel.call("warp_reduce", values, "sum", width)
    kernel.call("warp_reduce", values, valid=validity())
    kernel.check(device)


def test_the_largest_batch(device):
    shape = (4, 32)
    kernel = Kernel(shape)
    kernel.call("warp_reduce", batch("f4", 256, shape))
    kernel.check(device)


@every_target
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_operator(device, dtype, target):
    kernel, rng = Kernel(WARPS), seeded("batch", dtype, target)
    layouts = [{}, {}, {"valid": validity()}, {"mask": masks()}, {"head": heads(), "valid": validity()}]
    for variant in variants_for(dtype):
        values = batch(dtype, pick(rng, [2, 3, 5]))
        kernel.call("warp_reduce", values, width=pick(rng, [2, 8, 32, 32]), **pick(rng, layouts), **variant)
    kernel.check(device, target)


@every_target
@pytest.mark.parametrize("dtype", [*HALVES, np.dtype("i2"), np.dtype("u2")], ids=str)
def test_16_bit_values_that_share_words(device, dtype, target):
    kernel, values = Kernel(WARPS), batch(dtype, 5)
    for variant in variants_for(dtype)[2:]:
        kernel.call("warp_reduce", values, width=16, **variant)
        kernel.call("warp_reduce", values[:2], width=4, valid=validity(), **variant)
    kernel.call("warp_reduce", values[:3], EXTREMES, 8)
    kernel.check(device, target)


@every_target
def test_mixed_nested_and_named(device, target):
    kernel, (x, y, z) = Kernel(WARPS), batch("f4", 3)
    mixed = (
        x,
        samples("i1"),
        samples("f2"),
        y,
        samples("u8"),
        samples(BFLOAT16),
        samples(bool),
        samples("f8"),
    )
    nested = (x, (samples("i2"), (y, samples("f2"))), Colour(z, samples("u4"), y))
    for value in (mixed, nested, Colour(x, y, z)):
        kernel.call("warp_reduce", value)
        kernel.call("warp_reduce", value, "min", valid=validity())
    kernel.call("warp_reduce", (samples("c8"), x, samples("c16")), "prod", 8)
    kernel.call("warp_reduce", mixed, "max", 8, mask=0x0FF31C05)
    kernel.check(device, target)


@pytest.mark.parametrize("width", WIDTHS)
def test_scatter_every_size(device, width):
    kernel, values = Kernel(WARPS), batch("f4", width)
    for size in sorted({1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 17, 31, 32} & set(range(width + 1))):
        kernel.call("warp_reduce_scatter", values[:size], "sum", width)
    kernel.check(device)


@every_target
def test_scatter_every_type(device, target):
    kernel, rng = Kernel(WARPS), seeded("scatter", target)
    for dtype in DTYPES:
        for _ in range(3):
            values, variant = batch(dtype, pick(rng, [2, 3, 4])), pick(rng, variants_for(dtype))
            kernel.call("warp_reduce_scatter", values, width=pick(rng, [4, 16, 32, 32]), **variant)
    kernel.check(device, target)


@every_target
def test_scatter_functions_pairs_and_dtype(device, target):
    kernel = Kernel(WARPS)
    maps = tuple(x | 0x10000 for x in batch("u4", 5))
    kernel.call("warp_reduce_scatter", maps, compose_packed)
    kernel.call("warp_reduce_scatter", maps[:4], compose_packed, 4)
    kernel.call("warp_reduce_scatter", tuple((x, indices("i4")) for x in batch("f4", 3)), "argmax")
    kernel.call("warp_reduce_scatter", batch("f2", 4), dtype=np.dtype("f4"))
    kernel.call("warp_reduce_scatter", batch("f4", 4), "max", propagate_nan=True)
    kernel.check(device, target)
