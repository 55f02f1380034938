"""Translates a plain Python function of NumPy arrays into traced code on fragments.

`translate` runs the function's bytecode on stand-ins for its arguments. What is constant is computed at once,
by Python itself. Everything else becomes a step of a `Program`, which is later emitted into a kernel.

- `values` describes what variables hold, and `formulas` and `conditions` describe what the host can know
  before a launch. `context` is the state of a translation, and `program` is its result.
- `bytecode`, `frames`, `instructions`, `flow` and `joins` follow Python's variables, branches and loops.
- `operands`, `arithmetic`, `subscripts`, `changes`, `sequences`, `strings` and `attributes` translate
  operations, and `bools` refuses those that promotion would change.
- `calls` translates a call, with the help of `callables`, `registry`, `python_functions`, `iterators`,
  `numpy_calls`, `creation` and `substitutes`.
- `guards` notices that a global has changed, and `digest` recognises a program that was compiled before.
- `contraction` fuses products with additions, `epilogues` finds the elementwise steps at a function's end,
  and `emission` emits a program.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.errors import Misuse
from ..core.layouts import Placement
from ..intrinsics.device_call import Compiler
from ..intrinsics.fragments.tracing import Trace
from .calls import Translator
from .emission import Functions
from .guards import Guards
from .program import Check, Growth, Routine, SourceLine
from .values import Value, values_in


@dataclass(frozen=True, eq=False)
class Program:
    """A translated function, together with what the host must check before it launches the kernel."""

    routine: Routine
    #: The arguments that are not constants.
    arguments: Sequence[Value]
    guards: Guards
    checks: Sequence[Check]
    growths: Sequence[Growth]
    #: Whether it calls a device function, which only a Numba compiler can compile.
    calls_compiler: bool


def translate(
    function: Callable[..., Any],
    args: Sequence[Any],
    keywords: Mapping[str, Any],
    placement: Placement,
    compiler: Compiler,
    fastmath: bool,
) -> Program:
    """Translates a call whose arguments are constants and `Value`s.

    If it raises a `Misuse`, that has the user's line as its attribute `source`.
    """
    code = function.__code__
    start = SourceLine(code.co_filename, code.co_firstlineno, code.co_name)
    context = Translator(Trace(Functions(compiler), placement, fastmath=fastmath), start)
    try:
        routine = context.routine(function, args, keywords)
    except Misuse as misuse:
        vars(misuse).setdefault("source", context.source)
        raise
    return Program(
        routine,
        values_in(routine.parameters),
        context.guards,
        context.checks,
        context.growths,
        context.calls_compiler,
    )
