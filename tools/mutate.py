"""Breaks the package in a temporary copy, one way at a time, and checks that behaviour tests notice."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from . import ROOT, mutations, mutations_emulator, mutations_keyed, mutations_numpy
from .mutations import Mutation

MUTATIONS = tuple(
    mutation
    for area in (mutations, mutations_numpy, mutations_keyed, mutations_emulator)
    for mutation in area.MUTATIONS
)

# Any other exception means that the mutation broke the compiler, which says nothing about the tests.
WRONG_BEHAVIOUR = ("AssertionError", "assert ", "KernelFault", "DID NOT RAISE", "DID NOT WARN")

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
    for folder in ("numba_warp", "tests", "benchmarks", "examples"):  # Some tests import the last two.
        shutil.copytree(source / folder, destination / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(source / "pyproject.toml", destination)
    return destination


def first_failure(tree: Path, tests: Sequence[str]) -> str | None:
    """Runs the tests. Returns the first line of the failure's message, or None if they pass."""
    report = tree / "report.xml"
    report.unlink(missing_ok=True)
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


@contextlib.contextmanager
def applied(mutation: Mutation, tree: Path) -> Iterator[None]:
    """Applies a mutation inside the `with` block.

    The file's bytecode is deleted, because Python may miss a change that is made within the same second.
    """
    path = tree / "numba_warp" / mutation.path

    def write(source: str) -> None:
        path.write_text(source)
        Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)

    original = path.read_text()
    write(mutated_source(mutation, tree))
    yield
    write(original)


def is_killed(mutation: Mutation, tree: Path) -> bool:
    with applied(mutation, tree):
        failure = first_failure(tree, [mutation.test])
    print(f"{'killed' if failure else 'SURVIVED'}: {mutation.name}\n    {mutation.test}", flush=True)
    if failure:
        print(f"    {failure[:150]}", flush=True)
    return failure is not None


def count_survivors(chosen: Sequence[Mutation], source: Path = ROOT) -> int:
    with tempfile.TemporaryDirectory() as folder:
        tree = copy_tree(source, Path(folder))
        if failure := first_failure(tree, sorted({mutation.test for mutation in chosen})):
            raise Inconclusive(f"a test fails without any mutation: {failure}")
        return sum(not is_killed(mutation, tree) for mutation in chosen)


def matching(texts: Sequence[str]) -> list[Mutation]:
    return [each for each in MUTATIONS if any(text in each.name or text in each.path for text in texts)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.mutate", description=__doc__)
    parser.add_argument("texts", nargs="*", default=[""], help="parts of names or paths; default: all")
    if not (chosen := matching(parser.parse_args().texts)):
        parser.error("no mutation has such a name or path")
    try:
        survivors = count_survivors(chosen)
    except Inconclusive as error:
        sys.exit(f"No verdict: {error}")
    print(f"{len(chosen) - survivors} of {len(chosen)} mutants were killed.")
    sys.exit(1 if survivors else 0)


if __name__ == "__main__":
    main()
