"""Collectives among ordinary code: device functions, branches, constants by name, fastmath and torch."""

import numpy as np
import pytest

import numba_warp as nw

from .. import oracle
from ..harness.compiler import cuda
from ..harness.kernels import TARGETS, Kernel
from ..harness.samples import WARPS, batch, finite, indices, moments, samples, validity, variants_for
from ..oracle.values import BFLOAT16, FLOATS, Expected, convert

every_target = pytest.mark.parametrize("target", TARGETS)
WIDTH, OPERATORS, BACKWARDS = 8, ("min", "sum"), True


@every_target
@pytest.mark.parametrize(
    "options", [{"inline": "never"}, {"inline": "always"}, {"forceinline": True}], ids=str
)
def test_in_a_device_function(device, options, target):
    span = nw.AllReduce("max", 64)

    @cuda.jit(device=True, **options)
    def helper(value):
        return nw.warp_reduce(value), nw.warp_reduce(value, "max"), span(value), nw.block_scan(value)

    kernel = Kernel(WARPS)
    for x in (samples("f4"), samples("i4"), samples("i4", seed=1)):
        expected = oracle.warp_reduce(x), oracle.warp_reduce(x, "max"), oracle.block_reduce(x, "max")
        kernel.expect(f"{kernel.text(helper)}({kernel.text(x)})", (*expected, oracle.block_scan(x)))
    kernel.check(device, target)


@every_target
def test_a_result_used_by_one_lane_still_comes_from_all(device, target):
    @cuda.jit
    def kernel(x, out):
        t = cuda.threadIdx.x
        total, largest = nw.warp_reduce(x[t]), nw.warp_reduce(np.float32(x[t]), "max")
        pair, anyone = nw.warp_reduce((np.float32(x[t]), 1.0)), nw.warp_reduce(x[t] == 31, "or")
        far, suffix = nw.shfl_down_sync(nw.FULL_MASK, x[t], 31), nw.warp_scan(x[t], reverse=True)
        everyone = nw.block_reduce(x[t])
        if t == 0:
            out[0], out[1], out[2], out[3] = total, largest, pair[0], pair[1]
            out[4], out[5], out[6], out[7] = anyone, far, suffix, everyone

    out = np.zeros(8)
    device(kernel, target)[1, 64](np.arange(64, dtype="i4"), out)
    assert out.tolist() == [496, 31, 496, 32, 1, 31, 496, 2016]


@every_target
def test_both_sides_of_a_branch_with_ballots_as_masks(device, target):
    @cuda.jit
    def kernel(x, out):
        i = cuda.grid(1)
        odd = cuda.ballot_sync(nw.FULL_MASK, x[i] % 2 == 1)
        if x[i] % 2 == 1:
            out[i] = nw.warp_reduce(x[i], "max", mask=odd)
        else:
            out[i] = nw.warp_reduce(x[i], "min", mask=~odd)

    x = samples("i4", (13, 32))
    out, odd = np.zeros_like(x), x % 2 == 1
    device(kernel, target)[13, 32](x.ravel(), out.ravel())
    largest = x.max(axis=1, where=odd, initial=-(2**31), keepdims=True)
    smallest = x.min(axis=1, where=~odd, initial=2**31 - 1, keepdims=True)
    assert (out == np.where(odd, largest, smallest)).all()


def test_constants_by_name_and_keywords_in_any_order(device):
    op, keep_nan, wide = "max", True, np.float64

    @cuda.jit
    def kernel(x, out):
        row, t = cuda.blockIdx.x, cuda.threadIdx.x
        value = x[row, t]
        out[0, row, t] = nw.warp_reduce(propagate_nan=keep_nan, width=WIDTH, op=op, value=value)
        out[1, row, t], out[2, row, t] = nw.warp_reduce((value, value), OPERATORS, WIDTH)
        out[3, row, t] = nw.warp_scan(value, dtype=wide, reverse=BACKWARDS, width=WIDTH)

    x, out = samples("f4"), np.zeros((4, *WARPS))
    device(kernel)[WARPS](x, out)
    expected = [
        oracle.warp_reduce(x, "max", 8, propagate_nan=True),
        *oracle.warp_reduce((x, x), OPERATORS, 8),
        oracle.warp_scan(x, width=8, reverse=True, dtype="f8"),
    ]
    Expected(np.stack([convert(result.values, "f8") for result in expected])).check(out)


@every_target
def test_fastmath_changes_no_bit_and_keeps_denormals(device, target):
    kernel, x = Kernel(WARPS, fastmath=True), samples("f4")
    assert ((x != 0) & (np.abs(x) < np.finfo("f4").smallest_normal)).all(axis=1).any()
    for variant in variants_for(x.dtype):
        kernel.call("warp_reduce", x, **variant)
        kernel.call("warp_reduce", x, width=4, valid=validity(), **variant)
    for dtype in FLOATS:
        kernel.call("warp_reduce", (samples(dtype), indices("i4")), "argmax")
        kernel.call("warp_reduce", (samples(dtype), indices("i4")), "argmin", 8)
        kernel.call("warp_reduce", samples(dtype), "max", dtype=np.dtype("f4"))
        kernel.call("warp_scan", samples(dtype))
    kernel.call("warp_reduce", x, dtype=BFLOAT16)
    kernel.call("warp_reduce", x, dtype=np.dtype("f8"))
    kernel.call("warp_reduce", samples("c8"), "prod")
    kernel.call("warp_reduce", moments("f4"), "welford")
    kernel.call("warp_reduce", batch("f4", 4))
    kernel.call("block_reduce", x)
    kernel.call("block_scan", x, "min")
    kernel.call("warp_sort", x)
    kernel.call("warp_topk", x, 4)
    kernel.check(device, target)


def test_a_product_is_rounded_before_it_is_summed(device):
    """Fusing the caller's multiplication into the first addition would make the lanes disagree."""
    kernel, a, b = Kernel(WARPS, fastmath=True), finite("f4"), finite("f4", seed=1)
    for name in ("warp_reduce", "warp_scan"):
        kernel.expect(f"nw.{name}({kernel.text(a)} * {kernel.text(b)})", getattr(oracle, name)(a * b))
    kernel.check(device)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_torch_tensors_of_16_bit_floats(name):
    torch = pytest.importorskip("torch")

    @cuda.jit
    def kernel(x, out):
        row, t = cuda.blockIdx.x, cuda.threadIdx.x
        value = x[row, t]
        out[0, row, t] = nw.warp_reduce(value)
        out[1, row, t] = nw.warp_reduce(value, "max")
        out[2, row, t] = nw.shfl_xor_sync(nw.FULL_MASK, value, 3)
        out[3, row, t] = nw.block_scan(value)

    x = samples(BFLOAT16 if name == "bfloat16" else name)
    tensor = torch.from_numpy(x.view("i2")).cuda().view(getattr(torch, name))
    out = torch.zeros((4, *WARPS), dtype=tensor.dtype, device="cuda")
    torch.cuda.synchronize()
    kernel[WARPS](tensor, out)
    cuda.synchronize()
    expected = (
        oracle.warp_reduce(x),
        oracle.warp_reduce(x, "max"),
        oracle.shfl_xor_sync(-1, x, 3),
        oracle.block_scan(x),
    )
    for want, got in zip(expected, out.view(torch.int16).cpu().numpy().view(x.dtype), strict=True):
        want.check(got)
