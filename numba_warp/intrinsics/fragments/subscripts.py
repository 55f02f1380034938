"""A fragment as a sequence: its length, one element, and a slice. Masks and indices are in `functions`."""

from __future__ import annotations

import operator

from ...algorithms.fragments import indexing, moves
from ...algorithms.fragments.thread_slice import Row
from ...core.errors import Misuse
from ...core.fragments import FragmentType
from ...core.scalars import INT32, INT64
from ...core.types import SliceType, TupleType, at_run_time, is_integer
from ...emit import Emitter, Reg, Registers, convert
from ..device_call import Call, Lowering
from .declarations import overload
from .moves import require_one_block
from .operands import fragment_of, fragment_type, thread_of
from .tracing import primitive

_ZERO_STEP = "a slice's step must not be zero"


def _len(call: Call) -> Lowering:
    return Lowering(INT64, lambda e: fragment_of(e, call.v).length.resize(INT64))


@primitive(lambda v, index: None)
def element_or_slice(call: Call) -> Lowering:
    if not isinstance(kind := call.v.type, FragmentType):
        raise Misuse(f"a fragment cannot index {kind}: use rows.gather(array, indices)")
    if isinstance(bounds := call.index.type, SliceType):
        if bounds.step == 0:
            raise Misuse(_ZERO_STEP)
        if bounds.start or bounds.step not in (None, 1):
            require_one_block(kind.placement)
        return Lowering(kind, lambda e: _slice(e, call, bounds))
    if not is_integer(at_run_time(call.index.type)):
        call.index.refuse("must be an integer, a slice, or a fragment of integers or bool")

    def one_element(e: Emitter) -> Reg:
        found = indexing.element(thread_of(e, call), fragment_of(e, call.v), *call.index.scalars(e))
        return convert(found, kind.dtype)

    return Lowering(kind.dtype, one_element)


def _slice(e: Emitter, call: Call, known: SliceType) -> Row:
    row, (start, stop, step) = fragment_of(e, call.v), call.index.scalars(e)
    if known == SliceType(0, 1):
        return indexing.prefix(row, stop)
    thread = thread_of(e, call)
    require_one_block(thread.placement)  # Until now, a compiler could not tell that it is no prefix.
    e.require(step.ne(0), _ZERO_STEP)
    thread.claim_called_alike([start, stop, step], "every thread of the group must take the same slice")
    first, step, count = moves.slice_bounds(row.length, start, stop, step, thread.placement.size)
    if (
        known.step == 1
        and known.start is not None
        and known.start > 0
        and moves.can_shift(thread, known.start)
    ):
        return Row(moves.shift(thread, row.items, known.start, row.items[0].like(0)), count)
    return Row(moves.take(thread, row.items, [first + step * index for index in thread.indices()]), count)


@primitive(lambda v, index: None)
def slice_extent(call: Call) -> Lowering:
    """Returns the first position, the step and the length of `v[index]`, as int32."""

    def build(e: Emitter) -> Registers:
        start, stop, step = call.index.scalars(e)
        e.require(step.ne(0), _ZERO_STEP)
        return moves.slice_bounds(
            fragment_of(e, call.v).length, start, stop, step, fragment_type(call.v).placement.size
        )

    return Lowering(TupleType.repeat(INT32, 3), build)


def _assignment(call: Call) -> Lowering:
    if isinstance(call.v.type, FragmentType):
        raise Misuse(
            "a fragment is immutable: make a new one, as with np.where(rows.arange(len(v)) == i, x, v)"
        )
    raise Misuse("an array takes a fragment through rows.store(array, v) or rows.scatter(array, indices, v)")


overload(len, "len", lambda v: None, _len)
overload(operator.setitem, "[] =", lambda v, index, value: None, _assignment)
