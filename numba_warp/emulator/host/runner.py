"""Runs a whole launch of one compiled kernel, a batch of blocks at a time."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.groups import warps_that_fit
from ...core.targets import Target
from ...toolchain import Image
from ..faults import Fault
from ..geometry import WARP, Launch, batch_of
from ..instructions.table import Opcode
from ..memory.address_space import Memory
from ..ptx.parser import parse
from ..ptx.program import Values
from ..threads.decode import Executable
from ..threads.scheduler import Scheduler
from ..threads.state import BatchState
from .lines import KernelLines

# Enough threads to hide Python's cost per instruction, and few enough to stay in the CPU's cache.
_BATCH_THREADS = 1 << 15
_BATCH_BYTES = 192 << 20
# A launch of up to this many threads always runs as one batch.
_SMALL_LAUNCH = 1024
# The most bytes that the race detector keeps for each cell of shared memory and each warp.
_RACE_BYTES = 48
# The limit for a cooperative launch. It is more than any GPU keeps resident.
_COOPERATIVE_THREADS = 1 << 19
_PROGRESS_AFTER_SECONDS = 2.0


class Outcome(NamedTuple):
    runner: Runner
    memory: Memory
    findings: list[Fault]
    fault: Fault | None


class Runner:
    """A compiled kernel with its parsed PTX, ready to be launched any number of times."""

    def __init__(self, image: Image, executable: Executable | None = None) -> None:
        self.compiled, self.lowered = image.compiled, image.lowered
        self.target = Target.parse(image.compiled.target)
        self.executable = executable or Executable(parse(image.modules))
        entry = self.executable.program.function(image.lowered.entry)
        assert entry is not None
        self.entry = entry
        self.lines = KernelLines(self.executable.program)

    def check(self, launch: Launch) -> None:
        """Raises a ValueError for a launch that the CUDA driver would refuse."""
        if self.entry.max_threads and launch.threads > self.entry.max_threads:
            raise ValueError(
                f"A block of {launch.threads} threads exceeds the kernel's launch_bounds of "
                f"{self.entry.max_threads}"
            )
        fitting_warps = warps_that_fit(self.compiled.registers)
        if launch.warps > fitting_warps:
            raise ValueError(
                f"The kernel uses {self.compiled.registers} registers a thread, so a GPU runs blocks of "
                f"at most {fitting_warps * WARP} threads, not {launch.threads}: "
                f"pass launch_bounds={launch.threads} to cuda.jit"
            )
        if self.lowered.cooperative and launch.blocks * launch.threads > _COOPERATIVE_THREADS:
            raise ValueError(
                f"A kernel that synchronises its grid runs all its threads at once, so it can have at most "
                f"{_COOPERATIVE_THREADS}, not {launch.blocks * launch.threads}"
            )
        self._in_clusters(launch)
        target = self.target
        # The linker of CUDA 12.4 leaves this check to the driver.
        if self.compiled.shared_bytes > (most := target.max_static_shared_bytes):
            raise ValueError(
                f"The kernel has {self.compiled.shared_bytes} bytes of static shared memory, "
                f"and the limit is {most}"
            )
        available = target.max_shared_bytes - self.compiled.shared_bytes
        if launch.dynamic_shared_bytes > available:
            raise ValueError(
                f"dynamic_shared_bytes={launch.dynamic_shared_bytes} exceeds the {available} bytes that "
                f"a block on {target.name} can have beside this kernel's static shared memory"
            )

    def _in_clusters(self, launch: Launch) -> Launch:
        if self.entry.needs_cluster and not (self.entry.cluster or launch.cluster):
            raise ValueError("The kernel must be launched in clusters, and does not say of what shape")
        return launch.in_clusters(self.entry.cluster) if self.entry.cluster else launch

    def run(
        self,
        launch: Launch,
        memory: Memory,
        words: list[Values],
        max_steps: int,
        output: Callable[[str], object],
        seed: int | None = None,
        build_with_lines: Callable[[], Image] | None = None,
    ) -> Outcome:
        """Runs a launch. A fault is returned for the caller to undo; any other error undoes the launch.

        `build_with_lines` lets the launch stop at a race that is not accepted. Without it, the first launch
        that has a race runs on, and `conclude` judges the race.
        """
        memory.findings.is_accepted = functools.partial(
            self.lines.is_accepted, build_with_lines=build_with_lines
        )
        launch, fault = self._in_clusters(launch), None
        batch_blocks = self._blocks_per_batch(launch)
        try:
            with np.errstate(all="ignore"), _progress(launch.blocks) as advance:
                for first in range(0, launch.blocks, batch_blocks):
                    batch = batch_of(launch, first, min(batch_blocks, launch.blocks - first))
                    state = BatchState(batch, memory, seed)
                    scheduler = Scheduler(self.executable, state, max_steps, output, lambda: advance(0))
                    try:
                        scheduler.run(self.entry, words)
                    except Fault as caught:
                        fault = caught
                        fault.locate(batch)
                    # A thread that raises exits, which may cause the fault, so its exception comes first.
                    self._raise_stored_exception(memory)
                    if fault:
                        break
                    advance(batch.blocks)
        except BaseException:
            memory.undo()
            raise
        return Outcome(self, memory, list(memory.findings.found.values()), fault)

    def _blocks_per_batch(self, launch: Launch) -> int:
        slots = launch.warps * WARP
        if self.lowered.cooperative or launch.blocks * slots <= _SMALL_LAUNCH:
            return launch.blocks
        variables = self.executable.program.variables
        local = sum(variable.size or 0 for variable in variables if variable.space == "local")
        cells = (self.compiled.shared_bytes + launch.dynamic_shared_bytes) // self._narrowest_shared_access
        thread_bytes = 8 * self.executable.live_registers + 2 * local + 1
        block_bytes = slots * thread_bytes + cells * launch.warps * _RACE_BYTES
        blocks = min(_BATCH_THREADS // slots, _BATCH_BYTES // block_bytes)
        return max(1, blocks // launch.cluster_blocks) * launch.cluster_blocks

    @functools.cached_property
    def _narrowest_shared_access(self) -> int:
        opcodes = map(
            Opcode.parse, {instruction.opcode for instruction in self.executable.program.instructions}
        )
        accesses = (op for op in opcodes if op.name in ("ld", "st") and op.types)
        sizes = [op.dtype.itemsize for op in accesses if not op.modifiers & {"global", "local", "const"}]
        return min([4, *sizes])

    def _raise_stored_exception(self, memory: Memory) -> None:
        variables = {variable.name: variable for variable in self.executable.program.variables}

        def read(name: str) -> int:
            return int(memory.region_of(variables[name]).data.view(np.int32)[0]) if name in variables else 0

        if exception := self.lowered.stored_exception(read):
            raise exception from None

    @functools.cached_property
    def twin(self) -> Runner:
        """Runs the build with line information. It is only needed if that build has different code."""
        assert self.lines.other_build is not None
        twin = Runner(self.lines.other_build)
        twin.lines.is_settled = True
        return twin


@contextlib.contextmanager
def _progress(blocks: int) -> Iterator[Callable[[int], Any]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(
        total=blocks, desc="emulating", unit="block", delay=_PROGRESS_AFTER_SECONDS, leave=False, miniters=0
    ) as bar:
        yield bar.update
