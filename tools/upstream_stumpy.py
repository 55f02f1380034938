"""Runs stumpy's GPU tests, from its source distribution, on the emulated GPU.

Other arguments go to pytest. This file is also a plugin, which fails the run if a test is skipped.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import pytest

from . import ROOT

VERSION = "1.14.1"
#: Every thread stores the same border value in element 0, after thread 0 has stored something else there.
KNOWN_RACES = "stumpy/gpu_stump.py:174", "stumpy/gpu_aamp.py:172"
#: The files that have tests of the GPU among others. Those tests have "gpu" in their names.
MIXED_FILES = "test_core.py", "test_non_normalized_decorator.py", "test_precision.py"
#: The share that `make upstream-quick` runs, which has both kernels.
QUICK_TESTS = "test_gpu_stump.py::test_gpu_stump_A_B_join", "test_gpu_aamp.py::test_gpu_aamp_A_B_join"
# The tests write to arrays that pandas 3 makes read-only.
_NEEDS = "pandas>=2.2,<3", "scipy", "pytz", "tzdata", "python-dateutil", "six"


def _pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def _fetch(folder: Path) -> tuple[Path, Path]:
    """Returns stumpy's source and a folder of the packages that its tests need, fetching them once."""
    source, packages, done = folder / f"stumpy-{VERSION}", folder / "packages", folder / "fetched"
    if not done.exists():
        _pip("download", "--no-deps", "--no-binary", "stumpy", "--dest", folder, f"stumpy=={VERSION}")
        shutil.unpack_archive(folder / f"stumpy-{VERSION}.tar.gz", folder)
        # Without their dependencies, so that no other NumPy hides the one that Numba was installed with.
        _pip("install", "--no-deps", "--upgrade", "--target", packages, *_NEEDS)
        done.touch()
    return source, packages


def pytest_sessionfinish(session: pytest.Session) -> None:
    """stumpy skips its tests if it finds no GPU, and that must not count as passing."""
    reporter: Any = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--quick", action="store_true", help="only the fixed share that CI runs")
    parser.add_argument("--folder", type=Path, default=ROOT / "build", help="where to keep the downloads")
    options, others = parser.parse_known_args()
    source, packages = _fetch(options.folder.resolve() / f"stumpy-{VERSION}-{sysconfig.get_python_version()}")
    tests = source / "tests"
    files = [*sorted(path.name for path in tests.glob("test_gpu_*.py")), *MIXED_FILES]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, map(str, [packages, ROOT, os.getenv("PYTHONPATH", "")]))),
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--disable-warnings",
        "-p",
        "no:cacheprovider",
        "-k",
        "gpu",
    ]
    command += ["-p", "pytest_numba_warp", "-p", "tools.upstream_stumpy", "--emulate-gpu"]
    command += ["-o", f"emulate_allow_races={' '.join(KNOWN_RACES)}"]
    command += [f"tests/{name}" for name in (QUICK_TESTS if options.quick else files)]
    return subprocess.call([*command, *others], cwd=source, env=environment)


if __name__ == "__main__":
    sys.exit(main())
