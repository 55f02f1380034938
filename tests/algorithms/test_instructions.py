"""Each win, pinned by counting opcodes, so that a machine without a GPU notices its loss."""

import re

import pytest

import numba_warp as nw
from numba_warp import toolchain
from numba_warp.backends.numba_cuda import BACKEND
from numba_warp.backends.numba_cuda.codegen import probe_nvvm
from numba_warp.core.targets import Target

from ..harness.compiler import bfloat16, cuda, float16, float32, float64, int32, int64, types, uint32

pytestmark = pytest.mark.host

FLOAT_REDUX_TARGETS = ["sm_100a", "sm_100f", "sm_103a", "sm_103f"]
if (10, 7) in BACKEND.toolkit_targets:
    FLOAT_REDUX_TARGETS += ["sm_107a", "sm_107f"]


def kernel_of(statement, **names):
    """`statement` may use the arrays `x` and `out`, the int32 `i` and the element `v`."""
    scope = {"cuda": cuda, "nw": nw, "int32": int32, "bfloat16": bfloat16, **names}
    exec(f"def kernel(x, out):\n    i = int32(cuda.threadIdx.x)\n    v = x[i]\n    {statement}", scope)
    return scope["kernel"]


def compiled(statement, dtype=float32, target="sm_90", out=None, **names):
    code = nw.compile_for(kernel_of(statement, **names), (dtype[::1], (out or dtype)[::1]), target)
    assert code.local_bytes == 0
    return code


def llvm_ir(statement, dtype, target):
    return toolchain.build(cuda.jit(kernel_of(statement)), (dtype[::1],) * 2, Target.parse(target)).lowered.ir


def counts(code):
    return {name: code.count(name) for name in ("redux", "shfl", "vote", "bar") if code.count(name)}


def batch(size):
    return "(" + "".join(f"x[i + {j}], " for j in range(size)) + ")"


FOUR_MAXIMA = "; ".join(f"out[4 * i + {j}] = nw.warp_reduce(x[4 * i + {j}], 'max')" for j in range(4))


@pytest.mark.parametrize(
    "target, opcode, count",
    [
        *((target, "redux.sync.max.f32", 4) for target in FLOAT_REDUX_TARGETS),
        *((target, "redux.sync.max.s32", 4) for target in ("sm_80", "sm_90", "sm_100", "sm_120", "sm_120a")),
        ("sm_75", "shfl.sync", 20),
    ],
)
def test_four_float_maxima(target, opcode, count):
    code = compiled(FOUR_MAXIMA, target=target)
    assert code.count(opcode) == sum(counts(code).values()) == count
    assert code.shared_bytes == 0


@pytest.mark.parametrize(
    "arguments, dtype, target, expected",
    [
        ("v", int32, "sm_80", {"redux": 1}),
        ("v", int32, "sm_75", {"shfl": 5}),
        ("v, 'sum', 16", int32, "sm_90", {"shfl": 4}),
        ("v, 'sum', 1", int32, "sm_90", {}),
        ("v, mask=i", uint32, "sm_90", {"redux": 1}),
        ("v, mask=0b111", float32, "sm_90", {"shfl": 2}),
        ("v, head=i > 3", float32, "sm_90", {"shfl": 6, "vote": 1}),
        ("v", float32, "sm_100a", {"shfl": 5}),
        ("v", float64, "sm_90", {"shfl": 10}),
        ("v", float16, "sm_90", {"shfl": 5}),
        ("v", int64, "sm_90", {"redux": 3}),
        ("v, 'xor'", int64, "sm_90", {"redux": 2}),
        ("v, max", int64, "sm_90", {"redux": 2}),
        ("v, 'max'", float64, "sm_100a", {"redux": 2}),
        ("v, 'absmax'", float32, "sm_90", {"redux": 1}),
        ("v, 'min'", float16, "sm_80", {"redux": 1}),
        ("v, 'max'", bfloat16, "sm_80", {"redux": 1}),
        ("v, 'or'", types.boolean, "sm_75", {"vote": 1}),
        ("v, 'sum', 8", types.boolean, "sm_90", {"vote": 1}),
    ],
)
def test_scalar_reductions(arguments, dtype, target, expected):
    code = compiled(f"out[i] = nw.warp_reduce({arguments})", dtype, target)
    assert (counts(code), code.shared_bytes) == (expected, 0)


@pytest.mark.parametrize(
    "arguments, dtype, opcode",
    [
        ("'min'", float16, "redux.sync.min.f32"),
        ("'max', propagate_nan=True", bfloat16, "redux.sync.max.NaN.f32"),
        ("'absmax'", float32, "redux.sync.max.abs.f32"),
    ],
)
def test_float_redux_takes_halves_and_modifiers(arguments, dtype, opcode):
    code = compiled(f"out[i] = nw.warp_reduce(v, {arguments})", dtype, "sm_100a")
    assert code.count(opcode) == sum(counts(code).values()) == 1


def test_argmax_is_two_redux_with_a_detour_for_zeros_and_nans():
    statement = "out[i], out[0] = nw.warp_reduce((v, i), 'argmax')"
    assert counts(compiled(statement)) == {"redux": 2, "vote": 1, "shfl": 1}
    assert counts(compiled(statement, int32)) == {"redux": 2}


