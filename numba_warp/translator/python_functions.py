"""Python's built-in functions, and those of `math`, for arguments that are known only at run time."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.errors import Misuse
from ..intrinsics.fragments.arithmetic import special_function
from ..intrinsics.fragments.control import require
from ..intrinsics.fragments.tracing import Trace
from . import bools, sequences
from .arithmetic import apply_operator, apply_ufunc, truth
from .context import Context
from .operands import as_integer, as_numeric, cast, same
from .registry import HANDLERS, translates
from .subscripts import get_item
from .values import (
    Closure,
    Failure,
    Generator,
    List,
    Message,
    OneShot,
    Range,
    Value,
    describe,
    dtype_of,
    is_list,
    is_number,
    is_python_number,
    is_row,
    map_leaves,
)

_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
HANDLERS |= {len: sequences.length, range: sequences.make_range, bool: truth, operator.getitem: get_item}
HANDLERS |= {
    slice: lambda context, *bounds: slice(*bounds),
    pow: lambda context, base, exp: apply_operator(context, operator.pow, base, exp),
    operator.index: lambda context, number: as_integer(context, number, "the argument"),
    tuple: sequences.items_of,
}


@translates(list)
def _list(context: Context, iterable: Any) -> Any:
    if is_row(iterable) or isinstance(iterable, Range):
        row = as_numeric(context, iterable)
        listed = context.record(same, row, formula=row.formula, is_python=True)
        return bools.with_forms(context, listed, bools.forms_of(iterable))
    return List(sequences.items_of(context, iterable))


def _sample(thing: Any, form: type | None = None) -> Any:
    """Returns an object of the type that a value has when NumPy runs the function."""
    if not isinstance(thing, Value):
        return thing
    if form in thing.forms and form is not None and not is_list(thing):
        return np.zeros(1, bool) if thing.is_row else form(0)
    zero = np.zeros(1, thing.dtype) if thing.is_row else thing.dtype.type(0)
    return zero.tolist() if thing.is_python else zero


def _container_sample(thing: Any) -> Any:
    if isinstance(thing, Message | Failure):
        return thing.text if isinstance(thing, Message) else thing.exception
    if isinstance(thing, OneShot):
        return (each for each in range(0)) if isinstance(thing.sequence, Generator) else iter(())
    return [*thing.items] if isinstance(thing, List) else thing


def _by_type(function: Callable[..., Any], context: Context, *args: Any) -> Any:
    """Answers a question such as `isinstance` now, by asking it of samples of the values' types."""
    if function is callable and isinstance(args[0], Closure):
        return True
    answer = context.natively(function, *map(_container_sample, map_leaves(_sample, args)))
    for form in bools.BOOLS if bools.are_mixed(args) else ():
        samples = map_leaves(functools.partial(_sample, form=form), args)
        if context.natively(function, *map(_container_sample, samples)) != answer:
            raise bools.refusal("its type")
    return answer


for _function in (isinstance, type, callable, hasattr, np.isscalar, np.ndim, np.result_type, np.iscomplexobj):
    HANDLERS[_function] = functools.partial(_by_type, _function)


def _number(context: Context, thing: Any) -> Any:
    if not is_number(thing):
        raise Misuse(f"it takes one number, and is given {describe(thing)}: NumPy's functions take arrays")
    return thing


@translates(float)
def _float(context: Context, number: Any) -> Any:
    return cast(context, _number(context, number), _FLOAT64, is_python=True)


def _to_int(rounding: np.ufunc, context: Context, number: Any) -> Any:
    if dtype_of(_number(context, number)).kind == "f":
        number = apply_ufunc(context, rounding, [number])
    if dtype_of(number).kind == "f" or dtype_of(number) == np.uint64:
        context.record(_require_64_bits, number)
    return cast(context, number, _INT64, is_python=True)


def _require_64_bits(trace: Trace, number: Any) -> None:
    require(abs(number.astype(np.float64)) < 2.0**63, "NaN or a huge number cannot become a Python integer")


_ROUNDINGS: dict[Any, np.ufunc] = {
    int: np.trunc,
    math.trunc: np.trunc,
    math.floor: np.floor,
    math.ceil: np.ceil,
}
HANDLERS |= {function: functools.partial(_to_int, rounding) for function, rounding in _ROUNDINGS.items()}


@translates(round)
def _round(context: Context, number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _to_int(np.rint, context, number)
    rounded = context.call(np.round, (_number(context, number), ndigits))
    return cast(context, rounded, dtype_of(rounded), is_python_number(number))


def _math(ufunc: np.ufunc, context: Context, *numbers: Any) -> Any:
    if len(numbers) != ufunc.nin:
        raise Misuse(f"it is given {len(numbers)} numbers, and in a kernel it takes {ufunc.nin}")
    result = apply_ufunc(
        context, ufunc, [cast(context, _number(context, each), _FLOAT64) for each in numbers]
    )
    return cast(context, result, result.dtype, is_python=True)


_RENAMED = {
    "pow": "power",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}
_UNCHANGED = (
    "cbrt", "copysign", "cos", "cosh", "degrees", "exp", "exp2", "expm1", "fabs", "fmod", "hypot",
    "isfinite", "isinf", "isnan", "log10", "log1p", "log2", "radians", "sin", "sinh", "sqrt", "tan", "tanh",
)  # fmt: skip
for _name, _numpy_name in (_RENAMED | {name: name for name in _UNCHANGED}).items():
    if hasattr(math, _name):
        HANDLERS[getattr(math, _name)] = functools.partial(_math, getattr(np, _numpy_name))


@translates(math.log)
def _log(context: Context, x: Any, base: Any = None) -> Any:
    natural = _math(np.log, context, x)
    return (
        natural
        if base is None
        else apply_operator(context, operator.truediv, natural, context.call(math.log, (base,)))
    )


#: The functions of `math` and `scipy.special` that NumPy lacks, and their names in C.
SPECIAL_FUNCTIONS = {"erf": "erf", "erfc": "erfc", "erfinv": "erfinv", "gamma": "tgamma", "ndtr": "normcdf"}
SPECIAL_FUNCTIONS |= {"lgamma": "lgamma", "gammaln": "lgamma", "ndtri": "normcdfinv"}


def special(name: str, context: Context, x: Any) -> Any:
    """Translates a call of one of the `SPECIAL_FUNCTIONS`, on a number or a row."""
    x = as_numeric(context, x)
    x = x if dtype_of(x).kind == "f" else cast(context, x, _FLOAT64)
    return context.record(
        _special, x, SPECIAL_FUNCTIONS[name], **({"formula": x.formula} if is_row(x) else {})
    )


def _special(trace: Trace, x: Any, name: str) -> Any:
    return trace.elementwise(special_function, x, name)


def _special_of_number(name: str, context: Context, x: Any) -> Any:
    return _float(context, special(name, context, _float(context, x)))


for _name in SPECIAL_FUNCTIONS.keys() & vars(math).keys():
    HANDLERS[getattr(math, _name)] = functools.partial(_special_of_number, _name)
