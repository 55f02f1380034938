"""How the row kernels share a row among threads, and move it to and from registers 16 bytes at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numba import cuda
from numba.cuda.types import float32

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


@dataclass(frozen=True)
class RowLayout:
    """`threads` threads share a row. Together they hold one tile of it, `loads` vectors each."""

    length: int
    vector: int
    threads: int
    loads: int
    block: int

    @classmethod
    def choose(cls, length: int, itemsize: int, loads: int = 4, block: int = 128) -> RowLayout:
        """Short rows share a warp, and long ones take a block."""
        vector = 16 // itemsize
        vectors = ceil_div(length, vector)
        threads = min(1 << (ceil_div(vectors, loads) - 1).bit_length(), MOST_THREADS)
        return cls(length, vector, threads, min(loads, ceil_div(vectors, threads)), max(block, threads))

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

    def launch_shape(self, rows: int) -> tuple[int, int]:
        return ceil_div(rows, self.block // self.threads), self.block

    def device_functions(self) -> tuple[Any, Any, Any, Any]:
        """`locate`, `column`, `load` and `store`, with this layout's numbers as constants."""
        vector, threads, loads, held = self.vector, self.threads, self.loads, self.held
        rows_a_block, as_tuple = self.block // threads, four if vector == 4 else eight

        @inlined
        def locate(rows: int) -> Any:
            """This thread's row, and whether it exists. If not it gets the last, since all must reduce."""
            row = cuda.blockIdx.x * rows_a_block + cuda.threadIdx.x // threads
            return min(row, rows - 1), row < rows

        @inlined
        def column(tile: int, i: int) -> int:
            """Where this thread's element `i` lies. Neighbouring threads hold neighbouring vectors."""
            return ((tile * loads + i // vector) * threads + cuda.threadIdx.x % threads) * vector + i % vector

        @inlined
        def load(row: Any, tile: int, fill: float, values: Any) -> None:
            # Converting comes last, so that no load waits for the one before it.
            raw = cuda.local.array(held, row.dtype)
            for i in range(loads):
                for j, value in enumerate(nw.load(row, column(tile, i * vector), vector, fill)):
                    raw[i * vector + j] = value
            for i in range(held):
                values[i] = float32(raw[i])

        @inlined
        def store(row: Any, tile: int, values: Any) -> None:
            for i in range(loads):
                nw.store(row, column(tile, i * vector), as_tuple(values, i * vector))

        return locate, column, load, store
