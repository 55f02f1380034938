"""The sum and the argmax of a float32 array, with the same bits on every run and every card.

Each block reduces one chunk, and the kernel runs again on the results until one is left. With no atomics,
the order of the additions depends only on the array's length.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32, int32

import numba_warp as nw

NAN = np.float32("nan")


@dataclass(frozen=True)
class Chunk:
    """In each of `rounds` rounds, each of `threads` threads reads four vectors of four elements."""

    threads: int = 256
    rounds: int = 4

    @property
    def size(self) -> int:
        return 16 * self.threads * self.rounds

    def blocks(self, length: int) -> int:
        return max(1, math.ceil(length / self.size))


CHUNK = Chunk()


@functools.cache
def kernels(chunk: Chunk) -> tuple[Any, Any]:
    """The sum kernel and the argmax kernel."""
    threads, rounds, size, gap = chunk.threads, chunk.rounds, chunk.size, 4 * chunk.threads

    @cuda.jit(device=True, forceinline=True)
    def read(x: Any, round_: int, fill: float, values: Any) -> None:
        """All four loads are issued before any is used."""
        first = cuda.blockIdx.x * size + 4 * cuda.threadIdx.x
        for i in range(0, 16, 4):
            at = first + (4 * round_ + i // 4) * gap
            values[i], values[i + 1], values[i + 2], values[i + 3] = nw.load(x, at, 4, fill)

    @cuda.jit
    def sum_chunks(x: Any, sums: Any) -> None:
        values, total = cuda.local.array(16, float32), float32(0)
        for round_ in range(rounds):
            read(x, round_, float32(0), values)
            for i in range(16):
                total += values[i]
        total = nw.block_reduce(total, "sum", threads)
        if cuda.threadIdx.x == 0:
            sums[cuda.blockIdx.x] = total

    @cuda.jit
    def argmax_chunks(x: Any, x_indices: Any, peaks: Any, indices: Any, is_first_pass: bool) -> None:
        """After the first pass, `x_indices` says where each element of `x` came from."""
        values, peak, offset = cuda.local.array(16, float32), NAN, int32(0)
        for round_ in range(rounds):
            read(x, round_, NAN, values)
            for i in range(16):
                if not (values[i] <= peak or math.isnan(values[i])):
                    peak, offset = values[i], int32((4 * round_ + i // 4) * gap + i % 4)
        peak, offset = nw.block_reduce((peak, int32(offset + 4 * cuda.threadIdx.x)), "argmax", threads)
        if cuda.threadIdx.x == 0:
            at = cuda.blockIdx.x * size + offset
            peaks[cuda.blockIdx.x] = peak
            indices[cuda.blockIdx.x] = at if is_first_pass else x_indices[at]

    return sum_chunks, argmax_chunks


def total(x: np.ndarray, run: Any = nw.auto, chunk: Chunk = CHUNK) -> np.float32:
    sums = np.empty(chunk.blocks(len(x)), np.float32)
    run(kernels(chunk)[0])[len(sums), chunk.threads](x, sums)
    return sums[0] if len(sums) == 1 else total(sums, run, chunk)


def argmax(x: np.ndarray, run: Any = nw.auto, chunk: Chunk = CHUNK) -> int:
    """The first index of the largest number. NaN is skipped, and gives 0 if there is nothing else."""
    if len(x) == 0:
        raise ValueError("an empty array has no argmax")
    x_indices, is_first_pass = np.zeros(1, np.int64), True
    while len(x) > 1:
        blocks = chunk.blocks(len(x))
        peaks, indices = np.empty(blocks, np.float32), np.empty(blocks, np.int64)
        run(kernels(chunk)[1])[blocks, chunk.threads](x, x_indices, peaks, indices, is_first_pass)
        x, x_indices, is_first_pass = peaks, indices, False
    return int(x_indices[0])


if __name__ == "__main__":
    numbers = np.random.default_rng(0).random(100_000, np.float32)
    print("sum", total(numbers), "argmax", argmax(numbers))
