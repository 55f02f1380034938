"""How the row kernels share a row among threads, and move it to and from registers 16 bytes at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numba import cuda
from numba.cuda.types import float32, uint32

import numba_warp as nw

MOST_THREADS = 512
inlined = cuda.jit(device=True, forceinline=True)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


@inlined
def four(values: Any, i: int) -> Any:
    return values[i], values[i + 1], values[i + 2], values[i + 3]


@inlined
def eight(values: Any, i: int) -> Any:
    return four(values, i) + four(values, i + 4)


def twice(read: Any, count: int) -> Any:
    """A device function that reads two runs of `count` elements, and joins their tuples."""
    return inlined(lambda row, tile, i, fill: read(row, tile, i, fill) + read(row, tile, i + count, fill))


@dataclass(frozen=True)
class RowLayout:
    """`threads` threads share a row. Together they hold one tile of it, `loads` vectors each."""

    length: int
    vector: int
    threads: int
    loads: int
    block: int

    @classmethod
    def choose(cls, length: int, itemsize: int, loads: int | None = None, block: int = 128) -> RowLayout:
        """Short rows share a warp, and long ones take a block. `loads` and `block` are powers of two."""
        vector = 16 // itemsize
        vectors = 1 << (ceil_div(length, vector) - 1).bit_length()
        loads = loads or (2 if vectors <= 2 * block else 4)
        threads = min(ceil_div(vectors, loads), MOST_THREADS)
        return cls(length, vector, threads, min(loads, vectors), max(block, threads))

    @classmethod
    def of(cls, x: np.ndarray) -> RowLayout:
        if x.ndim != 2 or x.size == 0 or x.dtype not in (np.float32, ml_dtypes.bfloat16):
            raise ValueError(f"expected rows of float32 or bfloat16, not {x.dtype} of shape {x.shape}")
        return cls.choose(x.shape[1], x.itemsize)

    @property
    def held(self) -> int:
        """The elements in one thread's registers."""
        return self.loads * self.vector

    @property
    def tiles(self) -> int:
        return ceil_div(self.length, self.threads * self.held)

    @property
    def as_tuple(self) -> Any:
        """`as_tuple(values, i)` is one vector of a local array, as `nw.store` takes it."""
        return four if self.vector == 4 else eight

    def launch_shape(self, rows: int) -> tuple[int, int]:
        return ceil_div(rows, self.block // self.threads), self.block

    def device_functions(self) -> tuple[Any, Any, Any, Any]:
        """`locate`, `column`, `load` and `store`, with this layout's numbers as constants."""
        vector, threads, loads, held = self.vector, self.threads, self.loads, self.held
        rows_a_block, as_tuple = self.block // threads, self.as_tuple

        @inlined
        def locate(rows: int) -> Any:
            """This thread's row, and whether it exists. If not it gets the last, since all must reduce."""
            row = uint32(cuda.blockIdx.x * rows_a_block + uint32(cuda.threadIdx.x) // threads)
            return min(row, uint32(rows - 1)), row < uint32(rows)

        @inlined
        def column(tile: int, i: int) -> int:
            """Where this thread's element `i` lies. Neighbouring threads hold neighbouring vectors."""
            rank = cuda.threadIdx.x & (threads - 1)
            return ((tile * loads + i // vector) * threads + rank) * vector + i % vector

        @inlined
        def read_one(row: Any, tile: int, i: int, fill: float) -> Any:
            return nw.load(row, column(tile, i), vector, fill)

        read = read_one
        for doubling in range(loads.bit_length() - 1):
            read = twice(read, vector << doubling)

        @inlined
        def load(row: Any, tile: int, fill: float, values: Any) -> None:
            # Converting comes last, so that no load waits for the one before it.
            loaded = read(row, tile, 0, fill)
            for i in range(held):
                values[i] = float32(loaded[i])

        @inlined
        def store(row: Any, tile: int, values: Any) -> None:
            for i in range(loads):
                nw.store(row, column(tile, i * vector), as_tuple(values, i * vector))

        return locate, column, load, store
