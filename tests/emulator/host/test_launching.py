"""`emulate` and `auto` as launchers: configurations, options, output and bad input."""

import io
import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import numba_warp as nw
from numba_warp import toolchain
from numba_warp.backends import backend_of
from numba_warp.emulator.host import launch, runner
from numba_warp.emulator.host.lines import KernelLines

from ...harness.compiler import IS_MLIR, cuda, mlir_limit

pytestmark = pytest.mark.host


@cuda.jit
def fill(x, value):
    x[cuda.grid(1)] = value


def test_compiles_once_for_each_signature_and_target(monkeypatch):
    built, build = [], toolchain.build
    monkeypatch.setattr(
        toolchain, "build", lambda *args, **options: built.append(args) or build(*args, **options)
    )

    def kernel(x):
        x[0] += 1

    for _ in range(2):
        for dtype, target in [("f4", "sm_90"), ("f4", (9, 0)), ("f8", "sm_90"), ("f4", "sm_75")]:
            nw.emulate(kernel, target)[1, 1](np.zeros(1, dtype))
    assert len(built) == 3


@pytest.mark.parametrize("launcher", [nw.emulate, nw.auto])
@pytest.mark.parametrize("kernel", [fill, fill.py_func], ids=["kernel", "function"])
def test_launchers_pickle(launcher, kernel, monkeypatch):
    monkeypatch.setattr(launch, "_has_gpu", lambda cuda: False)
    original, x = launcher(kernel), np.zeros(4)
    original[1, 4](x, 1.0)
    pickle.loads(pickle.dumps(original))[2, 2](x, 2.0)
    assert set(x) == {2}
    pickle.loads(pickle.dumps(original[1, 4]))(x, 3.0)
    assert set(x) == {3}


def test_a_pickle_keeps_strict_and_seed():
    copy = pickle.loads(pickle.dumps(nw.emulate(fill, strict=True, seed=7)))
    assert (copy.strict, copy.seed) == (True, 7)


def racy(x):
    x[0] += cuda.threadIdx.x
    cuda.atomic.add(x, 1, 1)
    x[x[2]] = 5


def test_reports_come_without_lines_if_the_kernel_cannot_be_compiled_with_them(monkeypatch):
    backend = type(backend_of(cuda.jit(racy)))

    def lower(self, kernel, types, target, lines, lower=backend.lower_kernel):
        if lines:
            raise IndentationError
        return lower(self, kernel, types, target, lines)

    monkeypatch.setattr(backend, "lower_kernel", lower)
    with (
        pytest.warns(nw.KernelWarning, match="race"),
        pytest.raises(nw.KernelFault, match="outside") as caught,
    ):
        nw.emulate(cuda.jit(racy))[1, 2](np.array([0, 0, 9]))
    assert caught.value.line is None


def test_a_warning_has_its_line_and_one_result_if_line_information_changes_the_code(monkeypatch):
    monkeypatch.setattr(KernelLines, "copy_from", lambda lines, program: False)
    x = np.array([0, 0, 3, 0])
    with pytest.warns(nw.KernelWarning, match=r"x\[0\] \+= cuda") as caught:
        nw.emulate(cuda.jit(racy))[1, 2](x)
    assert (x[1:].tolist(), caught[0].filename) == ([2, 3, 5], __file__)


def test_an_assertion_beside_a_collective_is_raised():
    @cuda.jit(debug=True, opt=False)
    def kernel(x):
        t = cuda.threadIdx.x
        if x[t] < 0:
            raise AssertionError("negative")
        x[t] = nw.block_reduce(x[t])

    with pytest.raises(AssertionError, match="raised in the kernel" if IS_MLIR else "negative"):
        nw.emulate(kernel)[1, 64](np.arange(-1, 63))


def test_auto_says_once_that_it_emulates(monkeypatch, capsys):
    monkeypatch.setattr(launch, "_has_gpu", lambda cuda: False)
    launch.announce_emulator.cache_clear()
    for _ in range(2):
        nw.auto(fill)[1, 4](np.zeros(4), 1.0)
    assert capsys.readouterr().err.count("emulator") == 1


