"""The paper's table as LaTeX, Markdown and CSV."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.paper_table import (
    BETTER,
    FEWER_SEEDS,
    SKILL,
    WORSE,
    Block,
    PaperTable,
    TableOptions,
    paper_tables,
)
from nextbell.runs.report import board_warnings, latex, text
from nextbell.runs.report.board_warnings import Lost

ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}
TEX_MARKS = str.maketrans(
    {SKILL: "*", WORSE: r"\dagger ", BETTER: r"\ddagger ", FEWER_SEEDS: r"\S "}
)
# What fits a page of LaTeX's article class. Widths are in digits.
LINE_WIDTH = 80
NAME_WIDTH = 22
RANK_WIDTH = 6
LINES = 54
HEADER_EMS = 21  # The width that the markets' names share.
RANK = "Mean rank"


@dataclass(frozen=True)
class _Cell:
    mean: str
    spread: str = ""
    best: bool = False
    marks: str = ""


class _Row(NamedTuple):
    block: Block
    name: str
    cells: list[_Cell]
    mean_rank: str


def as_latex(standings: Sequence[Standing], options: TableOptions, lost: Lost = ()) -> str:
    """Tables to `\\input` into a paper with booktabs. One too large for a page is continued."""
    lines = [r"% Needs \usepackage{booktabs}."]
    floats = 0
    for table in paper_tables(standings, options):
        rows = list(_rows(table, options))
        warnings = board_warnings.of_board(table.standings, lost)
        caption = _caption(table, options)
        continued = f"{caption.partition('. ')[0]}, continued."
        above = sum(map(len, [*warnings, caption]))
        for columns in _fitting_columns(table, rows):
            for part in _fitting_rows(rows, len(table.blocks[0].means), above):
                floats += 1
                label = options.label if floats == 1 else f"{options.label}-{floats}"
                lines += latex.table(_tabular(table, part, columns), caption, warnings, label)
                caption = continued
    return "\n".join(lines) + "\n"


def as_markdown(standings: Sequence[Standing], options: TableOptions, lost: Lost = ()) -> str:
    """The same tables in GitHub's Markdown, each under its warnings and caption."""
    parts = []
    for table in paper_tables(standings, options):
        warnings = board_warnings.of_board(table.standings, lost)
        parts += [f"**{_markdown(warning)}**" for warning in warnings]
        header = _column_names(table)
        if len(table.columns) > 1:
            header.append(RANK)
        lines = [[*map(_markdown, ["metric", table.heading, *header])]]
        lines.append([":--", ":--", *["--:"] * len(header)])
        for block, name, cells, rank in _rows(table, options):
            title = block.title + ARROWS[block.better] if name == block.means.index[0] else ""
            written = [*map(_markdown_cell, cells), rank][: len(header)]
            lines.append([_markdown(title), _markdown(name), *written])
        parts.append(_markdown(_caption(table, options)))
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join(parts) + "\n"


def as_csv(standings: Sequence[Standing], options: TableOptions, lost: Lost = ()) -> str:
    """The same tables as unrounded numbers. Each column is followed by its spread and its marks."""
    frames = []
    for table in paper_tables(standings, options):
        for block in table.blocks:
            columns: dict[str, object] = {
                "lookahead": "+".join(table.standings[0].group.first.lookahead),
                "warnings": " ".join(board_warnings.of_board(table.standings, lost)),
                "target": table.target,
                "metric": block.title,
                "model": block.means.index,
                "mean_rank": block.mean_rank,
            }
            for i, name in enumerate(", ".join(column) for column in table.columns):
                columns[name] = block.means[i]
                columns[f"{name}: std"] = block.spreads[i]
                columns[f"{name}: best"] = block.best[i]
                columns[f"{name}: marks"] = block.marks[i]
            frames.append(pd.DataFrame(columns))
    if not frames:
        return text.csv(pd.DataFrame(columns=["model"]))
    return text.csv(pd.concat(frames))


