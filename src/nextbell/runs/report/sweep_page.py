"""The files that a sweep ends with: its page, its tables and its figures."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from nextbell.core.files import write_text
from nextbell.core.findings import Code, Severity
from nextbell.runs.comparison.arms import distinct, named
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.paper_table import PaperTable, TableOptions, paper_tables
from nextbell.runs.comparison.periods import by_period, period_tables, row_labels
from nextbell.runs.report import board_warnings, boards, paper_formats, text
from nextbell.runs.report.canvas import Exhibit
from nextbell.runs.report.latex import leaderboard_tex
from nextbell.runs.report.page import write_page
from nextbell.runs.report.paper_formats import as_csv, as_markdown
from nextbell.runs.report.paper_latex import as_latex
from nextbell.runs.report.pdf import write_figures
from nextbell.runs.report.sweep_figures import GroupFigures, overview
from nextbell.runs.store.folder import (
    LEADERBOARD_FILES,
    PAGE,
    is_as_written,
    replacing,
    require_free,
)
from nextbell.runs.store.records import Unfinished
from nextbell.targets.metrics import BASELINES

METRICS_SHOWN = 2  # In a comparison group's table.
TRADING_SHOWN = ("net_return", "sharpe", "deflated_sharpe", "drawdown")


def write_sweep(
    standings: Sequence[Standing],
    unfinished: Sequence[Unfinished],
    out: Path,
    options: TableOptions | None = None,
) -> None:
    """Write report.html, leaderboard.csv and .tex, table.tex, .md and .csv, and figures/*.pdf.

    Args:
        standings: One for each comparison group.
        unfinished: The jobs that the page lists as missing.
        out: The folder to write to.
        options: For the paper's table.
    """
    options = options or TableOptions()
    tables = paper_tables(standings, options)
    # An earlier report may have had figures of other groups.
    with replacing(out, stale=LEADERBOARD_FILES) as staged:
        files = {
            "table.tex": as_latex(tables, options, unfinished),
            "table.md": as_markdown(tables, options, unfinished),
            "table.csv": as_csv(tables, unfinished),
            **_leaderboards(standings, unfinished),
        }
        for name, content in files.items():
            write_text(staged / name, content)
        overviews = [overview(table) for table in tables]
        groups = {
            standing.group.title: GroupFigures(table, column, options)
            for table in tables
            for column, standing in enumerate(table.standings)
        }
        exhibits = {title: group.exhibits() for title, group in groups.items()}
        write_page(
            "sweep.html",
            staged / PAGE,
            answers=[_answer(*pair, options) for pair in zip(tables, overviews, strict=True)],
            sections=[_section(group, exhibits[title]) for title, group in groups.items()],
            **_about(standings, unfinished),
        )
        figures = _overview_files(tables, overviews) | _group_files(standings, exhibits)
        write_figures(figures, staged / "figures")


def write_periods(
    standings: Sequence[Standing],
    unfinished: Sequence[Unfinished],
    out: Path,
    by: str,
    options: TableOptions,
    option: str = "",
) -> list[PaperTable]:
    """Write by_year.tex, .md and .csv, or those of another `by`, and return their tables.

    `option` is what a message tells the user to change if `out` holds such a file of their own.
    """
    require_free(out, [f"by_{by}.{suffix}" for suffix in ("csv", "md", "tex")], option)
    scores = by_period(standings, by, options.metrics)
    tables = period_tables(standings, scores, by, options)
    names = {
        (table.standings[0].group.title, label): name
        for table in tables
        for label, name in row_labels(table, 0).items()
    }
    keys = zip(scores["panel"], scores["label"], strict=True)
    scores.insert(3, "name", [names[key] for key in keys])
    with replacing(out, stale="") as staged:
        write_text(staged / f"by_{by}.csv", text.csv(scores))
        write_text(staged / f"by_{by}.md", as_markdown(tables, options, unfinished))
        write_text(staged / f"by_{by}.tex", as_latex(tables, options, unfinished))
    return tables


def is_up_to_date(
    standings: Sequence[Standing], unfinished: Sequence[Unfinished], out: Path
) -> bool:
    """Whether `out` holds the page and the tables of these standings, so that none needs drawing.

    The leaderboard has each run's time, so it changes when any job was run again.
    """
    always_written = [name for name in LEADERBOARD_FILES if not name.startswith("figures/")]
    if unfinished or not is_as_written(out, always_written):
        return False
    return all(
        (out / name).read_text("utf-8") == content
        for name, content in _leaderboards(standings, unfinished).items()
    )


def job_name(job: Unfinished) -> str:
    """The overrides that were typed for a job, or else its folder."""
    return " ".join(f"{key}={value}" for key, value in job.overrides.items()) or job.folder


def cause(job: Unfinished) -> str:
    """Why a job did not finish, in a sentence: its error, if it recorded one."""
    return job.error or "It was interrupted, or is still running."


def _leaderboards(standings: Sequence[Standing], lost: Sequence[Unfinished]) -> dict[str, str]:
    return {
        "leaderboard.csv": text.csv(boards.leaderboard(standings)),
        "leaderboard.tex": leaderboard_tex(standings, lost),
    }


def _about(standings: Sequence[Standing], unfinished: Sequence[Unfinished]) -> dict[str, object]:
    """What the page says of the whole sweep: its title, its warnings and its terms."""
    runs = [run for standing in standings for run in standing.group.runs]
    switches = list(dict.fromkeys(name for run in runs for name in run.lookahead))
    warnings = board_warnings.of_board(standings)
    grave = [
        one for one in warnings if one.severity == Severity.VOID or one.code == Code.NOT_CHECKED
    ]
    metrics = {}
    for standing in standings:
        metrics.update(boards.leading_metrics(standing, METRICS_SHOWN))
        metrics.update({key: standing.explain(key) for key in _trading_keys(standing)})
    return {
        "title": "Leaderboard",
        "mark": text.mark(switches, all(run.checked for run in runs)),
        "warning": " ".join(grave),
        "warnings": [warning for warning in warnings if warning not in grave],
        "runs": len(runs),
        "metrics": metrics,
        "rules": {
            name: BASELINES.get(name, "") for one in standings for name in one.baselines.index
        },
        "unfinished": pd.DataFrame(
            [(job.state, cause(job)) for job in unfinished],
            pd.Index([job_name(job) for job in unfinished], name="job"),
            ["state", "cause"],
        ),
    }


def _answer(table: PaperTable, figure: Exhibit, options: TableOptions) -> dict[str, object]:
    """What the page opens with: the paper's table, its figure, and what they show."""
    return {
        "table": table,
        "sentences": [_on_skill(table), *paper_formats.overall_in_words(table)],
        "skill": any(standing.table["skill"].any() for standing in table.standings),
        "caption": paper_formats.caption(table, options),
        "columns": [*table.column_names, *paper_formats.summary_columns(table)],
        "rows": paper_formats.rows_of(table, options),
        "legend": paper_formats.legend(table),
        "figure": figure,
    }


def _on_skill(table: PaperTable) -> str:
    if all(standing.table["p_corrected"].isna().all() for standing in table.standings):
        return "These runs get no verdict."
    skilled = []
    for standing, rows, column in zip(table.standings, table.rows, table.column_names, strict=True):
        names = [rows[name] for name in standing.table.index[standing.table["skill"]]]
        if names:
            skilled.append(f"on {column} by {named(names)}")
    if not skilled:
        return "No skill shown: no configuration beats every naive baseline."
    return f"Skill: every naive baseline is beaten {'; '.join(skilled)}."


def _section(group: GroupFigures, exhibits: list[Exhibit]) -> dict[str, object]:
    standing = group.standing
    run = standing.group.first
    market = group.table.columns[group.column][0]
    return {
        "standing": standing,
        "title": market + standing.group.title.removeprefix(run.dataset),
        "verdict": _with_names(standing.verdict, group),
        "choices": [_with_names(sentence, group) for sentence in standing.choices],
        "notices": [_with_names(sentence, group) for sentence in standing.notices],
        "span": boards.span(standing),
        "board": _board(group),
        "tuned": boards.tuned_values(standing).rename(index=group.names),
        "exhibits": [*exhibits, *_trading(group)],
    }


def _with_names(sentence: str, group: GroupFigures) -> str:
    """`sentence` with the user's display name in place of each renamed arm's settings."""
    arms = group.standing.group.arms
    shown = {arm.label: arm.label for arm in arms.values()}
    for name, arm in arms.items():
        if arm.settings and group.names[name] != name:
            shown[arm.label] = group.names[name]
    # One label may begin another, as `window=5` begins `window=50`.
    labels = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
    return re.sub(rf"(?<!\S)(?:{labels})", lambda found: shown[found[0]], sentence)


def _board(group: GroupFigures) -> pd.DataFrame:
    """The short leaderboard of the forecasts, under the display names."""
    standing = group.standing
    board = boards.brief(standing, METRICS_SHOWN, with_run_columns=False)
    inside = standing.table["in_confidence_set"].map({True: "yes", False: "no"})
    board["in confidence set"] = [*inside, *[""] * len(standing.baselines)]
    names: list[str] = [group.names[name] for name in standing.table.index]
    names += [f"baseline: {group.table.baselines[name]}" for name in standing.baselines.index]
    return board.set_axis(pd.Index(names, name=group.table.heading))


def _trading_keys(standing: Standing) -> list[str]:
    return [key for key in TRADING_SHOWN if key in standing.table]


def _trading(group: GroupFigures) -> list[Exhibit]:
    """The backtests beside their benchmark, if there are any."""
    standing = group.standing
    keys = _trading_keys(standing)
    if not keys:
        return []
    ours = standing.table[keys].rename(index=group.names)
    table = pd.concat([ours, standing.benchmark.rename(index=group.table.baselines)])[keys]
    cells = {standing.explain(key).label: text.column(table[key], tiny=False) for key in keys}
    note = "Each run's leading strategy after costs, as a mean over seeds."
    return [
        Exhibit("Backtests", pd.DataFrame(cells, table.index.rename(group.table.heading)), note)
    ]


def _overview_files(tables: list[PaperTable], overviews: list[Exhibit]) -> dict[str, Figure]:
    titles = [
        f"overview {'lookahead' if table.standings[0].group.first.lookahead else ''} {table.target}"
        for table in tables
    ]
    pairs = zip(distinct(titles, " "), overviews, strict=True)
    return {title: one.body for title, one in pairs if isinstance(one.body, Figure)}


def _group_files(
    standings: Sequence[Standing], exhibits: dict[str, list[Exhibit]]
) -> dict[str, Figure]:
    """Each group's figures, by the titles that name their files."""
    figures = {}
    for number, standing in enumerate(standings, 1):
        run = standing.group.first
        prefix = f"panel{number:02}-"
        if run.lookahead:
            prefix += "lookahead-"
        prefix += run.dataset[:40]
        for exhibit in exhibits[standing.group.title]:
            if isinstance(exhibit.body, Figure):
                figures[f"{prefix}-{exhibit.title}"] = exhibit.body
    return figures
