"""Linked code that the emulated GPU has loaded, and its kernels."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from cuda.core import ObjectCode

from ... import linker, toolchain
from ...backends.base import LoweredKernel
from ...backends.driver import DriverError, Source
from ...core import cubins
from ...core.groups import MAX_SHARED_BYTES, MAX_THREADS, warps_that_fit
from ...core.targets import Target
from ..faults import Findings
from ..geometry import MULTIPROCESSORS, WARP, Launch
from ..host.launch import DEFAULT_MAX_STEPS
from ..host.reports import conclude, image_with_lines
from ..host.runner import Outcome, Runner
from ..memory.address_space import initial_bytes, variable_name, window_of
from ..ptx.parser import parse
from ..ptx.program import Variable
from ..threads.decode import Executable
from .allocations import Allocation
from .device import GPU
from .launch_memory import ArrayArgument, LaunchMemory
from .properties import resident_blocks

# The stack level of the user's line: above `Kernel.launch`, our back end and Numba's dispatcher.
_USERS_FRAME = 7


@dataclass(eq=False, repr=False)
class Module:
    """Stands in for the `ObjectCode` of a cubin. Numba pickles it for `cache=True`."""

    target: Target
    code: bytes
    log: str
    ptx: tuple[str, ...]

    @classmethod
    def link(cls, objects: Sequence[ObjectCode], arch: str, max_registers: int | None, lines: bool) -> Module:
        target = Target.parse(arch)
        if [code.code_type for code in objects] == ["cubin"]:
            # It is already linked, and the linker of CUDA 12.4 refuses to take it again.
            return cls(target, bytes(objects[0].code), "", ())
        objects = linker.optimise_together(objects, target, lines)
        cubin, log = linker.assemble(objects, target, max_registers)
        return cls(target, cubin, log, linker.ptx_modules(objects))

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.target, self.code, self.log, self.ptx)

    @functools.cached_property
    def handle(self) -> int:
        return GPU.handle_for(self)

    @functools.cached_property
    def executable(self) -> Executable:
        """Returns the parsed PTX. Parsing waits until now, since many kernels are never launched."""
        return Executable(parse(self.ptx))

    @functools.cached_property
    def variables(self) -> Variables:
        return Variables()

    def get_kernel(self, name: str) -> Kernel:
        if not any(re.search(rf"\.entry\s+{re.escape(name)}(?![\w$])", text) for text in self.ptx):
            raise NotImplementedError(f"The emulated GPU runs PTX, and the module has none for {name}")
        return Kernel(self, name)

    def find_variable(self, name: str) -> Allocation | None:
        found = (variable for variable in self.executable.program.variables if variable.name == name)
        return next(map(self.variables.allocation_of, found), None)


class Variables:
    """A module's global and constant variables keep their values from one launch to the next."""

    def __init__(self) -> None:
        self._allocations: dict[Variable, Allocation] = {}

    def allocation_of(self, variable: Variable) -> Allocation:
        if variable not in self._allocations:
            allocation = GPU.memory.add(variable_name(variable), variable.space, initial_bytes(variable))
            weakref.finalize(self, GPU.memory.free, allocation.start)
            self._allocations[variable] = allocation
        return self._allocations[variable]


