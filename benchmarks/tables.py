"""The results as tables: a compact one for the terminal, and the page of the manual."""

from collections.abc import Callable, Sequence

from .results import (
    BY_HAND,
    COPY,
    CORE,
    CUB,
    GEOMETRIC_MEAN_TARGET,
    MLIR,
    MLIR_ALLOWANCE,
    MORE,
    ORDER,
    OURS,
    PUBLISHED,
    RAKING,
    READ,
    STOCK,
    TORCH,
    TRITON,
    WHOLE,
    WITHOUT_RAKING,
    CaseResult,
    Results,
    Timing,
)

Table = list[list[str]]

A10G_REDUX_OVER_TREE = 4.74

HOW_TO_READ = """\
Times are microseconds, the median of 30 interleaved launches after 5, between CUDA events. Each result is \
checked first. `±` is the interquartile range over the median. A ratio (`x`) is the peer's time over ours, \
so above 1 we are faster. A target is set against CUB's default algorithm; "fastest CUB only" marks a \
row that meets it but is more than 3% behind CUB's fastest variant."""

ABOUT_PRIMITIVES = """\
Each of 2^20 threads runs a dependent chain of 256 calls (32 for sorts), unrolled by 8. CUB leaves a warp \
reduction on one lane, which favours it; its block, masked and segmented reductions include one broadcast. \
"Best C++" is the best known strategy written by hand, and ours should be within 5% of it. A primitive's \
ratio is not an application's: a kernel that waits on memory gains little from a faster reduction."""

ABOUT_RAKING = """\
`block_reduce(..., raking=True)`, outside the geometric mean. The target is against CUB's fastest variant."""

ABOUT_WHOLE = """\
Inputs are several times the size of the L2 cache. Triton's figure is the best of its settings, and ours is \
the example's default launch shape. None of ours may use local memory."""

ORDER_PEERS = READ, TORCH, CUB
ABOUT_ORDER = """\
Of float32, with the default layout. CUB's figure is the best of its block merge and radix sorts, in up \
to three shapes each; it and ours give int32 indices, and torch always gives int64 ones. "read" is \
torch's sum of all the rows."""


