"""Time numba_warp beside CUB, stock Numba, torch, Triton, JAX and CuPy.

Needs a GPU of sm_80 or newer, nvcc, the nvidia-cuda-cccl wheel, numba-cuda-mlir, torch, Triton,
JAX, CuPy and matplotlib. A run with no filter, --sweep or --out writes benchmarks/results.json,
docs/results.md and docs/speedup.png. The exit status is 1 if a contender failed; a missed target is only
reported.
"""

import argparse
import importlib.util
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import driver, report, runner
from .case import Case
from .primitives.cases import PRIMITIVES
from .primitives.raking import RAKING_CASES
from .recipes import CppUnit, Toolchain, find_cccl
from .terminal import terminal_report
from .whole.axis_jobs import axis_jobs
from .whole.cases import whole_kernels
from .whole.function_jobs import function_jobs
from .whole.keyed_jobs import keyed_jobs
from .whole.model_jobs import model_jobs
from .whole.order_jobs import order_jobs
from .whole.rowwise_jobs import rowwise_jobs


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", help='a regular expression, searched for in "group: name"')
    add("--list", action="store_true", help="print the selected cases and stop")
    add("--out", type=Path, metavar="DIR", help="write results.json there, and nothing else")
    add("--sweep", action="store_true", help="also time other launch shapes of our whole kernels")
    add("--cccl", type=Path, metavar="DIR", help="the folder that holds cub/, if not the wheel's")
    return parser


def _title(case: Case) -> str:
    return f"{case.group}: {case.name}"


def _select(pattern: str, sweep: bool) -> list[Case]:
    jobs = [*whole_kernels(sweep), *order_jobs(sweep), *function_jobs(sweep)]
    calls: list[Any] = [*rowwise_jobs(), *model_jobs(), *axis_jobs()]
    everything: list[Case] = [*PRIMITIVES, *RAKING_CASES, *jobs, *calls, *keyed_jobs(sweep)]
    if selected := [case for case in everything if re.search(pattern, _title(case))]:
        return selected
    raise ValueError(f"no case matches {pattern!r}: --list shows them all")


def _toolchain(cases: Sequence[Case], cccl: Path | None) -> Toolchain:
    """Checks what the run needs before any time goes into compiling."""
    try:
        target = driver.card_target()
    except Exception as error:
        raise RuntimeError(f"the benchmark needs a CUDA GPU, and none was found ({error})") from None
    if importlib.util.find_spec("torch") is None:
        raise RuntimeError("the benchmark needs torch: pip install torch triton")
    if not any(isinstance(recipe, CppUnit) for case in cases for recipe in case.recipes()):
        return Toolchain(target)
    if shutil.which("nvcc") is None:
        raise RuntimeError("the C++ contenders need nvcc on the PATH")
    return Toolchain(target, find_cccl(cccl))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        cases = _select(options.filter, options.sweep)
        if options.list:
            print("\n".join(map(_title, cases)))
            return 0
        toolchain = _toolchain(cases, options.cccl)
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
    except re.error as error:
        parser.error(f"the filter is not a regular expression: {error}")
    except (OSError, RuntimeError, ValueError) as error:
        parser.error(str(error))
    results = runner.run(cases, toolchain)
    try:
        if options.out:
            results.save(options.out / "results.json")
        elif not options.filter and not options.sweep:
            results.save(report.JSON_FILE)
            report.render(results)
    finally:
        print(terminal_report(results))
    return 1 if results.errors() else 0


if __name__ == "__main__":
    sys.exit(main())
