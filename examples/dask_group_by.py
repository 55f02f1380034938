"""Adds up values by key on a Dask cluster. The result has the same bits for any chunks and any workers.

Each worker returns the exact sums of its chunk, without rounding them. The client adds those sums together,
and rounds only the totals.
"""

import math
from typing import Any

import dask.array
import numpy as np
from distributed import Client
from numba import cuda

import numba_warp as nw

from .checks import as_numbers
from .dask_sum import local_cluster

tiles = nw.Layout(4096, threads=256)


@cuda.jit
def add_tiles(keys: Any, values: Any, sums: Any) -> None:
    start = tiles.index() * tiles.size
    stop = start + tiles.size
    nw.exact_add(sums, tiles.load(keys[start:stop]), tiles.load(values[start:stop]))


def sums_of_chunk(keys: np.ndarray, values: np.ndarray, groups: int) -> Any:
    if keys.dtype.kind not in "iu" or ((keys < 0) | (keys >= groups)).any():
        raise ValueError(f"expected integer keys from 0 to {groups - 1}")
    sums, launch = nw.exact_sums(groups, np.float64), tiles.launch(math.ceil(keys.size / tiles.size))
    nw.auto(add_tiles)[launch](as_numbers(keys, 1), as_numbers(values, 1), sums)
    return sums


def group_by_sum(client: Client, keys: dask.array.Array, values: dask.array.Array, groups: int) -> Any:
    """Returns the float64 sum for each key from 0 to `groups - 1`. Each is what `math.fsum` would give."""
    if keys.ndim != 1 or keys.shape != values.shape:
        raise ValueError(f"expected two 1-D arrays of one length, not {keys.shape} and {values.shape}")
    chunks = zip(keys.to_delayed().flat, values.rechunk(keys.chunks).to_delayed().flat, strict=True)
    parts = client.compute([dask.delayed(sums_of_chunk)(*pair, groups) for pair in chunks])
    return nw.exact_result(*client.gather(parts))


if __name__ == "__main__":
    numbers = dask.array.arange(100_000, chunks=30_000)
    with local_cluster() as cluster:
        print(group_by_sum(cluster, numbers % 5, numbers / 3, groups=5))
