"""Slices, masks and indices give what they give in NumPy, in every kind of layout."""

import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import cuda
from ..harness.numpy_rows import DTYPES, check, lengths_of, rows_of
from ..harness.samples import seeded

#: The size, the threads and the hint. From 8000 on, most pass through shared memory in several turns.
LAYOUTS = [
    (1, 1, "f4"),
    (100, 4, "f4"),
    (300, 64, "f4"),
    (13, 1, "f4"),
    (5, 16, "f4"),
    (256, 32, "u1"),
    (64, 64, "f4"),
    (1000, 128, "f8"),
    (2048, 128, "i1"),
    (8000, 256, "f4"),
    (128, 1, "f4"),
    (32768, 1024, "f4"),
    (380, 96, "f4"),
    (5120, 160, "f4"),
    (22000, 704, "f4"),
]
MOVES = ["v[1:]", "v[3:-1]", "v[::-1]", "v[a:b:step]", "v[w > 0]", "v[i]", "np.roll(v, a)", "np.diff(v)"]


def inputs(size, dtype, lengths=None):
    lengths, rng = lengths or lengths_of(size), seeded("moves", size)
    return {
        "v": rows_of(dtype, lengths),
        "w": rows_of("i1", lengths, seed=1),
        "i": [rng.integers(-n, n, rng.integers(size + 1)) if n else np.zeros(0, "i8") for n in lengths],
        "a": [*rng.integers(-size - 2, size + 3, len(lengths))],
        "b": [*rng.integers(-size - 2, size + 3, len(lengths))],
        "step": [*rng.choice([1, -1, 2, -3, size, 2**40, -(2**40)], len(lengths))],
    }


@pytest.mark.parametrize(("size", "threads", "hint"), LAYOUTS)
def test_every_layout(device, size, threads, hint):
    lengths = [size, size, size // 3, 1, size - 1] if size > 4096 else None
    check(device, nw.Layout(size, threads=threads, dtype=hint), MOVES, **inputs(size, "f4", lengths))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type(device, dtype):
    check(device, nw.Layout(200, threads=64), MOVES, **inputs(200, dtype))


@pytest.mark.parametrize(("size", "threads"), [(64, 4), (32, 1), (512, 32), (512, 64), (128, 128), (384, 96)])
def test_constant_shifts(device, size, threads):
    texts = [f"v[{start}:]" for start in (1, 2, 4, 5, 16, 19, 130, size, -3)]
    check(device, nw.Layout(size, threads=threads), texts, v=rows_of("i8", lengths_of(size)))


@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_100a"])
def test_slices_with_bounds_left_out(device, target):
    texts = ["v[a:]", "v[:b:step]", "v[a::step]", "v[::step]", "v[a::-1]", "v[:b:-2]", "v[::2]", "v[:]"]
    check(device, nw.Layout(20, threads=4), texts, target=target, **inputs(20, "i4", lengths_of(20) * 4))


def test_functions_that_pick(device):
    texts = [
        "np.flip(v)",
        "np.roll(v, 2)",
        "np.roll(v, -1000003, axis=0)",
        "np.roll(v, step)",
        "np.take(v, i)",
        "np.take(v, i * 7, mode='wrap')",
        "v.take(i * 7, mode='clip')",
        "np.take((1.5, 2, 3), w % 3)",
        "v[i.astype(np.int8)]",
        "v[np.abs(i + 1).astype(np.uint64)[: len(v) - 1] // 2]",
        "np.flatnonzero(v)",
        "v[np.argsort(w, kind='stable')]",
        "np.flatnonzero(w > 0)[::-1][1:]",
    ]
    check(device, nw.Layout(24, threads=4), texts, **inputs(24, "f4"))


def test_one_move_straight_after_another(device):
    check(device, nw.Layout(100, threads=64), ["v[::-1][w > 0][::2]"], **inputs(100, "i4"))


def test_a_mask_is_false_in_the_padding(device):
    check(device, nw.Layout(40, threads=4), ["v[w >= 0]"], **inputs(40, "i4"))


def test_padding_after_a_mask_is_harmless(device):
    """These branch on every item, and the strict emulator refuses a branch on unwritten shared memory."""
    texts = ["x = w[w > 0]; v[x % len(v)]", "x = w[w > 0] % 3; x ** x", "np.sort(v[w > 0])"]
    check(device, nw.Layout(100, threads=8), texts, **inputs(100, "f4"))


@pytest.mark.host
class TestSharedMemory:
    @staticmethod
    def used(layout, function):
        of_row = cuda.jit(function, device=True)

        @cuda.jit
        def kernel(x):
            result = of_row(layout.load(x))
            layout.store(x[: len(result)], result)

        return nw.compile_for(kernel, "float32[::1],").shared_bytes

    def test_a_small_shift_takes_none_in_a_warp_and_a_slot_for_each_warp_in_a_block(self):
        assert self.used(nw.Layout(1024, threads=32), lambda v: v[100:]) == 0
        assert self.used(nw.Layout(4096, threads=128), lambda v: v[1:]) == 4 * 4
        assert self.used(nw.Layout(4096, threads=128), lambda v: v[:-1]) == 0

    def test_moves_share_that_of_the_sorts(self):
        rows = nw.Layout(256, threads=32)
        assert self.used(rows, lambda v: np.sort(v)[::-1][v > 0]) == self.used(rows, lambda v: np.sort(v)) > 0
