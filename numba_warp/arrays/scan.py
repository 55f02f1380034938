"""`scan`, the running combination of the elements of an array of any size along an axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import reported_on_host
from ..translator.registry import stands_for
from . import operands, pieces
from .devices import Device
from .outputs import readable
from .programs import Constant
from .replay import replayed
from .row_maps import RowMap
from .row_reductions import (
    SCAN_OPERATORS,
    check_operator,
    check_scan,
    scan_piece,
    scan_row,
    scan_states,
    scan_whole,
)
from .single_pass_scan import PlainScan
from .views import View

_WHOLE, _PIECE, _STATES = (RowMap(function, "scan") for function in (scan_whole, scan_piece, scan_states))


def scan(
    x: Any,
    op: Any = "sum",
    axis: int | None = -1,
    *,
    head: Any = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Returns the running combination of an array's elements along an axis, as `np.cumsum` does for a sum.

    Call it on the host. It takes the arrays that a `rowwise` function does, of any shape and size. The result
    has the same bits for any strides and on any GPU.

    Args:
        x: An array. If `op` is a function, it may also be a tuple of arrays, which gives a tuple of results.
        op: `"sum"`, `"prod"`, `"min"`, `"max"`, `"and"`, `"or"`, `"xor"`, or an associative function
            `f(a, b)`.
        axis: The axis to scan along. None scans the flattened array.
        head: Flags that are true where a segment starts. The scan starts afresh there. They have the shape
            of `x`, or are one row for all.
        exclusive: Whether each result leaves out its own element. A function then needs `initial`.
        reverse: Whether to scan from the last element to the first.
        initial: The value that the scan starts from: a number, or an array with one for each row.
        skip_nan: Whether to leave NaN out, as `np.nancumsum` and `np.fmax.accumulate` do.
        dtype: The type to compute in.
        out: An array, or a tuple of them, to write the result to. It may be `x` itself.
    """
    op, dtype = operands.checked_operator("scan", op), operands.checked_dtype("scan", dtype)
    flags = {"exclusive": exclusive, "reverse": reverse, "skip_nan": skip_nan}
    exclusive, reverse, skip_nan = (operands.checked_flag("scan", *own) for own in flags.items())
    arrays, is_tuple = operands.as_arrays(x)
    starts = (
        []
        if initial is None
        else [*initial]
        if is_tuple and isinstance(initial, tuple)
        else [initial] * len(arrays)
    )
    with reported_on_host("scan"):
        check_operator(op, SCAN_OPERATORS, is_tuple, skip_nan)
        check_scan(op, head is not None, exclusive, initial is not None)
    if len(starts) not in (0, len(arrays)):
        raise ValueError(f"scan: initial has {len(starts)} members, and x has {len(arrays)}")
    heads = [] if head is None else [head]
    with Device("scan", [*arrays, *heads, *starts, *operands.outs_of(out)]) as device:
        results, views = (
            operands.Results(device, out, is_tuple, len(arrays)),
            operands.same_shaped(device, arrays),
        )
        operands.check_elements("scan", views, op, dtype)
        shape = views[0].shape
        along = 0 if axis is None else operands.checked_axis("scan", axis, len(shape))
        views += [_head_view(device, each, shape, along) for each in heads]
        if axis is None:
            views = [_flat(device, view) for view in views]
        rows = [view.moved_last(along) for view in views]
        dtypes = tuple(view.dtype for view in views[: len(arrays)])
        options = Constant((op, skip_nan, dtype, is_tuple, dtypes, bool(heads), exclusive, reverse))
        starts = [_start(device, each, rows[0].shape[:-1]) for each in starts]
        computed = replayed(device, _result_dtypes, options, len(starts), *rows)
        stored = [operands.stored_as(*own, dtype) for own in zip(computed, views, strict=False)]
        is_in_place = out is x and not is_tuple and axis is not None and device.reaches(x)
        sources = [*views[is_in_place:], *(each for each in starts if type(each) is View)]
        results.allocate(views[0].shape, stored, sources, views[0].order)
        outputs = [view.moved_last(along) for view in results.views]
        is_plain = isinstance(op, str) and not (heads or starts or reverse)
        plain = PlainScan(op, skip_nan, dtype, exclusive, computed[0])
        if is_plain and plain.takes(*rows, *outputs):
            plain.run(device, *rows, *outputs)
        elif rows[0].size:
            replayed(device, _run, options, is_in_place, len(rows), *rows, *outputs, *starts)
        return results.finish()


scan.__module__ = "numba_warp"
stands_for(scan)(scan_row)


