"""Keeps track of bools that have been promoted, where paths meet or in a list.

Promotion keeps a bool's value, but not its behaviour. `True + True` is 2 in Python and True in NumPy,
`~True` is -2 and False, and as indices NumPy's bools are a mask. A promoted `Value` therefore lists the
`forms` that it may really have: `bool`, `np.bool_`, or `int` for any other number. An operation whose
answer depends on the form is refused.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import Misuse
from .context import Context
from .values import (
    List,
    Value,
    dtype_of,
    is_array,
    is_number,
    is_python_number,
    map_leaves,
    members,
    values_in,
)

Forms = frozenset[type]
BOOLS: Forms = frozenset([bool, np.bool_])
# Of bools these give a bool, with the value that they give of 0 and 1.
_CLOSED = (
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.multiply, np.absolute, np.maximum, np.minimum, np.fmax,
    np.fmin, np.floor, np.ceil, np.trunc,
)  # fmt: skip
_DIFFERING = (np.add, np.subtract, np.negative, np.invert)
# These treat a bool as 0 or 1, and their result is the same kind of thing either way.
_COUNT = (
    "all", "allclose", "any", "argmax", "argmin", "argsort", "array_equal", "average", "bincount", "corrcoef",
    "count_nonzero", "cov", "cumprod", "cumsum", "flatnonzero", "interp", "isclose", "isin", "mean", "median",
    "nanmean", "nanstd", "nansum", "nanvar", "nonzero", "norm", "prod", "searchsorted", "shape", "size",
    "std", "sum", "var",
)  # fmt: skip
# These return some of the elements that they are given.
_PICK = (
    "amax", "amin", "append", "array", "asarray", "clip", "concatenate", "copy", "flip", "full", "hstack",
    "max", "min", "nanmax", "nanmin", "ravel", "repeat", "roll", "sort", "squeeze", "take", "tile", "where",
)  # fmt: skip
_MULTIPLY = ("convolve", "correlate", "dot", "inner", "vdot")
_ASK_FOR_TYPE = (np.isscalar, np.ndim, np.result_type, np.iscomplexobj)


def refusal(what: str) -> Misuse:
    return Misuse(
        f"this value is a bool on one path and another type on another, and {what} depends on which: "
        "convert it first, as with int(x), np.bool_(x) or x.astype(int)"
    )


def _declared(thing: Any) -> type:
    """Returns the form in which the kernel holds a number, or the elements of an array."""
    return int if dtype_of(thing).kind != "b" else bool if is_python_number(thing) else np.bool_


def forms_of(thing: Any) -> Forms:
    """Returns the forms that a number may have, or the elements of an array or a sequence."""
    if isinstance(thing, tuple | List):
        return frozenset().union(*map(forms_of, members(thing) or ()))
    if isinstance(thing, Value) and thing.forms:
        return thing.forms
    return frozenset([_declared(thing) if is_number(thing) or isinstance(thing, Value | np.ndarray) else int])


def _in_numpy(thing: Any) -> Forms:
    """Returns the forms that an operand may have once NumPy has converted it."""
    if isinstance(thing, tuple | List):
        each = [*map(_in_numpy, members(thing) or ())]
        may_be = {np.bool_: all(np.bool_ in own for own in each), int: any(int in own for own in each)}
        return frozenset(form for form in may_be if may_be[form])
    return frozenset(int if form is int else np.bool_ for form in forms_of(thing))


def in_python(thing: Any) -> Forms:
    """Returns the forms that `item()` or `tolist()` gives."""
    return frozenset(int if form is int else bool for form in forms_of(thing))


def are_mixed(things: Any) -> bool:
    return any(each.forms for each in values_in(things))


def may_be_bool_or_number(thing: Any) -> bool:
    return len(_in_numpy(thing)) > 1


def hidden(value: Value, forms: Forms) -> Forms:
    """Returns the field `forms` for a value that may have these, which is empty if its type says it all."""
    if forms <= {declared := _declared(value)}:
        return frozenset()
    return forms | {declared} if int in forms else forms


def with_forms(context: Context, thing: Any, forms: Forms | None) -> Any:
    """Returns a value that is like `thing`, and may have these forms. None leaves it as it is."""
    if forms is None or not isinstance(thing, Value) or (forms := hidden(thing, forms)) == thing.forms:
        return thing
    facts = {name: own for name, own in vars(thing).items() if name != "kind"}
    return context.record(_relabelled, thing, **facts | {"forms": forms})


def _relabelled(trace: Any, value: Any) -> Any:
    return value


def after_ufunc(ufunc: np.ufunc, operands: Sequence[Any], is_operator: bool) -> Forms | None:
    """Returns the forms of a ufunc's result, and refuses the call if its value depends on the operands'."""
    if not are_mixed(tuple(operands)) or ufunc not in (*_CLOSED, *_DIFFERING):
        return None
    choices = [forms_of(each) if is_operator and is_number(each) else _in_numpy(each) for each in operands]
    results = frozenset(_result(ufunc, own) for own in itertools.product(*choices))
    # The kernel's own types count too: it holds a list of Python's bools as NumPy's.
    held = [_declared(each) for each in operands if is_number(each) or is_array(each)]
    computed = {_result(ufunc, held)} if is_operator and len(held) == len(operands) else set()
    if ufunc in _DIFFERING and len(results | computed) > 1:
        raise refusal("the result of this operation")
    return results


def _result(ufunc: np.ufunc, forms: Sequence[type]) -> type:
    if int in forms or np.bool_ in forms:
        return int if int in forms else np.bool_
    return bool if ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor) else int


def _is_of_rows(function: Any) -> bool:
    """Tells whether a function is NumPy's, `nw.reduce` or `nw.scan`. The others do their own checking."""
    if isinstance(function, np.ufunc) or function in _ASK_FOR_TYPE:
        return False
    is_method = isinstance(getattr(function, "__self__", None), np.ufunc)
    return is_method or str(getattr(function, "__module__", None)).startswith(("numpy", "numba_warp.arrays"))


def _picked(name: str, given: tuple[Any, ...]) -> Forms:
    """Returns the forms of the result of one of the functions in `_PICK`."""
    if name in ("array", "asarray", "full", "concatenate") and any(
        isinstance(each, type | np.dtype | str) for each in given
    ):
        return frozenset()
    sources = given[1:] if name in ("where", "full") else given if name in ("append", "clip") else given[:1]
    return _in_numpy(tuple(each for each in sources if each is not None))


def for_call(
    context: Context, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any, Any, Forms | None]:
    """Checks a call of a function of rows. Returns its arguments without forms, and the result's forms."""
    if not are_mixed(given := (*args, *keywords.values())) or not _is_of_rows(function):
        return args, keywords, None
    name = function.__name__
    is_safe = name in (*_PICK, *_COUNT) or isinstance(function, type)
    is_safe |= name in _MULTIPLY and np.bool_ not in _in_numpy(given[:2])
    if not is_safe and any(map(may_be_bool_or_number, given)):
        raise refusal("the result")
    args, keywords = map_leaves(
        lambda each: with_forms(context, each, frozenset()), (tuple(args), dict(keywords))
    )
    return args, keywords, _picked(name, given) if name in _PICK else None
