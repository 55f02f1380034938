"""Calls users' functions from our code, through thunks: small functions that the compiler itself lowers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from llvmlite import ir
from numba_cuda_mlir._mlir import ir as mlir
from numba_cuda_mlir._mlir.dialects import func, llvm

from ...core.types import Function, TupleType, Type
from ...emit import Emitter, Registers, flatten
from ...emit.emitter import Operand
from ...emit.values import assemble
from ..frontend import Frontend
from .values import Converter, mlir_type, piece_types, temporary

_numbers = itertools.count()


def _mlir_values(held: Any) -> Iterator[Any]:
    if isinstance(held, tuple):
        for member in held:
            yield from _mlir_values(member)
    elif isinstance(held, mlir.Value):
        yield held


def _with_values(held: Any, values: Iterator[Any]) -> Any:
    if isinstance(held, tuple):
        return tuple(_with_values(member, values) for member in held)
    return next(values) if isinstance(held, mlir.Value) else held


def _only_member(kind: Type) -> Type:
    return _only_member(*kind) if isinstance(kind, TupleType) and len(kind) == 1 else kind


class Thunks:
    """The thunks of one of our calls. Arguments that are only passed on reach them as `hidden` parameters."""

    def __init__(
        self,
        frontend: Frontend,
        converter: Converter,
        given: Mapping[str, Type],
        variables: Mapping[str, Any],
    ) -> None:
        self.frontend, self.converter, self.lowerer = frontend, converter, converter.lowerer
        self.given, self.variables = given, variables
        self.hidden: list[Any] = []
        #: The positions in `hidden` of each thunk's parameters, by the thunk's name.
        self.takes: dict[str, range] = {}
        self._made: dict[Any, tuple[ir.Function, Type]] = {}

    def call(self, e: Emitter, function: Function, operands: Sequence[Operand]) -> tuple[Type, Registers]:
        shape = tuple(operand if isinstance(operand, str) else operand[0] for operand in operands)
        if (function, shape) not in self._made:
            self._made[function, shape] = self._make(e.builder.module, function, shape)
        thunk, kind = self._made[function, shape]
        registers = (
            register for operand in operands if not isinstance(operand, str) for register in operand[1]
        )
        pieces = [assemble(e.builder, piece, registers) for piece in thunk.function_type.args]
        return kind, flatten(e, [e.builder.call(thunk, pieces)], kind)

    def _make(
        self, module: ir.Module, function: Function, shape: Sequence[Type | str]
    ) -> tuple[ir.Function, Type]:
        lowerer, native = self.lowerer, self.frontend.type_map.native
        kinds = [self.given[item] if isinstance(item, str) else item for item in shape]
        result = self.frontend.result_type(function, kinds)
        assert result is not None
        own = [piece for item in shape if not isinstance(item, str) for piece in piece_types(item)]
        returned, name = ir.LiteralStructType(piece_types(result)), f"nw_thunk_{next(_numbers)}"
        passed = {item: lowerer.load_var(self.variables[item]) for item in shape if isinstance(item, str)}
        hidden = list(_mlir_values(tuple(passed.values())))
        self.takes[name] = range(len(self.hidden), len(self.hidden) + len(hidden))
        self.hidden += hidden

        signature = [*map(mlir_type, own), *(value.type for value in hidden)], [mlir_type(returned)]
        with mlir.InsertionPoint(lowerer.mlir_gpu_module.regions[0].blocks[0]):
            thunk = func.FuncOp(name, signature, visibility="private")
            thunk.attributes["always_inline"] = mlir.UnitAttr.get()
        with mlir.InsertionPoint(thunk.add_entry_block()):
            parameters = list(thunk.arguments)
            pieces, others = iter(parameters), iter(parameters[len(own) :])
            held = [
                _with_values(passed[item], others)
                if isinstance(item, str)
                else self.converter.whole(item, pieces)
                for item in shape
            ]
            operands = [
                temporary(lowerer, native(kind), value) for kind, value in zip(kinds, held, strict=True)
            ]
            callee_type = self.frontend.function_type(function)
            callee = temporary(lowerer, callee_type, getattr(callee_type, "dispatcher", function.python))
            # The compiler fails on a device function's tuple of one value, which it returns bare.
            bare = _only_member(result) if hasattr(callee_type, "dispatcher") else result
            answer = temporary(lowerer, native(bare))
            lowerer.lower_call_expr_assign(answer, callee, operands, [])
            whole = llvm.mlir_undef(mlir_type(returned))
            for index, piece in enumerate(self.converter.of_variable(bare, answer)):
                whole = llvm.insertvalue(whole, piece, [index])
            func.ReturnOp([whole])
        return ir.Function(module, ir.FunctionType(returned, own), name), result
