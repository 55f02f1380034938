"""Calls of NumPy's ufuncs, and of the functions that `functions/` defines for rows."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..functions import registry as kinds
from ..intrinsics.device_call import DeviceCall
from ..intrinsics.fragments import OVERLOADS
from ..intrinsics.fragments.tracing import Trace
from . import bools, changes, substitutes
from .arithmetic import apply_ufunc, where
from .callables import check_call
from .context import Context
from .formulas import UNKNOWN, at_most, formula
from .operands import (
    as_dtype,
    as_integer,
    as_numeric,
    as_row,
    broadcast,
    cast,
    check_lengths,
    common_dtype,
    to_python,
)
from .registry import translates
from .subscripts import get_item
from .values import (
    Quantiles,
    Range,
    Value,
    computed_as,
    describe,
    formula_of,
    is_array,
    is_number,
    is_row,
    members,
    memory_of,
)


def call_ufunc(context: Context, ufunc: np.ufunc, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Translates a ufunc's call, which may have the keywords `out`, `where` and `dtype`."""
    operands, options = (
        args[: ufunc.nin],
        dict(zip(["out"], args[ufunc.nin :], strict=False)) | dict(keywords),
    )
    out, mask, dtype = options.pop("out", None), options.pop("where", True), options.pop("dtype", None)
    if options or len(operands) < ufunc.nin:
        raise Misuse(f"it takes {ufunc.nin} operands, and the keywords out, where and dtype")
    forms = bools.after_ufunc(ufunc, operands, is_operator=False) if dtype is None else None
    result = apply_ufunc(context, ufunc, operands, None if dtype is None else as_dtype(dtype))
    result = bools.with_forms(context, result, forms)
    if out is None:
        if mask is not True:
            raise Misuse("where= needs out=, whose elements stay as they are where it is false")
        return result
    if not is_array(out):
        raise Misuse("out= must be an array")
    if is_number(result):
        result = context.call(np.full, (context.call(len, (out,)), result))
    result = changes.into(context, out, result)
    result = result if mask is True else where(context, mask, result, out)
    changes.replace(context, out, result)
    return result


@translates(np.where)
def _where(context: Context, condition: Any, *choices: Any) -> Any:
    if len(choices) not in (0, 2):
        raise Misuse("it takes a condition, and either two choices or none")
    return where(context, condition, *choices) if choices else context.call(np.nonzero, (condition,))


@functools.cache
def _annotations(call: DeviceCall) -> dict[str, Any]:
    return inspect.get_annotations(call._declaration, eval_str=True)


