"""Block reductions with default arguments, beside CUB's algorithms and the same call with `raking=False`."""

from dataclasses import dataclass, replace
from typing import Any

import numba_warp as nw

from ..recipes import NumbaKernel
from ..results import OURS, RAKING, WITHOUT_RAKING
from .cases import block_reduce
from .chain import Step
from .dialect import Dialect
from .primitive import Primitive

TARGET_OVER_FASTEST_CUB = 1.05


def reduce_without_raking(on: Dialect, op: Any, threads: int) -> Step:
    return lambda x, extra: nw.block_reduce(x, op, threads, raking=False)


@dataclass(frozen=True)
class Raking(Primitive):
    def numba_kernels(self) -> dict[str, NumbaKernel]:
        without = Primitive.numba_kernels(replace(self, ours=(reduce_without_raking, *self.ours[1:])))
        return {**super().numba_kernels(), WITHOUT_RAKING: without[OURS]}


def _case(threads: int, dtype: str, op: str) -> Raking:
    plain = block_reduce(threads, dtype, op, TARGET_OVER_FASTEST_CUB)
    return Raking(**vars(replace(plain, name=f"{plain.name}, raking", group=RAKING, stock=None, by_hand=())))


RAKING_CASES = [
    _case(threads, dtype, op)
    for threads in (128, 256, 512, 1024)
    for dtype, op in (("float32", "sum"), ("uint32", "sum"), ("float32", "max"))
]