@pytest.mark.parametrize(
    ("config", "error", "message"),
    [
        (4, ValueError, r"\[grid, block\]"),
        ((0, 32), ValueError, "grid=0"),
        ((1, 1025), ValueError, "block=1025"),
        ((1, (32, 33)), ValueError, "1056 threads"),
        ((1, (1, 1, 65)), ValueError, "block="),
        (((1, 65536), 1), ValueError, "grid="),
        ((2.0, 32), TypeError, "grid=2.0"),
        ((1, (1, 1, 1, 1)), TypeError, "1 to 3"),
        ((1, 1, 0, -1), ValueError, "dynamic_shared_bytes=-1"),
        ((1, 1, 0, 2**18), ValueError, "232448"),
    ],
)
def test_bad_configuration(config, error, message):
    with pytest.raises(error, match=message):
        nw.emulate(fill)[config](np.zeros(4), 1.0)


@pytest.mark.parametrize(("target", "kilobytes"), [("sm_75", 64), ("sm_86", 99), ("sm_90", 227)])
def test_a_block_can_have_all_of_its_targets_shared_memory(target, kilobytes):
    """The limits are those of the CUDA programming guide's table of compute capabilities."""

    def reverse(x):
        static, dynamic = cuda.shared.array(256, np.int32), cuda.shared.array(0, np.int32)
        t = cuda.threadIdx.x
        static[t] = t
        for i in range(t, x.size, 256):
            dynamic[i] = x[i]
        cuda.syncthreads()
        for i in range(static[255 - t], x.size, 256):
            x[i] = dynamic[x.size - 1 - i]

    x = np.arange((kilobytes - 1) * 256, dtype=np.int32)
    emulated = nw.emulate(reverse, target, strict=True)
    emulated[1, 256, 0, x.nbytes](x)
    np.testing.assert_array_equal(x, np.arange(x.size)[::-1])
    with pytest.raises(ValueError, match=f"exceeds the {x.nbytes} bytes that a block on {target} can have"):
        emulated[1, 256, 0, x.nbytes + 1](x)


def test_bad_calls():
    with pytest.raises(ValueError, match="launch configuration"):
        nw.emulate(fill)(np.zeros(4), 1.0)
    with pytest.raises(TypeError, match=r"fill\(x, value\) was launched with 1 arg"):
        nw.emulate(fill)[1, 1](np.zeros(4))
    with pytest.raises(TypeError, match="plain function"):
        nw.emulate("fill")
    with pytest.raises(ValueError, match="sm_60"):
        nw.emulate(fill, "sm_60")
    with pytest.raises(ValueError, match="max_steps=0"):
        nw.emulate(fill, max_steps=0)
    assert nw.emulate(fill, max_steps=np.int64(9)) == nw.emulate(fill, max_steps=9)
    with pytest.raises(ValueError, match="seed=-1"):
        nw.emulate(fill, seed=-1)
    with pytest.raises(TypeError, match="strict='no'"):
        nw.emulate(fill, strict="no")
    with pytest.raises(TypeError, match=r"value=.* cannot take"):
        nw.emulate(lambda value: None)[1, 1](None)
    with pytest.raises(ValueError, match="launch_bounds of 64"):
        nw.emulate(cuda.jit(fill.py_func, launch_bounds=64))[1, 65](np.zeros(65), 1.0)


def test_a_block_that_needs_more_registers_than_a_gpu_has_is_refused():
    def kernel(x):
        nw.store(x, 96 * cuda.threadIdx.x, nw.shfl_xor_sync(-1, nw.load(x, 96 * cuda.threadIdx.x, 96), 1))

    x = np.arange(1024 * 96, dtype=np.int32)
    with pytest.raises(ValueError, match=r"uses \d+ registers a thread.* pass launch_bounds=1024"):
        nw.emulate(kernel)[1, 1024](x)
    nw.emulate(cuda.jit(kernel, launch_bounds=1024))[1, 1024](x)
    assert x[:192:96].tolist() == [96, 0]


