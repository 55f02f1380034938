"""What the report of a race says, and how a user accepts the race."""

import linecache
import warnings

import numpy as np
import pytest

import numba_warp as nw
from numba_warp.emulator.host.lines import KernelLines

from ...harness.compiler import cuda, int32, mlir_limit
from ..faulting import fault_of, finding_of, quiet
from ..inline_ptx import ptx_expression

pytestmark = pytest.mark.host


@pytest.fixture(params=["same code", "other code"])
def either_build(request, monkeypatch):
    """The build with line information may have other code, and then a second launch finds the lines."""
    if request.param == "other code":
        monkeypatch.setattr(KernelLines, "copy_from", lambda lines, program: False)


def test_a_race_with_either_access_on_a_marked_line_is_not_reported(either_build):
    @cuda.jit
    def kernel(x, out, launches, is_wrong):
        t = cuda.threadIdx.x
        cuda.atomic.add(launches, 0, 1)
        x[t] = t + 1
        x[0] = -1  # numba_warp: allow-race
        out[t] = x[t ^ 1 if is_wrong and t > 1 else t]  # fault

    x, out, launches = np.zeros((3, 4))
    finding_of(kernel, (1, 4), x, out, launches, True, match="it reads an element of the array x")
    with warnings.catch_warnings():
        warnings.simplefilter("error", nw.KernelWarning)
        for strict in (True, False, True):
            nw.emulate(kernel, strict=strict)[1, 4](x, out, launches, False)
    assert (out.tolist(), launches[0]) == ([-1, 2, 3, 4], 12)
    finding_of(kernel, (1, 4), x * 0, out, launches, True, match="it reads an element of the array x")


def test_an_accepted_race_does_not_hide_another_of_the_same_access(either_build):
    @cuda.jit
    def kernel(x, out, source):
        t = cuda.threadIdx.x
        x[t] = 1  # numba_warp: allow-race
        x[2 + t] = 2
        out[t] = x[source[t]]  # fault

    quiet(kernel, (1, 2), np.zeros(4), np.zeros(2), np.array([1, 0]))
    fault = finding_of(kernel, (1, 2), np.zeros(4), np.zeros(2), np.array([1, 2]), match="x.2 . t. = 2")
    assert fault.thread == (1, 0, 0)


@mlir_limit("does not record where a device function is called")
def test_a_race_on_shared_memory_can_be_accepted_where_its_function_is_called(either_build):
    @cuda.jit(device=True)
    def elect(winner):
        winner[0] = cuda.threadIdx.x  # fault

    @cuda.jit
    def accepting(out):
        winner = cuda.shared.array(1, int32)
        elect(winner)  # numba_warp: allow-race
        cuda.syncthreads()
        out[cuda.threadIdx.x] = winner[0]

    @cuda.jit
    def refusing(out):
        winner = cuda.shared.array(1, int32)
        elect(winner)
        cuda.syncthreads()
        out[cuda.threadIdx.x] = winner[0]

    out = np.full(8, -1)
    quiet(accepting, (1, 8), out)
    assert len(set(out)) == 1 and 0 <= out[0] < 8
    fault_of(refusing, (1, 8), out, match="race on shared memory")


def test_a_mark_accepts_nothing_but_races():
    def kernel(x):
        x[cuda.threadIdx.x] = 1  # numba_warp: allow-race  # fault

    fault_of(kernel, (1, 2), np.zeros(1), match="outside the array x")


def test_the_report_gives_a_pattern_that_accepts_the_race(monkeypatch):
    @cuda.jit
    def kernel(x):
        x[0] = cuda.threadIdx.x  # fault

    def launch(pattern):
        monkeypatch.setenv("NUMBA_WARP_ALLOW_RACES", f"other.py\n{pattern}")
        quiet(kernel, (1, 2), np.zeros(1))

    fault = finding_of(kernel, (1, 2), np.zeros(1), match="`# numba_warp: allow-race`.* emulate_allow_races")
    name = "test_race_reports.py"
    assert f" {name}:{fault.line} " in str(fault)
    for pattern in f"{name}:{fault.line}", f"memory/{name}", __file__, "emulator/memory", "test_race_*.py":
        launch(pattern)
    for pattern in f"{name}:{fault.line + 1}", name[1:], f"threads/{name}", f"memory:{fault.line}":
        with pytest.raises(nw.KernelFault, match="race"):
            launch(pattern)


def test_a_load_that_was_merged_from_two_arms_is_near_their_if_and_is_accepted_in_an_arm():
    def unmarked(x, out, which):
        i = cuda.grid(1)
        x[i] = i
        if which[i] > 0:
            out[i] = x[i ^ 1] + 1
        else:
            out[i + 2] = x[i ^ 1] * 3
        out[i + 4] = 0  # numba_warp: allow-race

    def marked(x, out, which):
        i = cuda.grid(1)
        x[i] = i
        if which[i] > 0:
            out[i] = x[i ^ 1] + 1  # numba_warp: allow-race
        else:
            out[i + 2] = x[i ^ 1] * 3  # numba_warp: allow-race

    args = np.zeros(2, np.float32), np.zeros(6, np.float32), np.arange(2)
    with pytest.raises(nw.KernelFault, match="race") as caught:
        quiet(unmarked, (1, 2), *args)
    line = linecache.getline(caught.value.filename, caught.value.line)
    # A compiler that does not merge the loads gives the line of one of them.
    assert "x[i ^ 1]" in line or ("if which" in line and '  near "' in str(caught.value))
    quiet(marked, (1, 2), *args)


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("reader", [1, 32])
@mlir_limit("has no threadfence")
def test_a_value_that_is_handed_over_without_fences_gets_advice_to_fence(space, reader):
    is_shared = space == "shared"

    def kernel(data, flag, out, reader, uses_flag, fences):
        box, t = cuda.shared.array(1, np.float64) if is_shared else data, cuda.threadIdx.x
        if t == 0:
            box[0] = reader
            if fences:
                cuda.threadfence()
            if uses_flag:
                cuda.atomic.exch(flag, 0, 1)
        if t == reader:
            while uses_flag and cuda.atomic.add(flag, 0, 0) == 0:
                pass
            if fences:
                cuda.threadfence()
            out[0] = box[0]  # fault

    def race(uses_flag, match):
        args = np.zeros(1), np.zeros(1, np.int32), np.zeros(1), reader, uses_flag, False
        return str(fault_of(kernel, (1, 64), *args, match=f"race on {space}.*{match}", strict=True))

    kernel, out = cuda.jit(kernel), np.zeros(1)
    assert "cuda.sync" not in race(True, r"cuda.threadfence\(\) on both sides")
    assert "cuda.threadfence" not in race(False, "syncwarp" if reader == 1 else "syncthreads")
    quiet(kernel, (1, 64), np.zeros(1), np.zeros(1, np.int32), out, reader, True, True)
    assert out[0] == reader


@pytest.mark.default_compiler
def test_an_access_with_a_predicate_has_its_line():
    store_if_set = ptx_expression("setp.ne.u64 p, $2, 0; @p st.u64 [$1], $2;")

    def kernel(x):
        store_if_set(x.ctypes.data, cuda.threadIdx.x)  # fault

    finding_of(kernel, (1, 3), np.zeros(1, np.int64), match="race on global memory")
