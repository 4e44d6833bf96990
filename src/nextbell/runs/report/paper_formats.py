"""The paper's table in words and cells, and as Markdown and CSV. `paper_latex.py` sets it too."""

import html
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.runs.comparison.arms import named
from nextbell.runs.comparison.names import Name
from nextbell.runs.comparison.paper_table import (
    BETTER,
    FEWER_SEEDS,
    SKILL,
    WORSE,
    Block,
    PaperTable,
    TableOptions,
)
from nextbell.runs.report import board_warnings, boards, text
from nextbell.runs.report.board_warnings import Lost

ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}
RANK = Name("Mean rank")
PERCENTAGES = ("net_return", "lead", "drawdown")
SAME = 1e-9  # A spread below this share of its mean is only rounding.


@dataclass(frozen=True)
class Cell:
    """One cell, as text.

    Attributes:
        number: Usually a mean.
        aside: What follows it in smaller type: its spread, its interval or its p-value.
        best: Whether it is in bold.
        marks: Those of the tests.
    """

    number: str
    aside: str = ""
    best: bool = False
    marks: str = ""


@dataclass(frozen=True)
class Row:
    """One row of one metric's block, as text.

    Attributes:
        block: The metric.
        name: The configuration's or the baseline's.
        letters: Those of its notes, such as `a,b`.
        is_baseline: Whether it is a baseline or the benchmark.
        cells: One for each column of the table, and then one for each of `summary_columns`.
    """

    block: Block
    name: Name
    letters: str
    is_baseline: bool
    cells: list[Cell]

    @property
    def title(self) -> Name:
        """Its block's title, with an arrow for the way that is better."""
        return self.block.title.plus(ARROWS[self.block.better])


def as_markdown(tables: Sequence[PaperTable], options: TableOptions, lost: Lost = ()) -> str:
    """The tables in GitHub's Markdown, with captions and notes. Warnings are in comments."""
    parts = []
    for table in tables:
        warnings = board_warnings.of_board(table.standings, lost)
        for remark in (*warnings, *boards.tuning_in_words(table.standings)):
            parts.append(f"<!-- {html.escape(' '.join(remark.split()), quote=False)} -->")
        header = [*table.column_names, *summary_columns(table)]
        lines = [[*map(_markdown, ["metric", table.heading, *header])]]
        lines.append([":--", ":--", *["--:"] * len(header)])
        for row in rows_of(table, options):
            title = row.title if row.name == table.models[0] else ""
            name = _markdown(row.name) + _raised(row.letters)
            lines.append([_markdown(title), name, *map(_markdown_cell, row.cells)])
        notes = [f"{_raised(note.letter)} {_markdown(note.words)}" for note in table.notes]
        parts.append(_markdown(caption(table, options)))
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        parts.append(" ".join([*notes, *map(_markdown, legend(table))]))
    return "\n\n".join(filter(None, parts)) + "\n"


def as_csv(tables: Sequence[PaperTable], lost: Lost = ()) -> str:
    """The tables as unrounded numbers. Each column is followed by its spread and its marks."""
    frames = []
    for table in tables:
        for block in table.blocks:
            columns: dict[str, object] = {
                "lookahead": "+".join(table.standings[0].group.first.lookahead),
                "warnings": " ".join(board_warnings.of_board(table.standings, lost)),
                "target": table.target,
                "metric": block.title,
                "model": block.means.index,
                "notes": [_notes_on(name, table) for name in block.means.index],
                "mean_rank": block.mean_rank,
            }
            if block is _tested_block(table):
                for key, values in table.overall.reindex(block.means.index).items():
                    columns[f"overall_{key}"] = values
            for i, name in enumerate(", ".join(column) for column in table.columns):
                columns[name] = block.means[i]
                columns[f"{name}: std"] = block.spreads[i]
                columns[f"{name}: best"] = block.best[i]
                columns[f"{name}: marks"] = block.marks[i]
            frames.append(pd.DataFrame(columns))
    if not frames:
        return text.csv(pd.DataFrame(columns=["model"]))
    return text.csv(pd.concat(frames))


def subject(table: PaperTable, options: TableOptions) -> Name:
    """The caption's first sentence, after the mark of any look-ahead."""
    horizons = {horizon for _, horizon in table.columns}
    opening = f"Out-of-sample results for {table.target}"
    if options.caption:
        words = Name.given(options.caption)
    elif table.by:
        words = Name.joined([f"{opening} on ", table.columns[0][0], f", by {table.by}."])
    elif len(horizons) == 1:
        words = Name(f"{opening}, {min(horizons)} ahead.")
    else:
        words = Name(f"{opening}, by horizon.")
    if mark := text.mark(table.standings[0].group.first.lookahead):
        return Name.joined([mark, words], ". ")
    return words


