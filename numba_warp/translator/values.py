"""What a variable of the user's function holds while that is translated.

A variable holds a `Value` if its contents are known only when the kernel runs. Otherwise it holds the Python
object itself, or one of the containers here, which may have values inside. None of these objects is ever
modified: a change makes a new object, and puts it wherever the old one was. The two sides of a branch can
therefore share them.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from ..core.fragments import FragmentType
from ..core.scalars import Scalar
from .formulas import UNKNOWN


@dataclass(frozen=True)
class Marker:
    """A unique object that stands for something other than a user's value."""

    name: str


#: The contents of a variable that has not been assigned.
UNBOUND = Marker("unbound")
#: Stands for the memory of every global array or list, which a kernel cannot change.
OUTSIDE = Marker("outside")
#: The name and the contents of the variable that tells that a `OneShot` still has its items.
UNUSED = "<unused>"


def _own_memory() -> set[object]:
    return {object()}


@dataclass(frozen=True, eq=False)
class Value:
    """A number or a row that is known only when the kernel runs."""

    kind: Scalar | FragmentType
    #: The host's formula for a number's value, or for a row's length.
    formula: Any = UNKNOWN
    #: Whether it is a Python number or list, and not a NumPy scalar or array.
    is_python: bool = False
    #: Whether it is a row of at most one element, which NumPy stretches to the length of another.
    broadcasts: bool = False
    #: In NumPy, two rows may share memory if these sets intersect.
    memory: set[object] = field(default_factory=_own_memory)
    #: What it or its elements may be in Python, if its type hides a bool. See `bools.py`.
    forms: frozenset[type] = frozenset()

    @property
    def is_row(self) -> bool:
        return isinstance(self.kind, FragmentType)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype((self.kind.dtype if isinstance(self.kind, FragmentType) else self.kind).name)


class Container:
    """A dataclass whose fields may hold values."""


@dataclass(frozen=True, eq=False)
class List:
    """A Python list whose length is known while compiling. Any other list of numbers is a `Value`."""

    items: tuple[Any, ...]
    memory: set[object] = field(default_factory=_own_memory)


class Quantiles(tuple[Any, ...]):
    """The results for a tuple or a list of `q`. They act as an array, but are returned as a tuple."""


@dataclass(frozen=True, eq=False)
class Range(Container):
    """A `range` whose start, step or length is known only when the kernel runs."""

    start: Any
    step: Any
    length: Any


@dataclass(frozen=True, eq=False)
class Matrix(Container):
    """The result of `np.cov` or `np.corrcoef` for two rows. Only its elements can be used."""

    top: tuple[Any, Any]
    bottom: tuple[Any, Any]


@dataclass(frozen=True, eq=False)
class Zip(Container):
    """The result of `zip` or `enumerate`."""

    sequences: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Reversed(Container):
    sequence: Any
    #: The length that a list had when it was reversed, since it may grow later. None for anything else.
    length: Any = None


@dataclass(frozen=True, eq=False)
class Generator(Container):
    """A call of a generator function. It is translated where a loop asks for its items."""

    function: Any
    args: tuple[Any, ...]
    keywords: dict[str, Any]


@dataclass(frozen=True, eq=False)
class OneShot(Container):
    """An iterator that the function has made, which may be gone through only once."""

    sequence: Any
    #: While it is unused, the context has the variable `(token, UNUSED)`.
    token: object


@dataclass(frozen=True, eq=False)
class Cursor(Container):
    """The iterator of a `for` loop."""

    sequence: Any
    position: Any


@dataclass(frozen=True, eq=False)
class Message(Container):
    """A string with a run-time value in it, for which `text` has "...". Only an exception can take it."""

    text: str


@dataclass(frozen=True, eq=False)
class Failure(Container):
    """An exception with "..." for a run-time value among its arguments. It can only be raised."""

    exception: BaseException


@dataclass(frozen=True, eq=False)
class Method(Container):
    """A method of an array, a number, a list or a dictionary, which has not been called yet."""

    owner: Any
    name: str


@dataclass(frozen=True, eq=False)
class Closure(Container):
    """A function that the translated code has defined."""

    code: CodeType
    #: The frame that defined it, which knows its globals and its free variables.
    scope: Any
    defaults: tuple[Any, ...] = ()
    keyword_defaults: Any = None
    #: The last values of the free variables that belonged to an inlined comprehension.
    captured: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Maybe(Container):
    """A variable that holds `value` on some paths, and `otherwise` (None or UNBOUND) on the others."""

    value: Any
    is_present: Any
    otherwise: Any


@dataclass(frozen=True, eq=False)
class Conflict:
    """A variable that holds incompatible things on different paths. It is an error only if it is used."""

    problem: str


def members(whole: Any) -> Sequence[Any] | None:
    """Returns the contents of a container, and None for anything else."""
    if isinstance(whole, tuple):
        return whole
    if isinstance(whole, List):
        return whole.items
    if isinstance(whole, dict):
        return [*whole.values()]
    if isinstance(whole, slice):
        return whole.start, whole.stop, whole.step
    return [*vars(whole).values()] if isinstance(whole, Container) else None


