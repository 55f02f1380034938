"""`reduce` and `scan` of one row, and of one piece of a row. These functions are translated like a user's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.creation import positions
from ..intrinsics.fragments.pieces import PieceScan
from ..intrinsics.fragments.tracing import Trace
from ..translator.registry import traced
from ..translator.values import computed_as

#: NumPy's function for each operator, and its form that skips NaN.
_FUNCTIONS = {
    "sum": (np.sum, np.nansum),
    "prod": (np.prod, np.nanprod),
    "mean": (np.mean, np.nanmean),
    "var": (np.var, np.nanvar),
    "min": (np.min, np.nanmin),
    "max": (np.max, np.nanmax),
    "argmin": (np.argmin, np.nanargmin),
    "argmax": (np.argmax, np.nanargmax),
}
BITWISE = ("and", "or", "xor")
SCAN_OPERATORS = ("sum", "prod", "min", "max", *BITWISE)
REDUCE_OPERATORS = (*SCAN_OPERATORS, "argmin", "argmax", "mean", "var")


def check_operator(op: Any, names: tuple[str, ...], is_tuple: bool, skip_nan: bool) -> None:
    if isinstance(op, str) and op not in names:
        raise Misuse(f'op="{op}" must be one of "' + '", "'.join(names) + '", or a function f(a, b)')
    if is_tuple and isinstance(op, str):
        raise Misuse(f'op="{op}" takes one array, and x is a tuple: only a function f(a, b) takes several')
    if skip_nan and not isinstance(op, str):
        raise Misuse("skip_nan needs a named operator: let your function test for NaN itself")


def _check_keywords(axis: Any, out: Any) -> None:
    if axis not in (None, 0, -1) or out is not None:
        raise Misuse("inside a function of one row, axis must be None, 0 or -1, and there is no out")


def _converted(x: Any, dtype: Any) -> Any:
    if isinstance(x, tuple):
        return tuple([np.asarray(each, dtype) for each in x])
    return np.asarray(x, dtype)


# Reductions


@traced
def _combine(trace: Trace, x: Any, op: Any) -> Any:
    return trace.layout.reduce(x, op)


@traced
def _best(trace: Trace, keys: Any, op: str) -> Any:
    """Returns the first extreme or NaN, and its index."""
    wide = keys.astype(np.int32) if keys.dtype.itemsize < 4 else keys
    return trace.layout.reduce((wide, positions(keys)), op, propagate_nan=True)


def reduce_row(
    x: Any,
    op: Any = "sum",
    axis: Any = None,
    *,
    skip_nan: bool = False,
    dtype: Any = None,
    keepdims: bool = False,
    out: Any = None,
) -> Any:
    """Stands for `reduce` inside a function of one row."""
    _check_keywords(axis, out)
    check_operator(op, REDUCE_OPERATORS, isinstance(x, tuple), skip_nan)
    if not isinstance(op, str) and len(x[0] if isinstance(x, tuple) else x) == 0:
        raise ValueError("a reduction with a function needs at least one element")
    if not isinstance(op, str) or op in BITWISE:
        return _combine(_converted(x, dtype), op)
    function: Any = _FUNCTIONS[op][skip_nan]
    return (
        function(x, dtype=dtype) if op in ("sum", "prod", "mean", "var") else function(_converted(x, dtype))
    )


def _summary(x: Any, op: Any, skip_nan: bool, dtype: Any) -> tuple[Any, ...]:
    """Returns all that a reduction needs to know of a piece."""
    if op in ("argmin", "argmax"):
        x = _converted(x, dtype)
        if not skip_nan:
            return _best(x, op)
        return *_best(np.where(np.isnan(x), np.inf if op == "argmin" else -np.inf, x), op), (x == x).any()
    if op not in ("mean", "var"):
        result = reduce_row(x, op, skip_nan=skip_nan, dtype=dtype)
        return result if isinstance(result, tuple) else (result,)
    x = _converted(x, np.result_type(x, 0.0) if dtype is None else dtype)
    count = np.int32(np.count_nonzero(x == x) if skip_nan else len(x))
    total = np.nansum(x) if skip_nan else x.sum()
    if op == "mean":
        return (total, count) if skip_nan else (total,)
    mean = total / x.dtype.type(max(count, 1))
    distances = np.where(x >= -np.inf, x - mean, 0) if skip_nan else x - mean
    return mean, (distances * distances).sum(), count


def _merged(
    summaries: tuple[Any, ...], op: Any, skip_nan: bool, dtype: Any, is_tuple: bool, span: int
) -> tuple[Any, ...]:
    """Returns the summary of a run of pieces, each of which has `span` elements."""
    if op in ("argmin", "argmax"):
        value, piece = _best(summaries[0], op)
        return (
            value,
            int(piece) * span + np.int64(summaries[1][piece]),
            *[flags.any() for flags in summaries[2:]],
        )
    if op == "mean":
        return tuple([each.sum() for each in summaries])
    if op == "var":
        means, squares, counts = [each.astype(np.float64) for each in summaries]
        count = counts.sum()
        mean = (means * counts).sum() / max(count, 1)
        return mean, (squares + np.where(counts > 0, counts * (means - mean) ** 2, 0)).sum(), count
    # A NaN in a sum of numbers, as from inf - inf, must not be skipped in turn.
    skips = skip_nan and op in ("min", "max")
    return _summary(
        summaries if is_tuple else summaries[0], op, skips, summaries[0].dtype if dtype is not None else None
    )


def _finished(summary: tuple[Any, ...], op: Any, skip_nan: bool, length: int) -> tuple[Any, ...]:
    """Returns the results for the summary of a whole row of `length` elements."""
    if op in ("argmin", "argmax"):
        return (summary[1] if not skip_nan or summary[2] else np.int64(-1),)
    if op == "mean":
        return (summary[0].dtype.type(np.float64(summary[0]) / (summary[1] if skip_nan else length)),)
    return (summary[1] / summary[2],) if op == "var" else summary


def reduce_piece(options: Any, is_first: bool, is_last: bool, span: int, length: int, *rows: Any) -> Any:
    """Does one level of a reduction. The first level reads the array, and the last gives the result."""
    op, skip_nan, dtype, is_tuple = options
    x = rows if is_tuple else rows[0]
    if is_first and is_last:
        return reduce_row(x, op, skip_nan=skip_nan, dtype=dtype)
    summary = (
        _summary(x, op, skip_nan, dtype) if is_first else _merged(rows, op, skip_nan, dtype, is_tuple, span)
    )
    return _finished(summary, op, skip_nan, length) if is_last else summary


# Scans


def check_scan(op: Any, has_head: bool, exclusive: bool, has_initial: bool) -> None:
    if exclusive and not isinstance(op, str) and (has_head or not has_initial):
        raise Misuse(
            "a function has no identity, so an exclusive scan with one needs initial, and cannot have head"
        )


def scanned_elements(x: Any, op: Any, skip_nan: bool, dtype: Any) -> Any:
    """Returns the elements in the type of the scan's results."""
    if op not in ("sum", "prod"):
        return _converted(x, dtype)
    if skip_nan and x.dtype.kind == "f":
        x = np.where(np.isnan(x), op == "prod", x)
    return _converted(x, np.zeros(1, x.dtype).sum().dtype if dtype is None else dtype)


