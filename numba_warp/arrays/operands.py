"""The checks of the arguments that `reduce` and `scan` have in common."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import host_integer
from ..ops.table import ALIASES
from .devices import Device
from .dtypes import dtype_named, is_half, is_real, native, torch_as_name
from .outputs import Destination, check_count, readable
from .views import Shape, View

# Users may try these as `op`. They are known by their ids, since not every function can be hashed.
_WHOLE_ARRAY_FUNCTIONS = {id(sum): "sum", id(np.cumsum): "sum", id(np.cumprod): "prod"} | {
    id(getattr(np, name)): name for name in ("sum", "prod", "min", "max", "argmin", "argmax", "mean", "var")
}


def checked_operator(caller: str, op: Any) -> Any:
    """Returns an operator's name, or the user's function."""
    if isinstance(op, str):
        return op
    if not callable(op):
        raise TypeError(f'{caller}: op={op!r} must be a name such as "sum", or a function f(a, b)')
    if name := _WHOLE_ARRAY_FUNCTIONS.get(id(op)):
        raise TypeError(
            f'{caller}: op must combine two elements, and {op.__name__} takes a whole array: pass op="{name}"'
        )
    return ALIASES.get(op, op) if inspect.isbuiltin(op) else op


def checked_flag(caller: str, name: str, flag: Any) -> bool:
    if not isinstance(flag, bool | np.bool_):
        raise TypeError(f"{caller}: {name}={flag!r} must be True or False")
    return bool(flag)


def checked_dtype(caller: str, dtype: Any) -> np.dtype[Any] | None:
    """Returns the NumPy dtype for anything that NumPy or torch takes as a real type, and None for None."""
    if dtype is None:
        return None
    dtype = torch_as_name(dtype)
    parsed = dtype_named(dtype) if isinstance(dtype, str) else np.dtype(dtype)
    if not is_real(parsed):
        raise TypeError(f"{caller}: dtype={parsed} must be bool or a real number of up to 64 bits")
    return native(parsed)


def checked_axis(caller: str, axis: Any, ndim: int) -> int:
    if not -ndim <= (axis := host_integer(caller, "axis", axis)) < ndim:
        raise np.exceptions.AxisError(axis, ndim, caller)
    return axis % ndim


def as_arrays(x: Any) -> tuple[tuple[Any, ...], bool]:
    """Returns the arrays in `x`, and whether it is a tuple of them. A tuple of numbers is one array."""
    is_tuple = isinstance(x, tuple) and not all(isinstance(each, int | float | np.generic) for each in x)
    return (x if is_tuple else (x,)), is_tuple


def same_shaped(device: Device, arrays: Sequence[Any]) -> list[View]:
    """Returns views of the arrays that a kernel can read, broadcast to one shape."""
    views = [readable(device, array) for array in arrays]
    try:
        shape = np.broadcast_shapes(*(view.shape for view in views)) if len(views) > 1 else views[0].shape
    except ValueError:
        shapes = " and ".join(str(view.shape) for view in views)
        raise ValueError(
            f"{device.caller}: the arrays of x have the shapes {shapes}, which do not broadcast"
        ) from None
    return [view.broadcast_to(shape) for view in views]


def check_elements(caller: str, views: Sequence[View], op: Any, dtype: np.dtype[Any] | None) -> None:
    """Raises a `TypeError` if the operator does not take elements of this type."""
    kind = views[0].dtype if dtype is None else dtype
    if op in ("and", "or", "xor") and kind.kind not in "biu":
        raise TypeError(f'{caller}: op="{op}" needs integers or bool, not {kind}')
    if op in ("mean", "var") and dtype is not None and dtype.kind in "biu":
        raise TypeError(f'{caller}: op="{op}" needs a float type as dtype, not {dtype}')


def stored_as(computed: np.dtype[Any], source: View, dtype: np.dtype[Any] | None) -> np.dtype[Any]:
    """Returns a result's dtype. A 16-bit float is computed in float32, and rounded once at the end."""
    wanted = source.dtype if dtype is None else dtype
    return wanted if is_half(wanted) and computed == np.float32 else computed


class Results:
    """The results of one call: new arrays, or those that the caller gave as `out`."""

    def __init__(self, device: Device, out: Any, is_tuple: bool, count: int) -> None:
        self._device, self._is_tuple = device, is_tuple
        self._destinations = [Destination(device, each) for each in outs_of(out)]
        if out is not None:
            check_count(device.caller, self._destinations, count)
        self.views: list[View] = []

    def allocate(
        self, shape: Shape, dtypes: Sequence[Any], sources: Sequence[View], order: str = "C"
    ) -> None:
        """Sets `views` to the memory that the kernels write to, none of which overlaps the `sources`."""
        for number, destination in enumerate(self._destinations):
            destination.check_shape(shape)
            destination.avoid(sources, self._destinations[:number])
        self.views = [each.view for each in self._destinations] or [
            self._device.empty(shape, own, order) for own in dtypes
        ]

    def finish(self) -> Any:
        """Returns what the call returns, after copying any temporary to its array in `out`."""
        results = [each.finish() for each in self._destinations] or [*map(self._device.result, self.views)]
        return tuple(results) if self._is_tuple else results[0]


def outs_of(out: Any) -> tuple[Any, ...]:
    return () if out is None else out if isinstance(out, tuple) else (out,)
