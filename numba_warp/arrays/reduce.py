"""`reduce`, which combines an array of any size along some of its axes, one level of the tree at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import reported_on_host
from ..translator.registry import stands_for
from . import operands, pieces
from .devices import Device
from .dtypes import is_float
from .programs import Constant
from .replay import replayed
from .row_maps import RowMap
from .row_reductions import REDUCE_OPERATORS, check_operator, reduce_piece, reduce_row
from .views import Shape, View

_LEVEL = RowMap(reduce_piece, "reduce")
_NEED_ELEMENTS = ("min", "max", "argmin", "argmax")


def reduce(
    x: Any,
    op: Any = "sum",
    axis: int | tuple[int, ...] | None = None,
    *,
    skip_nan: bool = False,
    dtype: Any = None,
    keepdims: bool = False,
    out: Any = None,
) -> Any:
    """Returns the sum, or another reduction, of an array along some or all of its axes.

    Call it on the host, with a NumPy, torch, CuPy or Numba array of any shape and size. The result is an
    array of the same library. Its dtype, and the handling of NaN and of empty input, are those of the NumPy
    function that `op` names. Sums are reproducible: the same values give the same bits on any GPU, whatever
    their strides. Inside a `rowwise` function, it reduces one row.

    Args:
        x: An array. If `op` is a function, `x` may also be a tuple of arrays. The function then takes and
            returns tuples, and the result is a tuple of arrays.
        op: `"sum"`, `"prod"`, `"min"`, `"max"`, `"argmin"`, `"argmax"`, `"mean"`, `"var"`, `"and"`, `"or"` or
            `"xor"`. It may also be an associative function `f(a, b)`, in plain Python or a device function.
        axis: The axis to reduce, a tuple of axes, or None for all. Several axes are reduced as if they were
            flattened into one, in C order.
        skip_nan: Whether to ignore NaN, as `np.nansum` and `np.nanmax` do. `op` must then be a name.
        dtype: The type that the elements are converted to and combined in.
        keepdims: Whether the reduced axes stay in the result, with length 1.
        out: An array, or a tuple of arrays, that receives the result.

    Raises:
        ValueError: If the axes to reduce are empty, and `op` is `"min"`, `"max"`, `"argmin"`, `"argmax"` or a
            function. Also if `skip_nan` leaves no element of a host array for `"argmin"` or `"argmax"` to
            choose. For an array on the GPU that index is -1, since the call does not wait for its result.
    """
    op, dtype = operands.checked_operator("reduce", op), operands.checked_dtype("reduce", dtype)
    skip_nan, keepdims = (
        operands.checked_flag("reduce", *own) for own in (("skip_nan", skip_nan), ("keepdims", keepdims))
    )
    arrays, is_tuple = operands.as_arrays(x)
    with reported_on_host("reduce"):
        check_operator(op, REDUCE_OPERATORS, is_tuple, skip_nan)
    with Device("reduce", [*arrays, *operands.outs_of(out)]) as device:
        results, views = (
            operands.Results(device, out, is_tuple, len(arrays)),
            operands.same_shaped(device, arrays),
        )
        axes = Constant(_checked_axes(axis, len(views[0].shape)))
        options = Constant((op, skip_nan and is_float(views[0].dtype), dtype, is_tuple))
        results.allocate(*replayed(device, _result_form, options, axes, keepdims, *views), views)
        replayed(device, _run, options, axes, keepdims, *views, *results.views)
        result = results.finish()
    # A result on the GPU is not waited for, and keeps the index -1.
    if skip_nan and op in ("argmin", "argmax") and device.is_for_host and (result < 0).any():
        raise ValueError(f'reduce: op="{op}" has no result for a row that has nothing but NaN')
    return result


reduce.__module__ = "numba_warp"
stands_for(reduce)(reduce_row)


def _checked_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    given = range(ndim) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    axes = sorted(operands.checked_axis("reduce", each, ndim) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"reduce: axis={axis} names an axis twice")
    return tuple(axes)


def _result_form(
    device: Device, options: Constant, axes: Constant, keepdims: bool, *views: View
) -> tuple[Shape, list[np.dtype[Any]]]:
    """Checks a call, and returns the shape and the types of its results."""
    (op, _, dtype, _), shape = options.value, views[0].shape
    operands.check_elements("reduce", views, op, dtype)
    if not math.prod(shape[each] for each in axes.value) and (
        op in _NEED_ELEMENTS or not isinstance(op, str)
    ):
        name = getattr(op, "__name__", op)
        raise ValueError(f"reduce: the axes to reduce are empty, and op={name!r} has no result then")
    computed = _Reduction(device, options, views, axes.value).dtypes()
    lengths = (1 if each in axes.value else shape[each] for each in _shown_axes(axes, keepdims, len(shape)))
    return tuple(lengths), [operands.stored_as(*own, dtype) for own in zip(computed, views, strict=True)]


def _shown_axes(axes: Constant, keepdims: bool, ndim: int) -> list[int]:
    """Returns the axes of the argument that the result has too."""
    return [each for each in range(ndim) if keepdims or each not in axes.value]


def _run(device: Device, options: Constant, axes: Constant, keepdims: bool, *arrays: View) -> None:
    """Reduces the first half of the `arrays` into the second half."""
    views, results = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    shown = _shown_axes(axes, keepdims, len(views[0].shape))
    kept = [place for place, each in enumerate(shown) if each not in axes.value]
    _Reduction(device, options, views, axes.value).run([view.transposed(kept) for view in results])


class _Reduction:
    """The launches of one call. Each level reduces pieces of the rows to summaries, until one is left."""

    def __init__(self, device: Device, options: Constant, views: Sequence[View], axes: Sequence[int]) -> None:
        kept = [each for each in range(len(views[0].shape)) if each not in axes]
        self._device, self._options, self._kept = device, options, len(kept)
        # The axes to reduce come last.
        self._views = pieces.joined_axes([view.transposed([*kept, *axes]) for view in views], len(axes))
        self._length = math.prod(self._views[0].shape[self._kept :])

    def _arguments(self, views: Sequence[View], span: int, is_last: bool) -> list[Any]:
        """Returns the arguments of `reduce_piece`. An element of the `views` stands for `span` of `x`."""
        return [self._options, Constant(span == 1), Constant(is_last), span, self._length, *views]

    def dtypes(self) -> list[np.dtype[Any]]:
        samples = [view._replace(shape=(1,), strides=(0,)) for view in self._views]
        return _LEVEL.dtypes(self._device, self._arguments(samples, 1, is_last=True))

    def run(self, results: Sequence[View]) -> None:
        if not results[0].size:
            return
        device, views, kept, span = self._device, self._views, self._kept, 1
        if not self._length:
            views = [
                view._replace(shape=(*view.shape[:kept], 0), strides=view.strides[: kept + 1])
                for view in views
            ]
        elif len(views[0].shape) > kept + 1:
            # The elements are not evenly spaced. That does no harm if no piece crosses a gap.
            if piece := pieces.even_piece(views[0]):
                views, span = self._level(views, piece, span), piece
            else:
                views = [pieces.flattened(device, view, kept) for view in views]
        while views[0].shape[-1] > (piece := pieces.piece_length(views[0])):
            views, span = self._level(views, piece, span), span * piece
        _LEVEL.apply(device, self._arguments(views, span, is_last=True), results)

    def _level(self, views: Sequence[View], piece: int, span: int) -> list[View]:
        """Returns the summaries of the pieces, as the rows of the next level."""
        first, kept = views[0], self._kept
        *outer, length = first.shape[kept:]
        like = first._replace(
            shape=(*first.shape[:kept], 1), strides=(*first.strides[:kept], first.strides[-1])
        )
        counts, summaries = (*outer, -(-length // piece)), list[View]()
        for part in pieces.parts(length, piece):
            arguments = self._arguments([*map(part.of_rows, views)], span, is_last=False)
            summaries = summaries or [
                pieces.empty_beside(self._device, like, math.prod(counts), dtype)
                for dtype in _LEVEL.dtypes(self._device, arguments)
            ]
            _LEVEL.apply(
                self._device,
                arguments,
                [part.of_summaries(pieces.unflattened(own, counts)) for own in summaries],
            )
        return summaries
