"""Sum a chunked float32 array on a Dask cluster, with the bits that one GPU gives for the whole of it.

A chunk whose length is a power of two is a subtree of the array's pairwise tree, and the sum of the chunks'
sums is the rest of it. The kernel travels to the workers, and each compiles it for its GPU, or emulates it.
"""

import functools
from typing import Any

import dask.array
import numpy as np
from distributed import Client

import numba_warp as nw

from .tiling import launch_over
from .whole_array import TILES, sum_kernel


def sum_chunk(kernel: Any, chunk: np.ndarray) -> np.float32:
    out = np.empty(1, np.float32)
    launch_over(chunk, TILES, nw.auto(kernel), out)
    return out[0]


def distributed_sum(client: Client, array: dask.array.Array) -> np.float32:
    """The chunks have one length, a power of two. The last may be shorter."""
    *full, last = lengths = array.chunks[0]
    if array.ndim != 1 or (full and (len(set(full)) > 1 or full[0].bit_count() != 1 or last > full[0])):
        raise ValueError(f"expected 1-D chunks of one length, a power of two, not {lengths}: use rechunk")
    add_up = functools.partial(sum_chunk, sum_kernel(TILES))
    sums = client.gather(client.map(add_up, client.compute(list(array.to_delayed()))))
    return add_up(np.array(sums, np.float32))


def local_cluster(workers: int = 2) -> Client:
    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


if __name__ == "__main__":
    with local_cluster() as cluster:
        print(distributed_sum(cluster, dask.array.arange(100_000, chunks=2**15, dtype=np.float32) / 3))
