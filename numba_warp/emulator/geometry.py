"""The shape of a launch, and where each thread of a batch of blocks sits in it."""

from __future__ import annotations

import enum
import functools
import math
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.groups import MAX_THREADS, WARP_SIZE
from .ptx.program import Values

Dim3 = tuple[int, int, int]

WARP = WARP_SIZE
WIDEST_ACCESS = 32
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
_MAX_CLUSTER_BLOCKS = 8
_SMALL_BATCH_THREADS = 1024
# As many as an H100 has.
MULTIPROCESSORS = 132


class Scope(enum.IntEnum):
    """The threads that an access or a fence synchronises with. A plain access, or weak in PTX, has none."""

    WEAK = 0
    BLOCK = 1
    CLUSTER = 2
    GRID = 3


@dataclass(frozen=True)
class Launch:
    """The shape of a launch: its grid, its block, and its dynamic shared memory."""

    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: int
    #: The shape of a cluster in blocks, if the kernel asks for one.
    cluster: Dim3 | None = None

    @classmethod
    def parse(cls, config: Any) -> Launch:
        """Reads the configuration in `kernel[config]`, and checks it against the limits of a GPU."""
        if not isinstance(config, tuple) or not 2 <= len(config) <= 4:
            raise ValueError("A launch is [grid, block] or [grid, block, stream, dynamic_shared_bytes]")
        shared = config[3] if len(config) == 4 else 0
        if not isinstance(shared, int | np.integer) or shared < 0:
            raise ValueError(f"dynamic_shared_bytes={shared!r} must be an integer of 0 or more")
        launch = cls(dim3("grid", config[0], MAX_GRID), dim3("block", config[1], MAX_BLOCK), int(shared))
        if launch.threads > MAX_THREADS:
            raise ValueError(f"block={config[1]!r} has {launch.threads} threads; the limit is {MAX_THREADS}")
        return launch

    def in_clusters(self, cluster: Dim3) -> Launch:
        if math.prod(cluster) > _MAX_CLUSTER_BLOCKS:
            raise ValueError(f"The kernel's cluster of {cluster} blocks exceeds {_MAX_CLUSTER_BLOCKS} in all")
        if any(blocks % size for blocks, size in zip(self.grid, cluster, strict=True)):
            raise ValueError(f"grid={self.grid} must be a multiple of the kernel's cluster, {cluster}")
        return replace(self, cluster=cluster)

    @property
    def cluster_shape(self) -> Dim3:
        return self.cluster or (1, 1, 1)

    @functools.cached_property
    def cluster_blocks(self) -> int:
        return math.prod(self.cluster_shape)

    @property
    def cluster_grid(self) -> Dim3:
        x, y, z = map(operator.floordiv, self.grid, self.cluster_shape)
        return x, y, z

    def block_index(self, number: Any) -> tuple[Any, Any, Any]:
        """Returns the `blockIdx` of a block's number. The blocks of a cluster have consecutive numbers."""
        if self.cluster is None:
            return unravel(number, self.grid)
        clusters = unravel(number // self.cluster_blocks, self.cluster_grid)
        within = unravel(number % self.cluster_blocks, self.cluster)
        x, y, z = (at * size + rank for at, size, rank in zip(clusters, self.cluster, within, strict=True))
        return x, y, z

    @functools.cached_property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @functools.cached_property
    def threads(self) -> int:
        return math.prod(self.block)

    @functools.cached_property
    def warps(self) -> int:
        return -(-self.threads // WARP)


def dim3(name: str, given: Any, limits: Dim3) -> Dim3:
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
    """Consecutive clusters that run together.

    Blocks are padded to whole warps, and a thread's slot is its index in the padded batch. An array called
    `threads` always holds slots.
    """

    def __init__(self, launch: Launch, first_block: int, blocks: int) -> None:
        self.launch, self.first_block, self.blocks = launch, first_block, blocks
        self.warps = launch.warps
        self.slots_per_block = self.warps * WARP
        self.size = blocks * self.slots_per_block
        self.slots = np.arange(self.size)
        self.block_of = np.arange(blocks).repeat(self.slots_per_block)
        self.block_slot = np.tile(np.arange(self.slots_per_block), blocks)
        self.warp_in_block = self.block_slot // WARP
        self.exists = self.block_slot < launch.threads
        #: The number in the launch of slot 0.
        self.first_thread = first_block * self.slots_per_block
        self.clusters = blocks // launch.cluster_blocks
        self.warps_per_cluster = self.warps * launch.cluster_blocks
        self.slots_per_cluster = self.warps_per_cluster * WARP
        #: Each slot's cluster, and its index among that cluster's slots.
        self.cluster_of, self.cluster_slot = self.block_of, self.block_slot
        if launch.cluster:
            self.cluster_of, self.cluster_slot = np.divmod(self.slots, self.slots_per_cluster)
        self._special: dict[str, Values] = {}

    def thread_index(self, slot: int) -> Dim3:
        return unravel(int(slot) % self.slots_per_block, self.launch.block)

    def block_index(self, slot: int) -> Dim3:
        return self.launch.block_index(self.first_block + int(slot) // self.slots_per_block)

    def name_for(self, slot: int, seen_from: int) -> str:
        """Names a thread in a message about `seen_from`. Threads of earlier batches have negative slots."""
        near = slot // self.slots_per_block == seen_from // self.slots_per_block
        return f"thread {self.thread_index(slot)}" + ("" if near else f" of block {self.block_index(slot)}")

    def scope_between(self, slots: Values, others: Values) -> Values:
        """Returns the narrowest scope that includes both threads."""
        in_other_block = slots // self.slots_per_block != others // self.slots_per_block
        in_other_cluster = slots // self.slots_per_cluster != others // self.slots_per_cluster
        return in_other_block.astype(np.intp) + in_other_cluster + Scope.BLOCK

    def special_register(self, name: str) -> Values:
        if name not in self._special:
            self._special[name] = np.atleast_1d(self._compute(name)).astype(np.uint32)
        return self._special[name]

    def _compute(self, name: str) -> Any:
        launch, lane = self.launch, self.slots % WARP
        block = self.first_block + self.block_of
        family, _, axis = name.partition(".")
        vectors = {
            "%tid": lambda: unravel(self.block_slot, launch.block),
            "%ntid": lambda: launch.block,
            "%ctaid": lambda: launch.block_index(block),
            "%nctaid": lambda: launch.grid,
            "%clusterid": lambda: unravel(block // launch.cluster_blocks, launch.cluster_grid),
            "%nclusterid": lambda: launch.cluster_grid,
            "%cluster_ctaid": lambda: unravel(block % launch.cluster_blocks, launch.cluster_shape),
            "%cluster_nctaid": lambda: launch.cluster_shape,
        }
        scalars = {
            "%laneid": lambda: lane,
            "%warpid": lambda: self.warp_in_block,
            "%lanemask_eq": lambda: 1 << lane,
            "%lanemask_lt": lambda: (1 << lane) - 1,
            "%lanemask_le": lambda: (2 << lane) - 1,
            "%lanemask_gt": lambda: -(2 << lane),
            "%lanemask_ge": lambda: -(1 << lane),
            "%dynamic_smem_size": lambda: launch.dynamic_shared_bytes,
            "%cluster_ctarank": lambda: block % launch.cluster_blocks,
            "%cluster_nctarank": lambda: launch.cluster_blocks,
            "%is_explicit_cluster": lambda: launch.cluster is not None,
            "%smid": lambda: block % MULTIPROCESSORS,
            "%nsmid": lambda: MULTIPROCESSORS,
        }
        if family in vectors:
            return vectors[family]()["xyz".index(axis)]
        if name not in scalars:
            raise NotImplementedError(f"The emulator lacks the special register {name}")
        return scalars[name]()


def batch_of(launch: Launch, first_block: int, blocks: int) -> Batch:
    """Returns a batch. Nothing changes one, so a small one is kept for later launches of the same shape."""
    is_small = blocks * launch.warps * WARP <= _SMALL_BATCH_THREADS
    return (_kept_batch if is_small else Batch)(launch, first_block, blocks)


_kept_batch = functools.lru_cache(maxsize=64)(Batch)


def lane_bits(threads: Values) -> Values:
    return np.uint32(1) << (threads & (WARP - 1)).astype(np.uint32)


def lanes_by_warp(flags: Values) -> Values:
    """Packs a flag for each slot into a lane mask for each warp."""
    return np.packbits(flags, bitorder="little").view("<u4")
