"""The host's side of a kernel that takes a whole array in one launch."""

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
    """Smaller tiles spread a short array over more of the card, and leave room for 8-byte elements."""
    return nw.Layout(8192) if length > 2**17 and itemsize <= 4 else nw.Layout(2048, threads=128)


def launch_over(
    x: np.ndarray, kernel_for: Callable[[nw.Layout], Any], run: Any, *outputs: np.ndarray
) -> None:
    """A program that launches often keeps its workspace on the device, and never needs to clear it."""
    tiles = tiles_for(len(x), x.itemsize)
    grid, block = tiles.launch(math.ceil(len(x) / tiles.size))
    run(kernel_for(tiles))[grid, block](x, *outputs, nw.grid_workspace(grid))
