"""Allocates and times on the GPU through torch. Every cubin is launched by the same driver call."""

import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
import torch

from .driver import Kernel, driver_version
from .launches import FEWEST_LAUNCHES, SLOW_MICROSECONDS, Launch, SelfTimed, Waiting
from .recipes import Binary, Recipe

SHORTEST_BLOCKER, LONGEST_BLOCKER = 200_000, 50_000_000  # clock cycles
HUNG_SECONDS = 5
PACKAGES = (
    "numba",
    "numba-cuda",
    "numba-cuda-mlir",
    "numpy",
    "torch",
    "triton",
    "jax",
    "cupy-cuda13x",
    "cupy-cuda12x",
)


@dataclass
class Gpu:
    """`built` holds each recipe's binary, or the error that building it gave."""

    built: Mapping[Recipe, Binary | str]
    device: str = "cuda"
    hung: bool = False

    @property
    def stream(self) -> int:
        return int(torch.cuda.current_stream().cuda_stream)

    def binary(self, recipe: Recipe) -> Binary:
        binary = self.built[recipe]
        if isinstance(binary, str):
            raise RuntimeError(f"it did not compile. {binary}")
        return binary

    def kernel(self, recipe: Recipe, entry: str = "") -> Kernel:
        binary = self.binary(recipe)
        return Kernel(binary, entry or binary.entry, self.stream)

    def upload(self, array: np.ndarray) -> Any:
        """Copies the array to a tensor of integers with the same bits, since torch lacks some NumPy types."""
        return torch.from_numpy(array.view(f"i{array.itemsize}")).to(self.device, copy=True)

    def finish(self) -> None:
        """Waits for what was launched, but not for ever: blocks that wait for each other can hang."""
        deadline = time.monotonic() + HUNG_SECONDS
        while not torch.cuda.current_stream().query():
            if time.monotonic() > deadline:
                self.hung = True
                raise TimeoutError(f"it had not finished after {HUNG_SECONDS} s")

    def is_alive(self) -> bool:
        """Returns False once a kernel has hung, or a fault has destroyed the context."""
        if self.hung:
            return False
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return False
        return True

    def time_interleaved(self, launches: Sequence[Launch], warm_ups: int, rounds: int) -> list[list[float]]:
        """Returns each launch's time in each round, in microseconds. The order rotates between rounds."""
        samples: list[list[float]] = [[] for _ in launches]
        for round_number in range(warm_ups + rounds):
            for turn in range(len(launches)):
                position = (round_number + turn) % len(launches)
                if not _is_done(samples[position], launches[position]):
                    samples[position].append(_time_once(launches[position]))
        return [
            times[min(warm_ups, len(times) - FEWEST_LAUNCHES) :] if warm_ups else times for times in samples
        ]


def _is_done(times: Sequence[float], launch: Launch) -> bool:
    """Tells whether a slow launch has had its rounds. A self-timed one makes several calls in each."""
    return len(times) > FEWEST_LAUNCHES and min(times) > SLOW_MICROSECONDS / (
        10 if isinstance(launch, SelfTimed) else 1
    )


def _time_once(launch: Launch) -> float:
    """Times a launch in microseconds. It is queued behind a sleeping kernel, which hides the host's time."""
    if isinstance(launch, SelfTimed):
        torch.cuda.synchronize()
        return launch.microseconds()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    blocker = SHORTEST_BLOCKER
    while blocker <= LONGEST_BLOCKER:
        torch.cuda._sleep(blocker)
        start.record()
        launch()
        end.record()
        queued_in_time = not start.query()
        end.synchronize()
        if queued_in_time or isinstance(launch, Waiting):
            return 1000 * float(start.elapsed_time(end))
        blocker *= 3
    raise RuntimeError("a launch waits for the device, so host time cannot be kept out of its timing")


def start() -> dict[str, str]:
    """Makes torch's context current, and returns the names of the card and of the software versions."""
    torch.zeros(1, device="cuda")
    torch.cuda.synchronize()
    installed = {name: version for name in PACKAGES if (version := _version(name))}
    card = {"card": torch.cuda.get_device_name(), "driver": driver_version()}
    return {**card, "Python": platform.python_version(), **installed}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
