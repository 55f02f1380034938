"""What the cases share whose contenders are calls on the host, each of which compiles its own kernels."""

from __future__ import annotations

import abc
import functools
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from numba_warp.arrays import caching

from ..case import Contender, Entry, WrongResult
from ..launches import Launch, SelfTimed
from ..recipes import Binary, Recipe, Toolchain
from ..results import OURS
from . import inductor

if TYPE_CHECKING:
    from ..gpu import Gpu

QUEUED_CALLS = 10


class Way(NamedTuple):
    """One contender. `prepare` returns its launch, and `verify` raises if what that returns is wrong."""

    side: str
    prepare: Callable[[], Launch]
    verify: Callable[[Any], None]


@dataclass(frozen=True)
class CallJob(abc.ABC):
    elements: int = field(default=1 << 26, kw_only=True)

    #: The sides whose compiling is slow enough to do beforehand, in parallel.
    compiled_sides = (OURS,)

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @abc.abstractmethod
    def ways(self, torch: Any, device: str) -> Iterator[Way]: ...

    def recipes(self) -> list[Recipe]:
        return [FirstCall(self, side) for side in self.compiled_sides]

    def contenders(self, gpu: Gpu) -> list[Contender]:
        import torch

        if isinstance(ours := gpu.built[FirstCall(self, OURS)], Binary):
            caching._kept.update(pickle.loads(ours.image))

        def check(way: Way) -> Entry:
            launch = way.prepare()
            way.verify(launch())
            return Entry(launch)

        torch.manual_seed(0)
        return [
            Contender(way.side, "", functools.partial(check, way)) for way in self.ways(torch, gpu.device)
        ]


@dataclass(frozen=True)
class FirstCall:
    """Runs one contender once. The binary holds our kernels, and torch and JAX keep theirs on disk."""

    job: CallJob
    side: str

    def build(self, toolchain: Toolchain) -> Binary:
        inductor.use_one_core()
        import torch

        caching._kept.clear()
        next(way for way in self.job.ways(torch, "cuda") if way.side == self.side).prepare()()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        kernels = {
            key: caching.Kernel(own.name, own.entry, own.compiled, own.modules)
            for key, own in caching._kept.items()
        }
        return Binary(pickle.dumps(kernels))


@functools.cache
def import_jax() -> Any:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    jax.config.update(
        "jax_compilation_cache_dir", str(Path(tempfile.gettempdir(), f"jax-cache-{os.getuid()}"))
    )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return jax


def by_host_clock(call: Launch, wait: Callable[[Any], object], count: int = QUEUED_CALLS) -> SelfTimed:
    """Times calls that are queued back to back, for what the events of torch's stream cannot see."""

    def microseconds() -> float:
        wait(call())
        start = time.perf_counter()
        for _ in range(count):
            last = call()
        wait(last)
        return (time.perf_counter() - start) / count * 1e6

    return SelfTimed(call, microseconds)


def on_host(array: Any) -> np.ndarray:
    """Returns an array of torch, CuPy or JAX as float64."""
    if hasattr(array, "double"):
        return array.double().cpu().numpy()
    return np.asarray(array.get() if hasattr(array, "get") else array, np.float64)


def require_matching(found: Any, expected: np.ndarray, tolerance: float) -> None:
    """Raises unless the values agree within `tolerance` times the largest, and their NaNs match."""
    found, allowed = on_host(found), tolerance * np.nanmax(np.abs(expected))
    if found.shape != expected.shape or not np.isclose(found, expected, 0, allowed, equal_nan=True).all():
        raise WrongResult("it differs from the reference")
