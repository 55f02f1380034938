"""`python -m numba_warp`. `make wheel` and `make wheel-mlir` run it from each kind of installation."""

import numpy as np
import pytest

from numba_warp import demo
from numba_warp.__main__ import main
from numba_warp.backends import backend

from .harness.processes import needs_mlir, output_of, run_python

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

DEMO = "import runpy; runpy.run_module('numba_warp', run_name='__main__')"
COMPILERS = "print(*(name for name in ('numba', 'numba_cuda_mlir') if name in sys.modules))"


@pytest.mark.parametrize(
    ("flags", "package"),
    [([], "numba"), pytest.param(["--compiler", "mlir"], "numba_cuda_mlir", marks=needs_mlir)],
    ids=["default", "mlir"],
)
def test_it_runs_on_the_compiler_asked_for(flags, package):
    output = output_of("-c", f"import atexit, sys; atexit.register(lambda: {COMPILERS}); {DEMO}", *flags)
    *lines, imported = output.splitlines()
    assert lines[0].endswith("of 1000 match NumPy.")
    assert [line.split()[:3] for line in lines[3:5]] == [["sm_75", "0", "10"], ["sm_80", "2", "0"]]
    assert f"cuda is {package}.cuda" in output and "rows.store(out[r], e / e.sum())" in output
    assert "The softmax of 256 rows of 1000 matches NumPy" in output
    assert flags or lines[-1] == "zscore(x, axis=0) of 1000 columns matches NumPy."
    assert imported == package


@pytest.mark.parametrize("factor", [1.0001, np.nan])
def test_one_wrong_element_of_the_softmax_fails_it(monkeypatch, capsys, factor):
    def nearly_softmax(cuda, x):
        out = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
        out[-1, -1] *= factor
        return out

    monkeypatch.setattr(demo, "show_statistics", lambda cuda, x: True)
    monkeypatch.setattr(demo, "show_rowwise", lambda: True)
    monkeypatch.setattr(demo, "softmax", nearly_softmax)
    assert main([]) == 1
    assert "DOES NOT MATCH NumPy" in capsys.readouterr().out


def test_a_wrong_result_of_rowwise_fails_it(monkeypatch, capsys):
    monkeypatch.setattr(demo, "show_kernels", lambda cuda: True)
    monkeypatch.setattr(demo.nw, "rowwise", lambda function: lambda x, axis: x)
    assert main([]) == 1
    assert "DOES NOT MATCH NumPy" in capsys.readouterr().out


def test_it_goes_on_past_a_target_that_the_toolkit_lacks(monkeypatch, capsys):
    compiler = backend("numba_cuda")
    monkeypatch.setattr(compiler, "toolkit_targets", ((7, 5), (8, 0), (9, 0)))
    assert demo.show_statistics(compiler.cuda, np.ones((demo.ROWS, 32), np.float32))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if "needs a newer CUDA" in line] == ["sm_100a", "sm_120"]


def test_it_names_a_compiler_that_is_not_installed():
    script = f"import sys; sys.modules['numba_cuda_mlir'] = None; {DEMO}"
    process = run_python("-c", script, "--compiler", "mlir")
    assert process.returncode == 1
    assert process.stderr == 'numba-cuda-mlir is not installed: run pip install "numba_warp[cu13,mlir]".\n'
