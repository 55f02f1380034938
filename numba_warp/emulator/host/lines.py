"""Finds the Python lines of a kernel's instructions, and from them which of its races are accepted."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable

from ...toolchain import Image
from ..acceptance import current_patterns
from ..faults import Site, is_accepted
from ..ptx.parser import parse
from ..ptx.program import Program


class KernelLines:
    """A kernel's Python lines. Finding them takes a second compilation, so it waits for a report."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.is_settled = False
        #: The build with line information, if it has different code and so its lines could not be copied.
        self.other_build: Image | None = None
        # Whether a race between two sites is accepted, for each setting of the patterns.
        self._verdicts: dict[tuple[str, Site, Site], bool] = {}

    def find(self, build_with_lines: Callable[[], Image] | None) -> None:
        if not self.is_settled and build_with_lines:
            # Compiling fails without the source text, and a report without lines is better than none.
            with contextlib.suppress(Exception):
                image = build_with_lines()
                self.other_build = None if self.copy_from(parse(image.modules)) else image
        self.is_settled = True

    def copy_from(self, with_lines: Program) -> bool:
        """Copies the lines of another build. Returns False if that build's code differs."""
        mine, theirs = self.program.instructions, with_lines.instructions
        if [instruction.opcode for instruction in mine] != [instruction.opcode for instruction in theirs]:
            return False
        for instruction, original in zip(mine, theirs, strict=True):
            instruction.lines = original.lines
        return True

    def is_accepted(
        self, site: Site, other: Site, build_with_lines: Callable[[], Image] | None = None
    ) -> bool | None:
        """Returns whether a race between two sites is accepted, or None if their lines are not known."""
        if (key := (current_patterns(), site, other)) not in self._verdicts:
            if build_with_lines:
                self.find(build_with_lines)
            if self.other_build or not self.is_settled:
                return None
            self._verdicts[key] = is_accepted(site, other)
        return self._verdicts[key]

    def accept(self, races: Iterable[tuple[Site, Site]]) -> None:
        """Remembers races that a launch of the other build has shown to be accepted."""
        self._verdicts.update({(current_patterns(), *sites): True for sites in races})
