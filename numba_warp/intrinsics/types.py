"""Numba's types as scalars, and conversions between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types

from ..compat.frontend import bfloat16
from ..core.errors import Misuse
from ..core.scalars import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, Scalar, integer
from ..emit import Reg, State, convert_all, saturate
from ..ops import concatenate, split_among

_INTEGERS = [integer(bits, signed) for bits in (8, 16, 32, 64) for signed in (True, False)]
_SCALARS: dict[Any, Scalar] = {
    types.boolean: BOOL,
    bfloat16: BFLOAT16,
    **{getattr(types, scalar.name): scalar for scalar in (*_INTEGERS, FLOAT16, FLOAT32, FLOAT64)},
}
_NUMBA_TYPES = {scalar: numba_type for numba_type, scalar in _SCALARS.items()}
_BY_NAME = {str(scalar): numba_type for numba_type, scalar in _SCALARS.items()}
_BY_NAME |= {"complex64": types.complex64, "complex128": types.complex128}


def is_tuple(numba_type: Any) -> bool:
    return isinstance(numba_type, types.BaseTuple)


def is_real(numba_type: Any) -> bool:
    return numba_type in _SCALARS


def is_number(numba_type: Any) -> bool:
    return is_real(numba_type) or isinstance(numba_type, types.Complex)


def scalar_of(numba_type: Any) -> Scalar:
    return _SCALARS[numba_type]


def type_of(scalar: Scalar) -> Any:
    return _NUMBA_TYPES[scalar]


def tuple_like(numba_type: Any, members: Sequence[Any]) -> Any:
    """A tuple of `members`, named if `numba_type` is."""
    return types.BaseTuple.from_types(list(members), getattr(numba_type, "instance_class", None))


def map_members(function: Callable[[Any], Any], numba_type: Any) -> Any:
    if not is_tuple(numba_type):
        return function(numba_type)
    return tuple_like(numba_type, [map_members(function, member) for member in numba_type])


def without_literals(numba_type: Any) -> Any:
    return map_members(types.unliteral, numba_type)


def members_of(numba_type: Any) -> list[Any]:
    """What is left when all tuples are opened."""
    return (
        [leaf for member in numba_type for leaf in members_of(member)]
        if is_tuple(numba_type)
        else [numba_type]
    )


def scalars_of(numba_type: Any) -> tuple[Scalar, ...]:
    scalars: list[Scalar] = []
    for member in map(types.unliteral, members_of(numba_type)):
        is_complex = isinstance(member, types.Complex)
        scalars += [scalar_of(member.underlying_float)] * 2 if is_complex else [scalar_of(member)]
    return tuple(scalars)


def describe(numba_type: Any) -> str:
    if is_tuple(numba_type):
        members = [describe(member) for member in numba_type]
        return f"({', '.join(members)})" if len(members) < 5 else f"({members[0]}, ... {len(members)} in all)"
    if isinstance(numba_type, types.Literal) and isinstance(numba_type.literal_value, int | str):
        return repr(numba_type.literal_value).replace("'", '"')
    if isinstance(numba_type, types.Dispatcher):
        return str(numba_type.dispatcher.py_func.__name__)
    return str(_SCALARS.get(numba_type, numba_type))


def parse_dtype(dtype: Any) -> Any:
    """The Numba type for a Numba type, or for whatever NumPy takes as a dtype."""
    if isinstance(dtype, types.Type):
        parsed = dtype
    else:
        try:
            parsed = _BY_NAME.get(dtype if dtype == "bfloat16" else np.dtype(dtype).name)
        except (TypeError, ValueError):
            parsed = None
    if dtype is None or not is_number(parsed):
        raise Misuse(f"dtype={dtype!r} must be a number type such as float32, or bool")
    return parsed


def parse_value_type(dtype: Any) -> Any:
    """Like `parse_dtype`, but a tuple describes a compound value."""
    if isinstance(dtype, tuple) or is_tuple(dtype):
        return types.BaseTuple.from_types([parse_value_type(member) for member in dtype])
    return parse_dtype(dtype)


def can_convert(source: Any, target: Any) -> bool:
    if is_tuple(source) and is_tuple(target):
        return len(source) == len(target) and all(map(can_convert, source, target))
    source = types.unliteral(source)
    return is_number(source) and is_number(target) and (is_real(source) or not is_real(target))


def convert_value(values: Sequence[Reg], source: Any, target: Any, saturating: bool = False) -> State:
    """The scalars of a `source` as those of a `target`, given `can_convert`."""
    members = split_among(values, map(scalars_of, members_of(source)))
    padded = (
        member if len(member) == len(scalars_of(wanted)) else (*member, member[0].like(0))
        for member, wanted in zip(members, members_of(target), strict=True)
    )
    scalars, dtypes = concatenate(padded), scalars_of(target)
    return convert_all(tuple(map(saturate, scalars, dtypes)) if saturating else scalars, dtypes)
