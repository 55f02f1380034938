"""Builds every kernel in parallel, then measures case by case in a process that can be replaced."""

import contextlib
import datetime
import multiprocessing
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed

from tqdm import tqdm

from .case import Case, describe, measure
from .recipes import Binary, CppUnit, Recipe, Toolchain, compiled_cub_version
from .results import CaseResult, Results, Timing

Built = Mapping[Recipe, Binary | str]

# A forked child could not use CUDA.
PROCESSES = multiprocessing.get_context("spawn")
START_SECONDS, CASE_SECONDS = 180, 60
MOST_RESTARTS = 8
WHOLE_CASE = "case"  # The side of an error that no one contender can be blamed for.


def _build(recipe: Recipe, toolchain: Toolchain) -> Binary | str:
    try:
        return recipe.build(toolchain)
    except Exception as error:
        return describe(error)


def build_all(cases: Sequence[Case], toolchain: Toolchain) -> Built:
    """Builds all recipes in parallel. Returns each one's binary, or the error that building it gave."""
    distinct = dict.fromkeys(recipe for case in reversed(cases) for recipe in case.recipes())
    # Start the slowest builds first, so that none finishes alone: nvcc's, then those of the last cases.
    recipes = sorted(distinct, key=lambda recipe: not isinstance(recipe, CppUnit))
    built: dict[Recipe, Binary | str] = {}
    with ProcessPoolExecutor(mp_context=PROCESSES) as pool:
        pending = {pool.submit(_build, recipe, toolchain): recipe for recipe in recipes}
        for future in tqdm(as_completed(pending), "compiling", len(pending), mininterval=_refresh_seconds()):
            crash = future.exception()
            built[pending[future]] = describe(crash) if crash else future.result()
    return built


def _refresh_seconds() -> float:
    return 0.1 if sys.stderr.isatty() else 10


def _start_gpu() -> dict[str, str]:
    from . import gpu

    return gpu.start()


def _measure(case: Case, built: Built, failed: Sequence[Timing]) -> tuple[list[Timing], bool]:
    from .gpu import Gpu

    gpu = Gpu(built)
    try:
        timings = measure(case, gpu, failed)
    except Exception as error:
        timings = [Timing(WHOLE_CASE, error=describe(error))]
    return timings, gpu.is_alive()


class Measurer:
    """The process that owns the CUDA context. A fault or a hang ends it, and a new one carries on."""

    def __init__(self) -> None:
        self.restarts = 0
        self._start()

    def _start(self) -> None:
        self.pool = PROCESSES.Pool(1)
        self.started = self.pool.apply_async(_start_gpu)

    def environment(self) -> dict[str, str]:
        return self.started.get(START_SECONDS)

    def measure(self, case: Case, built: Built, failed: Sequence[Timing] = ()) -> list[Timing]:
        """Measures a case. If a contender kills the process, the case starts again without it."""
        if self.restarts > MOST_RESTARTS:
            return [
                *failed,
                Timing(WHOLE_CASE, error=f"not run: {self.restarts} faults had ended the process"),
            ]
        needed = {recipe: built[recipe] for recipe in case.recipes()}
        try:
            self.environment()
            timings, alive = self.pool.apply_async(_measure, (case, needed, failed)).get(CASE_SECONDS)
        except multiprocessing.TimeoutError:
            timings, alive = [Timing(WHOLE_CASE, error="it hung, or its process died")], False
        except Exception as error:
            timings, alive = [Timing(WHOLE_CASE, error=describe(error))], False
        if not alive:
            self.close()
            self.restarts += 1
            self._start()
            if timings and timings[-1].error and timings[-1].side != WHOLE_CASE and timings[-1] not in failed:
                return self.measure(case, built, [timing for timing in timings if timing.error])
        return timings

    def close(self) -> None:
        self.pool.terminate()


def _compilers(built: Built) -> dict[str, str]:
    versions = {compiled_cub_version(binary) for binary in built.values() if isinstance(binary, Binary)}
    found = {"CUB_VERSION": " ".join(str(version) for version in versions if version) or "not used"}
    if shutil.which("nvcc"):
        banner = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
        found["nvcc"] = " ".join(re.findall(r"V(\d[\d.]+)", banner))
    return found


def run(cases: Sequence[Case], toolchain: Toolchain) -> Results:
    with contextlib.closing(Measurer()) as measurer:
        built = build_all(cases, toolchain)
        today = datetime.date.today().isoformat()
        environment = {
            "date": today,
            "target": toolchain.target,
            **measurer.environment(),
            **_compilers(built),
        }
        measured = []
        for case in tqdm(cases, "measuring", mininterval=_refresh_seconds()):
            try:
                measured.append(
                    CaseResult(case.name, case.group, case.targets, measurer.measure(case, built))
                )
            except KeyboardInterrupt:  # What has been measured so far is still reported.
                stopped = [Timing(WHOLE_CASE, error="the run was interrupted here")]
                measured.append(CaseResult(case.name, case.group, case.targets, stopped))
                break
    return Results(environment, measured)