def _caption(table: PaperTable, options: TableOptions) -> str:
    """What the numbers are and how to read the marks. It draws no conclusion."""
    horizons = _horizons(table)
    ahead = f", {min(horizons)} ahead" if len(horizons) == 1 else ", by horizon"
    sentences = [options.caption or f"Out-of-sample results for {table.target}{ahead}."]
    seeds = pd.concat([standing.table["seeds"] for standing in table.standings])
    if seeds.max() > 1:
        count = seeds.max() if seeds.min() == seeds.max() else f"{seeds.min()} to {seeds.max()}"
        sentences.append(f"Mean ± standard deviation over {count} seeds.")
    sentences.append("The best of each column is in bold, and naive baselines follow the models.")
    if seeds.min() < seeds.max():
        sentences.append(
            f"{FEWER_SEEDS} marks fewer than {seeds.max()} seeds, with which a random method is "
            "not ranked."
        )
    loss = table.standings[0].loss.replace("_", " ")
    if len(table.blocks[0].means) - table.baselines > 1:
        sentences.append(
            f"{WORSE} marks a higher and {BETTER} a lower {loss} than that of {table.reference} "
            "(two-sided test at 5% over dates and seeds, with Holm's correction within the column)."
        )
        arms = [arm for standing in table.standings for arm in standing.group.arms.values()]
        if any(arm.lone_seed for arm in arms):
            sentences.append(
                "With one seed of a random method a difference cannot be told from luck, so it "
                "has neither mark."
            )
    if not table.standings[0].group.first.lookahead:
        sentences.append(
            f"{SKILL} marks a lower {loss} than every baseline's (at 5%, corrected for all "
            "configurations and columns)."
        )
    return " ".join(sentences)


def _rows(table: PaperTable, options: TableOptions) -> Iterator[_Row]:
    for block in table.blocks:
        formats = _number_formats(block.means, options.decimals)
        for name, rank in block.mean_rank.items():
            cells = [
                _Cell(
                    _number(block.means.at[name, i], spec) or text.UNDEFINED,
                    _number(block.spreads.at[name, i], spec),
                    block.best.at[name, i],
                    block.marks.at[name, i],
                )
                for i, spec in enumerate(formats)
            ]
            yield _Row(block, str(name), cells, _number(rank, ".1f") or text.UNDEFINED)


def _number_formats(means: pd.DataFrame, decimals: int | None) -> list[str]:
    """For each column. The largest value has three digits, as has each column on another scale.

    A column gets more where its rows would otherwise look alike.
    """
    if decimals is not None:
        return [f".{decimals}f"] * means.shape[1]
    largest = means.abs().replace(math.inf, math.nan).max()
    scales = largest.where(largest < largest.max() / 10, largest.max())
    formats = []
    for i, scale in scales.items():
        needed = 2 - math.floor(math.log10(scale)) if scale > 0 else 3
        if -4 < needed < 7:
            formats.append(text.telling(means[i], max(needed, 0), "f"))
        else:
            formats.append(text.telling(means[i], 2, "e"))
    return formats


def _number(value: float, spec: str) -> str:
    return "" if math.isnan(value) else format(value, f"z{spec}")


def _horizons(table: PaperTable) -> set[str]:
    return {horizon for _, horizon in table.columns}


def _column_names(table: PaperTable) -> list[str]:
    if len(_horizons(table)) == 1:
        return [market for market, _ in table.columns]
    return [f"{market}, {horizon}" for market, horizon in table.columns]


def _markdown(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(words.split()))


def _markdown_cell(cell: _Cell) -> str:
    written = f"**{cell.mean}**" if cell.best else cell.mean
    if cell.spread:
        written += f" ± {cell.spread}"
    if cell.marks:
        written += f" {_markdown(cell.marks)}"
    return written


