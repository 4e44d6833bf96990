"""Text and tables for LaTeX, and the leaderboard as tables to \\input into a paper."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence

import pandas as pd
from pylatexenc import latexencode

from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.names import Name
from nextbell.runs.comparison.row_notes import voiding
from nextbell.runs.report import board_warnings, boards
from nextbell.runs.report.board_warnings import Lost

NEEDS = r"% Needs \usepackage{booktabs}."
ROWS = 36  # In one table, so that it fits a page.
# Widths in ems of a table's font, which hold for the article class at 10, 11 and 12 points.
PAGE = 38.0
COLUMN = 22.5  # Of a page with two.
GAP = 0.9  # Between a table's columns.
# The library also spells characters whose commands need a package. These are the ones that do not.
PLAIN = {*range(0x180), *range(0x391, 0x3CA), *map(ord, "–—‘’“”†‡…€←↑→↓−≤≥")}
PLAIN -= set(map(ord, "«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų"))
_SPELLINGS = {k: v for k, v in latexencode.get_builtin_uni2latex_dict().items() if k in PLAIN}
# As text these come from a bitmap font, which journals refuse, unless cm-super is installed.
_SPELLINGS |= {
    ord(sign): rf"\ensuremath{{{command}}}"
    for sign, command in {
        "±": r"\pm", "†": r"\dagger", "‡": r"\ddagger", "§": r"\mathsection", "↑": r"\uparrow",
        "↓": r"\downarrow",
    }.items()
}  # fmt: skip
_BREAKS = re.compile(r"(?<=[_/])(?=\S)|(?<=\S{4})(?=\S{14})|(?<=\S{14})(?=\S{4})")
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
    """ASCII that pdflatex sets as `text`. A character outside its fonts appears as its code.

    The pieces of a `Name` that were given as LaTeX stay as they are.
    """
    return _written(text, _escaped)


def breakable(text: str) -> str:
    """Escaped, and free to break after an underscore or a slash, and within a long word."""

    def in_parts(words: str) -> str:
        return r"\allowbreak{}".join(map(_escaped, re.split(_BREAKS, words)))

    return _written(text, in_parts)


def width(text: str) -> float:
    """The ems that `text` takes once it is set: a little more than in Computer Modern or Times."""
    return sum(map(_character_width, text))


def fitted(text: str, room: float, alignment: str) -> str:
    """Escaped, and in a box that wraps it if it is wider than `room` ems."""
    if width(text) <= room:
        return escape(text)
    return rf"\parbox[b]{{{room:.1f}em}}{{{alignment} {breakable(text)}}}"


def raised(letters: str) -> str:
    """The letters of notes, as a superscript."""
    return letters and rf"\textsuperscript{{{letters}}}"


def name(text: str, wraps: bool, letters: str = "") -> str:
    """A row's first cell. The braces keep a leading [ or * from being read as an option of \\\\."""
    if wraps:
        return rf"\raggedright {breakable(text)}{raised(letters)}"
    return f"{{{escape(text)}}}{raised(letters)}"


def number(text: str) -> str:
    """Numbers that are text already, escaped and with real minus signs."""
    return re.sub(r"(?<!e)-(?=\d)", "$-$", escape(text))


def row(cells: Sequence[str]) -> str:
    """A line of a tabular, from cells that are already LaTeX."""
    return " & ".join(cells) + r" \\"


def comments(remarks: Sequence[str], opening: str = "Warning: ") -> list[str]:
    """The remarks as lines that the author sees, and that are not set."""
    lines = []
    for remark in remarks:
        words = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", remark).split())
        lines += [f"% {line}" for line in textwrap.wrap(opening + words, 200)]
    return lines


def table(
    tabular: list[str], caption: str, notes: Sequence[str], is_wide: bool, label: str = ""
) -> list[str]:
    """The lines of a float.

    Args:
        tabular: Its lines.
        caption: Stands above it.
        notes: Sentences in LaTeX, which stand under it.
        is_wide: Whether it spans both columns of a page that has two.
        label: For `\\ref`.
    """
    environment = "table*" if is_wide else "table"
    lines = [
        rf"\begin{{{environment}}}[tp]",
        r"\centering\sloppy",
        rf"\caption{{{breakable(caption)}}}" + (label and rf"\label{{{label}}}"),
        rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2}em}}",
        *tabular,
    ]
    if notes:
        lines += [r"\par\smallskip", r"\parbox{\linewidth}{\raggedright\scriptsize", *notes, "}"]
    return [*lines, rf"\end{{{environment}}}"]


def leaderboard_tex(standings: Sequence[Standing], lost: Lost = ()) -> str:
    """The warnings as comments, and then a table for each comparison group with its verdict."""
    lines = [*comments(board_warnings.of_board(standings, lost)), NEEDS]
    for standing in standings:
        cells = boards.brief(standing, metrics=2, with_run_columns=False)
        cells = cells.drop(columns="p alone", errors="ignore")
        reasons = [reason for arm in standing.group.arms.values() for reason in voiding(arm)]
        notes = list(map(breakable, dict.fromkeys(reasons)))
        caption = f"{standing.group.title}; {boards.span(standing)}."
        if standing.table["seeds"].max() > 1:
            caption += " Mean ± standard deviation over seeds."
        for start in range(0, len(cells), ROWS):
            tabular = _tabular(cells.iloc[start : start + ROWS], len(standing.table) - start)
            ending = "Continued." if start else standing.verdict
            lines += table(tabular, f"{caption} {ending}", notes, is_wide=True)
    if not standings:
        lines.append("No run finished.")
    return "\n".join(lines) + "\n"


def _written(text: str, write: Callable[[str], str]) -> str:
    pieces = text.pieces if isinstance(text, Name) else Name(text).pieces
    return "".join(f"{{{one.source}}}" if one.is_latex else write(one.source) for one in pieces)


def _escaped(text: str) -> str:
    spelt = _ENCODER.unicode_to_latex(unicodedata.normalize("NFC", re.sub(r"[\s\x7f]+", " ", text)))
    return re.sub(r"-(?=-)", "-{}", spelt)


def _character_width(character: str) -> float:
    if ord(character) not in PLAIN:
        return 4.6  # Its code.
    if character in " .,:;!'|[]()ijlft":
        return 0.34
    if character in "MW—…←→":
        return 1.0
    if character.isdigit() or (character.islower() and character not in "mw"):
        return 0.52
    return 0.8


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
