"""The shape of a launch, and where each thread of a batch of blocks sits in it."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .faults import Dim3
from .ptx.program import Values

WARP = 32
FULL_MASK = 0xFFFFFFFF
MAX_SHARED_BYTES = 48 * 1024
_MAX_THREADS = 1024
_MAX_BLOCK = (1024, 1024, 64)
_MAX_GRID = (2**31 - 1, 65535, 65535)


@dataclass(frozen=True)
class Launch:
    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: int

    @classmethod
    def parse(cls, config: Any) -> Launch:
        """Checks what stood between the square brackets against the limits of a GPU."""
        if not isinstance(config, tuple) or not 2 <= len(config) <= 4:
            raise ValueError("A launch is [grid, block] or [grid, block, stream, dynamic_shared_bytes]")
        shared = config[3] if len(config) == 4 else 0
        if not isinstance(shared, int | np.integer) or shared < 0:
            raise ValueError(f"dynamic_shared_bytes={shared!r} must be an integer of 0 or more")
        launch = cls(_dim3("grid", config[0], _MAX_GRID), _dim3("block", config[1], _MAX_BLOCK), int(shared))
        if launch.threads > _MAX_THREADS:
            raise ValueError(f"block={config[1]!r} has {launch.threads} threads; the limit is {_MAX_THREADS}")
        return launch

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def warps(self) -> int:
        return -(-self.threads // WARP)


def _dim3(name: str, given: Any, limits: Dim3) -> Dim3:
    try:
        sizes = [operator.index(size) for size in (given if isinstance(given, tuple | list) else [given])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3:
        raise TypeError(f"{name}={given!r} must be an integer or a tuple of 1 to 3 integers")
    x, y, z = (*sizes, 1, 1)[:3]
    if not all(1 <= size <= limit for size, limit in zip((x, y, z), limits, strict=True)):
        raise ValueError(f"{name}={given!r} must be at least 1 and at most {limits} in each dimension")
    return x, y, z


def unravel(linear: Any, shape: Dim3) -> tuple[Any, Any, Any]:
    return linear % shape[0], linear // shape[0] % shape[1], linear // (shape[0] * shape[1])


class Batch:
    """Consecutive blocks that run together. Each is padded to whole warps, and each thread has a slot."""

    def __init__(self, launch: Launch, first_block: int, blocks: int) -> None:
        self.launch, self.first_block, self.blocks = launch, first_block, blocks
        self.warps = launch.warps
        self.slots_per_block = self.warps * WARP
        self.size = blocks * self.slots_per_block
        self.slots = np.arange(self.size)
        self.block_of = np.arange(blocks).repeat(self.slots_per_block)
        self.rank_of = np.tile(np.arange(self.slots_per_block), blocks)
        self.exists = self.rank_of < launch.threads
        self._special: dict[str, Values] = {}

    def thread_index(self, slot: int) -> Dim3:
        return unravel(int(self.rank_of[slot]), self.launch.block)

    def block_index(self, slot: int) -> Dim3:
        return unravel(self.first_block + int(self.block_of[slot]), self.launch.grid)

    def special_register(self, name: str) -> Values:
        if name not in self._special:
            self._special[name] = np.atleast_1d(self._compute(name)).astype(np.uint32)
        return self._special[name]

    def _compute(self, name: str) -> Any:
        launch, lane = self.launch, self.slots % WARP
        family, _, axis = name.partition(".")
        vectors = {
            "%tid": lambda: unravel(self.rank_of, launch.block),
            "%ntid": lambda: launch.block,
            "%ctaid": lambda: unravel(self.first_block + self.block_of, launch.grid),
            "%nctaid": lambda: launch.grid,
        }
        scalars = {
            "%laneid": lambda: lane,
            "%warpid": lambda: self.rank_of // WARP,
            "%lanemask_eq": lambda: 1 << lane,
            "%lanemask_lt": lambda: (1 << lane) - 1,
            "%lanemask_le": lambda: (2 << lane) - 1,
            "%lanemask_gt": lambda: -(2 << lane),
            "%lanemask_ge": lambda: -(1 << lane),
            "%dynamic_smem_size": lambda: launch.dynamic_shared_bytes,
        }
        if family in vectors:
            return vectors[family]()["xyz".index(axis)]
        if name not in scalars:
            raise NotImplementedError(f"The emulator lacks the special register {name}")
        return scalars[name]()


def lane_bits(threads: Values) -> Values:
    return np.uint32(1) << (threads & (WARP - 1)).astype(np.uint32)


def lanes_by_warp(flags: Values) -> Values:
    """One mask for each warp, from one flag for each slot."""
    return np.packbits(flags, bitorder="little").view("<u4")
