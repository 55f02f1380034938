"""Which compilers a program imports, in which order, and in which versions."""

import configparser
import re

import pytest

from numba_warp.backends import versions

from ..harness.processes import ROOT, needs_mlir, output_of, run_python

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

OURS, NUMBA, MLIR = "import numba_warp as nw", "from numba import cuda", "from numba_cuda_mlir import cuda"
KERNEL = """
@cuda.jit
def kernel(x):
    x[cuda.threadIdx.x] = nw.warp_reduce(x[cuda.threadIdx.x])
"""
LAUNCH = f"""{KERNEL}
x = np.arange(32, dtype="i4")
nw.emulate(kernel)[1, 32](x)
print(*np.unique(x))
"""
IMPORTED = 'print(*(name for name in ("numba", "numba_cuda_mlir") if name in sys.modules))'


def program(*lines):
    return "-c", "\n".join(["import sys, numpy as np", *lines])


@pytest.mark.parametrize(
    ("lines", "printed"),
    [
        pytest.param([OURS, IMPORTED, NUMBA, LAUNCH], "496 numba", id="ours, numba-cuda"),
        pytest.param(
            [MLIR, OURS, LAUNCH, IMPORTED, NUMBA, LAUNCH, MLIR, LAUNCH],
            "496 numba_cuda_mlir 496 496 numba numba_cuda_mlir",
            id="mlir, ours, numba-cuda",
            marks=needs_mlir,
        ),
        pytest.param(
            [NUMBA, OURS, LAUNCH, IMPORTED, MLIR, LAUNCH],
            "496 numba 496 numba numba_cuda_mlir",
            id="numba-cuda, ours, mlir",
            marks=needs_mlir,
        ),
    ],
)
def test_any_order_works_and_imports_only_the_compilers_used(lines, printed):
    """The demo's test has ours before numba-cuda-mlir."""
    assert output_of(*program(*lines, IMPORTED)).split() == printed.split()


UNTESTED = f"""
import numba_cuda_mlir
numba_cuda_mlir.__version__ = "0.7.0"
{OURS}
{MLIR}
{KERNEL}
reduce = nw.AllReduce("sum", 32)

# The compiler asks which GPU there is, even for PTX.
from types import SimpleNamespace
from numba_cuda_mlir.numba_cuda.cudadrv import devices
devices.get_context = lambda *args: SimpleNamespace(device=SimpleNamespace(compute_capability=(9, 0)))

def with_allreduce(x):
    x[0] = reduce(x[0])

def without_us(x):
    x[0] += 1

def compile(function):
    return cuda.compile_ptx(function, "void(int32[::1])", cc=(9, 0))[0]

for attempt in (
    lambda: compile(kernel.py_func),
    lambda: compile(with_allreduce),
    lambda: nw.emulate(kernel),
    lambda: nw.compile_for(kernel, "int32[::1],"),
):
    try:
        attempt()
    except Exception as error:
        print(*str(error).split())
print(".entry" in compile(without_us))
"""


@needs_mlir
def test_an_untested_numba_cuda_mlir_is_refused_only_where_we_are_used():
    *errors, others_compile = output_of(*program(UNTESTED)).splitlines()
    message = 'not been tested with numba-cuda-mlir 0.7.0: run pip install "numba-cuda-mlir>=0.6.1,<0.7".'
    assert [message in error for error in errors] == [True] * 4, errors
    assert others_compile == "True"


@pytest.mark.parametrize(
    ("version", "is_tested"),
    [("0.6.0", False), ("0.6.1", True), ("0.6.10+local", True), ("0.7.0.dev1", False), ("1.6.1", False)],
)
def test_the_tested_range(version, is_tested):
    assert versions.is_tested_mlir(version) == is_tested


def test_every_extra_asks_for_the_tested_range():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    extras = setup["options.extras_require"]
    lowest, beyond = (".".join(map(str, bound)) for bound in versions._TESTED_MLIR)
    asked = re.findall(r"numba-cuda-mlir([^;\s]*)", "\n".join(extras.values()))
    assert extras["mlir"].split() == [f"numba-cuda-mlir>={lowest},<{beyond}"]
    assert set(asked) == {f">={lowest},<{beyond}"}


@pytest.mark.parametrize("imports", [[OURS, NUMBA], [NUMBA, OURS]], ids=["ours first", "ours last"])
def test_the_simulator_runs_kernels_without_our_calls(imports):
    kernel = "@cuda.jit\ndef fill(x): x[0] = nw.FULL_MASK\nx = np.zeros(1, 'i8'); fill[1, 1](x); print(*x)"
    assert output_of(*program(*imports, kernel), NUMBA_ENABLE_CUDASIM="1") == str(0xFFFFFFFF)


def test_numpy_2_5_is_named_once_numba_cuda_is_imported():
    process = run_python(*program("del np.row_stack", OURS, "print('imported')", NUMBA))
    assert process.stdout == "imported\n"
    assert process.stderr.strip().endswith('run pip install "numpy<2.5".')
