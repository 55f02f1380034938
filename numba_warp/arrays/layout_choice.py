"""Finds the layout that has room for a call of a row function, or says which limit the call exceeds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..algorithms.fragments.sort import MAX_SORTED
from ..core.errors import NeedsOneBlock, TooLongToSort
from ..core.targets import CLUSTERS_FROM, Target
from ..core.tuning import MAX_SIZE
from ..intrinsics.fragments import Layout
from ..translator import Program
from ..translator.formulas import UNKNOWN, Evaluation
from . import tuning
from .batches import Batch
from .kernels import compiler_name
from .programs import RowFunction, Signature, quoted


class LayoutChoice:
    def __init__(self, function: RowFunction, signature: Signature, batch: Batch, target: Target) -> None:
        self._function, self._signature, self._batch, self._target = function, signature, batch, target

    def choose(self, known: Mapping[int, Any], has_rows: bool) -> tuple[Layout, Program]:
        """Returns a layout with room for every array that the function makes, and the program for it.

        `known` has the lengths of the rows and the values of the numbers. If the function is sure to raise an
        exception for those, that is raised here.
        """
        layout, program = self._translated(self._batch.longest, "rows of")
        evaluate, bound = Evaluation(known), Evaluation(known, bounds=True)
        for check in program.checks if has_rows else ():
            if (is_failure := evaluate(check.is_failure)) is not UNKNOWN and is_failure:
                error = check.error(*map(evaluate, check.details))
                error.__notes__ = [quoted(check.source)]
                raise error
        lengths = (bound(own.length) for own in program.growths if evaluate(own.is_made) is not False)
        size = max((int(own) for own in lengths if own is not UNKNOWN), default=0)
        return self._translated(size, "an array inside it with") if size > layout.size else (layout, program)

    def _translated(self, size: int, subject: str) -> tuple[Layout, Program]:
        target, rows = self._target, self._batch.rows
        dtype = max(rows, key=lambda own: own.view.size).view.dtype if rows else np.dtype(np.float32)

        def attempt(has_clusters: bool, most: int, reason: str) -> tuple[Layout, Program]:
            if size > most:
                raise self._too_long(subject, size, most, reason)
            layout = tuning.first_layout(size, dtype, has_clusters)
            return layout, self._function.program(self._signature, layout, target)

        has_clusters = target.number >= CLUSTERS_FROM
        try:
            if size > tuning.MOST_MOVED:  # A small cluster shows which limit applies.
                self._function.program(self._signature, Layout(MAX_SORTED, blocks=2), target)
            layout, program = attempt(
                has_clusters, MAX_SIZE if has_clusters else tuning.MOST_IN_BLOCK, f"on {target.name}"
            )
            if program.calls_compiler and compiler_name() == "mlir" and layout.blocks > 1:
                return attempt(False, tuning.MOST_IN_BLOCK, "with a device function under numba-cuda-mlir")
            return layout, program
        except (NeedsOneBlock, TooLongToSort):
            try:
                self._function.program(self._signature, Layout(2 * MAX_SORTED), target)
            except TooLongToSort:
                raise self._too_long(subject, size, MAX_SORTED, "for a function that sorts") from None
            return attempt(False, tuning.MOST_MOVED, "for a function that moves elements")

    def allows_cluster(self, program: Program) -> bool:
        target = self._target
        if target.number < CLUSTERS_FROM or (program.calls_compiler and compiler_name() == "mlir"):
            return False
        try:
            self._function.program(self._signature, Layout(MAX_SORTED, blocks=2), target)
        except (NeedsOneBlock, TooLongToSort):
            return False
        return True

    def _too_long(self, subject: str, size: int, most: int, reason: str) -> ValueError:
        return ValueError(
            f"{self._function.name} has {subject} {size} elements, and the limit {reason} is {most}: "
            "nw.reduce and nw.scan take any length"
        )
