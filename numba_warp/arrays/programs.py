"""`RowFunction`, which translates a plain function for each layout, compiles it, and reports its mistakes."""

from __future__ import annotations

import contextlib
import functools
import linecache
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import backends
from ..backends.dependencies import Dependencies
from ..core.dtypes import parse_dtype
from ..core.errors import Misuse, NeedsOneBlock, TooLongToSort
from ..core.fragments import FragmentType
from ..core.targets import Target
from ..core.types import Function, Type
from ..intrinsics.fragments import Layout
from ..translator import Program, translate
from ..translator.digest import digest_of
from ..translator.formulas import UNKNOWN, of_argument
from ..translator.guards import snapshot
from ..translator.program import SourceLine
from ..translator.values import Value, computed_as
from .caching import cached
from .kernels import Kernel, compile_kernel, compiler_name
from .row_kernels import RowKernel
from .schemes import Scheme

# `reduce` and `scan` translate functions from this folder, whose lines would tell a user nothing.
_OWN_FOLDER = os.path.dirname(__file__) + os.sep

# Messages are shared with kernels, whose authors know of fragments, layouts and Numba's constants.
_REWORDINGS = {
    r"(?:\ban? )?fragment\((\w+), Layout\([^)]*\) in runs of \d+\)": r"an array of \1",
    r"^(\w+)=(?:an array of \w+|\w+|\(.*?\)) (must be a compile-time constant)": r"\1 \2",
    r"a compile-time constant: a literal.* name them first": (
        "known while compiling: use a literal, a global, or an argument that is a bool or a string"
    ),
    r"a compile-time constant": "known while compiling",
    r"^(\w+)=(an array of \w+) ": r"\1 is \2, and ",
    r": an array becomes a fragment with rows\.load": "",
    r", since a fragment cannot be changed": "",
    r"\ba fragment\b": "an array",
    r"\bfragment(s?)\b": r"array\1",
}


class Parameter(NamedTuple):
    """What a translation knows of an argument that is not a constant."""

    dtype: np.dtype[Any]
    is_row: bool = False
    #: Whether the host knows it: a row's length, or a number that all rows share.
    is_known: bool = True
    is_python: bool = False
    broadcasts: bool = False


class Constant:
    """An argument whose value is compiled into the kernel. If it cannot be hashed, its identity counts."""

    def __init__(self, value: Any) -> None:
        self.value = value
        try:
            self._key = type(value), value, repr(value) if isinstance(value, tuple) else None
            self._hash = hash(self._key)
        except TypeError:
            self._key, self._hash = (type(value), id(value), None), id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash


class Signature(NamedTuple):
    """What a translation depends on: the arguments in order, the last of which are passed by `keywords`."""

    arguments: tuple[Parameter | Constant, ...]
    keywords: tuple[str, ...]


class RowFunction:
    """A plain function of rows, with its translations for each signature, layout and target."""

    def __init__(self, function: Callable[..., Any], name: str, fastmath: bool, cache: bool) -> None:
        self.function, self.name, self.fastmath, self._cache = function, name, fastmath, cache
        self._programs: dict[tuple[Signature, Layout, Target], Program] = {}

    def program(self, signature: Signature, layout: Layout, target: Target) -> Program:
        """Returns the translated function. An unfit layout raises `NeedsOneBlock` or `TooLongToSort`."""
        key = signature, layout, target
        if (program := self._programs.get(key)) is None or not program.guards.hold():
            given = [_stand_in(position, own, layout) for position, own in enumerate(signature.arguments)]
            positional = len(given) - len(signature.keywords)
            keywords = dict(zip(signature.keywords, given[positional:], strict=True))
            with self._reported():
                program = translate(
                    self.function,
                    given[:positional],
                    keywords,
                    layout._placement,
                    _Compiler(target),
                    self.fastmath,
                )
            for own, stand_in in zip(signature.arguments, given, strict=True):
                if isinstance(own, Constant) and stand_in is not own.value:  # A default list can change.
                    program.guards.read(getattr, own, "value")
            self._programs[key] = program
        return program

    def kernel(self, program: Program, scheme: Scheme, target: Target) -> Kernel:
        """Returns the kernel for a program, and compiles it unless a cache has it."""

        def compile_now() -> Kernel:
            body = functools.partial(RowKernel, program, scheme)
            with self._reported():
                return compile_kernel(
                    self.name,
                    body,
                    scheme.layout,
                    scheme.words,
                    target,
                    program.calls_compiler,
                    scheme.seeks_fewer_registers,
                )

        compiler = compiler_name() if program.calls_compiler else ""
        code = digest_of(program.routine, _device_function_digest)
        key = f"{code} {self.name} {scheme} {target.name} {compiler}"
        return cached(key, self.function.__code__.co_filename if self._cache else None, compile_now)

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        """Turns a mistake into the compiler's `TypingError`, with one sentence and the user's line."""
        try:
            yield
        except (NeedsOneBlock, TooLongToSort):
            raise
        except Misuse as misuse:
            source, callee = vars(misuse).get("source"), vars(misuse).get("callee", self.name)
            message = f"{callee}: {_reworded(str(misuse))}"
            if source and not source.filename.startswith(_OWN_FOLDER):
                message += f"\n{quoted(source)}"
            raise backends.backend(compiler_name()).TypingError(message, highlighting=False) from None


def _reworded(message: str) -> str:
    """Puts a message in the terms of someone who writes NumPy."""
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    return message


def quoted(source: SourceLine) -> str:
    """Shows a line as a traceback does. A function from the REPL has no text to show."""
    text = linecache.getline(source.filename, source.line).strip()
    return f'  File "{source.filename}", line {source.line}, in {source.function}' + f"\n    {text}" * bool(
        text
    )


def _stand_in(position: int, argument: Parameter | Constant, layout: Layout) -> Any:
    if isinstance(argument, Constant):
        return snapshot(argument.value)
    dtype: Any = parse_dtype(computed_as(argument.dtype))
    kind = FragmentType(layout._placement, dtype) if argument.is_row else dtype
    formula = of_argument(position) if argument.is_known else UNKNOWN
    return Value(kind, formula, argument.is_python, argument.broadcasts)


def _device_function_digest(function: Any) -> str:
    backend = backends.backend(compiler_name())
    return Dependencies(lambda: function, backend.overloads_of).digest()  # type: ignore[arg-type]


class _Compiler:
    """Asks Numba for the type that a device function returns."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def result_type(self, function: Function, arguments: Sequence[Type]) -> Type | None:
        backend = backends.backend(compiler_name())
        try:
            with backend.without_gpu(self._target):
                return backend.frontend.result_type(function, arguments)  # type: ignore[attr-defined]
        except backend.TypingError as error:
            lines = re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()
            cause = next(line for line in lines if line.strip() and not line.startswith("Failed in"))
            raise Misuse(f"the device function {function} does not compile: {cause.strip()}") from None
