"""Breaks the lowering in a temporary copy, one way at a time, and checks that behaviour tests notice."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from . import ROOT


class Mutation(NamedTuple):
    """`path` is within numba_warp, and `test` within tests."""

    name: str
    path: str
    old: str
    new: str
    test: str


MUTATIONS = (
    Mutation(
        "long runs of tied leading bits left unsorted",
        "algorithms/fragments/argsort.py",
        "lambda: sorter.by_digits(bits), lambda",
        "lambda: indices, lambda",
        "algorithms/fragments/test_sort.py::test_keys_that_differ_only_in_their_last_bits[64-8-u4]",
    ),
    Mutation(
        "top-k drops the key just within its bound",
        "algorithms/fragments/threshold.py",
        "score <= limit",
        "score < limit",
        "algorithms/fragments/test_topk.py::test_of_a_fragment[256-16-8]",
    ),
    Mutation(
        "no first barrier",
        "algorithms/block/reduce.py",
        "block.barrier()\n        with e.when(",
        "with e.when(",
        "algorithms/block/test_known_cases.py::test_48_threads",
    ),
    Mutation(
        "no second barrier",
        "algorithms/block/reduce.py",
        "block.barrier()\n        return ",
        "return ",
        "algorithms/block/test_known_cases.py::test_48_threads",
    ),
    Mutation(
        "no barrier before a scan reuses its scratch",
        "algorithms/block/scan.py",
        "if slots_may_be_in_use:",
        "if False:",
        "algorithms/block/test_scratch.py::test_block_calls[block_scan-128-u4-sum-sm_90]",
    ),
    Mutation(
        "signed and unsigned swapped in redux",
        "emit/sync.py",
        "and not dtype.signed:",
        "and dtype.signed:",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_90]",
    ),
    Mutation(
        "signed and unsigned swapped in comparisons",
        "emit/registers.py",
        "icmp_signed if self.dtype.signed",
        "icmp_signed if not self.dtype.signed",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_75]",
    ),
    Mutation(
        "a shuffle clamp one lane short",
        "emit/sync.py",
        "Shuffle.UP else WARP_SIZE - 1",
        "Shuffle.UP else WARP_SIZE - 2",
        "emit/test_shuffles.py::test_every_width_and_distance[sm_90]",
    ),
    Mutation(
        "a wrong identity for float sums",
        "ops/arithmetic.py",
        "= (-0.0,), (0.0,)",
        "= (0.0,), (0.0,)",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_75]",
    ),
    Mutation(
        "swapped operands",
        "ops/adapters.py",
        "[(self.kind, lower), (self.kind, upper)]",
        "[(self.kind, upper), (self.kind, lower)]",
        "ops/test_operators.py::test_a_function_that_does_not_commute",
    ),
    Mutation(
        "no NaN handling in min and max",
        "ops/extremes.py",
        "return -nans if self.nan_is_highest else nans",
        "return 0",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_90]",
    ),
    Mutation(
        "no NaN handling in argmin and argmax",
        "ops/extremes.py",
        "return better | (nan.is_nan() & ~number.is_nan())",
        "return better",
        "algorithms/warp/test_reduce.py::test_argmin_and_argmax[float32-sm_75]",
    ),
    Mutation(
        "propagate_nan ignored in online_softmax",
        "ops/statistics.py",
        "real.widened, propagate_nan)",
        "real.widened, False)",
        "ops/test_statistics.py::test_online_softmax_of_nan_and_infinity[sm_90]",
    ),
    Mutation(
        "a narrow welford count is not widened",
        "ops/rules.py",
        "counter = _wide_enough_to_count(counter)",
        "pass",
        "ops/test_statistics.py::test_a_narrow_welford_count_is_widened",
    ),
)

# Any other exception means that the mutation broke the compiler, which says nothing about the tests.
WRONG_BEHAVIOUR = ("AssertionError", "assert ", "KernelFault")

# The editable install points at the checkout, so the process that runs the tests checks what it imported.
PYTEST_ON_THE_COPY = """
import pathlib, sys, pytest, numba_warp
if pathlib.Path(numba_warp.__file__).resolve().parents[1] != pathlib.Path.cwd().resolve():
    sys.exit(f"imported {numba_warp.__file__}, not the copy")
sys.exit(pytest.main(sys.argv[1:]))
"""


class Inconclusive(Exception):
    """A run that says nothing about whether the tests notice a mutation."""


def mutated_source(mutation: Mutation, tree: Path) -> str:
    source = (tree / "numba_warp" / mutation.path).read_text()
    if (count := source.count(mutation.old)) != 1:
        raise Inconclusive(f"{mutation.old!r} must occur once in {mutation.path}, and occurs {count} times")
    return source.replace(mutation.old, mutation.new)


def copy_tree(source: Path, destination: Path) -> Path:
    """Without bytecode, which could stand in for a mutated file."""
    for folder in ("numba_warp", "tests"):
        shutil.copytree(source / folder, destination / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(source / "pyproject.toml", destination)
    return destination


def first_failure(tree: Path, tests: Sequence[str]) -> str | None:
    """The first line of the failure's message, or None if the tests pass."""
    report = tree / "report.xml"
    command = [sys.executable, "-c", PYTEST_ON_THE_COPY, "-xq", "--tb=short", f"--junitxml={report}"]
    command += [f"tests/{test}" for test in tests]
    run = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    if run.returncode == 0:
        return None
    if run.returncode == 1 and report.exists():
        for failure in ElementTree.parse(report).iter("failure"):
            headline = failure.attrib["message"].splitlines()[0]
            if any(sign in headline for sign in WRONG_BEHAVIOUR):
                return headline
    raise Inconclusive(f"pytest ended with status {run.returncode}:\n{run.stdout}{run.stderr}")


def is_killed(mutation: Mutation, original: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        tree = copy_tree(original, Path(folder))
        (tree / "numba_warp" / mutation.path).write_text(mutated_source(mutation, tree))
        failure = first_failure(tree, [mutation.test])
    print(f"{'killed' if failure else 'SURVIVED'}: {mutation.name}\n    {mutation.test}", flush=True)
    if failure:
        print(f"    {failure[:150]}", flush=True)
    return failure is not None


def count_survivors(mutations: Sequence[Mutation], source: Path = ROOT) -> int:
    with tempfile.TemporaryDirectory() as folder:
        original = copy_tree(source, Path(folder))
        if failure := first_failure(original, sorted({mutation.test for mutation in mutations})):
            raise Inconclusive(f"a test fails without any mutation: {failure}")
        return sum(not is_killed(mutation, original) for mutation in mutations)


def main() -> None:
    argparse.ArgumentParser(prog="python -m tools.mutate", description=__doc__).parse_args()
    try:
        survivors = count_survivors(MUTATIONS)
    except Inconclusive as error:
        sys.exit(f"No verdict: {error}")
    print(f"{len(MUTATIONS) - survivors} of {len(MUTATIONS)} mutants were killed.")
    sys.exit(1 if survivors else 0)


if __name__ == "__main__":
    main()
