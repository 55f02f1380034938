"""Python's own functions of sequences."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...core.errors import Misuse
from ..registry import stands_for
from ..values import Marker

_NOT_GIVEN = Marker("not given")


def _extreme(is_better: Any, skipping_nan: Any, args: Sequence[Any], default: Any, key: Any) -> Any:
    """Returns what Python's `min` or `max` does. An array is reduced at once, with `skipping_nan`."""
    items = args[0] if len(args) == 1 else args
    if default is not _NOT_GIVEN and len(items) == 0:
        return default
    if isinstance(items, np.ndarray) and key is None:
        # No comparison with NaN is true, so one stays only if it comes first.
        return items[0] if np.isnan(items[0]) else skipping_nan(items)
    items = items if isinstance(items, tuple | np.ndarray) else list(items)
    best = items[0]
    for item in items[1:] if isinstance(items, tuple) else items:
        if is_better(item, best) if key is None else is_better(key(item), key(best)):
            best = item
    return best


@stands_for(builtins.min)
def min_(*args: Any, default: Any = _NOT_GIVEN, key: Any = None) -> Any:
    return _extreme(operator.lt, np.nanmin, args, default, key)


@stands_for(builtins.max)
def max_(*args: Any, default: Any = _NOT_GIVEN, key: Any = None) -> Any:
    return _extreme(operator.gt, np.nanmax, args, default, key)


@stands_for(builtins.sum)
def sum_(iterable: Any, start: Any = 0) -> Any:
    if isinstance(iterable, np.ndarray):
        return start + iterable.sum(dtype=np.result_type(start, iterable))
    for item in iterable:
        start = start + item
    return start


@stands_for(builtins.any)
def any_(iterable: Any) -> bool:
    if not isinstance(iterable, Iterator):
        return bool(np.any(iterable))
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@stands_for(builtins.all)
def all_(iterable: Any) -> bool:
    if not isinstance(iterable, Iterator):
        return bool(np.all(iterable))
    return not any(not item for item in iterable)


@stands_for(builtins.sorted)
def sorted_(iterable: Any, *, reverse: bool = False) -> list[Any]:
    return list(np.sort(iterable)[::-1] if reverse else np.sort(iterable))


@stands_for(builtins.map)
def map_(function: Callable[..., Any], *iterables: Any) -> Iterator[Any]:
    return (function(*items) for items in zip(*iterables, strict=False))


@stands_for(builtins.filter)
def filter_(function: Callable[[Any], Any] | None, iterable: Any) -> Iterator[Any]:
    return (item for item in iterable if (item if function is None else function(item)))


@stands_for(builtins.next)
def next_(iterator: Any, default: Any = _NOT_GIVEN) -> Any:
    if not isinstance(iterator, Iterator):
        raise Misuse("it takes an iterator that the function has made, such as a generator")
    for item in iterator:
        return item
    if default is _NOT_GIVEN:
        raise StopIteration
    return default


@stands_for(builtins.divmod, np.divmod)
def divmod_(a: Any, b: Any) -> tuple[Any, Any]:
    return a // b, a % b


@stands_for(operator.contains)
def contains(whole: Any, wanted: Any) -> bool:
    if isinstance(whole, np.ndarray | range):
        return bool(np.any(np.asarray(whole) == wanted))
    if isinstance(whole, Iterator):
        return any(each == wanted for each in whole)
    found = False
    for each in tuple(whole) if isinstance(whole, set | frozenset) else whole:
        found = found or bool(each == wanted)
    return found


@stands_for(functools.reduce)
def reduce(function: Callable[[Any, Any], Any], iterable: Any, initial: Any = None) -> Any:
    result = iterable[0] if initial is None else initial
    for position in range(initial is None, len(iterable)):
        result = function(result, iterable[position])
    return result


@stands_for(math.prod)
def prod(iterable: Any, *, start: Any = 1) -> Any:
    return reduce(operator.mul, iterable, start)
