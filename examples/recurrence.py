"""The linear recurrence `h[t] = a[t] * h[t - 1] + b[t]` along rows, as a scan with an operator of our own."""

import functools
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from .checks import require_rows, require_same_shape


@cuda.jit(device=True)
def then(first: Any, second: Any) -> Any:
    """Two steps `h -> a * h + b`, one after the other, are again such a step."""
    return first[0] * second[0], first[1] * second[0] + second[1]


@functools.cache
def kernel(rows: nw.Layout) -> Any:
    @cuda.jit
    def recur_rows(a: Any, b: Any, h: Any) -> None:
        r = rows.index()
        if r < len(h):
            _, states = rows.scan((rows.load(a[r]), rows.load(b[r])), then)
            rows.store(h[r], states)

    return recur_rows


def recurrence(a: np.ndarray, b: np.ndarray, run: Any = nw.auto) -> np.ndarray:
    """The state before a row's first step is 0."""
    require_rows(a)
    require_rows(b)
    require_same_shape(a, b)
    # No 16-bit hint: it gives a thread more elements, and a scan of pairs would spill.
    rows, h = nw.Layout(b.shape[1]), np.empty_like(b)
    run(kernel(rows))[rows.launch(len(h))](a, b, h)
    return h


if __name__ == "__main__":
    print(recurrence(np.full((1, 6), 0.5, np.float32), np.ones((1, 6), np.float32)))
