"""Draws a language model's next token, with top-k and top-p sampling.

A row of logits may be longer than the layout, because `rows.topk` can read an array in pieces.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import int32

import numba_warp as nw

from .checks import as_numbers, as_rows

rows = nw.Layout(4096)
MOST_CANDIDATES = 1024


@functools.cache
def kernel(k: int) -> Any:
    @cuda.jit
    def sample_rows(logits: Any, p: Any, uniform: Any, tokens: Any) -> None:
        r = rows.index()
        if r < logits.shape[0]:
            best, candidates = rows.topk(logits[r], k)
            peak, token = best[0], int32(-1)
            if math.isfinite(peak):  # topk puts NaN first, so this notices a NaN anywhere in the row.
                weights = np.exp(best - peak)
                # Tokens of zero weight are dropped first, or a rounding error could get one drawn.
                mass = weights[: (weights > 0).sum()].cumsum()
                nucleus = mass[: (mass < p * mass[-1]).sum() + 1]
                token = candidates[(nucleus[:-1] <= uniform[r] * nucleus[-1]).sum()]
            if rows.rank() == 0:
                tokens[r] = token

    return sample_rows


def sample(
    logits: np.ndarray, uniform: np.ndarray, k: int = 50, p: float = 0.9, run: Any = nw.auto
) -> np.ndarray:
    """Draws a token for each row, using that row's number in `uniform`. A logit of `-inf` masks a token.

    It first keeps the `k` likeliest tokens. From those it takes the likeliest, one by one, until they hold
    the fraction `p` of the probability of all `k`. The token is drawn from that smaller set.
    """
    logits, uniform = as_rows(logits), as_numbers(uniform, 1)
    if len(uniform) != len(logits) or not ((uniform >= 0) & (uniform < 1)).all():
        raise ValueError(f"expected one uniform number in [0, 1) for each of {len(logits)} rows")
    if not (0 < p <= 1 and 1 <= k <= MOST_CANDIDATES):
        raise ValueError(f"expected p in (0, 1] and k from 1 to {MOST_CANDIDATES}, not p={p} and k={k}")
    if not 0 < logits.shape[1] < 2**31:
        raise ValueError(f"expected from 1 to 2**31 - 1 logits in a row, not {logits.shape[1]}")
    tokens = np.empty(len(logits), np.int32)
    run(kernel(k))[rows.launch(len(logits))](logits, np.float32(p), uniform.astype(np.float32), tokens)
    if (tokens < 0).any():
        raise ValueError(f"row {tokens.argmin()} cannot be sampled: it has a NaN or +inf, or is all -inf")
    return tokens


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print(sample(4 * random.standard_normal((4, 131_072), np.float32), random.random(4)))
