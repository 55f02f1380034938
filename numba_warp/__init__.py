"""Rows in registers, and collectives from a warp to the whole grid, for Numba CUDA kernels."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from . import backends
from .intrinsics.allreduce import AllReduce
from .intrinsics.arch import arch_at_least
from .intrinsics.arguments import FULL_MASK
from .intrinsics.fragments import Layout
from .intrinsics.grid import grid_reduce, grid_scan, grid_workspace
from .intrinsics.keyed import atomic_reduce, exact_add
from .intrinsics.memory import load, store
from .intrinsics.ordering import warp_sort, warp_topk
from .intrinsics.reduce import block_reduce, warp_reduce, warp_reduce_scatter
from .intrinsics.scan import block_scan, warp_scan
from .intrinsics.shuffle import shfl_down_sync, shfl_sync, shfl_up_sync, shfl_xor_sync
from .intrinsics.tile import tile_reduce, tile_scan

if TYPE_CHECKING:
    from .arrays.keyed.bincount import bincount
    from .arrays.keyed.sums import exact_result, exact_sums
    from .arrays.reduce import reduce
    from .arrays.rowwise import rowwise
    from .arrays.scan import scan
    from .emulator import KernelFault, KernelWarning, auto, emulate
    from .emulator.gpu.install import install_emulator
    from .explanation import explain
    from .toolchain import compile_for

# Host-side tools load on first use, which keeps the import short.
_LAZY = {
    "KernelFault": "emulator",
    "KernelWarning": "emulator",
    "auto": "emulator",
    "bincount": "arrays.keyed.bincount",
    "compile_for": "toolchain",
    "emulate": "emulator",
    "exact_result": "arrays.keyed.sums",
    "exact_sums": "arrays.keyed.sums",
    "explain": "explanation",
    "install_emulator": "emulator.gpu.install",
    "reduce": "arrays.reduce",
    "rowwise": "arrays.rowwise",
    "scan": "arrays.scan",
}

__all__ = [
    "FULL_MASK",
    "AllReduce",
    "KernelFault",
    "KernelWarning",
    "Layout",
    "arch_at_least",
    "atomic_reduce",
    "auto",
    "bincount",
    "block_reduce",
    "block_scan",
    "compile_for",
    "emulate",
    "exact_add",
    "exact_result",
    "exact_sums",
    "explain",
    "grid_reduce",
    "grid_scan",
    "grid_workspace",
    "install_emulator",
    "load",
    "reduce",
    "rowwise",
    "scan",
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

backends.watch_compilers()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