@pytest.mark.parametrize("mask", ["nw.FULL_MASK", "FULL_MASK", "-1", "0xFFFFFFFF"])
@pytest.mark.parametrize("dtype", [float32, int32])
def test_the_full_mask_costs_nothing(mask, dtype):
    def instructions(arguments):
        ptx = compiled(f"out[i] = nw.warp_reduce({arguments})", dtype, FULL_MASK=nw.FULL_MASK).ptx
        return re.sub(r"_ZN\w+", "name", ptx[ptx.index(".entry") :])

    assert instructions(f"v, mask={mask}") == instructions("v")


@pytest.mark.parametrize(
    "target, dtype, intrinsic, opcode",
    [
        ("sm_100a", float32, "llvm.nvvm.redux.sync.fmax", "redux.sync.max.f32"),
        ("sm_100", uint32, "llvm.nvvm.redux.sync.umax", "redux.sync.max.u32"),
        ("sm_120", int32, "llvm.nvvm.redux.sync.max", "redux.sync.max.s32"),
    ],
)
@pytest.mark.default_compiler
def test_redux_is_an_nvvm_intrinsic_from_sm_100(target, dtype, intrinsic, opcode):
    _, has_float_intrinsic = probe_nvvm()
    if dtype == float32 and not has_float_intrinsic:
        pytest.skip("this toolkit's NVVM has only the integer intrinsics")
    code = compiled("out[i] = nw.warp_reduce(v, 'max')", dtype, target)
    assert re.search(rf'call \w+ @"{intrinsic}"', llvm_ir("out[i] = nw.warp_reduce(v, 'max')", dtype, target))
    assert code.count(opcode) == 1
    assert not re.search(r"begin inline asm\s+redux", code.ptx)


def test_redux_is_inline_ptx_below_sm_100():
    code = compiled("out[i] = nw.warp_reduce(v)", int32, "sm_90")
    assert "llvm.nvvm.redux" not in llvm_ir("out[i] = nw.warp_reduce(v)", int32, "sm_90")
    assert re.search(r"begin inline asm\s+redux.sync.add.s32", code.ptx)


@pytest.mark.parametrize(
    "call, dtype, expected",
    [
        (f"nw.warp_reduce({batch(8)})", float32, {"shfl": 7 + 2 + 8}),
        (f"nw.warp_reduce({batch(8)})", bfloat16, {"shfl": 7 + 2 + 1 + 4}),
        (f"nw.warp_reduce({batch(8)})", int32, {"redux": 8}),
        (f"nw.warp_reduce({batch(8)}, 'max')", float32, {"redux": 8}),
        (f"nw.warp_reduce({batch(2)}, 'max', 16)", float16, {"shfl": 4}),
        (f"nw.warp_reduce({batch(2)}, ('and', 'xor'), 16)", types.uint16, {"shfl": 4}),
        (f"nw.warp_reduce_scatter({batch(8)})", float32, {"shfl": 7 + 2}),
        (f"nw.warp_reduce_scatter({batch(16)})", float32, {"shfl": 15 + 1}),
        (f"nw.warp_reduce_scatter({batch(32)})", float32, {"shfl": 31}),
        (f"nw.shfl_xor_sync(-1, {batch(2)}, 1)", float16, {"shfl": 1}),
        ("nw.warp_reduce((v, v), 'online_softmax')", float32, {"redux": 1, "shfl": 5}),
        ("nw.warp_scan(v)", float32, {"shfl": 5}),
        ("nw.warp_scan(v, exclusive=True)", uint32, {"shfl": 5}),
        ("nw.warp_scan(v, exclusive=True, total=True)", types.boolean, {"vote": 1}),
        ("nw.warp_sort(v)", int32, {"shfl": 15}),
        (f"nw.warp_sort({batch(4)})", int32, {"shfl": 4 * 15}),
        (f"nw.warp_topk({batch(4)}, 8)", bfloat16, {"redux": 8, "shfl": 4}),
        # Nine rounds of one redux, and for near ties eight rounds of two.
        (f"nw.warp_topk({batch(4)}, 8)", float32, {"redux": 9 + 16, "shfl": 1 + 4, "vote": 1}),
    ],
    ids=lambda value: re.sub(r"\((x\[[^]]*\], )+\)", "batch", str(value)),
)
def test_warp_calls(call, dtype, expected):
    code = compiled(f"nw.store(out, i, {call})", dtype, out=float64)
    assert (counts(code), code.shared_bytes) == (expected, 0)


def test_a_scan_step_is_guarded_by_the_shuffles_own_predicate():
    code = compiled("out[i] = nw.warp_scan(v)")
    predicates = re.findall(r"shfl\.sync\.up\.b32 %\w+\|(%p\d+)", code.ptx)
    assert len(predicates) == 5
    assert set(predicates) <= set(re.findall(r"selp\..*, (%p\d+);", code.ptx))


