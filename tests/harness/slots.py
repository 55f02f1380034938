"""Moves whole tuples between a kernel and 16-byte slots in one statement, with no cast on the way.

Numba's front end spends milliseconds on every statement, and a plain store would hide a wrong result type.
"""

import ml_dtypes
import numpy as np

from ..oracle.values import BFLOAT16
from .compiler import IS_MLIR, TypingError, module, types

if IS_MLIR:
    from numba_cuda_mlir.extending import intrinsic

    from . import slots_mlir as lowerings
else:
    from numba.cuda.extending import intrinsic

    from . import slots_numba_cuda as lowerings

cuda_fp8 = module("_internal.cuda_fp8")

SLOT = np.dtype("c16")
FP8 = {
    np.dtype(ml_dtypes.float8_e4m3fn): cuda_fp8._type_fp8_e4m3,
    np.dtype(ml_dtypes.float8_e5m2): cuda_fp8._type_fp8_e5m2,
    np.dtype(ml_dtypes.float8_e8m0fnu): cuda_fp8._type_fp8_e8m0,
}
_SPECIAL = {BFLOAT16: types.bfloat16, np.dtype("f2"): types.float16, **FP8}


def scalar_type(dtype):
    return _SPECIAL.get(np.dtype(dtype)) or module("np.numpy_support").from_dtype(np.dtype(dtype))


def numba_type(value):
    """The type of one thread's share of nested tuples of arrays."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([numba_type(item) for item in value], type(value))
    return scalar_type(value.dtype)


def column(slots, index, dtype):
    """A view of one slot of every thread."""
    return slots[..., index : index + 1].view(dtype)[..., 0]


@intrinsic
def fetch(typingctx, slots, base, offset, kind):
    return kind.instance_type(slots, types.int64, types.int64, kind), lowerings.fetch


@intrinsic
def keep(typingctx, slots, base, offset, kind, values):
    for position, (wanted, got) in enumerate(zip(kind.instance_type, values, strict=True)):
        if wanted != got:
            raise TypingError(f"result {position} of this line is {got}, and should be {wanted}")
    return types.none(slots, types.int64, types.int64, kind, values), lowerings.keep
