"""Kernels on fragments that read each row once and write it once."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw
from examples import cross_entropy, norms, softmax

from ..recipes import NumbaKernel
from ..results import COPY, TORCH, TRITON
from . import by_hand
from .job import Data, Setting, Tensors, TorchWay
from .row_job import ITEMSIZES, LONG_ROW, TRITON_TYPES, HandWritten

CLUSTER_ROW = 131072


@dataclass(frozen=True)
class Softmax(HandWritten):
    title = function = "softmax"

    @property
    def targets(self) -> dict[str, float]:
        if self.length >= CLUSTER_ROW:
            return {TRITON: 1.25 if self.dtype == "float32" else 1.1}
        if self.length >= LONG_ROW:
            return {TRITON: 1.0}
        return super().targets if self.length == self.capacity else {COPY: 0.85, TORCH: 1.0}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        return NumbaKernel(by_hand.softmax_kernel, (layout,), f"void({self.matrix}, {self.matrix})")

    def with_rowwise(self, *inputs: Any) -> Tensors:
        return [softmax.softmax(*inputs)]

    def peer_settings(self) -> list[Setting]:
        return self.triton_settings(self.pointers(2))

    def data(self, torch: Any, device: str) -> Data:
        x = self.random(torch, device, *self.shape)
        verify = self.verifier(torch, device, lambda sample: [x[sample].double().softmax(1)])
        return Data([x], [torch.empty_like(x)], verify, [TorchWay(lambda: [x.softmax(1)])])


@dataclass(frozen=True)
class Norm(HandWritten):
    centred: bool

    @property
    def title(self) -> str:
        return "LayerNorm" if self.centred else "RMSNorm"

    @property
    def function(self) -> str:
        return "layer_norm" if self.centred else "rms_norm"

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

    def with_rowwise(self, *inputs: Any) -> Tensors:
        return [getattr(norms, self.function)(*inputs)]

    def peer_settings(self) -> list[Setting]:
        return self.triton_settings(self.pointers(2 + self.vectors), float(norms.EPSILON))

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
class CumulativeSum(HandWritten):
    title, function = "cumulative sum", "cumsum"

    @property
    def targets(self) -> dict[str, float]:
        return {COPY: 0.90}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        return NumbaKernel(cumsum_kernel, (layout,), f"void({self.matrix}, {self.matrix})")

    def with_rowwise(self, *inputs: Any) -> Tensors:
        return [nw.rowwise(np.cumsum)(*inputs)]

    def peer_settings(self) -> list[Setting]:
        return self.triton_settings(self.pointers(2))

    def data(self, torch: Any, device: str) -> Data:
        x = self.random(torch, device, *self.shape)
        verify = self.verifier(torch, device, lambda sample: [x[sample].double().cumsum(1)], 1e-3)
        return Data([x], [torch.empty_like(x)], verify, [TorchWay(lambda: [x.cumsum(1)])])


@dataclass(frozen=True)
class CrossEntropy(HandWritten):
    title, function = "cross-entropy with gradient", "cross_entropy"

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: 3.0}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        signature = f"void({self.matrix}, int64[::1], {self.matrix}, float32[::1])"
        return NumbaKernel(by_hand.cross_entropy_kernel, (layout,), signature)

    def with_rowwise(self, *inputs: Any) -> Tensors:
        return cross_entropy.cross_entropy(*inputs)[::-1]

    def peer_settings(self) -> list[Setting]:
        return self.triton_settings((TRITON_TYPES[self.dtype], "i64", TRITON_TYPES[self.dtype], "fp32"))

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
