"""One call's code as an LLVM function, which the compiler inlines."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from llvmlite import ir

# The compilers link modules by merging functions of the same name.
_serial_numbers = itertools.count()


def shared_function(
    module: ir.Module,
    key: Hashable,
    signature: ir.FunctionType,
    body: Callable[[ir.IRBuilder, Sequence[Any]], Any],
) -> ir.Function:
    """Calls with one `key` share a function, and so their scratch. `body` gives what it returns."""
    functions = vars(module).setdefault("numba_warp_functions", {})
    if key not in functions:
        function = ir.Function(module, signature, f"nw_collective_{next(_serial_numbers)}")
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        function.attributes.add("convergent")
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(body(builder, function.args))
        functions[key] = function
    return functions[key]


def cluster_size(module: ir.Module) -> int | None:
    """How many blocks make a cluster, if this module's own function is a kernel."""
    return vars(module).get("numba_warp_cluster")


def set_cluster_size(module: ir.Module, blocks: int) -> None:
    vars(module)["numba_warp_cluster"] = blocks


def register_limit(module: ir.Module) -> int | None:
    """How many registers a thread may have in a kernel that holds this module's code."""
    return vars(module).get("numba_warp_registers")


def limit_registers(module: ir.Module, most: int | None) -> None:
    if most is not None:
        vars(module)["numba_warp_registers"] = min(most, register_limit(module) or most)
