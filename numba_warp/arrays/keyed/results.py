"""Adds up the copies in arrays of exact sums, and rounds the totals: on a GPU, or on the host with NumPy."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.exact_sums import COUNTERS, SumFormat, format_of
from ...core.fragments import Parts
from ...core.targets import Target
from ...intrinsics.fragments import Layout
from ...intrinsics.fragments.control import loop
from ...intrinsics.fragments.tracing import Traced, variable
from ...intrinsics.keyed import atomic_reduce
from ..devices import Device
from ..flat_tiles import Tile, over_tiles
from ..kernels import Kernel, Parameters, compile_kernel
from ..outputs import copy
from ..views import View
from . import rounding

INT64 = np.dtype(np.int64)
_ONE_EACH = Layout(256, threads=256)


def _parts_of(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], int, SumFormat]:
    """Returns the real type of a result, how many of those it consists of, and their format."""
    real = np.finfo(dtype).dtype
    return real, dtype.itemsize // real.itemsize, format_of(real.name)


def round_on_host(arrays: Sequence[np.ndarray], dtype: np.dtype[Any]) -> np.ndarray:
    """Returns the rounded sum of these arrays of exact sums."""
    (real, parts, form), shape = _parts_of(dtype), arrays[0].shape[2:]
    result = np.empty((math.prod(shape), parts), real)
    for part in range(parts):
        own = [array[:, part * form.planes : (part + 1) * form.planes] for array in arrays]
        result[:, part] = _round_part_on_host(own, form, real)
    return result.view(dtype).reshape(shape)


def _round_part_on_host(arrays: Sequence[np.ndarray], form: SumFormat, dtype: np.dtype[Any]) -> np.ndarray:
    zero = np.zeros(math.prod(arrays[0].shape[2:]), np.int64)

    def copies_of(plane: int) -> np.ndarray:
        return np.concatenate([array[:, plane].reshape(len(array), zero.size) for array in arrays])

    # Most limbs are zero in all the bins. Those outside the others need not be read.
    used = [number for number in range(form.limbs) if any(array[:, number].any() for array in arrays)] or [0]
    state, carried = rounding.begin(zero), zero
    for number in range(used[0], used[-1] + 1):
        low, high = (each.sum(axis=0) for each in rounding.split_limb(copies_of(number)))
        state, carried = rounding.advance(state, number, low + carried), high
    state = rounding.advance(state, used[-1] + 1, carried)
    counters = [copies_of(plane).any(axis=0) for plane in range(form.limbs, form.planes)]
    with np.errstate(all="ignore"):
        return rounding.finish(state, used[-1] + 2, form.origin, counters, dtype)


def round_on_device(device: Device, arrays: Sequence[View], out: View) -> None:
    """Writes the rounded sums of these arrays to the contiguous `out`. A shorter `out` gets the first."""
    if not out.size:
        return
    total, bins = arrays[0], math.prod(arrays[0].shape[2:])
    if len(arrays) > 1 or total.shape[0] > 1:
        total = device.zeros((1, *total.shape[1:]), INT64)
        for array in arrays:
            _add_copies(device, _contiguous(device, array), total, _parts_of(out.dtype)[2])
    kernel = _rounding_kernel(out.dtype, device.gpu.target)
    device.launch(
        over_tiles(kernel, _ONE_EACH, out.size), [_contiguous(device, total), out], [bins, out.size]
    )


def _contiguous(device: Device, array: View) -> View:
    if array.is_clean and array.has_order("C"):
        return array
    copy(device, array, clean := device.empty(array.shape, INT64))
    return clean


@functools.cache
def _rounding_kernel(dtype: np.dtype[Any], target: Target) -> Kernel:
    real, parts, form = _parts_of(dtype)

    def body(parameters: Parameters) -> None:
        sums, out, bins, count = (parameters.word() for _ in range(4))
        tile = Tile(parameters, count)

        def round_part(part: int) -> Any:
            def plane(number: Any) -> Any:
                (position,) = variable(number + part * form.planes, np.int64, tile.rows).registers
                return tile.rows.load(tile.of(sums + position * bins * INT64.itemsize, INT64))

            def step(number: Any, state: Any) -> Any:
                return rounding.advance(state, number.astype(np.int64), plane(number))

            counters = [plane(form.limbs + number) for number in range(COUNTERS)]
            state = loop(variable(form.limbs, np.int32, tile.rows), step, rounding.begin(counters[0] & 0))
            return rounding.finish(state, form.limbs, form.origin, counters, real)

        for part in range(parts):
            own = tile.of(out + part * real.itemsize, real, out.like(dtype.itemsize))
            tile.rows.store(own, round_part(part), sync=False)

    return compile_kernel("exact_result", body, _ONE_EACH, 4, target)


def _add_copies(device: Device, array: View, total: View, form: SumFormat) -> None:
    """Adds all the copies in a contiguous `array` to the single one in `total`."""
    launch = over_tiles(_adding_kernel(form, device.gpu.target), _ONE_EACH, array.size)
    device.launch(launch, [array, total], [array.size, total.size, math.prod(total.shape[2:])])


def _only_item(fragment: Any) -> Any:
    """Returns the calling thread's element, in a layout that gives each thread one."""
    (item,) = Parts.from_flat(fragment.registers).items
    return Traced(fragment.trace, item.dtype, (item,))


@functools.cache
def _adding_kernel(form: SumFormat, target: Target) -> Kernel:
    def body(parameters: Parameters) -> None:
        source, total, count, total_size, bins = (parameters.word() for _ in range(5))
        tile = Tile(parameters, count)
        limbs = tile.rows.load(tile.of(source, INT64), fill=0)
        # Half a limb goes to the next plane, so no total overflows. The last limb and the counters are small.
        places = (tile.rows.arange(_ONE_EACH.size) + tile.scalar(tile.start)) % tile.scalar(total_size)
        is_split = places // tile.scalar(bins) % form.planes < form.limbs - 1
        low, high = rounding.split_limb(limbs)
        totals = parameters.array(total, INT64, total_size)
        for index, addend in (
            (places, np.where(is_split, low, limbs)),
            (places + tile.scalar(bins), np.where(is_split, high, 0)),
        ):
            # The threads' places all differ, so they call with scalars.
            own = _only_item(addend)
            tile.call(atomic_reduce, totals, _only_item(index), own, valid=own != 0)

    return compile_kernel("exact_result", body, _ONE_EACH, 5, target)
