"""Stray accesses, endless loops and traps, and what every fault promises."""

import pickle

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda, float32, int32, mlir_limit
from ..faulting import fault_of
from ..inline_ptx import ptx_function

pytestmark = pytest.mark.host

TABLE = np.arange(5)


def increment(x):
    x[cuda.grid(1)] += 1  # fault


@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_100a"])
def test_fault_names_block_thread_and_line(target):
    fault = fault_of(increment, (4, 32), np.zeros(100), match="reads outside the array x", target=target)
    assert (fault.block, fault.thread, fault.filename) == ((3, 0, 0), (4, 0, 0), __file__)
    assert "x[cuda.grid(1)] += 1" in str(fault)


def test_fault_in_three_dimensions():
    def kernel(x):
        x[cuda.grid(3)] = 1  # fault

    fault = fault_of(kernel, ((2, 3, 2), (4, 2, 3)), np.zeros((8, 6, 6))[:, :, :5], match="writes outside")
    assert fault.block[2] * 3 + fault.thread[2] == 5


def test_fault_in_a_late_batch_undoes_the_earlier_ones():
    fault = fault_of(increment, (400, 256), np.arange(400 * 256 - 1.0), match="outside")
    assert (fault.block, fault.thread) == ((399, 0, 0), (255, 0, 0))


def test_fault_restores_overlapping_arguments():
    def kernel(a, b, index):
        a[cuda.grid(1)] = 1
        cuda.syncwarp()
        b[cuda.grid(1)] = 2
        a[index] = 3  # fault

    x = np.arange(48.0)
    fault_of(kernel, (1, 32), x[:32], x[:15:-1], 32, match="outside the array a")


def test_fault_survives_pickling():
    fault = fault_of(increment, (1, 2), np.zeros(1), match="outside")
    copy = pickle.loads(pickle.dumps(fault))
    assert (str(copy), copy.thread, copy.line) == (str(fault), (1, 0, 0), fault.line)


def read_at(x, index, out):
    out[0] = x[index]  # fault


@pytest.mark.parametrize(
    ("view", "index"),
    [
        (np.zeros(20)[5:10], 5),
        (np.zeros(20)[5:10], -6),
        (np.zeros(0), 0),
        (np.zeros(20)[10:2:-2], 4),
        (np.zeros((4, 8))[:, :3], (1, 3)),
        (np.zeros((4, 8))[:, :3].T, (3, 1)),
        (np.zeros(20), 2**50),
    ],
)
def test_reading_outside_a_view(view, index):
    fault_of(read_at, (1, 1), view, index, np.zeros(1), match="outside")


@pytest.mark.parametrize("space", ["shared", "dynamic", "local", "constant"])
def test_leaving_an_array_in_another_space(space):
    def shared(x):
        first, second = cuda.shared.array(5, int32), cuda.shared.array(5, int32)
        second[x[1]] = 1
        first[x[0]] = 2  # fault
        x[1] = first[x[2]] + second[x[2]]

    def dynamic(x):
        cuda.shared.array(0, int32)[x[0]] = 1  # fault

    def local(x):
        items = cuda.local.array(6, int32)
        items[x[0] + 1] = 7  # fault
        x[1] = items[x[1]]

    def constant(x):
        x[1] = cuda.const.array_like(TABLE)[x[0]]  # fault

    kernel = {"shared": shared, "dynamic": dynamic, "local": local, "constant": constant}[space]
    nw.emulate(kernel)[1, 1, 0, 20](np.array([4, 4, 4]))
    fault_of(kernel, (1, 1, 0, 20), np.array([5, 0, 0]), match=f"outside .*{space}")


@mlir_limit("reads a view of bytes at any alignment")
def test_misaligned_access():
    def kernel(raw, start):
        raw[start : start + 8].view(float32)[0] = 1  # fault

    nw.emulate(kernel)[1, 1](np.zeros(16, np.uint8), 4)
    fault_of(kernel, (1, 1), np.zeros(16, np.uint8), 2, match="misaligned")


