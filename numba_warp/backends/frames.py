"""What the compilers keep only on their own stack."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def owner(frame: FrameType | None) -> str:
    """The class whose method runs in `frame`, by name."""
    is_method = frame is not None and frame.f_code.co_varnames[:1] == ("self",)
    return type(frame.f_locals.get("self")).__name__ if frame and is_method else ""


def call_location() -> Any:
    """The source line that is being typed or lowered."""
    workers = (frame for frame in frames() if owner(frame).endswith(("Constraint", "Propagate", "Lower")))
    return next((frame.f_locals["self"].loc for frame in workers), None)
