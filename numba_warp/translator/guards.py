"""Records what a function has read of globals and closures, so that a later call can notice a change."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Collection
from types import MethodType, ModuleType
from typing import Any

import numpy as np

from ..core.errors import Misuse
from .values import OUTSIDE, List, members, walk, with_members

_CONSTANT_MODULES = {"numpy", "numba_warp", "ml_dtypes", *sys.stdlib_module_names}
_NEED_NO_WATCHING = (np.ndarray, np.generic, type, str, bytes, range, frozenset)


class Guards:
    """The values that a translation has read from outside the function. It is valid while they `hold`."""

    def __init__(self) -> None:
        self._reads: dict[Any, tuple[Callable[[], Any], Any]] = {}

    def read(self, getter: Callable[..., Any], *arguments: Any) -> Any:
        """Returns a copy of `getter(*arguments)` that cannot change, and remembers how to read it again."""
        key = (getter, *(each if isinstance(each, str) else id(each) for each in arguments))
        if key not in self._reads:
            self._reads[key] = functools.partial(getter, *arguments), snapshot(getter(*arguments))
        return self._reads[key][1]

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, ModuleType) and owner.__name__.partition(".")[0] in _CONSTANT_MODULES:
            return snapshot(getattr(owner, name))
        return self.read(getattr, owner, name)

    def watch(self, arguments: Any) -> None:
        """Remembers the contents of the collections that `snapshot` does not copy, such as a set or a tensor.

        Call it before computing anything from these `arguments` while compiling.
        """
        for each in walk(arguments):
            if members(each) is not None or isinstance(each, _NEED_NO_WATCHING):
                continue
            if hasattr(each, "__cuda_array_interface__"):
                raise Misuse(
                    "a global array on the GPU cannot be read while compiling: pass it as an argument"
                )
            if hasattr(each, "__array__") or isinstance(each, Collection):
                with contextlib.suppress(RuntimeError, TypeError, ValueError):  # The call itself reports it.
                    self.read(np.asarray if hasattr(each, "__array__") else list, each)

    def hold(self) -> bool:
        """Tells whether everything is still as it was read."""
        for read, kept in self._reads.values():
            try:
                now = read()
            except (AttributeError, KeyError, ValueError):  # It has been deleted.
                return False
            if now is not kept and not _matches(now, kept):
                return False
        return True


def snapshot(thing: Any) -> Any:
    """Returns a copy that cannot change, in the form that translated code has."""
    if isinstance(thing, list):
        return List(tuple(map(snapshot, thing)), {OUTSIDE})
    if isinstance(thing, dict):
        return {key: snapshot(member) for key, member in thing.items()}
    if isinstance(thing, tuple):
        copies = [*map(snapshot, thing)]
        return thing if all(map(operator.is_, copies, thing)) else with_members(thing, copies)
    if isinstance(thing, np.ndarray) and not isinstance(thing, np.ma.MaskedArray):
        with contextlib.suppress(ValueError):  # An array of objects has no bytes to copy.
            array = np.frombuffer(thing.tobytes(), thing.dtype).reshape(thing.shape)
            return array if array.ndim else array[()]
    return thing


def _matches(now: Any, kept: Any) -> bool:
    """Tells whether `kept` is still a true snapshot of `now`."""
    if now is kept:
        return True
    if isinstance(now, list):
        return isinstance(kept, List) and _matches(tuple(now), kept.items)
    if isinstance(now, np.ndarray | np.generic):
        is_alike = isinstance(kept, np.ndarray | np.generic) and now.dtype == kept.dtype
        return is_alike and now.shape == kept.shape and now.tobytes() == kept.tobytes()
    if isinstance(now, dict) and isinstance(kept, dict):
        return [*now] == [*kept] and _matches(tuple(now.values()), tuple(kept.values()))
    if type(now) is not type(kept):
        return False
    if isinstance(now, tuple):
        return len(now) == len(kept) and all(map(_matches, now, kept))
    if isinstance(now, int | float | str):
        return repr(now) == repr(kept)
    return isinstance(now, MethodType) and now == kept
