"""What the jobs on rows share: their shape, their peers, and the check of a sample of rows."""

from __future__ import annotations

import abc
import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numba_warp as nw

from ..case import WrongResult
from ..recipes import Binary, NumbaKernel, Recipe, Toolchain, TritonKernel
from ..results import COMPILED, COPY, OURS, TRITON
from . import inductor
from .job import Data, Job, Setting, Tensors, TorchWay, require_close

if TYPE_CHECKING:
    from ..gpu import Gpu

TRITON_KERNELS = f"{__package__}.triton_rows"
ITEMSIZES = {"float32": 4, "bfloat16": 2}
TRITON_TYPES = {"float32": "fp32", "bfloat16": "bf16"}
RELATIVE_ERRORS = {"float32": 2e-5, "bfloat16": 0.01}
SAMPLED_ELEMENTS = 1 << 22
LONG_ROW = 16384
# For long rows, Triton also loops twice over pieces: their length, and the warps.
TWO_PASS_TILINGS = ((4096, 8), (8192, 16), (16384, 32), (32768, 32))
# It does the same, with smaller pieces, for shorter rows that one tile would pad by a quarter or more.
PADDED_TILINGS = ((256, 1), (1024, 4), (2048, 4), (4096, 8))


@dataclass(frozen=True)
class RowJob(Job):
    """A job on rows, with its peers: eager torch, `torch.compile` and Triton."""

    dtype: str
    length: int

    @property
    @abc.abstractmethod
    def title(self) -> str: ...

    @property
    @abc.abstractmethod
    def function(self) -> str:
        """The job's name in `triton_rows.py` and in `torch_rows.py`."""

    @abc.abstractmethod
    def with_rowwise(self, *inputs: Any) -> Tensors: ...

    @abc.abstractmethod
    def peer_settings(self) -> list[Setting]: ...

    @property
    def name(self) -> str:
        return f"{self.title}, {self.dtype}, rows of {self.length}"

    @property
    def targets(self) -> dict[str, float]:
        return {COPY: 0.95}

    @property
    def shape(self) -> tuple[int, int]:
        return self.input_bytes // (self.length * ITEMSIZES[self.dtype]), self.length

    @property
    def capacity(self) -> int:
        return 1 << (self.length - 1).bit_length()

    @property
    def first_compile(self) -> FirstCompile:
        return FirstCompile(self)

    def settings(self) -> list[Setting]:
        return self.peer_settings()

    def recipes(self) -> list[Recipe]:
        return [*super().recipes(), self.first_compile]

    def compiled(self) -> Callable[..., Tensors]:
        rows = importlib.import_module(f"{__package__}.torch_rows")
        return inductor.compiled(rows.torch, getattr(rows, self.function))

    def torch_ways(self, gpu: Gpu, data: Data) -> Sequence[TorchWay]:
        @functools.cache
        def load() -> Callable[..., Tensors]:
            gpu.binary(self.first_compile)  # If compiling failed there, this raises the error again.
            return self.compiled()

        return [*data.with_torch, TorchWay(lambda: load()(*data.inputs), side=COMPILED)]

    def _triton_setting(
        self,
        function: str,
        pointers: tuple[str, ...],
        constants: tuple[object, ...],
        tile: tuple[int, int],
        warps: int,
        note: str = "",
    ) -> Setting:
        """A program holds a `tile` of rows and columns at a time."""
        recipe = TritonKernel(TRITON_KERNELS, function, pointers, (*constants, *self.shape, *tile), warps)
        variant = f"{function}, tile={tile[0]}x{tile[1]}, warps={warps}{note}"
        return Setting(TRITON, variant, recipe, -(-self.shape[0] // tile[0]), 32 * warps)

    def triton_settings(self, pointers: tuple[str, ...], *constants: object) -> list[Setting]:
        return self._whole_rows(pointers, constants) + self._two_passes(pointers, constants)

    def _whole_rows(self, pointers: tuple[str, ...], constants: tuple[object, ...]) -> list[Setting]:
        """For each number of elements a thread: the smallest program, and for short rows a larger one."""
        settings = []
        for items in (8, 16, 32) if self.capacity < 4096 else (8, 16, 32, 64, 128):
            fewest = max(self.capacity // (32 * items), 1)
            for warps in (fewest, max(4, 2 * fewest)) if self.capacity < 4096 else (fewest,):
                tile = (32 * warps * items // self.capacity, self.capacity)
                if warps <= 32:
                    settings.append(self._triton_setting(self.function, pointers, constants, tile, warps))
        return settings

    def _two_passes(self, pointers: tuple[str, ...], constants: tuple[object, ...]) -> list[Setting]:
        if self.length >= LONG_ROW:
            tilings = [(piece, warps) for piece, warps in TWO_PASS_TILINGS if piece < self.capacity]
        elif 4 * self.length <= 3 * self.capacity:
            tilings = [(piece, warps) for piece, warps in PADDED_TILINGS if self.length % piece == 0][-2:]
        else:
            return []
        function = f"{self.function}_in_two_passes"
        return [
            self._triton_setting(
                function, pointers, (*constants, cached), (1, piece), warps, ", cached" * cached
            )
            for piece, warps in tilings
            for cached in (False, True)
        ]

    def pointers(self, count: int) -> tuple[str, ...]:
        return (TRITON_TYPES[self.dtype],) * count

    def random(self, torch: Any, device: str, *shape: int) -> Any:
        return torch.randn(shape, device=device, dtype=getattr(torch, self.dtype))

    def verifier(
        self,
        torch: Any,
        device: str,
        reference: Callable[[Any], Tensors],
        absolute: float | Callable[[Any], Any] = 0,
        relative: float | None = None,
    ) -> Callable[[Tensors], None]:
        """Every output must be written, and right in a sample of rows, which `reference` gives in float64."""
        count = self.shape[0]
        anywhere = torch.randint(count, (max(SAMPLED_ELEMENTS // self.length, 1),))
        sample = torch.cat([torch.tensor([0, count - 1]), anywhere]).unique().to(device)
        expected, allowed = reference(sample), absolute(sample) if callable(absolute) else absolute

        def verify(outputs: Tensors) -> None:
            for output, right in zip(outputs, expected, strict=True):
                if output.isnan().any():
                    raise WrongResult(f"{int(output.isnan().sum())} elements are NaN, or were not written")
                require_close(output[sample], right, relative or RELATIVE_ERRORS[self.dtype], allowed)

        return verify


@dataclass(frozen=True)
class FirstCompile:
    """Runs `torch.compile` for a job once. It keeps the code on disk, so the binary is empty."""

    job: RowJob

    def build(self, toolchain: Toolchain) -> Binary:
        inductor.use_one_core()
        import torch

        self.job.compiled()(*self.job.data(torch, "cuda").inputs)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return Binary(b"")


@dataclass(frozen=True)
class HandWritten(RowJob):
    """A job that also has a kernel of ours, written by hand with a `Layout`."""

    #: A cluster, for rows that one block holds by default.
    blocks: int | None = field(default=None, kw_only=True)

    @abc.abstractmethod
    def recipe(self, layout: nw.Layout) -> NumbaKernel: ...

    @property
    def name(self) -> str:
        return super().name + (f", blocks={self.blocks}" if self.blocks else "")

    @property
    def matrix(self) -> str:
        return f"{self.dtype}[:, ::1]"

    @property
    def first_compile(self) -> FirstCompile:
        """Jobs that differ only in our launch shape share it."""
        return FirstCompile(replace(self, blocks=None, sweep=False))

    def swept_layouts(self) -> list[nw.Layout]:
        if self.length < LONG_ROW:
            shapes = [(self.capacity // items, 1) for items in (4, 8, 16, 32, 64)]
        else:
            shapes = [
                (self.capacity // (items * blocks), blocks)
                for blocks in (1, 2, 4, 8)
                for items in (16, 32, 64, 128)
            ]
        return [
            nw.Layout(self.length, threads=threads, blocks=blocks, dtype=self.dtype)
            for threads, blocks in shapes
            if (1 if blocks == 1 else 128) <= threads <= 1024
        ]

    def settings(self) -> list[Setting]:
        layouts = [
            nw.Layout(self.length, blocks=self.blocks, dtype=self.dtype),
            *(self.swept_layouts() if self.sweep else []),
        ]
        ours = [
            Setting(
                OURS,
                f"threads={rows.threads}" + f", blocks={rows.blocks}" * (rows.blocks > 1),
                self.recipe(rows),
                *rows.launch(self.shape[0]),
            )
            for rows in dict.fromkeys(layouts)
        ]
        return ours + self.peer_settings()
