"""Makes arguments readable for a kernel, and brings results into the arrays that were given as `out`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .batches import Rows
from .devices import Device
from .dtypes import native
from .libraries import is_tensor, is_writable, torch_library
from .plans import Plan, Result
from .row_maps import RowMap
from .views import Shape, View

_COPY = RowMap(lambda element: element, "copy")


def copy(device: Device, source: View, target: View) -> None:
    """Copies between two views of one shape and type, which need not be `is_clean`."""
    if source.is_clean and target.is_clean:
        source, target = (own._replace(dtype=np.dtype(f"u{own.dtype.itemsize}")) for own in (source, target))
    else:
        source, target = source.as_bytes(), target.as_bytes()
    _COPY.apply(device, [source], [target], per_row=[0])


def readable(device: Device, array: Any) -> View:
    """Returns a view of an argument on the device, with aligned elements in the native byte order."""
    view = device.view(array)
    if view.is_clean:
        return view
    copy(device, view, clean := device.empty(view.shape, native(view.dtype)))
    return clean


class Destination:
    """One array of `out`. A kernel writes to `view`, which `finish` copies if it is a temporary."""

    def __init__(self, device: Device, array: Any) -> None:
        self._device, self._array = device, array
        if not (
            isinstance(array, np.ndarray) or is_tensor(array) or hasattr(array, "__cuda_array_interface__")
        ):
            raise TypeError(f"{device.caller}: out must be an array, and is of type {type(array).__name__}")
        self.given, self._is_on_host = device.describe(array)
        if not is_writable(self.given.owner):
            raise ValueError(f"{device.caller}: out is read-only")
        axes = zip(self.given.shape, self.given.strides, strict=True)
        if any(length > 1 and not stride for length, stride in axes) and self.given.size:
            raise ValueError(f"{device.caller}: out is a broadcast array, whose elements share their memory")
        self.view = self.given

    @property
    def is_direct(self) -> bool:
        return self.view is self.given

    def check_shape(self, shape: Shape) -> None:
        if self.given.shape != shape:
            raise ValueError(
                f"{self._device.caller}: out has the shape {self.given.shape}, and the result has {shape}"
            )

    def avoid(self, sources: Iterable[View], earlier: Sequence[Destination]) -> None:
        """Makes `view` a temporary if the array is out of reach or overlaps a source or earlier output."""
        others = [*sources, *(each.given for each in earlier)]
        is_reached = self._device.reaches_view(self.given, self._is_on_host)
        if not is_reached or any(map(self.given.may_overlap, others)):
            order = "F" if self.given.has_order("F") else "C"
            self.view = self._device.empty(self.given.shape, native(self.given.dtype), order)

    def finish(self) -> Any:
        """Returns the caller's array, with the result in it."""
        if not self.is_direct and self._is_on_host:
            self.given.owner[...] = self._device.read(self.view)
        elif not self.is_direct:
            copy(self._device, self.view, self.given)
        if is_tensor(self._array):
            torch_library().note_written(self._array)
        return self._array


def check_count(caller: str, destinations: Sequence[Destination], results: int) -> None:
    if len(destinations) != results:
        raise ValueError(f"{caller} has {results} results, and out has {len(destinations)} arrays")


def keep_apart(
    plan: Plan, given: Sequence[Any], destinations: Sequence[Destination], results: Sequence[Result]
) -> bool:
    """Gives a temporary to each output that overlaps an argument, unless it does so row for row.

    It returns whether the kernel will write any output over an argument.
    """
    is_in_place, batch = False, plan.batch
    arguments = [own._replace(view=given[at]) for at, own in batch.arrays.items()]
    for number, (destination, result) in enumerate(zip(destinations, results, strict=True)):
        destination.check_shape(result.shape)
        own = Rows.along(destination.given, batch.axis if result.is_row else None)
        same = [each for each in arguments if _is_row_for_row(each, own)]
        others = [each.view for each in arguments if not _is_row_for_row(each, own)]
        destination.avoid(others, destinations[:number])
        is_in_place |= bool(same) and destination.is_direct
    return is_in_place


def _is_row_for_row(argument: Rows, result: Rows) -> bool:
    """Tells whether each row of a result lies exactly where the same row of an argument does."""
    first, second = argument.view, result.view
    return (first.address, first.dtype.itemsize, *argument[1:]) == (
        second.address,
        second.dtype.itemsize,
        *result[1:],
    )
