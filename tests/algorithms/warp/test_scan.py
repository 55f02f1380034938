import itertools

import numpy as np
import pytest

from ... import oracle
from ...harness.kernels import TARGETS, WIDTHS, Kernel, written_lambda
from ...harness.samples import (
    WARPS,
    batch,
    compose,
    finite,
    heads,
    indices,
    masks,
    moments,
    pick,
    recurrence,
    samples,
    seeded,
    softmax_states,
    uniform,
    validity,
    variants_for,
)
from ...harness.scan_options import initial_for, random_options
from ...oracle.values import BFLOAT16, DTYPES, each

old_and_new = pytest.mark.parametrize("target", ["sm_75", "sm_90"])
both_ways = pytest.mark.parametrize("reverse", [False, True], ids=["forward", "reverse"])
MASKS = (masks(), masks(), 0x0FF31C05, 0x00003FFF)


def random_warp_options(rng, initial, has_identity=True):
    options = {"width": pick(rng, WIDTHS + (32,) * 4), **random_options(rng, WARPS, initial, has_identity)}
    return options | {"mask": pick(rng, MASKS)} if rng.random() < 0.35 else options


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_operator(device, dtype):
    """An exclusive scan shows each identity. The other options are a seeded mix."""
    for target in TARGETS:
        kernel, x, rng = Kernel(WARPS), samples(dtype), seeded("scan", dtype, target)
        for variant in variants_for(dtype):
            if target == "sm_90":
                kernel.call("warp_scan", x, exclusive=True, **variant)
            kernel.call("warp_scan", x, **variant, **random_warp_options(rng, initial_for(x, variant["op"])))
        kernel.check(device, target)


@old_and_new
@both_ways
def test_every_width(device, reverse, target):
    kernel = Kernel(WARPS)
    for x, width in itertools.product([finite("f4"), samples("u4"), samples(bool), finite("f8")], WIDTHS):
        kernel.call(
            "warp_scan", x, "sum", width, reverse=reverse, exclusive=width in (2, 16), total=width > 4
        )
    kernel.check(device, target)


@both_ways
@pytest.mark.parametrize("dtype", ["f4", "bool"])
def test_every_combination_of_options_on_a_sum(device, dtype, reverse):
    kernel, x = Kernel(WARPS), samples(dtype)
    choices = {"mask": masks(), "valid": validity(), "head": heads(), "initial": initial_for(x, "sum")}
    for size in range(len(choices) + 1):
        for names, exclusive in itertools.product(itertools.combinations(choices, size), [False, True]):
            options = {name: choices[name] for name in names}
            kernel.call("warp_scan", x, exclusive=exclusive, reverse=reverse, total=True, **options)
    kernel.check(device)


@old_and_new
@both_ways
def test_a_function_that_does_not_commute(device, reverse, target):
    kernel, maps, rng = Kernel(WARPS), recurrence(), seeded("compose", reverse, target)
    initial = each(uniform, recurrence())
    kernel.call("warp_scan", maps, compose, reverse=reverse)
    kernel.call("warp_scan", maps, compose, reverse=reverse, exclusive=True, initial=initial, total=True)
    kernel.call("warp_scan", samples("f2"), written_lambda("lambda a, b: a"), reverse=reverse, head=heads())
    for _ in range(10):
        kernel.call(
            "warp_scan", maps, compose, **random_warp_options(rng, initial, False) | {"reverse": reverse}
        )
    kernel.check(device, target)


@old_and_new
def test_batches_and_compound_operators(device, target):
    kernel, rng = Kernel(WARPS), seeded("compound", target)
    cases = [
        (batch("f4", 3), "sum"),
        (batch("f2", 3), "max"),
        (batch("i2", 2), "min"),
        ((samples(bool), (samples(BFLOAT16), samples("i8"))), "sum"),
        ((samples("f4"), samples("u1")), ("min", "xor")),
        ((samples("f4"), indices("i4")), "argmax"),
        ((samples("f2"), indices("i8")), "argmin"),
        ((samples("u8"), indices("i4")), "argmin"),
        (moments("f4"), "welford"),
        (softmax_states("f4"), "online_softmax"),
    ]
    for value, op in cases:
        initial = initial_for(value, op) if op == "sum" else each(uniform, value)
        kernel.call("warp_scan", value, op, exclusive=True)
        kernel.call("warp_scan", value, op, **random_warp_options(rng, initial))
    kernel.check(device, target)


def test_initial_is_cast_to_the_result_type(device):
    kernel = Kernel(WARPS)
    kernel.call("warp_scan", finite("f4"), initial=0.1, total=True)
    kernel.call("warp_scan", finite("f4"), initial=3, exclusive=True)
    kernel.call("warp_scan", finite("f2"), "max", initial=0.1)
    kernel.call("warp_scan", samples("i1"), initial=1000, total=True)
    kernel.call("warp_scan", samples(bool), initial=1000, exclusive=True)
    kernel.call("warp_scan", samples("i4"), initial=uniform(samples("i8")))
    kernel.call("warp_scan", recurrence(), compose, initial=(1, 0), exclusive=True)
    kernel.call("warp_scan", finite("f2"), initial=0.1, dtype=np.dtype("f8"))
    kernel.call("warp_scan", samples("i1"), dtype=np.dtype("i1"), total=True)
    kernel.call("warp_scan", samples(bool), dtype=np.dtype("u1"))
    kernel.check(device)


@old_and_new
def test_integer_scans_equal_numpys(device, target):
    kernel, x = Kernel((26, 32)), samples("i8", (26, 32))
    kin = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum, "xor": np.bitwise_xor}
    for op, ufunc in kin.items():
        kernel.expect(f"nw.warp_scan({kernel.text(x)}, {op!r})", ufunc.accumulate(x, axis=1))
    kernel.check(device, target)


@old_and_new
def test_a_short_last_warp(device, target):
    shape = (16, 45)
    kernel, mask = Kernel(shape), np.where(np.arange(45) < 32, -1, (1 << 13) - 1)
    for x, reverse in itertools.product([finite("f4", shape), samples(bool, shape)], [False, True]):
        kernel.call("warp_scan", x, mask=mask, reverse=reverse, total=True)
    kernel.check(device, target)


def test_a_tree_can_step_down_and_overflow_where_a_loop_does_not(device):
    """The manual's two examples, and its remedies."""
    kernel = Kernel((1, 32))
    weights = np.array([[1, 2**-24, 2**-24, *[0] * 29]], "f4")
    factors = np.array([[1e-30, 1e-30, 1e30, 1e30, *[1] * 28]], "f4")
    sums = oracle.warp_scan(weights).values
    kernel.call("warp_scan", weights)
    kernel.expect(
        f"nw.warp_scan(nw.warp_scan({kernel.text(weights)}), 'max')", np.maximum.accumulate(sums, 1)
    )
    kernel.call("warp_scan", factors, "prod")
    kernel.call("warp_scan", factors, "prod", dtype=np.dtype("f8"))
    stepping, _, narrow, wide = kernel.check(device)
    assert stepping[0, :4].tolist() == [1, 1, 1 + 2**-23, 1]
    assert np.isnan(narrow[0, 3])
    assert wide[0, 3] == pytest.approx(1)
