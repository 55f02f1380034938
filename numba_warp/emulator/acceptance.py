"""Decides whether the user has accepted races on a line, with a comment or with pytest's option."""

from __future__ import annotations

import fnmatch
import functools
import linecache
import os
import re
from collections.abc import Iterator

from .ptx.program import SourceLine

COMMENT = "# numba_warp: allow-race"
_COMMENT = re.compile(r"#\s*numba_warp:\s*allow-race(?![\w-])")
# pytest_numba_warp.py puts the patterns here, one on each line, so that child processes get them too.
_SETTING = "NUMBA_WARP_ALLOW_RACES"
_PATTERN = re.compile(r"(.*?)(?::(\d+))?")


def current_patterns() -> str:
    return os.environ.get(_SETTING, "")


def allows_races(place: SourceLine) -> bool:
    """Tells whether a line has the comment that accepts races, or matches one of pytest's patterns."""
    numbers = [place.line] if place.is_exact else list(_lines_of_statement(place))
    if any(_COMMENT.search(linecache.getline(place.filename, number)) for number in numbers):
        return True
    filename = os.path.abspath(place.filename)
    return any(
        line in (None, *numbers) and any(fnmatch.fnmatch(filename, glob) for glob in globs)
        for globs, line in _parse(current_patterns())
    )


@functools.cache
def _parse(patterns: str) -> list[tuple[list[str], int | None]]:
    """Returns each pattern's globs and line. A path names a file or a folder, or the end of such a name."""
    parsed: list[tuple[list[str], int | None]] = []
    for match in filter(None, map(_PATTERN.fullmatch, patterns.splitlines())):
        glob = os.path.join("*", os.path.normpath(match[1]))
        parsed.append(([glob], int(match[2])) if match[2] else ([glob, os.path.join(glob, "*")], None))
    return parsed


def _lines_of_statement(place: SourceLine) -> Iterator[int]:
    """Yields the numbers of a statement's line and of its body.

    The compiler may merge the accesses in two arms of an `if`, and give the result the line of the `if`.
    """
    lines = linecache.getlines(place.filename)[place.line - 1 :]
    yield place.line
    for number, text in enumerate(lines[1:], place.line + 1):
        depth = _indentation(text) - _indentation(lines[0])
        if text.strip() and depth <= 0 and not (depth == 0 and re.match(r"\s*(else|elif)\b", text)):
            return
        yield number


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())
