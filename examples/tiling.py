"""The host's side of a kernel that takes a whole array in one launch."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import numba_warp as nw


def tiles_for(length: int) -> nw.Layout:
    """Smaller tiles spread a short array over more of the card. The bits are the same."""
    return nw.Layout(8192) if length > 2**17 else nw.Layout(2048, threads=128)


def launch_over(
    x: np.ndarray, kernel_for: Callable[[nw.Layout], Any], run: Any, *outputs: np.ndarray
) -> None:
    """A program that launches often keeps its workspace on the device, and never needs to clear it."""
    if x.ndim != 1:
        raise ValueError(f"expected a 1-D array, not one of shape {x.shape}")
    if len(x) >= 2**31:
        raise ValueError(f"these examples count in 32 bits, and the array has {len(x)} elements")
    tiles = tiles_for(len(x))
    grid, block = tiles.launch(math.ceil(len(x) / tiles.size))
    run(kernel_for(tiles))[grid, block](x, *outputs, nw.grid_workspace(grid))
