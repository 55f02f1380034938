"""Every `cuda.atomic`, in global and shared memory, under heavy and light contention."""

import numpy as np
import pytest

from ...harness.compiler import cuda, mlir_limit

THREADS, CELLS = 512, 40
INTEGERS, FLOATS = ["i4", "u4", "i8", "u8"], ["f4", "f8"]
#: The types of each atomic, and its effect on a Python number.
ATOMICS = {
    "add": (INTEGERS + FLOATS, lambda old, value: old + value),
    "sub": (INTEGERS + FLOATS, lambda old, value: old - value),
    "max": (INTEGERS + FLOATS, max),
    "min": (INTEGERS + FLOATS, min),
    "nanmax": (INTEGERS + FLOATS, max),
    "nanmin": (INTEGERS + FLOATS, min),
    "and_": (INTEGERS, lambda old, value: old & value),
    "or_": (INTEGERS, lambda old, value: old | value),
    "xor": (INTEGERS, lambda old, value: old ^ value),
    "exch": (INTEGERS, lambda old, value: value),
    "inc": (["u4", "u8"], lambda old, limit: 0 if old >= limit else old + 1),
    "dec": (["u4", "u8"], lambda old, limit: limit if old == 0 or old > limit else old - 1),
    "cas": (INTEGERS, lambda old, value: value if old == value % 4 else old),
}


def kernel_for(names, dtype):
    """Row 2k of each array is atomic k in global memory, and row 2k + 1 the same in shared memory."""
    lines = ["def kernel(cells, places, values, found):", "  t = cuda.threadIdx.x"]
    lines.append(f"  shared = cuda.shared.array(({2 * len(names)}, {CELLS}), dtype)")
    copy = "  for row in range(1, cells.shape[0], 2):\n    if t < cells.shape[1]: {}[row, t] = {}[row, t]"
    lines += [copy.format("shared", "cells"), "  cuda.syncthreads()"]
    for row in range(2 * len(names)):
        name, array = names[row // 2], ("cells", "shared")[row % 2]
        operands = "dtype(values[t] & dtype(3)), values[t]" if name == "cas" else "values[t]"
        lines.append(f"  found[{row}, t] = cuda.atomic.{name}({array}, ({row}, places[t]), {operands})")
    lines += ["  cuda.syncthreads()", copy.format("cells", "shared")]
    scope = {"cuda": cuda, "dtype": np.dtype(dtype).type, "__name__": __name__}
    exec("\n".join(lines), scope)
    return cuda.jit(scope["kernel"])


def is_some_serial_order(first, last, steps):
    """Whether the (before, after) steps chain from `first` to `last`: Euler's condition for a path."""
    if sorted([first, *(after for _, after in steps)]) != sorted([last, *(before for before, _ in steps)]):
        return False
    reached, size = {first}, 0
    while len(reached) > size:
        size = len(reached)
        reached |= {after for before, after in steps if before in reached}
    return all(before in reached for before, _ in steps)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_atomics_act_one_at_a_time(dtype, device):
    names = [name for name, (dtypes, _) in ATOMICS.items() if dtype in dtypes]
    rng = np.random.default_rng(2)
    places = np.where(rng.random(THREADS) < 0.3, 7, rng.integers(0, CELLS, THREADS))
    values = rng.integers(0 if dtype[0] == "u" else -9, 30, THREADS).astype(dtype)
    first = rng.integers(0, 4, (2 * len(names), CELLS)).astype(dtype)
    cells, found = first.copy(), np.zeros((len(first), THREADS), dtype)
    device(kernel_for(names, dtype))[1, THREADS](cells, places, values, found)
    modulus = 256**cells.itemsize if dtype[0] == "u" else None
    for row, cell in np.ndindex(cells.shape):
        name, here = names[row // 2], places == cell
        if dtype in FLOATS and name.endswith(("max", "min")):
            # Numba builds these from a loop that returns its first read, not the value it replaced.
            assert cells[row, cell] == ATOMICS[name][1]([first[row, cell], *values[here]]), (name, row, cell)
            continue
        befores = found[row, here].tolist()
        afters = map(ATOMICS[name][1], befores, values[here].tolist())
        steps = [(old, new % modulus if modulus else new) for old, new in zip(befores, afters, strict=True)]
        assert is_some_serial_order(first[row, cell].item(), cells[row, cell].item(), steps), (
            name,
            row,
            cell,
        )


def test_nanmax_and_nanmin_skip_nan(device):
    @cuda.jit
    def kernel(x, out):
        cuda.atomic.nanmax(out, 0, x[cuda.grid(1)])
        cuda.atomic.nanmin(out, 1, x[cuda.grid(1)])

    x, out = np.where(np.arange(64) % 3, np.arange(64.0), np.nan), np.full(2, np.nan)
    device(kernel)[2, 32](x, out)
    assert out.tolist() == [62, 1]


def test_float32_add_drops_denormals_in_global_memory_only(device):
    @cuda.jit
    def kernel(x):
        shared = cuda.shared.array(1, np.float32)
        shared[0] = x[1]
        cuda.atomic.add(shared, 0, x[2])
        cuda.atomic.add(x, 0, x[2])
        x[1] = shared[0]

    x = np.array([0, 0, 2.0**-140], np.float32)
    device(kernel)[1, 1](x)
    assert x[:2].tolist() == [0, 2.0**-140]


@pytest.mark.parametrize(
    "dtype", ["i4", pytest.param("u8", marks=mlir_limit("emits a signed min and max for unsigned atomics"))]
)
def test_atomics_whose_results_are_not_used(dtype, device):
    @cuda.jit
    def kernel(cells, places, values):
        t = cuda.threadIdx.x
        cuda.atomic.add(cells, (0, places[t]), values[t])
        cuda.atomic.min(cells, (1, places[t]), values[t])
        cuda.atomic.max(cells, (2, places[t]), values[t])
        cuda.atomic.xor(cells, (3, places[t]), values[t])

    rng = np.random.default_rng(3)
    places, values = rng.integers(0, 5, 64), rng.integers(-99, 99, 64).astype(dtype)
    cells = np.full((4, 5), 7, dtype)
    device(kernel)[1, 64](cells, places, values)
    for row, ufunc in zip(cells, (np.add, np.minimum, np.maximum, np.bitwise_xor), strict=True):
        assert row.tolist() == [ufunc.reduce(values[places == cell], initial=7) for cell in range(5)]
