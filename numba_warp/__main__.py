"""A small real job: run through `auto`, checked against NumPy, and compiled for each target."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

import numba_warp as nw

from .backends import PACKAGES, backend, versions

ROWS, COLUMNS = 256, 1000
TARGETS = ("sm_75", "sm_80", "sm_90", "sm_100a", "sm_120")


def make_kernel(cuda: Any) -> Any:
    @cuda.jit
    def row_statistics(x: Any, peaks: Any, positives: Any) -> None:
        """One warp for each row: its largest element, and how many are positive."""
        row = cuda.blockIdx.x
        peak, count = np.float32(-np.inf), 0
        for column in range(cuda.laneid, x.shape[1], 32):
            peak = max(peak, x[row, column])
            count += x[row, column] > 0
        peaks[row] = nw.warp_reduce(peak, "max")
        positives[row] = nw.warp_reduce(count, "sum", dtype=np.int32)

    return row_statistics


def demo(kernel: Any) -> int:
    x = np.random.default_rng(0).standard_normal((ROWS, COLUMNS), dtype=np.float32)
    peaks, positives = np.zeros(ROWS, np.float32), np.zeros(ROWS, np.int32)
    nw.auto(kernel)[ROWS, 32](x, peaks, positives)
    is_right = np.array_equal(peaks, x.max(axis=1)) and np.array_equal(positives, (x > 0).sum(axis=1))
    verdict = "match NumPy" if is_right else "DO NOT MATCH NumPy"
    print(f"The maximum and the count of positives of {ROWS} rows of {COLUMNS} {verdict}.\n")

    print(f"{'target':<9}{'redux':>6}{'shuffles':>10}   {'float32 max':<16}int32 sum")
    for target in TARGETS:
        compiled = nw.compile_for(kernel, "float32[:, ::1], float32[::1], int32[::1]", target)
        peak, count = (nw.explain(*call, target=target).strategy for call in (("max", "f4"), ("sum", "i4")))
        print(f"{target:<9}{compiled.count('redux'):>6}{compiled.count('shfl'):>10}   {peak:<16}{count}")
    return 0 if is_right else 1


def run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> NoReturn:
    """Becomes a new Python, which inherits the emulated GPU and treats the program as it always does."""
    if not (options.module or options.script):
        parser.error("give a script, or -m and a module")
    try:
        nw.install_emulator(options.target)
    except ValueError as error:
        parser.error(str(error))
    program = ["-m", *options.module] if options.module else []
    os.execv(sys.executable, [sys.executable, *program, *options.script])


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m numba_warp", description=__doc__)
    parser.add_argument(
        "--compiler",
        choices=list(PACKAGES),
        default=versions.usable_backend(),
        help="default: numba_cuda, unless only numba-cuda-mlir can work here",
    )
    commands = parser.add_subparsers(dest="command")
    runner = commands.add_parser("run", help="run a Python program on an emulated GPU instead")
    runner.add_argument("--target", default="sm_90", help="the GPU to emulate (default: sm_90)")
    runner.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="a module and its arguments")
    runner.add_argument("script", nargs=argparse.REMAINDER, help="a script and its arguments")
    options = parser.parse_args(arguments)
    if options.command == "run":
        run(runner, options)
    return demo(make_kernel(backend(options.compiler).cuda))


if __name__ == "__main__":
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*(Host array used|Grid size)")
            sys.exit(main())
    except RuntimeError as error:
        sys.exit(str(error))
