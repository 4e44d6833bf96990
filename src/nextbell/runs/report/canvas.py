"""Figures in one style, made without pyplot and without touching matplotlib's settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd
from matplotlib import dates, font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers of any colour vision tell apart. Dashes help in print.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#444444")
DASHES = ("-", "-", "--", "-.", "-", "--", "-.")
INK = "#222222"
FAINT = "#b4b9bf"
ALARM = "#b3261e"
WIDTH = 5.2  # Inches. The text is still readable on a phone.
HEIGHT = 3.1
FONT = 8.5  # Points.
POINTS = 1500  # In a line; more cannot be seen.


@dataclass(frozen=True)
class Exhibit:
    """A figure or a table, as a page shows it.

    Attributes:
        title: The caption.
        body: The figure or the table.
        note: A sentence or two that go under it.
    """

    title: str
    body: Figure | pd.DataFrame
    note: str = ""


def new_figure(
    x: object = "", y: object = "", height: float = HEIGHT, rows: int = 1, columns: int = 1
) -> tuple[Figure, Axes]:
    """An empty figure in nextbell's style.

    Args:
        x: The label of the x axis.
        y: The label of the y axis.
        height: In inches.
        rows: How many plots are stacked on one x axis.
        columns: How many stand side by side. With several, each plot has its own x axis.

    Returns:
        The figure and its lowest axes, which bear the labels. `figure.axes` has all of them.
    """
    figure = Figure((WIDTH, height), dpi=150, layout="constrained")
    for axes in figure.subplots(rows, columns, sharex=columns == 1, squeeze=False).flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(FAINT)
        axes.tick_params(labelsize=FONT, length=0, labelcolor=INK)
        axes.grid(color="#e8eaed", linewidth=0.6)
        axes.set_axisbelow(True)
        for axis in (axes.xaxis, axes.yaxis):
            axis.get_offset_text().set_fontsize(FONT)
    axes.set_xlabel(plain(x or "", 70), fontsize=FONT, color=INK)
    axes.set_ylabel(plain(y or "", 50), fontsize=FONT, color=INK)
    return figure, axes


def plain(text: object, limit: int = 44) -> str:
    """Text that matplotlib draws as it stands, on one line.

    A `$` starts no formula, and a character that the font lacks is shown by its code. Text longer
    than `limit` characters loses its middle.
    """
    shown = "".join(
        c if ord(c) in _glyphs() else f"<{ord(c):04X}>" for c in " ".join(str(text).split())
    )
    if len(shown) > limit:
        shown = f"{shown[: limit // 2]}…{shown[1 - limit // 2 :]}"
    return shown.replace("$", r"\$")


def can_draw(text: object) -> bool:
    """Whether the font has every character of the text."""
    return all(ord(c) in _glyphs() or c.isspace() for c in str(text))


def line_style(i: int) -> dict[str, Any]:
    """The colour, dash and width of a figure's line number `i`, as keywords for `axes.plot`."""
    dash = DASHES[i % len(DASHES)] if i < len(DASHES) else ":"
    return {"color": COLOURS[i % len(COLOURS)], "linestyle": dash, "linewidth": 1.2}


def legend(axes: Axes, handles: Iterable[Any], names: Iterable[object], title: str = "") -> None:
    """Add a legend below the axes, where it hides nothing. The figure grows to make room."""
    labels = [plain(name, 64) for name in names]
    columns = max(1, 72 // (max(map(len, labels), default=0) + 6))
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.set_figheight(figure.get_figheight() + 0.17 * ((len(labels) - 1) // columns))
    figure.legend(
        list(handles),
        [f" {label}" for label in labels],  # matplotlib hides a label that starts with _.
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=FONT,
        title=plain(title, 70),
        title_fontsize=FONT,
        handletextpad=0.3,
        columnspacing=1.2,
    )


def along(axes: Axes, index: pd.Index) -> Any:
    """Set up the x axis for dates, numbers or text. Returns each row's position on it."""
    if isinstance(index, pd.DatetimeIndex):
        if index.nunique() > 1:
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
            return index.tz_localize(None).to_numpy()
    elif index.dtype.kind in "iuf":
        if index.dtype.kind != "f":
            axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, min_n_ticks=1))
        return index.to_numpy()
    positions, names = pd.factorize(index.to_flat_index().astype(str), use_na_sentinel=False)
    name_ticks(axes, "x", names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    return positions


def name_ticks(axes: Axes, which: str, names: Iterable[object]) -> None:
    """Name positions 0, 1, ... on the x or y axis; evenly spaced ones, if they are too many."""
    if which == "y":
        labels = [plain(name, 40) for name in names]
        step = len(labels) // 81 + 1
        axes.set_yticks(range(0, len(labels), step), labels[::step])
        axes.set_ylim(len(labels) - 0.5, -0.5)
        return
    labels = [plain(name, 24) for name in names]
    most = 17 if len(labels) <= 34 else 8
    step = len(labels) // most + 1
    crowded = len(labels[::step]) * (max(map(len, labels), default=0) + 1) > 48
    style: dict[str, Any] = {}
    if crowded:
        style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(0, len(labels), step), labels[::step], **style)


def height_for(rows: int) -> float:
    """The height in inches of a figure that names each of `rows` on its y axis."""
    row_height = 0.24 if rows <= 12 else 0.15
    return max(1.8, 0.9 + min(rows, 80) * row_height)


def thinned(table: pd.DataFrame) -> pd.DataFrame:
    """At most `POINTS` evenly spaced rows of `table`, the last among them."""
    return table.iloc[:: -(len(table) // POINTS + 1)].iloc[::-1]


def stamp(exhibits: Iterable[Exhibit], mark: str) -> None:
    """Put a warning on each figure itself, so that it stays when the figure is copied."""
    for exhibit in exhibits:
        if mark and isinstance(exhibit.body, Figure):
            exhibit.body.suptitle(plain(mark, 64), color=ALARM, fontsize=FONT, fontweight="bold")


@cache
def _glyphs() -> frozenset[int]:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return frozenset(font.get_charmap())
