"""A NumPy model of every collective, written from the documentation and sharing no code with numba_warp.

Each function takes the arguments of the device call of the same name. A run-time argument is an array of
shape (blocks, threads), and a result is an `Expected` of that shape, or a tuple of them.
"""

from .moving import load, shfl_down_sync, shfl_sync, shfl_up_sync, shfl_xor_sync, store, warp_sort, warp_topk
from .reductions import all_reduce, block_reduce, warp_reduce, warp_reduce_scatter
from .scans import block_scan, warp_scan
from .tiles import tile_reduce, tile_scan

__all__ = [
    "all_reduce",
    "block_reduce",
    "block_scan",
    "load",
    "shfl_down_sync",
    "shfl_sync",
    "shfl_up_sync",
    "shfl_xor_sync",
    "store",
    "tile_reduce",
    "tile_scan",
    "warp_reduce",
    "warp_reduce_scatter",
    "warp_scan",
    "warp_sort",
    "warp_topk",
]
