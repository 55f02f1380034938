"""Checks that every block takes part in each grid call, and that no thread uses a workspace twice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..faults import Fault, Related, Site
from ..geometry import Batch
from ..ptx.program import Values

_SKIP_ADVICE = (
    "Every thread of the launch must make a grid call, with the same workspace. "
    "A thread without data passes valid=False or an empty fragment."
)
_REPEAT_ADVICE = (
    "Two grid calls cannot share a workspace, and a loop cannot repeat a call: give each call its own "
    "grid_workspace, and make it once in a launch. Only grid_reduce may be repeated, after grid.sync()."
)


@dataclass
class _Use:
    """The first grid call that used a workspace."""

    function: str
    site: Site
    #: The slot of a thread that made it.
    caller: int
    #: For each thread of the batch, whether it has called.
    has_called: Values


class GridCalls:
    """Tracks the grid calls of one batch of blocks, which must make the calls that earlier batches made."""

    def __init__(self, batch: Batch, earlier_workspaces: dict[int, tuple[str, Site]]) -> None:
        self.batch, self.earlier_workspaces = batch, earlier_workspaces
        self.uses = {
            workspace: _Use(function, site, -batch.first_thread, np.zeros(batch.size, bool))
            for workspace, (function, site) in earlier_workspaces.items()
        }
        #: The threads that have neither exited nor come to the next `grid.sync()`.
        self.may_call = batch.exists.copy()

    def note_call(self, workspace: int, function: str, threads: Values, site: Site) -> None:
        if workspace not in self.uses:
            self.uses[workspace] = _Use(function, site, threads[0], np.zeros(self.batch.size, bool))
            self.earlier_workspaces[workspace] = function, site
            if self.batch.first_block:
                raise self._skipped(-self.batch.first_thread, self.uses[workspace])
        use = self.uses[workspace]
        if (again := use.has_called[threads]).any():
            problem = f"calls {function} twice with one workspace"
            if use.function != function:
                problem = f"calls {function} with the workspace that it gave to {use.function}"
            related = Related("the first call is at", use.site)
            raise Fault(threads[again.argmax()], f"{problem}. {_REPEAT_ADVICE}", related)
        use.has_called[threads] = True
        self._require_every_block()

    def note_leaving(self, threads: Values) -> None:
        """Notes that the threads exit or start to wait in `grid.sync()`, and so can make no more calls."""
        self.may_call[threads] = False
        self._require_every_block()

    def note_grid_sync(self, alive: Values) -> None:
        self.may_call = alive.copy()
        self.uses = {key: use for key, use in self.uses.items() if use.function != "grid_reduce"}

    def _require_every_block(self) -> None:
        for use in self.uses.values():
            takes_part = (use.has_called | self.may_call).reshape(self.batch.blocks, -1).any(axis=1)
            if not takes_part.all():
                raise self._skipped(int(takes_part.argmin()) * self.batch.slots_per_block, use)

    def _skipped(self, thread: int, use: _Use) -> Fault:
        other = self.batch.block_index(use.caller)
        problem = f"skips this call of {use.function} with its whole block, but block {other} makes it."
        return Fault(thread, f"{problem} {_SKIP_ADVICE}", site=use.site)
