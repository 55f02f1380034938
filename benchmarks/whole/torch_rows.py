"""The row kernels as functions for `torch.compile`. They have the names of those in `triton_rows.py`."""

import torch
from torch import Tensor
from torch.nn import functional

from examples import norms

EPSILON = float(norms.EPSILON)


def softmax(x: Tensor) -> list[Tensor]:
    return [x.softmax(1)]


def rms_norm(x: Tensor, weight: Tensor) -> list[Tensor]:
    return [functional.rms_norm(x, weight.shape, weight, EPSILON)]


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> list[Tensor]:
    return [functional.layer_norm(x, weight.shape, weight, bias, EPSILON)]


def cumsum(x: Tensor) -> list[Tensor]:
    return [x.cumsum(1)]


def cross_entropy(x: Tensor, labels: Tensor) -> list[Tensor]:
    """The gradient is written out so that it fuses with the loss. Autograd would need a second kernel."""
    logits, labels = x.float(), labels[:, None]
    peak = logits.amax(1, keepdim=True)
    powers = (logits - peak).exp()
    total = powers.sum(1, keepdim=True)
    gradient = powers / total - (torch.arange(x.shape[1], device=x.device) == labels).float()
    return [gradient.to(x.dtype), (peak - logits.gather(1, labels) + total.log())[:, 0]]


def softmax_backward(y: Tensor, g: Tensor) -> list[Tensor]:
    return [(y * (g - (y.float() * g).sum(1, keepdim=True))).to(y.dtype)]


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> list[Tensor]:
    return rms_norm(x + residual, weight)
