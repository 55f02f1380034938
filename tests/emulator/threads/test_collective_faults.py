"""Launches that break a call's geometry, and calls that some lanes skip. A trap would end a GPU's context."""

import functools

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda, mlir_limit
from ...harness.kernels import TARGETS, define

pytestmark = pytest.mark.host
TRAP = "stopped the kernel"


@functools.cache
def guarded(call, **geometry):
    """A kernel in which the ranks from `start` to `stop` make the call."""
    source = f"""
        def kernel(x, out, start, stop):
            t = cuda.threadIdx.x + cuda.blockDim.x * cuda.threadIdx.y
            if start <= t < stop:
                out[t] = {call}
    """
    return cuda.jit(define(source, reduce=nw.AllReduce("sum", **geometry) if geometry else None))


def launch(kernel, block, callers=(0, 1024), target="sm_90"):
    out = np.zeros(1024, "i4")
    nw.emulate(kernel, target=target)[1, block](np.ones(1024, "i4"), out, *callers)
    return out


@pytest.mark.parametrize("name", ["block_reduce", "block_scan"])
@pytest.mark.parametrize(
    ("threads", "blocks"),
    [(64, [32, 63, 65, 128, (64, 2)]), (32, [16, 64]), (48, [32, 64]), (1, [2])],
    ids=str,
)
def test_a_broken_promise_traps(name, threads, blocks):
    kernel = guarded(f"nw.{name}(x[t], 'sum', {threads})")
    assert launch(kernel, threads)[threads - 1] == threads
    for block in blocks:
        with pytest.raises(nw.KernelFault, match=TRAP):
            launch(kernel, block)


@pytest.mark.parametrize(
    ("threads", "stride", "blocks"),
    [(64, 1, [32, 48, 96, 65]), (96, 1, [64, 128]), (128, 4, [64, 192]), (32, 1, [16, 48]), (8, 1, [8, 40])],
    ids=str,
)
def test_a_block_that_is_not_whole_spans_traps(threads, stride, blocks):
    kernel = guarded("reduce(x[t])", threads=threads, stride=stride)
    assert launch(kernel, 384)[383] == threads // stride
    for block in blocks:
        with pytest.raises(nw.KernelFault, match=TRAP):
            launch(kernel, block)


@pytest.mark.parametrize("threads", [16, 32, 64])
def test_a_range_that_does_not_match_its_callers_traps(threads):
    kernel, stop = guarded("reduce(x[t])", threads=threads, offset=32, barrier=3), 32 + threads
    assert launch(kernel, 128, (32, stop))[32] == threads
    for block, callers in [(128, (0, stop)), (128, (32, 128)), (128, (0, 32)), (stop - 1, (32, stop))]:
        with pytest.raises(nw.KernelFault, match=TRAP):
            launch(kernel, block, callers)


@pytest.mark.parametrize(
    ("call", "src", "good", "bad"),
    [
        ("tile_scan(src, dst)", (4, 6), (4, 6), [(4, 5), (5, 6), (6, 4), (0, 6)]),
        ("tile_scan(src, dst)", (9,), (9,), [(8,), (10,)]),
        ("tile_reduce(src, dst)", (4, 6), (4,), [(6,), (3,), (0,)]),
        ("tile_reduce(src, dst, axis=0)", (4, 6), (6,), [(4,), (7,)]),
        ("tile_reduce(src, dst)", (9,), (1,), [(9,), (0,)]),
    ],
    ids=str,
)
def test_tiles_whose_shapes_do_not_match_trap(call, src, good, bad):
    run = nw.emulate(cuda.jit(define(f"def kernel(src, dst): nw.{call}")))[1, 64]
    dst = np.zeros(good)
    run(np.ones(src), dst)
    assert dst.all()
    for shape in bad:
        with pytest.raises(nw.KernelFault, match=TRAP):
            run(np.ones(src), np.zeros(shape))


