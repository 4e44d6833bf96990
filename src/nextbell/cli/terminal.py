"""Results as tables on stdout."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextbell.api.display import warnings_of
from nextbell.experiment.result import Result
from nextbell.runs.report import text
from nextbell.runs.report.answer import (
    chain,
    chosen,
    margin,
    next_forecast,
    question,
    tested_losses,
)

CLASS_METRICS = ("accuracy", "roc_auc", "mcc", "log_loss")  # The few that fit a terminal.


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with four significant digits for each fraction."""
    columns = [Column(name, overflow="fold") for name in header]  # Never cut a name or a number.
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        table.add_row(*("-" if cell == "nan" else cell for cell in cells))
    # Users' names are text, not markup, and a pipe has no width to squeeze a table into.
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 400
    elif console.measure(table, options=console.options.update_width(400)).maximum > console.width:
        for column in table.columns[1:]:  # Headings take two lines before any row's name does.
            column.header = "\n".join(str(column.header).rsplit(" ", 1))
    console.print(table)


def show_result(result: Result) -> None:
    """Print a run's chain and warnings, then its answer in words, then its leading scores."""
    scores, warnings = result.scores, warnings_of(result)
    verdict = scores.verdict.removeprefix(warnings[0] if result.lookahead else "").strip()
    answer = [question(result), *chosen(result), verdict, margin(result), next_forecast(result)]
    opening = list(warnings)
    opening.insert(1 if result.lookahead else 0, chain(result))  # Look-ahead is named first.
    for paragraph in filter(None, [*opening, *answer]):
        show_text(paragraph + "\n")

    keys = CLASS_METRICS if set(CLASS_METRICS) <= set(scores.model) else list(scores.model)[:4]
    lows, highs = zip(*(scores.intervals.get(key, ("", "")) for key in keys), strict=True)
    rows: list[list[object]] = [
        ["model", *(scores.model[key] for key in keys), ""],
        ["  95% interval, from", *lows, ""],
        ["  to", *highs, ""],
    ]
    for name, metrics in scores.baselines.items():
        p_value = text.p_value(scores.comparisons[name])
        rows.append([name, *(metrics.get(key, "") for key in keys), p_value])
    columns = [result.target.explain(key) for key in keys]
    show_table(["", *(metric.title for metric in columns), "p"], rows)
    legend = [
        *(metric.definition for metric in columns),
        "p tests that the model beats that naive rule. Skill needs each below 0.05.",
        tested_losses(result),
    ]
    show_text("\n" + "\n".join(filter(None, legend)))


def show_text(paragraph: str) -> None:
    """Print it broken between words for a person to read, or on one line for a pipe."""
    if sys.stdout.isatty():
        width = min(100, shutil.get_terminal_size().columns)
        lines = paragraph.split("\n")
        paragraph = "\n".join(
            textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
            for line in lines
        )
    print(paragraph, flush=True)
