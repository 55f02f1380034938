"""Deposits particles on a periodic grid of complex numbers, using the cloud-in-cell method.

Each particle shares its amplitude among the four grid points around it. The sums are exact, so the grid has
the same bits in every run and for any order of the particles.
"""

import math
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

THREADS = 256


@cuda.jit
def spread(positions: Any, amplitudes: Any, sums: Any, height: int, width: int) -> None:
    i = cuda.grid(1)
    if i < len(amplitudes):
        y, x = positions[i, 0], positions[i, 1]
        top, left = int(math.floor(y)), int(math.floor(x))  # noqa: RUF046 (in a kernel, floor gives a float)
        for row in (top, top + 1):
            for column in (left, left + 1):
                share = (1 - abs(y - row)) * (1 - abs(x - column))
                nw.exact_add(sums, (row % height, column % width), share * amplitudes[i])


def deposit(positions: np.ndarray, amplitudes: np.ndarray, shape: tuple[int, int], run: Any = nw.auto) -> Any:
    """Returns the complex128 grid. `positions[i]` is the (y, x) of particle `i`, measured in grid cells."""
    positions, amplitudes = np.require(positions, np.float64, "A"), np.require(amplitudes, np.complex128, "A")
    if positions.shape != (*amplitudes.shape, 2) or amplitudes.ndim != 1:
        raise ValueError(f"expected the shapes (n, 2) and (n,), not {positions.shape} and {amplitudes.shape}")
    if not (np.abs(positions) < 2**52).all() or min(shape) < 1:
        raise ValueError("expected finite positions below 2**52, and a grid that is not empty")
    sums = nw.exact_sums(shape, np.complex128)
    run(spread)[len(amplitudes) // THREADS + 1, THREADS](positions, amplitudes, sums, *shape)
    return nw.exact_result(sums)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print(deposit(random.uniform(0, 3, (1000, 2)), np.exp(2j * np.pi * random.random(1000)), (3, 3)))
