"""Text and tables for LaTeX, and the leaderboard as tables to \\input into a paper."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd
from pylatexenc import latexencode

from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.report import board_warnings, boards
from nextbell.runs.report.board_warnings import Lost

ROWS = 36  # In one table, so that it fits a page.
# The library also spells characters whose commands need a package. These are the ones that do not.
PLAIN = {*range(0x180), *range(0x391, 0x3CA), *map(ord, "–—‘’“”†‡…€←↑→↓−≤≥")}
PLAIN -= set(map(ord, "«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų"))
_SPELLINGS = {k: v for k, v in latexencode.get_builtin_uni2latex_dict().items() if k in PLAIN}
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[
        latexencode.UnicodeToLatexConversionRule(
            latexencode.RULE_DICT,
            _SPELLINGS | {ord("|"): r"\textbar", ord("`"): r"\textasciigrave"},
        )
    ],
    unknown_char_policy="unihex",
    unknown_char_warning=False,
)


def escape(text: str) -> str:
    """ASCII that pdflatex sets as `text`. A character outside its fonts appears as its code."""
    spelt = _ENCODER.unicode_to_latex(unicodedata.normalize("NFC", re.sub(r"[\s\x7f]+", " ", text)))
    return re.sub(r"-(?=-)", "-{}", spelt)


def breakable(text: str) -> str:
    """Escaped, and free to break after an underscore or a slash."""
    return re.sub(r"(\\_|/)", r"\1\\allowbreak{}", escape(text))


def name(text: str, wraps: bool) -> str:
    """A row's first cell. The braces keep a leading [ or * from being read as an option of \\\\."""
    if wraps:
        return rf"\raggedright {breakable(text)}"
    return f"{{{escape(text)}}}"


def number(text: str) -> str:
    """A number that is text already, escaped and with a real minus sign."""
    return re.sub(r"^-(?=\d)", "$-$", escape(text))


def row(cells: Sequence[str]) -> str:
    """A line of a tabular, from cells that are already LaTeX."""
    return " & ".join(cells) + r" \\"


def warning(text: str) -> str:
    """A paragraph of this text, after the word Warning in bold."""
    return rf"{{\raggedright\noindent\textbf{{Warning.}} {breakable(text)}\par}}"


def table(tabular: list[str], caption: str, warnings: Sequence[str], label: str = "") -> list[str]:
    """The lines of a float. The warnings stand inside it, so that they stay with a copy of it."""
    heading = rf"\caption{{{escape(caption)}}}"
    if label:
        heading += rf"\label{{{label}}}"
    return [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\sloppy",
        *map(warning, warnings),
        heading,
        r"\smallskip",
        *tabular,
        r"\end{table}",
    ]


def leaderboard_tex(standings: Sequence[Standing], lost: Lost = ()) -> str:
    """The warnings, and then a table for each comparison group with its verdict."""
    lines = list(map(warning, board_warnings.of_board(standings, lost)))
    lines.append(r"% Needs \usepackage{booktabs}.")
    for standing in standings:
        cells = boards.brief(standing, metrics=2, with_run_columns=False)
        cells = cells.drop(columns="p alone", errors="ignore")
        warnings = board_warnings.of_board([standing], lost)
        caption = f"{standing.group.title}; {boards.span(standing)}."
        if standing.table["seeds"].max() > 1:
            caption += " Mean ± standard deviation over seeds."
        for start in range(0, len(cells), ROWS):
            tabular = _tabular(cells.iloc[start : start + ROWS], len(standing.table) - start)
            ending = "Continued." if start else standing.verdict
            lines += table(tabular, f"{caption} {ending}", warnings)
    if not standings:
        lines.append("No run finished.")
    return "\n".join(lines) + "\n"


def _tabular(cells: pd.DataFrame, arms: int) -> list[str]:
    """A rule parts the first `arms` rows from the baselines."""
    wraps = max(map(len, [cells.index.name, *cells.index])) > 28
    body = [row([name(str(arm), wraps), *map(number, values)]) for arm, values in cells.iterrows()]
    if 0 < arms < len(body):
        body.insert(arms, r"\midrule")
    first = r"p{0.29\linewidth}" if wraps else "l"
    header = [escape(column.replace("corrected", "corr.")) for column in cells.columns]
    return [
        rf"\begin{{tabular}}{{@{{}}{first}{'r' * cells.shape[1]}@{{}}}}",
        r"\toprule",
        row([name(cells.index.name, wraps), *header]),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
