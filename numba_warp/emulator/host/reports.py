"""Tells the caller what went wrong in a launch, and on which lines of Python."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import warnings
from collections.abc import Callable
from typing import Any

from ... import linker
from ...backends import backend_of
from ...toolchain import Image
from ..faults import Fault, KernelFault, KernelWarning, Race
from .runner import Outcome, Runner

# With `--emulate-warn`, pytest_numba_warp.py names the files here in which it collects the findings.
_LOGS = "NUMBA_WARP_FINDINGS_LOGS"


def image_with_lines(kernel: Any, types: tuple[Any, ...], runner: Runner) -> Image:
    """Compiles the runner's kernel again with line information. Only its PTX is needed, not another cubin."""
    lowered = backend_of(kernel).lower_kernel(kernel, types, runner.target, True)
    objects = linker.optimise_together(lowered.objects, runner.target, True)
    return Image(runner.compiled, linker.ptx_modules(objects), lowered)


def conclude(
    outcome: Outcome,
    kernel_name: str,
    build_with_lines: Callable[[], Image] | None,
    rerun: Callable[[Runner], Outcome],
    stacklevel: int,
) -> None:
    """Issues a warning for each finding. If there is a fault, undoes the launch and raises it."""
    if outcome.fault:
        outcome.memory.undo()
    elif not (outcome.findings or outcome.memory.findings.undecided):
        return
    outcome.runner.lines.find(build_with_lines)
    if outcome.runner.lines.other_build and outcome.memory.can_undo:
        # The second launch only supplies line numbers. The caller keeps the results of the first.
        with outcome.memory.as_before():
            traced = rerun(outcome.runner.twin)
            traced.memory.undo()
        findings, fault = _with_traced_lines(outcome, traced)
    else:
        findings, fault = _with_races_judged(outcome)
    if fault and not outcome.fault:
        outcome.memory.undo()
    for finding in findings:
        _warn(finding.describe(KernelWarning(), kernel_name), kernel_name, stacklevel + 1)
    if fault:
        raise fault.describe(KernelFault(), kernel_name)


def _with_races_judged(outcome: Outcome) -> tuple[list[Fault], Fault | None]:
    """Returns the launch's findings and fault, counting each undecided race that is not accepted."""
    findings, fault = outcome.memory.findings, outcome.fault
    for (site, other), race in findings.undecided.items():
        if not outcome.runner.lines.is_accepted(site, other):
            if findings.strict or race.is_fatal:
                fault = race  # It came before any fault that stopped the launch.
                break
            findings.keep(race)
    return list(findings.found.values()), fault


def _with_traced_lines(outcome: Outcome, traced: Outcome) -> tuple[list[Fault], Fault | None]:
    """Returns the findings and the fault, taken from the launch with lines unless that lost one."""
    if traced.memory.findings.has_accepted_a_race:
        if not (traced.fault or any(isinstance(finding, Race) for finding in traced.findings)):
            outcome.runner.lines.accept(outcome.memory.findings.undecided)
        # Only the launch with lines can tell which of the races remain.
        return max(traced.findings, outcome.findings, key=len), traced.fault or outcome.fault
    findings, fault = _with_races_judged(outcome)
    return max(traced.findings, findings, key=len), fault and (traced.fault or fault)


def _warn(warning: KernelWarning, kernel_name: str, stacklevel: int) -> None:
    logs = os.environ.get(_LOGS)
    if not logs:
        warnings.warn(warning, stacklevel=stacklevel + 1)
        return
    # A finding is known by its lines, or else by its words, since its threads vary with the input.
    problem, _, places = str(warning).partition("\n")
    key = kernel_name + (places if warning.line else re.sub(r"\d+", "", problem))
    for path in logs.split(os.pathsep):
        if key not in (keys := _logged_keys(path)):
            keys.add(key)
            entry = {"key": key, "text": str(warning), "test": os.environ.get("PYTEST_CURRENT_TEST", "")}
            # A child process may outlive the run, which removes its log.
            with contextlib.suppress(FileNotFoundError), open(path, "a", encoding="utf-8") as log:
                log.write(json.dumps(entry) + "\n")
    # The option promises that a finding fails no test, even in a project that turns warnings into errors.
    with contextlib.suppress(KernelWarning):
        warnings.warn(warning, stacklevel=stacklevel + 1)


@functools.cache
def _logged_keys(path: str) -> set[str]:
    return set()
