"""The host's side of a kernel that takes a whole array in one launch."""

import math
from typing import Any

import numpy as np

import numba_warp as nw


def launch_over(x: np.ndarray, tiles: nw.Layout, kernel: Any, *outputs: np.ndarray) -> None:
    """A program that launches often keeps its workspace on the device, and never needs to clear it."""
    if x.ndim != 1:
        raise ValueError(f"expected a 1-D array, not one of shape {x.shape}")
    if len(x) >= 2**31:
        raise ValueError(f"these examples count in 32 bits, and the array has {len(x)} elements")
    grid, block = tiles.launch(math.ceil(len(x) / tiles.size))
    kernel[grid, block](x, *outputs, nw.grid_workspace(grid))
