"""Kernels on fragments that read each row once and write it once."""

import abc
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numba import cuda

import numba_warp as nw
from examples import norms

from ..case import WrongResult
from ..recipes import NumbaKernel, TritonKernel
from ..results import COPY, OURS, TORCH, TRITON
from . import by_hand
from .job import Data, Job, Setting, Tensors, TorchWay, require_close

TRITON_KERNELS = f"{__package__}.triton_rows"
ITEMSIZES = {"float32": 4, "bfloat16": 2}
TRITON_TYPES = {"float32": "fp32", "bfloat16": "bf16"}
RELATIVE_ERRORS = {"float32": 2e-5, "bfloat16": 0.01}
SAMPLED_ELEMENTS = 1 << 22
LONG_ROW, CLUSTER_ROW = 16384, 131072
# For long rows, Triton also loops twice over pieces: their length, and the warps.
TWO_PASS_TILINGS = ((4096, 8), (8192, 16), (16384, 32), (32768, 32))


@dataclass(frozen=True)
class RowJob(Job):
    dtype: str
    length: int
    #: A cluster, for rows that one block holds by default.
    blocks: int | None = field(default=None, kw_only=True)

    @property
    @abc.abstractmethod
    def title(self) -> str: ...

    @abc.abstractmethod
    def recipe(self, layout: nw.Layout) -> NumbaKernel: ...

    @abc.abstractmethod
    def peer_settings(self) -> list[Setting]: ...

    @property
    def name(self) -> str:
        cluster = f", blocks={self.blocks}" if self.blocks else ""
        return f"{self.title}, {self.dtype}, rows of {self.length}{cluster}"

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
    def matrix(self) -> str:
        return f"{self.dtype}[:, ::1]"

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

    def triton_setting(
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

    def whole_rows(self, function: str, pointers: tuple[str, ...], *constants: object) -> list[Setting]:
        """For each number of elements a thread: the smallest program, and for short rows a larger one."""
        settings = []
        for items in (8, 16, 32) if self.capacity < 4096 else (8, 16, 32, 64, 128):
            fewest = max(self.capacity // (32 * items), 1)
            for warps in (fewest, max(4, 2 * fewest)) if self.capacity < 4096 else (fewest,):
                tile = (32 * warps * items // self.capacity, self.capacity)
                if warps <= 32:
                    settings.append(self.triton_setting(function, pointers, constants, tile, warps))
        return settings

    def two_passes(self, function: str, pointers: tuple[str, ...]) -> list[Setting]:
        return [
            self.triton_setting(function, pointers, (cached,), (1, piece), warps, ", cached" * cached)
            for piece, warps in TWO_PASS_TILINGS
            for cached in (False, True)
            if self.length >= LONG_ROW and piece < self.capacity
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
        absolute: float = 0,
        relative: float | None = None,
    ) -> Callable[[Tensors], None]:
        """Every output must be written, and right in a sample of rows, which `reference` gives in float64."""
        count = self.shape[0]
        anywhere = torch.randint(count, (max(SAMPLED_ELEMENTS // self.length, 1),))
        sample = torch.cat([torch.tensor([0, count - 1]), anywhere]).unique().to(device)
        expected = reference(sample)

        def verify(outputs: Tensors) -> None:
            for output, right in zip(outputs, expected, strict=True):
                if output.isnan().any():
                    raise WrongResult(f"{int(output.isnan().sum())} elements are NaN, or were not written")
                require_close(output[sample], right, relative or RELATIVE_ERRORS[self.dtype], absolute)

        return verify


@dataclass(frozen=True)
class Softmax(RowJob):
    title = "softmax"

    @property
    def targets(self) -> dict[str, float]:
        if self.length >= CLUSTER_ROW:
            return {TRITON: 1.25 if self.dtype == "float32" else 1.1}
        if self.length >= LONG_ROW:
            return {TRITON: 1.0}
        return super().targets if self.length == self.capacity else {COPY: 0.85, TORCH: 1.0}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        return NumbaKernel(by_hand.softmax_kernel, (layout,), f"void({self.matrix}, {self.matrix})")

    def peer_settings(self) -> list[Setting]:
        pointers = self.pointers(2)
        return self.whole_rows("softmax", pointers) + self.two_passes("softmax_in_two_passes", pointers)

    def data(self, torch: Any, device: str) -> Data:
        x = self.random(torch, device, *self.shape)
        verify = self.verifier(torch, device, lambda sample: [x[sample].double().softmax(1)])
        return Data([x], [torch.empty_like(x)], verify, [TorchWay(lambda: [x.softmax(1)])])


@dataclass(frozen=True)
class Norm(RowJob):
    centred: bool

    @property
    def title(self) -> str:
        return "LayerNorm" if self.centred else "RMSNorm"

    @property
    def vectors(self) -> int:
        """The weight, and LayerNorm's bias."""
        return 2 if self.centred else 1

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        factory = by_hand.layer_norm_kernel if self.centred else by_hand.rms_norm_kernel
        vectors = f"{self.dtype}[::1], " * self.vectors
        return NumbaKernel(
            factory, (layout, ITEMSIZES[self.dtype]), f"void({self.matrix}, {vectors}{self.matrix})"
        )

    def peer_settings(self) -> list[Setting]:
        function = "layer_norm" if self.centred else "rms_norm"
        return self.whole_rows(function, self.pointers(2 + self.vectors), float(norms.EPSILON))

    def data(self, torch: Any, device: str) -> Data:
        function = torch.nn.functional.layer_norm if self.centred else torch.nn.functional.rms_norm

        def normalise(x: Any, *vectors: Any) -> Tensors:
            return [function(x, (self.length,), *vectors, eps=float(norms.EPSILON))]

        x = self.random(torch, device, *self.shape)
        vectors = [self.random(torch, device, self.length) for _ in range(self.vectors)]
        verify = self.verifier(
            torch, device, lambda sample: normalise(*(each.double() for each in (x[sample], *vectors))), 1e-4
        )
        return Data([x, *vectors], [torch.empty_like(x)], verify, [TorchWay(lambda: normalise(x, *vectors))])


@functools.cache
def cumsum_kernel(rows: nw.Layout) -> Any:
    @cuda.jit
    def cumsum_rows(x: Any, out: Any) -> None:
        r = rows.index()
        if r < len(x):
            rows.store(out[r], rows.load(x[r]).cumsum(), sync=False)

    return cumsum_rows


@dataclass(frozen=True)
class CumulativeSum(RowJob):
    title = "cumulative sum"

    @property
    def targets(self) -> dict[str, float]:
        return {COPY: 0.90}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        return NumbaKernel(cumsum_kernel, (layout,), f"void({self.matrix}, {self.matrix})")

    def peer_settings(self) -> list[Setting]:
        return self.whole_rows("cumsum", self.pointers(2))

    def data(self, torch: Any, device: str) -> Data:
        x = self.random(torch, device, *self.shape)
        verify = self.verifier(torch, device, lambda sample: [x[sample].double().cumsum(1)], 1e-3)
        return Data([x], [torch.empty_like(x)], verify, [TorchWay(lambda: [x.cumsum(1)])])


@dataclass(frozen=True)
class CrossEntropy(RowJob):
    title = "cross-entropy with gradient"

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: 3.0}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        signature = f"void({self.matrix}, int64[::1], {self.matrix}, float32[::1])"
        return NumbaKernel(by_hand.cross_entropy_kernel, (layout,), signature)

    def peer_settings(self) -> list[Setting]:
        pointers = (TRITON_TYPES[self.dtype], "i64", TRITON_TYPES[self.dtype], "fp32")
        looping = self.two_passes("cross_entropy_in_two_passes", pointers)
        return self.whole_rows("cross_entropy", pointers) + looping

    def data(self, torch: Any, device: str) -> Data:
        def forward_and_backward(logits: Any, labels: Any, ones: Any) -> Tensors:
            logits = logits.detach().requires_grad_()
            losses = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
            return [*torch.autograd.grad(losses, logits, ones), losses.detach()]

        x = self.random(torch, device, *self.shape)
        labels, ones = torch.randint(self.length, (len(x),), device=device), x.new_ones(len(x))

        def reference(sample: Any) -> Tensors:
            return forward_and_backward(x[sample].double(), labels[sample], ones[sample].double())

        # In bfloat16 torch rounds the logarithms of the probabilities, which moves those by up to 6.5%.
        looser = 0.08 if self.dtype == "bfloat16" else None
        return Data(
            [x, labels],
            [torch.empty_like(x), x.new_empty(len(x), dtype=torch.float32)],
            self.verifier(torch, device, reference),
            [
                TorchWay(
                    lambda: forward_and_backward(x, labels, ones),
                    self.verifier(torch, device, reference, relative=looser),
                )
            ],
        )
