"""LayerNorm's gradients in one pass. Each group loops over rows, and keeps two sums for each column."""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

from .checks import require_rows, require_same_shape
from .norms import EPSILON


@functools.cache
def kernel(rows: nw.Layout) -> Any:
    @cuda.jit(fastmath=True)
    def backward_rows(x: Any, weight: Any, dy: Any, dx: Any, dweights: Any, dbiases: Any) -> None:
        n = float32(len(weight))
        dweight = dbias = rows.full(len(weight), 0.0)
        for r in range(rows.index(), len(x), rows.count()):
            v, d = rows.load(x[r]) - float32(x[r, 0]), rows.load(dy[r])
            v, g = v - v.mean(), d * rows.load(weight)
            vv, gv, g_total = rows.reduce((v * v, g * v, g))
            scale = float32(1) / math.sqrt(vv / n + EPSILON)
            rows.store(dx[r], (g - g_total / n - v * (gv / n * scale * scale)) * scale)
            dweight, dbias = dweight + d * v * scale, dbias + d
        rows.store(dweights[rows.index()], dweight)
        rows.store(dbiases[rows.index()], dbias)

    return backward_rows


def layer_norm_backward(
    x: np.ndarray, weight: np.ndarray, dy: np.ndarray, run: Any = nw.auto, groups: int = 1024
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient of `x`, and in float32 those of the weight and the bias, given `dy`, that of the output.

    About `groups` groups share the rows: enough to fill a card, and few enough for the host to add up.
    """
    require_rows(x, weight)
    require_same_shape(x, dy)
    # No 16-bit hint: it gives a thread more elements, and five such fragments would spill.
    rows, dx = nw.Layout(x.shape[1]), np.empty_like(x)
    grid, block = rows.launch(min(len(x), groups))
    dweights, dbiases = np.empty((2, grid * rows.per_block, x.shape[1]), np.float32)
    run(kernel(rows))[grid, block](x, weight, dy, dx, dweights, dbiases)
    return dx, dweights.sum(axis=0), dbiases.sum(axis=0)


if __name__ == "__main__":
    inputs, gradients = np.random.default_rng(0).standard_normal((2, 3, 5), np.float32)
    print(*layer_norm_backward(inputs, np.ones(5, np.float32), gradients), sep="\n")
