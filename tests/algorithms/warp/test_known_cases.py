"""The known hard inputs on every warp path. `require` holds the oracle to the stated answer."""

import numpy as np
import pytest

from ...harness.kernels import TARGETS, Kernel
from ...harness.known_cases import CASES, SHAPE
from ...harness.samples import first

every_target = pytest.mark.parametrize("target", TARGETS)
T = np.arange(32)[None]


@every_target
@pytest.mark.parametrize("path", ["single", "batch", "mask", "segment", "scan", "scatter"])
def test_values(device, path, target):
    kernel = Kernel(SHAPE)
    layout = {"mask": {"mask": np.full(SHAPE, -1)}, "segment": {"head": np.zeros(SHAPE, bool)}}.get(path, {})
    for case in CASES:
        value, op, answer = case.value, case.op, case.answer
        options = case.options | ({} if case.valid is None else {"valid": case.valid})
        if path == "batch":
            call = kernel.call(
                "warp_reduce", (value,) * 3, (op,) * 3 if isinstance(value, tuple) else op, **options
            )
            answer = (answer,) * 3
        elif path == "scan":
            call = kernel.call("warp_scan", value, op, total=True, **options)
            answer = ((None, None) if isinstance(value, tuple) else None), answer
        elif path != "scatter":
            call = kernel.call("warp_reduce", value, op, **layout, **options)
        elif case.valid is None and not isinstance(value, tuple):
            call = kernel.call("warp_reduce_scatter", (value,) * 4, op, **options)
        else:
            continue
        kernel.require(call, answer)
    kernel.check(device, target)


@every_target
def test_a_warp_of_three_threads(device, target):
    kernel = Kernel((1, 3))
    for dtype in ("i4", "i8", "f2", "f4", "f8"):
        x = np.array([[-3, -1, -2]], dtype)
        for mask in (0b111, np.full((1, 3), 0b111)):
            kernel.require(kernel.call("warp_reduce", x, "max", mask=mask), -1)
        kernel.require(kernel.call("warp_reduce", (x, x), "max", mask=0b111), (-1, -1))
        kernel.require(kernel.call("block_reduce", x, "max"), -1)
    kernel.check(device, target)


@every_target
def test_sub_warps_and_holes_in_a_mask(device, target):
    kernel, halves, holes = Kernel((1, 32)), np.repeat([136, 392], 16), 1 | 1 << 5 | 1 << 31
    for dtype in ("i4", "f4"):
        t, ranks_from_one = T.astype(dtype), (T + 1).astype(dtype)
        kernel.require(kernel.call("warp_reduce", ranks_from_one, "sum", width=16), halves)
        kernel.require(kernel.call("warp_reduce", (ranks_from_one,) * 2, "sum", 16), (halves, halves))
        kernel.require(kernel.all_reduce(ranks_from_one, "sum", 16), halves)
        kernel.require(kernel.call("warp_reduce", t, mask=holes), 36)
        kernel.require(kernel.call("warp_reduce", (t, t), mask=np.full((1, 32), holes)), (36, 36))
        kernel.require(kernel.call("warp_scan", t, mask=holes, total=True), (None, 36))
    kernel.check(device, target)


@every_target
@pytest.mark.parametrize("block", [(8, 8), (4, 2, 8)], ids=str)
def test_lanes_of_a_block_with_several_dimensions(device, block, target):
    kernel, t = Kernel((1, 64), block), np.arange(64)[None]
    for dtype in ("i4", "f4", bool):
        kernel.require(kernel.call("warp_scan", np.ones((1, 64), dtype)), t % 32 + 1)
    kernel.require(kernel.call("warp_reduce", t + 1, first), t // 32 * 32 + 1)
    kernel.call("warp_reduce_scatter", (t, 2 * t, 3 * t))
    kernel.call("warp_topk", t, 3)
    kernel.call("warp_sort", -t)
    kernel.check(device, target)