@mlir_limit("prints each item by itself, so that threads' lines interleave")
def test_print(capsys):
    def kernel(x):
        i = cuda.grid(1)
        print("100% of", i, x[i], i == 1, np.uint64(2**63 + i))

    nw.emulate(kernel)[1, 2](np.array([-1.5, 2], np.float32))
    assert capsys.readouterr().out.splitlines() == [
        f"100% of 0 -1.500000 False {2**63}",
        f"100% of 1 2.000000 True {2**63 + 1}",
    ]


def test_print_before_a_fault_shows_once(capsys):
    def kernel(x):
        print("reached")
        x[x.size] = 1

    with pytest.raises(nw.KernelFault):
        nw.emulate(kernel)[1, 1](np.zeros(1))
    assert capsys.readouterr().out == "reached\n"


@mlir_limit("keeps neither the message nor the thread of an exception")
def test_debug_raises_the_kernels_own_exceptions():
    @cuda.jit(debug=True, opt=False)
    def kernel(x):
        i = cuda.grid(1)
        if x[i] < 0:
            raise ValueError("negative")
        if x[i] >= 100:
            raise AssertionError
        x[i] = 12 // x[i]

    for bad, error, message in [
        (-1, ValueError, "negative"),
        (100, AssertionError, ""),
        (0, ZeroDivisionError, ""),
    ]:
        x = np.array([3, 3, 3, 3, 3, bad])
        with pytest.raises(error, match=rf"tid=\[0, 0, 2\] ctaid=\[0, 0, 1\].*{message}"):
            nw.emulate(kernel)[2, 3](x)
        assert x[0] == 3
    nw.emulate(kernel)[1, 1](x)
    assert x[0] == 4


@mlir_limit("ignores fastmath below sm_100")
def test_fastmath_is_honoured():
    def halve(x):
        x[0] *= np.float32(0.5)

    exact, fast = np.full((2, 1), 2.0**-126, np.float32)
    nw.emulate(halve)[1, 1](exact)
    nw.emulate(cuda.jit(halve, fastmath=True, lto=False))[1, 1](fast)
    assert (exact[0], fast[0]) == (2.0**-127, 0)


def test_unwritten_shared_memory_is_not_zero():
    def kernel(x):
        cells = cuda.shared.array(2, np.int32)
        cells[x[0]] = 1
        x[0] = cells[x[1]]

    x = np.array([0, 1])
    nw.emulate(kernel)[1, 1](x)
    assert x[0] not in (0, 1)


def test_memory_does_not_grow_with_the_grid():
    def count(total):
        cuda.atomic.add(total, cuda.laneid, 1)

    def peak(blocks):
        total = np.zeros(32, np.int64)
        tracemalloc.start()
        nw.emulate(count)[blocks, 256](total)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert total.sum() == blocks * 256
        return most

    nw.emulate(count)[1, 1](np.zeros(32, np.int64))
    assert peak(2048) < 1.5 * peak(256)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(runner, "_PROGRESS_AFTER_SECONDS", 0)
    nw.emulate(fill)[7, 4](np.zeros(28), 1.0)
    assert ("/7" in stream.getvalue()) == terminal


@pytest.mark.default_compiler
def test_numbas_simulator_is_refused_in_one_sentence():
    script = """
import numba_warp as nw
for call in (nw.emulate, nw.auto, lambda kernel: nw.compile_for(kernel, ())):
    try:
        call(lambda: None)
    except RuntimeError as error:
        print(error)
"""
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    lines = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).splitlines()
    assert [line.split()[0] for line in lines] == ["emulate", "auto", "compile_for"]
    assert all(line.endswith("unset NUMBA_ENABLE_CUDASIM.") for line in lines)
