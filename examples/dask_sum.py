"""Sums a chunked array on a Dask cluster. The result has the same bits as `nw.reduce` of the whole array.

`nw.reduce` adds the elements in pairs, then the pairs in pairs, and so on. If the chunks' length is a power
of two, summing each chunk and then summing the results makes exactly the same additions. Each worker compiles
the kernel for its own GPU, or uses the emulator if it has none.
"""

from typing import Any

import dask.array
import numpy as np
from distributed import Client

import numba_warp as nw

from .checks import is_16_bit_float


def distributed_sum(client: Client, array: dask.array.Array) -> Any:
    """Returns the sum. All chunks must have the same power-of-two length, but the last may be shorter."""
    *full, last = lengths = array.chunks[0]
    if array.ndim != 1 or (full and (len(set(full)) > 1 or full[0].bit_count() != 1 or last > full[0])):
        raise ValueError(f"expected 1-D chunks of one length, a power of two, not {lengths}: use rechunk")
    if is_16_bit_float(np.dtype(array.dtype.type)):
        raise ValueError(f"each chunk's sum would be rounded to {array.dtype}: use astype(np.float32) first")
    sums = client.gather(client.map(nw.reduce, client.compute(list(array.to_delayed()))))
    return nw.reduce(np.array(sums))


def local_cluster(workers: int = 2) -> Client:
    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")


if __name__ == "__main__":
    with local_cluster() as cluster:
        print(distributed_sum(cluster, dask.array.arange(100_000, chunks=2**15, dtype=np.float32) / 3))
