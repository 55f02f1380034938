"""A mixture-of-experts router: the k best experts of each token, best first."""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

BLOCK = 128
MOST_EXPERTS = 512


@functools.cache
def kernel(experts: int, k: int, width: int = 32) -> Any:
    """`width` lanes share a token."""
    per_lane = math.ceil(experts / width)

    @cuda.jit
    def route_tokens(scores: Any, best_scores: Any, best_experts: Any) -> None:
        token, lane = divmod(cuda.grid(1), width)
        # Lanes past the last token read it again, because every lane must call.
        mine = nw.load(scores[min(token, len(scores) - 1)], lane * per_lane, per_lane, -math.inf)
        score, expert = nw.warp_topk(mine, k, width=width)
        if lane < k and token < len(scores):
            best_scores[token, lane] = score
            best_experts[token, lane] = expert

    return route_tokens


def route(scores: np.ndarray, k: int = 8, run: Any = nw.auto) -> tuple[np.ndarray, np.ndarray]:
    """The k highest scores of each row and their columns. Of equal scores the leftmost comes first."""
    tokens, experts = scores.shape
    if not k <= experts <= MOST_EXPERTS:
        raise ValueError(f"the number of experts must be from k={k} to {MOST_EXPERTS}, not {experts}")
    best_scores, best_experts = np.empty((tokens, k), scores.dtype), np.empty((tokens, k), np.int32)
    run(kernel(experts, k))[math.ceil(32 * tokens / BLOCK), BLOCK](scores, best_scores, best_experts)
    return best_scores, best_experts


if __name__ == "__main__":
    for count in (128, 256):
        _, chosen = route(np.random.default_rng(0).standard_normal((3, count), np.float32))
        print(f"top 8 of {count}", chosen, sep="\n")
