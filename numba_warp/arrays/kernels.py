"""Compiles a traced function as a kernel whose parameters are all 64-bit words.

Such a kernel is quick to launch, and has the same parameters under both compilers.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .. import backends, functions, toolchain  # noqa: F401 (`functions` defines what traced code calls)
from ..core.dtypes import parse_dtype
from ..core.groups import WARP_SIZE, warps_that_fit
from ..core.scalars import FLOAT64
from ..core.targets import Codegen, Target
from ..core.types import NOTHING
from ..emit import Emitter, Reg, convert
from ..emit.addresses import global_pointer
from ..emit.kernels import kernel_module
from ..intrinsics.device_call import Call, DeviceCall, Lowering
from ..intrinsics.fragments import Layout
from ..intrinsics.fragments.tracing import Trace, Traced, traced_array

#: A kernel's parameters may take 4 KiB.
MOST_WORDS = 512
# With this many registers a thread, a multiprocessor holds enough threads to hide the time of a load.
_FEW_REGISTERS = 64
_LOCAL_ARRAY = re.compile(r"\.local\s+\.align\s+\d+\s+\.b8\s+\S+\[(\d+)\]")


@dataclass(eq=False)
class Kernel:
    name: str
    entry: str
    compiled: toolchain.CompiledKernel
    #: The PTX of each file linked.
    modules: tuple[str, ...]
    #: What each GPU or emulator has made of the kernel to launch it.
    loaded: dict[Any, Any] = field(default_factory=dict)

    @property
    def spilled_bytes(self) -> int:
        """The local memory that the assembler has added for want of registers."""
        declared = sum(int(size) for size in _LOCAL_ARRAY.findall(self.compiled.ptx))
        return max(self.compiled.local_bytes - declared, 0)


class Launch(NamedTuple):
    kernel: Kernel
    grid: int
    block: int
    dynamic_shared_bytes: int = 0


class Parameters:
    """A kernel's words, which its body reads in the order that the launch gave them."""

    def __init__(self, trace: Trace, words: Sequence[Reg]) -> None:
        assert trace.e is not None
        self.trace, self.e, self._words = trace, trace.e, iter(words)

    def word(self) -> Reg:
        return next(self._words)

    def number(self, dtype: Any = np.int64) -> Any:
        """Returns the next word as a traced scalar. The host made the word with `as_word`."""
        kind, word = parse_dtype(dtype).widened, self.word()  # type: ignore[union-attr]
        return Traced(self.trace, kind, (convert(word.bitcast(FLOAT64) if kind.is_float else word, kind),))

    def array(self, address: Reg, dtype: Any, length: Reg, stride: Reg | None = None) -> Any:
        """Returns a traced 1-D array in global memory. It is contiguous unless it has a `stride` in bytes."""
        return traced_array(self.trace, global_pointer(address), dtype, length, stride)


def as_word(number: Any) -> int:
    """Returns the int64 that carries a number to a kernel. A float travels as the bits of a float64."""
    if isinstance(number, int | np.integer | np.bool_):
        return (int(number) + 2**63) % 2**64 - 2**63
    return int(np.float64(number).view(np.int64))


def compiler_name() -> str:
    return backends.versions.usable_backend()


def compile_kernel(
    name: str,
    body: Callable[[Parameters], object],
    layout: Layout,
    words: int,
    target: Target,
    calls_compiler: bool = False,
    seeks_fewer_registers: bool = False,
) -> Kernel:
    """Compiles `body` as a kernel of `words` parameters, whose fragments have this `layout`.

    It goes straight to NVVM, in a third of the time, unless it `calls_compiler` for a user's function.
    """
    if words > MOST_WORDS:
        raise ValueError(f"{name}: its arrays have too many axes in all: pass fewer arrays, or reshape them")
    backend = backends.backend(compiler_name())
    backend.check_usable(name)
    toolchain.require_in_toolkit(target, backend.toolkit_targets)
    entry = "nw_" + re.sub(r"\W", "_", name, flags=re.ASCII)  # Profilers show this name.

    def emit(compiler: Any, e: Emitter, registers: Sequence[Reg]) -> None:
        body(Parameters(Trace(compiler, layout._placement, e), registers))

    if calls_compiler:
        signature = (backend.types.UniTuple(backend.types.int64, words),)
        image = toolchain.build(backend.cuda.jit(_numba_kernel(entry, emit)), signature, target)
    else:
        codegen = Codegen(target, is_final=True, can_outline=True)
        module = kernel_module(entry, words, codegen, functools.partial(emit, None))
        image = toolchain.assemble(backend, name, backend.lower_module(module, target), target)
    if seeks_fewer_registers and (
        most := _fewer_registers(image.compiled.registers, layout._placement.block_threads)
    ):
        leaner = toolchain.assemble(backend, name, replace(image.lowered, max_registers=most), target)
        image = leaner if leaner.compiled.local_bytes <= image.compiled.local_bytes else image
    return Kernel(name, image.lowered.entry, image.compiled, image.modules)


def _fewer_registers(registers: int, threads: int) -> int | None:
    """Returns the number that lets a multiprocessor hold one more block, if that is within reach."""

    def blocks(count: int) -> int:
        return warps_that_fit(count) * WARP_SIZE // threads

    counts = range(registers, max(registers * 3 // 4, _FEW_REGISTERS) - 1, -1)
    return next((count for count in counts if blocks(count) > blocks(registers)), None)


def _numba_kernel(name: str, emit: Callable[[Any, Emitter, Sequence[Reg]], None]) -> Callable[[Any], None]:
    def define(call: Call) -> Lowering:
        return Lowering(NOTHING, lambda e: emit(call.compiler, e, call.words.scalars(e)), inline=True)

    body: Any = DeviceCall(name, lambda words: None)
    body.definition = define

    def kernel(words: Any) -> None:
        body(words)

    kernel.__name__ = kernel.__qualname__ = name
    return kernel
