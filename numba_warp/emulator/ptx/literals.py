"""The bits that a constant in PTX stands for."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .program import DTYPES, UNSIGNED, Values


def resize(bits: Values, dtype: np.dtype[Any]) -> Values:
    return bits.astype(UNSIGNED[dtype.itemsize], copy=False).view(dtype)


@functools.lru_cache(maxsize=4096)
def literal(text: str, kind: str) -> Values:
    dtype = DTYPES[kind]
    prefix = text[:2].lower()
    if prefix in ("0f", "0d"):
        size = 4 if prefix == "0f" else 8
        bits = np.array([int(text[2:], 16)], UNSIGNED[size])
        return bits.view(dtype) if size == dtype.itemsize else bits.view(f"f{size}").astype(dtype)
    if kind in ("f32", "f64"):
        return np.array([float(text)], dtype)
    try:
        number = 32 if text == "WARP_SZ" else int(text.rstrip("U"), 0)
    except ValueError:
        raise NotImplementedError(f"The emulator lacks operands such as {text!r}") from None
    if kind == "pred":
        return np.array([number != 0])
    return resize(np.array([number % 2**64], np.uint64), dtype)
