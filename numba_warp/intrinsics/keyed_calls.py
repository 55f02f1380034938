"""The definitions of `atomic_reduce` and `exact_add`."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..algorithms.fragments.casts import to_stored
from ..algorithms.fragments.thread_slice import Row, ThreadSlice
from ..algorithms.keyed.accumulator import Accumulator
from ..algorithms.keyed.bins import Bins
from ..algorithms.keyed.digits import Digits
from ..algorithms.keyed.fragments import Items, KeyedReduction, keyed_items
from ..algorithms.keyed.limbs import Limbs, Sums
from ..algorithms.keyed.merging import reduce_scalar
from ..algorithms.keyed.operators import Counter, accumulator_for
from ..core.errors import Misuse
from ..core.fragments import FragmentType
from ..core.scalars import BOOL, INT64
from ..core.types import (
    NOTHING,
    ArrayType,
    Complex,
    Constant,
    TupleType,
    Type,
    at_run_time,
    is_flag,
    is_integer,
    is_number,
    scalars_of,
)
from ..emit import Array, Emitter, Registers, convert
from ..ops import concatenate
from .arguments import Argument
from .device_call import Call, Lowering, defines
from .fragments.operands import Input, common_length, common_placement, thread_of
from .keyed import atomic_reduce, exact_add

_VERBS = {"sum": "add", "min": "min", "max": "max", "and": "and", "or": "or", "xor": "xor"}
# The axes of an array from `exact_sums` that come before those of its bins.
_LEADING_AXES = 2


def _element(kind: Type) -> Type:
    """Returns the type of a fragment's elements, or that of any other value at run time."""
    return kind.dtype if isinstance(kind, FragmentType) else at_run_time(kind)


def _takes_fragments(call: Call) -> bool:
    return any(isinstance(kind, FragmentType) for kind in call.types)


def _updated_array(argument: Argument) -> ArrayType:
    if not isinstance(argument.type, ArrayType):
        argument.refuse("must be an array")
    kind = argument.array_type((argument.type.ndim,), writable=True)
    if not kind.aligned:
        argument.refuse("must be aligned, as atomics require: pass a copy of it")
    return kind


def _check_operands(call: Call, dimensions: int) -> None:
    """Checks the arguments that both calls have. The bins have this many `dimensions`."""
    index = list(call.index.type) if isinstance(call.index.type, TupleType) else [call.index.type]
    if not all(is_integer(_element(kind)) for kind in index):
        call.index.refuse("must be an integer, a fragment of integers, or a tuple of those: convert it")
    if len(index) != dimensions:
        call.index.refuse(f"must have one integer for each dimension, and the bins have {dimensions}")
    if not is_number(_element(call.value.type)):
        call.value.refuse("must be a number or a fragment")
    is_row = isinstance(call.valid.type, FragmentType)
    if call.valid.is_given and not (
        _element(call.valid.type) == BOOL if is_row else is_flag(_element(call.valid.type))
    ):
        call.valid.refuse("must be a bool, or a fragment of bool such as v > 0")
    if _takes_fragments(call):
        common_placement(call.types)


def _verb(call: Call, dtype: Type) -> str:
    """Checks `op` against the type of the array's elements, and returns its instruction's name."""
    if call.op.known() not in _VERBS:
        call.op.refuse("must be one of " + ", ".join(f'"{name}"' for name in _VERBS))
    name, part = call.op.constant, scalars_of(dtype)[0]
    if part.bits < 32 and not part.is_half:
        raise Misuse(f"array holds {dtype}, which has no atomics: use 32- or 64-bit integers or floats")
    if name != "sum" and (part.is_half or isinstance(dtype, Complex)):
        raise Misuse(f'array holds {dtype}, which takes only op="sum": use 32- or 64-bit integers or floats')
    if name in ("and", "or", "xor") and part.is_float:
        raise Misuse(f'op="{name}" needs an array of integers, and array holds {dtype}')
    return _VERBS[name]


def _value_parts(e: Emitter, call: Call) -> list[Registers]:
    """Returns the real and, if there is one, the imaginary part. Each has a scalar or a fragment's items."""
    if isinstance(call.value.type, FragmentType):
        return [Row.from_flat(call.value.scalars(e)).items]
    return [(part,) for part in call.value.scalars(e)]


