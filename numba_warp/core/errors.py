"""Bad use, as the checks report it to whoever called them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


class Misuse(Exception):
    """Names the argument, its value and the fix; the entry point adds the function's name."""


@contextlib.contextmanager
def reported_on_host(function: str) -> Iterator[None]:
    try:
        yield
    except Misuse as misuse:
        raise ValueError(f"{function}: {misuse}") from None
