"""The compiler may load more bytes than a kernel asked for. Only those that it uses can fault."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ..faulting import fault_of
from ..inline_ptx import ptx_function

pytestmark = pytest.mark.host


@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_100a"])
@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 3), (np.int16, 7), (np.int8, 3)])
@pytest.mark.parametrize("spare", [0, 1], ids=["past the end", "written meanwhile"])
def test_the_dead_part_of_a_widened_load(dtype, count, spare, target):
    length = count + spare

    def kernel(x, out):
        cells, t = cuda.shared.array(length, dtype, alignment=16), cuda.threadIdx.x
        if t < count:
            cells[t] = x[t]
        cuda.syncthreads()
        if count <= t < length:
            cells[t] = 1
        total = 0
        for i in range(count):
            total += cells[i]
        out[t] = total

    x, out = np.arange(1, count + 1, dtype=dtype), np.zeros(64)
    nw.emulate(kernel, target)[1, 64](x, out)
    assert set(out) == {x.sum()}


def loader(load, kept):
    """Loads from the start of `x`, and stores one register in `out`."""
    access = ptx_function(f"{{ .reg .b32 a, b, c, d; {load}, [%0]; st.b32 [%1], {kept}; }}", arguments=2)

    def kernel(x, out):
        access(x.ctypes.data, out.ctypes.data)  # fault

    return kernel


def test_a_used_word_and_the_alignment_are_still_checked():
    x, out, wide = np.arange(8, dtype=np.int32), np.zeros(1, np.int32), "ld.v4.b32 {a, b, c, d}"
    nw.emulate(loader(wide, "c"))[1, 1](x[:3], out)
    assert out[0] == 2
    fault_of(loader(wide, "d"), (1, 1), x[:3], out, match="reads outside")
    fault_of(loader(wide, "c"), (1, 1), x[1:], out, match="misaligned")


@pytest.mark.parametrize("mask", [0x0F, 0xF0])
def test_a_pragma_that_omits_a_register_in_use(mask):
    pragma = rf".pragma \"used_bytes_mask {mask}\""
    kernel = loader(f"{pragma}; ld.v2.b32 {{a, b}}, [%0]; add.s32 c, a, b; ld.b8 d", "c")
    x, out = np.array([3, 40], np.int32), np.zeros(1, np.int32)
    nw.emulate(kernel)[1, 1](x, out)
    assert out[0] == 43


def test_a_word_that_is_partly_used():
    kernel = loader(r".pragma \"used_bytes_mask 7\"; ld.b32 a", "a")
    x, out = np.array([1, 2, 3, 4], np.uint8), np.zeros(1, np.int32)
    nw.emulate(kernel)[1, 1](x[:3], out)
    assert out[0] & 0xFFFFFF == 0x030201
    fault_of(kernel, (1, 1), x[:2], out, match="reads outside")


@pytest.mark.parametrize(
    ("taken", "needed", "value"),
    [
        ("and.b32 b, a, 0xFF00", 2, 0x0200),
        ("bfe.u32 b, a, 12, 8", 3, 0x30),
        ("prmt.b32 b, a, 0, 0x4442", 3, 3),
        ("shr.u32 c, a, 4; cvt.u32.u8 b, c", 2, 0x20),
        ("shr.s32 b, a, 8", 4, 0x040302),
        ("cvt.s32.s16 b, a", 2, 0x0201),
    ],
)
def test_the_bytes_that_are_taken_from_a_word(taken, needed, value):
    kernel = loader(f"ld.b32 a, [%0]; {taken}; ld.b8 d", "b")
    x, out = np.array([1, 2, 3, 4], np.uint8), np.zeros(1, np.int32)
    nw.emulate(kernel)[1, 1](x[:needed], out)
    assert out[0] == value
    fault_of(kernel, (1, 1), x[: needed - 1], out, match="reads outside")
