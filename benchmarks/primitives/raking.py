"""Block reductions with `raking=True`, beside all of CUB's algorithms and the same call without it."""

from dataclasses import dataclass, replace
from typing import Any

import numba_warp as nw

from ..recipes import NumbaKernel
from ..results import OURS, RAKING, WITHOUT_RAKING, raking_name
from .cases import block_reduce
from .chain import Step
from .dialect import Dialect
from .primitive import Primitive

TARGET_OVER_FASTEST_CUB = 1.05


def raking_reduce(on: Dialect, op: Any, threads: int) -> Step:
    return lambda x, extra: nw.block_reduce(x, op, threads, raking=True)


@dataclass(frozen=True)
class Raking(Primitive):
    """`ours` is the call without raking."""

    def numba_kernels(self) -> dict[str, NumbaKernel]:
        raking = Primitive.numba_kernels(replace(self, ours=(raking_reduce, *self.ours[1:])))
        return {**raking, WITHOUT_RAKING: super().numba_kernels()[OURS]}


def _case(threads: int, dtype: str, op: str) -> Raking:
    plain = block_reduce(threads, dtype, op, TARGET_OVER_FASTEST_CUB)
    return Raking(**vars(replace(plain, name=raking_name(plain.name), group=RAKING, stock=None, by_hand=())))


RAKING_CASES = [
    _case(threads, dtype, op)
    for threads in (128, 256, 512, 1024)
    for dtype, op in (("float32", "sum"), ("uint32", "sum"), ("float32", "max"))
]
