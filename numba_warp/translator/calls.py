"""`Translator`, which decides how each call is translated."""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import MethodType
from typing import Any

import numpy as np

from ..core.dtypes import parse_dtype
from ..core.errors import Misuse
from ..core.fragments import FragmentType
from ..core.scalars import Scalar
from ..core.types import NOTHING, Function, TupleType, Type, at_run_time, members_of
from ..intrinsics.device_call import DeviceCall
from ..intrinsics.fragments import OVERLOADS
from ..intrinsics.fragments.tracing import Trace
from ..ops.elementwise import UFUNCS
from ..ops.table import ALIASES
from . import bools, creation, flow, iterators, numpy_calls, sequences, strings, substitutes  # noqa: F401 (they fill the registry)
from .arithmetic import OPERATORS, apply_operator
from .attributes import call_method
from .callables import check_call, is_device_function, is_named_tuple, is_plain, is_pure, name_of, writes
from .conditions import Condition
from .context import Context, Raised
from .contraction import contract
from .formulas import UNKNOWN
from .frames import Frame
from .instructions import ignore
from .operands import as_kind, as_row, from_python, to_python
from .program import Block, Operator, Routine
from .python_functions import SPECIAL_FUNCTIONS, special
from .registry import HANDLERS, SUBSTITUTES
from .values import (
    Closure,
    Failure,
    Generator,
    List,
    Maybe,
    Method,
    Range,
    Value,
    describe,
    dtype_of,
    is_array,
    is_constant,
    is_number,
    is_row,
    map_leaves,
    members,
    walk,
    with_members,
)

_MOST_DEPTH = 48
_IGNORED = (ignore, warnings.warn, warnings.simplefilter, warnings.filterwarnings, np.seterr)


