"""The table of primitive cases. The first of a case's CUB steps is CUB's default way."""

from functools import partial
from typing import Any

from ..results import MORE
from . import ours, reference, stock
from .primitive import CPP_TYPES, WARP_CASE_BLOCK, Cpp, Primitive

REDUCE_ALGORITHMS = ("WARP_REDUCTIONS", "RAKING", "RAKING_COMMUTATIVE_ONLY")
# It adds with atomics, in an order that changes from run to run.
SUM_ONLY_ALGORITHM = "WARP_REDUCTIONS_NONDETERMINISTIC"
SCAN_ALGORITHMS = ("RAKING", "RAKING_MEMOIZE", "WARP_SCANS")


def warp_reduce(dtype: str, op: str, by_hand: str = "", width: int = 32, **options: Any) -> Primitive:
    reducer = f"with_cub::reducer<{CPP_TYPES[dtype]}, {width}>()"
    value = "fabsf(x)" if op == "absmax" else "x"
    method = "Sum" if op == "sum" else "Max"
    cub = [Cpp(f"{reducer}.{method}({value})", method, width)]
    if width < 32 or (dtype, op) == ("float64", "max"):
        cub.append(Cpp(f"{reducer}.Reduce(x, with_cub::Plain{method}())", "plain functor", width))
    return Primitive(
        f"{dtype} {op}" + (f", width {width}" if width < 32 else ""),
        dtype,
        partial(reference.reduce, op, width),
        (ours.warp_reduce, op, width),
        (stock.warp_reduce, dtype, op, width),
        cub,
        [Cpp(by_hand)] if by_hand else [],
        **options,
    )


def warp_scan(dtype: str, **options: Any) -> Primitive:
    steps = (ours.warp_scan,), (stock.warp_scan, dtype), [Cpp("with_cub::warp_scan(x)")]
    return Primitive(f"{dtype} scan", dtype, partial(reference.scan, 32), *steps, **options)


def block_reduce(threads: int, dtype: str, op: str, cub_target: float) -> Primitive:
    functor = "cuda::std::plus<>()" if op == "sum" else "cuda::maximum<>()"
    algorithms = (*REDUCE_ALGORITHMS, SUM_ONLY_ALGORITHM) if op == "sum" else REDUCE_ALGORITHMS
    return Primitive(
        f"block {threads}, {dtype} {op}",
        dtype,
        partial(reference.reduce, op, threads),
        (ours.block_reduce, op, threads),
        (stock.block_reduce, dtype, op, threads),
        [
            Cpp(f"with_cub::block_reduce<{threads}, cub::BLOCK_REDUCE_{name}>(x, {functor})", name)
            for name in algorithms
        ],
        [Cpp(f"by_hand::block_{op}<{threads}>(x)")],
        cub_target,
        block=threads,
    )


def block_scan(threads: int, dtype: str) -> Primitive:
    return Primitive(
        f"block {threads}, {dtype} scan",
        dtype,
        partial(reference.scan, threads),
        (ours.block_scan, threads),
        (stock.block_scan, dtype, threads),
        [
            Cpp(f"with_cub::block_scan<{threads}, cub::BLOCK_SCAN_{name}>(x)", name)
            for name in SCAN_ALGORITHMS
        ],
        group=MORE,
        block=threads,
    )


def masked_sum(dtype: str) -> Primitive:
    steps = (ours.masked_sum,), (stock.masked_sum, dtype), [Cpp("with_cub::masked_sum(x, extra)")]
    name = f"{dtype} sum, run-time mask"
    return Primitive(name, dtype, reference.masked_sum, *steps, group=MORE, extra="mask")


def segmented_sum(dtype: str) -> Primitive:
    steps = (ours.segmented_sum,), (stock.segmented_sum, dtype), [Cpp("with_cub::segmented_sum(x, extra)")]
    name = f"{dtype} sum, segmented"
    return Primitive(name, dtype, reference.segmented_sum, *steps, group=MORE, extra="head")


def sort(count: int) -> Primitive:
    return Primitive(
        f"float32 sort, {count} a lane",
        "float32",
        partial(reference.sort, count),
        (ours.sort_one if count == 1 else ours.sort_four,),
        None,
        [Cpp(f"fold<{count}>(with_cub::sort<{count}>(fan_out<{count}>(x)))", "WarpMergeSort")],
        cub_target=1.0,
        group=MORE,
        steps=32,
    )


