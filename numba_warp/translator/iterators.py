"""Python's functions that make an iterator, and those that take all the items of one."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.errors import Misuse
from . import sequences
from .arithmetic import apply_operator
from .context import Context
from .operands import as_integer
from .registry import translates
from .sequences import item, one_shot, opened
from .values import Closure, Generator, OneShot, Range, Reversed, Zip, is_constant, is_list, members, walk

_TAKE_ALL = (list, tuple, min, max, sorted, math.prod, math.fsum, np.fromiter, functools.reduce)
_DIFFERENT_LENGTHS = "the arguments of zip differ in length"


def with_items(context: Context, function: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Returns a call's arguments, with a sequence for an iterator that the function goes through whole."""
    at = int(function is functools.reduce)
    if len(args) <= at or not isinstance(args[at], OneShot):
        return args
    if function is dict:
        pairs = [sequences.unpack(context, each, 2) for each in sequences.items_of(context, args[0])]
        if not is_constant(tuple(key for key, _ in pairs)):
            raise Misuse("the keys of a dictionary must be known while compiling")
        return pairs, *args[1:]
    is_of_string = isinstance(getattr(function, "__self__", None), str)
    if function in _TAKE_ALL or is_of_string or getattr(function, "__module__", None) == "statistics":
        return *args[:at], sequences.drained(context, args[at]), *args[at + 1 :]
    return args


@translates(iter)
def _iter(context: Context, iterable: Any) -> OneShot:
    return iterable if isinstance(iterable, OneShot) else one_shot(context, iterable)


@translates(reversed)
def _reversed(context: Context, sequence: Any) -> OneShot:
    is_measured = is_list(sequence) or isinstance(sequence, OneShot)
    return one_shot(context, Reversed(sequence, sequences.length(context, sequence) if is_measured else None))


@translates(enumerate)
def _enumerate(context: Context, iterable: Any, start: Any = 0) -> OneShot:
    sequence, start = opened(context, iterable), as_integer(context, start, "start")
    if isinstance(sequence, Generator):
        return context.call(_numbered, (sequence, start))
    return one_shot(context, Zip((Range(start, 1, sequences.ENDLESS), sequence)))


def _numbered(items: Any, number: int) -> Iterator[tuple[int, Any]]:
    for each in items:
        yield number, each
        number += 1


@translates(zip)
def _zip(context: Context, *iterables: Any, strict: bool = False) -> OneShot:
    parts = tuple(opened(context, each) for each in iterables)
    if places := [at for at, each in enumerate(parts) if isinstance(each, Generator)]:
        # Inside a `Zip`, an array that the loop changes is not taken for an alias.
        wrapped = tuple(own if at in places else Zip((own,)) for at, own in enumerate(parts))
        return context.call(_zipped, (wrapped, tuple(places), strict))
    for other in parts[1:] if strict else ():
        lengths = (sequences.length(context, each) for each in (parts[0], other))
        context.require(apply_operator(context, operator.eq, *lengths), _DIFFERENT_LENGTHS)
    return one_shot(context, Zip(parts))


def _zipped(parts: Any, places: tuple[int, ...], strict: bool) -> Iterator[tuple[Any, ...]]:
    """Is translated for a `zip` that has generators at these `places`.

    The first generator drives the loop. Any others are run beforehand, so what they read must not change.
    """
    first, early = places[0], _picked(parts, places[1:])
    inputs, count = _inputs(early), 0
    before, after = parts[:first], [_as_zip(part) for part in parts[first + 1 :]]
    if not strict and not _all_have(before, count):
        return
    for each in parts[first]:
        _require_same(early, inputs)
        if not _all_have((*before, *after) if strict else after, count):
            if strict:
                raise ValueError(_DIFFERENT_LENGTHS)
            return
        yield *_items_at(before, count), each, *_items_at(after, count)
        count += 1
        if not strict and not _all_have(before, count):
            return
    for part in (*before, *after) if strict else ():
        if len(part) != count:
            raise ValueError(_DIFFERENT_LENGTHS)


def _picked(parts: Any, places: tuple[int, ...]) -> list[Any]:
    return [parts[at] for at in places]


def _all_have(parts: Any, position: int) -> bool:
    return all(position < len(part) for part in parts)


def _items_at(parts: Any, position: int) -> list[Any]:
    return [_item(part, position)[0] for part in parts]


def _handled(handler: Any) -> Any:
    """Lets translated code call `handler(context, *arguments)` as `handler(*arguments)`."""
    return translates(handler)(handler)


_item = _handled(item)


@_handled
def _as_zip(context: Context, part: Any) -> Zip:
    return Zip((sequences.drained(context, part),)) if isinstance(part, Generator) else part


class _Inputs:
    """What some generators can read, directly or through the variables of closures."""

    def __init__(self, context: Context, generators: Any) -> None:
        self.things, seen = [*walk(generators)], set()
        for thing in self.things:
            for name in thing.code.co_freevars if isinstance(thing, Closure) else ():
                if (key := thing.scope.key(name)) not in seen:
                    seen.add(key)
                    self.things += walk(thing.scope.contents(name))
        self.things = [thing for thing in self.things if members(thing) is None]


@_handled
def _inputs(context: Context, generators: Any) -> _Inputs:
    return _Inputs(context, generators)


@_handled
def _require_same(context: Context, generators: Any, inputs: _Inputs) -> None:
    if [*map(id, _Inputs(context, generators).things)] != [*map(id, inputs.things)]:
        raise Misuse(
            "this zip or map has several generators, and something that they read changes while they run: "
            "use a loop over the indices"
        )
