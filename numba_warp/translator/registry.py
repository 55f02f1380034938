"""The tables that tell the translator what to do for functions whose bytecode it cannot follow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .context import Context
from .operands import as_row
from .values import Closure, is_array, is_row, map_leaves, walk

Function = TypeVar("Function", bound=Callable[..., Any])

#: For each function, the one that translates its calls. That gets the context and then the call's arguments.
HANDLERS: dict[Any, Callable[..., Any]] = {}
#: For each function, a plain Python function that is translated in its place.
SUBSTITUTES: dict[Any, Callable[..., Any]] = {}


def translates(*functions: Any) -> Callable[[Function], Function]:
    """Returns a decorator that makes a function the handler of these `functions`."""

    def register(handler: Function) -> Function:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def stands_for(*functions: Any) -> Callable[[Function], Function]:
    """Returns a decorator that makes a plain function the substitute for these `functions`."""

    def register(substitute: Function) -> Function:
        SUBSTITUTES.update(dict.fromkeys(functions, substitute))
        return substitute

    return register


def traced(step: Callable[..., Any]) -> Callable[..., Any]:
    """Lets translated code call the traced function `step(trace, *arguments)` as `step(*arguments)`.

    A function among the arguments becomes an operator. Each row that `step` returns must be as long as the
    first row among its arguments.
    """

    def handler(context: Context, *args: Any) -> Any:
        def as_value(thing: Any) -> Any:
            return as_row(context, thing) if is_array(thing) else thing

        arguments = [
            context.operator(each) if _is_function(each) else map_leaves(as_value, each) for each in args
        ]
        first = next(filter(is_row, walk(tuple(arguments))), None)
        return context.record(step, *arguments, row_formula=first and first.formula)

    HANDLERS[step] = handler
    return step


def _is_function(thing: Any) -> bool:
    return isinstance(thing, Closure) or (callable(thing) and not isinstance(thing, type))