def caption(table: PaperTable, options: TableOptions) -> Name:
    """What the numbers are. It draws no conclusion."""
    sentences: list[str] = [subject(table, options)]
    seeds = pd.concat([standing.table["seeds"] for standing in table.standings])
    count = seeds.max() if seeds.min() == seeds.max() else f"{seeds.min()} to {seeds.max()}"
    if table.by:
        if seeds.max() > 1:
            sentences.append(f"Means over {count} seeds.")
        sentences.append("In brackets are 95% intervals from a block bootstrap over dates.")
    elif seeds.max() > 1:
        sentences.append(f"Mean ± standard deviation over {count} seeds, where they differ.")
    sentences.append("The best of each column is in bold, and baselines follow the models.")
    return Name.joined(sentences, " ")


def legend(table: PaperTable, metrics: Collection[str] = ()) -> list[str]:
    """The sentences under the table that explain its marks, after its lettered notes.

    With `metrics`, they are those for a part of the table that has only these blocks.
    """
    metrics = metrics or [block.key for block in table.blocks]
    sentences = []
    arms = [arm for standing in table.standings for arm in standing.group.arms.values()]
    is_tuned = [any(run.tuning_trials for run in arm.runs) for arm in arms]
    if any(is_tuned) and not all(is_tuned):
        sentences.append("The other rows were not tuned.")
    seeds = [len(arm.runs) for arm in arms]
    if min(seeds) < max(seeds):
        sentences.append(
            f"{FEWER_SEEDS} marks fewer than {max(seeds)} seeds, with which a random method is "
            "not ranked."
        )
    if table.by:
        return sentences
    tested = _tested_block(table)
    if tested and tested.key in metrics:
        sentences += _on_tests(table, any(arm.lone_seed for arm in arms))
    if "sharpe" in metrics:
        sentences += _on_deflated_sharpe(table)
    return sentences


def overall_in_words(table: PaperTable) -> list[str]:
    """A sentence on which rows differ from the reference across the datasets, if there are any."""
    overall = table.overall
    if overall.empty:
        return []
    datasets = len({standing.group.first.dataset for standing in table.standings})
    reference = table.reference_in_words
    opening = f"Across the {datasets:,} datasets,"
    if overall["p_holm"].isna().all():
        return [f"{opening} no difference can be told from the luck of one seed."]
    differing = overall[overall["p_holm"] < LEVEL].sort_values("change")
    if differing.empty:
        return [f"{opening} no row's {table.loss} differs from that of {reference} at 5%."]
    changes = [
        f"{abs(row.change):.2g}% {'higher' if row.change > 0 else 'lower'} for {row.Index} "
        f"({_p(row.p_holm)})"
        for row in differing.itertuples()
    ]
    return [f"{opening} the {table.loss} against {reference} is {named(changes)}."]


def summary_columns(table: PaperTable) -> list[Name]:
    """The headings of the columns that sum up a row."""
    headings = []
    if len(table.columns) > 1 and not table.by:
        headings.append(RANK)
    if not table.overall.empty and _tested_block(table):
        headings.append(_overall_heading(table))
    return headings


def rows_of(table: PaperTable, options: TableOptions) -> list[Row]:
    """The rows of all blocks, in order. All numbers of a block have the same decimals."""
    names = {name: name for name in (*table.models, *table.baselines.values())}
    summaries = summary_columns(table)
    rows = []
    for block in table.blocks:
        spec = _number_format(block, options.decimals)
        for name, rank in block.mean_rank.items():
            cells = [_cell(block, name, column, spec) for column in block.means]
            if RANK in summaries:
                cells.append(Cell(_number(rank, ".1f")))
            if _overall_heading(table) in summaries:
                cells.append(_overall_cell(table, block, name))
            letters = ",".join(note.letter for note in table.notes if name in note.rows)
            rows.append(Row(block, names[name], letters, name not in table.models, cells))
    return rows


