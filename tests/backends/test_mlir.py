"""What is particular to numba-cuda-mlir: its own types, its launches, and what its optimiser may not do."""

import collections
import re
from types import SimpleNamespace

import numpy as np
import pytest

import numba_warp as nw
from numba_warp.backends import backend_of, host_arguments

from ..emulator.faulting import fault_of
from ..harness.compiler import TypingError, cuda, float32, int32, module
from ..harness.kernels import TARGETS, Kernel, define
from ..harness.samples import WARPS, samples

pytestmark = pytest.mark.mlir
every_target = pytest.mark.parametrize("target", TARGETS)
Pair = collections.namedtuple("Pair", "low high")
LANES = np.arange(32)


@pytest.fixture
def card(monkeypatch):
    """Lets the compiler believe in a GPU of some compute capability, for all but the launch itself."""

    def pretend(*capability):
        context = SimpleNamespace(device=SimpleNamespace(compute_capability=capability))
        monkeypatch.setattr(module("cudadrv.devices"), "get_context", lambda *args: context)

    return pretend


@pytest.mark.host
def test_the_harness_sees_a_wrong_result_type():
    kernel, x = Kernel(WARPS), samples("i4")
    kernel.expect(f"nw.warp_reduce({kernel.text(x)})", x.view("u4"))
    with pytest.raises(TypingError, match="is int32, and should be uint32"):
        kernel.check(nw.emulate)


@every_target
def test_its_own_types(device, target):
    from numba_cuda_mlir import types

    @cuda.jit
    def kernel(x, given, out):
        t = cuda.laneid
        out[0, t] = float32(nw.warp_reduce(types.bf16(x[t]), "max")) + float32(nw.warp_scan(types.bf16(1)))
        vector = nw.shfl_xor_sync(nw.FULL_MASK, cuda.float32x3(x[t], 2, -x[t]), 1)
        out[1, t] = vector.x * vector.y - vector.z
        small = nw.shfl_xor_sync(nw.FULL_MASK, cuda.int8x4(t, 0, 0, -t), 2)
        out[2, t] = small.x - small.w
        pair = nw.warp_scan(given, ("min", "sum"))
        out[3, t] = pair.high - pair.low
        out[4, t] = nw.warp_scan(given, lambda a, b: (a.low, b.high + a.high)).high

    out = np.zeros((5, 32), "f4")
    device(kernel, target)[1, 32](LANES.astype("f4"), Pair(0.5, 2), out)
    expected = [32 + LANES, 3 * (LANES ^ 1), 2 * (LANES ^ 2), 2 * LANES + 1.5, 2 * LANES + 2]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", ["f8E4M3FN", "f8E5M2", "f8E8M0FNU", "f6E3M2FN", "f4E2M1FN"])
@pytest.mark.parametrize("target", ["sm_90", "sm_100a"])
def test_its_narrow_floats_move(device, name, target):
    from numba_cuda_mlir import types

    kind = getattr(types, name)

    @cuda.jit
    def kernel(x):
        cells, t = cuda.shared.array(32, kind), cuda.laneid
        cells.view(np.uint8)[t] = x[t]
        cells[t] = nw.shfl_xor_sync(nw.FULL_MASK, cells[t], 1)
        x[t] = cells.view(np.uint8)[t]

    bits = ((255 - 7 * LANES) % 2**kind.bitwidth).astype("u1")
    x = bits.copy()
    device(kernel, target)[1, 32](x)
    np.testing.assert_array_equal(x, bits[LANES ^ 1])


@every_target
def test_a_call_is_a_value(device, target):
    total = nw.AllReduce("sum", 32)
    keep = cuda.jit(device=True, inline="never")
    apply, same = keep(lambda call, v: call(v if v % 2 else 0)), keep(lambda call: call)

    @cuda.jit
    def kernel(out):
        t, other = cuda.laneid, total
        if cuda.blockIdx.x:
            other = same(total)
        out[0, t], out[1, t] = apply(other, t), other(t if t % 2 else 0)
        out[2, t] = (total if out[0, t] else other)(t)
        out[3, t] = apply(nw.warp_reduce, t)

    out = np.zeros((4, 32), "i8")
    device(kernel, target)[1, 32](out)
    assert (out.T == [256, 256, 496, 256]).all()