UINT32_SUM = warp_reduce("uint32", "sum", "__reduce_add_sync(full_mask, x)")

ARGMAX = Primitive(
    "float32 argmax",
    "float32",
    partial(reference.argmax, WARP_CASE_BLOCK),
    (ours.argmax,),
    (stock.argmax,),
    [
        Cpp("with_cub::argmax<cub::ArgMax>(x)", "ArgMax", width=32),
        Cpp("with_cub::argmax<with_cub::PlainArgMax>(x)", "plain functor", width=32),
    ],
    [Cpp("by_hand::argmax(x)")],
    cub_target=2.6,
)

EIGHT_SUMS = Primitive(
    "8 float32 sums, on every lane",
    "float32",
    reference.eight_sums,
    (ours.eight_sums,),
    (stock.eight_sums,),
    [
        Cpp("fold<8>(with_cub::separate_sums<8>(fan_out<8>(x)))", "8 WarpReduce", width=32),
        Cpp("fold<8>(gather<8>(with_cub::batched_sums<8>(fan_out<8>(x))))", "WarpReduceBatched, 8 shuffles"),
    ],
    [Cpp("fold<8>(gather<8>(by_hand::halving_sums<8>(fan_out<8>(x))))")],
    cub_target=2.0,
)

EIGHT_SUMS_SCATTERED = Primitive(
    "8 float32 sums, scattered",
    "float32",
    reference.eight_sums_scattered,
    (ours.eight_sums_scattered,),
    (stock.eight_sums_scattered,),
    [Cpp("with_cub::batched_sums<8>(fan_out<8>(x))", "WarpReduceBatched", width=32, holders=8)],
    [Cpp("by_hand::halving_sums<8>(fan_out<8>(x))")],
    cub_target=1.05,
)

FLAG_SCAN = Primitive(
    "scan of flags",
    "uint32",
    reference.flag_scan,
    (ours.flag_scan,),
    (stock.flag_scan,),
    [Cpp("with_cub::warp_scan(x & 1)")],
    [Cpp("by_hand::flag_scan(x & 1)")],
    cub_target=1.9,
)

PRIMITIVES = [
    UINT32_SUM,
    warp_reduce("uint32", "sum", "by_hand::tree_sum<16>(x)", width=16),
    warp_reduce("float32", "max", "by_hand::largest(x)", cub_target=1.7),
    warp_reduce("float32", "absmax", "by_hand::absmax(x)"),
    ARGMAX,
    warp_reduce("int64", "sum", "by_hand::limb_sum(x)", cub_target=1.7),
    warp_reduce("int64", "max", "by_hand::largest(x)", cub_target=2.5),
    warp_reduce("float64", "max", "by_hand::largest(x)"),
    warp_reduce("float32", "sum", "by_hand::tree_sum(x)"),
    warp_reduce("float64", "sum", "by_hand::tree_sum(x)"),
    EIGHT_SUMS,
    EIGHT_SUMS_SCATTERED,
    warp_scan("float32", by_hand=[Cpp("by_hand::scan(x)")]),
    FLAG_SCAN,
    block_reduce(256, "uint32", "sum", 1.03),
    block_reduce(256, "float32", "max", 1.45),
    block_reduce(256, "float32", "sum", 1.03),
    block_reduce(1024, "uint32", "sum", 0.97),
    block_reduce(1024, "float32", "max", 1.45),
    block_reduce(1024, "float32", "sum", 1.03),
    *(warp_reduce(dtype, op, group=MORE) for dtype in ("float16", "bfloat16") for op in ("sum", "max")),
    warp_reduce("uint32", "sum", "by_hand::tree_sum<8>(x)", width=8, group=MORE),
    warp_scan("uint32", group=MORE),
    *(block_scan(threads, dtype) for threads in (256, 1024) for dtype in ("uint32", "float32")),
    *(case(dtype) for case in (masked_sum, segmented_sum) for dtype in ("uint32", "float32")),
    sort(1),
    sort(4),
]
