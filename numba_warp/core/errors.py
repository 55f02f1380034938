"""The error that checks raise for a wrong argument, and how host code reports it."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator
from typing import Any


class Misuse(Exception):
    """Its message names the argument, its value and the fix. The entry point adds the function's name."""


class NeedsOneBlock(Misuse):
    """The call moves elements between threads, which a cluster cannot do."""


class TooLongToSort(Misuse):
    """The call sorts, and its layout is a cluster or is too large."""


@contextlib.contextmanager
def reported_on_host(function: str) -> Iterator[None]:
    try:
        yield
    except Misuse as misuse:
        raise ValueError(f"{function}: {misuse}") from None


def host_integer(function: str, name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{function}: {name}={value!r} must be an integer")
    return operator.index(value)
