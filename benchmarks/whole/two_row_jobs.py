"""Steps of a model that read two rows and write one, so that an element-wise add is their limit."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import numba_warp as nw
from examples.norms import EPSILON

from ..case import Contender, Entry
from ..results import ADD
from .job import Data, Setting, Tensors, TorchWay, require_close
from .row_job import LONG_ROW, RowJob

if TYPE_CHECKING:
    from ..gpu import Gpu

LENGTHS = 768, 5120, 12288, 50257, 50304
# Eager torch rounds its intermediate results to bfloat16.
EAGER_ERROR = 0.02


@nw.rowwise(fastmath=True)
def softmax_backward(y: np.ndarray, g: np.ndarray) -> np.ndarray:
    return y * (g - (y * g).sum())


@nw.rowwise(fastmath=True)
def add_rms_norm(x: np.ndarray, residual: np.ndarray, weight: np.ndarray) -> np.ndarray:
    h = x + residual
    return h / np.sqrt(np.mean(h * h) + EPSILON) * weight


@dataclass(frozen=True)
class TwoRowJob(RowJob):
    @property
    def targets(self) -> dict[str, float]:
        return {ADD: 0.93 if self.length < LONG_ROW else 0.8}

    def baselines(self, gpu: Gpu, data: Data) -> list[Contender]:
        def check_add() -> Entry:
            import torch

            a, b = data.inputs[:2]
            add = functools.partial(torch.add, a, b, out=torch.empty_like(a))
            require_close(add()[-1], a[-1] + b[-1])
            return Entry(add)

        return [Contender(ADD, "", check_add)]


@dataclass(frozen=True)
class SoftmaxBackward(TwoRowJob):
    title, function = "softmax's backward", "softmax_backward"

    def with_rowwise(self, *inputs: Any) -> Tensors:
        return [softmax_backward(*inputs)]

    def peer_settings(self) -> list[Setting]:
        return self.triton_settings(self.pointers(3))

    def data(self, torch: Any, device: str) -> Data:
        def backward(y: Any, g: Any) -> Tensors:
            return [torch._softmax_backward_data(g, y, 1, y.dtype)]  # This is what autograd calls.

        def reference(sample: Any) -> Tensors:
            return backward(y[sample].double(), g[sample].double())

        y = self.random(torch, device, *self.shape).softmax(1)
        g = self.random(torch, device, *self.shape) + 1  # With a mean of 0, a wrong sum would hardly show.
        # Where `g` nearly cancels the sum, the error is a share of `y`, and not of the result.
        verify = self.verifier(torch, device, reference, lambda sample: 1e-4 * y[sample])
        looser = self.verifier(torch, device, reference, lambda sample: 0.01 * y[sample], EAGER_ERROR)
        return Data([y, g], [torch.empty_like(y)], verify, [TorchWay(lambda: backward(y, g), looser)])


@dataclass(frozen=True)
class AddRmsNorm(TwoRowJob):
    title, function = "residual add with RMSNorm", "add_rms_norm"

    def with_rowwise(self, *inputs: Any) -> Tensors:
        return [add_rms_norm(*inputs)]

    def peer_settings(self) -> list[Setting]:
        return self.triton_settings(self.pointers(4), float(EPSILON))

    def data(self, torch: Any, device: str) -> Data:
        def normalise(x: Any, residual: Any, weight: Any) -> Tensors:
            return [torch.nn.functional.rms_norm(x + residual, weight.shape, weight, float(EPSILON))]

        def reference(sample: Any) -> Tensors:
            return normalise(x[sample].double(), residual[sample].double(), weight.double())

        x, residual = (self.random(torch, device, *self.shape) for _ in range(2))
        weight = self.random(torch, device, self.length)
        eager = TorchWay(
            lambda: normalise(x, residual, weight), self.verifier(torch, device, reference, 1e-4, EAGER_ERROR)
        )
        verify = self.verifier(torch, device, reference, 1e-4)
        return Data([x, residual, weight], [torch.empty_like(x)], verify, [eager])


def two_row_jobs() -> list[RowJob]:
    return [kind("bfloat16", length) for kind in (SoftmaxBackward, AddRmsNorm) for length in LENGTHS]
