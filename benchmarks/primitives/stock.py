"""Each collective written by hand with Numba's own shuffles, and the casts that keep it from widening."""

from typing import Any

from numba import cuda
from numba.cuda import types
from numba.cuda.types import float32, int32, uint32

from .chain import Step
from .dialect import dialect

ALL_LANES = 0xFFFFFFFF
_, _, inlined, _, fan_out8, fold = dialect("numba_cuda")


def _carrier(dtype: str) -> Any:
    """The type that a value travels in: stock shuffles take neither unsigned nor 16-bit values."""
    return getattr(types, {"uint32": "int32", "float16": "float32", "bfloat16": "float32"}.get(dtype, dtype))


def _tree(dtype: str, op: str, width: int = 32) -> Any:
    cast, is_sum = _carrier(dtype), op == "sum"
    levels = width.bit_length() - 1

    @inlined
    def tree(x: Any) -> Any:
        value = cast(x)
        for level in range(levels):
            other = cuda.shfl_xor_sync(ALL_LANES, value, 1 << level)
            value = cast(value + other) if is_sum else max(value, other)
        return value

    return tree


def _scan(dtype: str, width: int = 32) -> Any:
    cast, levels = _carrier(dtype), width.bit_length() - 1

    @inlined
    def scan(x: Any, position: Any) -> Any:
        value = cast(x)
        for level in range(levels):
            distance = 1 << level
            below = cuda.shfl_up_sync(ALL_LANES, value, distance)
            if position >= distance:
                value = cast(below + value)
        return value

    return scan


def warp_reduce(dtype: str, op: str, width: int = 32) -> Step:
    tree = _tree(dtype, op, width)
    if op == "absmax":
        return lambda x, extra: tree(abs(x))
    return lambda x, extra: tree(x)


def argmax() -> Step:
    def step(x: Any, extra: Any) -> Any:
        key, index = x, int32(cuda.threadIdx.x)
        for level in range(5):
            distance = 1 << level
            other_key = cuda.shfl_xor_sync(ALL_LANES, key, distance)
            other_index = cuda.shfl_xor_sync(ALL_LANES, index, distance)
            wins = (other_key > key) | ((other_key == key) & (other_index < index))
            key, index = cuda.selp(wins, other_key, key), cuda.selp(wins, other_index, index)
        return key + float32(index)

    return step


def _eight_trees() -> Any:
    tree = _tree("float32", "sum")

    @inlined
    def eight_trees(x: Any) -> Any:
        a, b, c, d, e, f, g, h = fan_out8(x)
        return tree(a), tree(b), tree(c), tree(d), tree(e), tree(f), tree(g), tree(h)

    return eight_trees


def eight_sums() -> Step:
    eight_trees = _eight_trees()
    return lambda x, extra: fold(eight_trees(x))


def eight_sums_scattered() -> Step:
    eight_trees = _eight_trees()

    def step(x: Any, extra: Any) -> Any:
        totals, mine = eight_trees(x), float32(0)
        for i in range(8):
            mine = cuda.selp(cuda.laneid & 7 == i, totals[i], mine)
        return mine

    return step


def warp_scan(dtype: str) -> Step:
    scan = _scan(dtype)
    return lambda x, extra: scan(x, cuda.laneid)


def flag_scan() -> Step:
    scan = _scan("uint32")
    return lambda x, extra: scan(x & 1, cuda.laneid)


def masked_sum(dtype: str) -> Step:
    """Like CUB's, it relies on the mask naming leading lanes."""
    cast = _carrier(dtype)

    def step(x: Any, mask: Any) -> Any:
        value, lanes_above = cast(x), int32(cuda.popc(mask) - 1 - cuda.laneid)
        for level in range(5):
            distance = 1 << level
            above = cuda.shfl_down_sync(mask, value, distance)
            if lanes_above >= distance:
                value = cast(value + above)
        return cuda.shfl_sync(mask, value, 0)

    return step


def segmented_sum(dtype: str) -> Step:
    scan = _scan(dtype)

    def step(x: Any, head: Any) -> Any:
        heads = uint32(cuda.ballot_sync(ALL_LANES, head != 0))
        below = uint32(cuda.lanemask_lt())
        first = int32(31 - cuda.clz(uint32(heads & (below << 1 | 1))))
        last = int32(cuda.ffs(uint32((heads >> 1 | 1 << 31) & ~below)) - 1)
        return cuda.shfl_sync(ALL_LANES, scan(x, int32(cuda.laneid - first)), last)

    return step


def block_reduce(dtype: str, op: str, threads: int) -> Step:
    cast, warps = _carrier(dtype), threads // 32
    in_warp, across_warps = _tree(dtype, op), _tree(dtype, op, warps)

    def step(x: Any, extra: Any) -> Any:
        slots = cuda.shared.array(warps, cast)
        partial = in_warp(x)
        cuda.syncthreads()
        if cuda.laneid == 0:
            slots[cuda.threadIdx.x >> 5] = partial
        cuda.syncthreads()
        return across_warps(slots[cuda.laneid & (warps - 1)])

    return step


def block_scan(dtype: str, threads: int) -> Step:
    cast, warps = _carrier(dtype), threads // 32
    in_warp, across_warps = _scan(dtype), _scan(dtype, warps)

    def step(x: Any, extra: Any) -> Any:
        slots = cuda.shared.array(warps, cast)
        warp, prefix = cuda.threadIdx.x >> 5, in_warp(x, cuda.laneid)
        cuda.syncthreads()
        if cuda.laneid == 31:
            slots[warp] = prefix
        cuda.syncthreads()
        totals = across_warps(slots[cuda.laneid & (warps - 1)], cuda.laneid)
        before = cuda.shfl_sync(ALL_LANES, totals, (warp - 1) & 31)
        return cast(before + prefix) if warp > 0 else prefix

    return step
