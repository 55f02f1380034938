"""Sorts and medians of rows, against the oracle."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.kernels import TARGETS
from ...harness.rows import RowKernel
from ...harness.samples import pick, seeded
from ...oracle.values import BOOL, INTEGERS

#: Size, threads and hint. The last two pass their words through shared memory in turns.
LAYOUTS = [(1, 1, None), (7, 1, "f8"), (3, 8, None), (100, 16, "u1"), (300, 64, None), (5, 256, None)]
LAYOUTS += [(4096, None, None), (120, 2, None), (16384, 1024, None)]
LAYOUTS += [(96, 96, None), (750, 96, None), (601, 160, "f8"), (5120, None, None), (1700, 864, None)]


@pytest.mark.parametrize(("size", "threads", "hint"), LAYOUTS, ids=str)
def test_every_layout(device, size, threads, hint):
    kernel = RowKernel(nw.Layout(size, threads=threads, dtype=hint), count=7 if size > 500 else 35)
    kernel.given(x=kernel.samples("f4"))
    kernel.add(f"rows.sort(x, rows.arange(n), descending={size % 2 == 0})")
    if size not in (120, 16384):
        kernel.add("np.sort(x) + 0", "np.median(x + 0)")
    kernel.check(device, pick(seeded(size), TARGETS))


@pytest.mark.parametrize("dtype", (BOOL, *INTEGERS, np.dtype("f4"), np.dtype("f8")), ids=str)
def test_every_type(device, dtype):
    kernel = RowKernel(nw.Layout(13, threads=4, dtype="f8"), count=67)
    kernel.given(
        x=kernel.samples(dtype), w=kernel.flags(0), y=kernel.samples("f8", 1), z=kernel.samples("i2")
    )
    # Adding 0 hides all that a sort of keys alone may change.
    plain = " + 0" if dtype.kind == "f" else ""
    kernel.add(f"rows.sort(x, descending=True){plain}", f"np.sort(x){plain}", f"np.median(x{plain})")
    kernel.add("np.argsort(x)", "rows.sort(x, (w, y, z), descending=True)")
    if dtype.kind == "f":
        kernel.add("(1 / np.sort(x) == -np.inf).sum()")
    kernel.check(device, pick(seeded(dtype.name), TARGETS))


@pytest.mark.parametrize(
    ("size", "threads", "dtype"), [(50, 1, "i1"), (250, 4, "f8"), (4000, 64, "f4"), (6100, 96, "i2")]
)
def test_many_items_sort_in_local_memory(device, size, threads, dtype):
    """The groups loop over the rows, which must not make the stack grow."""
    kernel = RowKernel(nw.Layout(size, threads=threads), count=3 if threads > 32 else 11, blocks=2)
    kernel.given(x=kernel.samples(dtype))
    kernel.add(f"rows.sort(x, rows.arange(n), descending={threads == 4})")
    kernel.check(device)


def test_many_wide_keys_sort_in_local_memory(device):
    kernel = RowKernel(nw.Layout(200, threads=2), count=9)
    kernel.given(x=kernel.samples("i8"))
    kernel.add("np.sort(x)", "np.median(x)")
    kernel.check(device)


def test_calls_that_are_not_inlined(device, monkeypatch):
    monkeypatch.setattr("numba_warp.emit.functions._MOST_COPIED_INSTRUCTIONS", 0)
    kernel = RowKernel(nw.Layout(200, threads=64), count=7)
    kernel.given(x=kernel.samples("f4"), y=kernel.samples("f4", 1))
    kernel.add("x.sum()", "y.sum()", "rows.sort(x, y)", "rows.sort(y, x)")
    kernel.check(device)


def test_groups_may_loop_and_fastmath_changes_nothing(device):
    kernel = RowKernel(nw.Layout(40, threads=8), count=53, blocks=1, fastmath=True)
    kernel.given(x=kernel.samples("f4"))
    kernel.add("rows.sort(x, x)", "np.argsort(x)", "rows.topk(x, 3)")
    kernel.check(device)


@pytest.mark.parametrize(("size", "threads", "dtype"), [(64, 8, "u4"), (500, 128, "i8"), (384, 96, "u4")])
def test_keys_that_differ_only_in_their_last_bits(device, size, threads, dtype):
    """Falling runs of every length, too short and too long to mend by swapping neighbours."""
    kernel = RowKernel(nw.Layout(size, threads=threads), count=30)
    kernel.lengths[:] = size - np.arange(30) % 3
    run, position = np.arange(2, 32)[:, None], np.arange(size)
    x = (position // run << 8 * np.dtype(dtype).itemsize - 10 | run - position % run).astype(dtype)
    x[:, 0] = np.iinfo(dtype).max
    kernel.given(x=x)
    kernel.add("np.argsort(x)")
    kernel.check(device)
