"""Runs two kernels and a `rowwise` function on the GPU or the emulator, and checks them against NumPy."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

import numba_warp as nw

ROWS, COLUMNS = 256, 1000
TARGETS = ("sm_75", "sm_80", "sm_90", "sm_100a", "sm_120")


def random_matrix() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((ROWS, COLUMNS), dtype=np.float32)


def show_kernels(cuda: Any) -> bool:
    """Runs both kernels with a compiler's `cuda`, and tells whether every result is right."""
    x = random_matrix()
    return all([show_statistics(cuda, x), show_softmax(cuda, x)])


def show_statistics(cuda: Any, x: np.ndarray) -> bool:
    """Runs two warp reductions, and prints the instructions that each target gets for them."""

    @cuda.jit
    def row_statistics(x: Any, peaks: Any, positives: Any) -> None:
        """Each warp finds the largest element of one row, and counts the positive ones."""
        row = cuda.blockIdx.x
        peak, count = np.float32(-np.inf), 0
        for column in range(cuda.laneid, x.shape[1], 32):
            peak = max(peak, x[row, column])
            count += x[row, column] > 0
        peaks[row] = nw.warp_reduce(peak, "max")
        positives[row] = nw.warp_reduce(count, "sum", dtype=np.int32)

    peaks, positives = np.zeros(ROWS, np.float32), np.zeros(ROWS, np.int32)
    nw.auto(row_statistics)[ROWS, 32](x, peaks, positives)
    is_right = np.array_equal(peaks, x.max(axis=1)) and np.array_equal(positives, (x > 0).sum(axis=1))
    verdict = "match NumPy" if is_right else "DO NOT MATCH NumPy"
    print(f"The maxima and the counts of positive values in {ROWS} rows of {COLUMNS} {verdict}.")

    print("The kernel's two calls of warp_reduce compile to different instructions for each architecture:")
    print(f"{'target':<9}{'redux':>6}{'shuffles':>10}   {'float32 max':<16}int32 sum")
    for target in TARGETS:
        try:
            compiled = nw.compile_for(row_statistics, "float32[:, ::1], float32[::1], int32[::1]", target)
        except ValueError:
            print(f"{target:<9}needs a newer CUDA toolkit")
            continue
        peak, count = (nw.explain(*call, target=target).strategy for call in (("max", "f4"), ("sum", "i4")))
        print(f"{target:<9}{compiled.count('redux'):>6}{compiled.count('shfl'):>10}   {peak:<16}{count}")
    return is_right


def softmax(cuda: Any, x: np.ndarray) -> np.ndarray:
    rows = nw.Layout(x.shape[1])  # a group of threads holds one row

    @cuda.jit(fastmath=True)
    def kernel(x: np.ndarray, out: np.ndarray) -> None:
        r = rows.index()
        if r < x.shape[0]:
            v = rows.load(x[r])  # a fragment: the row, spread over the group's registers
            e = np.exp(v - v.max())
            rows.store(out[r], e / e.sum())

    out = np.zeros_like(x)
    nw.auto(kernel)[rows.launch(len(x))](x, out)  # the GPU if there is one, else the emulator
    return out


def show_softmax(cuda: Any, x: np.ndarray) -> bool:
    print(f"\nThis softmax kernel keeps each row in registers. Here, cuda is {cuda.__name__}.\n")
    print(inspect.getsource(softmax))
    exponentials = np.exp(x.astype(np.float64))
    expected = exponentials / exponentials.sum(axis=1, keepdims=True)
    error = np.abs(softmax(cuda, x) / expected - 1).max()
    is_right = bool(error < 1e-5)  # The fast exponential and reciprocal lose a few bits.
    verdict = "matches NumPy" if is_right else "DOES NOT MATCH NumPy"
    print(f"The softmax of {ROWS} rows of {COLUMNS} {verdict}: its largest relative error is {error:.1e}.")
    return is_right


def zscore(v: np.ndarray) -> np.ndarray:
    return (v - v.mean()) / v.std()


def show_rowwise() -> bool:
    """Runs a NumPy function on all the rows of a matrix, and then on all its columns."""
    print(f"\nA decorator turns a NumPy function into a kernel:\n\n@nw.rowwise\n{inspect.getsource(zscore)}")
    on_gpu, x, verdicts = nw.rowwise(zscore), random_matrix(), []
    for axis, lines in ((1, "rows"), (0, "columns")):
        is_right = np.allclose(on_gpu(x, axis=axis), np.apply_along_axis(zscore, axis, x), rtol=0, atol=1e-5)
        verdict = "matches NumPy" if is_right else "DOES NOT MATCH NumPy"
        print(f"zscore(x, axis={axis}) of {x.shape[1 - axis]} {lines} {verdict}.")
        verdicts.append(is_right)
    return all(verdicts)
