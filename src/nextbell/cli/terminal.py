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
from nextbell.runs.report.answer import chain, chosen, next_forecast, question, tested_losses

CLASS_METRICS = ("accuracy", "roc_auc", "mcc", "log_loss")  # The few that fit a terminal.


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with four significant digits for each fraction."""
    columns = [Column(name, overflow="fold") for name in header]  # Never cut a name or a number.
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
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
    warnings = warnings_of(result)
    verdict = result.scores.verdict
    opening = [chain(result), *warnings]
    if result.lookahead:  # It is named first, and only once.
        opening = [warnings[0], chain(result), *warnings[1:]]
        verdict = verdict.removeprefix(warnings[0])
    answer = [question(result), *chosen(result), verdict.strip(), result.leader.in_words()]
    for paragraph in filter(None, [*opening, *answer, next_forecast(result)]):
        show_text(paragraph + "\n")
    _show_scores(result)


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


def _show_scores(result: Result) -> None:
    """The leading scores with their intervals, beside each baseline's, and what they mean."""
    scores = result.scores
    keys = list(scores.model)[:4]
    if set(CLASS_METRICS) <= set(scores.model):
        keys = list(CLASS_METRICS)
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


def _cell(value: object) -> str:
    written = f"{value:.4g}" if isinstance(value, float) else str(value)
    if written == "nan":
        return "-"
    return written
