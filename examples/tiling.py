"""Host code for the examples that cut an array into tiles, and give each tile to one block."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import numba_warp as nw

from .checks import as_numbers


def as_vector(x: np.ndarray) -> np.ndarray:
    if x.size >= 2**31:
        raise ValueError(f"these examples count in 32 bits, and the array has {x.size} elements")
    return as_numbers(x, 1)


def tiles_for(length: int, itemsize: int = 4) -> nw.Layout:
    """Returns the layout of a tile.

    A short array gets small tiles, so that it still keeps much of the GPU busy. So does an array of 8-byte
    elements, for which a large tile would not fit.
    """
    return nw.Layout(8192) if length > 2**17 and itemsize <= 4 else nw.Layout(2048, threads=128)


def launch_over(
    x: np.ndarray, kernel_for: Callable[[nw.Layout], Any], run: Any, *outputs: np.ndarray
) -> None:
    """Launches a kernel with one block for each tile of `x`, and a new workspace for its grid scan.

    A program that launches often should keep one workspace on the GPU instead. It never needs clearing.
    """
    tiles = tiles_for(len(x), x.itemsize)
    grid, block = tiles.launch(math.ceil(len(x) / tiles.size))
    run(kernel_for(tiles))[grid, block](x, *outputs, nw.grid_workspace(grid))
