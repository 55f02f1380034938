"""Compiles and assembles a kernel for any target, with no GPU."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import linker
from .backends import backend_of
from .backends.base import Backend, LoweredKernel
from .core.targets import Target, TargetLike

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_LINE_DIRECTIVE = re.compile(r"^\s*\.(?:loc|file|version|target|address_size)\b.*", re.MULTILINE)
# A statement starts after a semicolon or a brace; labels and a predicate may precede its opcode.
_OPCODE = re.compile(
    r"(?<=[;{}])(?:\s*[\w$]+\s*:(?!:))*\s*(?:@\s*!?\s*[\w%$]+\s+)?([a-z][\w.:]*)(?=[\s;{\[%])"
)
_BRACED_OPERANDS = re.compile(r"\{[^;{}]*\}")


@dataclass(frozen=True)
class CompiledKernel:
    """A kernel that the assembler has accepted."""

    target: str
    #: Static shared memory for each block, in bytes.
    shared_bytes: int
    #: Local memory for each thread, in bytes: local arrays, call frames and spilled registers.
    local_bytes: int
    #: Registers for each thread.
    registers: int
    cubin: bytes = field(repr=False)
    #: The PTX that was assembled: one module, or without LTO one for each file linked.
    ptx: str = field(repr=False)

    @functools.cached_property
    def _opcodes(self) -> list[str]:
        code = _LINE_DIRECTIVE.sub("", _COMMENT_OR_STRING.sub("", self.ptx))
        return _OPCODE.findall(_BRACED_OPERANDS.sub(" 0", code))

    def count(self, opcode: str) -> int:
        """Returns how many instructions of the PTX have an opcode that starts with `opcode`."""
        return sum(found.startswith(opcode) for found in self._opcodes)


class Image(NamedTuple):
    """Everything that the emulator needs to run a kernel."""

    compiled: CompiledKernel
    #: The PTX of each file linked.
    modules: tuple[str, ...]
    lowered: LoweredKernel


def compile_for(kernel: Any, signature: Any, target: TargetLike = "sm_90") -> CompiledKernel:
    """Compile and assemble a kernel for `target`. No GPU is needed.

    Args:
        kernel: A `@cuda.jit` kernel of either compiler, whose options are honoured, a plain function, or a
            `rowwise` function.
        signature: A tuple of that compiler's types, a string as for `cuda.jit`, or a tuple of example
            arguments. A `rowwise` function takes only example arguments.
        target: `"sm_75"` to `"sm_121"` with an optional `a` or `f`, or a tuple such as `(9, 0)`.

    Returns:
        An object with `ptx`, `cubin`, `shared_bytes`, `local_bytes`, `registers` and `count(opcode)`.
    """
    parsed, backend = usable_target(kernel, target, "compile_for"), backend_of(kernel)
    if is_rowwise(kernel):
        return kernel.compiled_for(signature if isinstance(signature, tuple | list) else (signature,), parsed)
    kernel = backend.as_kernel(kernel, "compile_for")
    return build(kernel, backend.argument_types(kernel, signature, "compile_for"), parsed).compiled


def is_rowwise(kernel: Any) -> bool:
    return hasattr(type(kernel), "is_rowwise")


def usable_target(kernel: Any, target: TargetLike | Target, caller: str) -> Target:
    """Parses a target, and checks that the installed compiler and toolkit can compile for it."""
    backend = backend_of(kernel)
    backend.check_usable(caller)
    parsed = Target.parse(target)
    require_in_toolkit(parsed, backend.toolkit_targets)
    return parsed


def require_in_toolkit(target: Target, capabilities: Sequence[tuple[int, int]]) -> None:
    """Refuses a target that a toolkit with these compute capabilities cannot compile for."""
    if (target.major, target.minor) not in capabilities:
        names = ", ".join(Target(*cc).name for cc in capabilities if cc >= (7, 5))
        raise ValueError(
            f"The installed CUDA toolkit has no {target.name}: choose one of {names}, "
            "or install a toolkit that has it."
        )
    # CUDA 12.9 added both the families and sm_103.
    if target.suffix == "f" and (10, 3) not in capabilities:
        raise ValueError(
            f"The installed CUDA toolkit has no {target.name}: choose sm_{target.number} or "
            f"sm_{target.number}a, or install CUDA 12.9 or later."
        )


def build(kernel: Any, types: tuple[Any, ...], target: Target, lines: bool = False) -> Image:
    """Compiles, links and assembles a kernel. With `lines`, the PTX names each instruction's Python line."""
    backend = backend_of(kernel)
    lowered = backend.lower_kernel(kernel, types, target, lines)
    has_lines = lines or bool(kernel.targetoptions.get("lineinfo"))
    return assemble(backend, kernel.__name__, lowered, target, has_lines)


def assemble(
    backend: Backend, name: str, lowered: LoweredKernel, target: Target, lines: bool = False
) -> Image:
    """Links and assembles a kernel that has been lowered. `name` is for errors."""

    def check_shared_memory(needed: int) -> None:
        if needed > target.max_static_shared_bytes:
            raise backend.TypingError(
                f"{name} needs {needed} bytes of static shared memory, counting the scratch of its "
                f"collectives, and the limit is {target.max_static_shared_bytes}: use smaller shared arrays, "
                "smaller batches or dynamic shared memory"
            ) from None

    objects = linker.optimise_together(lowered.objects, target, lines)
    modules = linker.ptx_modules(objects)
    # Given too much shared memory, CUDA 12.4's linker succeeds, and 12.8's fails without saying why.
    try:
        cubin, _ = linker.assemble(objects, target, lowered.max_registers)
    except Exception:
        check_shared_memory(linker.declared_shared_bytes(modules))
        raise
    usage = linker.usage(cubin, lowered.entry, target)
    check_shared_memory(usage.shared_bytes)
    return Image(CompiledKernel(target.name, *usage, cubin, "\n".join(modules)), modules, lowered)
