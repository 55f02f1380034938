"""Matches the arguments of a call to a row function's parameters, and sorts them by kind."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .dtypes import is_real
from .libraries import device_library, is_tensor
from .plans import Form
from .programs import Constant


class _Given(int):
    """Stands for the argument at this position of a call, while the call is matched to the parameters."""


class _Binding(NamedTuple):
    form: Form
    #: For each argument of the function, a `_Given` or its default.
    sources: list[Any]


class Binder:
    """Matches calls to a function's parameters. Those named in `scalars` get one number for each row."""

    def __init__(self, function: Callable[..., Any], scalars: Sequence[str]) -> None:
        self._name, self._scalars = function.__name__, scalars
        self._signature = inspect.signature(function, follow_wrapped=False)
        if unknown := [name for name in scalars if name not in self._signature.parameters]:
            raise ValueError(f"rowwise: scalars names {unknown[0]!r}, which is no parameter of {self._name}")
        self._bindings: dict[tuple[Any, ...], _Binding] = {}

    def with_axis(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the keywords for the plain function, where another row function calls this one."""
        keywords = {name: each for name, each in keywords.items() if name != "axis"}
        is_wanted = (
            "axis" in self._signature.parameters
            and "axis" not in self._signature.bind_partial(*args).arguments
        )
        return keywords | {"axis": -1} if is_wanted else keywords

    def arguments(
        self, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Form, list[Any], list[int]]:
        """Returns a call's form, its arguments in order, and the positions of those that are arrays."""
        key = len(args), *keywords
        form, sources = self._bindings.get(key) or self._bindings.setdefault(
            key, self._bind(len(args), keywords)
        )
        flat = (*args, *keywords.values()) if keywords else args
        given, positions = list[Any](), list[int]()
        for source in sources:
            each = flat[source] if type(source) is _Given else source
            if type(each) is not float and not (is_tensor(each) and each.is_cuda):
                each = self._classified(each)
            if not isinstance(each, int | float | np.generic | Constant):
                positions.append(len(given))
            given.append(each)
        return form, given, positions

    def sources(self, count: int, keywords: Iterable[str], positions: Sequence[int]) -> list[int] | None:
        """Returns where in the call the arguments at these `positions` stood, or None if one is a default."""
        found = [self._bindings[(count, *keywords)].sources[at] for at in positions]
        return found if all(type(each) is _Given for each in found) else None

    def _bind(self, count: int, keywords: Iterable[str]) -> _Binding:
        """Matches a call with `count` positional arguments and these `keywords`, whatever their values."""
        args, named = (
            [*map(_Given, range(count))],
            {name: _Given(at) for at, name in enumerate(keywords, count)},
        )
        try:
            if "axis" in self._signature.bind_partial(*args).arguments:
                raise TypeError("pass axis as a keyword")
            bound = self._signature.bind(
                *args, **named, **dict.fromkeys({"axis"} & {*self._signature.parameters}, Constant(-1))
            )
        except TypeError as error:
            raise TypeError(f"{self._name}{self._signature}: {error}") from None
        bound.apply_defaults()
        names = [
            name for name, own in bound.arguments.items() for _ in (own if name == self._variadic else [own])
        ]
        names[len(bound.args) :] = bound.kwargs
        # A default that is a tuple or a list is part of the code, as it would be inside the function.
        sources = [
            Constant(own) if isinstance(own, tuple | list | dict) else own
            for own in (*bound.args, *bound.kwargs.values())
        ]
        per_row = frozenset(at for at, name in enumerate(names) if name in self._scalars)
        return _Binding(Form(tuple(bound.kwargs), per_row), sources)

    @property
    def _variadic(self) -> str | None:
        return next(
            (own.name for own in self._signature.parameters.values() if own.kind is own.VAR_POSITIONAL), None
        )

    def _classified(self, argument: Any) -> Any:
        """Returns a `Constant`, a number, or else the argument itself, which is then an array."""
        if argument is None or isinstance(argument, bool | np.bool_ | str | np.dtype) or _is_code(argument):
            return Constant(bool(argument) if isinstance(argument, np.bool_) else argument)
        if isinstance(argument, int):
            if not -(2**63) <= argument < 2**63:
                raise ValueError(
                    f"{self._name}: {argument} does not fit in 64 bits: pass a float or a NumPy integer"
                )
            return operator.index(argument) + 0
        if type(argument) is np.ndarray and not argument.ndim and is_real(argument.dtype):
            return argument[()]
        if isinstance(argument, np.generic) and not is_real(argument.dtype):
            return np.asarray(argument)  # `Device` says what is wrong with it.
        return argument


def _is_code(argument: Any) -> bool:
    """Tells whether an argument is a function or a type, and not an array that happens to be callable."""
    return (
        callable(argument) and not hasattr(type(argument), "__array__") and device_library(argument) is None
    )
