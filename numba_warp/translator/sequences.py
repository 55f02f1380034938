"""What `len`, `for` and unpacking do with each kind of sequence."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.tracing import Trace
from .arithmetic import apply_operator
from .context import Context
from .formulas import are_same, formula
from .operands import as_integer, length_of
from .subscripts import get_item
from .values import (
    UNUSED,
    Cursor,
    Generator,
    List,
    OneShot,
    Range,
    Reversed,
    Value,
    Zip,
    describe,
    formula_of,
    is_row,
    members,
)

#: A loop over a tuple or a list of up to this many things is unrolled, so that they may differ in type.
MOST_UNROLLED = 128
#: Stands for the length of the counter of `enumerate`.
ENDLESS = 2**62


def make_range(context: Context, *bounds: Any) -> Any:
    bounds = tuple(as_integer(context, bound, "a bound of range") for bound in bounds)
    if not any(isinstance(bound, Value) for bound in bounds) or not 1 <= len(bounds) <= 3:
        return context.natively(range, *bounds)
    start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    context.require(apply_operator(context, operator.ne, step, 0), "the step of a range must not be zero")
    known = formula(_range_length, *map(formula_of, (start, stop, step)))
    return Range(start, step, context.record(_count, start, stop, step, formula=known, is_python=True))


def _range_length(start: int, stop: int, step: int) -> int:
    return len(range(start, stop, step))


def _count(trace: Trace, start: Any, stop: Any, step: Any) -> Any:
    span = trace.typed(np.int64(0)) + stop - start
    return np.maximum(span if are_same(step, 1) else -(-span // step), 0)


def length(context: Context, sequence: Any) -> Any:
    """Returns the length of anything that a loop can go through, as a constant or a value."""
    if isinstance(sequence, Range):
        return sequence.length
    if isinstance(sequence, Reversed):
        return length(context, sequence.sequence) if sequence.length is None else sequence.length
    if isinstance(sequence, OneShot):
        raise Misuse("an iterator has no length, and cannot be reversed: pass it through list() first")
    if isinstance(sequence, Zip):
        lengths = [length(context, each) for each in sequence.sequences]
        finite = [each for each in lengths if not are_same(each, ENDLESS)] or [0]
        return finite[0] if len(finite) == 1 else context.call(min, finite)
    if isinstance(sequence, List):
        return len(sequence.items)
    if not (is_row(sequence) or isinstance(sequence, tuple | range | str | dict | np.ndarray)):
        raise Misuse(f"{describe(sequence)} has no length, and cannot be looped over")
    return length_of(context, sequence)


def item(context: Context, sequence: Any, position: Any) -> Any:
    """Returns the element at a position that is known to be within the sequence."""
    if isinstance(sequence, Range | range):
        operands = sequence.start, sequence.step, position
        if not any(isinstance(each, Value) for each in operands):
            return _nth(*operands)
        return context.record(
            _nth_traced, *operands, formula=formula(_nth, *map(formula_of, operands)), is_python=True
        )
    if isinstance(sequence, Reversed):
        last = apply_operator(context, operator.sub, length(context, sequence), 1)
        return item(context, sequence.sequence, apply_operator(context, operator.sub, last, position))
    if isinstance(sequence, Zip):
        return tuple(item(context, each, position) for each in sequence.sequences)
    return get_item(context, tuple(sequence) if isinstance(sequence, dict) else sequence, position)


def _nth(start: Any, step: Any, position: Any) -> Any:
    return start + step * position


def _nth_traced(trace: Trace, start: Any, step: Any, position: Any) -> Any:
    return _nth(start, step, position)


def one_shot(context: Context, sequence: Any) -> OneShot:
    """Returns a new iterator over a sequence or a `Generator`."""
    context.variables[token := object(), UNUSED] = UNUSED
    return OneShot(sequence, token)


def opened(context: Context, iterable: Any) -> Any:
    """Returns the sequence or the `Generator` behind an iterable. An iterator is used up by this."""
    if isinstance(iterable, OneShot) and context.variables.pop((iterable.token, UNUSED), None) is not UNUSED:
        raise Misuse(
            "this iterator may have been used already, and Python gives its items only once: "
            "keep them in a list, or make the iterator again"
        )
    return iterable.sequence if isinstance(iterable, Cursor | OneShot) else iterable


def drained(context: Context, iterable: Any) -> Any:
    """Returns a sequence of all the items of an iterable. A generator is run to its end."""
    sequence = opened(context, iterable)
    return context.call(_listed, (sequence,)) if isinstance(sequence, Generator) else sequence


def _listed(items: Any) -> list[Any]:
    return [item for item in items]  # noqa: C416 (list() is translated as this function)


def items_of(context: Context, sequence: Any) -> tuple[Any, ...]:
    """Returns all the elements of a sequence whose length is known while compiling."""
    if isinstance(sequence := drained(context, sequence), tuple | List):
        return tuple(members(sequence) or ())
    if isinstance(count := length(context, sequence), Value):
        raise Misuse("the number of elements is not known while compiling: keep them in an array")
    return tuple(item(context, sequence, position) for position in range(count))


def unpack(context: Context, sequence: Any, count: int) -> tuple[Any, ...]:
    """Returns the `count` elements that an assignment such as `a, b = sequence` takes."""
    sequence = drained(context, sequence)
    matches = apply_operator(context, operator.eq, length(context, sequence), count)
    if matches is False:
        raise Misuse(f"{describe(sequence)} cannot be unpacked into {count} variables")
    context.require(matches, f"an array that is unpacked into {count} variables has another length")
    return tuple(item(context, sequence, position) for position in range(count))


def fixed_length(sequence: Any) -> int | None:
    """Returns a sequence's length if it is known while compiling, and otherwise None. It adds no step."""
    if isinstance(sequence, Reversed):
        return fixed_length(sequence.sequence)
    if isinstance(sequence, Zip):
        return min(
            (own for each in sequence.sequences if (own := fixed_length(each)) is not None), default=None
        )
    if isinstance(sequence, Value | Range):
        known = sequence.formula if isinstance(sequence, Value) else sequence.length
        return known if isinstance(known, int) and known != ENDLESS else None
    return len(sequence.items if isinstance(sequence, List) else sequence)


def holds_objects(sequence: Any) -> bool:
    """Tells whether a loop goes through a tuple, a list or the like, whose elements may differ in type."""
    parts = sequence.sequences if isinstance(sequence, Zip) else [getattr(sequence, "sequence", sequence)]
    if isinstance(sequence, Zip | Reversed):
        return any(map(holds_objects, parts))
    return isinstance(sequence, tuple | List | dict | str) or getattr(sequence, "ndim", 1) > 1