class Kernel:
    """Stands in for a `cuda.core.Kernel`."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name = module, name
        self.handle = self._handle = GPU.handle_for(self)
        shared, local, registers = linker.usage(module.code, name, module.target)
        self.compiled = toolchain.CompiledKernel(
            module.target.name, shared, local, registers, module.code, ""
        )
        header = rf"\.entry\s+{re.escape(name)}\s*\([^{{]*\.maxntid\s+(\d+)"
        bounds = [int(bound) for text in module.ptx for bound in re.findall(header, text)]
        figures = {
            "num_regs": registers,
            "const_size_bytes": cubins.resources(module.code, name).constant_bytes,
            "local_size_bytes": local,
            "shared_size_bytes": shared,
            "max_threads_per_block": min(MAX_THREADS, WARP * warps_that_fit(registers), *bounds),
        }
        self.attributes = SimpleNamespace(**{name: _Attribute(value) for name, value in figures.items()})
        #: The kernel's attribute MAX_DYNAMIC_SHARED_SIZE_BYTES.
        self.max_dynamic_shared_bytes = max(MAX_SHARED_BYTES - shared, 0)
        self._runners: dict[bool, Runner] = {}

    def set_max_dynamic_shared_bytes(self, size: int) -> None:
        most = self.module.target.max_shared_bytes - self.compiled.shared_bytes
        if not 0 <= size <= most:
            raise DriverError(
                "INVALID_VALUE", f"the kernel can have 0 to {most} bytes of dynamic shared memory, not {size}"
            )
        self.max_dynamic_shared_bytes = size

    def resident_blocks(self, threads: int, dynamic_shared_bytes: int) -> int:
        """Returns how many blocks one multiprocessor holds at once, or 0 if the launch would be refused."""
        if dynamic_shared_bytes > self.max_dynamic_shared_bytes:
            return 0
        return resident_blocks(self.compiled, threads, dynamic_shared_bytes)

    def launch(
        self, config: tuple[Any, ...], cooperative: bool, parameters: Sequence[Any], source: Source | None
    ) -> None:
        with GPU.launching:
            runner = self._runner(cooperative)
            with as_driver_errors():
                runner.check(launch := Launch.parse(config))
            self._require_shared_memory_allowed(launch)
            if cooperative:
                self._require_resident(launch)
            words = [GPU.memory.on_device(_bits(parameter)) for parameter in parameters]
            named = list(zip(words, source.arguments if source else (), strict=False))
            names = {window_of(word): f"the array {name}" for word, name in reversed(named)}
            arrays = functools.partial(_array_arguments, source, words) if source else list
            with_lines = (
                functools.partial(image_with_lines, source.kernel, source.types, runner) if source else None
            )

            def run(runner: Runner, variables: Variables, output: Callable[[str], object]) -> Outcome:
                memory = LaunchMemory(
                    Findings(GPU.strict), GPU.memory, variables.allocation_of, names, arrays
                )
                rows = list(np.array(words, np.uint64).reshape(-1, 1))
                return runner.run(
                    launch, memory, rows, DEFAULT_MAX_STEPS, output, build_with_lines=with_lines
                )

            outcome = run(runner, self.module.variables, _print)
            if outcome.fault and source and self._has_raised(source):
                return  # The fault came from the exit of a thread that raised. Numba raises that exception.
            conclude(
                outcome,
                source.kernel.__name__ if source else self.name,
                with_lines,
                lambda twin: run(twin, Variables(), len),
                _USERS_FRAME,
            )

    def _runner(self, cooperative: bool) -> Runner:
        if cooperative not in self._runners:
            # Numba reads a kernel's exception itself.
            lowered = LoweredKernel(self.name, "", [], None, cooperative, lambda read: None)
            image = toolchain.Image(self.compiled, self.module.ptx, lowered)
            self._runners[cooperative] = Runner(image, self.module.executable)
        return self._runners[cooperative]

    def _require_shared_memory_allowed(self, launch: Launch) -> None:
        if launch.dynamic_shared_bytes > self.max_dynamic_shared_bytes:
            raise DriverError(
                "INVALID_VALUE",
                f"the launch asks for {launch.dynamic_shared_bytes} bytes of dynamic shared memory, and the "
                f"kernel allows {self.max_dynamic_shared_bytes}: first raise its "
                "MAX_DYNAMIC_SHARED_SIZE_BYTES with cuKernelSetAttribute",
            )

    def _require_resident(self, launch: Launch) -> None:
        most = MULTIPROCESSORS * self.resident_blocks(launch.threads, launch.dynamic_shared_bytes)
        if launch.blocks > most:
            raise DriverError(
                "COOPERATIVE_LAUNCH_TOO_LARGE", f"at most {most} such blocks run at once, not {launch.blocks}"
            )

    def _has_raised(self, source: Source) -> bool:
        flag = self.module.find_variable(source.error_flag)
        return bool(flag and flag.data.any())


class _Attribute(int):
    """An integer that can also be called, because a kernel's attributes are methods before cuda.core 1.0."""

    def __call__(self) -> int:
        return int(self)


@contextmanager
def as_driver_errors() -> Iterator[None]:
    """Turns the emulator's ValueError for a bad launch into the error that the driver raises."""
    try:
        yield
    except ValueError as refusal:
        raise DriverError("INVALID_VALUE", str(refusal)) from None


def _array_arguments(source: Source, words: list[int]) -> list[ArrayArgument]:
    """Reads each array's layout from its parameters: item size, address, shape and strides."""
    signed, arrays = np.array(words, np.uint64).view(np.int64).tolist(), []
    for at, ndim in source.arrays:
        shape, strides = signed[at + 1 : at + 1 + ndim], signed[at + 1 + ndim : at + 1 + 2 * ndim]
        arrays.append(ArrayArgument(source.arguments[at], words[at], words[at - 1], shape, strides))
    return arrays


def _bits(parameter: Any) -> int:
    if isinstance(parameter, ctypes._SimpleCData):
        return int.from_bytes(parameter, "little")
    return int(parameter or 0) % 2**64


def _print(text: str) -> None:
    """Writes to the process's standard output as a GPU does, even if `sys.stdout` has been replaced."""
    sys.stdout.flush()
    with os.fdopen(1, "wb", closefd=False) as output:
        output.write(text.encode())