def _number(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _time(timing: Timing | None, with_spread: bool = False) -> str:
    if timing is None or timing.median_us is None:
        return "error" if timing and timing.error else "-"
    return _number(timing.median_us) + (f" ±{timing.spread:.1%}" if with_spread else "")


def _time_and_ratio(case: CaseResult, peer: Timing | None) -> str:
    ratio = case.ratio(peer)
    return _time(peer) + (f" {ratio:.2f}x" if ratio else "")


def _with_mlir(table: Table, cases: Sequence[CaseResult], cell: Callable[[CaseResult], str]) -> Table:
    """Adds a column beside ours, if the run had that contender."""
    if not any(case.default(MLIR) for case in cases):
        return table
    column = ["Ours, MLIR", *map(cell, cases)]
    return [[*row[:2], added, *row[2:]] for row, added in zip(table, column, strict=True)]


def primitives_table(cases: Sequence[CaseResult]) -> Table:
    table = [["Case", "Ours", "CUB default", "CUB fastest", "Target", "Best C++", "Stock Numba", "Verdict"]]
    for case in cases:
        default, fastest, by_hand, stock = (
            _time_and_ratio(case, peer)
            for peer in (case.default(CUB), case.fastest(CUB), case.default(BY_HAND), case.default(STOCK))
        )
        ours, target = _time(case.default(OURS), with_spread=True), f"{case.targets[CUB]:.2f}x"
        table.append([case.name, ours, default, fastest, target, by_hand, stock, case.verdict()])
    return _with_mlir(table, cases, lambda case: _time_and_ratio(case, case.default(MLIR)))


def latency_table(cases: Sequence[CaseResult]) -> Table:
    def lowest(case: CaseResult, side: str) -> str:
        found = [timing.latency_ns for timing in case.timings if timing.side == side and timing.latency_ns]
        return _number(min(found, default=None))

    rows = [[case.name, *(lowest(case, side) for side in (OURS, CUB, BY_HAND, STOCK))] for case in cases]
    table = [["Case", "Ours", "CUB lowest", "Best C++", "Stock Numba"], *rows]
    return _with_mlir(table, cases, lambda case: lowest(case, MLIR))


def raking_table(cases: Sequence[CaseResult]) -> Table:
    table = [["Case", "Ours", "Without raking", "CUB default", "CUB fastest", "Target", "Verdict"]]
    for case in cases:
        peers = case.default(WITHOUT_RAKING), case.default(CUB), case.fastest(CUB)
        ours, target = _time(case.default(OURS), with_spread=True), f"{case.targets[CUB]:.2f}x"
        table.append(
            [case.name, ours, *(_time_and_ratio(case, peer) for peer in peers), target, case.verdict()]
        )
    return _with_mlir(table, cases, lambda case: _time_and_ratio(case, case.default(MLIR)))


def whole_table(cases: Sequence[CaseResult], sides: Sequence[str] = (COPY, TORCH, TRITON)) -> Table:
    def peer(case: CaseResult, side: str) -> str:
        target = f" (target {case.targets[side]:.2f}x)" if side in case.targets else ""
        return _time_and_ratio(case, case.fastest(side) or case.default(side)) + target

    table = [["Kernel", "Ours", *sides, "Verdict"]]
    for case in cases:
        peers = [peer(case, side) for side in sides]
        table.append([case.name, _time(case.default(OURS), with_spread=True), *peers, case.verdict()])
    return table


def variants_table(cases: Sequence[CaseResult]) -> Table:
    """For each side that has a choice, its default and its fastest variant."""
    table = [["Case", "Side", "Default", "Fastest"]]
    for case in cases:
        for side in (OURS, CUB, TRITON):
            first, fastest = case.default(side), case.fastest(side)
            if first and fastest and sum(timing.side == side for timing in case.timings) > 1:
                default = "-" if side == TRITON else f"{first.variant}: {_time(first, True)}"
                table.append([case.name, side, default, f"{fastest.variant}: {_time(fastest, True)}"])
    return table


def summary(results: Results) -> list[str]:
    lines = []
    for fastest, peer in ((False, "default"), (True, "fastest variant")):
        if mean := results.geometric_mean(fastest):
            ratio, rows = mean
            verdict = "met" if ratio >= GEOMETRIC_MEAN_TARGET else "missed"
            lines.append(
                f"Geometric mean against CUB's {peer}, over {rows} core rows: {ratio:.2f}x "
                f"(target {GEOMETRIC_MEAN_TARGET}x over all 20: {verdict})."
            )
    if ratios := [*filter(None, (case.ratio(case.default(MLIR)) for case in results.cases))]:
        lines.append(
            f'"Ours, MLIR" is the same source through numba-cuda-mlir. Over {len(ratios)} rows it takes '
            f"{min(ratios):.2f} to {max(ratios):.2f} of numba-cuda's time "
            f"(target {MLIR_ALLOWANCE} at most: {'met' if max(ratios) <= MLIR_ALLOWANCE else 'missed'})."
        )
    for case in results.group(PUBLISHED):
        if ratio := case.ratio(case.default(STOCK)) or 0:
            lines.append(
                f"{case.name}: redux beats the shuffle tree {ratio:.2f} times "
                f"(published for an A10G: {A10G_REDUX_OVER_TREE})."
            )
    return lines


def _errors(results: Results, length: int) -> list[str]:
    """Contenders that failed alike share a line."""
    by_error: dict[str, list[str]] = {}
    for case, timing in results.errors():
        by_error.setdefault(" ".join(str(timing.error).split())[:length], []).append(
            f"{case.name}, {timing.label}"
        )
    return [
        f"ERROR in {where[0]}" + (f" and {len(where) - 1} more" if len(where) > 1 else "") + f": {error}"
        for error, where in by_error.items()
    ]


def _environment(results: Results) -> str:
    return ", ".join(f"{name} {value}" for name, value in results.environment.items())


def _primitives(results: Results) -> list[CaseResult]:
    return [case for group in (CORE, MORE, PUBLISHED) for case in results.group(group)]


def aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _markdown(table: Table) -> str:
    header, *rows = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def terminal_report(results: Results) -> str:
    whole, ordering = results.group(WHOLE), results.group(ORDER)
    sweep = [row for row in variants_table(whole + ordering) if row[1] == OURS or row[0] == "Case"]
    tables = [
        sweep,
        primitives_table(_primitives(results)),
        raking_table(results.group(RAKING)),
        whole_table(whole),
        whole_table(ordering, ORDER_PEERS),
    ]
    heading = f"{_environment(results)}\nMicroseconds; x is the peer's time over ours."
    closing = "\n".join(summary(results) + _errors(results, 400))
    return "\n\n".join([heading, *(aligned(table) for table in tables if len(table) > 1), closing])


def manual_page(results: Results, plot_file: str) -> str:
    def section(title: str, text: str, table: Table) -> list[str]:
        return [f"## {title}", text, _markdown(table)] if len(table) > 1 else []

    others = results.group(MORE) + results.group(PUBLISHED)
    latency = "Nanoseconds a call, with one warp (or for block calls one block) alone on the card."
    parts = [
        "# Benchmark results",
        f"`python -m benchmarks` generates this page. Measured with: {_environment(results)}.",
        HOW_TO_READ,
        "\n".join(f"- {line}" for line in summary(results) + _errors(results, 200)),
        f"![The time of each peer over ours]({plot_file})",
        *section("Core primitives", ABOUT_PRIMITIVES, primitives_table(results.group(CORE))),
        *section("More primitives", "These are outside the geometric mean.", primitives_table(others)),
        *section("Raking", ABOUT_RAKING, raking_table(results.group(RAKING))),
        *section("Latency", latency, latency_table(results.group(CORE) + results.group(MORE))),
        *section("Whole kernels", ABOUT_WHOLE, whole_table(results.group(WHOLE))),
        *section("Sorts and top-k", ABOUT_ORDER, whole_table(results.group(ORDER), ORDER_PEERS)),
        *section("Variants", "The JSON file has every variant.", variants_table(results.cases)),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"
