"""Computes LayerNorm's gradients in one pass over the input.

The gradients of the weight and the bias are sums over all rows. Each group of threads loops over some of the
rows, and keeps its part of those sums in registers. The host then adds up the groups' parts.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

from .checks import as_parameter, as_rows, require_same_shape
from .norms import HUGE, SHRINK, UNIT, UNIT_EPSILON


@functools.cache
def kernel(rows: nw.Layout) -> Any:
    @cuda.jit(fastmath=True)
    def backward_rows(x: Any, weight: Any, dy: Any, dx: Any, dweights: Any, dbiases: Any) -> None:
        n = float32(len(weight))
        dweight = dbias = rows.full(len(weight), 0.0, np.float32)
        for r in range(rows.index(), x.shape[0], rows.count()):
            # The row is rescaled to avoid overflow, as it is by `layer_norm` in norms.py.
            v = rows.load(x[r]) * UNIT - float32(x[r, 0]) * UNIT
            v -= v.mean()
            variance, factor = (v * v).mean() + UNIT_EPSILON, float32(1)
            if variance >= HUGE:
                variance, factor = ((v * SHRINK) * (v * SHRINK)).mean(), SHRINK
            scale = factor / math.sqrt(variance)
            v, d = v * scale, rows.load(dy[r])
            g = d * rows.load(weight)
            gv, g_total = rows.reduce((g * v, g))
            rows.store(dx[r], (g - g_total / n - v * (gv / n)) * UNIT * scale, sync=False)
            dweight, dbias = dweight + d * v, dbias + d
        rows.store(dweights[rows.index()], dweight, sync=False)
        rows.store(dbiases[rows.index()], dbias, sync=False)

    return backward_rows


def layer_norm_backward(
    x: np.ndarray, weight: np.ndarray, dy: np.ndarray, run: Any = nw.auto, groups: int = 1024
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the gradients of `x`, the weight and the bias, given the gradient `dy` of the output.

    The last two are float32. The rows are divided among about `groups` groups of threads. The default is
    enough to keep a GPU busy, and leaves few partial sums for the host to add up.
    """
    x, dy, weight = as_rows(x), as_rows(dy), as_parameter(weight, x)
    require_same_shape(x, dy)
    if x.size == 0:
        return np.empty_like(x), np.zeros(len(weight), np.float32), np.zeros(len(weight), np.float32)
    # With dtype=bfloat16 the layout would give each thread more elements, and the kernel's five fragments
    # would no longer fit in registers.
    rows, dx = nw.Layout(x.shape[1]), np.empty_like(x)
    grid, block = rows.launch(min(len(x), groups))
    dweights, dbiases = np.empty((2, grid * rows.per_block, x.shape[1]), np.float32)
    run(kernel(rows))[grid, block](x, weight, dy, dx, dweights, dbiases)
    return dx, dweights.sum(axis=0), dbiases.sum(axis=0)


if __name__ == "__main__":
    inputs, gradients = np.random.default_rng(0).standard_normal((2, 3, 5), np.float32)
    print(*layer_norm_backward(inputs, np.ones(5, np.float32), gradients), sep="\n")
