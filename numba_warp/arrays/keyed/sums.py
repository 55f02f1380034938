"""`exact_sums` and `exact_result`, which the host calls before and after kernels that use `exact_add`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.dtypes import parse_dtype
from ...core.errors import Misuse, host_integer
from ...core.exact_sums import PLANES
from ..devices import Device
from ..dtypes import torch_as_name
from ..libraries import device_library, host_array, is_tensor, torch_library
from ..views import Shape, View
from .results import INT64, round_on_device, round_on_host

# Atomics slow down if they crowd on fewer addresses than this, so an array of fewer bins gets several copies.
_ENOUGH_BINS, _MOST_COPIES = 16384, 128
_DTYPES = {planes: np.dtype(name) for name, planes in PLANES.items()}


def stored_shape(shape: Shape, dtype: np.dtype[Any]) -> Shape:
    """Returns the shape of the array that holds exact sums of this shape and type."""
    copies = min(max(_ENOUGH_BINS // max(math.prod(shape), 1), 1), _MOST_COPIES)
    return 1 << (copies.bit_length() - 1), PLANES[dtype.name], *shape


def exact_sums(shape: int | Iterable[int], dtype: Any, *, like: Any = None) -> Any:
    """Returns a zeroed array in which kernels can build up sums with no rounding error.

    Call it on the host, pass the array to kernels that call `exact_add`, and read the sums with
    `exact_result`. Any number of launches and streams may add to the array. To start the sums again, fill it
    with zeros.

    The array holds int64, and has two more dimensions than `shape`. A float32 sum takes 120 bytes, a float64
    sum takes 568, and a complex sum takes twice as many. If there are few sums, the array holds up to 128
    copies of each, so that threads do not all update the same addresses.

    Args:
        shape: The shape of the array of sums, which `exact_add` indexes and `exact_result` returns.
        dtype: The type of the sums: float32, float64, complex64 or complex128.
        like: Any array. The new array belongs to the same library, and is on the same device. By default it
            is a NumPy array.

    Raises:
        TypeError: If `dtype` is another type, or `shape` does not consist of integers.
        ValueError: If a length in `shape` is negative.
    """
    lengths: Any = shape if np.iterable(shape) else (shape,)
    own = tuple(host_integer("exact_sums", "shape", length) for length in lengths)
    if any(length < 0 for length in own):
        raise ValueError(f"exact_sums: shape={shape} must have no negative length")
    stored = stored_shape(own, _result_type(dtype))
    if device_library(like) is not None:
        with Device("exact_sums", [like]) as device:
            return device.result(device.zeros(stored, INT64))
    if like is not None and not hasattr(like, "__array__"):
        raise TypeError(f"exact_sums: like must be an array, and is of type {type(like).__name__}")
    return _in_library_of(like, np.zeros(stored, INT64))


def _result_type(dtype: Any) -> np.dtype[Any]:
    try:
        name = str(parse_dtype(torch_as_name(dtype)))
    except Misuse:
        name = ""
    if name not in PLANES:
        raise TypeError(
            f"exact_sums: dtype={name or repr(dtype)} must be float32, float64, complex64 or complex128. "
            "Sums of integers are exact with atomic_reduce."
        )
    return np.dtype(name)


def _in_library_of(like: Any, array: np.ndarray) -> Any:
    return torch_library().from_numpy(array) if is_tensor(like) else array


def exact_result(sums: Any, *more: Any) -> Any:
    """Returns the sums that `exact_add` has built up, each rounded once to the nearest float.

    Call it on the host. The kernels that add to the arrays must have finished, or be queued on the same
    stream as this call. Ties round to even, as in `math.fsum`. A sum that includes a NaN, or infinities of
    both signs, is NaN. A sum that includes infinities of one sign, or that is too large for its type, is an
    infinity. A sum of zero is `+0.0`.

    Args:
        sums: An array from `exact_sums`. It is not changed.
        more: Other such arrays with the same `shape` and `dtype`, whose sums are added exactly before the
            rounding. Arrays from other GPUs must be copied to this one, or to the host, first. Always combine
            such arrays here, because adding them with `+` can overflow.

    Returns:
        An array with the `shape` and `dtype` that `exact_sums` was given. It belongs to the library of
        `sums`, and is on the same device.

    Raises:
        TypeError: If an array is not from `exact_sums`.
        ValueError: If the arrays differ in `shape` or `dtype`, or are on two GPUs.
    """
    arrays = sums, *more
    if not any(map(device_library, arrays)):
        views = [View.of_numpy(host_array(array)) for array in arrays]
        return _in_library_of(sums, round_on_host([view.owner for view in views], _common_type(views)))
    with Device("exact_result", arrays) as device:
        dtype = _common_type([device.describe(array)[0] for array in arrays])
        views = [device.view(array) for array in arrays]
        out = device.empty(views[0].shape[2:], dtype)
        round_on_device(device, views, out)
        return device.result(out) if device_library(sums) else _in_library_of(sums, device.read(out))


def _common_type(views: list[View]) -> np.dtype[Any]:
    """Checks that the arrays hold exact sums of one shape and type, and returns that type."""
    for view in views:
        is_int64 = view.dtype.kind == "i" and view.dtype.itemsize == INT64.itemsize
        if not is_int64 or len(view.shape) < 2 or view.shape[1] not in _DTYPES or not view.shape[0]:
            raise TypeError(
                f"exact_result: an array of {view.dtype} with the shape {view.shape} is not from exact_sums"
            )
    first, *others = ((_DTYPES[view.shape[1]], view.shape[2:]) for view in views)
    for other in others:
        if other != first:
            raise ValueError(
                f"exact_result: sums of {first[0]} with the shape {first[1]} cannot be combined with sums of "
                f"{other[0]} with the shape {other[1]}"
            )
    return first[0]