def _on_tests(table: PaperTable, has_lone_seed: bool) -> list[str]:
    """What each mark means; or, where no cell has it, that its test found nothing."""
    block = _tested_block(table)
    assert block
    marks = "".join(block.marks.to_numpy().ravel())
    sentences: list[str] = []
    if len(table.models) > 1:
        differs_overall = not table.overall.empty and (table.overall["p_holm"] < LEVEL).any()
        opening = f"No row's {table.loss} differs significantly from that of "
        if differs_overall or WORSE in marks or BETTER in marks:
            opening = f"{WORSE} marks a higher and {BETTER} a lower {table.loss} than that of "
        test = " (two-sided test at 5% over dates and seeds, with Holm's correction)."
        sentences.append(Name.joined([opening, table.reference_in_words, test]))
        if has_lone_seed:
            sentences.append(
                "With one seed of a random method a difference cannot be told from luck, so it "
                "is not marked."
            )
    if not table.overall.empty:
        sentences.append(
            f"{_overall_heading(table)} is the mean relative change from that row's, tested "
            "likewise on the columns' average for each date."
        )
    if not table.standings[0].group.first.lookahead:
        opening = f"{SKILL} marks a" if SKILL in marks else "No row has a significantly"
        sentences.append(
            f"{opening} lower {table.loss} than every baseline's (at 5%, corrected for all "
            "configurations and columns)."
        )
    return sentences


def _on_deflated_sharpe(table: PaperTable) -> list[str]:
    """The best of several Sharpe ratios is shown only with how far it may be luck."""
    if any(block.key == "deflated_sharpe" for block in table.blocks):
        return []
    values = []
    for standing, name in zip(table.standings, table.column_names, strict=True):
        scores = standing.table.reindex(columns=["sharpe", "deflated_sharpe"]).dropna()
        if len(scores):
            deflated = scores.at[scores["sharpe"].idxmax(), "deflated_sharpe"]
            values.append(Name.joined([f"{deflated:.2f} for ", name]))
    if not values:
        return []
    opening = "The best model's deflated Sharpe ratio, the probability that it is above luck, is "
    return [Name.joined([opening, Name.joined(values, ", "), "."])]


def _overall_heading(table: PaperTable) -> Name:
    return Name(f"Overall Δ {table.loss}")


def _tested_block(table: PaperTable) -> Block | None:
    """The tests are of the forecasts, so they stand in the first block that scores those."""
    return next((one for one in table.blocks if one.key in table.standings[0].metrics), None)


def _notes_on(name: str, table: PaperTable) -> str:
    return " ".join(note.words for note in table.notes if name in note.rows)


def _cell(block: Block, name: str, column: int, spec: str) -> Cell:
    spread = block.spreads.at[name, column]
    low = block.lows.at[name, column]
    high = block.highs.at[name, column]
    mean = block.means.at[name, column]
    aside = ""
    if low < high and _number(low, spec) != _number(high, spec):
        aside = f"[{_number(low, spec)}, {_number(high, spec)}]"
    elif spread > SAME * abs(mean) and float(format(spread, spec)):
        aside = f"± {_number(spread, spec)}"
    return Cell(
        _number(mean, spec), aside, block.best.at[name, column], block.marks.at[name, column]
    )


def _overall_cell(table: PaperTable, block: Block, name: str) -> Cell:
    if block is not _tested_block(table) or name not in table.overall.index:
        return Cell("")
    change = table.overall.at[name, "change"]
    p_value = table.overall.at[name, "p_holm"]
    if math.isnan(change):
        return Cell(text.UNDEFINED)
    decimals = 1 if table.overall["change"].abs().max() >= 1 else 2
    mark = ""
    if p_value < LEVEL:
        mark = WORSE if change > 0 else BETTER
    aside = "" if math.isnan(p_value) else _p(p_value)
    return Cell(f"{change:+z.{decimals}f}%", aside, marks=mark)


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _number_format(block: Block, decimals: int | None) -> str:
    """One format for a block, which gives the largest number of every column three digits.

    It has more where a column's rows would look alike, or where the usual spread would round to 0.
    """
    if decimals is not None:
        return f".{decimals}f"
    means = block.means.where(np.isfinite(block.means))
    largest = means.abs().max()
    if not (largest > 0).any():
        return ".3f"
    if block.key == "parameters":
        return ".0f"
    if block.key in PERCENTAGES:
        return ".1f" if largest.max() >= 10 else ".2f"
    needed = 2 - math.floor(math.log10(largest[largest > 0].min()))
    if not -7 < needed < 7:
        return ".2e"
    needed = max(needed, 0)
    spreads = block.spreads.where(block.spreads > SAME * means.abs()).stack().dropna()
    if len(spreads):
        needed = int(np.clip(-math.floor(math.log10(spreads.median())), needed, needed + 2))
    return max(text.telling(column, needed, "f") for _, column in means.items())


def _number(value: float, spec: str) -> str:
    return text.UNDEFINED if math.isnan(value) else format(value, f"z{spec}")


def _markdown(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(words.split()))


def _raised(letters: str) -> str:
    return f"<sup>{letters}</sup>" if letters else ""


def _markdown_cell(cell: Cell) -> str:
    number = f"**{cell.number}**" if cell.best else cell.number
    return " ".join(filter(None, [number, _markdown(cell.aside), _markdown(cell.marks)]))
