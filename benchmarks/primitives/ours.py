"""Each collective through numba_warp's public API."""

from typing import Any

from numba import cuda
from numba.cuda.types import float32, int32

import numba_warp as nw

from .chain import Step, fan_out4, fan_out8, fold


def warp_reduce(op: Any, width: int = 32) -> Step:
    return lambda x, extra: nw.warp_reduce(x, op, width)


def argmax() -> Step:
    def step(x: Any, extra: Any) -> Any:
        key, index = nw.warp_reduce((x, int32(cuda.threadIdx.x)), "argmax")
        return key + float32(index)

    return step


def eight_sums() -> Step:
    return lambda x, extra: fold(nw.warp_reduce(fan_out8(x)))


def eight_sums_scattered() -> Step:
    return lambda x, extra: nw.warp_reduce_scatter(fan_out8(x))


def warp_scan() -> Step:
    return lambda x, extra: nw.warp_scan(x)


def flag_scan() -> Step:
    return lambda x, extra: nw.warp_scan(x & 1 != 0)


def masked_sum() -> Step:
    return lambda x, mask: nw.warp_reduce(x, mask=mask)


def segmented_sum() -> Step:
    return lambda x, head: nw.warp_reduce(x, head=head != 0)


def sort_one() -> Step:
    return lambda x, extra: nw.warp_sort(x * float32(1.5))


def sort_four() -> Step:
    return lambda x, extra: fold(nw.warp_sort(fan_out4(x)))


def block_reduce(op: Any, threads: int) -> Step:
    return lambda x, extra: nw.block_reduce(x, op, threads)


def block_scan(threads: int) -> Step:
    return lambda x, extra: nw.block_scan(x, "sum", threads)
