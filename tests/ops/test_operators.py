"""Functions, aliases, tuples of operators, "welford" and "online_softmax" in a warp."""

import operator
from collections import namedtuple

import numpy as np
import pytest

from ..harness.compiler import IS_MLIR, cuda
from ..harness.kernels import TARGETS, WIDTHS, Kernel, Source, define, written_lambda
from ..harness.samples import (
    WARPS,
    add,
    compose,
    compose_packed,
    finite,
    first,
    heads,
    indices,
    last,
    masks,
    moments,
    recurrence,
    samples,
    softmax_states,
    validity,
)
from ..oracle.operators import ALIASES
from ..oracle.values import BFLOAT16, DTYPES, FLOATS

every_target = pytest.mark.parametrize("target", TARGETS)
old_and_new = pytest.mark.parametrize("target", ["sm_75", "sm_90"])
Span = namedtuple("Span", "start stop")
LAYOUTS = [
    {},
    {"width": 4},
    {"valid": validity()},
    {"mask": masks()},
    {"head": heads()},
    {"width": 16, "mask": masks(), "valid": validity(), "head": heads()},
]


@old_and_new
def test_a_function_that_does_not_commute(device, target):
    kernel, maps = Kernel(WARPS), recurrence()
    for width in WIDTHS:
        kernel.call("warp_reduce", maps, compose, width)
    for layout in [*LAYOUTS[2:], {"mask": 0x0FF31C05}]:
        kernel.call("warp_reduce", maps, compose, **layout)
    kernel.check(device, target)


@old_and_new
def test_a_function_gets_every_type_as_it_is(device, target):
    kernel = Kernel(WARPS)
    for dtype in DTYPES:
        kernel.call("warp_reduce", samples(dtype), first, 8)
        kernel.call("warp_reduce", samples(dtype), last, valid=validity())
    kernel.check(device, target)


def test_a_functions_result_is_cast_back_at_every_step(device):
    kernel = Kernel(WARPS)
    for dtype in ("i1", "u2", "i4", "f4", "f8", "c8"):
        kernel.call("warp_reduce", samples(dtype), add)
    kernel.call("warp_reduce", samples("i1"), add, dtype=np.dtype("i8"))
    kernel.call("warp_reduce", finite("f4"), Source("lambda a, b: np.float64(a) + b", operator.add))
    kernel.check(device)


def test_a_function_adds_float16_in_float16(device):
    kernel = Kernel(WARPS)
    kernel.call("warp_reduce", finite("f2"), add)
    kernel.check(device)


def test_lambdas_and_compound_states(device):
    @cuda.jit(device=True)
    def cover(a, b):
        return Span(a.start, b.stop)

    kernel, x, y = Kernel(WARPS), samples("i4"), samples("f8")
    kernel.call("warp_reduce", x, written_lambda("lambda a, b: a ^ b"))
    kernel.call("warp_reduce", y, op=written_lambda("lambda a, b: b"), width=8, valid=validity())
    kernel.call("warp_reduce", (x, y), written_lambda("lambda a, b: (a[0], a[1] + b[1])"))
    kernel.call(
        "warp_reduce", (x, (y, x)), written_lambda("lambda a, b: (b[0], (a[1][0], a[1][1] + b[1][1]))")
    )
    # numba-cuda-mlir cannot make a named tuple, only pass one on.
    kernel.call("warp_reduce", Span(x, y), written_lambda("lambda a, b: b") if IS_MLIR else cover)
    kernel.check(device)


