"""The page of `nextbell factors`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.experiment.evaluation.screening import RETURNS, Screen
from nextbell.runs.report import text
from nextbell.runs.report.diagnostics import draw
from nextbell.runs.report.page import write_page

SHOWN = 20  # Factors in a figure.
COLUMNS = {
    "horizon": "horizon", "rank_ic": "rank IC", "ic": "IC", "p_corrected": "p corrected",
    "spread": "spread %", "turnover": "turnover", "coverage": "coverage", "most_like": "most like",
    "likeness": "correlation",
}  # fmt: skip


def brief(screen: Screen) -> pd.DataFrame:
    """A table of text, with a row for each factor at its most significant horizon."""
    table = screen.table.drop_duplicates("factor").set_index("factor")[list(COLUMNS)]
    forms = {"rank_ic": 4, "ic": 4, "spread": 3, "turnover": 2, "coverage": 2, "likeness": 2}
    table = table.assign(
        spread=100 * table["spread"], p_corrected=table["p_corrected"].map(text.p_value)
    )
    cells = {key: table[key].map(f"{{:z.{n}f}}".format, "ignore") for key, n in forms.items()}
    return table.assign(**cells).astype(object).fillna(text.UNDEFINED).rename(columns=COLUMNS)


def write_factors_page(
    screen: Screen,
    path: Path,
    title: str,
    sentences: Sequence[str],
    warnings: Sequence[str],
    formulas: Mapping[str, str],
) -> None:
    """Write the page, with figures of the most significant factors a table of all, and formulas."""
    table = screen.table
    best = table.drop_duplicates("factor").head(SHOWN).set_index("factor")
    named = best.set_axis([f"{name} ({bars})" for name, bars in best["horizon"].items()])
    at_horizon = "Each at its most significant horizon, which is in brackets."
    by_horizon = table.pivot_table("rank_ic", "factor", "horizon", dropna=False).reindex(best.index)
    by_year = named.filter(regex=r"^rank_ic_\d").rename(columns=lambda name: name[-4:])
    quintiles = 100 * named[RETURNS].set_axis(
        pd.RangeIndex(1, 6, name="quintile of the factor"), axis=1
    )
    correlations = screen.likeness.loc[best.index, best.index]
    correlations = correlations.rename_axis(index=None, columns=None)
    figures = [
        Diagnostic("Rank IC by horizon", "heatmap", by_horizon.rename_axis(None), "rank IC"),
        Diagnostic("Rank IC by year", "heatmap", by_year, "rank IC", at_horizon),
        Diagnostic(
            "Returns by quintile", "heatmap", quintiles, "%", f"Before any costs. {at_horizon}"
        ),
        Diagnostic("Correlation", "heatmap", correlations, "rank correlation"),
    ]
    write_page(
        "factors.html",
        path,
        title=title,
        warnings=warnings,
        sentences=sentences,
        shown=list(map(draw, figures)),
        board=brief(screen),
        formulas=formulas,
    )
