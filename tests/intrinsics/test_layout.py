"""A layout on the host."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import types
from ..harness.processes import output_of

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]


@pytest.mark.parametrize("dtype", [None, bool, "f2", ml_dtypes.bfloat16, types.float32, np.float64], ids=str)
def test_a_default_layout_holds_its_row(dtype):
    for size in (*range(1, 300), *(2**k + d for k in range(9, 17) for d in (-1, 0, 1)), 131072, 262144):
        rows = nw.Layout(size, dtype=dtype)
        assert rows.size == size <= 128 * rows.threads * rows.blocks
        assert rows.threads in (1, 2, 4, 8, 16, *range(32, 1025, 32))
        assert pickle.loads(pickle.dumps(rows)) == rows
        assert rows.blocks == 1 or size > 32768


def test_a_default_layout_has_only_the_warps_that_its_row_needs():
    assert [nw.Layout(size).threads for size in (2049, 5120, 8192, 12288)] == [96, 160, 256, 384]


@pytest.mark.parametrize(("threads", "block"), [(1, 128), (8, 128), (32, 128), (96, 96), (1024, 1024)])
def test_launch(threads, block):
    rows, per_block = nw.Layout(np.int64(100), threads=threads), block // threads
    assert (rows.size, rows.threads, rows.blocks, rows.per_block) == (100, threads, 1, per_block)
    counts = 0, 1, per_block, per_block + 1, np.int32(5 * per_block)
    assert [rows.launch(count) for count in counts] == [(grid, block) for grid in (1, 1, 1, 2, 5)]


def test_layouts_made_alike_are_one_value():
    rows = nw.Layout(100, threads=8, dtype="f2")
    alike = nw.Layout(100, threads=8, dtype=np.float16), pickle.loads(pickle.dumps(rows)), copy.deepcopy(rows)
    assert {rows, *alike} == {rows}
    assert rows not in (nw.Layout(101, threads=8, dtype="f2"), nw.Layout(100, threads=4, dtype="f2"), 100)
    assert "100" in repr(rows)


@pytest.mark.parametrize("name", ["size", "threads", "blocks", "per_block", "other"])
def test_a_layout_is_immutable(name):
    rows = nw.Layout(100)
    with pytest.raises(AttributeError):
        setattr(rows, name, 4)
    with pytest.raises(AttributeError):
        delattr(rows, name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size"),
        ({"size": 262145}, "size"),
        ({"size": 8.0}, "size"),
        ({"size": True}, "size"),
        ({"threads": 0}, "threads"),
        ({"threads": 48}, "power of two"),
        ({"threads": 2048}, "1024"),
        ({"threads": "32"}, "threads"),
        ({"size": 129, "threads": 1}, "128"),
        ({"blocks": 3}, "blocks"),
        ({"blocks": 16}, "blocks"),
        ({"blocks": 2, "threads": 32}, "whole block"),
        ({"size": 262144, "blocks": 1}, "128"),
        ({"size": 65536, "blocks": 2, "threads": 128}, "128"),
        ({"dtype": "no type"}, "dtype"),
    ],
    ids=str,
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=f"Layout.*{message}"):
        nw.Layout(**{"size": 64, **options})


@pytest.mark.parametrize("count", [-1, 2.5])
def test_a_bad_count(count):
    with pytest.raises((TypeError, ValueError), match=r"launch.*count"):
        nw.Layout(64).launch(count)


def test_a_device_call_on_the_host_says_to_use_a_kernel():
    with pytest.raises((TypeError, RuntimeError), match=r"load.*kernel"):
        nw.Layout(64).load(np.zeros(4))


CACHED = """
import sys, numpy as np, numba_warp as nw
from numba import cuda

def make(rows):
    @cuda.jit(cache=True)
    def kernel(x):
        rows.store(x, rows.load(x).cumsum())
    return kernel

rows, x = nw.Layout(100, threads=int(sys.argv[1])), np.ones(100, "f4")
kernel = make(rows)
kernel[rows.launch(1)](x)
print(sum(kernel.stats.cache_hits.values()), x[-1])
"""


@pytest.mark.gpu
def test_a_second_process_hits_the_cache_and_another_layout_does_not(tmp_path):
    script = tmp_path / "cached.py"
    script.write_text(CACHED)
    assert [output_of(script, threads) for threads in ("64", "64", "128")] == [
        "0 100.0",
        "1 100.0",
        "0 100.0",
    ]
