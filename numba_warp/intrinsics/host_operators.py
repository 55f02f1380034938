"""Operators and value types as host code gives them, to `AllReduce` and `explain`."""

from __future__ import annotations

import inspect
from typing import Any

from numba import cuda, typeof, types

from ..core.errors import Misuse
from .operators import ALIASES, check_arity, check_name
from .types import is_tuple, parse_value_type


def parse_operator(op: Any) -> Any:
    """A name, a device function, or a tuple of those."""
    if isinstance(op, tuple) and op:
        return tuple(map(parse_operator, op))
    if isinstance(op, str):
        return check_name(op)
    if inspect.isbuiltin(op) and op in ALIASES:
        return ALIASES[op]
    function = getattr(op, "py_func", op)
    if not inspect.isfunction(function):
        raise Misuse(f'op={op!r} must be a name such as "sum", a function f(a, b), or a tuple of those')
    check_arity(function)
    return op if hasattr(op, "forall") else cuda.jit(device=True)(function)


def typed_operator(parsed: Any) -> Any:
    """What `combination` takes."""
    if isinstance(parsed, tuple):
        return tuple(map(typed_operator, parsed))
    return parsed if isinstance(parsed, str) else typeof(parsed)


def value_type_for(op: Any, dtype: Any) -> Any:
    """A lone `dtype` stands for the usual value of `op`: counts and indices are int32."""
    value = parse_value_type(dtype)
    if is_tuple(value):
        return value
    if isinstance(op, tuple):
        return types.Tuple([value_type_for(own, value) for own in op])
    fields = {
        "argmin": (value, types.int32),
        "argmax": (value, types.int32),
        "welford": (types.int32, value, value),
        "online_softmax": (value, value),
    }
    return types.Tuple(fields[op]) if op in fields else value
