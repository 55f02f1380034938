"""A language model's next token: top-k, then top-p, then a draw, from rows of any length."""

import functools
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .checks import require_rows

rows = nw.Layout(4096)


@functools.cache
def kernel(k: int) -> Any:
    @cuda.jit
    def sample_rows(logits: Any, p: Any, uniform: Any, tokens: Any) -> None:
        r = rows.index()
        if r < len(logits):
            best, candidates = rows.topk(logits[r], k)
            mass = np.exp(best - best[0]).cumsum()
            nucleus = mass[: (mass < p * mass[-1]).sum() + 1]
            token = candidates[(nucleus[:-1] <= uniform[r] * nucleus[-1]).sum()]
            if rows.rank() == 0:
                tokens[r] = token

    return sample_rows


def sample(
    logits: np.ndarray, uniform: np.ndarray, k: int = 50, p: float = 0.9, run: Any = nw.auto
) -> np.ndarray:
    """Draws among the fewest of a row's `k` best that hold `p` of their mass, by a number in [0, 1)."""
    require_rows(logits)
    if uniform.shape != (len(logits),) or not 0 < p <= 1:
        raise ValueError(f"expected p in (0, 1], and one uniform number for each of {len(logits)} rows")
    tokens = np.empty(len(logits), np.int32)
    run(kernel(k))[rows.launch(len(logits))](logits, np.float32(p), uniform.astype(np.float32), tokens)
    return tokens


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print(sample(4 * random.standard_normal((4, 131_072), np.float32), random.random(4)))
