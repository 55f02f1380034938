"""The emulator in the role of a GPU: on the host's own arrays, or on the memory of the emulated GPU."""

from __future__ import annotations

import os
import re
import sys
import urllib.parse
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import toolchain
from ..backends.base import LoweredKernel
from ..core.targets import Target
from ..emulator import geometry
from ..emulator.faults import Fault, Findings
from ..emulator.gpu.device import GPU
from ..emulator.host.launch import DEFAULT_MAX_STEPS
from ..emulator.host.reports import conclude
from ..emulator.host.runner import Outcome, Runner
from ..emulator.memory.address_space import Memory
from ..emulator.memory.host_arrays import host_bytes
from ..emulator.memory.unwritten import mark_written
from ..emulator.ptx.program import SourceLine
from .kernels import Launch
from .views import View

_LINE_NOTE = re.compile(r" @(\S+):(\d+)(?=\.$)")


@dataclass(frozen=True)
class Emulator:
    """A `Gpu` whose memory is the host's. Each launch ends before it returns, so streams need no order."""

    target: Target
    max_steps: int = DEFAULT_MAX_STEPS
    strict: bool = False
    seed: int | None = None
    multiprocessors: int = geometry.MULTIPROCESSORS

    def launch(self, launch: Launch, stream: int, views: Sequence[View], numbers: Sequence[int]) -> None:
        kernel = launch.kernel
        if Emulator not in kernel.loaded:
            lowered = LoweredKernel(kernel.entry, "", [], None, False, lambda read: None)
            kernel.loaded[Emulator] = Runner(toolchain.Image(kernel.compiled, kernel.modules, lowered))
        runner = kernel.loaded[Emulator]
        shape = geometry.Launch.parse((int(launch.grid), launch.block, 0, launch.dynamic_shared_bytes))
        runner.check(shape)

        def run(runner: Runner, output: Callable[[str], object] = len) -> Outcome:
            memory = Memory(Findings(self.strict))
            addresses = [self._address(memory, number, view) for number, view in enumerate(views)]
            words = np.array([word % 2**64 for word in (*addresses, *numbers)], np.uint64)
            return runner.run(shape, memory, list(words.reshape(-1, 1)), self.max_steps, output, self.seed)

        outcome = run(runner, sys.stdout.write)
        if outcome.fault:
            _move_line_to_site(outcome.fault)
        conclude(outcome, kernel.name, None, run, stacklevel=1)

    def _address(self, memory: Memory, number: int, view: View) -> int:
        if not view.size:
            return 0
        array, address = self._allocation(view)
        return memory.add_argument(f"array {number}", array) + view.address - address

    def _allocation(self, view: View) -> tuple[np.ndarray, int]:
        """Returns the NumPy array that holds a view, and the address that views know its first element by."""
        return view.owner, view.owner.ctypes.data

    def _bytes(self, view: View) -> np.ndarray:
        return host_bytes(view.address, view.size * view.dtype.itemsize)

    def upload(self, target: View, source: np.ndarray, stream: int) -> None:
        self._bytes(target)[:] = host_bytes(source.ctypes.data, source.nbytes)
        mark_written(self._bytes(target))

    def download(self, target: np.ndarray, source: View, stream: int) -> None:
        host_bytes(target.ctypes.data, target.nbytes)[:] = self._bytes(source)

    def clear(self, view: View, stream: int) -> None:
        self._bytes(view).fill(0)
        mark_written(self._bytes(view))

    def order(self, earlier: int, later: int) -> None:
        pass

    def is_capturing(self, stream: int) -> bool:
        return False


def _move_line_to_site(fault: Fault) -> None:
    """Lets the report quote the user's line, which a translated function puts after a trap's reason."""
    if found := _LINE_NOTE.search(fault.problem):
        line = SourceLine(os.fsdecode(urllib.parse.unquote_to_bytes(found[1])), int(found[2]))
        fault.problem, fault.site[0].lines = _LINE_NOTE.sub("", fault.problem), (line,)


class EmulatedGpu(Emulator):
    """The GPU of `install_emulator`, whose device arrays have addresses of its own."""

    def launch(self, launch: Launch, stream: int, views: Sequence[View], numbers: Sequence[int]) -> None:
        with GPU.launching:
            super().launch(launch, stream, views, numbers)

    def _allocation(self, view: View) -> tuple[np.ndarray, int]:
        allocation = GPU.memory.holding(view.address)
        return allocation.data, view.address - GPU.memory.on_device(view.address) + allocation.start

    def _bytes(self, view: View) -> np.ndarray:
        return GPU.memory.bytes_at(view.address, view.size * view.dtype.itemsize)
