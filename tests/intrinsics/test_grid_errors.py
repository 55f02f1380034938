"""Misuse of the grid's calls is refused before a launch, or stops the kernel, and the message says why."""

import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import TypingError, cuda, types
from ..harness.kernels import define

pytestmark = pytest.mark.host
NAMES = {"rows": nw.Layout(8, threads=4), "ragged": nw.Layout(12), "cluster": nw.Layout(256, blocks=2)}
ARGUMENTS = {
    "x": types.float32[::1],
    "work": types.uint64[::1],
    "signed": types.int64[::1],
    "square": types.uint64[:, ::1],
    "frozen": types.Array(types.uint64, 1, "C", readonly=True),
}
REFUSED = {
    "x[0], signed": "work.*uint64",
    "x[0], square": "work.*1-D",
    "x[0], frozen": "work.*(read-only|writable)",
    "x[0], 0": "work.*array",
    "x, work": "value",
    "x[0], work, 'xor'": "xor.*float32",
    "ragged.load(x), work": "power of two",
    "cluster.load(x), work": "one block",
    "rows.load(x), work, valid=x[0] > 0": "valid.*fragment",
    "x[0], work, valid=rows.load(x) > 0": "valid",
}


@pytest.mark.parametrize("function", ["grid_reduce", "grid_scan"])
@pytest.mark.parametrize(("arguments", "message"), REFUSED.items(), ids=list(REFUSED))
def test_refused(function, arguments, message):
    kernel = define(f"def kernel({', '.join(ARGUMENTS)}):\n    nw.{function}({arguments})", **NAMES)
    with pytest.raises(TypingError, match=f"{function}: .*{message}"):
        nw.compile_for(cuda.jit(kernel), tuple(ARGUMENTS.values()), target="sm_100a")


@pytest.mark.parametrize("function", ["grid_reduce", "grid_scan"])
def test_a_workspace_that_is_too_small_stops_before_it_is_written(function):
    launch = nw.emulate(cuda.jit(define(f"def kernel(work):\n    nw.{function}(1.0, work)")))[40, 32]
    launch(nw.grid_workspace(40, words=2))
    for work in (nw.grid_workspace(39, words=2), nw.grid_workspace(40, words=1), np.zeros(0, "u8")):
        with pytest.raises(nw.KernelFault, match=f"too small for {function}"):
            launch(work)
        assert not work.any()


def test_a_reduction_refuses_the_workspace_of_a_scan():
    scan, reduce = (
        nw.emulate(cuda.jit(define(f"def kernel(work):\n    nw.{function}(1.0, work)")))[3, 32]
        for function in ("grid_scan", "grid_reduce")
    )
    work = nw.grid_workspace(3)
    scan(work)
    with pytest.raises(nw.KernelFault, match="each call needs its own"):
        reduce(work)


@pytest.mark.parametrize(
    "options",
    [{"blocks": 0}, {"blocks": 2**24 + 1}, {"blocks": 2.0}, {"words": 0}, {"words": 10**6}, {"words": "4"}],
    ids=str,
)
def test_a_bad_size_of_workspace(options):
    with pytest.raises((TypeError, ValueError), match=f"grid_workspace.*{next(iter(options))}"):
        nw.grid_workspace(**{"blocks": 8, **options})
