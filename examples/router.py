"""Routes tokens for a mixture-of-experts model: it finds each token's `k` best experts, with the best first.

The rows are short, so a few lanes of a warp handle each token, and call `nw.warp_topk` together.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import uint32

import numba_warp as nw

from .checks import as_numbers

BLOCK = 128
MOST_CHOSEN, MOST_EXPERTS, MOST_TOKENS = 32, 512, 1 << 26
inlined = cuda.jit(device=True, forceinline=True)


def width_for(experts: int, k: int) -> int:
    """Returns how many lanes handle one token.

    Each lane gets about 16 scores. Several tokens then fit in a warp, and one shuffle serves them all.
    """
    return min(1 << (max(math.ceil(experts / 16), k) - 1).bit_length(), 32)


@functools.cache
def first_of(count: int) -> Any:
    """Returns a device function that takes `n`, and returns `count` flags of which the first `n` are true."""
    if count == 1:
        return inlined(lambda n: (n > 0,))
    half = count // 2
    front, back = first_of(half), first_of(count - half)
    return inlined(lambda n: front(n) + back(n - half))


@functools.cache
def kernel(experts: int, k: int, width: int) -> Any:
    """Returns a kernel in which `width` lanes handle each token."""
    per_lane = math.ceil(experts / width)
    is_padded, flags = experts % width != 0, first_of(per_lane)

    @cuda.jit
    def route_tokens(scores: Any, best_scores: Any, best_experts: Any) -> None:
        # With uint32 indices, Numba emits no test for negative indices and no 64-bit arithmetic.
        thread = uint32(cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x)
        token, lane, last = uint32(thread // width), uint32(thread % width), uint32(scores.shape[0] - 1)
        # Every lane must call warp_topk, so lanes beyond the last token read that token again.
        mine = nw.load(scores[min(token, last)], lane * per_lane, per_lane)
        if is_padded:
            score, expert = nw.warp_topk(mine, k, width=width, valid=flags(experts - lane * per_lane))
        else:
            score, expert = nw.warp_topk(mine, k, width=width)
        if lane < k and token <= last:
            best_scores[token, lane] = score
            best_experts[token, lane] = expert

    return route_tokens


def route(scores: np.ndarray, k: int = 8, run: Any = nw.auto) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's `k` highest scores and their columns. If scores tie, the leftmost comes first."""
    scores = as_numbers(scores, 2)
    tokens, experts = scores.shape
    if not 1 <= k <= MOST_CHOSEN:
        raise ValueError(f"expected k from 1 to {MOST_CHOSEN}, not {k}")
    if not (k <= experts <= MOST_EXPERTS and tokens <= MOST_TOKENS):
        raise ValueError(
            f"expected up to {MOST_TOKENS} rows of k={k} to {MOST_EXPERTS} scores, not {scores.shape}"
        )
    if np.isnan(scores).any():
        raise ValueError("a score is NaN, which would rank above all others: mask an expert with -inf")
    best_scores, best_experts = np.empty((tokens, k), scores.dtype), np.empty((tokens, k), np.int32)
    width = width_for(experts, k)
    if blocks := math.ceil(width * tokens / BLOCK):
        run(kernel(experts, k, width))[blocks, BLOCK](scores, best_scores, best_experts)
    return best_scores, best_experts


if __name__ == "__main__":
    for count in (128, 256):
        _, chosen = route(np.random.default_rng(0).standard_normal((3, count), np.float32))
        print(f"top 8 of {count}", chosen, sep="\n")
