"""warp_reduce of one value with a named operator."""

import itertools

import numpy as np
import pytest

from ...harness.kernels import TARGETS, WIDTHS, Kernel, Source
from ...harness.samples import (
    WARPS,
    finite,
    heads,
    indices,
    masks,
    pick,
    samples,
    seeded,
    validity,
    variants_for,
)
from ...oracle.values import BFLOAT16, DTYPES, FLOATS, REALS, convert

every_target = pytest.mark.parametrize("target", TARGETS)
ARG_OPS = ("argmin", "argmax")
CONSTANT_MASKS = (0b1, 0b111, 0x80000000, 0x80000021, 0x0000FFFF, 0xFFFFFFFE, 0xAAAAAAAA, 0x0FF31C05)


@every_target
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_operator_and_width(device, dtype, target):
    kernel, x = Kernel(WARPS), samples(dtype)
    for variant, width in itertools.product(variants_for(dtype), WIDTHS):
        kernel.call("warp_reduce", x, width=width, **variant)
    kernel.check(device, target)


@every_target
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_valid_mask_and_head(device, dtype, target):
    """Each operator meets `valid` and a run-time mask over the full width, then a seeded mix of options."""
    kernel, x, rng = Kernel(WARPS), samples(dtype), seeded(dtype, target)
    valid, mask, head = validity(), masks(), heads()
    for variant in variants_for(dtype):
        kernel.call("warp_reduce", x, valid=valid, **variant)
    for variant in variants_for(dtype):
        kernel.call("warp_reduce", x, mask=mask, **variant)
    for variant in variants_for(dtype):
        options = pick(rng, [{"mask": mask}, {"head": head}, {"mask": mask, "head": head}, {}])
        kernel.call("warp_reduce", x, width=pick(rng, WIDTHS), valid=valid, **options, **variant)
    kernel.check(device, target)


@every_target
@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_argmin_and_argmax(device, dtype, target):
    kernel, key, rng = Kernel(WARPS), samples(dtype), seeded("arg", dtype, target)
    pairs = [(key, indices("i4")), (key, indices("i8"))]
    valid, mask, head = validity(), masks(), heads()
    for op, propagate_nan in itertools.product(ARG_OPS, [False, True] if dtype in FLOATS else [False]):
        variant = {"op": op, "propagate_nan": propagate_nan}
        for pair in pairs:
            kernel.call("warp_reduce", pair, **variant)
        for width in [pick(rng, WIDTHS[1:-1])] if propagate_nan else WIDTHS[:-1]:
            kernel.call("warp_reduce", pick(rng, pairs), width=width, **variant)
        kernel.call("warp_reduce", pick(rng, pairs), valid=valid, **variant)
        options = pick(rng, [{"mask": mask}, {"mask": mask, "width": 8}, {"head": head}])
        kernel.call("warp_reduce", pick(rng, pairs), valid=valid, **options, **variant)
    kernel.check(device, target)


@every_target
def test_indices_of_other_integer_types(device, target):
    kernel, key = Kernel(WARPS), samples("f4")
    for dtype, op in zip(["u4", "u8", "i2", "u1"], itertools.cycle(ARG_OPS)):
        kernel.call("warp_reduce", (key, indices(dtype)), op)
        kernel.call("warp_reduce", (key, indices(dtype)), op, valid=validity())
    kernel.check(device, target)


@every_target
def test_constant_masks(device, target):
    kernel = Kernel(WARPS)
    for mask in CONSTANT_MASKS:
        kernel.call("warp_reduce", finite("f4"), mask=mask)
        kernel.call("warp_reduce", samples("i4"), "min", mask=mask)
        kernel.call("warp_reduce", samples("f4"), "max", mask=mask, valid=validity())
        kernel.call("warp_reduce", samples(bool), "and", mask=mask)
        kernel.call("warp_reduce", finite("f8"), "sum", 8, mask=mask)
    kernel.check(device, target)


@every_target
def test_every_spelling_of_the_full_mask_gives_the_unmasked_bits(device, target):
    kernel, x = Kernel(WARPS), finite("f4")
    unmasked = kernel.call("warp_reduce", x)
    run_time = [np.full(WARPS, 0xFFFFFFFF, "u4"), np.full(WARPS, -1, "i4"), np.full(WARPS, 0xFFFFFFFF, "i8")]
    for mask in (Source("nw.FULL_MASK", -1), -1, 0xFFFFFFFF, *run_time):
        kernel.call("warp_reduce", x, mask=mask)
    results = kernel.check(device, target)
    assert {result.tobytes() for result in results} == {results[unmasked].tobytes()}


@every_target
def test_a_short_last_warp(device, target):
    shape = (16, 45)
    kernel, mask = Kernel(shape), np.where(np.arange(45) < 32, -1, (1 << 13) - 1)
    for dtype, op in [("f4", "sum"), ("i4", "sum"), ("f4", "max"), ("i8", "min"), (bool, "and")]:
        kernel.call("warp_reduce", samples(dtype, shape), op, mask=mask)
        kernel.call("warp_reduce", samples(dtype, shape), op, 8, mask=mask)
    kernel.check(device, target)