@pytest.mark.host
@every_target
@pytest.mark.parametrize(
    "body",
    [
        "if odd: v = x[t]; x[t] = 3\nv = CALL\nif odd: x[t + 64] = v",
        "while x[0] > 0:\n    if odd: x[t] = v\n    v = CALL",
        "v = CALL\nif odd: x[t] = v",
    ],
    ids=["threading", "unswitching", "sinking"],
)
def test_the_optimiser_neither_copies_a_collective_nor_moves_it_into_a_branch(body, target):
    call = "nw.block_reduce(nw.shfl_xor_sync(-1, v, 1), threads=64)"

    def compiled(body):
        lines = [
            "t = cuda.threadIdx.x",
            "odd, v = t % 2 == 1, x[128]",
            *body.replace("CALL", call).splitlines(),
        ]
        kernel = cuda.jit(define("\n    ".join(["def kernel(x):", *lines])))
        nw.emulate(kernel, target, strict=True)[1, 64](np.zeros(129, "i4"))
        code = nw.compile_for(kernel, (int32[::1],), target)
        return [code.count(opcode) for opcode in ("shfl", "redux", "bar")]

    assert compiled(body) == compiled("x[t + 64] = CALL")


@pytest.mark.host
@every_target
@pytest.mark.parametrize("threads", [64, 96, 256])
def test_scratch_is_read_by_loads_that_cannot_be_widened(threads, target):
    @cuda.jit
    def kernel(x):
        x[0] = nw.block_reduce(x[cuda.threadIdx.x], threads=threads)

    code = nw.compile_for(kernel, (float32[::1],), target)
    assert code.count("ld.volatile.shared") > code.count("ld.shared") == 0


@pytest.mark.host
@every_target
def test_scratch_reads_share_a_base_that_is_made_before_the_loop(target):
    @cuda.jit
    def kernel(x, steps):
        v = x[cuda.threadIdx.x]
        while v < steps:
            v = nw.block_reduce(v, threads=1024, raking=True)
        x[cuda.threadIdx.x] = v

    ptx = nw.compile_for(kernel, (float32[::1], float32), target).ptx
    quads = re.findall(r"ld\.volatile\.shared\.v4.*\[(%\w+)\+(\d+)\]", ptx)
    bases, offsets = map(set, zip(*quads, strict=True))
    assert (len(bases), len(offsets)) == (1, 4)
    before_the_loop = ptx[: re.search(r"^\$L\w+:", ptx, re.MULTILINE).start()]
    assert re.search(rf"{bases.pop()},", before_the_loop)


@pytest.mark.host
@pytest.mark.parametrize(
    "capability, chip, opcode",
    [
        ((7, 5), None, "shfl.sync.bfly"),
        ((9, 0), None, "redux.sync.max.s32"),
        ((9, 0), "sm_75", "shfl.sync.bfly"),
        ((10, 0), None, "redux.sync.max.f32"),
        ((10, 0), "sm_100", "redux.sync.max.s32"),
    ],
)
def test_the_compilers_own_pipeline_gets_the_kernels_instructions(card, capability, chip, opcode):
    card(*capability)
    largest = cuda.jit(lambda v: nw.warp_reduce(v, "max"), device=True, inline="never")

    def kernel(x):
        x[0] = largest(x[cuda.laneid])

    made = cuda.jit(kernel, chip=chip).compile((float32[::1],)).metadata
    assert made["cubin"].startswith(b"\x7fELF")
    words = {word.removesuffix(".b32") for word in made["ptx"].split() if word.startswith(("shfl", "redux"))}
    assert words == {opcode}


@pytest.mark.host
def test_a_cached_kernel_is_loaded(card, tmp_path):
    card(9, 0)
    source = tmp_path / "cached.py"
    source.write_text("def kernel(x):\n    x[0] = total(nw.warp_reduce(x[cuda.laneid], lambda a, b: a))\n")
    names = {"__name__": __name__, "cuda": cuda, "nw": nw, "total": nw.AllReduce("sum", 64)}
    exec(compile(source.read_text(), source, "exec"), names)
    hits = []
    for _ in range(2):
        kernel = cuda.jit(names["kernel"], cache=True)
        kernel.compile((float32[::1],))
        hits.append(sum(kernel.stats.cache_hits.values()))
    assert hits == [0, 1]


