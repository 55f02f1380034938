"""The report for whoever tunes the library: times, the targets, and what a sweep found."""

from collections.abc import Sequence

from . import tables, targets
from .results import (
    AXES,
    CORE,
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
    Timing,
)
from .tables import NOTHING, Table, table, time

RUNNERS_UP = 2
HOW_TO_READ = (
    "Times are in microseconds. After another library's time comes our speed-up over it: 2x means that we "
    "are twice as fast. Means are geometric."
)


def _time_and_ratio(case: CaseResult, peer: Timing | None) -> str:
    return f"{time(peer)} {tables.ratio(case, peer)}" if case.ratio(peer) else time(peer)


def _sweep_table(cases: Sequence[CaseResult]) -> Table:
    """Returns a table that compares our default launch shape with the fastest ones."""
    rows = [["Case", "Default", "Extra time", "Fastest", *["Next"] * RUNNERS_UP]]
    for case in cases:
        ours = [timing for timing in case.timings if timing.side == OURS]
        ranked = sorted(
            (timing for timing in ours if timing.median_us), key=lambda timing: timing.median_us or 0
        )
        if len(ours) > 1 and ranked:
            default, *best = (
                f"{each.variant}: {time(each)}" for each in (ours[0], *ranked[: 1 + RUNNERS_UP])
            )
            share = case.ratio(ranked[0])
            best += [NOTHING] * (1 + RUNNERS_UP - len(best))
            rows.append([case.name, default, f"{1 / share - 1:+.1%}" if share else NOTHING, *best])
    return rows


def terminal_report(results: Results) -> str:
    primitive, kernel = tables.primitive_columns(_time_and_ratio), tables.kernel_columns(_time_and_ratio)
    columns = {CORE: primitive, MORE: primitive, RAKING: primitive, ORDER: kernel, WHOLE: kernel}
    columns |= {FUNCTIONS: kernel, GRID: tables.grid_columns(_time_and_ratio)}
    columns |= dict.fromkeys((ROWWISE, MODELS, HOST, AXES), tables.call_columns(_time_and_ratio))
    columns |= {KEYS: tables.keyed_columns(_time_and_ratio)}
    found = [
        *(
            table(results.group(group), {**each, "Targets": targets.verdict})
            for group, each in columns.items()
        ),
        tables.bits_table(results.cases),
        _sweep_table(results.cases),
    ]
    heading = f"{tables.environment(results)}\n{HOW_TO_READ}"
    closing = "\n".join(targets.summary(results) + tables.errors(results, 400))
    return "\n\n".join([heading, *(tables.aligned(rows) for rows in found if len(rows) > 1), closing])