def test_vector_access_needs_its_whole_width_aligned():
    store_four = ptx_function("st.v4.b32 [%0], {1, 2, 3, 4};", arguments=1)

    def kernel(x):
        store_four(x.ctypes.data)  # fault

    x = np.zeros(9, np.int32)
    nw.emulate(kernel)[1, 1](x[4:])
    assert x.tolist() == [0, 0, 0, 0, 1, 2, 3, 4, 0]
    fault_of(kernel, (1, 1), x[1:], match="misaligned")
    fault_of(kernel, (1, 1), x[4:7], match="outside")


@pytest.mark.parametrize("options", [{}, {"lto": False}, {"debug": True, "opt": False}])
@mlir_limit("records no line for the call of a device function")
def test_fault_in_a_device_function_gives_both_lines(options):
    @cuda.jit(device=True)
    def last(x):
        return x[x.size]  # fault

    def kernel(x):
        x[0] = last(x)

    fault = fault_of(cuda.jit(kernel, **options), (1, 1), np.zeros(3), match="outside")
    assert "called from" in str(fault)
    assert "x[0] = last(x)" in str(fault)


def test_step_limit_is_stated_and_adjustable():
    def kernel(x):
        while x[0] != 1: x[0] = 3 * x[0] + 1 if x[0] % 2 else x[0] // 2  # fmt: skip  # noqa: E701  # fault

    fault_of(kernel, (1, 1), np.array([-5]), match="step limit of 5,000 .*max_steps", max_steps=5000)
    fault_of(kernel, (1, 1), np.array([27]), match="step limit", max_steps=200)
    x = np.array([27])
    nw.emulate(kernel, max_steps=5000)[1, 1](x)
    assert x[0] == 1


def test_step_limit_counts_each_thread_alone():
    def kernel(x):
        for turn in range(32):
            if turn == cuda.laneid:
                for _ in range(x[turn]):
                    cuda.atomic.add(x, 32, 1)

    x = np.full(33, 100)
    nw.emulate(kernel, max_steps=2000)[1, 32](x)
    assert x[32] == 3300


def test_lock_that_is_never_released():
    def kernel(lock):
        while cuda.atomic.cas(lock, 0, 0, 1):  # fault
            pass

    fault = fault_of(kernel, (1, 2), np.zeros(1, np.int32), match="step limit", max_steps=1000)
    assert fault.thread == (1, 0, 0)


def test_endless_recursion():
    @cuda.jit(device=True, debug=True, opt=False)
    def depth(n):
        if n == 0:
            return 0
        return depth(n + 1) + 1  # fault

    @cuda.jit(debug=True, opt=False)
    def kernel(x):
        x[0] = depth(x[0])

    fault_of(kernel, (1, 1), np.ones(1, np.int64), match="recurses")


@pytest.mark.parametrize(
    ("text", "message"),
    [("trap;", r"with a trap\."), ("trap; // numba_warp: the reason", "trap: the reason")],
)
def test_trap(text, message):
    trap = ptx_function(text)

    def kernel(x):
        x[cuda.grid(1)] = 1
        if cuda.grid(1) == 37:
            trap()  # fault

    fault = fault_of(kernel, (2, 32), np.zeros(64), match=message)
    assert (fault.block, fault.thread) == ((1, 0, 0), (5, 0, 0))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("pmevent 1;", "pmevent"),
        ("{ .reg .b32 r; vadd.s32.s32.s32 r, 1, 2; }", "vadd.s32"),
        ("{ .reg .b32 r; mov.u32 r, %clock; }", "%clock"),
    ],
)
def test_missing_instruction_is_named(text, named):
    lacking = ptx_function(text)

    def kernel(x):
        x[0] = 1
        lacking()

    x = np.zeros(1)
    with pytest.raises(NotImplementedError, match=named):
        nw.emulate(kernel)[1, 1](x)
    assert x[0] == 0