class Translator(Context):
    """A context that can translate calls.

    A pure function of constants is called now. A plain function is inlined, by translating its bytecode. A
    function that we know goes to its handler or substitute, and a device function becomes one step.
    """

    #: Whether the function calls a device function, which only a Numba compiler can compile.
    calls_compiler = False

    def call(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any] | None = None) -> Any:
        function, args, keywords = self._unwrapped(function, tuple(args), dict(keywords or {}))
        if isinstance(function, Method):
            return call_method(self, function, args, keywords)
        if any(function is each for each in _IGNORED):
            return None
        if isinstance(function, type) and issubclass(function, BaseException):
            return self._exception(function, args)
        if is_device_function(function):
            return self._call_device_function(function, args, keywords)
        if isinstance(function, Closure) or is_plain(function):
            return self._enter(function, args, keywords)
        if not callable(function):
            raise Misuse(f"{describe(function)} cannot be called")
        args = iterators.with_items(self, function, args)
        if is_named_tuple(function) or function is dict:
            return self.natively(function, *args, **keywords)
        if is_pure(function) and is_constant((args, keywords)) and not writes(function, args, keywords):
            function = (
                np.zeros if function is np.empty else np.zeros_like if function is np.empty_like else function
            )
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.guards.watch((args, keywords))
                return from_python(self.natively(function, *to_python(args), **to_python(keywords)))
        if message := strings.from_call(function, args):
            return message
        try:
            args, keywords, forms = bools.for_call(self, function, args, keywords)
            return bools.with_forms(self, self._call_known(function, args, keywords), forms)
        except Misuse as misuse:
            if (
                "source" not in vars(misuse)
                and self.frame
                and self.frame.is_users
                and function not in OPERATORS
            ):
                vars(misuse)["callee"] = name_of(function)
            raise

    def _unwrapped(
        self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Any, Any, Any]:
        """Looks through the objects that only wrap a function."""
        if isinstance(function, functools.partial):
            given, named = (self.guards.attribute(function, name) for name in ("args", "keywords"))
            return self._unwrapped(function.func, (*given, *args), named | keywords)
        if isinstance(function, MethodType) and is_plain(function.__func__):
            return function.__func__, (function.__self__, *args), keywords
        if hasattr(type(function), "is_rowwise"):
            return function.__wrapped__, args, function.binder.with_axis(args, keywords)
        if hasattr(function, "py_func"):  # A function for Numba's CPU compiler is plain Python to us.
            return function if is_device_function(function) else function.py_func, args, keywords
        if not isinstance(function, type | DeviceCall) and is_plain(
            method := inspect.getattr_static(type(function), "__call__", None)
        ):
            return method, (function, *args), keywords
        return function, args, keywords

    def _exception(self, kind: type[BaseException], args: Sequence[Any]) -> BaseException | Failure:
        if kind is Misuse:  # A function in `substitutes/` refuses its arguments.
            raise Misuse(*map(strings.shown, args))
        exception = self.natively(kind, *map(strings.shown, args))
        return exception if is_constant(tuple(args)) else Failure(exception)

    def _call_known(self, function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Translates a call of a function of NumPy, SciPy or Python, and refuses one that we lack."""
        if function in SUBSTITUTES:
            check_call(SUBSTITUTES[function], args, keywords)
            return self._enter(SUBSTITUTES[function], args, keywords)
        if function in HANDLERS:
            check_call(functools.partial(HANDLERS[function], self), args, keywords)
            return HANDLERS[function](self, *args, **keywords)
        if function in OPERATORS or function is operator.matmul:
            return apply_operator(self, function, *args)
        if function in UFUNCS:
            return numpy_calls.call_ufunc(self, function, args, keywords)
        if isinstance(function, type) and issubclass(function, np.generic) and len(args) == 1:
            return self.call(np.array, args, {"dtype": function})
        if function in OVERLOADS:
            return numpy_calls.call_overload(self, function, args, keywords)
        if isinstance(function, np.ufunc) and len(args) == 1 and not keywords:
            if function.__name__ in SPECIAL_FUNCTIONS:
                return special(function.__name__, self, *args)
            if function.__name__ == "expit":
                return self._enter(substitutes.numerical.expit, args, {})
        if isinstance(function, DeviceCall):
            raise Misuse(
                "it is for the threads of a @cuda.jit kernel: use NumPy's functions, nw.reduce or nw.scan"
            )
        raise Misuse("it cannot run in a kernel: the manual's page on rowwise lists the functions that can")

    def _enter(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """Translates the body of a plain function in a new frame, and returns its result."""
        code = function.code if isinstance(function, Closure) else function.__code__
        if code.co_flags & inspect.CO_GENERATOR:
            return sequences.one_shot(self, Generator(function, tuple(args), dict(keywords)))
        with self.entered(function, args, keywords) as frame:
            return flow.run(frame)

    @contextlib.contextmanager
    def entered(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Iterator[Frame]:
        caller, source = self.frame, self.source
        if caller and caller.depth == _MOST_DEPTH:
            raise Misuse(
                "its calls are nested too deeply: a kernel cannot recurse on run-time values, so use a loop"
            )
        self.frame = frame = Frame(self, function, caller)
        try:
            frame.bind(args, keywords)
            yield frame
        except Misuse as misuse:
            if frame.is_users:
                vars(misuse).setdefault("source", self.source)
            elif "source" not in vars(misuse) and frame.package != __name__.partition(".")[0]:
                vars(misuse)["callee"] = name_of(function)
            raise
        finally:
            self.frame, self.source = caller, source

    def _call_device_function(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        self.calls_compiler = True
        bound = self.natively(inspect.signature(function.py_func).bind, *args, **keywords)
        if bound.kwargs:
            bound.apply_defaults()
        arguments = map_leaves(lambda x: as_row(self, x) if isinstance(x, np.ndarray) else x, bound.args)
        if not all(isinstance(each, Value | tuple) or is_number(each) for each in walk(arguments)):
            raise Misuse(
                f"the device function {function.__name__} can be given only numbers, arrays and tuples"
            )
        return self.record(_device_function, Function(function), arguments)

    def operator(self, function: Any) -> Any:
        if inspect.isbuiltin(function) and function in ALIASES:
            return ALIASES[function]
        if is_device_function(function):
            self.calls_compiler = True
            return Function(function)
        name = function.code.co_name if isinstance(function, Closure) else name_of(function)
        return Function(Operator(name, functools.partial(self._operator_routine, function)))

    def _operator_routine(self, function: Any, kinds: Sequence[Type]) -> Routine:
        """Translates an operator in the middle of the step that calls it."""
        outer, source = self.path(), self.source
        try:
            self.follow(outer._replace(block=Block(), condition=Condition.of(UNKNOWN)))
            return self.routine(function, tuple(map(_stand_in, kinds)), {})
        finally:
            self.follow(outer)
            self.source = source

    def routine(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Routine:
        """Translates a call that starts in the current block. It returns a value or a tuple."""
        first = self.block
        try:
            returned = self.call(function, args, keywords)
            self.source = self.last_return
            result = self._as_result(returned)
        except Raised:
            if not self.exceptions:
                raise Misuse("the function never returns") from None
            exception, self.source = self.exceptions[0]
            raise Misuse(f"the function always raises {type(exception).__name__}: {exception}") from None
        routine = Routine((*args, *keywords.values()), first, self.block, result)
        if self.trace.fastmath:
            contract(routine)
        return routine

    def _as_result(self, thing: Any) -> Any:
        """Converts what a routine returns to a `Value`, or to tuples of them."""
        if isinstance(thing, Maybe):
            self.require(thing.is_present, "the function returned None")
            return self._as_result(thing.value)
        if isinstance(thing, tuple | List) and members(thing):
            results = [*map(self._as_result, members(thing) or ())]
            return with_members(thing, results) if is_named_tuple(type(thing)) else tuple(results)
        if not (is_number(thing) or is_array(thing) or is_row(thing) or isinstance(thing, range | Range)):
            raise Misuse(
                f"the function must return a number, an array or a tuple of those, "
                f"and returns {describe(thing)}"
            )
        return as_kind(self, thing, parse_dtype(dtype_of(thing))) if is_number(thing) else as_row(self, thing)


def _stand_in(kind: Any) -> Any:
    return tuple(map(_stand_in, kind)) if isinstance(kind, TupleType) else Value(kind)


def _device_function(trace: Trace, function: Function, arguments: tuple[Any, ...]) -> Any:
    typed = [trace.typed(argument) for argument in arguments]
    kinds = [at_run_time(each.kind) for each in typed]
    if (returned := trace.compiler.result_type(function, kinds)) is None:
        raise Misuse(f"the device function {function} cannot be called with ({', '.join(map(str, kinds))})")
    returned, registers = at_run_time(returned), tuple[Any, ...]()
    if not all(own == NOTHING or isinstance(own, Scalar | FragmentType) for own in members_of(returned)):
        raise Misuse(
            f"the device function {function} returns {returned}, and must return real numbers or rows"
        )
    if trace.e is not None:
        _, registers = trace.e.caller.call(
            trace.e, function, [*zip(kinds, (each.registers for each in typed), strict=True)]
        )
    # A 16-bit float becomes the float32 that it is computed in.
    return map_leaves(
        lambda x: x if x is None else x + False if getattr(x.kind, "is_half", False) else x,
        trace.python_value(returned, iter(registers)),
    )
