"""Fresh Python processes that import this checkout."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

needs_mlir = pytest.mark.skipif(
    not importlib.util.find_spec("numba_cuda_mlir"), reason="needs numba-cuda-mlir, and so Python 3.11"
)


def run_python(*arguments, root=ROOT, **environment):
    environment = {**os.environ, **environment}
    environment["PYTHONPATH"] = os.pathsep.join([str(root), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


def output_of(*arguments, **options):
    process = run_python(*arguments, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()
