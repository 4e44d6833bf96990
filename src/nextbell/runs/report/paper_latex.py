"""The paper's table as LaTeX, laid out to fit a page of one column or of two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from nextbell.runs.comparison.names import Name
from nextbell.runs.comparison.paper_table import (
    BETTER,
    FEWER_SEEDS,
    SKILL,
    WORSE,
    PaperTable,
    TableOptions,
)
from nextbell.runs.report import board_warnings, boards, latex, paper_formats
from nextbell.runs.report.board_warnings import Lost
from nextbell.runs.report.latex import COLUMN, GAP, PAGE, width
from nextbell.runs.report.paper_formats import Cell, Row

TEX_MARKS = str.maketrans(
    {SKILL: "*", WORSE: r"\dagger ", BETTER: r"\ddagger ", FEWER_SEEDS: r"\S "}
)
HEADINGS = {"model": Name("Model"), "arm": Name("Method")}  # For keys without a display name.
# Widths are in ems of the table's font.
NAME = 11  # The least room that long names get. They wrap in it.
WORD = 9  # The most that a heading's longest word widens its column to.
MARK = 0.42
BOLD = 1.15  # Bold type over plain.
SMALL = 0.95  # The type of a cell's aside over that of its number.
LINES = 41  # On a page, with the caption and the notes.
LINE = 70  # The characters in one of their lines.


@dataclass(frozen=True)
class _Layout:
    """How one float is set.

    Attributes:
        columns: The positions of its cells in each row.
        widths: The width of each of those columns.
        names: The width that the rows' names need.
        stacked: Whether a cell's aside stands under its number, and not beside it.
    """

    columns: list[int]
    widths: list[float]
    names: float
    stacked: bool

    @property
    def room(self) -> float:
        """What the columns leave of a page's width, for the names."""
        return PAGE - sum(self.widths) - GAP * len(self.widths)

    @property
    def total(self) -> float:
        """Its width, if no name wraps."""
        return PAGE - self.room + self.names


