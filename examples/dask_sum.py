"""Sum a chunked array on a Dask cluster.

The kernel travels to the workers with its `AllReduce`, and each compiles it for its own GPU, or emulates it.
"""

import functools
import math
from typing import Any

import dask.array
import numpy as np
from distributed import Client
from numba import cuda

import numba_warp as nw

BLOCKS, THREADS = 8, 128


def make_kernel() -> Any:
    block_sum = nw.AllReduce("sum", THREADS)

    @cuda.jit
    def partial_sums(x: Any, sums: Any) -> None:
        total = 0.0
        for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
            total += x[i]
        total = block_sum(total)
        if cuda.threadIdx.x == 0:
            sums[cuda.blockIdx.x] = total

    return partial_sums


def sum_chunk(kernel: Any, chunk: np.ndarray) -> float:
    """Runs on a worker."""
    sums = np.empty(BLOCKS)
    nw.auto(kernel)[BLOCKS, THREADS](chunk.ravel(), sums)
    return math.fsum(sums)


def distributed_sum(client: Client, array: dask.array.Array) -> float:
    """The sum in float64."""
    chunks = client.compute(list(array.to_delayed().ravel()))
    return math.fsum(client.gather(client.map(functools.partial(sum_chunk, make_kernel()), chunks)))


def local_cluster() -> Client:
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


if __name__ == "__main__":
    with local_cluster() as cluster:
        print(distributed_sum(cluster, dask.array.arange(100_000, chunks=25_000, dtype=np.float32)))