@traced
def _scan(
    trace: Trace,
    x: Any,
    op: Any,
    head: Any,
    exclusive: bool,
    reverse: bool,
    initial: Any,
    propagate_nan: bool,
) -> Any:
    dtype = x.dtype if op in ("sum", "prod") else None
    options = {"exclusive": exclusive, "reverse": reverse, "initial": initial, "propagate_nan": propagate_nan}
    return trace.layout.scan(x, op, head=head, dtype=dtype, **options)


def scan_row(
    x: Any,
    op: Any = "sum",
    axis: Any = -1,
    *,
    head: Any = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Stands for `scan` inside a function of one row."""
    _check_keywords(axis, out)
    check_operator(op, SCAN_OPERATORS, isinstance(x, tuple), skip_nan)
    check_scan(op, head is not None, exclusive, initial is not None)
    heads = None if head is None else np.asarray(head, bool)
    return _scan(
        scanned_elements(x, op, skip_nan, dtype),
        op,
        heads,
        exclusive,
        reverse,
        initial,
        op in ("min", "max") and not skip_nan,
    )


@traced
def _piece_step(
    trace: Trace, method: str, like: Any, op: Any, flags: tuple[bool, ...], *arguments: Any
) -> Any:
    return getattr(PieceScan(trace, like, op, *flags), method)(*arguments)


def _zeros(options: Any) -> Any:
    """Returns an element of the type in which a scan computes."""
    op, skip_nan, dtype, is_tuple, dtypes = options[:5]
    rows = tuple([np.zeros(1, computed_as(each)) for each in dtypes])
    dtype = None if dtype is None else computed_as(dtype)
    elements = scanned_elements(rows if is_tuple else rows[0], op, skip_nan, dtype)
    return tuple([each[0] for each in elements]) if is_tuple else elements[0]


def _step(method: str, options: Any, *arguments: Any) -> Any:
    """Calls a method of `PieceScan`, for a scan with these `options`."""
    op, skip_nan, _, _, _, has_head, exclusive, reverse = options
    flags = has_head, exclusive, reverse, op in ("min", "max") and not skip_nan
    return _piece_step(method, _zeros(options), op, flags, *arguments)


def _split(options: Any, arrays: tuple[Any, ...]) -> tuple[Any, Any, tuple[Any, ...]]:
    """Returns a level's elements, its heads, and the arguments after those."""
    _, _, _, is_tuple, dtypes, has_head, _, _ = options
    count = len(dtypes)
    return (
        arrays[:count] if is_tuple else arrays[0],
        arrays[count] if has_head else None,
        arrays[count + has_head :],
    )


def _initial(options: Any, given: tuple[Any, ...]) -> Any:
    return None if not given else given if options[3] else given[0]


def scan_whole(options: Any, *arguments: Any) -> Any:
    """Scans a row that needs no pieces. The arguments are the elements, the heads, and `initial`."""
    op, skip_nan, dtype, _, _, _, exclusive, reverse = options
    x, head, initial = _split(options, arguments)
    keywords = {
        "head": head,
        "exclusive": exclusive,
        "reverse": reverse,
        "skip_nan": skip_nan,
        "dtype": dtype,
    }
    return scan_row(x, op, initial=_initial(options, initial), **keywords)


def scan_piece(options: Any, is_first: int, *arguments: Any) -> Any:
    """Returns a piece's scan if the arguments end with its carry, and otherwise its state."""
    x, head, carry = _split(options, arguments)
    x, heads = scanned_elements(x, *options[:3]), None if head is None else head.astype(bool)
    return (
        _step("results", options, x, heads, is_first, carry)
        if carry
        else _step("state_of", options, x, heads, is_first)
    )


def scan_states(options: Any, count: int, is_top: bool, *arguments: Any) -> Any:
    """Does what `scan_piece` does, one level higher.

    The first `count` arguments are the rows that hold the states of some pieces. At the top level, the
    arguments after those are the scan's `initial`, and at other levels they are the carry.
    """
    states, carry = arguments[:count], arguments[count:]
    if is_top:
        return _step("carries", options, states, _step("start", options, _initial(options, carry)))
    return _step("carries", options, states, carry) if carry else _step("state_of_states", options, states)
