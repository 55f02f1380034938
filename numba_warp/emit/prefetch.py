"""A hint that brings an array into the L2 cache."""

from __future__ import annotations

from ..core.scalars import BOOL, INT64, UINT32
from .arrays import Array

PREFETCH_FROM = 90
_ALIGNMENT = 16
# More than this would only push other rows out of the cache.
_MOST_BYTES = 1 << 21


def prefetch(array: Array) -> None:
    """Prefetches the aligned part of a contiguous 1-D array in global memory. Other arrays are ignored."""
    e = array.e

    def in_bulk() -> None:
        first = array.address(e.const(INT64, 0))
        start = (first + (_ALIGNMENT - 1)) & -_ALIGNMENT
        size = ((first + array.shape[0] * array.itemsize) & -_ALIGNMENT) - start
        is_global = e.compute("isspacep.global", BOOL, first)
        with e.when(is_global & array.strides[0].eq(array.itemsize) & (size > 0)):
            operands = [
                e.compute("cvta.to.global.u64", INT64, start),
                size.apply("min", _MOST_BYTES).resize(UINT32),
            ]
            e.asm("cp.async.bulk.prefetch.L2.global [$0], $1;", [], operands, sync=True)

    e.by_arch(PREFETCH_FROM, in_bulk, lambda: None)
