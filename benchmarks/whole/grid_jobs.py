"""Scans, reductions and compaction of a whole float32 array in one launch, beside CUB's device-wide calls."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numba_warp as nw
from examples import compaction
from examples.tiling import tiles_for

from ..case import Entry, WrongResult
from ..recipes import CppLibrary, NumbaKernel
from ..results import CUB, GRID, OURS, TORCH
from . import by_hand
from .job import Data, Job, Setting, Tensors, TorchWay, require_close

if TYPE_CHECKING:
    from ..gpu import Gpu

CUB_LIBRARY = CppLibrary('#include "cub_device.cuh"', Path(__file__).parent)
LENGTHS = 1 << 27, 1 << 20, 1 << 16
SWEPT_SIZES, SWEPT_THREADS = (2048, 4096, 8192, 16384, 32768), (128, 256, 512, 1024)


@dataclass(frozen=True)
class GridJob(Job):
    group = GRID
    title: ClassVar[str]
    factory: ClassVar[Callable[[nw.Layout], Any]]
    #: The types of the arguments between `x` and the workspace.
    outputs: ClassVar[str]
    #: cub_device.cuh has a function `{cub_call}_{guarantee}` for each guarantee of determinism.
    cub_call: ClassVar[str]
    cub_guarantees: ClassVar[tuple[str, ...]] = ("default",)
    targets_when_long: ClassVar[dict[str, float]]

    @property
    def length(self) -> int:
        return self.input_bytes // 4

    @property
    def name(self) -> str:
        return f"{self.title} of 2^{self.length.bit_length() - 1}"

    @property
    def targets(self) -> dict[str, float]:
        return self.targets_when_long if self.length == max(LENGTHS) else {CUB: 1.0, TORCH: 1.0}

    def settings(self) -> list[Setting]:
        others = [
            nw.Layout(size, threads=threads)
            for size in SWEPT_SIZES
            for threads in SWEPT_THREADS
            if self.sweep and 4 <= size // threads <= 128
        ]
        signature = f"void(float32[::1], {self.outputs}, uint64[::1])"
        ours = [
            Setting(
                OURS,
                f"size={tiles.size}, threads={tiles.threads}",
                NumbaKernel(type(self).factory, (tiles,), signature),
                *tiles.launch(math.ceil(self.length / tiles.size)),
            )
            for tiles in dict.fromkeys([tiles_for(self.length), *others])
        ]
        return ours + [
            Setting(CUB, guarantee, CUB_LIBRARY, entry=f"{self.cub_call}_{guarantee}")
            for guarantee in self.cub_guarantees
        ]

    def bind(self, setting: Setting, gpu: Gpu, *tensors: Any) -> Entry:
        workspace = [] if setting.side == CUB else [gpu.upload(nw.grid_workspace(setting.blocks))]
        return super().bind(setting, gpu, *tensors, *workspace)


@dataclass(frozen=True)
class ArrayScan(GridJob):
    title, outputs = "cumulative sum", "float32[::1]"
    factory = by_hand.cumsum_kernel
    cub_call, cub_guarantees = "cumulative_sum", ("default", "run_to_run")
    targets_when_long: ClassVar = {CUB: 1.0}
    compares_bits: bool = field(default=True, kw_only=True)

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn(self.length, device=device)
        expected = x.double().cumsum(0)
        # The sums grow as the root of the length. The peers round once for each tile that they pass.
        allowed, out = 1e-4 * math.sqrt(self.length), torch.empty_like(x)

        def deterministically() -> Tensors:
            torch.use_deterministic_algorithms(True)
            try:
                return [torch.cumsum(x, 0, out=out)]  # In this mode a new tensor would be filled first.
            finally:
                torch.use_deterministic_algorithms(False)

        return Data(
            [x],
            [out],
            lambda found: require_close(found[0], expected, absolute=allowed),
            [
                TorchWay(lambda: [x.cumsum(0)], variant="default"),
                TorchWay(deterministically, variant="deterministic"),
            ],
        )


@dataclass(frozen=True)
class ArraySum(GridJob):
    title, outputs = "sum", "float32[::1]"
    factory = by_hand.sum_kernel
    cub_call, cub_guarantees = "sum", ("default", "not_guaranteed")
    targets_when_long: ClassVar = {CUB: 0.95}

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn(self.length, device=device).abs_()  # A sum of positive numbers shows a lost tile.
        total = x.double().sum()
        return Data(
            [x],
            [x.new_empty(1)],
            lambda found: require_close(found[0], total, 1e-5),
            [TorchWay(lambda: [x.sum()])],
        )


@dataclass(frozen=True)
class ArrayArgmax(GridJob):
    title, outputs = "argmax", "int64[::1]"
    factory = by_hand.argmax_kernel
    cub_call = "argmax"
    targets_when_long: ClassVar = {CUB: 0.95}

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn(self.length, device=device)
        first = (x == x.max()).nonzero()[0]
        return Data(
            [x],
            [torch.empty_like(first)],
            lambda found: require_close(found[0], first),
            [TorchWay(lambda: [x.argmax()])],
        )


@dataclass(frozen=True)
class Compaction(GridJob):
    title, outputs = "x[x > 0]", "float32[::1], int64[::1]"
    factory = compaction.kernel
    cub_call = "compaction"
    targets_when_long: ClassVar = {CUB: 0.9, TORCH: 3.0}

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn(self.length, device=device)
        kept = x[x > 0]

        def verify_kept(found: Tensors) -> None:
            if len(found[0]) != len(kept):
                raise WrongResult(f"it kept {len(found[0])} elements, not {len(kept)}")
            require_close(found[0], kept)

        def verify(found: Tensors) -> None:
            out, count = found
            verify_kept([out[: int(count)]])

        def without_waiting() -> Tensors:
            return [x[torch.nonzero_static(x > 0, size=len(kept)).squeeze(1)]]

        ways = [
            TorchWay(lambda: [x[x > 0]], verify_kept, "boolean index", waits=True),
            TorchWay(without_waiting, verify_kept, "nonzero_static"),
        ]
        return Data([x], [torch.empty_like(x), x.new_empty(1, dtype=torch.int64)], verify, ways)


def grid_jobs(sweep: bool = False) -> list[Job]:
    kinds = ArrayScan, ArraySum, ArrayArgmax, Compaction
    return [kind(sweep=sweep, input_bytes=4 * length) for kind in kinds for length in LENGTHS]