def form_of(whole: Any) -> tuple[Any, ...]:
    """Returns a key that is equal for containers that differ only in their contents."""
    return type(whole), tuple(whole) if isinstance(whole, dict) else len(members(whole) or ())


def with_members(whole: Any, contents: Sequence[Any]) -> Any:
    """Returns a container like `whole` that has these contents."""
    if isinstance(whole, tuple):
        return getattr(whole, "_make", type(whole))(contents)
    if isinstance(whole, List):
        return dataclasses.replace(whole, items=tuple(contents))
    return dict(zip(whole, contents, strict=True)) if isinstance(whole, dict) else type(whole)(*contents)


def walk(whole: Any) -> Iterator[Any]:
    """Yields `whole` and everything inside it."""
    yield whole
    for member in members(whole) or ():
        yield from walk(member)


def values_in(whole: Any) -> list[Value]:
    return [each for each in walk(whole) if isinstance(each, Value)]


def is_constant(whole: Any) -> bool:
    """Tells whether something is known completely while compiling."""
    return not any(isinstance(each, Value | Container) for each in walk(whole))


def map_leaves(function: Callable[[Any], Any], whole: Any) -> Any:
    """Applies `function` to everything in `whole` that is not a container, and keeps the containers."""
    if (contents := members(whole)) is None:
        return function(whole)
    return with_members(whole, [map_leaves(function, member) for member in contents])


def substituted(whole: Any, replacements: dict[int, Any]) -> Any:
    """Returns `whole` with some objects replaced, where `replacements` has their ids as keys.

    A container that two variables share stays one object.
    """
    if id(whole) not in replacements and (contents := members(whole)) is not None:
        changed = [substituted(member, replacements) for member in contents]
        is_same = all(new is old for new, old in zip(changed, contents, strict=True))
        replacements[id(whole)] = whole if is_same else with_members(whole, changed)
    return replacements.get(id(whole), whole)


def is_row(thing: Any) -> bool:
    """Tells whether something is a run-time array or list of numbers."""
    return isinstance(thing, Value) and thing.is_row


def is_array(thing: Any) -> bool:
    """Tells whether something is an array to the user, either a constant one or a row."""
    return (is_row(thing) and not thing.is_python) or (isinstance(thing, np.ndarray) and thing.ndim > 0)


def is_list(thing: Any) -> bool:
    return isinstance(thing, List) or (is_row(thing) and thing.is_python)


def is_number(thing: Any) -> bool:
    if isinstance(thing, Value):
        return not thing.is_row
    return isinstance(thing, int | float) or (isinstance(thing, np.generic) and thing.dtype.kind in "biuf")


def is_python_number(thing: Any) -> bool:
    return is_number(thing) and (
        thing.is_python if isinstance(thing, Value) else not isinstance(thing, np.generic)
    )


def dtype_of(thing: Any) -> np.dtype[Any]:
    """Returns the dtype of an array or a number. A 16-bit float counts as float32."""
    dtype = (
        thing.dtype if hasattr(thing, "dtype") else np.dtype(np.int64 if type(thing) is int else type(thing))
    )
    return computed_as(dtype)


def computed_as(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Returns the dtype in which a kernel holds such elements, which is float32 for narrower floats."""
    is_narrow_float = dtype.itemsize < 4 and dtype.kind not in "biu"
    return np.dtype(np.float32) if is_narrow_float else dtype.newbyteorder("=")


def formula_of(thing: Any) -> Any:
    """Returns the formula of a number's value, or of an array's length."""
    if isinstance(thing, Value):
        return thing.formula
    return len(thing) if isinstance(thing, np.ndarray) else thing


@dataclass(frozen=True)
class _Buffer:
    """The memory of a constant array."""

    number: int
    kept_alive: Any = field(compare=False)


def memory_of(thing: Any) -> set[object]:
    """Returns tokens for the memory of an array or a list. Two that may share memory share a token."""
    if isinstance(thing, Value | List):
        return thing.memory
    if not isinstance(thing, np.ndarray):
        return set()
    while isinstance(thing, np.ndarray) and thing.base is not None:
        thing = thing.base
    # `guards.py` copies each global array into a `bytes`.
    return {OUTSIDE if isinstance(thing, bytes) else _Buffer(id(thing), thing)}


def describe(thing: Any) -> str:
    """Says what kind of thing it is, for a message."""
    if is_array(thing):
        return "an array"
    if is_number(thing):
        return "a number"
    if isinstance(thing, tuple | List):
        return f"a {'list' if is_list(thing) else 'tuple'} of {len(members(thing) or ())}"
    if isinstance(thing, Maybe):
        return f"{describe(thing.value)} that may be None"
    names: Mapping[type, str] = {
        Value: "a list",
        Matrix: "a matrix",
        Closure: "a function",
        Message: "a string with a run-time value in it (which can only be the message of an exception)",
        Failure: "an exception with a run-time value in it",
        OneShot: "an iterator",
        Zip: "an iterator",
        Reversed: "an iterator",
        str: "a string",
        type(None): "None",
    }
    return names.get(type(thing), f"an object of type {type(thing).__name__}")
