"""The calls that move elements between a fragment and an array: load, store, gather and scatter."""

from __future__ import annotations

import dataclasses
import operator

from ...algorithms.fragments import indexing, transfer
from ...algorithms.fragments.casts import cast, from_stored, held_as, to_stored
from ...algorithms.fragments.moves import filled
from ...algorithms.fragments.thread_slice import Row
from ...core.fragments import FragmentType
from ...core.scalars import INT64, UINT8, Scalar
from ...core.types import FLOAT8, NOTHING, Type, at_run_time, is_integer, is_real
from ...emit import Emitter, Reg, Registers, pack
from ...emit.prefetch import prefetch
from ..device_call import Call, Lowering, defines
from .layout import Layout
from .operands import (
    Input,
    check_flags,
    common_length,
    common_placement,
    flags_of,
    fragment_holding,
    fragment_of,
    fragment_type,
    operand_types,
    shared_array,
    stored_dtype,
    thread_of,
)
from .tracing import primitive


def _array_dtype(call: Call, writable: bool = False) -> Scalar:
    common_placement(call.types)
    dtype = call.array.array_type((1,), writable).dtype
    if not is_real(dtype):
        call.array.refuse("must hold real numbers or bool: a fragment holds no complex numbers")
    return dtype


def _stored_and_converted(call: Call, writable: bool = False) -> tuple[Type, Type | None]:
    """Returns the type that the array holds, and the type that `dtype=` converts through, if any."""
    stored, dtype = _array_dtype(call, writable), stored_dtype(call.dtype)
    if dtype not in FLOAT8:
        return stored, dtype
    if stored != UINT8:
        call.array.refuse(f"must hold uint8 for dtype={dtype}: pass a view of it, or round with astype")
    return dtype, None


@defines(Layout.load)
def _load(call: Call) -> Lowering:
    stored, dtype = _stored_and_converted(call)
    result = fragment_holding(call, dtype or stored)
    if not call.fill.is_none and not is_real(at_run_time(call.fill.type)):
        call.fill.refuse("must be a real number")
    is_plain = dtype is None and call.fill.is_none and result.placement.items > 1
    if is_plain and isinstance(stored, Scalar) and stored.is_half:
        result = dataclasses.replace(result, packed_as=stored)

    def build(e: Emitter) -> Row:
        thread = thread_of(e, call)
        row = transfer.load(thread, shared_array(thread, call.array, "rows.load"))
        if result.packed_as:
            return row.with_items(pack(row.items))
        items = from_stored(row.items, stored)
        row = row.with_items(items if dtype is None else cast(items, dtype))
        if call.fill.is_none:
            return row
        (fill,) = Input.of(e, call.fill).items(dtype or stored, 1)
        return Row(filled(thread, row, fill), row.length.like(thread.placement.size))

    return Lowering(result, build)


@primitive(lambda array, index, dtype=None: None)
def array_element(call: Call) -> Lowering:
    """Returns `rows.load(array, dtype)[index]`, and reads only that element. `dtype` is an 8-bit float."""
    stored = stored_dtype(call.dtype) or call.array.array_type((1,)).dtype

    def build(e: Emitter) -> Registers:
        return from_stored([indexing.array_element(call.array.array(e), *call.index.scalars(e))], stored)

    return Lowering(held_as(stored), build)


@primitive(lambda array, value, dtype: None)
def store_element(call: Call) -> Lowering:
    """Writes a scalar to `array[0]`, converted as `rows.store` would."""
    stored = stored_dtype(call.dtype) or call.array.array_type((1,)).dtype
    return Lowering(
        NOTHING,
        lambda e: call.array.array(e).write(e.const(INT64, 0), to_stored(call.value.scalars(e), stored)),
    )


@defines(Layout.prefetch)
def _prefetch(call: Call) -> Lowering:
    call.array.array_type((1,))

    def build(e: Emitter) -> None:
        thread, array = thread_of(e, call), call.array.array(e)
        threads, blocks, length = thread.placement.threads, thread.placement.blocks, array.shape[0]
        # Each block of a cluster asks for a share, since one multiprocessor alone would fall behind.
        share = (length + (blocks - 1)) // blocks
        start = (e.special("ctaid.x") % blocks).resize(INT64) * share
        with e.when((thread.rank % threads).eq(0)):
            prefetch(array.piece(start, share.apply("min", length - start)))

    return Lowering(NOTHING, build)


@defines(Layout.store)
def _store(call: Call) -> Lowering:
    stored, dtype = _stored_and_converted(call, writable=True)
    fragment_type(call.v)
    sync = call.sync.flag()

    def build(e: Emitter) -> Registers:
        thread, row = thread_of(e, call), fragment_of(e, call.v)
        items = to_stored(row.items if dtype is None else cast(row.items, dtype), stored)
        with thread.in_program_order(sync):
            array = shared_array(thread, call.array, "rows.store", is_written=True)
            transfer.store(thread, array, row.with_items(items))
        return ()

    return Lowering(NOTHING, build)


def _check_indices(call: Call) -> None:
    if not is_integer(fragment_type(call.indices).dtype):
        call.indices.refuse("must hold integers: convert it with astype")
    check_flags(call.where)


def _wanted(e: Emitter, call: Call, length: Reg) -> Registers:
    """Tells for each item whether it is an element that `where` does not exclude."""
    inside, where = thread_of(e, call).presence(length), flags_of(e, call.where, length)
    return inside if where is None else tuple(map(operator.and_, inside, where))


@defines(Layout.gather)
def _gather(call: Call) -> Lowering:
    stored = _array_dtype(call)
    _check_indices(call)
    if call.fill.is_given:
        operand_types([call.fill])

    def build(e: Emitter) -> Row:
        indices = fragment_of(e, call.indices)
        wanted = _wanted(e, call, indices.length)
        array = shared_array(thread_of(e, call), call.array, "rows.gather")
        items = from_stored(indexing.gather(array, indices.items, wanted), stored)
        if call.fill.is_given:
            fill = Input.of(e, call.fill)
            common_length([Input.of(e, call.indices), fill])
            items = tuple(map(Reg.choose, wanted, items, fill.items(held_as(stored), len(items))))
        return indices.with_items(items)

    return Lowering(fragment_holding(call, stored), build)


@defines(Layout.scatter)
def _scatter(call: Call) -> Lowering:
    stored = _array_dtype(call, writable=True)
    _check_indices(call)
    (kind,), sync = operand_types([call.v]), call.sync.flag()

    def build(e: Emitter) -> Registers:
        indices, values = Input.of(e, call.indices), Input.of(e, call.v)
        wanted = _wanted(e, call, common_length([indices, values]))
        items = to_stored(
            values.items(None if isinstance(kind, FragmentType) else stored, len(wanted)), stored
        )
        thread = thread_of(e, call)
        with thread.in_program_order(sync):
            array = shared_array(thread, call.array, "rows.scatter", is_written=True)
            indexing.scatter(array, indices.items(None, len(wanted)), items, wanted)
        return ()

    return Lowering(NOTHING, build)
