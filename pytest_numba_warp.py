"""Adds `pytest --emulate-gpu`. Every pytest run imports this file, so it is kept outside the package.

The settings reach the emulator through environment variables, which child processes inherit.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path

import pytest

_ALLOWED_RACES, _LOGS = "NUMBA_WARP_ALLOW_RACES", "NUMBA_WARP_FINDINGS_LOGS"
_PATTERN = re.compile(r"[^:]+(:[1-9]\d*)?")
_LOG = pytest.StashKey[Path]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("numba_warp")
    group.addoption("--emulate-gpu", action="store_true", help="run Numba CUDA code on an emulated GPU")
    group.addoption("--emulate-target", metavar="TARGET", help="the GPU to emulate (default: sm_90)")
    group.addoption(
        "--emulate-warn",
        action="store_true",
        help="let tests pass despite the emulator's findings, and list those at the end",
    )
    parser.addini(
        "emulate_allow_races", "where the emulator accepts races, each as path or path:line", type="args"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Installs the emulator before any conftest is loaded, since a conftest may already use the GPU."""
    options, environment = early_config.known_args_namespace, pytest.MonkeyPatch()
    early_config.add_cleanup(environment.undo)
    if patterns := early_config.getini("emulate_allow_races"):
        environment.setenv(_ALLOWED_RACES, "\n".join(_checked(each, early_config) for each in patterns))
    if not options.emulate_gpu:
        if options.emulate_target or options.emulate_warn:
            option = "--emulate-target" if options.emulate_target else "--emulate-warn"
            raise pytest.UsageError(f"{option} needs --emulate-gpu")
        return
    if options.emulate_warn:
        folder = tempfile.TemporaryDirectory(prefix="numba_warp-")
        early_config.add_cleanup(folder.cleanup)
        early_config.stash[_LOG] = log = Path(folder.name, "findings.jsonl")
        log.touch()
        # A worker of pytest-xdist keeps the log of the process that started it.
        environment.setenv(_LOGS, str(log), prepend=os.pathsep)
    import numba_warp

    try:
        numba_warp.install_emulator(options.emulate_target or "sm_90", strict=not options.emulate_warn)
    except (RuntimeError, ValueError) as error:
        raise pytest.UsageError(f"--emulate-gpu: {error}") from None


def _checked(pattern: str, config: pytest.Config) -> str:
    if not _PATTERN.fullmatch(pattern):
        raise pytest.UsageError(
            f"emulate_allow_races: {pattern!r} must be a path, or a path and one line number such as "
            "package/kernels.py:12"
        )
    return str(config.rootpath / pattern) if pattern.startswith(("./", "../")) else pattern


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if _LOG not in config.stash:
        return
    distinct: dict[str, dict[str, str]] = {}
    for entry in map(json.loads, config.stash[_LOG].read_text(encoding="utf-8").splitlines()):
        distinct.setdefault(entry["key"], entry)
    terminalreporter.section(f"findings of the emulated GPU: {len(distinct)}", yellow=bool(distinct))
    for entry in distinct.values():
        terminalreporter.line(entry["text"])
        if test := entry["test"].rpartition(" (")[0]:
            terminalreporter.line(f"  first seen in {test}")
        terminalreporter.line("")
