"""Sums, products, extremes and norms. Like every reduction here, they give all threads the result.

`axis` and `keepdims` are only checked, since a row has one axis and the result is always a scalar.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.control import branch, require
from ..intrinsics.fragments.reductions import extreme, running_sums, total
from ..intrinsics.fragments.tracing import is_fragment, layout_of
from .conversion import as_float, as_rows
from .registry import ArrayLike, Axis, DType, Flag, Number, Row, implements


def _total(a: Any, op: str, dtype: Any) -> Any:
    if dtype is None:
        return total(a, op)
    a = a.astype(dtype)
    return layout_of(a).reduce(a, op, dtype=a.dtype)


def _running(a: Any, op: str, dtype: Any) -> Any:
    a = a.astype(dtype)
    return layout_of(a).scan(a, op, dtype=a.dtype)  # Without `dtype`, small integers would get 32 bits.


@implements(np.sum, method=True)
def sum_(a: Row, axis: Axis = None, dtype: DType = None, *, keepdims: Flag = False) -> Any:
    return _total(a, "sum", dtype)


@implements(np.prod, method=True)
def prod(a: Row, axis: Axis = None, dtype: DType = None, *, keepdims: Flag = False) -> Any:
    return _total(a, "prod", dtype)


@implements(np.cumsum, method=True)
def cumsum(a: Row, axis: Axis = None, dtype: DType = None) -> Any:
    return running_sums(a) if dtype is None else _running(a, "sum", dtype)


@implements(np.cumprod, method=True)
def cumprod(a: Row, axis: Axis = None, dtype: DType = None) -> Any:
    return _running(a, "prod", np.ones(1, a.dtype).prod().dtype if dtype is None else dtype)


@implements(np.min, np.amin, method=True)
def min_(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """Returns the least element, or NaN if there is one. An empty row gives its type's highest value."""
    return extreme(a, "min")


@implements(np.max, np.amax, method=True)
def max_(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """Returns the greatest element, or NaN if there is one. An empty row gives its type's lowest value."""
    return extreme(a, "max")


@implements(np.ptp)
def ptp(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    """Returns the maximum less the minimum. An empty row gives NaN, or 0 in an integer type."""
    return np.where(a.size > 0, a.max() - a.min(), np.nan if a.dtype.kind == "f" else 0)


@implements(np.any, method=True)
def any_(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return layout_of(a).reduce(a, "or", dtype=bool)


@implements(np.all, method=True)
def all_(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return layout_of(a).reduce(a, "and", dtype=bool)


@implements(np.count_nonzero)
def count_nonzero(a: Row, axis: Axis = None, *, keepdims: Flag = False) -> Any:
    return a.astype(bool).sum()


@implements(np.dot, method=True)
def dot(a: ArrayLike, b: ArrayLike) -> Any:
    if not all(is_fragment(each) or isinstance(each, tuple) for each in (a, b)):
        return a * b
    products = np.multiply(*as_rows(a, b))
    return products.sum(dtype=products.dtype)


@implements(np.matmul, operator.matmul)
def matmul(x1: Row, x2: Row) -> Any:
    return np.dot(x1, x2)


@implements(np.linalg.norm)
def norm(x: Row, ord: Number = None, axis: Axis = None, keepdims: Flag = False) -> Any:
    """Returns the norm of order 1, 2 or infinity."""
    magnitudes, advice = np.abs(as_float(x)), "np.linalg.norm of a fragment needs an ord of 1, 2 or inf"

    def euclidean() -> Any:
        return np.sqrt((magnitudes * magnitudes).sum())

    if ord is None or isinstance(ord, int):
        if ord not in (None, 1, 2):
            raise Misuse(f"ord={ord} must be 1, 2 or np.inf")
        return magnitudes.sum() if ord == 1 else euclidean()
    # The compilers never treat a float as a constant, so even np.inf arrives here.
    ord = ord.astype(np.float64)
    require((ord == 1) | (ord == 2) | (ord == np.inf), advice)
    return branch(
        ord > 2, lambda: np.maximum(magnitudes.max(), 0), lambda: branch(ord == 1, magnitudes.sum, euclidean)
    )
