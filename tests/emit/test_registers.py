"""The emitter's arithmetic on 16-bit floats."""

import operator

import numpy as np
import pytest

from numba_warp.core.scalars import BOOL
from numba_warp.core.types import TupleType
from numba_warp.intrinsics.device_call import Lowering, defines, device_function

from ..harness.kernels import Kernel
from ..harness.samples import WARPS, samples
from ..oracle.values import HALVES, convert

ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, lambda a, b: a + 2)
RELATIONS = (operator.lt, operator.ge)


@device_function
def every_operation(left, right):
    """Each operation's result."""


@defines(every_operation)
def _every_operation(call):
    def build(e):
        (a,), (b,) = call.left.scalars(e), call.right.scalars(e)
        tests = a.eq(b), a.is_nan(), a.is_infinite(), a.is_zero_or_nan()
        return (*(operation(a, b) for operation in ARITHMETIC + RELATIONS), *tests)

    return Lowering(TupleType((call.left.type,) * len(ARITHMETIC) + (BOOL,) * 6), build)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_arithmetic_and_comparisons_of_halves(device, target):
    kernel = Kernel(WARPS)
    kernel.names["every_operation"] = every_operation
    for dtype in HALVES:
        left, right = samples(dtype), samples(dtype, seed=1)
        left[0, 0], right[0, 0] = 1, 2
        with np.errstate(all="ignore"):
            a, b = convert(left, "f8"), convert(right, "f8")
            numbers = [convert(operation(a, b), dtype) for operation in ARITHMETIC]
        flags = [*(relation(a, b) for relation in RELATIONS), a == b, np.isnan(a), np.isinf(a), ~(abs(a) > 0)]
        kernel.expect(f"every_operation({kernel.text(left)}, {kernel.text(right)})", (*numbers, *flags))
    kernel.check(device, target)