@every_target
def test_a_mask_from_match_any(device, target):
    kernel, label = Kernel(WARPS), seeded("labels").integers(0, 5, (64, 32), "i4")
    same = ((label[:, :, None] == label[:, None, :]) << np.arange(32)).sum(axis=2).reshape(WARPS)
    mask = Source(f"cuda.match_any_sync(nw.FULL_MASK, {kernel.text(label.reshape(WARPS))})", same)
    for value, op in [
        (finite("f4"), "sum"),
        (samples("u4"), "sum"),
        ((samples("f4"), indices("i4")), "argmax"),
    ]:
        kernel.call("warp_reduce", value, op, mask=mask)
    kernel.check(device, target)


@every_target
def test_constant_valid_and_head(device, target):
    kernel = Kernel(WARPS)
    for x, op in [(samples("f4"), "sum"), (samples("f4"), "max"), (samples("i4"), "min")]:
        for flag in (True, False):
            kernel.call("warp_reduce", x, op, valid=flag)
            kernel.call("warp_reduce", x, op, head=flag)
        kernel.call("warp_reduce", x, op, head=None, dtype=None)
    kernel.check(device, target)


def _near_ties(dtype):
    """Just off a tie of float16 or bfloat16, where rounding twice goes the wrong way."""
    rng = seeded("ties")
    scale = 2 ** (8 * np.dtype(dtype).itemsize - 2)
    tie = scale + rng.choice([1, 3], WARPS) * (scale >> rng.choice([8, 11], WARPS))
    if dtype == "f8":
        return tie / scale + rng.choice([-1, 1], WARPS) * 2.0**-45
    return ((tie + rng.choice([-1, 1], WARPS)) * rng.choice([-1, 1], WARPS)).astype(dtype)


@every_target
def test_dtype_converts_first_and_is_the_result_type(device, target):
    kernel, modest = Kernel(WARPS), finite("f4") * 10
    cases = [
        (samples("i1"), "sum", "i1"),
        (samples("u2"), "prod", "u2"),
        (samples("i4"), "sum", "i8"),
        (samples("u4"), "sum", "i8"),
        (samples("i1"), "max", "u4"),
        (samples("i8"), "min", "i4"),
        (samples("i8"), "xor", "u1"),
        (samples("i4"), "absmax", "i4"),
        (samples("i2"), "absmax", "i8"),
        (samples(bool), "sum", bool),
        (samples(bool), "sum", "f4"),
        (samples("i4"), "sum", bool),
        (samples("f4"), "and", bool),
        (samples("u8"), "sum", "f4"),
        (samples("i8"), "max", "f8"),
        (samples("f2"), "sum", "f4"),
        (samples(BFLOAT16), "sum", "f8"),
        (samples("f2"), "max", BFLOAT16),
        (samples(BFLOAT16), "min", "f2"),
        (samples("f4"), "sum", "f2"),
        (samples("f4"), "sum", BFLOAT16),
        (samples("f4"), "prod", "f8"),
        (samples("f8"), "sum", "f4"),
        (samples("f4"), "sum", "c8"),
        (samples("c16"), "sum", "c8"),
        (modest, "sum", "i4"),
        (convert(modest, "f2"), "or", "i2"),
        ((samples("f8"), indices("i8")), "argmax", "f4"),
        ((samples("i1"), samples("f8"), samples("f2")), "sum", "f4"),
    ]
    for value, op, dtype in cases:
        kernel.call("warp_reduce", value, op, dtype=np.dtype(dtype))
    kernel.check(device, target)


@every_target
def test_conversions_round_once(device, target):
    kernel = Kernel(WARPS)
    for source, dtype in [("f8", "f2"), ("f8", BFLOAT16), ("i8", BFLOAT16), ("i4", BFLOAT16), ("i8", "f4")]:
        kernel.call("warp_reduce", _near_ties(source), "max", 1, dtype=np.dtype(dtype))
        kernel.call("warp_reduce", samples(source), "sum", 1, dtype=np.dtype(dtype))
    kernel.check(device, target)


def test_dtype_undoes_numbas_widening(device):
    kernel, a, b = Kernel(WARPS), samples("i4"), samples("i4", seed=1)
    widened = Source(f"{kernel.text(a)} + {kernel.text(b)}", a.astype("i8") + b)
    kernel.call("warp_reduce", widened)
    kernel.call("warp_reduce", widened, "max", dtype=np.dtype("i4"))
    kernel.call("warp_reduce", widened, "max", dtype=Source("np.int32", "i4"))
    kernel.check(device)


@every_target
def test_constants_as_values(device, target):
    kernel = Kernel(WARPS)
    for constant in (1, 0.1, True):
        kernel.call("warp_reduce", Source(repr(constant), np.full(WARPS, constant)), valid=validity())
    kernel.check(device, target)
