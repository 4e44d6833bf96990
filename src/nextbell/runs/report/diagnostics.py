"""Drawing a `Diagnostic` of any kind."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nextbell.core.diagnostic import Diagnostic
from nextbell.data.readers.names import plain
from nextbell.runs.report import canvas
from nextbell.runs.report.canvas import COLOURS, FONT, Exhibit, new_figure

Families = Sequence[Sequence[str]]
MAX_SERIES = 14  # Each has its own colour and dash.
MARKERS = (("o", 4), ("_", 10), ("^", 4), ("x", 5))


def draw(diagnostic: Diagnostic, families: Families = ()) -> Exhibit:
    """A diagnostic as a figure; or as its table, where that is its kind or it holds no number.

    Bars are a table too if the figures' font lacks most of their names, as it does Chinese ones.

    Args:
        diagnostic: What to draw.
        families: Series that recur on a page, such as its strategies. Each keeps its own colour.
    """
    values = diagnostic.table.apply(pd.to_numeric, errors="coerce").astype(float)
    values = values.where(np.isfinite(values))
    if diagnostic.kind == "table" or not values.notna().any(axis=None):
        return Exhibit(diagnostic.title, diagnostic.table, diagnostic.note)
    if diagnostic.kind == "bars" and values.index.map(canvas.can_draw).to_numpy().mean() < 0.5:
        return Exhibit(diagnostic.title, diagnostic.table, diagnostic.note)
    note = diagnostic.note
    if diagnostic.kind != "heatmap" and values.shape[1] > MAX_SERIES:
        note = f"{note} The first {MAX_SERIES} of {values.shape[1]:,} series.".strip()
        values = values.iloc[:, :MAX_SERIES]
    coloured = {"families": families} if diagnostic.kind in ("lines", "bars") else {}
    figure = KINDS[diagnostic.kind](values, diagnostic.unit, **coloured)
    if diagnostic.at_least:
        axes = figure.axes[0]
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, diagnostic.at_least[0]), max(high, diagnostic.at_least[1]))
        if diagnostic.kind == "bubbles":
            axes.set_xlim(axes.get_ylim())
    return Exhibit(diagnostic.title, figure, note)


def lines(table: pd.DataFrame, unit: str, joined: bool = True, families: Families = ()) -> Figure:
    """A figure with a line for each column of `table`, over its index.

    Args:
        table: The numbers. A column named `model` is drawn thicker, and on top.
        unit: The label of the y axis.
        joined: If false, the values are markers and not lines.
        families: As for `draw`.
    """
    table = canvas.thinned(table)
    figure, axes = new_figure(_x_label(table), unit)
    x = canvas.along(axes, table.index)
    for i, (name, column) in zip(_places(table, families), table.items(), strict=True):
        style = canvas.line_style(i)
        if name == "model":
            style |= {"linewidth": 1.8, "zorder": 3}
        if not joined:
            marker, size = MARKERS[i % len(MARKERS)]
            style |= {"linestyle": "", "marker": marker, "ms": size, "mew": 1.5, "alpha": 0.8}
        elif column.count() <= 12:
            style |= {"marker": "o", "markersize": 3}
        axes.plot(x, column.to_numpy(), **style)
    if list(table.columns) != [unit]:
        canvas.legend(axes, axes.lines, table.columns)
    return figure


def curve(table: pd.DataFrame, unit: str, heading: str = "") -> Figure:
    """A figure of curves on the unit square, such as ROC curves.

    Args:
        table: A column for each model, and a last one for chance, which is dotted. Only as many
            models as there are colours are named; the rest are grey.
        unit: The label of the y axis.
        heading: The legend's title.
    """
    figure, axes = new_figure(table.index.name, unit)
    *models, chance = table.to_numpy().T
    for i, values in enumerate(models):
        faint = {"color": canvas.FAINT, "lw": 0.6, "zorder": 1}
        axes.plot(table.index, values, **(canvas.line_style(i) if i < len(COLOURS) else faint))
    if len(models) > 1:
        named = min(len(COLOURS), len(models))
        canvas.legend(axes, axes.lines[:named], table.columns[:named], heading)
    axes.plot(table.index, chance, ":", color=canvas.INK, linewidth=0.9)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    return figure


def _x_label(table: pd.DataFrame) -> object:
    """The name of the index. Dates need none."""
    return "" if isinstance(table.index, pd.DatetimeIndex) else table.index.name


def _places(table: pd.DataFrame, families: Families) -> list[int]:
    """Each column's place in the family that has them all, and without one in the table."""
    names = [plain(str(name).removeprefix("against ")) for name in table.columns]
    for family in ([plain(name) for name in family] for family in families):
        if set(names) <= set(family):
            return [family.index(name) for name in names]
    return list(range(len(names)))


def _band(table: pd.DataFrame, unit: str) -> Figure:
    """Up to three lines, over the shaded interval from the column `lower` to `upper`."""
    table = canvas.thinned(table)
    figure, axes = new_figure(_x_label(table), unit)
    x = canvas.along(axes, table.index)
    shape: dict[str, Any] = {
        "lw": 0.6 if len(table) > 240 else 1.1,
        "marker": "." if len(table) <= 12 else "",
    }
    styles = [(canvas.INK, "-", 2), (COLOURS[0], "-", 3), (COLOURS[1], "--", 1.5)]
    drawn: dict[object, object] = {}
    columns = table.drop(columns=["lower", "upper"], errors="ignore").items()
    for (name, column), (colour, dash, height) in zip(columns, styles, strict=False):
        drawn[name] = axes.plot(x, column.to_numpy(), dash, color=colour, zorder=height, **shape)[0]
    if "lower" in table and table["lower"].notna().any():
        drawn["interval"] = axes.fill_between(
            x, table["lower"], table["upper"], color=COLOURS[4], alpha=0.3, linewidth=0
        )
    canvas.legend(axes, drawn.values(), drawn)
    return figure


