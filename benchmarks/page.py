"""The manual's page of results."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import replace

from . import tables
from .case import BIT_REPEATS, LAUNCHES, WARM_UPS
from .launches import FEWEST_LAUNCHES, SLOW_MICROSECONDS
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

HOW_TO_READ = """\
**A ratio (`x`) is the peer's time over ours, so above 1 we are faster.** Ours is the default launch \
shape, and a peer is at the fastest of its settings unless the column says "default". """

ABOUT_ROWWISE = """\
Each function in `benchmarks/whole/numpy_rows.py` runs under `nw.rowwise` with its defaults, on 256 MiB of \
float32. The peers' versions are in `peer_rows.py`; "torch" is eager torch. Every contender allocates its \
result. JAX uses a stream of its own, so the host's clock times ten of its calls back to back."""

ABOUT_MODELS = """\
The examples' `rowwise` functions run beside the hand-written kernels of [the rows below](#rows), on the \
same data."""

ABOUT_HOST = """\
This is the host's time for one call on a small torch tensor, with a new output. It is the mean of 200 calls \
that are queued back to back."""

ABOUT_AXES = """\
The softmax uses `nw.rowwise`, the cumulative sum `nw.scan`, and the others `nw.reduce`. The input is a \
float32 matrix in C order. "memory" is torch's sum of as many bytes as the input and the result have \
together. torch's cumulative sum is left out for columns longer than 2^18, where it takes seconds."""

ABOUT_ROWS = """\
The input is 512 MiB (256 for `tile_scan`), several times the L2 cache. Triton tries several tiles and \
numbers of warps, and on long rows also kernels that loop twice."""

ABOUT_GRID = """\
Of float32, in one launch, beside CUB's `DeviceScan`, `DeviceReduce` and `DeviceSelect`, whose temporary \
storage is allocated beforehand. The two shorter arrays stay in L2, so launches take most of their time. \
torch's default `x[x > 0]` waits for the count, and its time includes that trip to the host; it also runs \
as `nonzero_static` and an index, which is told the count and does not wait."""

ABOUT_BITS = f"""\
Each cumulative sum ran {BIT_REPEATS} times on the same data. Equal bits here promise nothing more: CUB's \
`run_to_run` holds for one GPU, and [our order](order.md) for every layout and GPU."""

ABOUT_ORDER = """\
Of float32: 256 MiB for sorts and medians, 512 for top-k. CUB tries its block merge and radix sorts in up \
to three shapes each. It and ours give int32 indices, and torch always gives int64 ones. "read" is torch's \
sum of the input. Each top-k also runs on six kinds of hard row, of which our slowest is shown."""

ABOUT_FUNCTIONS = """\
The input is 256 MiB of float32. The shift of `np.roll` is known only at run time, and the moving mean is \
`np.convolve` with `mode="same"`. "one sort" is our own `np.sort` of each row, and "where=" computes the \
same mean with `rows.reduce(v, "sum", where=v > 0)`, which moves no elements."""

ABOUT_KEYS = """\
The input is 2^26 pairs of an int32 key and a normally distributed value. Among skewed keys, key `k` has a \
share of about `1 / k`. "read" is torch's sum of as many bytes, and "with scalars" is our `exact_add` with a \
thread for each pair. CUB runs `DeviceHistogram`. Beside `exact_add`, torch runs its deterministic \
`index_add_`, and a peer is left out where one key is so common that it would take most of the run's time. \
The times of `nw.bincount` and `torch.bincount` include their trip to the host for the largest key."""

ABOUT_PRIMITIVES = """\
Each of 2^20 threads runs a dependent chain of 256 calls (32 for sorts), unrolled by 8. CUB leaves a warp \
reduction on one lane, which favours it; its block, masked and segmented reductions include one broadcast. \
"Best C++" is the best known strategy with a slot a warp, written out in CUDA C++, and "MLIR" is our \
source through numba-cuda-mlir. Latency is that of a call with one warp, or block, alone on the card. A \
primitive's ratio is not an application's: a kernel that waits on memory gains little from a faster \
reduction."""

ABOUT_MORE = "These are outside the geometric mean."
ABOUT_RAKING = "`block_reduce(..., raking=True)`, which takes a word of scratch a thread."


def _method(results: Results) -> str:
    spreads = [timing.spread or 0 for case in results.cases for timing in case.timings if timing.median_us]
    text = (
        "Each contender's result is checked. Then the contenders take turns, each launch between CUDA events "
        f"and behind a kernel that hides the host's time. A time is the median of {LAUNCHES} launches, after "
        f"{WARM_UPS} to warm up. A peer gets only {FEWEST_LAUNCHES} if a launch takes over "
        f"{SLOW_MICROSECONDS // 1000} ms, or a tenth of that where the host's clock times ten at once."
    )
    if spreads:
        text += (
            f" Their interquartile range is typically {statistics.median(spreads):.1%} of it, and at most "
            f"{max(spreads):.1%}."
        )
    text += " `benchmarks/results.json` has every setting's time."
    return f"{text}\n\nThe run: {tables.environment(results)}."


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
    return [["Geometric mean", "The fastest peer of each case"], *means]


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
        f"`make benchmark` wrote this page from one run on {results.environment['card']}. The "
        "[method](#method) is at its end.",
        HOW_TO_READ,
        "\n".join(f"- {line}" for line in tables.errors(results, 200)),
        f"![The time of each peer over ours]({plot_file})",
        *part(f"## NumPy functions with rowwise\n\n{ABOUT_ROWWISE}", table(results.group(ROWWISE), calls)),
        *part(ABOUT_MODELS, table(results.group(MODELS), calls)),
        *part(ABOUT_HOST, table(results.group(HOST), calls)),
        *part(f"## Any axis\n\n{ABOUT_AXES}", table(results.group(AXES), calls)),
        *part("", _peer_means(results)),
        *part(f"## Rows\n\n{ABOUT_ROWS}", table(results.group(WHOLE), kernel)),
        *part(f"## Whole arrays\n\n{ABOUT_GRID}", table(results.group(GRID), tables.grid_columns(ratio))),
        *part(ABOUT_BITS, tables.bits_table(results.cases)),
        *part(
            f"## Sorts and top-k\n\n{ABOUT_ORDER}", table(_slowest_of_the_hard(results.group(ORDER)), kernel)
        ),
        *part(f"## NumPy's functions\n\n{ABOUT_FUNCTIONS}", table(_functions(results), kernel)),
        *part(f"## Sums by key\n\n{ABOUT_KEYS}", table(results.group(KEYS), tables.keyed_columns(ratio))),
        *part(f"## Core primitives\n\n{ABOUT_PRIMITIVES}", table(results.group(CORE), with_latency)),
        _core_means(results),
        *part(f"## Raking\n\n{ABOUT_RAKING}", table(results.group(RAKING), primitive)),
        *part(f"## More primitives\n\n{ABOUT_MORE}", table(results.group(MORE), with_latency)),
        f"## Method\n\n{_method(results)}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
