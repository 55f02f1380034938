"""Each way to get an emulated GPU. It lasts as long as its process, so every test starts one."""

import re
from pathlib import Path

import pytest

import numba_warp as nw
from numba_warp.__main__ import main

from ...harness.compiler import IS_MLIR, cuda, module
from ...harness.processes import output_of, run_python

pytestmark = pytest.mark.host

HERE = Path(__file__).parent
PYTEST = "-m", "pytest", "-q", "--noconftest", "-p", "pytest_numba_warp", "-p", "no:cacheprovider"
PARENT = """
import os, subprocess, sys
child = f"import hidden; from {sys.argv[1]} import cuda; print(cuda.get_current_device().compute_capability)"
print(__name__, sys.argv[2:], "numpy" in sys.modules, flush=True)
subprocess.run([sys.executable, "-c", child], check=True)
sys.exit(7)
"""
AUTO_BEFORE_AND_AFTER = """
import numpy as np, numba_warp as nw
from numba import cuda
def count(x): x[0] += 1
def launch(x): nw.auto(count)[1, 1](x); print(x[0]); return x
x = launch(np.zeros(1))
nw.install_emulator()
launch(cuda.to_device(x))
"""


def test_a_projects_own_tests_pass():
    files = [HERE / "project_either.py", *[HERE / "project_numba_cuda.py"] * (not IS_MLIR)]
    report = output_of(*PYTEST, "--emulate-gpu", "--emulate-target", "sm_86", *files)
    assert re.search(r"^\d\d passed(, \d+ warnings?)? in", report.splitlines()[-1]), report


def test_run_gives_it_to_a_program_and_its_children(tmp_path, monkeypatch):
    (tmp_path / "parent.py").write_text(PARENT)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['hidden'] = sys")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    compiler = "numba_cuda_mlir" if IS_MLIR else "numba"
    program = ["-m", "parent"] if IS_MLIR else [tmp_path / "parent.py"]
    process = run_python("-m", "numba_warp", "run", "--target", "sm_80", *program, compiler, "--target", "x")
    assert (process.returncode, process.stdout) == (7, "__main__ ['--target', 'x'] False\n(8, 0)\n"), process


@pytest.mark.default_compiler
def test_auto_takes_device_arrays_once_there_is_a_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert output_of("-c", AUTO_BEFORE_AND_AFTER).split() == ["1.0", "2.0"]


@pytest.mark.default_compiler
def test_pytest_without_the_option_imports_nothing(tmp_path):
    test = tmp_path / "test_it.py"
    test.write_text("import sys\ndef test(): assert not {'numba_warp', 'numba', 'numpy'} & {*sys.modules}")
    assert "1 passed" in output_of(*PYTEST, test)
    assert "needs --emulate-gpu" in run_python(*PYTEST, "--emulate-target=sm_80", test).stderr


@pytest.mark.default_compiler
def test_bad_use_is_refused_before_anything_changes(monkeypatch, capsys):
    with pytest.raises(ValueError, match="target='sm_12' must be one of"):
        nw.install_emulator("sm_12")
    with pytest.raises(TypeError, match="strict='yes'"):
        nw.install_emulator(strict="yes")
    for arguments, words in (["run"], "give a script"), (["run", "--target", "x", "a.py"], "target='x'"):
        with pytest.raises(SystemExit):
            main(arguments)
        assert words in capsys.readouterr().err
    driver = module("cudadrv.driver").driver
    monkeypatch.setattr(driver, "is_initialized", True)
    monkeypatch.setattr(driver, "initialization_error", None)
    with pytest.raises(RuntimeError, match="the real driver is in use"):
        nw.install_emulator()
    monkeypatch.setattr(cuda.config, "ENABLE_CUDASIM", 1)
    with pytest.raises(RuntimeError, match="unset NUMBA_ENABLE_CUDASIM"):
        nw.install_emulator()
