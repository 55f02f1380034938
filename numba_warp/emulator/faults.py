"""What the emulator raises, and how a fault is traced to a thread and a Python line."""

from __future__ import annotations

import linecache
import os
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from .acceptance import COMMENT, allows_races
from .geometry import Batch, Dim3
from .ptx.program import Instruction, SourceLine

#: An instruction, then the calls that led to it, innermost first.
Site = tuple[Instruction, ...]

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARY_FOLDERS = (_PACKAGE + os.sep, os.path.join("", "numba", "cuda", ""))
_NUMBAS_TESTS = os.path.join("", "numba", "cuda", "tests", "")
_CPP_SUFFIXES = (".cu", ".cuh", ".h", ".hpp")
_MOST_WARNINGS = 10


class KernelFault(RuntimeError):
    """The kernel did something that hangs a GPU, stops it or gives garbage.

    Attributes:
        block: `blockIdx` of the thread at fault, as `(x, y, z)`.
        thread: Its `threadIdx`.
        filename: The Python file that it was running, or None if the compiler kept no record.
        line: The line in that file.
    """

    block: Dim3
    thread: Dim3
    filename: str | None
    line: int | None


class KernelWarning(RuntimeWarning):
    """The kernel did something whose result a GPU leaves undefined. With `strict=True` it is a `KernelFault`.

    It has the attributes of a `KernelFault`.
    """

    block: Dim3
    thread: Dim3
    filename: str | None
    line: int | None


_Report = TypeVar("_Report", KernelFault, KernelWarning)


class Related(NamedTuple):
    """A second place that explains a fault, such as the other half of a race."""

    label: str
    site: Site


class Fault(Exception):
    """A fault inside the emulator. Outer layers add its site and its thread's indices as it propagates."""

    def __init__(self, thread: int, problem: str, related: Related | None = None, site: Site = ()) -> None:
        super().__init__(problem)
        #: The thread's slot in its batch.
        self.thread = int(thread)
        self.problem, self.related, self.site = problem, related, site
        self.block_index: Dim3 = (0, 0, 0)
        self.thread_index: Dim3 = (0, 0, 0)

    def locate(self, batch: Batch) -> None:
        self.block_index, self.thread_index = batch.block_index(self.thread), batch.thread_index(self.thread)

    def describe(self, error: _Report, kernel: str) -> _Report:
        lines = _user_lines(self.site)
        text = [f"{kernel}: block {self.block_index}, thread {self.thread_index} {self.problem}"]
        text += [_quote("called from" if depth else "at", line) for depth, line in enumerate(lines)]
        if self.related:
            text += [_quote(self.related.label, line) for line in _user_lines(self.related.site)[:1]]
        error.args = ("\n".join(text + self._closing_lines()),)
        error.block, error.thread = self.block_index, self.thread_index
        error.filename, error.line = lines[0][:2] if lines else (None, None)
        return error

    def _closing_lines(self) -> list[str]:
        return []


class Race(Fault):
    """Two accesses that nothing orders. The user can accept it, and its report says how."""

    #: Whether it stops a launch that is not strict, as a race on shared memory does.
    is_fatal = False

    def _closing_lines(self) -> list[str]:
        places = _user_lines(self.site) + _user_lines(self.related.site if self.related else ())
        if not places:
            return []
        pattern = f"{os.path.basename(places[0].filename)}:{places[0].line}"
        return [
            f"  If the race is harmless, end either line with `{COMMENT}`, or add {pattern} to "
            "emulate_allow_races in pytest's settings."
        ]


class Findings:
    """Keeps one finding for each site. In strict mode the first is raised instead."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.found: dict[Site, Fault] = {}
        #: Says whether a race between two sites is accepted, or gives None if their lines are not known.
        self.is_accepted: Callable[[Site, Site], bool | None] = lambda site, other: False
        #: The races for which it gave None. The launch runs on, and they are judged when it ends.
        self.undecided: dict[tuple[Site, Site], Race] = {}
        self.has_accepted_a_race = False

    def add(self, fault: Fault, batch: Batch) -> None:
        if self.strict:
            raise fault
        fault.locate(batch)
        self.keep(fault)

    def keep(self, fault: Fault) -> None:
        if len(self.found) < _MOST_WARNINGS:
            self.found.setdefault(fault.site, fault)

    def add_race(self, site: Site, other: Site, describe: Callable[[], Race], batch: Batch) -> None:
        if (site, other) in self.undecided:
            return
        if is_accepted := self.is_accepted(site, other):
            self.has_accepted_a_race = True
            return
        race = describe()
        if is_accepted is None:
            race.locate(batch)
            self.undecided[site, other] = race
        elif race.is_fatal:
            raise race
        else:
            self.add(race, batch)


def is_accepted(site: Site, other: Site) -> bool:
    """Returns whether either access of a race, or a call that led to it, is on a line that allows races."""
    return any(map(allows_races, _user_lines(site) + _user_lines(other)))


def _user_lines(site: Site) -> list[SourceLine]:
    lines = (line for each in site for line in each.lines or (each.original or each).lines)
    return list(dict.fromkeys(line for line in lines if line.line and _is_users(line.filename)))


def _is_users(filename: str) -> bool:
    is_library = any(folder in filename for folder in _LIBRARY_FOLDERS) and _NUMBAS_TESTS not in filename
    return not is_library and not filename.endswith(_CPP_SUFFIXES)


def _quote(label: str, place: SourceLine) -> str:
    source = linecache.getline(place.filename, place.line).strip()
    if not place.is_exact:
        label = label.removesuffix("at").rstrip() + " near"
    return f'  {label.strip()} "{place.filename}", line {place.line}' + (f"\n    {source}" if source else "")
