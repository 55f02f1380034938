"""Wide loads and stores."""

from __future__ import annotations

from typing import Any

from numba import types

from ..algorithms.thread import runs
from ..core.scalars import INT64
from ..emit import Emitter, State
from ..ops import split_among
from .arguments import MAX_BATCH
from .device_call import Lowering, device_function
from .types import is_tuple, scalars_of


@device_function
def load(array: Any, start: Any, count: Any, fill: Any = 0) -> Any:
    """Returns a tuple of `count` consecutive elements, read up to 16 bytes at a time.

    The reads are wide when the run is inside the array, contiguous, and aligned to its own size (up to 16
    bytes). Any other run is read one element at a time.

    Args:
        array: A 1-D array.
        start: The first index. A negative one is outside the array: it does not wrap round.
        count: A constant from 1 to 256.
        fill: What stands for an element outside the array, cast to the array's dtype. A float saturates in
            an integer type, so `-inf` is its lowest value; NaN is 0.
    """
    source, first, length = array.array((1,)), start.integer(INT64), count.in_range(1, MAX_BATCH)
    filler = fill.cast_to(array.type.dtype, saturating=True)

    def build(e: Emitter) -> State:
        return runs.load(source(e), first(e), length, filler(e))

    return Lowering(types.UniTuple(array.type.dtype, length), build)


@device_function
def store(array: Any, start: Any, values: Any) -> Any:
    """Writes `values` to consecutive elements, up to 16 bytes at a time, and nothing outside the array.

    Args:
        array: A 1-D array.
        start: The first index, as for `load`.
        values: A number or a flat tuple, cast to the array's dtype.
    """
    target, first, given = array.array((1,), writable=True), start.integer(INT64), values.value_type()
    dtype, count = array.type.dtype, len(given) if is_tuple(given) else 1
    converted = values.cast_to(types.UniTuple(dtype, count) if is_tuple(given) else dtype)

    def build(e: Emitter) -> State:
        runs.store(target(e), first(e), split_among(converted(e), [scalars_of(dtype)] * count))
        return ()

    return Lowering(types.none, build)
