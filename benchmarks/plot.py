"""The results as bar charts of each peer's time over ours."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import COPY, CORE, CUB, MORE, TORCH, TRITON, WHOLE, CaseResult, Results

# A label, a side, and whether to take its fastest variant or its default.
Series = tuple[str, str, bool]

CUB_SERIES = [("CUB, default", CUB, False), ("CUB, fastest variant", CUB, True)]
WHOLE_SERIES = [("device copy", COPY, True), ("torch", TORCH, True), ("Triton, best setting", TRITON, True)]
COLOURS = ("#9db4c8", "#1f5f99", "#e08a1e")
TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32)


def _draw(axes: Axes, cases: Sequence[CaseResult], series: Sequence[Series]) -> None:
    """Bars grow from 1 on a log scale, so that a loss looks as large as an equal win."""
    height = 0.84 / len(series)
    for number, (label, side, fastest) in enumerate(series):
        found = (case.ratio(case.fastest(side) if fastest else case.default(side)) for case in cases)
        ratios = {row: ratio for row, ratio in enumerate(found) if ratio}
        places = [row + (number - (len(series) - 1) / 2) * height for row in ratios]
        lengths = [ratio - 1 for ratio in ratios.values()]
        bars = axes.barh(places, lengths, height, left=1, label=label, color=COLOURS[number])
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=2, fontsize=7)
    axes.set_xscale("log")
    left, right = axes.dataLim.intervalx if axes.patches else (1, 1)
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlim(min(left, 0.9) / 1.25, max(right, 1.6) * 1.3)
    axes.set_yticks(range(len(cases)), [case.name for case in cases], fontsize=9)
    axes.set_ylim(len(cases) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", fontsize=8, frameon=False)


def plot(results: Results, groups: Sequence[str] = (CORE, MORE, WHOLE)) -> Figure:
    """One panel for each of `groups` that has cases."""
    titles = {CORE: "Core primitives", MORE: "More primitives", WHOLE: "Whole kernels"}
    panels = [
        (group, WHOLE_SERIES if group == WHOLE else CUB_SERIES) for group in groups if results.group(group)
    ]
    heights = [0.8 + 0.13 * len(results.group(group)) * len(series) for group, series in panels]
    figure = Figure(figsize=(9, 0.5 + sum(heights)), layout="constrained")
    figure.suptitle(f"The peer's time over numba_warp's on {results.environment['card']}")
    grid = figure.add_gridspec(len(panels), 1, height_ratios=heights)
    for number, (group, series) in enumerate(panels):
        axes = figure.add_subplot(grid[number])
        axes.set_title(titles[group], loc="left", fontsize=11)
        _draw(axes, results.group(group), series)
    return figure