def as_latex(tables: Sequence[PaperTable], options: TableOptions, lost: Lost = ()) -> str:
    """Tables to `\\input` into a paper with booktabs. One too large for a page is continued.

    The warnings and the tuned values are comments. A warning that voids a row is its note too.
    """
    lines = [latex.NEEDS]
    floats = 0
    for table in tables:
        lines += latex.comments(board_warnings.of_board(table.standings, lost))
        lines += latex.comments(boards.tuning_in_words(table.standings), opening="")
        rows = paper_formats.rows_of(table, options)
        caption = paper_formats.caption(table, options)
        legend = paper_formats.legend(table)
        first_label = options.label or (f"tab:by_{table.by}" if table.by else "tab:results")
        words = sum(map(len, [caption, *legend, *(note.words for note in table.notes)]))
        for layout in _layouts(table, rows):
            for part in _fitting_rows(rows, layout, LINES - words // LINE):
                floats += 1
                label = first_label if floats == 1 else f"{first_label}-{floats}"
                tabular = _tabular(table, part, _without_empty_columns(layout, part))
                is_wide = layout.total > COLUMN or len(part) > LINES // 3
                lines += latex.table(tabular, caption, _notes(table, part), is_wide, label)
                caption = paper_formats.subject(table, options).plus(" Continued.")
    return "\n".join(lines) + "\n"


def _notes(table: PaperTable, rows: list[Row]) -> list[str]:
    """What stands under one float: the notes on its rows, and the legend of its metrics."""
    names = {row.name for row in rows}
    lettered = [
        f"{latex.raised(note.letter)}~{latex.breakable(note.words)}"
        for note in table.notes
        if names.intersection(note.rows)
    ]
    legend = paper_formats.legend(table, {row.block.key for row in rows})
    return [*lettered, *map(latex.escape, legend)]


def _without_empty_columns(layout: _Layout, rows: list[Row]) -> _Layout:
    """The overall test stands beside one metric, so a float of the others has no column for it."""
    widths = {
        column: room
        for column, room in zip(layout.columns, layout.widths, strict=True)
        if any(row.cells[column].number for row in rows)
    }
    return replace(layout, columns=list(widths), widths=list(widths.values()))


def _headings(table: PaperTable) -> list[tuple[Name, str]]:
    """Each column's heading, and what stands under it where a market has several columns."""
    summaries = [(name, "") for name in paper_formats.summary_columns(table)]
    if table.by or len({horizon for _, horizon in table.columns}) == 1:
        return [(name, "") for name in table.column_names] + summaries
    return table.columns + summaries


def _layouts(table: PaperTable, rows: list[Row]) -> list[_Layout]:
    """One layout if all columns fit a page; or else the fewest parts of about equal size."""
    headings = _headings(table)
    names = max(width(table.heading), *(width(row.name + row.letters) for row in rows))

    def layout(columns: Sequence[int], stacked: bool) -> _Layout:
        widths = [_column_width(headings[i], [r.cells[i] for r in rows], stacked) for i in columns]
        return _Layout(list(columns), widths, names, stacked)

    beside = layout(range(len(headings)), stacked=False)
    if beside.total <= PAGE:
        return [beside]
    count = len(table.columns)
    horizons = len({below for _, below in headings[:count]})
    for parts in range(1, count + 1):
        size = math.ceil(count / parts)
        if size > horizons:  # A market's horizons stay together.
            size = horizons * math.ceil(size / horizons)
        starts = list(range(0, count, size))
        stops = [*starts[1:], len(headings)]
        layouts = [layout(range(*ends), stacked=True) for ends in zip(starts, stops, strict=True)]
        if all(one.room >= min(names, NAME) for one in layouts):
            break
    return layouts


def _column_width(heading: tuple[Name, str], cells: list[Cell], stacked: bool) -> float:
    number = max(BOLD * width(cell.number) for cell in cells)
    marks = max(MARK * len(cell.marks) for cell in cells)
    aside = max(SMALL * width(cell.aside) for cell in cells)
    needed = number + marks + aside
    if stacked:
        needed = max(number + 2 * marks, aside)
    longest_word = max(map(width, heading[0].split()), default=0)
    return max(needed, min(longest_word, WORD), width(heading[1]))


def _fitting_rows(rows: list[Row], layout: _Layout, room: int) -> list[list[Row]]:
    """The rows in parts of at most `room` lines; whole blocks where they fit."""

    def lines(row: Row) -> float:
        of_name = math.ceil(width(row.name) / (0.85 * layout.room))
        if layout.names <= layout.room:
            of_name = 1
        has_aside = layout.stacked and any(row.cells[i].aside for i in layout.columns)
        return of_name + 0.8 * has_aside

    room = max(room, 10)
    parts: list[list[Row]] = [[]]
    used = 0.0
    for _, members in groupby(rows, key=lambda row: row.block.key):
        block = list(members)
        used += 2  # For its title and its rule.
        if parts[-1] and used + sum(map(lines, block)) > room:
            parts.append([])
            used = 2
        for row in block:
            if parts[-1] and used + lines(row) > room:
                parts.append([])
                used = 2
            parts[-1].append(row)
            used += lines(row)
    return parts


def _tabular(table: PaperTable, rows: list[Row], layout: _Layout) -> list[str]:
    wraps = layout.names > layout.room
    first = f"p{{{layout.room:.1f}em}}" if wraps else "l"
    count = len(layout.columns)
    lines = [rf"\begin{{tabular}}{{@{{}}{first}{'c' * count}@{{}}}}", r"\toprule"]
    lines += _header(table, layout, wraps)
    for _, members in groupby(rows, key=lambda row: row.block.key):
        block = list(members)
        title = latex.fitted(block[0].title, min(layout.total, PAGE), r"\raggedright")
        lines += [r"\midrule", rf"\multicolumn{{{count + 1}}}{{@{{}}l}}{{\emph{{{title}}}}} \\"]
        columns = [[row.cells[i] for row in block] for i in layout.columns]
        for number, row in enumerate(block):
            if number and row.is_baseline and not block[number - 1].is_baseline:
                lines.append(r"\addlinespace")
            cells = [_cell(column[number], column, layout.stacked) for column in columns]
            lines.append(latex.row([latex.name(row.name, wraps, row.letters), *cells]))
            asides = [_aside(column[number]) for column in columns]
            if layout.stacked and any(asides):
                lines[-1] += "[-2pt]"
                lines.append(latex.row(["", *asides]))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _header(table: PaperTable, layout: _Layout, wraps: bool) -> list[str]:
    all_headings = _headings(table)
    headings = [all_headings[i] for i in layout.columns]
    # Headings share the room that the names leave, so that fewer of them wrap.
    limit = COLUMN if layout.total <= COLUMN else PAGE
    spare = max(limit - layout.total, 0) / len(headings)
    above = []
    rules = []
    start = 0
    for name, members in groupby(name for name, _ in headings):
        span = len(list(members))
        room = sum(layout.widths[start : start + span]) + span * spare + (span - 1) * GAP
        words = latex.fitted(name, room, r"\centering")
        above.append(rf"\multicolumn{{{span}}}{{c}}{{{words}}}" if span > 1 else words)
        if headings[start][1]:
            rules.append(rf"\cmidrule(lr){{{start + 2}-{start + span + 1}}}")
        start += span
    heading = HEADINGS.get(table.heading, table.heading)
    if not rules:
        return [latex.row([latex.name(heading, wraps), *above])]
    below = [latex.escape(horizon) for _, horizon in headings]
    return [
        latex.row(["", *above]),
        "".join(rules),
        latex.row([latex.name(heading, wraps), *below]),
    ]


def _cell(cell: Cell, column: list[Cell], stacked: bool) -> str:
    """Every cell of a block's `column` takes the same room, so that the digits line up."""
    if not cell.number:
        return ""
    longest = max((one.number for one in column), key=width)
    number = latex.number(cell.number)
    if cell.best:
        number = rf"\textbf{{{number}}}"
    if cell.number != longest or cell.best:
        number = rf"\phantom{{{latex.number(longest)}}}\llap{{{number}}}"
    marks = f"$^{{{cell.marks.translate(TEX_MARKS)}}}$" if cell.marks else ""
    if stacked:
        return number + (marks and rf"\rlap{{{marks}}}")
    room = max(SMALL * width(one.aside) + MARK * len(one.marks) for one in column)
    if not room:
        return number
    aside = cell.aside and rf"\,{_aside(cell)}"
    return rf"{number}\makebox[{room:.1f}em][l]{{{aside}{marks}}}"


def _aside(cell: Cell) -> str:
    if not cell.aside:
        return ""
    return rf"{{\scriptsize {latex.number(cell.aside.replace('± ', '±'))}}}"
