"""`implements`, which makes a plain function one of NumPy's for fragments, and its kinds of parameter."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np

from ..core.types import TupleType, at_run_time, is_real
from ..emit import Emitter
from ..intrinsics.arguments import Argument
from ..intrinsics.device_call import Call, DeviceCall, Lowering
from ..intrinsics.fragments import OVERLOADS, Fragment
from ..intrinsics.fragments.operands import common_placement, fragment_type, operand_types
from ..intrinsics.fragments.tracing import Trace, Traced

Function = TypeVar("Function", bound=Callable[..., Any])


def _check_axis(argument: Argument) -> None:
    if argument.known() is not None and (
        type(argument.constant) is not int or argument.constant not in (0, -1)
    ):
        argument.refuse("must be None, 0 or -1: a fragment has one dimension")


def _check_number(argument: Argument) -> None:
    if not is_real(at_run_time(argument.type)):
        argument.refuse("must be a real number")


def _check_numbers(argument: Argument) -> None:
    kind = at_run_time(argument.type)
    if not is_real(kind) and not (isinstance(kind, TupleType) and len(kind) and all(map(is_real, kind))):
        argument.refuse("must be a real number or a tuple of them")


def _check_array_like(argument: Argument) -> None:
    kind = at_run_time(argument.type)
    if not isinstance(kind, TupleType):
        operand_types([argument])
    elif not kind.members or not all(map(is_real, kind)):
        argument.refuse("must be a fragment or a tuple of real numbers")


def _numpy_dtype(argument: Argument) -> np.dtype[Any] | None:
    if (dtype := argument.dtype()) is not None and not is_real(dtype):
        argument.refuse("must be a real type: a fragment holds no complex numbers")
    return None if dtype is None else np.dtype(dtype.name)


# A parameter's annotation holds the check that a user's argument must pass. One whose default is None also
# takes None.
Row = Annotated[Any, fragment_type]
#: A fragment or a real scalar.
Operand = Annotated[Any, lambda argument: operand_types([argument])]
#: A fragment, a real scalar or a tuple of scalars. `as_row` makes a fragment of any of them.
ArrayLike = Annotated[Any, _check_array_like]
#: A real scalar, or a tuple of them.
Numbers = Annotated[Any, _check_numbers]
#: A real scalar or an integer scalar. The function gets an integer constant as a Python `int`.
Number = Annotated[Any, _check_number]
Integer = Annotated[Any, Argument.integer]
#: A bool that is known while compiling.
Flag = Annotated[bool, Argument.flag]
Axis = Annotated[int | None, _check_axis]
#: The function gets a NumPy dtype, however the user named it.
DType = Annotated[Any, _numpy_dtype]


def one_of(*choices: str) -> Callable[[Argument], None]:
    """Returns the check of a parameter that takes one of some constant strings."""

    def check(argument: Argument) -> None:
        if argument.known() not in choices:
            argument.refuse(f"must be {' or '.join(map(repr, choices))}".replace("'", '"'))

    return check


def implements(*numpy_functions: Any, method: bool = False, name: str = "") -> Callable[[Function], Function]:
    """Returns a decorator that makes kernels use a function wherever they call one of `numpy_functions`.

    With `method`, the function also becomes a method of fragments. The method and the error messages use
    `name`, which by default is the function's own name without a trailing underscore.
    """

    def register(function: Function) -> Function:
        call = DeviceCall(name or function.__name__.rstrip("_"), function)
        call.definition = functools.partial(_lower, function)
        OVERLOADS.update(dict.fromkeys(numpy_functions, call))
        if method:
            setattr(Fragment, call.name, call)
        return function

    return register


@functools.cache
def _checks(function: Callable[..., Any]) -> dict[str, tuple[Callable[[Argument], object], ...]]:
    annotations = inspect.get_annotations(function, eval_str=True)
    return {name: getattr(kind, "__metadata__", ()) for name, kind in annotations.items() if name != "return"}


def _lower(function: Callable[..., Any], call: Call) -> Lowering:
    """Checks a call's arguments, and traces the function now for its result's type and later for code."""
    checks, parameters = _checks(function), inspect.signature(function).parameters
    arguments = (getattr(call, name) for name in parameters)
    given = [
        each
        for each in arguments
        if each.is_given and not (each.is_none and parameters[each.name].default is None)
    ]
    for argument in given:
        for check in checks[argument.name]:
            check(argument)

    def value_of(argument: Argument, trace: Trace) -> Any:
        if _numpy_dtype in checks[argument.name]:
            return _numpy_dtype(argument)
        return trace.python_value(argument.type, iter(argument.scalars(trace.e) if trace.e else ()))

    def run(e: Emitter | None) -> Traced:
        trace = Trace(call.compiler, common_placement(call.types), e)
        return trace.typed(function(**{argument.name: value_of(argument, trace) for argument in given}))

    return Lowering(run(None).kind, lambda e: run(e).registers)
