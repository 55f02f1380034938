"""The calls that make a fragment without reading memory: arange, full and astype."""

from __future__ import annotations

from ...algorithms.fragments.casts import cast
from ...algorithms.fragments.thread_slice import Row, ThreadSlice
from ...core.scalars import INT32, INT64
from ...core.types import at_run_time, is_real
from ...emit import Emitter, Reg
from ...ops import narrow
from ...ops.promotion import dtype_of
from ..device_call import Call, Lowering, defines
from .declarations import Fragment
from .layout import Layout
from .operands import (
    Input,
    fragment_holding,
    fragment_of,
    fragment_type,
    stored_dtype,
    thread_of,
)
from .tracing import primitive


def _length(thread: ThreadSlice, n: Reg, function: str) -> Reg:
    thread.claim_called_alike([n], f"every thread of the group must call {function}, with the same n")
    return thread.checked_length(n, f"{function} needs n from 0 to the layout's {thread.placement.size}")


@defines(Layout.arange)
def _arange(call: Call) -> Lowering:
    n, dtype = call.n.integer(INT64), stored_dtype(call.dtype) or INT64
    result = fragment_holding(call, dtype, are_small=True)

    def build(e: Emitter) -> Row:
        thread = thread_of(e, call)
        items = thread.indices() if result.is_narrow else cast(thread.indices(), dtype)
        return Row(items, _length(thread, n(e), "rows.arange"))

    return Lowering(result, build)


@primitive(lambda a: None)
def positions(call: Call) -> Lowering:
    """Returns `np.arange(len(a), dtype=np.int32)`, without the checks that `rows.arange` makes."""
    result = fragment_holding(call, INT32)
    return Lowering(result, lambda e: fragment_of(e, call.a).with_items(thread_of(e, call).indices()))


@primitive(lambda counts, start, step: None)
def progression(call: Call) -> Lowering:
    """Returns `start + counts * step` for the result of `rows.arange`. It is narrow if that is safe."""
    start, step, size = call.start.constant, call.step.constant, fragment_type(call.counts).placement.size
    is_small = isinstance(start, int) and isinstance(step, int) and narrow.fits(abs(start) + abs(step) * size)
    result = fragment_holding(call, INT64, is_small)

    def build(e: Emitter) -> Row:
        counts, first, stride = (
            Input.of(e, each).items_for(result) for each in (call.counts, call.start, call.step)
        )
        return fragment_of(e, call.counts).with_items(first[0] + count * stride[0] for count in counts)

    return Lowering(result, build)


@defines(Layout.full)
def _full(call: Call) -> Lowering:
    if not is_real(value := at_run_time(call.value.type)):
        call.value.refuse("must be a real number")
    n, dtype = call.n.integer(INT64), stored_dtype(call.dtype) or dtype_of(value)
    result = fragment_holding(call, dtype, narrow.is_small(call.value.type))

    def build(e: Emitter) -> Row:
        thread, given = thread_of(e, call), Input.of(e, call.value)
        items = given.items_for(result) if result.is_narrow else given.items(dtype, thread.placement.items)
        return Row(items, _length(thread, n(e), "rows.full"))

    return Lowering(result, build)


@defines(Fragment.astype)
def _astype(call: Call) -> Lowering:
    dtype = stored_dtype(call.dtype) or call.dtype.refuse("must be a type such as float32")

    def build(e: Emitter) -> Row:
        row = fragment_of(e, call.self)
        return row.with_items(cast(row.items, dtype))

    return Lowering(fragment_holding(call, dtype), build)
