"""Makes cross-entropy a differentiable torch operator, from two `rowwise` functions. It needs torch.

The kernels read GPU tensors of any strides without copying them, and run on torch's current stream.
"""

from typing import Any

import numpy as np
import torch

import numba_warp as nw

DTYPES = (torch.bfloat16, torch.float32)


@nw.rowwise(scalars=("label",), fastmath=True)
def loss_of(logits: np.ndarray, label: int) -> tuple[np.floating, np.floating, np.floating]:
    """Returns the loss, and the maximum and the sum that the backward pass needs for the probabilities."""
    peak = logits.max()
    total = np.exp(logits - peak).sum()
    return peak - logits[label] + np.log(total), peak, total


@nw.rowwise(scalars=("label", "peak", "total", "upstream"), fastmath=True)
def gradient_of(logits: np.ndarray, label: int, peak: float, total: float, upstream: float) -> np.ndarray:
    probabilities = np.exp(logits - peak) / total
    probabilities[label] -= 1
    return probabilities * upstream


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        losses, *statistics = loss_of(logits, labels)
        context.save_for_backward(logits, labels, *statistics)
        return losses

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient_of(*context.saved_tensors, upstream), None


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor, *, check_labels: bool = True) -> torch.Tensor:
    """Returns each row's loss in float32, like torch's `reduction="none"`. It has no second derivative.

    Checking that the labels are in range waits for the GPU, which a CUDA graph cannot do. Pass
    `check_labels=False` only if you know that they are right. Without the check, a label that is too large
    stops the kernel, and a negative label counts from the end of the row.
    """
    if not (isinstance(logits, torch.Tensor) and isinstance(labels, torch.Tensor)):
        raise TypeError(f"expected two tensors, not {type(logits).__name__} and {type(labels).__name__}")
    if logits.ndim != 2 or logits.shape[1] == 0 or logits.dtype not in DTYPES:
        raise ValueError(
            f"expected rows of float32 or bfloat16, not {logits.dtype} of shape {tuple(logits.shape)}"
        )
    count, classes = logits.shape
    if labels.shape != (count,) or labels.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"expected an int32 or int64 label for each of {count} rows, "
            f"not {labels.dtype} of shape {tuple(labels.shape)}"
        )
    if check_labels and (wrong := (labels < 0) | (labels >= classes)).any():
        raise ValueError(f"labels must be from 0 to {classes - 1}, and one is {int(labels[wrong][0])}")
    return _CrossEntropy.apply(logits, labels)


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    scores = torch.tensor([[1, 2, 3], [0, 5, 0]], dtype=torch.bfloat16, device=device, requires_grad=True)
    loss = cross_entropy(scores, torch.tensor([2, 0], device=device)).mean()
    loss.backward()
    print(loss.item(), scores.grad, sep="\n")
