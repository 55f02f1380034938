"""Runs one call on columns of data, either a thread for each element or as fragments."""

import functools

import numpy as np

import numba_warp as nw

from ...harness.compiler import IS_MLIR, cuda
from ...harness.kernels import define
from ...harness.samples import seeded

#: The last warp of a block is short.
THREADS = 112
#: None stands for scalars. The others range from a lone thread to a cluster.
LAYOUTS = {
    "scalars": None,
    "block": nw.Layout(1024, threads=128),
    "thread": nw.Layout(4, threads=1),
    "lanes": nw.Layout(50, threads=8),
    "warp": nw.Layout(256, threads=32),
    "three warps": nw.Layout(768, threads=96),
    "cluster": nw.Layout(512, threads=64, blocks=2),
}
KEY_PATTERNS = ("one", "few", "sorted", "random", "skewed", "strided")


@functools.cache
def kernel_for(statement, names, rows, **jit_options):
    """In `statement`, each of the `names` is one element of its column, or a fragment of it."""
    lines = [f"def kernel(out, {', '.join(f'all_{name}' for name in names)}):"]
    if rows is None:
        lines += ["i = cuda.grid(1)", f"if i >= len(all_{names[0]}): return"]
        lines += [f"{name} = all_{name}[i]" for name in names]
    else:
        lines += [f"i = rows.index() * {rows.size}"]
        lines += [f"{name} = rows.load(all_{name}[i : i + {rows.size}])" for name in names]
    return cuda.jit(**jit_options)(define("\n    ".join([*lines, statement]), rows=rows, np=np))


def launch_shape(rows, count):
    return (-(-count // THREADS), THREADS) if rows is None else rows.launch(-(-count // rows.size))


def run(device, statement, rows, out, target="sm_90", jit_options=(), **columns):
    """Runs `statement`, which updates `out`, and returns `out`."""
    if IS_MLIR and rows is not None and rows.blocks > 1:  # That compiler has no clusters for older targets.
        target = "sm_100a"
    kernel, count = (
        kernel_for(statement, tuple(columns), rows, **dict(jit_options)),
        max(map(len, columns.values())),
    )
    device(kernel, target)[launch_shape(rows, count)](out, *columns.values())
    return out


def keys_for(pattern, count, bins, dtype=np.int32):
    rng = seeded(pattern, count, bins)
    keys = {
        "one": np.full(count, bins - 1),
        "few": rng.integers(0, 5, count) + bins // 2,
        "sorted": np.sort(rng.integers(0, min(bins, count // 70 + 1), count)),
        "random": rng.integers(0, bins, count),
        "skewed": (bins + 1) ** rng.random(count) - 1,
        "strided": rng.integers(0, 9, count) * 256,
    }[pattern]
    return (keys.astype(np.int64) % bins).astype(dtype)


def mixed_keys(count, bins, dtype=np.int32):
    """Returns `count` keys of each pattern in turn."""
    return np.concatenate([keys_for(pattern, count, bins, dtype) for pattern in KEY_PATTERNS])
