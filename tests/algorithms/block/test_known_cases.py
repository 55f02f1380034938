"""The known hard inputs on every block path."""

import numpy as np
import pytest

from ...harness.kernels import TARGETS, Kernel
from ...harness.known_cases import CASES, SHAPE
from ...harness.samples import first
from ...oracle.values import each

every_target = pytest.mark.parametrize("target", TARGETS)


@pytest.mark.parametrize(
    ("path", "target"),
    [*(("block_reduce", target) for target in TARGETS), ("AllReduce", "sm_90"), ("scan", "sm_90")],
)
def test_values(device, path, target):
    """The 32 operands are spread over three warps, on every third thread."""
    kernel = Kernel((SHAPE[0], 96))
    for case in CASES:
        value, answer = each(lambda leaf: leaf.repeat(3, axis=1), case.value), case.answer
        valid = np.broadcast_to(np.arange(96) % 3 == 1, kernel.shape)
        if case.valid is not None:
            valid = valid & case.valid.repeat(3, axis=1)
        if path == "AllReduce":
            call = kernel.all_reduce(value, case.op, 96, valid=valid, **case.options)
        elif path == "scan":
            call = kernel.call("block_scan", value, case.op, 96, valid=valid, total=True, **case.options)
            answer = each(lambda _: None, answer), answer
        else:
            call = kernel.call("block_reduce", value, case.op, valid=valid, **case.options)
        kernel.require(call, answer)
    kernel.check(device, target)


@every_target
def test_an_operator_that_keeps_its_left_operand(device, target):
    kernel, x = Kernel((1, 128)), np.arange(1, 129, dtype="i4")[None]
    for threads in (None, 128):
        kernel.require(kernel.call("block_reduce", x, first, threads), 1)
        kernel.require(kernel.call("block_scan", x, first, threads), 1)
    kernel.require(kernel.all_reduce(x, first, 128), 1)
    kernel.require(kernel.call("block_reduce", (x, x), (first, first)), (1, 1))
    kernel.check(device, target)


@every_target
def test_48_threads(device, target):
    kernel = Kernel((1, 48))
    for dtype, threads in [("i4", None), ("i4", 48), ("f4", None), ("f4", 48)]:
        x = np.arange(1, 49, dtype=dtype)[None]
        kernel.require(kernel.call("block_reduce", x, threads=threads), 1176)
    kernel.require(kernel.call("block_reduce", (x, x, x)), (1176,) * 3)
    kernel.check(device, target)


@every_target
def test_even_and_odd_ranks(device, target):
    kernel, answer = Kernel((1, 64)), np.tile([992, 1024], 32)
    for dtype in ("i4", "f4"):
        t = np.arange(64, dtype=dtype)[None]
        kernel.require(kernel.all_reduce(t, "sum", 64, stride=2), answer)
        kernel.require(kernel.all_reduce((t, t), "sum", 64, stride=2), (answer, answer))
    kernel.check(device, target)