def _group_items(
    e: Emitter, call: Call, array: Array, bins: Bins, parts: Sequence[Registers]
) -> tuple[ThreadSlice, Items]:
    """Returns the calling thread's slice and its items. A scalar stands for each of the thread's items."""
    thread, indices = thread_of(e, call), Input.members(e, call.index)
    count, valid = thread.placement.items, None
    others = [Input.of(e, each) for each in (call.value, call.valid) if isinstance(each.type, FragmentType)]
    if call.valid.constant is not True:
        valid = tuple(convert(flag, BOOL) for flag in Input.of(e, call.valid).items(None, count))
    identity = [array.address(e.const(INT64, 0)), *array.shape, *array.strides]
    thread.claim_called_alike(
        identity, f"every thread of the group must call {bins.caller}, with the same array"
    )
    by_item = [tuple(index.items(None, count)[item] for index in indices) for item in range(count)]
    parts = [part * (count // len(part)) for part in parts]
    return thread, keyed_items(thread, bins, by_item, parts, common_length([*indices, *others]), valid)


def _reduce_scalars(
    e: Emitter, call: Call, bins: Bins, parts: Sequence[tuple[Accumulator, Registers]]
) -> None:
    valid = call.valid.condition(needless=True)(e)
    with contextlib.nullcontext() if valid is None else e.when(valid):
        reduce_scalar(bins, call.index.scalars(e), parts)


@defines(atomic_reduce)
def _atomic_reduce(call: Call) -> Lowering:
    kind = _updated_array(call.array)
    verb, dtypes = _verb(call, kind.dtype), scalars_of(kind.dtype)
    _check_operands(call, kind.ndim)
    if isinstance(call.value.type, Complex) and not isinstance(kind.dtype, Complex):
        call.value.refuse(f"is complex, and array holds {kind.dtype}: pass its real part, or a complex array")
    is_constant = isinstance(call.value.type, Constant)
    counts = verb == "add" and len(dtypes) == 1 and (is_constant or _element(call.value.type) == BOOL)

    def build(e: Emitter) -> None:
        array, accumulator = call.array.array(e), accumulator_for(verb, dtypes)
        bins = Bins(
            array.address(e.const(INT64, 0)), array.shape, array.strides, kind.layout == "C", "atomic_reduce"
        )
        parts = _value_parts(e, call)
        if counts:
            (weight,) = to_stored(parts[0] if is_constant else [e.word(1)], dtypes[0])
            accumulator = Counter(accumulator, weight, is_constant)
        else:
            parts = [to_stored(part, dtypes[0]) for part in parts]
            parts += [(e.const(dtypes[0], 0),)] * (len(dtypes) - len(parts))
        if not _takes_fragments(call):
            _reduce_scalars(e, call, bins, [(accumulator, concatenate(parts))])
            return
        thread, items = _group_items(e, call, array, bins, parts)
        KeyedReduction(thread, bins, accumulator, accumulator, items).run()

    return Lowering(NOTHING, build)


@defines(exact_add)
def _exact_add(call: Call) -> Lowering:
    kind = _updated_array(call.sums)
    if kind.dtype != INT64 or kind.ndim < _LEADING_AXES:
        call.sums.refuse("must be an array from exact_sums: use atomic_reduce to add to an ordinary array")
    _check_operands(call, kind.ndim - _LEADING_AXES)

    def build(e: Emitter) -> None:
        array = call.sums.array(e)
        sums = Sums(array, kind.layout == "C", needs_complex=isinstance(call.value.type, Complex))
        parts = [sums.rounded(part) for part in _value_parts(e, call)]
        accumulators = [Limbs(sums, is_imaginary) for is_imaginary in (False, True)[: len(parts)]]
        if not _takes_fragments(call):
            _reduce_scalars(e, call, sums.bins, [*zip(accumulators, parts, strict=True)])
            return
        thread, items = _group_items(e, call, array, sums.bins, parts)
        for limbs, part in zip(accumulators, items.parts, strict=True):
            digits = Digits(limbs, part[0].dtype, thread.placement.threads * len(part))
            KeyedReduction(thread, sums.bins, limbs, digits, Items(items.keys, [part])).run()

    return Lowering(NOTHING, build)
