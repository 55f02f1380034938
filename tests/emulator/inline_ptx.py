"""Device functions made of inline PTX, for instructions that Numba has no name for."""

import itertools

from ..harness.compiler import cuda

_numbers = itertools.count()


def ptx_function(*statements, arguments=0):
    """A device function of that many 64-bit integers, which the statements know as %0, %1 and so on."""
    name = f"inline_ptx_{next(_numbers)}"
    parameters = "".join(f", long long a{index}" for index in range(arguments))
    inputs = ", ".join(f'"l"(a{index})' for index in range(arguments))
    body = "\n".join(f'asm volatile("{statement}\\n" :: {inputs} : "memory");' for statement in statements)
    source = f'extern "C" __device__ int {name}(int* result{parameters}) {{\n{body}\nreturn 0; }}'
    return cuda.declare_device(name, f"int32({'int64, ' * arguments})", link=cuda.CUSource(source))
