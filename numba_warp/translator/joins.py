"""Joins paths that meet, after an `if` or at the start of a loop.

A variable that differs between the paths becomes a parameter of the block that they jump to. Its type is the
one that NumPy would give to all its values together, so `total = 0` can go on to hold float32.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core.dtypes import parse_dtype
from ..core.errors import Misuse
from ..core.fragments import FragmentType
from . import bools
from .conditions import Condition
from .context import Context, Path
from .formulas import UNKNOWN, are_same, by_path
from .operands import as_kind, common_dtype
from .program import Block
from .values import (
    OUTSIDE,
    UNBOUND,
    UNUSED,
    Conflict,
    Generator,
    List,
    Marker,
    Maybe,
    OneShot,
    Value,
    describe,
    dtype_of,
    form_of,
    formula_of,
    is_array,
    is_list,
    is_number,
    is_python_number,
    is_row,
    members,
    memory_of,
    values_in,
    walk,
    with_members,
)

#: Stands on a path for the contents of a variable that is None or unbound there.
_ABSENT = Marker("absent")
_COMPARED_BY_VALUE = (int, float, str, range, np.generic, np.dtype)


def _is_same(first: Any, second: Any) -> bool:
    is_alike = type(first) is type(second) and isinstance(first, _COMPARED_BY_VALUE)
    return first is second or (is_alike and repr(first) == repr(second))


def _split(thing: Any) -> tuple[Any, Any, Any]:
    """Returns the three fields that a `Maybe` would have for `thing`."""
    if isinstance(thing, Maybe):
        return thing.value, thing.is_present, thing.otherwise
    if thing is None or thing is UNBOUND:
        return _ABSENT, False, thing
    return thing, _ABSENT if thing is _ABSENT else True, _ABSENT


class Join:
    """A place where paths meet. It makes a parameter for each number or row that differs between them.

    At the start of a loop, `widened` is called again after each pass, until `summary` no longer changes.
    """

    def __init__(self, context: Context, is_loop: bool = False, lets_lists_grow: bool = True) -> None:
        self._context, self._is_loop, self._lets_lists_grow = context, is_loop, lets_lists_grow
        self._parameters: set[Value] = set()

    def widened(self, paths: Sequence[Path]) -> Path:
        """Returns a path in a new block, whose variables can stand for those of all the `paths`."""
        self._conditions = [path.condition.formula for path in paths]
        self._merged: dict[tuple[int, ...], tuple[Any, Sequence[Any]]] = {}
        self._iterators: list[tuple[OneShot, Sequence[Any]]] = []
        variables = {}
        for key in dict.fromkeys(key for path in paths for key in path.variables):
            try:
                variables[key] = self._merge([path.variables.get(key, UNBOUND) for path in paths])
            except Misuse as problem:
                variables[key] = Conflict(str(problem))
        try:
            stack = tuple(map(self._merge, zip(*(path.stack for path in paths), strict=True)))
        except Misuse as problem:
            raise Misuse(f"the result {problem}") from None
        self._share_memory((variables, stack))
        self._hand_over_iterators(paths, variables)
        either = Condition.either([path.condition for path in paths])
        return Path(Block(), Condition.of(UNKNOWN) if self._is_loop else either, variables, stack)

    def _merge(self, things: Sequence[Any]) -> Any:
        """Returns what can stand for all the `things`, which one variable holds on the different paths."""
        present = [thing for thing in things if thing is not _ABSENT]
        first, has_gaps = present[0] if present else _ABSENT, len(present) < len(things)
        if conflict := next((thing for thing in present if isinstance(thing, Conflict)), None):
            raise Misuse(conflict.problem)
        # A value that only some paths have made must pass through a parameter.
        if all(_is_same(first, other) for other in present) and not (has_gaps and values_in(first)):
            if has_gaps and isinstance(first, OneShot):
                self._iterators.append((first, things))
            return first
        if any(thing is None or thing is UNBOUND or isinstance(thing, Maybe) for thing in present):
            return self._maybe(things)
        if all(map(is_number, present)):
            return self._number(things, present)
        if all(map(is_array, present)) or all(map(is_list, present)):
            # Two variables that are one array on every path remain one.
            if (key := tuple(map(id, things))) not in self._merged:
                self._merged[key] = self._array_or_list(things, present), things
            return self._merged[key][0]
        if all(isinstance(each, OneShot) for each in present):
            return self._iterator(things, present)
        if members(first) is not None and all(form_of(first) == form_of(other) for other in present):
            return with_members(first, self._contents(things, first))
        raise _conflict(present)

    def _contents(self, things: Sequence[Any], like: Any) -> list[Any]:
        """Merges containers of the same form as `like`, member by member."""
        count = len(members(like) or ())
        columns = zip(
            *([_ABSENT] * count if each is _ABSENT else members(each) or () for each in things), strict=True
        )
        return [*map(self._merge, columns)]

    def _iterator(self, things: Sequence[Any], present: Sequence[Any]) -> OneShot:
        """Merges iterators. If they are different ones, the result is a new one."""
        first = present[0]
        is_one = all(each.token is first.token for each in present)
        if not is_one and (self._is_loop or any(isinstance(each.sequence, Generator) for each in present)):
            raise Misuse("is a different iterator on each path: make it a list")
        sequence = self._merge([each if each is _ABSENT else each.sequence for each in things])
        self._iterators.append((merged := OneShot(sequence, first.token if is_one else object()), things))
        return merged

    def _hand_over_iterators(self, paths: Sequence[Path], variables: dict[Any, Any]) -> None:
        """Gives each merged iterator the items of those that it stands for, which then count as used."""
        taken: set[Any] = set()
        for merged, things in self._iterators:
            keys = {(at, (own.token, UNUSED)) for at, own in enumerate(things) if own is not _ABSENT}
            for _, key in keys:
                variables.pop(key, None)
            if not keys & taken and all(paths[at].variables.get(key) is UNUSED for at, key in keys):
                variables[merged.token, UNUSED] = UNUSED
            taken |= keys

    def _maybe(self, things: Sequence[Any]) -> Any:
        """Merges things of which some are None or unbound."""
        values, flags, others = zip(*map(_split, things), strict=True)
        # An unbound variable may count as None, since Python would have raised an exception.
        otherwise = None if any(other is None for other in others) else UNBOUND
        value = self._merge(values)
        return otherwise if value is _ABSENT else Maybe(value, self._merge(flags), otherwise)

    def _formula(self, things: Sequence[Any], formulas: list[Any]) -> Any:
        if all(are_same(formulas[0], other) for other in formulas):
            return formulas[0]
        conditions = [
            own for own, thing in zip(self._conditions, things, strict=True) if thing is not _ABSENT
        ]
        return UNKNOWN if self._is_loop else by_path(conditions, formulas)

    def _parameter(self, present: Sequence[Any], kind: Any, formula: Any, **facts: Any) -> Value:
        parameter = Value(kind, formula, **facts)
        forms = bools.hidden(parameter, bools.forms_of(tuple(present)))
        self._parameters.add(parameter := dataclasses.replace(parameter, forms=forms))
        return parameter

    def _number(self, things: Sequence[Any], present: Sequence[Any]) -> Value:
        dtype = common_dtype(present)
        if dtype.kind in "iu" and not all(_fits(each, dtype) for each in present if is_python_number(each)):
            dtype = np.promote_types(dtype, np.int64)
        formula = self._formula(things, [*map(formula_of, present)])
        return self._parameter(
            present, parse_dtype(dtype), formula, is_python=all(map(is_python_number, present))
        )

    def _array_or_list(self, things: Sequence[Any], present: Sequence[Any]) -> Any:
        first = present[0]
        if all(isinstance(each, List) and len(each.items) == len(first.items) for each in present):
            return List(tuple(self._contents(things, first)))
        # Lists of numbers that differ in length become a row.
        elements = [
            element for each in present for element in (each.items if isinstance(each, List) else [each])
        ]
        is_flat = all(is_number(item) for each in present if isinstance(each, List) for item in each.items)
        if is_list(first) and not (is_flat and self._lets_lists_grow):
            raise Misuse(
                "holds a list whose length is not known while compiling, which only a list of numbers may"
            )
        if any(isinstance(each, np.ndarray) and each.ndim > 1 for each in present):
            raise _conflict(present)
        dtype: Any = parse_dtype(np.result_type(*map(dtype_of, elements)))
        is_narrow = all(is_row(each) and each.kind.is_narrow and each.kind.dtype == dtype for each in present)
        lengths = [len(each.items) if isinstance(each, List) else formula_of(each) for each in present]
        return self._parameter(
            present,
            FragmentType(self._context.trace.placement, dtype, is_narrow),
            self._formula(things, lengths),
            is_python=is_list(first),
            broadcasts=all(is_row(each) and each.broadcasts for each in present),
        )

    def _share_memory(self, state: Any) -> None:
        """Makes two arrays share memory after the join if they did so on any one path."""
        new = {id(merged) for merged, _ in self._merged.values()}
        kept = {OUTSIDE}.union(*(memory_of(each) for each in walk(state) if id(each) not in new))
        holders = collections.defaultdict(list)
        for merged, things in self._merged.values():
            for path, thing in enumerate(things):
                merged.memory.update(memory_of(thing) & kept)
                for memory in memory_of(thing) - kept:
                    holders[path, memory].append(merged)
        for group in holders.values():
            memory = object()
            for merged in group if len(group) > 1 else ():
                merged.memory.add(memory)

    def summary(self, path: Path) -> list[Any]:
        """Returns a key that is equal for two paths if a loop's body is translated alike from both."""
        things = [*walk((path.variables, path.stack))]
        arrays = [each for each in things if is_array(each) or is_list(each)]

        def facts(thing: Any) -> Iterator[Any]:
            if isinstance(thing, Value) and thing in self._parameters:
                yield from (thing.kind, thing.is_python, thing.broadcasts, type(thing.formula), thing.formula)
                yield thing.forms
            else:
                yield (
                    form_of(thing) if members(thing) is not None or isinstance(thing, Conflict) else id(thing)
                )
            if is_array(thing) or is_list(thing):
                yield OUTSIDE in memory_of(thing)
                yield from ((other is thing, bool(memory_of(other) & memory_of(thing))) for other in arrays)

        return [[*facts(thing)] for thing in things]

    def connect(self, paths: Sequence[Path], joined: Path) -> None:
        """Ends each of the `paths` with a jump to the block of `joined`, which `widened` has returned."""
        wanted = (joined.variables, joined.stack)
        joined.block.parameters = [
            *dict.fromkeys(each for each in values_in(wanted) if each in self._parameters)
        ]
        for path in paths:
            given = {key: path.variables.get(key, UNBOUND) for key in joined.variables}
            sources = dict(self._sources(wanted, (given, path.stack)))
            self._context.follow(path)
            operands = tuple(
                as_kind(self._context, sources[each], each.kind) for each in joined.block.parameters
            )
            path.block.targets, path.block.operands = (joined.block,), operands

    def _sources(self, wanted: Any, given: Any) -> Iterator[tuple[Value, Any]]:
        """Yields each parameter in `wanted` with what stands in its place in `given`, or with None."""
        if isinstance(wanted, Value):
            is_empty = given is _ABSENT or (isinstance(given, List) and not given.items)
            yield wanted, None if is_empty else given
        elif values_in(wanted):
            own = members(wanted) or ()
            theirs = _split(given) if isinstance(wanted, Maybe) else members(given) or [_ABSENT] * len(own)
            for pair in zip(own, theirs, strict=True):
                yield from self._sources(*pair)


def _fits(number: Any, dtype: np.dtype[Any]) -> bool:
    """Tells whether an integer dtype is sure to hold a Python number."""
    if isinstance(number, Value):
        return number.dtype.kind == "b" or dtype.itemsize == 8
    return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)


def _conflict(things: Sequence[Any]) -> Misuse:
    first, second, *_ = [*dict.fromkeys(map(describe, things)), "a different one"]
    mixes_arrays = {first, second} == {"an array", "a number"}
    advice = "make the number an array too, as with np.full_like" if mixes_arrays else "give it one kind"
    return Misuse(f"is {first} on one path and {second} on another: {advice}")


def join(context: Context, paths: Sequence[Path]) -> Path:
    """Returns the one path that continues all of these."""
    if len(paths) == 1:
        return paths[0]
    meeting = Join(context)
    joined = meeting.widened(paths)
    meeting.connect(paths, joined)
    return joined
