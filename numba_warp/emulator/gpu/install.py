"""`install_emulator`, which connects the compilers to the emulated GPU."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from cuda.bindings import nvrtc

from ... import backends
from ...backends.driver import real_driver_is_in_use
from ...backends.imports import when_imported
from ...backends.patches import refuse_mlir_launches
from ...core.targets import Target, TargetLike
from ...toolchain import require_in_toolkit
from .device import GPU
from .driver import Driver

# startup/sitecustomize.py reads this environment variable in child processes.
_SETTING = "NUMBA_WARP_EMULATED_GPU"
_STARTUP = str(Path(__file__).with_name("startup"))
_COMPILERS = {"numba_cuda": "numba.cuda", "mlir": "numba_cuda_mlir"}
_NO_SIMULATOR = (
    "The emulated GPU needs Numba's real compiler, which its simulator replaces: unset NUMBA_ENABLE_CUDASIM."
)

_driver: Driver | None = None


def installed_target() -> Target | None:
    """Returns the target of the emulated GPU, if there is one."""
    return None if _driver is None else _driver.target


def install_emulator(target: TargetLike = "sm_90", *, strict: bool = False) -> None:
    """Gives this process, and the Python processes that it starts, an emulated GPU in place of a real one.

    Unchanged host code then runs with no GPU: `kernel[grid, block](...)`, `to_device`, `device_array`,
    streams, events, signatures and `forall`. Each launch has the checks of `emulate`. A later call may change
    `strict`, and `target` too until the GPU is first used.

    Args:
        target: The GPU to emulate, as for `compile_for`.
        strict: Whether to raise a `KernelFault` in place of each `KernelWarning`.

    Raises:
        RuntimeError: If the real driver is already in use.
        ValueError: If the installed CUDA toolkit does not have `target`.
    """
    parsed = Target.parse(target)
    if not isinstance(strict, bool | np.bool_):
        raise TypeError(f"install_emulator: strict={strict!r} must be True or False")
    if _simulator_is_on():
        raise RuntimeError(_NO_SIMULATOR)
    require_in_toolkit(parsed, _toolkit_capabilities())
    _install(parsed, bool(strict), is_inherited=False)
    os.environ[_SETTING] = f"{parsed.name},{int(strict)}"
    # An empty entry means the current folder, but an empty variable has no entries.
    entries = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    paths = [path for path in entries if path != _STARTUP]
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *paths])


def install_as_parent_did(setting: str) -> None:
    if _driver is None:
        target, strict = setting.split(",")
        _install(Target.parse(target), strict == "1", is_inherited=True)


def _install(target: Target, strict: bool, is_inherited: bool) -> None:
    global _driver
    if _driver is None:
        if any(map(real_driver_is_in_use, backends.PACKAGES.values())):
            raise RuntimeError("install_emulator: the real driver is in use; call this before using the GPU.")
        _driver = Driver(target)
        # Importing a compiler here would fix its settings before the program has made them.
        for name, package in _COMPILERS.items():
            when_imported(package, functools.partial(_connect, name, is_inherited))
    elif _driver.is_in_use and _driver.target.number != target.number:
        raise RuntimeError(
            f"install_emulator: an emulated {_driver.target.name} is in use, and cannot become {target.name}."
        )
    _driver.target, GPU.strict = target, strict


def _connect(name: str, is_inherited: bool, package: Any) -> None:
    if name == "numba_cuda" and _simulator_is_on():
        if is_inherited:
            return  # This child process asked for Numba's simulator.
        raise RuntimeError(_NO_SIMULATOR)
    if name == "mlir" and not backends.versions.is_tested_mlir(package.__version__):
        # Other libraries, such as cuda-cccl, import it without ever launching one of its kernels.
        refuse_mlir_launches()
        return
    backends.versions.require(name)
    importlib.import_module(f"{backends.__name__}.{name}.patches").connect(_driver)


def _toolkit_capabilities() -> list[tuple[int, int]]:
    """Returns the toolkit's compute capabilities. It asks NVRTC, since no compiler may be imported yet."""
    try:
        _, numbers = nvrtc.nvrtcGetSupportedArchs()
    except RuntimeError as error:
        raise RuntimeError(
            'No usable CUDA toolkit was found: run pip install "numba_warp[cu13]" (or [cu12]), '
            "which needs no GPU."
        ) from error
    return [divmod(number, 10) for number in numbers]


def _simulator_is_on() -> bool:
    if cuda := sys.modules.get("numba.cuda"):
        return bool(cuda.config.ENABLE_CUDASIM)
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "") not in ("", "0")
