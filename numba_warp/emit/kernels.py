"""A whole kernel as an LLVM module, for code that needs nothing of a Numba compiler."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from ..core.scalars import INT64
from ..core.targets import Codegen
from .emitter import Emitter
from .functions import cluster_size, register_limit
from .registers import Reg, llvm_type
from .stops import source_location

_WORD = ir.IntType(32)


def kernel_module(
    name: str, words: int, codegen: Codegen, body: Callable[[Emitter, Sequence[Reg]], None]
) -> ir.Module:
    """Returns a module with the kernel `name`, whose `words` parameters are all int64."""
    module = ir.Module(name)
    module.triple = "nvptx64-nvidia-cuda"
    kernel = ir.Function(module, ir.FunctionType(ir.VoidType(), [llvm_type(INT64)] * words), name)
    kernel.attributes.add("convergent")
    builder = ir.IRBuilder(kernel.append_basic_block())
    no_caller: Any = None
    e = Emitter(builder, {}, codegen, no_caller, source_location(builder, name, 0))
    body(e, [Reg(e, INT64, parameter) for parameter in kernel.args])
    builder.ret_void()
    annotate(kernel, "kernel", 1)
    annotate_requests(kernel)
    return module


def annotate_requests(kernel: ir.Function) -> None:
    """Gives a kernel the limit on registers and the size of clusters that its code has asked for."""
    if most := register_limit(kernel.module):
        annotate(kernel, "maxnreg", most)
    if blocks := cluster_size(kernel.module):
        for axis, size in zip("xyz", (blocks, 1, 1), strict=True):
            annotate(kernel, f"cluster_dim_{axis}", size)


def annotate(kernel: ir.Function, name: str, value: int) -> None:
    module = kernel.module
    module.add_named_metadata("nvvm.annotations", [kernel, ir.MetaDataString(module, name), _WORD(value)])
