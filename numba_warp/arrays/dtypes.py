"""The dtypes that the host's calls take. Those of ml_dtypes are known by name, as that is slow to import."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

#: The floats that NumPy takes from ml_dtypes, and the integer types that have their sizes.
EXTRA_FLOATS = {"bfloat16": "int16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}
#: The dtypes that are known to be fine. `is_real` adds to it.
REAL = {*map(np.dtype, "?bBhHiIlLqQefd")}


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(importlib.import_module("ml_dtypes"), name) if name in EXTRA_FLOATS else name)


def torch_as_name(dtype: Any) -> Any:
    """Returns the name of one of torch's dtypes, such as "float32", and anything else as it is."""
    return str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else dtype


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder()


def is_real(dtype: np.dtype[Any]) -> bool:
    if dtype.name in EXTRA_FLOATS:
        REAL.add(native(dtype))
    return native(dtype) in REAL


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "biu"


def is_half(dtype: np.dtype[Any]) -> bool:
    return is_float(dtype) and dtype.itemsize == 2


def is_float8(dtype: np.dtype[Any]) -> bool:
    return is_float(dtype) and dtype.itemsize == 1
