"""Computes cross-entropy and its gradient in one kernel, which reads the logits only once."""

import numpy as np

import numba_warp as nw


@nw.rowwise(scalars=("label",), fastmath=True)
def cross_entropy(logits: np.ndarray, label: int) -> tuple[np.floating, np.ndarray]:
    """Returns the loss, and its gradient with respect to the logits. An invalid label stops the kernel."""
    if label < 0:
        raise ValueError("a label must not be negative")
    peak = np.nanmax(logits)
    e = np.exp(logits - peak)
    total = e.sum()
    return peak - logits[label] + np.log(total), e / total - (np.arange(len(logits)) == label)


if __name__ == "__main__":
    print(*cross_entropy(np.array([[1, 2, 3], [0, -np.inf, 0]], np.float32), np.array([2, 0])), sep="\n")