def _fitting_columns(table: PaperTable, rows: list[_Row]) -> list[range]:
    """The columns in parts of about equal size, each narrow enough and of whole markets."""
    name_width = min(max(len(row.name) for row in rows), NAME_WIDTH)
    cell_width = max(5, *(len(cell.mean) for row in rows for cell in row.cells)) + 2
    fitting = (LINE_WIDTH - name_width - RANK_WIDTH) // cell_width
    count = len(table.columns)
    horizons = len(_horizons(table))
    step = horizons if horizons <= fitting < count else 1
    parts = math.ceil(count / max(fitting - fitting % step, 1))
    size = step * math.ceil(count / parts / step)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _fitting_rows(rows: list[_Row], block_rows: int, above: int) -> list[list[_Row]]:
    """The rows in parts that fit a page under `above` characters; whole blocks where they fit."""
    block_lines = 2 + sum(1 + _has_spread(row.cells) for row in rows[:block_rows])
    room = max(LINES - above // 55, 10)
    size = block_rows * (room // block_lines) or room // 2
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _has_spread(cells: list[_Cell]) -> bool:
    return any(cell.spread for cell in cells)


def _tabular(table: PaperTable, rows: list[_Row], columns: range) -> list[str]:
    ranked = len(table.columns) > 1 and columns.stop == len(table.columns)
    width = 1 + len(columns) + ranked
    wraps = max(len(table.heading), *(len(row.name) for row in rows)) > NAME_WIDTH
    first = r"p{0.26\linewidth}" if wraps else "l"
    lines = [rf"\begin{{tabular}}{{@{{}}{first}{'c' * (width - 1)}@{{}}}}", r"\toprule"]
    lines += _header(table, columns, ranked, wraps)
    for _, members in groupby(rows, key=lambda row: id(row.block)):
        block_rows = list(members)
        block = block_rows[0].block
        title = latex.escape(block.title + ARROWS[block.better])
        lines += [r"\midrule", rf"\multicolumn{{{width}}}{{@{{}}l}}{{\emph{{{title}}}}} \\"]
        for _, name, cells, rank in block_rows:
            if name == block.means.index[-table.baselines]:
                lines.append(r"\addlinespace")
            shown = [cells[i] for i in columns]
            ends = [latex.escape(rank)] if ranked else []
            lines.append(latex.row([latex.name(name, wraps), *map(_latex_mean, shown), *ends]))
            if _has_spread(shown):
                spreads = [cell.spread and rf"{{\tiny$\pm${cell.spread}}}" for cell in shown]
                lines[-1] += "[-3pt]"
                lines.append(latex.row(["", *spreads, *[""] * ranked]))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _header(table: PaperTable, columns: range, ranked: bool, wraps: bool) -> list[str]:
    markets = []
    rules = []
    start = 2  # LaTeX counts columns from 1, and the first holds the names.
    for market, group in groupby(table.columns[i][0] for i in columns):
        span = len(list(group))
        name = latex.escape(market)
        ems = span * HEADER_EMS / len(columns)
        if len(market) > 2 * ems:
            name = rf"\parbox[b]{{{ems:.1f}em}}{{\centering {latex.breakable(market)}}}"
        markets.append(rf"\multicolumn{{{span}}}{{c}}{{{name}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        start += span
    heading = latex.name(table.heading[:1].upper() + table.heading[1:], wraps)
    if len(_horizons(table)) == 1:
        return [latex.row([heading, *markets, *[r"\shortstack{Mean\\rank}"] * ranked])]
    horizons = [latex.escape(table.columns[i][1]) for i in columns]
    return [
        latex.row(["", *markets, *["Mean"] * ranked]),
        "".join(rules),
        latex.row([heading, *horizons, *["rank"] * ranked]),
    ]


def _latex_mean(cell: _Cell) -> str:
    mean = latex.number(cell.mean)
    if cell.best:
        mean = rf"\textbf{{{mean}}}"
    if cell.marks:  # They take no width, so that the digits of a column line up.
        mean += rf"\rlap{{$^{{{cell.marks.translate(TEX_MARKS)}}}$}}"
    return mean
