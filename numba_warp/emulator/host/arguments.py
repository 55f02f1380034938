"""Lays out a launch's arguments as Numba passes them to a kernel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.cuda import types

from ..memory.address_space import Memory
from ..ptx.program import Values, bits_of


def parameter_words(name: str, kind: Any, value: Any, memory: Memory) -> Iterator[Values]:
    """One 64-bit word for each PTX parameter that the argument becomes."""
    if isinstance(kind, types.BaseTuple):
        for index, (item_kind, item) in enumerate(zip(kind, value, strict=True)):
            yield from parameter_words(f"{name}[{index}]", item_kind, item, memory)
    elif isinstance(kind, types.EnumMember):
        yield from parameter_words(name, kind.dtype, value.value, memory)
    else:
        for scalar in _scalars(name, kind, value, memory):
            yield bits_of(np.atleast_1d(scalar)).astype(np.uint64)


def _scalars(name: str, kind: Any, value: Any, memory: Memory) -> list[Any]:
    if isinstance(kind, types.Array):
        if not isinstance(value, np.ndarray):
            raise TypeError(f"emulate: {name} is a {type(value).__name__}; copy it to a NumPy array first")
        address = memory.add_argument(f"the array {name}", value)
        fields = (0, 0, value.size, value.itemsize, address, *value.shape, *value.strides)
        return [np.int64(field) for field in fields]
    if isinstance(kind, types.Record):
        # A record taken from an array is a view of it, and this keeps it one.
        return [np.int64(memory.add_argument(f"the record {name}", np.asarray(value)))]
    if isinstance(kind, types.Complex):
        part = np.dtype(f"f{kind.bitwidth // 16}").type
        return [part(value.real), part(value.imag)]
    if isinstance(kind, types.NPDatetime | types.NPTimedelta):
        return [value.view(np.int64)]
    if isinstance(kind, types.CPointer):
        raise TypeError(f"emulate: {name} is a raw pointer; pass a NumPy array")
    if isinstance(kind, types.Integer | types.Float | types.Boolean):
        return [np.asarray(value).astype(kind.name)]
    raise TypeError(f"emulate: {name}={value!r} has the type {kind}, which a kernel cannot take")
