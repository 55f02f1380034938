"""Plots our speed-up over each peer as a dot."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import (
    ADD,
    COMPILED,
    COPY,
    CORE,
    CUB,
    FUNCTIONS,
    GRID,
    JAX,
    MODELS,
    MORE,
    ORDER,
    RAKING,
    ROWWISE,
    TORCH,
    TRITON,
    WHOLE,
    CaseResult,
    Results,
)

TITLES = {
    ROWWISE: "NumPy with rowwise: a dot for each length",
    MODELS: "Layers with rowwise: a dot for each length",
    WHOLE: "Hand-written row kernels: a dot for each length",
    GRID: "Whole arrays",
    ORDER: "Sorts and top-k: a dot for each length or kind of row",
    FUNCTIONS: "NumPy's functions: a dot for each length",
    CORE: "Core primitives",
    MORE: "More primitives",
    RAKING: "Raking",
}
CUB_DEFAULT = "CUB's default"
STYLES = {
    COPY: ("#888888", "|"),
    ADD: ("#444444", "x"),
    TORCH: ("#c8442f", "o"),
    COMPILED: ("#7a3fa0", "v"),
    JAX: ("#2f9e6a", "P"),
    TRITON: ("#e0a01e", "^"),
    CUB: ("#1f5f99", "s"),
    CUB_DEFAULT: ("#9db4c8", "D"),
}
LABELS = {ADD: "element-wise add", TORCH: "eager torch", TRITON: "Triton's fastest", CUB: "CUB's fastest"}
GROUPS = ROWWISE, MODELS, WHOLE, GRID, ORDER, FUNCTIONS, CORE
TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
INCHES_A_ROW = 0.21


def _ratio(case: CaseResult, peer: str) -> float | None:
    if peer == CUB_DEFAULT:
        return case.ratio(case.default(CUB)) if case.group in (CORE, MORE, RAKING) else None
    return case.ratio(case.fastest(peer))


def _families(cases: Sequence[CaseResult]) -> list[str]:
    return list(dict.fromkeys(case.family for case in cases))


def _draw(axes: Axes, cases: Sequence[CaseResult]) -> None:
    """The scale is logarithmic, so that a loss looks as large as an equal win."""
    families = _families(cases)
    for peer, (colour, marker) in reversed(STYLES.items()):
        dots = [(ratio, families.index(case.family)) for case in cases if (ratio := _ratio(case, peer))]
        if dots:
            ratios, rows = zip(*dots, strict=True)
            axes.plot(ratios, rows, marker, color=colour, markersize=5, alpha=0.85, label=peer)
    axes.set_xscale("log")
    left, right = axes.dataLim.intervalx if axes.lines else (1, 1)
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlim(min(left, 0.9) / 1.1, max(right, 2) * 1.1)
    axes.set_yticks(range(len(families)), families)
    axes.set_ylim(len(families) - 0.4, -0.6)
    axes.tick_params(labelsize=8.5)
    axes.grid(color="#eeeeee")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)


def plot(results: Results, groups: Sequence[str] = GROUPS) -> Figure:
    """Draws one panel for each of `groups` that has cases, in up to two columns."""
    panels = [(group, cases) for group in groups if (cases := results.group(group))]
    sizes = [2 + len(_families(cases)) for _, cases in panels]
    half = min(range(1, len(panels) + 1), key=lambda at: abs(sum(sizes[:at]) - sum(sizes[at:])), default=0)
    columns = [column for column in (panels[:half], panels[half:]) if column]
    heights = [[0.6 + INCHES_A_ROW * len(_families(cases)) for _, cases in column] for column in columns]
    figure = Figure(
        figsize=(1.5 + 5.5 * len(columns), 0.8 + max(map(sum, heights), default=0)), layout="constrained"
    )
    figure.suptitle(
        f"Speed-up of numba_warp on an {results.environment['card']}: 2x means twice as fast",
        fontsize=11,
    )
    sides = figure.add_gridspec(1, max(len(columns), 1))
    for number, column in enumerate(columns):
        places = sides[number].subgridspec(len(column), 1, height_ratios=heights[number])
        for row, (group, cases) in enumerate(column):
            axes = figure.add_subplot(places[row])
            axes.set_title(TITLES[group], loc="left", fontsize=10)
            _draw(axes, cases)
    drawn = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    peers = [peer for peer in STYLES if peer in drawn]
    labels = [LABELS.get(peer, peer) for peer in peers]
    figure.legend(
        [drawn[peer] for peer in peers],
        labels,
        loc="outside lower center",
        ncols=len(STYLES),
        frameon=False,
        fontsize=9,
    )
    return figure
