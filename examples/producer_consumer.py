"""Quantises rows to int8 with two teams of warps that do different jobs. This is called warp specialisation.

The producer warps find the scale of one row while the consumer warps encode the row before it. Each team has
an `AllReduce` with a hardware barrier of its own. The teams therefore wait for each other only once in each
row, when the producers hand over the scale.
"""

from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32

import numba_warp as nw

from .checks import as_rows

PRODUCERS, CONSUMERS = 64, 128
ROWS_A_BLOCK = 8
# A smaller scale would be a denormal, whose rounding error could push a code beyond 127.
SMALLEST_SCALE = np.finfo(np.float32).smallest_normal

producers_absmax = nw.AllReduce("absmax", PRODUCERS, barrier=1)
consumers_sum = nw.AllReduce("sum", CONSUMERS, offset=PRODUCERS, barrier=2)


@cuda.jit(device=True)
def find_scale(row: Any, rank: int) -> Any:
    peak = float32(0)
    for i in range(rank, len(row), PRODUCERS):
        peak = max(peak, abs(row[i]))
    peak = producers_absmax(peak)
    return max(peak / float32(127), SMALLEST_SCALE) if peak > 0 else float32(1)


@cuda.jit(device=True)
def encode(row: Any, scale: float, codes: Any, rank: int) -> Any:
    """Writes the row's int8 codes, and returns the sum of their squared errors."""
    error = float32(0)
    for i in range(rank, len(row), CONSUMERS):
        code = cuda.libdevice.rintf(row[i] / scale)
        codes[i] = code
        error += (row[i] - code * scale) ** 2
    return consumers_sum(error)


@cuda.jit
def quantise_rows(x: Any, codes: Any, scales: Any, errors: Any) -> None:
    handed_over = cuda.shared.array(2, float32)
    rank, first = cuda.threadIdx.x, cuda.blockIdx.x * ROWS_A_BLOCK
    end = min(first + ROWS_A_BLOCK, x.shape[0])
    for row in range(first, end + 1):
        if rank < PRODUCERS and row < end:
            scale = find_scale(x[row], rank)
            if rank == 0:
                scales[row] = handed_over[row % 2] = scale
        elif rank >= PRODUCERS and row > first:
            error = encode(x[row - 1], handed_over[(row - 1) % 2], codes[row - 1], rank - PRODUCERS)
            if rank == PRODUCERS:
                errors[row - 1] = error
        cuda.syncthreads()


def quantise(x: np.ndarray, run: Any = nw.auto) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the int8 codes of a float32 or bfloat16 array, and each row's scale and squared error."""
    x = as_rows(x).astype(np.float32, copy=False)
    if not np.isfinite(x).all():
        raise ValueError("int8 has no code for NaN or infinity, and the array holds one")
    codes, scales, errors = np.empty(x.shape, np.int8), np.empty(len(x), x.dtype), np.empty(len(x), x.dtype)
    run(quantise_rows)[len(x) // ROWS_A_BLOCK + 1, PRODUCERS + CONSUMERS](x, codes, scales, errors)
    return codes, scales, errors


if __name__ == "__main__":
    print(*quantise(np.random.default_rng(0).standard_normal((3, 6), np.float32)), sep="\n")
