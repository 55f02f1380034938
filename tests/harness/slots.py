"""Moves whole tuples between a kernel and 16-byte slots in one statement, with no cast on the way.

Numba's front end spends milliseconds on every statement, and a plain store would hide a wrong result type.
"""

import ml_dtypes
import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.cuda._internal import cuda_fp8
from numba.cuda.types import bfloat16
from numba.extending import intrinsic

from ..oracle.values import BFLOAT16

SLOT = np.dtype("c16")
FP8 = {
    np.dtype(ml_dtypes.float8_e4m3fn): cuda_fp8._type_fp8_e4m3,
    np.dtype(ml_dtypes.float8_e5m2): cuda_fp8._type_fp8_e5m2,
    np.dtype(ml_dtypes.float8_e8m0fnu): cuda_fp8._type_fp8_e8m0,
}
_SPECIAL = {BFLOAT16: bfloat16, np.dtype("f2"): types.float16, **FP8}


def scalar_type(dtype):
    return _SPECIAL.get(np.dtype(dtype)) or numba.from_dtype(np.dtype(dtype))


def numba_type(value):
    """The type of one thread's share of nested tuples of arrays."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([numba_type(item) for item in value], type(value))
    return scalar_type(value.dtype)


def column(slots, index, dtype):
    """A view of one slot of every thread."""
    return slots[..., index : index + 1].view(dtype)[..., 0]


def _pointers(context, builder, signature, args):
    """A function that gives a pointer to the next slot, as a pointer to the given type."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    position = builder.add(args[1], args[2])

    def next_pointer(kind):
        nonlocal position
        pointer, position = builder.gep(data, [position]), builder.add(position, position.type(1))
        return builder.bitcast(pointer, context.get_data_type(kind).as_pointer())

    return next_pointer


@intrinsic(target="cuda")
def fetch(typingctx, slots, base, offset, kind):
    def codegen(context, builder, signature, args):
        next_pointer = _pointers(context, builder, signature, args)

        def read(kind):
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [read(item) for item in kind])
            return context.unpack_value(builder, kind, next_pointer(kind))

        return read(signature.return_type)

    return kind.instance_type(slots, types.int64, types.int64, kind), codegen


@intrinsic(target="cuda")
def keep(typingctx, slots, base, offset, kind, values):
    for position, (wanted, got) in enumerate(zip(kind.instance_type, values, strict=True)):
        if wanted != got:
            raise TypingError(f"result {position} of this line is {got}, and should be {wanted}")

    def codegen(context, builder, signature, args):
        next_pointer = _pointers(context, builder, signature, args)

        def write(kind, value):
            if not isinstance(kind, types.BaseTuple):
                context.pack_value(builder, kind, value, next_pointer(kind))
                return
            for position, item in enumerate(kind):
                write(item, builder.extract_value(value, position))

        write(values, args[4])
        return context.get_dummy_value()

    return types.none(slots, types.int64, types.int64, kind, values), codegen
