"""Strings with run-time values in them. A kernel has no text, so they serve only as exceptions' messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core.errors import Misuse
from .operands import to_python
from .values import Message, is_constant, members, walk

_UNKNOWN = "..."


def shown(thing: Any) -> Any:
    """Returns what an exception gets for one of its arguments."""
    if isinstance(thing, Message):
        return thing.text
    return to_python(thing) if is_constant(thing) else _UNKNOWN


def joined(parts: Sequence[Any], separator: str = "") -> str | Message:
    text = separator.join(str(shown(part)) for part in parts)
    return text if is_constant(tuple(parts)) else Message(text)


def from_call(function: Any, args: Sequence[Any]) -> Message | None:
    """Returns the result of a function that makes a string from run-time values, and None for any other."""
    if function in (str, repr, ascii, format):
        return Message(str(shown(args[0])) if args else _UNKNOWN)
    if not isinstance(owner := getattr(function, "__self__", None), str):
        return None
    if function.__name__ == "join":
        return Message(shown(joined(members(args[0]) or args, owner)))
    return Message(owner) if function.__name__ == "format" else None


def refuse_messages(operands: Any) -> None:
    if any(isinstance(each, Message) for each in walk(operands)):
        raise Misuse("a string with a run-time value in it can only be the message of an exception")
