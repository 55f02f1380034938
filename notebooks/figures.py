"""Draws the notebooks' figures. These functions only show what they are given, and compute no results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

if TYPE_CHECKING:
    from xarray import DataArray

LANES = 32
PALE = ("#cfe0f0", "#fbe0b8", "#cfe8cf", "#ecd3e6")
NO_GROUP = "#eeeeee"
ABOVE_THE_AXES = {"loc": "lower right", "bbox_to_anchor": (1, 0.97), "ncols": 2, "frameon": False}
STRONG = ("#1f5f99", "#b86a0a")
CONTENDER_COLOURS = {
    "numba_warp": STRONG[0],
    "Triton": STRONG[1],
    "torch": "#6e6e6e",
    "torch.compile": "#2e7d4f",
}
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
        colour = NO_GROUP if group < 0 else PALE[group]
        axes.add_patch(Rectangle((lane - 0.46, y - 0.42), 0.92, 0.84, color=colour, linewidth=0))
        axes.text(lane, y, f"{float(value):g}", ha="center", va="center", fontsize=8)


def draw_shuffles(sources: Mapping[str, np.ndarray], width: int = LANES) -> None:
    """Draws a panel for each shuffle, with an arrow from lane `source[i]` to lane `i`."""
    lanes = np.arange(LANES)
    _, panels = plt.subplots(len(sources), figsize=(10, 1.7 * len(sources)), layout="tight", squeeze=False)
    for axes, (title, source) in zip(panels.flat, sources.items(), strict=True):
        _lane_axes(axes, title, 3.6)
        _lane_row(axes, 0, "passes in", lanes, lanes // width % 2)
        _lane_row(axes, 3, "gets back", source, lanes // width % 2)
        for lane in lanes:
            arrow = {"arrowstyle": "->", "color": STRONG[lane // width % 2], "linewidth": 0.7}
            axes.annotate("", (lane, 2.65), (source[lane], 0.35), arrowprops=arrow)
    plt.show()


def draw_lanes(
    title: str, rows: Mapping[str, np.ndarray], groups: np.ndarray | None = None, heading: str = "lane"
) -> None:
    """Draws rows that have one value for each lane. The colour alternates from each group to the next."""
    _, axes = plt.subplots(figsize=(10, 0.8 + 0.3 * len(rows)), layout="tight")
    _lane_axes(axes, title, len(rows) - 0.4, heading)
    for y, (label, values) in enumerate(rows.items()):
        _lane_row(axes, y, label, values, np.zeros(LANES, int) if groups is None else groups % 2)
    plt.show()


def draw_block(title: str, values: np.ndarray, groups: np.ndarray) -> None:
    """Draws one value for each thread, with a line for each warp. Groups 0 to 3 get colours, and -1 grey."""
    warps = len(values) // LANES
    _, axes = plt.subplots(figsize=(10, 0.8 + 0.25 * warps), layout="tight")
    _lane_axes(axes, title, warps - 0.4)
    for warp in range(warps):
        threads = slice(warp * LANES, (warp + 1) * LANES)
        _lane_row(axes, warp, f"warp {warp}", values[threads], groups[threads])
    plt.show()


def draw_owners(title: str, ranks: np.ndarray) -> None:
    """Draws the rank of the thread that holds each element of a row, with 32 elements on each line."""
    lines = {f"{start} +": ranks[start : start + LANES] for start in range(0, len(ranks), LANES)}
    _, axes = plt.subplots(figsize=(10, 0.8 + 0.25 * len(lines)), layout="tight")
    _lane_axes(axes, f"{title}, with the elements of thread 0 in orange", len(lines) - 0.4, "element")
    for y, (label, line) in enumerate(lines.items()):
        _lane_row(axes, y, label, line, (line == 0).astype(int))
    plt.show()


def draw_speeds(title: str, speeds: Mapping[str, Mapping[int, Mapping[str, float]]]) -> None:
    """Draws a panel for each dtype, with a bar for each row length and library. A copy has the speed 1."""
    figure, panels = plt.subplots(len(speeds), figsize=(10, 2.6 * len(speeds)), layout="constrained")
    for axes, (dtype, by_length) in zip(panels, speeds.items(), strict=True):
        lengths = sorted(by_length)
        axes.axhline(1, color="black", linewidth=0.8, label="a copy")
        sides = [side for side in CONTENDER_COLOURS if any(side in each for each in by_length.values())]
        width = 0.88 / len(sides)
        for place, side in enumerate(sides):
            heights = [by_length[length].get(side, np.nan) for length in lengths]
            places = np.arange(len(lengths)) + width * (place - (len(sides) - 1) / 2)
            bars = axes.bar(places, heights, width, color=CONTENDER_COLOURS[side], label=side)
            axes.bar_label(bars, fmt="%.2f", fontsize=6, padding=-10, color="white")
        axes.set_xticks(range(len(lengths)), [f"{length:,}" for length in lengths])
        axes.set_title(f"{title}, {dtype}", loc="left", fontsize=11)
        axes.set(xlabel="elements in a row", ylabel="speed relative to a copy")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    plt.show()


def draw_strategies(
    maps: Mapping[str, Sequence[Sequence[str | None]]], dtypes: Sequence[str], operators: Sequence[str]
) -> None:
    """Draws a grid of dtypes and operators for each target. A cell whose strategy is None stays blank."""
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


def _plain_axes(axes: Axes, title: str, **labels: str) -> None:
    axes.set_title(title, loc="left", fontsize=11)
    axes.set(**labels)
    axes.spines[["top", "right"]].set_visible(False)


def draw_series(title: str, unit: str, series: Mapping[str, np.ndarray]) -> None:
    """Draws one or two daily series. A series with gaps is drawn as dots, and any other as a line."""
    _, axes = plt.subplots(figsize=(10, 2.6), layout="constrained")
    for (label, values), colour in zip(series.items(), STRONG[: len(series)][::-1], strict=True):
        style = "." if np.isnan(values).any() else "-"
        axes.plot(values, style, color=colour, label=label, linewidth=1, markersize=4)
    _plain_axes(axes, title, xlabel="day", ylabel=unit)
    if len(series) > 1:
        axes.legend(**ABOVE_THE_AXES)
    plt.show()


def draw_maps(maps: Mapping[str, DataArray]) -> None:
    """Draws 2-D arrays side by side, each with its own colour scale."""
    _, panels = plt.subplots(1, len(maps), figsize=(10, 2.8), layout="constrained")
    for axes, (title, values) in zip(panels, maps.items(), strict=True):
        values.plot(ax=axes, cbar_kwargs={"label": ""})
        axes.set_title(title, loc="left", fontsize=11)
    plt.show()


def draw_histogram(edges: np.ndarray, totals: np.ndarray, errors: Mapping[str, np.ndarray]) -> None:
    """Draws the rain in each bin, and below it the errors of two methods, which have a row for each run."""
    _, (top, bottom) = plt.subplots(2, figsize=(10, 5), sharex=True, layout="constrained")
    centres = (edges[:-1] + edges[1:]) / 2
    top.bar(centres, totals, 0.9 * np.diff(edges), color=STRONG[0])
    _plain_axes(top, "Rain at each temperature, summed over all places", ylabel="mm")
    for (label, runs), colour, shift in zip(errors.items(), STRONG[::-1], (-0.3, 0.3), strict=True):
        bottom.plot(np.tile(centres + shift, len(runs)), runs.ravel(), ".", color=colour, label=label)
    title = "Difference from math.fsum, with one dot for each order"
    _plain_axes(bottom, title, xlabel="temperature (°C)", ylabel="mm")
    bottom.legend(**ABOVE_THE_AXES)
    plt.show()
