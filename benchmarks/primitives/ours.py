"""Each collective through numba_warp's public API, on either compiler."""

from typing import Any

from numpy import float32, int32

import numba_warp as nw

from .chain import Step
from .dialect import Dialect


def warp_reduce(on: Dialect, op: Any, width: int = 32) -> Step:
    return lambda x, extra: nw.warp_reduce(x, op, width)


def argmax(on: Dialect) -> Step:
    cuda = on.cuda

    def step(x: Any, extra: Any) -> Any:
        key, index = nw.warp_reduce((x, int32(cuda.threadIdx.x)), "argmax")
        return key + float32(index)

    return step


def eight_sums(on: Dialect) -> Step:
    fold, fan_out8 = on.fold, on.fan_out8
    return lambda x, extra: fold(nw.warp_reduce(fan_out8(x)))


def eight_sums_scattered(on: Dialect) -> Step:
    fan_out8 = on.fan_out8
    return lambda x, extra: nw.warp_reduce_scatter(fan_out8(x))


def warp_scan(on: Dialect) -> Step:
    return lambda x, extra: nw.warp_scan(x)


def flag_scan(on: Dialect) -> Step:
    return lambda x, extra: nw.warp_scan(x & 1 != 0)


def masked_sum(on: Dialect) -> Step:
    return lambda x, mask: nw.warp_reduce(x, mask=mask)


def segmented_sum(on: Dialect) -> Step:
    return lambda x, head: nw.warp_reduce(x, head=head != 0)


def sort_one(on: Dialect) -> Step:
    return lambda x, extra: nw.warp_sort(x * float32(1.5))


def sort_four(on: Dialect) -> Step:
    fold, fan_out4 = on.fold, on.fan_out4
    return lambda x, extra: fold(nw.warp_sort(fan_out4(x)))


def block_reduce(on: Dialect, op: Any, threads: int) -> Step:
    return lambda x, extra: nw.block_reduce(x, op, threads)


def block_scan(on: Dialect, threads: int) -> Step:
    return lambda x, extra: nw.block_scan(x, "sum", threads)
