"""Softmax and the norms: kernels that read each row once and write it once."""

import abc
from dataclasses import dataclass
from typing import Any

from examples import norms, softmax
from examples.rows import RowLayout

from ..recipes import NumbaKernel
from ..results import COPY, OURS, TORCH, TRITON
from .job import Data, Job, Setting, require_close, triton_settings

MOST_HELD = 32  # Longer loops are not unrolled, which puts the row in local memory.
ITEMSIZES = {"float32": 4, "bfloat16": 2}
TRITON_TYPES = {"float32": "fp32", "bfloat16": "bf16"}
RELATIVE_ERRORS = {"float32": 2e-5, "bfloat16": 0.01}


def softmax_kernel(layout: RowLayout) -> Any:
    return softmax.kernels(layout)[0]


@dataclass(frozen=True)
class RowJob(Job):
    dtype: str
    length: int

    @property
    def targets(self) -> dict[str, float]:
        return {COPY: 1 / 1.07, TORCH: 1 / 1.03, TRITON: 1 / 1.03}

    @property
    def shape(self) -> tuple[int, int]:
        return self.input_bytes // (self.length * ITEMSIZES[self.dtype]), self.length

    @abc.abstractmethod
    def recipe(self, layout: RowLayout) -> NumbaKernel: ...

    def our_settings(self) -> list[Setting]:
        shapes = [(loads, block) for loads in (1, 2, 4, 8) for block in (128, 256)] if self.sweep else []
        layouts = (RowLayout.choose(self.length, ITEMSIZES[self.dtype], *shape) for shape in [(), *shapes])
        return [
            Setting(
                OURS,
                f"loads={layout.loads}, threads={layout.threads}, block={layout.block}",
                self.recipe(layout),
                *layout.launch_shape(self.shape[0]),
            )
            for layout in dict.fromkeys(layouts)
            if layout.tiles == 1 and layout.held <= MOST_HELD
        ]

    def peer_settings(self, function: str, pointers: int, *constants: object) -> list[Setting]:
        types = (TRITON_TYPES[self.dtype],) * pointers
        warp_counts = (1, 4, 8) if self.length <= 1024 else (2, 4, 8, 16)
        return triton_settings(function, types, constants, self.shape, (8, 16, 32, 64), warp_counts)

    def random(self, torch: Any, device: str, *shape: int) -> Any:
        return torch.randn(shape, device=device, dtype=getattr(torch, self.dtype))


@dataclass(frozen=True)
class Softmax(RowJob):
    @property
    def name(self) -> str:
        return f"softmax, {self.dtype}, rows of {self.length}"

    def recipe(self, layout: RowLayout) -> NumbaKernel:
        return NumbaKernel(softmax_kernel, (layout,), f"void({self.dtype}[:, ::1], {self.dtype}[:, ::1])")

    def settings(self) -> list[Setting]:
        return self.our_settings() + self.peer_settings("softmax", 2)

    def data(self, torch: Any, device: str) -> Data:
        x = self.random(torch, device, *self.shape)
        expected = torch.softmax(x.double(), 1)
        return Data(
            [x],
            [torch.empty_like(x)],
            lambda outputs: require_close(outputs[0], expected, RELATIVE_ERRORS[self.dtype]),
            lambda: [torch.softmax(x, 1)],
        )


@dataclass(frozen=True)
class Norm(RowJob):
    centred: bool

    @property
    def name(self) -> str:
        return f"{'LayerNorm' if self.centred else 'RMSNorm'}, {self.dtype}, rows of {self.length}"

    def recipe(self, layout: RowLayout) -> NumbaKernel:
        rows, vector = f"{self.dtype}[:, ::1]", f"{self.dtype}[::1]"
        return NumbaKernel(norms.kernel, (layout, self.centred), f"void({rows}, {vector}, {vector}, {rows})")

    def settings(self) -> list[Setting]:
        return self.our_settings() + self.peer_settings("norm", 4, self.centred, float(norms.EPSILON))

    def data(self, torch: Any, device: str) -> Data:
        def normalise(x: Any, weight: Any, bias: Any) -> Any:
            if self.centred:
                return torch.nn.functional.layer_norm(x, weight.shape, weight, bias, float(norms.EPSILON))
            return torch.nn.functional.rms_norm(x, weight.shape, weight, float(norms.EPSILON))

        inputs = [self.random(torch, device, *shape) for shape in (self.shape, [self.length], [self.length])]
        expected = normalise(*(tensor.double() for tensor in inputs))
        return Data(
            inputs,
            [torch.empty_like(inputs[0])],
            lambda outputs: require_close(outputs[0], expected, RELATIVE_ERRORS[self.dtype], 1e-4),
            lambda: [normalise(*inputs)],
        )