@pytest.mark.parametrize(
    "call, dtype, expected, slots",
    [
        ("nw.block_reduce(v, 'sum', 1024, raking=False)", uint32, {"redux": 2, "bar": 2, "vote": 1}, 32 + 1),
        ("nw.block_reduce(v, 'max', 256, raking=False)", float32, {"redux": 2, "bar": 2, "vote": 1}, 8 + 1),
        ("nw.block_reduce(v, 'sum', 128, raking=False)", float32, {"shfl": 5, "bar": 2, "vote": 1}, 4 + 1),
        (
            "nw.block_reduce(v, 'sum', 256, raking=False)",
            float32,
            {"shfl": 5 + 1, "bar": 2, "vote": 1},
            8 + 1,
        ),
        (
            "nw.block_reduce(v, 'sum', 1024, raking=False)",
            float32,
            {"shfl": 5 + 3, "bar": 2, "vote": 1},
            32 + 1,
        ),
        (
            f"nw.block_reduce({batch(8)}, 'sum', 256)",
            float32,
            {"shfl": 9 + 1, "bar": 2, "vote": 1},
            8 * (8 + 1),
        ),
        ("nw.block_reduce(v, 'sum', 32)", float32, {"shfl": 5}, 0),
        ("nw.block_reduce(v, 'sum', 16)", float32, {"shfl": 4}, 0),
        ("nw.block_scan(v, 'sum', 256)", uint32, {"shfl": 5, "redux": 1, "bar": 2}, 2 * 8 + 1),
        ("nw.block_scan(v, 'sum', 256)", float32, {"shfl": 5 + 3, "bar": 2, "vote": 1}, 2 * 8 + 1),
    ],
)
def test_block_calls(call, dtype, expected, slots):
    code = compiled(f"nw.store(out, i, {call})", dtype)
    assert (counts(code), code.shared_bytes) == (expected, 4 * slots)


def test_the_last_stage_reads_four_slots_at_once():
    code = compiled("out[i] = nw.block_reduce(v, 'sum', 1024, raking=False)")
    assert code.count("ld.volatile.shared") == 2
    assert code.count("ld.volatile.shared.v4") + code.count("ld.volatile.shared.v2.b64") == 1


def test_keys_are_kept_between_the_stages_of_a_block_maximum():
    in_block, in_warp = (
        compiled(f"out[i] = {call}")
        for call in ("nw.block_reduce(v, max, 256, raking=False)", "nw.warp_reduce(v, max)")
    )
    assert in_block.count("xor") == in_warp.count("xor") == 2


@pytest.mark.parametrize(
    "call",
    [
        "nw.block_reduce(v)",
        f"nw.block_reduce({batch(20)}, 'max', 1000, valid=i > 2)",
        "nw.block_scan(v, total=True, head=i > 2, exclusive=True)",
        "nw.block_scan(v, lambda a, b: a * b, reverse=True, initial=1)",
    ],
)
def test_any_block_call_has_two_barriers(call):
    assert compiled(f"nw.store(out, i, {call})").count("bar") == 2


def test_allreduce_hands_both_stages_to_redux():
    code = compiled("out[i] = reduce(v)", int32, "sm_80", reduce=nw.AllReduce("sum", 1024, raking=False))
    assert counts(code) == {"redux": 2, "bar": 2, "vote": 1}


@pytest.mark.parametrize("threads, stride", [(1, 1), (8, 2), (32, 1), (32, 4), (64, 64)])
def test_allreduce_within_a_warp_has_no_scratch(threads, stride):
    reduce = nw.AllReduce("sum", threads, stride=stride)
    code = compiled("out[i] = reduce(v)", reduce=reduce)
    assert code.count("bar") == code.shared_bytes == reduce.shared_bytes(float32) == 0


@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_100a"])
@pytest.mark.parametrize(
    "reduce, dtype, size",
    [
        (nw.AllReduce("sum", 128, offset=128, barrier=1, dtype=bfloat16), float32, 16),
        (nw.AllReduce("max", 96), float16, 3),
        (nw.AllReduce("min", 256, stride=64), float64, 2),
    ],
    ids=repr,
)
def test_shared_bytes_is_what_the_assembler_reports(reduce, dtype, size, target):
    code = compiled(f"nw.store(out, i, reduce({batch(size)}))", dtype, target, bfloat16, reduce=reduce)
    assert code.shared_bytes == reduce.shared_bytes(dtype, batch=size) > 0
    assert code.count("bar") == 2


@pytest.mark.parametrize("dtype, count", [(float32, 8), (bfloat16, 16), (types.uint8, 32), (float64, 4)])
def test_loads_and_stores_are_sixteen_bytes_wide(dtype, count):
    code = compiled(f"nw.store(out, i * {count}, nw.load(x, i * {count}, {count}))", dtype)
    assert code.count("ld.global.v4") + code.count("ld.global.v2.b64") == 2
    assert code.count("st.global.v4") + code.count("st.global.v2.b64") == 2


def test_a_store_rounds_two_floats_in_one_instruction():
    code = compiled(f"nw.store(out, i * 8, {batch(8)})", out=bfloat16)
    assert code.count("cvt.rn.bf16x2") == code.count("cvt.rn.bf16") == 4