WARP_CALLS = [
    "nw.warp_reduce(x[t])",
    "nw.warp_reduce(np.float32(x[t]), 'max')",
    "nw.warp_reduce(np.float32(x[t]))",
    "nw.warp_reduce(x[t] > 0, 'or')",
    "nw.warp_scan(x[t] > 0)",
    "nw.warp_scan(x[t])",
    "nw.warp_topk(x[t], 2)[0]",
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("call", WARP_CALLS)
def test_a_call_that_some_lanes_skip_is_reported(call, target):
    kernel = guarded(call)
    assert launch(kernel, 64, (0, 32), target)[0] > 0
    for block, callers in [(32, (0, 20)), (64, (1, 64)), (20, (0, 20))]:
        with pytest.raises(nw.KernelFault):
            launch(kernel, block, callers, target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_shuffle_from_a_lane_that_skipped_it_is_reported(target):
    kernel = guarded("nw.shfl_down_sync(nw.FULL_MASK, x[t], 1)")
    assert launch(kernel, 32, (0, 32), target)[0] == 1
    with pytest.raises(nw.KernelFault):
        launch(kernel, 32, (0, 20), target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_mask_that_does_not_match_the_callers_is_reported(target):
    kernel = guarded("nw.warp_reduce(x[t], mask=0xFF)")
    assert launch(kernel, 32, (0, 8), target)[0] == 8
    for callers in [(0, 7), (0, 9)]:
        with pytest.raises(nw.KernelFault):
            launch(kernel, 32, callers, target)


@pytest.mark.parametrize("call", ["nw.block_reduce(x[t])", "nw.block_scan(x[t])", "reduce(x[t])"])
def test_a_block_call_that_some_threads_skip_is_reported(call):
    kernel = guarded(call, threads=128)
    assert launch(kernel, 128)[127] == 128
    for callers in [(0, 100), (32, 128)]:
        with pytest.raises(nw.KernelFault):
            launch(kernel, 128, callers)


def tile_kernel(call, **options):
    source = f"""
        def kernel(x, out):
            w, b, own = cuda.threadIdx.x // 32, cuda.blockIdx.x, cuda.local.array(8, np.float64)
            own[:] = 1
            nw.{call}
    """
    return cuda.jit(define(source), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("tile_scan(x[w], out[w])", "tile_scan needs the same address of src"),
        ("tile_scan(x[0], out[w])", "tile_scan needs the same address of dst"),
        ("tile_scan(x[0, : 4 + w], out[0, : 4 + w])", "tile_scan needs the same shape of src"),
        pytest.param(
            "tile_reduce(x[0, : 4 + 4 * w : 1 + w], out[0, :1])",
            "tile_reduce needs the same strides of src",
            marks=mlir_limit("gives a slice with a run-time step the wrong length"),
        ),
        pytest.param(
            "tile_reduce(x, out[0, : 2 + 2 * w : 1 + w])",
            "tile_reduce needs the same strides of dst",
            marks=mlir_limit("gives a slice with a run-time step the wrong length"),
        ),
        ("tile_scan(own, out[0])", "local array.* tile_scan needs src in shared or global"),
        ("tile_reduce(x, own[:2])", "local array.* tile_reduce needs dst in shared or global"),
    ],
)
def test_a_tile_that_differs_between_threads_is_reported(call, message):
    with pytest.raises(nw.KernelFault, match=message):
        nw.emulate(tile_kernel(call))[2, 64](np.ones((2, 8)), np.zeros((2, 8)))


@pytest.mark.parametrize(
    ("target", "options"),
    [("sm_100a", {}), ("sm_90", {"lto": True}), ("sm_75", {"debug": True, "opt": False})],
)
def test_tiles_may_differ_between_blocks_but_not_within_one(target, options):
    run = nw.emulate(tile_kernel("tile_scan(x[b + w], out[b])", **options), target)
    x, out = np.arange(16.0).reshape(2, 8), np.zeros((2, 8))
    run[2, 32](x, out)
    np.testing.assert_array_equal(out, x.cumsum(axis=1))
    with pytest.raises(nw.KernelFault, match=r"thread \(32, 0, 0\) disagrees with thread \(0, 0, 0\)"):
        run[1, 64](x, out)


def test_a_block_of_one_thread_may_scan_a_local_array():
    out = np.zeros((2, 8))
    nw.emulate(tile_kernel("tile_scan(own, out[0])"))[1, 1](out, out)
    assert out[0].tolist() == [*range(1, 9)]


@pytest.mark.parametrize(
    "call",
    [
        "nw.warp_reduce(x[t])",
        "nw.warp_reduce(np.float32(x[t]), mask=x[0] - 2)",
        "nw.warp_scan(x[t])",
        "nw.warp_scan(x[t] > 0)",
        "nw.block_reduce(x[t])",
        "nw.block_reduce(np.float32(x[t]), 'sum', 60)",
        "nw.block_scan(x[t])",
        "reduce(x[t])",
        "nw.tile_scan(x, out) is None",
        "nw.tile_reduce(x, out[:1]) is None",
        "nw.warp_sort(x[t])",
        "nw.warp_topk(x[t], 2)[0]",
        "nw.warp_reduce_scatter((x[t], x[t]), 'sum', 2)",
    ],
)
def test_the_advice_fits_the_call(call):
    has_mask = call.startswith(("nw.warp_reduce(", "nw.warp_scan("))
    block = 60 if "60" in call else 64
    for stop in (40,) if call.startswith("nw.warp") else (32, 40):
        with pytest.raises(nw.KernelFault, match="must make the same call") as caught:
            launch(guarded(call, threads=64), block, (0, stop))
        advice = str(caught.value).splitlines()[0]
        assert ("mask=" in advice) == has_mask
        assert ("valid=" in advice) == ("tile" not in call)
