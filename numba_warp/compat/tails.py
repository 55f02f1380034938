"""Undoes CPython's copying of a function's last few instructions into each branch that leads to them.

`return reduce(a if c else b)` would otherwise become two calls, each made by only some of the threads.
"""

from __future__ import annotations

import copy
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from numba.cuda.core import ir, ir_utils
from numba.cuda.core.rewrites import rewrite_registry

# CPython copies up to four instructions, and Numba makes a few statements of each.
_LONGEST_TAIL = 12


class _Tail(NamedTuple):
    """The statements of `block` from `start`, a call, to its return."""

    block: Any
    start: int
    inputs: list[Any]
    # Equal for copies of one piece of source.
    shape: tuple[Any, ...]


def merge_copied_calls(of_class: type) -> None:
    """From now on, for calls of instances of `of_class`. Numba's own rewrites cannot add a block."""
    apply_rewrites = rewrite_registry.apply

    def merge_first(kind: str, state: Any) -> None:
        while kind == "before-inference" and (copies := _find_copies(state.func_ir, of_class)):
            _merge(state.func_ir, copies)
        apply_rewrites(kind, state)

    rewrite_registry.apply = merge_first


def _find_copies(func_ir: Any, of_class: type) -> list[_Tail]:
    exits = [block for block in func_ir.blocks.values() if isinstance(block.terminator, ir.Return)]
    tails = [tail for block in exits for tail in _tails(func_ir, block, of_class)] if len(exits) > 1 else []
    groups = ([other for other in tails if _are_copies(func_ir, tail, other)] for tail in tails)
    return next((group for group in groups if len(group) > 1), [])


def _tails(func_ir: Any, block: Any, of_class: type) -> Iterator[_Tail]:
    for start in range(max(len(block.body) - _LONGEST_TAIL, 0), len(block.body)):
        value: Any = getattr(block.body[start], "value", None)
        if getattr(value, "op", None) == "call" and isinstance(
            callee := _constant(func_ir, value.func), of_class
        ):
            yield _tail(block, start, callee)


def _constant(func_ir: Any, variable: Any) -> Any:
    definition = ir_utils.guard(ir_utils.get_definition, func_ir, variable)
    if getattr(definition, "op", None) == "getattr":
        owner = _constant(func_ir, definition.value)
        return getattr(owner, definition.attr, None) if inspect.ismodule(owner) else None
    return definition.value if isinstance(definition, ir.Global | ir.FreeVar) else None


def _rename(statements: list[Any], fresh: Callable[[], Any]) -> tuple[list[Any], list[tuple[Any, Any]]]:
    """Copies with `fresh` variables, and the old and new one for each use of a variable from before."""
    assigned: dict[str, Any] = {}
    inputs = []

    def rename(variable: Any, data: None) -> Any:
        if variable.name in assigned:
            return assigned[variable.name]
        inputs.append((variable, fresh()))
        return inputs[-1][1]

    copies = [_copy(statement) for statement in statements]
    for statement in copies:
        if isinstance(statement, ir.Assign):
            statement.value = ir_utils.visit_vars_inner(statement.value, rename, None)
            assigned[statement.target.name] = statement.target = fresh()
        else:
            ir_utils.visit_vars_stmt(statement, rename, None)
    return copies, inputs


def _tail(block: Any, start: int, callee: Any) -> _Tail:
    numbered = (ir.Var(block.scope, f"v{number}", block.loc.with_lineno(0)) for number in itertools.count())
    statements, inputs = _rename(block.body[start:], numbered.__next__)
    shape = (id(callee), *((statement.loc.line, str(statement)) for statement in statements))
    return _Tail(block, start, [old for old, _ in inputs], shape)


def _copy(statement: Any) -> Any:
    """One whose variables can be replaced without touching the original."""
    duplicate = copy.copy(statement)
    if isinstance(value := getattr(statement, "value", None), ir.Expr):
        duplicate.value = ir.Expr(value.op, value.loc, **value._kws)
    return duplicate


def _are_copies(func_ir: Any, first: _Tail, second: _Tail) -> bool:
    """Two calls that the user wrote on one line load their callees apart, and differ in their arguments."""
    if first.shape != second.shape:
        return False
    callees = [tail.block.body[tail.start].value.func for tail in (first, second)]
    loads = [ir_utils.get_definition(func_ir, callee) for callee in callees]
    arguments = [
        [variable.name for variable in tail.inputs if variable.name != callee.name]
        for tail, callee in zip((first, second), callees, strict=True)
    ]
    return loads[0] is loads[1] or arguments[0] == arguments[1]


def _merge(func_ir: Any, copies: list[_Tail]) -> None:
    first = copies[0]
    scope, location = first.block.scope, first.block.body[first.start].loc
    shared, label = ir.Block(scope, location), max(func_ir.blocks) + 1
    shared.body, parameters = _rename(first.block.body[first.start :], lambda: scope.make_temp(location))
    for block, start, inputs, _ in copies:
        moves = [ir.Assign(old, new, location) for old, (_, new) in zip(inputs, parameters, strict=True)]
        block.body[start:] = [*moves, ir.Jump(label, location)]
    func_ir.blocks[label] = shared
    ir_utils._the_max_label.update(label)
    func_ir._definitions = ir_utils.build_definitions(func_ir.blocks)
