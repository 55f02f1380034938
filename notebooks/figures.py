"""The notebooks' drawings. They show what they are given and compute nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

LANES = 32
PALE = ("#cfe0f0", "#fbe0b8")
STRONG = ("#1f5f99", "#b86a0a")
CONTENDER_COLOURS = {"numba_warp": STRONG[0], "Triton": STRONG[1], "torch": "#6e6e6e"}
STRATEGY_COLOURS = {
    "shuffle tree": "#d9d9d9",
    "vote": "#f0e442",
    "redux": "#0072b2",
    "redux on keys": "#56b4e9",
    "redux by words": "#009e73",
    "redux by limbs": "#cc79a7",
    "redux on key, then index": "#e69f00",
    "float redux": "#a33c00",
}


def _lane_axes(axes: Axes, title: str, height: float, heading: str = "lane") -> None:
    axes.set(xlim=(-4, LANES), ylim=(height, -1.4))
    axes.set_title(title, loc="left", fontsize=11)
    axes.axis("off")
    for lane, text in [(-2, heading), *enumerate(map(str, range(LANES)))]:
        axes.text(lane, -0.9, text, ha="center", va="center", fontsize=7, color="grey")


def _lane_row(axes: Axes, y: float, label: str, values: np.ndarray, groups: np.ndarray) -> None:
    axes.text(-0.8, y, label, ha="right", va="center", fontsize=9)
    for lane, (value, group) in enumerate(zip(values, groups, strict=True)):
        axes.add_patch(Rectangle((lane - 0.46, y - 0.42), 0.92, 0.84, color=PALE[group % 2], linewidth=0))
        axes.text(lane, y, f"{value:g}", ha="center", va="center", fontsize=8)


def draw_shuffles(sources: Mapping[str, np.ndarray], width: int = LANES) -> None:
    """A panel for each shuffle, with an arrow from lane `source[i]` to lane `i`."""
    lanes = np.arange(LANES)
    _, panels = plt.subplots(len(sources), figsize=(10, 1.7 * len(sources)), layout="tight", squeeze=False)
    for axes, (title, source) in zip(panels.flat, sources.items(), strict=True):
        _lane_axes(axes, title, 3.6)
        _lane_row(axes, 0, "brings", lanes, lanes // width)
        _lane_row(axes, 3, "gets", source, lanes // width)
        for lane in lanes:
            arrow = {"arrowstyle": "->", "color": STRONG[lane // width % 2], "linewidth": 0.7}
            axes.annotate("", (lane, 2.65), (source[lane], 0.35), arrowprops=arrow)
    plt.show()


def draw_lanes(
    title: str, rows: Mapping[str, np.ndarray], groups: np.ndarray | None = None, heading: str = "lane"
) -> None:
    """Rows of one value a lane. The colour changes where `groups` goes up by one."""
    _, axes = plt.subplots(figsize=(10, 0.8 + 0.3 * len(rows)), layout="tight")
    _lane_axes(axes, title, len(rows) - 0.4, heading)
    for y, (label, values) in enumerate(rows.items()):
        _lane_row(axes, y, label, values, np.zeros(LANES, int) if groups is None else groups)
    plt.show()


def draw_owners(title: str, ranks: np.ndarray) -> None:
    """A row's elements, 32 to a line, each with the rank of its thread. Thread 0's are coloured."""
    lines = {f"{start} +": ranks[start : start + LANES] for start in range(0, len(ranks), LANES)}
    _, axes = plt.subplots(figsize=(10, 0.8 + 0.25 * len(lines)), layout="tight")
    _lane_axes(axes, f"{title}, with thread 0's in orange", len(lines) - 0.4, "element")
    for y, (label, line) in enumerate(lines.items()):
        _lane_row(axes, y, label, line, (line == 0).astype(int))
    plt.show()


def draw_speeds(title: str, speeds: Mapping[str, Mapping[int, Mapping[str, float]]]) -> None:
    """A panel for each dtype, with a bar for each row length and contender. A copy has the speed 1."""
    figure, panels = plt.subplots(len(speeds), figsize=(10, 2.6 * len(speeds)), layout="constrained")
    for axes, (dtype, by_length) in zip(panels, speeds.items(), strict=True):
        lengths = sorted(by_length)
        axes.axhline(1, color="black", linewidth=0.8, label="a copy")
        for place, (side, colour) in enumerate(CONTENDER_COLOURS.items()):
            heights = [by_length[length][side] for length in lengths]
            places = np.arange(len(lengths)) + 0.28 * (place - 1)
            bars = axes.bar(places, heights, 0.28, color=colour, label=side)
            axes.bar_label(bars, fmt="%.2f", fontsize=7, padding=-10, color="white")
        axes.set_xticks(range(len(lengths)), [f"{length:,}" for length in lengths])
        axes.set_title(f"{title}, {dtype}", loc="left", fontsize=11)
        axes.set(xlabel="elements in a row", ylabel="speed over a copy's")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    plt.show()


def draw_strategies(
    maps: Mapping[str, Sequence[Sequence[str | None]]], dtypes: Sequence[str], operators: Sequence[str]
) -> None:
    """For each target, a row for each dtype and a column for each operator. None leaves a blank."""
    figure, panels = plt.subplots(1, len(maps), figsize=(10, 4.4), sharey=True, layout="constrained")
    for axes, (target, rows) in zip(panels, maps.items(), strict=True):
        for (y, x), strategy in np.ndenumerate(np.array(rows, object)):
            if strategy:
                axes.add_patch(Rectangle((x - 0.46, y - 0.46), 0.92, 0.92, color=STRATEGY_COLOURS[strategy]))
        axes.set(title=target, xlim=(-0.6, len(operators) - 0.4), ylim=(len(dtypes) - 0.4, -0.6))
        axes.set_xticks(range(len(operators)), operators, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(dtypes)), dtypes)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    key = [Patch(color=colour, label=strategy) for strategy, colour in STRATEGY_COLOURS.items()]
    figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False)
    plt.show()
