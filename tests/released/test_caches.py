"""`cache=True` across an upgrade from 2bb7654, and under numba-cuda-mlir."""

import io
import shutil
import subprocess
import zipfile

import pytest

from ..harness.processes import ROOT, needs_mlir, output_of

# Their launches are in other processes, which choose their own compiler.
pytestmark = [pytest.mark.gpu, pytest.mark.host, pytest.mark.default_compiler]

SCRIPT = """
import sys, numpy as np, numba_warp as nw
from {package} import cuda

@cuda.jit(cache=True)
def plain(x):
    x[cuda.grid(1)] = nw.block_reduce(x[cuda.grid(1)], "sum", 64)

def make(reduce):
    @cuda.jit(cache=True)
    def closure(x):
        x[cuda.grid(1)] = nw.warp_reduce(reduce(x[cuda.grid(1)]), "max", mask=nw.FULL_MASK)
    return closure

assert nw.__file__.startswith(sys.argv[1]), nw.__file__
for kernel in plain, make(nw.AllReduce(sys.argv[2], 64, dtype=np.float32)):
    x = cuda.to_device(np.arange(64, dtype="f4"))
    kernel[1, 64](x)
    print(sum(kernel.stats.cache_hits.values()), *np.unique(x.copy_to_host()))
"""


def runner(folder, package):
    """Each run gives the cache hits and the result of the plain kernel, then those of the closure."""
    script = folder / "cached.py"
    script.write_text(SCRIPT.format(package=package))
    return lambda root=ROOT, op="sum": [*map(float, output_of(script, root, op, root=root).split())]


@pytest.fixture
def released(tmp_path):
    command = ["git", "archive", "--format=zip", "2bb7654", "numba_warp"]
    if not shutil.which("git") or (git := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode:
        pytest.skip("needs the git history, with commit 2bb7654")
    zipfile.ZipFile(io.BytesIO(git.stdout)).extractall(tmp_path / "released")
    return tmp_path / "released"


def test_the_releases_cache_is_used_or_rebuilt(tmp_path, released):
    run = runner(tmp_path, "numba")
    assert [run(released), run(released)] == [[0, 2016, 0, 2016], [1, 2016, 1, 2016]]
    assert run()[1::2] == [2016, 2016]
    assert run() == [1, 2016, 1, 2016]


@needs_mlir
def test_numba_cuda_mlir_hits_its_cache_unless_the_allreduce_changes(tmp_path):
    run = runner(tmp_path, "numba_cuda_mlir")
    assert [run(), run()] == [[0, 2016, 0, 2016], [1, 2016, 1, 2016]]
    assert run(op="max") == [1, 2016, 0, 63]
