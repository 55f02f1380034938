"""How the translator learns what to do for a function that is not plain Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .context import Context
from .values import Closure, is_row, walk

Function = TypeVar("Function", bound=Callable[..., Any])

#: For each function, the one that translates its calls. That gets the context and then the call's arguments.
HANDLERS: dict[Any, Callable[..., Any]] = {}
#: For each function, a plain Python function that is translated in its place.
SUBSTITUTES: dict[Any, Callable[..., Any]] = {}


def translates(*functions: Any) -> Callable[[Function], Function]:
    def register(handler: Function) -> Function:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def stands_for(*functions: Any) -> Callable[[Function], Function]:
    def register(substitute: Function) -> Function:
        SUBSTITUTES.update(dict.fromkeys(functions, substitute))
        return substitute

    return register


def traced(step: Callable[..., Any]) -> Callable[..., Any]:
    """Lets translated code call the traced function `step(trace, *arguments)`, leaving out the trace.

    A function among the arguments becomes an operator. The rows that it returns are as long as the first given.
    """

    def handler(context: Context, *args: Any) -> Any:
        arguments = [context.operator(each) if _is_function(each) else each for each in args]
        return context.record(step, *arguments, row_formula=next(filter(is_row, walk(args))).formula)

    HANDLERS[step] = handler
    return step


def _is_function(thing: Any) -> bool:
    return isinstance(thing, Closure) or (callable(thing) and not isinstance(thing, type))