def _bubbles(table: pd.DataFrame, unit: str) -> Figure:
    """The first column against the index, beside the diagonal. The second gives the areas."""
    figure, axes = new_figure(table.index.name, unit)
    values, sizes = table.to_numpy().T
    area = sizes * min(22, 400 / sizes.max())
    axes.scatter(table.index, values, area, COLOURS[0], alpha=0.7, linewidths=0)
    middle = float(np.mean(values))
    axes.axline((middle, middle), slope=1, linestyle=":", color=canvas.INK, linewidth=0.9)
    return figure


def _points(table: pd.DataFrame, unit: str) -> Figure:
    """Markers, over a logarithmic axis if the index spans more than a factor of 20."""
    figure = lines(table, unit, joined=False)
    x = table.index
    if x.dtype.kind == "f" and 0 < 20 * x.min() < x.max():
        figure.axes[0].set_xscale("log")
    return figure


def _stacked(table: pd.DataFrame, unit: str) -> Figure:
    """A small plot for each column, one above the other."""
    table = canvas.thinned(table)
    rows = table.shape[1]
    height = max(canvas.HEIGHT, 0.8 + 0.55 * rows)
    figure, last = new_figure(_x_label(table), height=height, rows=rows)
    x = canvas.along(last, table.index)
    for axes, (name, column) in zip(figure.axes, table.items(), strict=True):
        axes.plot(x, column.to_numpy(), color=COLOURS[0], linewidth=0.9)
        axes.set_ylabel(canvas.plain(name, 16), fontsize=FONT, rotation=0, ha="right", va="center")
        axes.locator_params(axis="y", nbins=2 if rows > 2 else 4)
    figure.align_ylabels()
    if unit:
        figure.supylabel(canvas.plain(unit), fontsize=FONT)
    return figure


def _bars(table: pd.DataFrame, unit: str, families: Families = ()) -> Figure:
    figure, axes = new_figure(unit, table.index.name, canvas.height_for(len(table)))
    thickness = 0.8 / table.shape[1]
    places = _places(table, families)
    groups = [
        axes.barh(
            np.arange(len(table)) - 0.4 + (i + 0.5) * thickness,
            column.fillna(0).to_numpy(),
            thickness,
            color=COLOURS[places[i] % len(COLOURS)],
        )
        for i, (_, column) in enumerate(table.items())
    ]
    canvas.name_ticks(axes, "y", table.index)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(False, axis="y")
    if table.shape[1] > 1 or not unit:
        canvas.legend(axes, groups, table.columns)
    return figure


def _boxes(table: pd.DataFrame, unit: str) -> Figure:
    figure, axes = new_figure(unit, table.index.name, canvas.height_for(len(table)))
    y = np.arange(len(table))
    axes.hlines(y, table["min"], table["max"], color=COLOURS[0], linewidth=0.7)
    axes.hlines(y, table["q1"], table["q3"], color=COLOURS[4], linewidth=7)
    axes.plot(table["median"].to_numpy(), y, "|", color=canvas.INK, markersize=7)
    canvas.name_ticks(axes, "y", table.index)
    axes.grid(False, axis="y")
    return figure


def _heatmap(table: pd.DataFrame, unit: str) -> Figure:
    height = max(canvas.HEIGHT, canvas.height_for(len(table)))
    figure, axes = new_figure(table.columns.name, table.index.name, height)
    cells = table.to_numpy()
    top = float(np.nanmax(np.abs(cells))) or 1.0
    scale: dict[str, Any] = {"cmap": "Blues", "vmin": 0, "vmax": top}
    if np.nanmin(cells) < 0:
        scale = {"cmap": "RdBu_r", "vmin": -top, "vmax": top}
    image = axes.imshow(cells, aspect="auto", interpolation="none", **scale)
    canvas.name_ticks(axes, "x", table.columns)
    canvas.name_ticks(axes, "y", table.index)
    axes.grid(False)
    if cells.size <= 49 and cells.shape[1] <= 7:
        decimals = max(0, 1 - int(np.floor(np.log10(0.999 * top))))  # Two digits for the largest.
        is_count = (cells == cells.round()).all()
        spec = "z,.0f" if is_count else f"z,.{decimals}f"
        if decimals > 5:
            spec = ".1e"
        for row, column in np.argwhere(np.isfinite(cells)):
            value = cells[row, column]
            text = format(value, spec)
            colour = "white" if abs(value) > 0.6 * top else canvas.INK
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=FONT)
    bar = figure.colorbar(image, aspect=8 * height)
    bar.set_label(canvas.plain(unit), fontsize=FONT)
    bar.ax.tick_params(labelsize=FONT, length=0)
    bar.ax.spines[:].set_visible(False)
    return figure


KINDS: dict[str, Callable[..., Figure]] = {
    "lines": lines,
    "band": _band,
    "curve": curve,
    "points": _points,
    "bubbles": _bubbles,
    "panels": _stacked,
    "bars": _bars,
    "boxes": _boxes,
    "heatmap": _heatmap,
}