def call_overload(context: Context, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Translates a call of a function from `functions/`. Its annotations say how to convert arguments."""
    annotations = _annotations(call := OVERLOADS[function])
    args, keywords = _with_chosen_elements(context, function, args, dict(keywords))
    given = check_call(call._declaration, args, keywords)
    if function in _KEEP_SHAPE and is_number(args[0] if args else None):
        return get_item(context, context.call(function, (as_row(context, args[0]), *args[1:]), keywords), 0)
    if function is np.diff:
        given = _with_joined_ends(context, given)
    if isinstance(given.get("q"), range | Range):
        given["q"] = as_numeric(context, given["q"])
    if is_row(q := given.get("q")) and given.get("method", "linear") == "linear":
        options = 100 if "percentile" in call.name else 1, call.name.startswith("nan")
        return context.call(
            substitutes.numerical.quantiles, (as_row(context, given["a"]), as_row(context, q), *options)
        )
    given = {name: _converted(context, annotations[name], own) for name, own in given.items()}
    operands = {
        name: own for name, own in given.items() if annotations[name] is kinds.Operand and own is not None
    }
    if operands:
        return _elementwise(context, call, given, operands)
    result = context.record(_call, call, given, **_facts(context, function, given))
    if q is not None and isinstance(result, tuple):
        return as_row(context, result) if is_array(q) else Quantiles(result)
    return result


def _with_chosen_elements(
    context: Context, function: Any, args: Sequence[Any], keywords: dict[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    """Turns a reduction's `where` and `initial` into a row that has just the elements to reduce."""
    if args and function in _TAKE_WHERE and (mask := keywords.pop("where", True)) is not True:
        args = context.call(operator.getitem, (as_row(context, args[0]), mask)), *args[1:]
    if args and function in _TAKE_INITIAL and (initial := keywords.pop("initial", None)) is not None:
        row = as_row(context, args[0])
        args = context.call(np.append, (row, cast(context, initial, row.dtype))), *args[1:]
    return args, keywords


def _with_joined_ends(context: Context, given: dict[str, Any]) -> dict[str, Any]:
    """Joins the `prepend` and `append` of `np.diff` to the row, if either of them is an array."""
    before, after = given.get("prepend"), given.get("append")
    if all(end is None or is_number(end) for end in (before, after)):
        return given
    if isinstance(n := given.get("n", 1), Value):
        raise Misuse("n must be known while compiling where prepend or append is given")
    # With n=0, NumPy returns the row without its ends.
    parts = tuple(each for each in (before, given["a"], after) if each is not None) if n else (given["a"],)
    return given | {"a": context.call(np.concatenate, (parts,)), "prepend": None, "append": None}


# For a number these give a number, where the other functions of a row treat it as a row of one element.
_KEEP_SHAPE = (np.zeros_like, np.ones_like, np.full_like, np.empty_like, np.flip)
_TAKE_INITIAL = (np.min, np.max, np.amin, np.amax, np.nanmin, np.nanmax)
_TAKE_WHERE = (
    *_TAKE_INITIAL,
    np.sum,
    np.prod,
    np.mean,
    np.var,
    np.std,
    np.any,
    np.all,
    np.nansum,
    np.nanmean,
)


def _converted(context: Context, kind: Any, argument: Any) -> Any:
    """Converts an argument to the `kind` that its parameter is annotated with."""
    if argument is None:
        return None
    if kind is kinds.Row or (kind is kinds.ArrayLike and not is_number(argument)):
        return as_row(context, argument)
    if kind is kinds.Operand:
        return as_numeric(context, argument)
    if kind is kinds.Integer:
        return as_integer(context, argument, "a count")
    if kind is kinds.DType:
        return computed_as(as_dtype(argument))
    if kind is kinds.Numbers and not is_number(argument):
        return argument if is_row(argument) else _as_numbers(argument)
    return argument.item() if isinstance(argument, np.integer | np.bool_) else to_python(argument)


def _as_numbers(sequence: Any) -> tuple[Any, ...]:
    numbers = sequence.tolist() if isinstance(sequence, np.ndarray) else members(sequence)
    if not numbers or not all(map(is_number, numbers)):
        raise Misuse(f"q must be a number or a sequence of one or more, and is {describe(sequence)}")
    return tuple(numbers)


def _call(trace: Trace, call: DeviceCall, given: Mapping[str, Any]) -> Any:
    return trace._replace(fastmath=False).call(call, **given)


def _elementwise(context: Context, call: DeviceCall, given: dict[str, Any], operands: dict[str, Any]) -> Any:
    if not all(map(is_number, operands.values())):
        rows, facts = broadcast(context, [*operands.values()])
        return context.record(_call, call, given | dict(zip(operands, rows, strict=True)), **facts)
    dtype, first = common_dtype([*operands.values()]), next(iter(operands))
    return context.record(_on_number, call, given | {first: cast(context, given[first], dtype)}, first)


def _on_number(trace: Trace, call: DeviceCall, given: Mapping[str, Any], name: str) -> Any:
    """Calls a function of rows on the number `given[name]`, as a row of one element."""
    return trace.as_scalar(_call(trace, call, {**given, name: trace.as_one_item(trace.typed(given[name]))}))


def _facts(context: Context, function: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keywords for `Context.record` that give the length of a function's result."""
    rows = [own for own in given.values() if is_row(own)]
    lengths = [*map(formula_of, rows)]
    if function in (np.dot, np.matmul, np.average, np.trapezoid) and len(rows) == 2:
        check_lengths(context, *lengths)
    if function in (np.convolve, np.correlate):
        mode = given.get("mode", "full" if function is np.convolve else "valid")
        length = formula(_convolved_length, *(*lengths, 1)[:2], mode)
    elif function is np.diff:
        ends = sum(given.get(end) is not None for end in ("prepend", "append"))
        length = formula(_differenced_length, lengths[0], ends, formula_of(given.get("n", 1)))
    elif function is np.flip:
        return {"formula": lengths[0], "memory": memory_of(rows[0])}
    elif function is np.flatnonzero:
        return {"formula": at_most(lengths[0])}
    else:
        follows = {np.take: "indices", np.searchsorted: "v", np.interp: "x"}.get(function)
        source = given[follows] if follows else rows[0] if rows else None
        return {"row_formula": formula_of(source) if is_row(source) else UNKNOWN}
    context.may_grow(length)
    return {"formula": length}


def _convolved_length(n: int, m: int, mode: str) -> int:
    return {"full": n + m - 1, "same": max(n, m)}.get(mode, abs(n - m) + 1) if n and m else 0


def _differenced_length(length: int, ends: int, n: int) -> int:
    return max(length + ends - n, 0) if n else length