@pytest.mark.host
def test_emulating_leaves_no_trace_in_dispatchers():
    helper = cuda.jit(lambda v: nw.warp_reduce(v), device=True, inline="never")
    undeclared = cuda.jit(lambda v: helper(v) + 1, inline="never")

    @cuda.jit
    def kernel(x):
        x[cuda.laneid] = undeclared(x[cuda.laneid])

    functions, x = (kernel, undeclared, helper), np.ones(32, "i4")
    before = [dict(function.targetoptions) for function in functions]
    for target in ("sm_90", "sm_75"):
        nw.emulate(kernel, target)[1, 32](x)
    assert (x == 32 * 33 + 1).all()
    assert [function.targetoptions for function in functions] == before
    assert not any(function.signatures for function in functions)


@pytest.mark.host
@every_target
@pytest.mark.parametrize("lto", [False, True])
def test_a_fault_names_the_second_of_two_equal_calls(target, lto):
    def kernel(x):
        t = cuda.threadIdx.x
        x[t] = nw.block_reduce(x[t])
        if t < 32:
            x[t] = nw.block_reduce(x[t])  # fault

    fault_of(cuda.jit(kernel, lto=lto), (1, 64), np.ones(64), match="has exited", target=target)


def test_the_full_mask_is_a_value_too(device):
    pick = cuda.jit(lambda mask, c: mask if c else 1, device=True, inline="never")

    @cuda.jit
    def kernel(out, given):
        out[0], out[1], out[2] = given, pick(nw.FULL_MASK, given), nw.FULL_MASK >> 4

    out = np.zeros(3, "i8")
    device(kernel)[1, 1](out, nw.FULL_MASK)
    assert out.tolist() == [2**32 - 1, 2**32 - 1, 2**28 - 1]


@pytest.mark.parametrize("error", [ValueError, IndexError, AssertionError, ZeroDivisionError, RuntimeError])
def test_only_debug_raises_a_kernels_exception(device, error):
    function, x = define(f"def kernel(x):\n    if x[0]: raise {error.__name__}\n    x[0] = 2"), np.ones(1)
    with pytest.raises(error):
        device(cuda.jit(function, debug=True, opt=False))[1, 1](x)
    device(cuda.jit(function))[1, 1](x)
    assert x[0] == 1


@pytest.mark.host
def test_fastmath_is_honoured_from_sm_100():
    def halve(x):
        x[0] *= np.float32(0.5)

    x = np.full(1, 2.0**-126, np.float32)
    nw.emulate(cuda.jit(halve, fastmath=True), "sm_100a")[1, 1](x)
    assert x[0] == 0


@pytest.mark.host
def test_the_launcher_is_told_a_broadcast_arrays_strides():
    kernel, like = cuda.jit(lambda x: None), np.broadcast_to(np.zeros(8, "f4"), (5, 8))
    memory = SimpleNamespace(device_ctypes_pointer=SimpleNamespace(value=256))
    buffer = np.empty(1, object).view(type("Buffer", (np.ndarray,), {"gpu_data": memory}))
    view = host_arguments.device_view(kernel, buffer, 0, like)
    assert view.__cuda_array_interface__["strides"] == (0, 4)
    assert backend_of(kernel).typeof(kernel, view).layout == "A"


def test_strides_that_are_no_multiple_of_an_element(device):
    @cuda.jit
    def kernel(src, dst):
        nw.store(dst, 2 * cuda.laneid, nw.warp_scan(nw.load(src, 2 * cuda.laneid, 2)))

    records = np.zeros(64, [("pad", "f4"), ("z", "c8")])
    records["z"], out = np.arange(64) * (1 + 2j), np.zeros(64, "c8")
    device(kernel)[1, 32](records["z"][::-1], out)
    np.testing.assert_array_equal(out.reshape(32, 2), records["z"][::-1].reshape(32, 2).cumsum(axis=0))


def test_two_branches_that_end_alike_each_read_their_own_scratch(device):
    rows = nw.Layout(70, threads=64)

    @cuda.jit(device=True, inline="never")
    def sum_or_max(n):
        if n % 2:
            return rows.arange(n).sum()
        return rows.arange(n).max()

    @cuda.jit
    def kernel(out, n):
        out[cuda.threadIdx.x] = sum_or_max(n)

    for n, expected in (5, 10), (6, 5):
        out = np.zeros(64, "i8")
        device(kernel)[1, 64](out, n)
        assert out.tolist() == [expected] * 64
