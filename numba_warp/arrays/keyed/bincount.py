"""`bincount`, which counts keys or adds their weights."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core import scalars
from ...core.errors import host_integer
from ...core.exact_sums import PLANES
from ...core.targets import Target
from ...core.types import ArrayType
from ...emit import Reg
from ...emit.addresses import global_pointer
from ...intrinsics.fragments import Layout
from ...intrinsics.fragments.tracing import Traced
from ...intrinsics.keyed import atomic_reduce, exact_add
from ..devices import Device
from ..flat_tiles import Tile, over_tiles
from ..kernels import Kernel, Parameters, compile_kernel
from ..views import View
from .columns import PIECE, Column, ColumnType
from .results import INT64, round_on_device
from .sums import stored_shape

# With the buffers of two columns, this keeps the temporary memory under 1 GiB.
_MOST_BYTES_OF_SUMS = 640 << 20
# The number of integer bins in a pass, which must be within what `atomic_reduce` takes with fragments.
_MOST_INTEGER_BINS = 1 << 30
_SCANNING = Layout(8192, threads=256)


def bincount(keys: Any, weights: Any = None, minlength: int = 0) -> Any:
    """Returns how often each key occurs, or the sum of the weights of each key, as `np.bincount` does.

    Call it on the host, with NumPy, torch, CuPy or Numba arrays. Float weights are added exactly and each sum
    is rounded once, so the result has the same bits in every run and on every GPU. The largest key decides
    the length of the result, so the call waits for the GPU, and a CUDA graph cannot capture it. It uses less
    than 1 GiB of temporary memory.

    Args:
        keys: A 1-D array of integers or bools, none of which is negative.
        weights: A 1-D array of real numbers, with one for each key.
        minlength: The minimum length of the result.

    Returns:
        An array of the arguments' library, on their device. Counts and sums of integers or bools are int64.
        Sums of float64 are float64, and sums of other floats are float32. This differs from NumPy, which
        returns float64 for all weights.

    Raises:
        TypeError: If the keys are not integers, or the weights are not real numbers.
        ValueError: If a key or `minlength` is negative, an array is not 1-D, or the lengths differ.
    """
    if (minlength := host_integer("bincount", "minlength", minlength)) < 0:
        raise ValueError(f"bincount: minlength={minlength} must not be negative")
    return counted_on(
        Device("bincount", [keys] if weights is None else [keys, weights]), keys, weights, minlength
    )


def counted_on(device: Device, keys: Any, weights: Any, minlength: int) -> Any:
    """Returns what `bincount` does, on a `device` that the caller has chosen."""
    with device:
        columns = _checked_columns(device, keys, weights)
        length = max(_highest_key(device, columns[0]) + 1, minlength)
        dtype = INT64 if weights is None else _result_type(columns[1].type.dtype)
        if dtype == INT64 or not columns[0].view.size:
            out = device.zeros((length,), dtype)
            for first, own in _windows(out, _MOST_INTEGER_BINS):
                _accumulate(device, columns, own, first, own.size < length)
        else:
            out = device.empty((length,), dtype)
            _sum_exactly(device, columns, out)
        return device.result(out)


def _checked_columns(device: Device, keys: Any, weights: Any) -> list[Column]:
    if isinstance(keys, list | tuple) and not keys:  # NumPy would make it an array of floats.
        keys = np.zeros(0, INT64)
    described = {"keys": device.describe(keys)} | (
        {} if weights is None else {"weights": device.describe(weights)}
    )
    for name, (view, _) in described.items():
        if len(view.shape) != 1:
            raise ValueError(f"bincount: {name} has the shape {view.shape}, and must be 1-D: flatten it")
    columns = [Column(device, *each) for each in described.values()]
    if columns[0].view.dtype.kind not in "iub":
        raise TypeError(f"bincount: keys holds {columns[0].view.dtype}, and must hold integers: convert it")
    if columns[-1].view.size != columns[0].view.size:
        raise ValueError(
            f"bincount: there are {columns[0].view.size} keys, but {columns[-1].view.size} weights"
        )
    if device.gpu.is_capturing(device.stream):
        raise ValueError(
            "bincount: a CUDA graph cannot capture this call, which waits for the largest key: "
            "launch a kernel that calls atomic_reduce or exact_add instead"
        )
    return columns


def _result_type(weights: np.dtype[Any]) -> np.dtype[Any]:
    return INT64 if weights.kind in "iub" else weights if weights == np.float64 else np.dtype(np.float32)


def _pieces(columns: Sequence[Column]) -> Iterator[list[View]]:
    """Yields the same stretch of each column, until all their elements have been seen."""
    count = columns[0].view.size
    step = PIECE if any(column.is_copied for column in columns) else max(count, 1)
    for start in range(0, count, step):
        yield [column.piece(start, min(step, count - start)) for column in columns]


def _windows(out: View, most: int) -> Iterator[tuple[int, View]]:
    """Yields the first key and the view of each part of the result that one pass fills."""
    for first in range(0, out.size, most):
        address = out.address + first * out.dtype.itemsize
        yield first, out._replace(address=address, shape=(min(most, out.size - first),))


def _highest_key(device: Device, keys: Column) -> int:
    """Returns the highest key, or -1 if there is none. A negative or huge key is a `ValueError`."""
    if not keys.view.size:
        return -1
    if keys.is_on_host:
        highest, has_negative = int(keys.view.owner.max()), keys.view.owner.min() < 0
    else:
        found, kernel = device.zeros((1,), INT64), _scanning_kernel(keys.type, device.gpu.target)
        for (piece,) in _pieces([keys]):
            device.launch(
                over_tiles(kernel, _SCANNING, piece.size), [found, piece], [piece.size, *piece.strides]
            )
        highest = int(device.read(found).view(np.uint64)[0])
        has_negative = keys.type.dtype.kind == "i" and highest > np.iinfo(keys.type.dtype).max
    if has_negative:
        raise ValueError("bincount: a key is negative, and keys must be 0 or more")
    if highest >= np.iinfo(INT64).max // INT64.itemsize:
        raise ValueError(f"bincount: the key {highest} is too large for an array to have that many bins")
    return highest


@functools.cache
def _scanning_kernel(keys: ColumnType, target: Target) -> Kernel:
    """Returns a kernel that finds the highest key as an unsigned integer, so that a negative one wins."""

    def body(parameters: Parameters) -> None:
        found, address, count, stride = (parameters.word() for _ in range(4))
        tile = Tile(parameters, count)
        highest = keys.load(tile, address, stride).astype(np.dtype(f"u{keys.dtype.itemsize}")).max()
        out = parameters.array(found, np.uint64, count.like(1))
        tile.call(atomic_reduce, out, 0, highest, "max", valid=tile.rows.rank() == 0)

    return compile_kernel("bincount", body, _SCANNING, 4, target)


def _sum_exactly(device: Device, columns: Sequence[Column], out: View) -> None:
    """Fills `out` with the exact sums of float weights, in as many passes as the limit on memory needs."""
    bins = min(out.size, _MOST_BYTES_OF_SUMS // (PLANES[out.dtype.name] * INT64.itemsize))
    sums = device.empty(stored_shape((bins,), out.dtype), INT64)
    for first, own in _windows(out, bins):
        device.gpu.clear(sums, device.stream)
        _accumulate(device, columns, sums, first, bins < out.size)
        round_on_device(device, [sums], own)


def _accumulate(device: Device, columns: Sequence[Column], bins: View, first: int, is_partial: bool) -> None:
    """Adds the weights to `bins`, which holds integers or exact sums.

    With `is_partial`, the bins cover only some of the keys, from `first` on, and other keys are left out.
    """
    types = tuple(column.type for column in columns)
    layout = _layout_for(types, bins.shape[-1])
    for pieces in _pieces(columns):
        kernel = _accumulating_kernel(types, layout, is_partial, device.gpu.target)
        numbers = [
            pieces[0].size,
            bins.shape[0],
            bins.shape[-1],
            first,
            *(piece.strides[0] for piece in pieces),
        ]
        device.launch(over_tiles(kernel, layout, pieces[0].size), [bins, *pieces], numbers)


def _layout_for(types: Sequence[ColumnType], bins: int) -> Layout:
    """Returns the layout of a tile. More blocks of small tiles run at once, but large ones fit more bins."""
    if len(types) == 1:  # Larger tiles also make fewer updates, which matters where there is less to read.
        return Layout(8192) if types[0].dtype.itemsize == 8 and bins <= 4096 else Layout(16384)
    if _result_type(types[1].dtype) == np.float32:
        return Layout(16384) if 2048 < bins <= 65536 else Layout(8192)
    return Layout(4096, threads=256) if bins <= 512 else Layout(8192, threads=512)


def _register_limit(types: Sequence[ColumnType], layout: Layout) -> int | None:
    """Returns a register limit that lets three blocks run at once, or None if a tile needs more."""
    words = sum(2 if own.dtype.itemsize == 8 else 1 for own in types) * layout.size // layout.threads
    return 80 if layout.threads == 256 and words <= 64 else None


@functools.cache
def _accumulating_kernel(
    types: tuple[ColumnType, ...], layout: Layout, is_partial: bool, target: Target
) -> Kernel:
    dtype = _result_type(types[1].dtype) if len(types) > 1 else INT64

    def body(parameters: Parameters) -> None:
        out, addresses = parameters.word(), [parameters.word() for _ in types]
        count, copies, bins, first = (parameters.word() for _ in range(4))
        tile = Tile(parameters, count)
        keys, *weights = (
            own.load(tile, at, parameters.word()) for own, at in zip(types, addresses, strict=True)
        )
        keys, valid = keys.astype(np.uint8) if keys.dtype == bool else keys, True
        if is_partial:
            keys = keys.astype(np.int64) - tile.scalar(first)
            valid = (keys >= 0) & (keys < tile.scalar(bins))
        else:
            parameters.e.limit_registers(_register_limit(types, layout))
        if dtype == INT64:
            tile.call(atomic_reduce, parameters.array(out, INT64, bins), keys, *(weights or [1]), valid=valid)
        else:
            sums = _traced_sums(parameters, out, copies, PLANES[dtype.name], bins)
            tile.call(exact_add, sums, keys, *weights, valid=valid)

    return compile_kernel("bincount", body, layout, 5 + 2 * len(types), target)


def _traced_sums(parameters: Parameters, address: Reg, copies: Reg, planes: int, bins: Reg) -> Any:
    """Returns a contiguous array of exact sums, whose bins have one dimension."""
    shape, strides = (copies, bins.like(planes), bins), (bins * (8 * planes), bins * 8, bins.like(8))
    kind = ArrayType(scalars.INT64, len(shape), "C", mutable=True, aligned=True)
    return Traced(parameters.trace, kind, (global_pointer(address), *shape, *strides))
