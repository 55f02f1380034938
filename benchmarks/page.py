"""The manual's page of results."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import replace

from . import prose, tables
from .results import (
    AXES,
    CORE,
    CUB,
    FUNCTIONS,
    GRID,
    HOST,
    KEYS,
    MODELS,
    MORE,
    ORDER,
    OURS,
    RAKING,
    ROWWISE,
    WHOLE,
    CaseResult,
    Results,
)
from .tables import Table, ratio, table
from .targets import means_over_peers


def _method(results: Results) -> str:
    spreads = [timing.spread or 0 for case in results.cases for timing in case.timings if timing.median_us]
    text = prose.METHOD
    if spreads:
        text += (
            f" In this run, the interquartile range was typically {statistics.median(spreads):.1%} of the "
            f"median, and at most {max(spreads):.1%}."
        )
    text += " `benchmarks/results.json` has the time of every setting that was tried."
    return f"{text}\n\nThe run used this environment: {tables.environment(results)}."


def _core_means(results: Results) -> str:
    default, fastest = results.core_ratios(fastest=False), results.core_ratios(fastest=True)
    if not default or not fastest:
        return ""
    return (
        f"The geometric mean of these {len(default)} speed-ups is {statistics.geometric_mean(default):.2f}x "
        f"over CUB's default, and {statistics.geometric_mean(fastest):.2f}x over CUB's fastest algorithm."
    )


def _peer_means(results: Results) -> Table:
    means = ([title, f"{mean:.2f}x"] for title, (mean, _) in means_over_peers(results).items())
    return [["Cases", "Mean speed-up"], *means]


def _latency(case: CaseResult, side: str) -> str:
    found = [timing.latency_ns for timing in case.timings if timing.side == side and timing.latency_ns]
    return f"{min(found):.0f}" if found else tables.NOTHING


def _slowest_of_the_hard(cases: Sequence[CaseResult]) -> list[CaseResult]:
    kinds: dict[str, list[CaseResult]] = {}
    for case in cases:
        is_hard = case.name.startswith("top") and not case.name.endswith("random")
        kinds.setdefault(case.family if is_hard else case.name, []).append(case)
    return [max(kind, key=lambda case: case.our_time or 0) for kind in kinds.values()]


def _functions(results: Results) -> list[CaseResult]:
    """Returns the cases with their code in backticks, without which Markdown would misread the brackets."""
    return [
        replace(case, name=re.sub(r"^(.*[\])]), rows", r"`\1`, rows", case.name))
        for case in results.group(FUNCTIONS)
    ]


def manual_page(results: Results, plot_file: str) -> str:
    def part(text: str, rows: Table) -> list[str]:
        return [text, tables.markdown(rows)] if len(rows) > 1 else []

    kernel, primitive = tables.kernel_columns(ratio), tables.primitive_columns(ratio)
    calls = tables.call_columns(ratio)
    with_latency = {
        **primitive,
        "Latency, ns: ours / CUB": lambda case: f"{_latency(case, OURS)} / {_latency(case, CUB)}",
    }
    parts = [
        "# Benchmark results",
        f"`make benchmark` wrote this page from one run on an {results.environment['card']}. The "
        "[last section](#method) explains how the times were measured.",
        prose.HOW_TO_READ,
        "\n".join(f"- {line}" for line in tables.errors(results, 200)),
        f"![The speed-up of numba_warp over each alternative]({plot_file})",
        *part(prose.MEANS, _peer_means(results)),
        *part(f"## NumPy functions with rowwise\n\n{prose.ROWWISE}", table(results.group(ROWWISE), calls)),
        *part(f"### Layers of a model\n\n{prose.MODELS}", table(results.group(MODELS), calls)),
        *part(f"### The cost of a call\n\n{prose.HOST}", table(results.group(HOST), calls)),
        *part(f"## Any axis\n\n{prose.AXES}", table(results.group(AXES), calls)),
        *part(f"## Rows\n\n{prose.ROWS}", table(results.group(WHOLE), kernel)),
        *part(f"## Whole arrays\n\n{prose.GRID}", table(results.group(GRID), tables.grid_columns(ratio))),
        *part(prose.BITS, tables.bits_table(results.cases)),
        *part(
            f"## Sorts and top-k\n\n{prose.ORDER}", table(_slowest_of_the_hard(results.group(ORDER)), kernel)
        ),
        *part(f"## NumPy's functions\n\n{prose.FUNCTIONS}", table(_functions(results), kernel)),
        *part(f"## Sums by key\n\n{prose.KEYS}", table(results.group(KEYS), tables.keyed_columns(ratio))),
        *part(f"## Core primitives\n\n{prose.PRIMITIVES}", table(results.group(CORE), with_latency)),
        _core_means(results),
        *part(f"## Raking\n\n{prose.RAKING}", table(results.group(RAKING), primitive)),
        *part(f"## More primitives\n\n{prose.MORE}", table(results.group(MORE), with_latency)),
        f"## Method\n\n{_method(results)}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