def _head_view(device: Device, head: Any, shape: tuple[int, ...], axis: int) -> View:
    view = readable(device, head)
    if len(view.shape) == 1:
        after = max(len(shape) - 1 - axis, 0)
        view = view._replace(shape=view.shape + (1,) * after, strides=view.strides + (0,) * after)
    if not view.broadcasts_to(shape):
        raise ValueError(f"scan: head has the shape {np.shape(head)}, which does not fit that of x, {shape}")
    return view.broadcast_to(shape)


def _flat(device: Device, view: View) -> View:
    (joined,) = pieces.joined_axes([view], len(view.shape))
    return joined if len(joined.shape) == 1 else pieces.flattened(device, joined, 0)


def _start(device: Device, initial: Any, batch: tuple[int, ...]) -> Any:
    """Returns `initial` as a number, or as a view with one number for each row."""
    if isinstance(initial, int) and not -(2**63) <= initial < 2**63:
        return np.uint64(initial) if 0 < initial < 2**64 else float(initial)
    if isinstance(initial, int | float | np.integer | np.floating):
        return initial
    if not (view := readable(device, initial)).broadcasts_to(batch):
        raise ValueError(f"scan: initial has the shape {view.shape}, and there are rows of the shape {batch}")
    return view


def _result_dtypes(device: Device, options: Constant, starts: int, *rows: View) -> list[np.dtype[Any]]:
    samples = [view._replace(shape=(1,), strides=(0,)) for view in rows]
    return _WHOLE.dtypes(device, [options, *samples, *[0] * starts])


def _run(device: Device, options: Constant, is_in_place: bool, row_count: int, *arguments: Any) -> None:
    """The `arguments` are the rows with their heads, the outputs, and the members of `initial`."""
    dtypes, has_head = options.value[4:6]
    rows, rest = arguments[:row_count], arguments[row_count:]
    outputs, initial = rest[: len(dtypes)], rest[len(dtypes) :]
    _Scan(device, options, initial, bool(has_head and initial)).scan(rows, outputs, is_in_place)


class _Scan:
    def __init__(
        self, device: Device, options: Constant, initial: Sequence[Any], keeps_first_apart: bool
    ) -> None:
        self._device, self._options, self._initial = device, options, initial
        # A head on a row's first element must not keep `initial` out, so that piece has its own launch.
        self._keeps_first_apart = keeps_first_apart

    def _apply(
        self,
        function: RowMap,
        leading: Sequence[Any],
        rows: Sequence[View],
        scalars: Sequence[Any],
        outputs: Any,
        is_in_place: bool = False,
    ) -> Any:
        """Launches a function on some `rows`. With no `outputs`, it only returns the types of the results."""
        arguments = [self._options, *leading, *rows, *scalars]
        per_row = range(len(arguments) - len(scalars), len(arguments))
        if outputs is None:
            return function.dtypes(self._device, arguments, per_row)
        return function.apply(self._device, arguments, outputs, per_row, is_in_place)

    def scan(self, rows: Sequence[View], outputs: Sequence[View], is_in_place: bool) -> None:
        if rows[0].shape[-1] <= pieces.piece_length(rows[0]):
            self._apply(_WHOLE, (), rows, self._initial, outputs, is_in_place)
        else:
            self._in_pieces(
                _PIECE,
                lambda part: [int(self._keeps_first_apart and not part.first)],
                rows,
                outputs,
                self._keeps_first_apart,
                is_in_place,
            )

    def _carries(self, states: Sequence[View]) -> list[View]:
        """Returns the carry of each piece, given its state."""
        carries = [pieces.empty_beside(self._device, own, own.shape[-1], own.dtype) for own in states]
        count = Constant(len(states))
        if states[0].shape[-1] <= pieces.piece_length(states[0]):
            self._apply(_STATES, (count, Constant(True)), states, self._initial, carries)
        else:
            self._in_pieces(_STATES, lambda part: [count, Constant(False)], states, carries, False, False)
        return carries

    def _in_pieces(
        self,
        function: RowMap,
        leading: Callable[[pieces.Part], Sequence[Any]],
        rows: Sequence[View],
        outputs: Sequence[View],
        keeps_first_apart: bool,
        is_in_place: bool,
    ) -> None:
        length, piece = rows[0].shape[-1], pieces.piece_length(rows[0])
        parts = [
            (part, [*map(part.of_rows, rows)]) for part in pieces.parts(length, piece, keeps_first_apart)
        ]
        dtypes = self._apply(function, leading(parts[0][0]), parts[0][1], (), None)
        states = [pieces.empty_beside(self._device, rows[0], -(-length // piece), dtype) for dtype in dtypes]
        for part, own in parts:
            self._apply(function, leading(part), own, (), [*map(part.of_summaries, states)])
        carries = self._carries(states)
        for part, own in parts:
            given = [*map(part.of_summaries, carries)]
            self._apply(function, leading(part), own, given, [*map(part.of_rows, outputs)], is_in_place)
