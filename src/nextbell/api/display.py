"""How results look in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from nextbell.experiment.evaluation.verdict import lookahead_warning
from nextbell.experiment.result import Result
from nextbell.runs.report.answer import answer


def warnings_of(result: Result) -> list[str]:
    """What must be read before a run's scores: its look-ahead first, and then its warnings."""
    first = [lookahead_warning(result.lookahead)] if result.lookahead else []
    return [*first, *(f"Warning: {warning}" for warning in result.warnings)]


def run_html(run: Result, metrics: pd.DataFrame) -> str:
    """A run's warnings, its answer, its verdict and its scores."""
    lines = [*answer(run), run.scores.verdict, run.leader.in_words()]
    return block(warnings_of(run), filter(None, lines), [metrics])


def block(warnings: Iterable[str], lines: Iterable[str], tables: Iterable[pd.DataFrame]) -> str:
    """Warnings, sentences and tables as HTML. All of them are escaped."""
    parts = [f'<p style="color:#b3261e"><b>{escape(warning)}</b></p>' for warning in warnings]
    parts += [f"<p>{escape(line)}</p>" for line in lines]
    parts += [table.to_html(float_format="{:.4g}".format, na_rep="", border=0) for table in tables]
    # These classes keep Jupyter from reading the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