def test_a_function_never_sees_an_absent_operand(device):
    @cuda.jit(device=True)
    def add_or_tell(a, b):
        if a[0] < 0 or b[0] < 0:
            cuda.shared.array(0, np.int32)[cuda.threadIdx.x] = 1
        return (a[0] + b[0],)

    kernel = define(
        """
        def kernel(x, head, out):
            t, told = cuda.threadIdx.x, cuda.shared.array(0, np.int32)
            told[t] = 0
            value = (x[t],)
            reduced = nw.warp_reduce(value, add_or_tell, valid=x[t] >= 0)[0]
            nw.warp_reduce(value, add_or_tell, valid=x[t] >= 0, head=head[t])
            nw.warp_scan(value, add_or_tell, valid=x[t] >= 0)
            nw.block_reduce(value, add_or_tell, valid=x[t] >= 0)
            nw.block_scan(value, add_or_tell, valid=x[t] >= 0)
            out[0, t], out[1, t] = reduced, told[t]
        """,
        add_or_tell=add_or_tell,
    )
    ranks = np.arange(160)
    valid = (ranks % 7 > 3) & (ranks // 32 != 1)
    out = np.zeros((2, 160), "i4")
    device(cuda.jit(kernel))[1, 160, 0, 640](np.where(valid, 1, -1000).astype("i4"), ranks % 5 == 0, out)
    assert out[0, 0] == valid[:32].sum()
    assert not out[1].any()


@every_target
def test_aliases_mean_their_names(device, target):
    kernel = Kernel(WARPS)
    for alias, name in ALIASES.items():
        written = Source(name if name in ("min", "max") else f"operator.{alias.__name__}", alias)
        kernel.call("warp_reduce", samples("i1"), written, valid=validity())
    for alias in (operator.add, min, max):
        kernel.call("warp_reduce", samples("f2"), alias)
        kernel.call("warp_reduce", (samples("f4"), samples("u2")), alias)
    kernel.call("warp_reduce", samples("f4"), max, propagate_nan=True)
    kernel.check(device, target)


@every_target
def test_a_tuple_of_operators(device, target):
    kernel, x, n, pair = Kernel(WARPS), samples("f4"), samples("i2"), (samples("f4"), indices("i4"))
    mixed = (x, samples("u4") | 0x10000, pair, n), ("sum", compose_packed, "argmax", operator.xor)
    for layout in LAYOUTS:
        kernel.call("warp_reduce", (x, x, n), ("min", "max", "sum"), **layout)
    kernel.call("warp_reduce", *mixed)
    kernel.call("warp_reduce", *mixed, valid=validity())
    kernel.call("warp_reduce", (x, x, n), ("min", "absmax", "max"), propagate_nan=True)
    kernel.call("warp_reduce", (x, n), ("sum", "max"), dtype=np.dtype("f8"))
    kernel.call("warp_reduce", (pair, pair), ("argmin", "argmax"))
    kernel.call("warp_reduce", ((x, n), recurrence()), ("max", compose))
    kernel.call("warp_reduce", Span(n, n), ("min", "max"))
    kernel.call("warp_reduce", (x,), ("sum",))
    kernel.check(device, target)


@old_and_new
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_welford(device, dtype, target):
    kernel, state = Kernel(WARPS), moments(dtype)
    for layout in LAYOUTS:
        kernel.call("warp_reduce", state, "welford", **layout)
    for count in ("i8", "f4"):
        kernel.call("warp_reduce", moments(dtype, count=count), "welford", 8)
    kernel.check(device, target)


def test_welford_of_single_samples_keeps_their_type_and_finds_their_variance(device):
    kernel, x = Kernel(WARPS), finite("f4") + np.float32(1000)
    state = Source(f"(1, {kernel.text(x)}, 0.0)", (np.ones(WARPS, "i8"), x, np.zeros(WARPS)))
    kernel.call("warp_reduce", state, "welford")
    [(count, mean, m2)] = kernel.check(device)
    rows = x.reshape(-1, 32).astype("f8")
    assert (count == 32).all()
    np.testing.assert_allclose(mean[:, ::32].ravel(), rows.mean(axis=1), rtol=1e-6)
    np.testing.assert_allclose(m2[:, ::32].ravel(), 32 * rows.var(axis=1), rtol=1e-4)


@every_target
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_online_softmax(device, dtype, target):
    kernel = Kernel(WARPS)
    for layout in LAYOUTS:
        kernel.call("warp_reduce", softmax_states(dtype), "online_softmax", **layout)
    _, total = kernel.check(device, target)[0]
    by_warp = total.reshape(-1, 32)
    assert (by_warp == by_warp[:, :1]).all()


@pytest.mark.parametrize("dtype", ["f4", BFLOAT16], ids=str)
def test_online_softmax_is_computed_in_the_type_of_the_maximum(device, dtype):
    kernel, x = Kernel(WARPS), finite(dtype)
    kernel.call("warp_reduce", Source(f"({kernel.text(x)}, 1.0)", (x, np.ones(WARPS))), "online_softmax")
    kernel.check(device)
