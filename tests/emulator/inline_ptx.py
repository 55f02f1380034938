"""Device functions made of inline PTX, for instructions that Numba has no name for."""

import itertools

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic

from ..harness.compiler import cuda

_numbers = itertools.count()
_SPARE = ".reg .b64 kept; .reg .b32 a, b; .reg .pred p;"


def ptx_function(*statements, arguments=0):
    """A device function of that many 64-bit integers, which the statements know as %0, %1 and so on."""
    name = f"inline_ptx_{next(_numbers)}"
    parameters = "".join(f", long long a{index}" for index in range(arguments))
    inputs = ", ".join(f'"l"(a{index})' for index in range(arguments))
    body = "\n".join(f'asm volatile("{statement}\\n" :: {inputs} : "memory");' for statement in statements)
    source = f'extern "C" __device__ int {name}(int* result{parameters}) {{\n{body}\nreturn 0; }}'
    return cuda.declare_device(name, f"int32({'int64, ' * arguments})", link=cuda.CUSource(source))


def ptx_expression(text):
    """A function of two 64-bit integers, $1 and $2, that returns `kept`. `a`, `b` and `p` are spare."""

    @intrinsic
    def expression(typing, first, second):
        def emit(context, builder, signature, operands):
            word = ir.IntType(64)
            code = f"{{ {_SPARE} mov.b64 kept, 0; {text} mov.b64 $0, kept; }}"
            assembly = ir.InlineAsm(ir.FunctionType(word, [word, word]), code, "=l,l,l,~{memory}", True)
            return builder.call(assembly, operands, attrs=["convergent"])

        return types.int64(types.int64, types.int64), emit

    return expression


def cluster_of(*shape):
    """A function that, called in a kernel itself, makes that run in clusters, if there is a shape."""

    @intrinsic
    def declare(typing):
        def emit(context, builder, signature, operands):
            module = builder.module
            for axis, size in zip("xyz", shape, strict=False):
                entry = (
                    builder.function,
                    ir.MetaDataString(module, f"cluster_dim_{axis}"),
                    ir.IntType(32)(size),
                )
                cgutils.get_or_insert_named_metadata(module, "nvvm.annotations").add(
                    module.add_metadata(entry)
                )
            return context.get_dummy_value()

        return types.none(), emit

    return declare
