"""pytest's `--emulate-warn` and `emulate_allow_races`, in a project that has two races."""

import pytest

from ...harness.processes import run_python
from .test_option import COMPILER, PYTEST

pytestmark = pytest.mark.host

KERNELS = f"""
from {COMPILER} import cuda
@cuda.jit
def first(x):
    x[0] = cuda.threadIdx.x
@cuda.jit
def second(x):
    x[1] = cuda.threadIdx.x
"""
TESTS = """
import subprocess, sys
import numpy as np, pytest
import kernels
@pytest.mark.parametrize("threads", [2, 64])
def test_first(threads): kernels.first[1, threads](np.zeros(2))
def test_second_in_a_child():
    program = "import kernels, numpy; kernels.second[1, 2](numpy.zeros(2))"
    subprocess.run([sys.executable, "-c", program], check=True)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "test_it.py").write_text(TESTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")

    def run(settings, *options):
        (tmp_path / "pytest.ini").write_text(f"[pytest]\n{settings}")
        return run_python(*PYTEST, *options, tmp_path)

    return run


def test_patterns_accept_races_in_the_run_and_its_children(run):
    settings = "emulate_allow_races =\n  kernels.py:4\n  ./kernels.py:8"
    report = run(settings, "--emulate-gpu").stdout
    assert "2 failed, 1 passed" in report and "add kernels.py:5 to emulate_allow_races" in report, report


@pytest.mark.parametrize(
    ("action", "options"), [("error::RuntimeWarning", []), ("ignore", ["-n", "1"])], ids=["error", "ignore"]
)
def test_warn_lists_each_finding_once_whatever_the_filters_say(run, action, options):
    process = run(f"filterwarnings = {action}", "--emulate-gpu", "--emulate-warn", *options)
    summary = process.stdout.partition("findings of the emulated GPU: 2")[2]
    assert process.returncode == 0 and "3 passed" in summary, process.stdout
    assert [summary.count(f"\n{name}: block") for name in ("first", "second")] == [1, 1]
    assert "test_it.py::test_first[2]" in summary


@pytest.mark.default_compiler
def test_bad_settings_are_refused(run):
    assert "--emulate-warn needs --emulate-gpu" in run("", "--emulate-warn").stderr
    assert "'kernels.py:4-8' must be a path, or" in run("emulate_allow_races = kernels.py:4-8").stderr
