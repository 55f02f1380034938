"""The boundary with Numba's own code: its values, the call being lowered, and users' functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from llvmlite import ir

from ..core.scalars import BOOL, FLOAT32, FLOAT64, Scalar, integer
from .emitter import Emitter
from .registers import Reg, State

Build = Callable[[Emitter], Sequence[Reg]]

# Numba links modules by merging functions of the same name.
_serial_numbers = itertools.count()


def flatten(e: Emitter, value: Any, dtypes: Sequence[Scalar] | None = None) -> State:
    """The scalars of a Numba value, in order. Without `dtypes` they are just bits."""
    leaves = list(_leaves(e, value))
    kinds = dtypes or [_opaque_scalar(leaf.type) for leaf in leaves]
    return tuple(Reg(e, dtype, leaf) for dtype, leaf in zip(kinds, leaves, strict=True))


def _leaves(e: Emitter, value: Any) -> Iterator[Any]:
    if isinstance(value.type, ir.Aggregate):
        for index in range(len(value.type.elements)):
            yield from _leaves(e, e.builder.extract_value(value, index))
    else:
        yield value


def _opaque_scalar(kind: ir.Type) -> Scalar:
    if isinstance(kind, ir.IntType):
        return BOOL if kind.width == 1 else integer(kind.width, signed=False)
    return FLOAT32 if isinstance(kind, ir.FloatType) else FLOAT64


def _assemble(e: Emitter, numba_type: Any, scalars: Sequence[Reg]) -> Any:
    remaining = iter(scalars)

    def fill(kind: ir.Type) -> Any:
        if not isinstance(kind, ir.Aggregate):
            return next(remaining).ir
        value = ir.Constant(kind, ir.Undefined)
        for index, element in enumerate(kind.elements):
            value = e.builder.insert_value(value, fill(element), index)
        return value

    return fill(e.context.get_value_type(numba_type)) if scalars else e.context.get_dummy_value()


def call_function(e: Emitter, function: Any, signature: Any, operand_type: Any, *operands: State) -> Any:
    """Calls a user's function as Numba would, and gives its Numba value."""
    values = [
        e.context.cast(e.builder, _assemble(e, operand_type, operand), operand_type, parameter)
        for operand, parameter in zip(operands, signature.args, strict=True)
    ]
    return e.context.get_function(function, signature)(e.builder, values)


def lower_inline(e: Emitter, build: Build, result_type: Any) -> Any:
    e.builder.function.attributes.add("convergent")
    return _assemble(e, result_type, build(e))


def lower_shared(e: Emitter, build: Build, result_type: Any, key: Hashable) -> Any:
    """Like calls in a module share one function, which NVVM prunes for its target once and then inlines."""
    module, values = e.builder.module, list(e.arguments.values())
    functions = vars(module).setdefault("numba_warp_functions", {})
    if key not in functions:
        signature = ir.FunctionType(e.context.get_value_type(result_type), [value.type for value in values])
        function = ir.Function(module, signature, f"nw_collective_{next(_serial_numbers)}")
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        builder = ir.IRBuilder(function.append_basic_block())
        arguments = dict(zip(e.arguments, function.args, strict=True))
        inner = Emitter(e.context, builder, arguments, e.codegen)
        builder.ret(lower_inline(inner, build, result_type))
        functions[key] = function
    e.builder.function.attributes.add("convergent")
    return e.builder.call(functions[key], values, attrs=("convergent",))
