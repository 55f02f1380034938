"""`emulate` and `auto`, and the launchers that they return."""

from __future__ import annotations

import functools
import inspect
import operator
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import toolchain
from ...backends import backend_of
from ...backends.launches import check_current_launch, check_launch, grid_from_layout
from ...backends.parameters import parameters
from ...core.targets import Target, TargetLike
from ..faults import Findings
from ..geometry import Launch
from ..memory.address_space import Memory
from ..ptx.program import Values
from .reports import conclude, image_with_lines
from .runner import Outcome, Runner
from .transfers import on_device

DEFAULT_MAX_STEPS = 2_000_000

# Each kernel has a runner for each signature and target.
_runners: weakref.WeakKeyDictionary[Any, dict[tuple[Any, ...], Runner]] = weakref.WeakKeyDictionary()


def emulate(
    kernel: Any,
    target: TargetLike = "sm_90",
    *,
    max_steps: int = DEFAULT_MAX_STEPS,
    strict: bool = False,
    seed: int | None = None,
) -> Any:
    """Returns a launcher that runs a kernel without a GPU, as in `emulate(kernel)[grid, block](*args)`.

    The kernel is compiled and assembled for `target`, and its PTX runs on the NumPy arrays in place.

    Args:
        kernel: A `@cuda.jit` kernel of either compiler, whose options are honoured, or a plain function. For
            a `rowwise` function, the result is called as that function is, with no `[grid, block]`.
        target: The GPU to compile for, as for `compile_for`.
        max_steps: How many instructions one thread may run before its loop is reported as endless.
        strict: Whether to raise a `KernelFault` in place of each `KernelWarning`.
        seed: If given, warps and blocks take turns in a random order that a GPU could also choose. The same
            seed gives the same order.

    Warns:
        KernelWarning: The launch warns if threads race on global memory, use memory that nothing has written,
            meet at two different `syncthreads` calls, or pass different values as `initial`.

    Raises:
        KernelFault: The launch raises this where a GPU would hang, stop or give garbage. The arrays then keep
            the values that they had before the launch.
    """
    parsed = toolchain.usable_target(kernel, target, "emulate")
    if not isinstance(max_steps, int | np.integer) or max_steps < 1:
        raise ValueError(f"emulate: max_steps={max_steps!r} must be a positive integer")
    if not isinstance(strict, bool | np.bool_):
        raise TypeError(f"emulate: strict={strict!r} must be True or False")
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise ValueError(f"emulate: seed={seed!r} must be None or an integer of 0 or more")
    if toolchain.is_rowwise(kernel):
        return kernel.emulated(parsed, int(max_steps), bool(strict), seed)
    kernel = backend_of(kernel).as_kernel(kernel, "emulate")
    return Emulated(kernel, parsed, int(max_steps), bool(strict), seed)


def auto(kernel: Any) -> Auto:
    """Returns a launcher that runs a kernel on the GPU if there is one, and otherwise on the emulator.

    Use it as in `auto(kernel)[grid, block](*args)`. In both cases NumPy arrays are updated in place, and may
    be strided, reversed or overlapping. The first launch on the emulator says so on standard error.
    """
    backend_of(kernel).check_usable("auto")
    return Auto(backend_of(kernel).as_kernel(kernel, "auto"))


# Pickles name these two, and no module that may move.
emulate.__module__ = auto.__module__ = "numba_warp"


@dataclass(frozen=True)
class _Configured:
    launcher: Any
    config: Any
    launch: Callable[..., None]

    def __call__(self, *args: Any) -> None:
        self.launch(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self.launcher, self.config)


@dataclass(frozen=True)
class _Launcher:
    kernel: Any

    def __call__(self, *args: Any) -> None:
        raise ValueError(f"{self.kernel.__name__} needs a launch configuration: write [grid, block](...)")


@dataclass(frozen=True)
class Auto(_Launcher):
    """A launcher that picks the GPU or the emulator at each launch, so it can go to another machine."""

    def __getitem__(self, config: Any) -> Callable[..., None]:
        if _has_gpu(backend_of(self.kernel).cuda):
            return _Configured(self, config, functools.partial(self._launch_on_gpu, self.kernel[config]))
        emulated = emulate(self.kernel)
        announce_emulator()
        return emulated[config]

    def __reduce__(self) -> tuple[Any, ...]:
        return auto, (self.kernel,)

    def _launch_on_gpu(self, configured: Callable[..., None], *args: Any) -> None:
        with on_device(self.kernel, args) as copies:
            configured(*copies)


def _has_gpu(cuda: Any) -> bool:
    """Asks the compiler each time, since `install_emulator` may have given it a GPU."""
    return bool(cuda.is_available())


@functools.cache
def announce_emulator() -> None:
    print("numba_warp: no GPU found, so kernels run on the emulator.", file=sys.stderr)


@dataclass(frozen=True)
class Emulated(_Launcher):
    """The launcher that `emulate` returns."""

    target: Target
    max_steps: int
    strict: bool
    seed: int | None

    def __getitem__(self, config: Any) -> Callable[..., None]:
        launch = functools.partial(self.launch, Launch.parse(config), grid=grid_from_layout(config))
        return _Configured(self, config, launch)

    def __reduce__(self) -> tuple[Any, ...]:
        remake = functools.partial(emulate, max_steps=self.max_steps, strict=self.strict, seed=self.seed)
        return remake, (self.kernel, self.target.name)

    def runner_for(self, args: tuple[Any, ...]) -> Runner:
        runner = self._runner(self._types(args))
        check_current_launch(self.kernel, runner.lowered.usage)
        return runner

    def _types(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        signature = inspect.signature(self.kernel.py_func)
        if len(args) != len(signature.parameters):
            raise TypeError(f"{self.kernel.__name__}{signature} was launched with {len(args)} arguments")
        return backend_of(self.kernel).launch_types(self.kernel, args)

    def launch(self, launch: Launch, *args: Any, stacklevel: int = 3, grid: Any = None) -> None:
        """Runs the kernel. The arrays keep their new values only if it finishes."""
        types = self._types(args)
        runner = self._runner(types)
        check_launch(self.kernel, grid, runner.lowered.usage)
        runner.check(launch)
        build_with_lines = functools.partial(image_with_lines, self.kernel, types, runner)

        def run(runner: Runner, output: Callable[[str], object] = len) -> Outcome:
            memory = Memory(Findings(self.strict))
            scalars = parameters(backend_of(self.kernel), self.kernel, types, args, memory.add_argument)
            words = [word for scalar in scalars for word in _words(scalar)]
            return runner.run(launch, memory, words, self.max_steps, output, self.seed, build_with_lines)

        conclude(run(runner, sys.stdout.write), self.kernel.__name__, build_with_lines, run, stacklevel)

    def _runner(self, types: tuple[Any, ...]) -> Runner:
        runners = _runners.setdefault(self.kernel, {})
        if (key := (types, self.target)) not in runners:
            runners[key] = Runner(toolchain.build(self.kernel, types, self.target, lines=False))
        return runners[key]


def _words(scalar: Any) -> Values:
    """Splits a parameter into the 64-bit registers that the emulator holds it in, with a row for each."""
    raw = scalar.tobytes()
    return np.frombuffer(raw + bytes(-len(raw) % 8), np.uint64).reshape(-1, 1)
