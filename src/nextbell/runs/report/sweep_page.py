"""The files that a sweep ends with: its page, its tables and its figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nextbell.core.files import write_text
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.paper_table import TableOptions
from nextbell.runs.report import board_warnings, boards, canvas, text
from nextbell.runs.report.canvas import COLOURS, Exhibit
from nextbell.runs.report.diagnostics import curve
from nextbell.runs.report.latex import leaderboard_tex
from nextbell.runs.report.page import write_page
from nextbell.runs.report.paper_formats import as_csv, as_latex, as_markdown
from nextbell.runs.report.pdf import write_figures
from nextbell.runs.store.folder import LEADERBOARD_FILES, PAGE, is_as_written, replacing
from nextbell.runs.store.records import Unfinished
from nextbell.targets.base import Target
from nextbell.targets.metrics import BASELINES

INTERVALS = "Lines are 95% intervals that allow for the luck of dates and of seeds, each alone."
METRICS_SHOWN = 2  # In a comparison group's table.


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
    # An earlier report may have had figures of other groups.
    with replacing(out, stale=LEADERBOARD_FILES) as staged:
        tables = {
            "table.tex": as_latex(standings, options, unfinished),
            "table.md": as_markdown(standings, options, unfinished),
            "table.csv": as_csv(standings, options, unfinished),
            **_leaderboards(standings, unfinished),
        }
        for name, content in tables.items():
            write_text(staged / name, content)
        exhibits = [_exhibits(standing) for standing in standings]
        _write_page(standings, exhibits, unfinished, staged / PAGE)
        _write_figures(standings, exhibits, staged / "figures")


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


def _write_page(
    standings: Sequence[Standing],
    exhibits: list[list[Exhibit]],
    unfinished: Sequence[Unfinished],
    path: Path,
) -> None:
    runs = [run for standing in standings for run in standing.group.runs]
    switches = list(dict.fromkeys(name for run in runs for name in run.lookahead))
    sections = [
        {"standing": one, "span": boards.span(one), "board": _board(one), "exhibits": own}
        for one, own in zip(standings, exhibits, strict=True)
    ]
    metrics = {}
    for standing in standings:
        metrics.update(boards.leading_metrics(standing, METRICS_SHOWN))
    write_page(
        "sweep.html",
        path,
        title="Leaderboard",
        mark=text.mark(switches, all(run.checked for run in runs)),
        warning=" ".join(board_warnings.on_lookahead(standings)),
        warnings=board_warnings.of_runs(standings),
        runs=len(runs),
        sections=sections,
        metrics=metrics,
        rules={name: BASELINES.get(name, "") for one in standings for name in one.baselines.index},
        unfinished=pd.DataFrame(
            [(job.state, cause(job)) for job in unfinished],
            pd.Index([job_name(job) for job in unfinished], name="job"),
            ["state", "cause"],
        ),
    )


def _write_figures(
    standings: Sequence[Standing], exhibits: list[list[Exhibit]], folder: Path
) -> None:
    for number, (standing, own) in enumerate(zip(standings, exhibits, strict=True), 1):
        run = standing.group.first
        prefix = f"panel{number:02}-"
        if run.lookahead:
            prefix += "lookahead-"
        prefix += run.dataset[:40]
        figures = {f"{prefix}-{one.title}": one.body for one in own if isinstance(one.body, Figure)}
        write_figures(figures, folder)


def _board(standing: Standing) -> pd.DataFrame:
    """The short leaderboard, with two more columns that a page has room for."""
    table = standing.table
    inside = table["in_confidence_set"].map({True: "yes", False: "no"})
    seconds = table["train_seconds"].map("{:,.1f}".format, na_action="ignore")
    blanks = [""] * len(standing.baselines)
    board = boards.brief(standing, METRICS_SHOWN)
    board["in confidence set"] = [*inside, *blanks]
    board["training, s"] = [*seconds.astype(object).fillna(text.UNDEFINED), *blanks]
    return board


def _exhibits(standing: Standing) -> list[Exhibit]:
    group = standing.group
    unit = f"change in {standing.loss.replace('_', ' ')} (below 0 is better)"
    best_first = {
        name: [run.predictions for run in group.arms[name].runs] for name in standing.table.index
    }
    exhibits = [
        *_against_reference(standing, unit),
        *_effects(standing, unit),
        *_curves(group.first.target, best_first, boards.heading(standing)),
    ]
    if group.first.lookahead:
        canvas.stamp(exhibits, text.mark(group.first.lookahead))
    elif not all(run.checked for run in group.runs):
        canvas.stamp(exhibits, "Includes forecasts not checked for look-ahead")
    return exhibits


def _against_reference(standing: Standing, unit: str) -> list[Exhibit]:
    others = standing.table.drop(standing.reference).query("withheld == ''")
    if others.empty:
        return []
    others = others.rename_axis(boards.heading(standing))
    table = _changes_as_text(others)
    table["p (Holm)"] = others["p_holm"].map(text.p_value)
    note = f"{boards.reference(standing)} p is two-sided, and corrected for all the rows here."
    return [
        Exhibit("Against the reference", _forest_plot(others, unit), INTERVALS),
        Exhibit(f"Against the reference: {unit}", table, note),
    ]


def _effects(standing: Standing, unit: str) -> list[Exhibit]:
    """The effect of each swept key. With one key, those are the changes against the reference."""
    effects = standing.effects
    if effects.empty or len(standing.group.swept_keys) < 2:
        return []
    names = [f"{row.factor}: {row.base} → {row.level}" for row in effects.itertuples()]
    effects = effects.set_axis(names)
    table = _changes_as_text(effects).assign(pairs=effects["pairs"].to_numpy())
    note = "The mean over the pairs of configurations that differ in nothing else."
    # A figure's title names its PDF file, which users' papers include.
    return [
        Exhibit("Effect of each factor", _forest_plot(effects, unit), INTERVALS),
        Exhibit(f"Effect of each factor: {unit}", table, note),
    ]


def _curves(
    target: Target, models: Mapping[str, Sequence[pd.DataFrame]], heading: str
) -> list[Exhibit]:
    """One figure for each of the target's curves, with a line a model.

    Args:
        target: Makes the curves. Many targets have none.
        models: Best first. Each has a table of predictions a seed, on the same rows.
        heading: The legend's title.
    """
    curves = {name: [target.curves(table) for table in tables] for name, tables in models.items()}
    curves = {name: seeds for name, seeds in curves.items() if all(seeds)}
    if not curves:
        return []
    notes = []
    if any(len(seeds) > 1 for seeds in curves.values()):
        notes.append("A curve is the mean of its seeds' curves.")
    if len(curves) > len(COLOURS):
        notes.append(
            f"The best {len(COLOURS)} of {len(curves):,} are named, and the others are grey."
        )
    exhibits = []
    of_first_run = next(iter(curves.values()))[0]
    for i, example in enumerate(of_first_run):
        means = [
            np.mean([seed[i].table["model"] for seed in seeds], axis=0) for seeds in curves.values()
        ]
        table = pd.DataFrame(np.transpose(means), example.table.index, list(curves))
        figure = curve(pd.concat([table, example.table["chance"]], axis=1), example.unit, heading)
        exhibits.append(Exhibit(example.title, figure, " ".join([example.note, *notes])))
    return exhibits


def _changes_as_text(changes: pd.DataFrame) -> pd.DataFrame:
    cells = text.column(changes[["change", "low", "high"]].to_numpy().ravel(), tiny=False)
    rows = [
        (change, "cannot be told" if low == text.UNDEFINED else f"{low} to {high}")
        for change, low, high in np.reshape(cells, (-1, 3))
    ]
    return pd.DataFrame(rows, changes.index, ["change", "95% interval"])


def _forest_plot(changes: pd.DataFrame, unit: str) -> Figure:
    figure, axes = canvas.new_figure(height=canvas.height_for(len(changes)))
    y = np.arange(len(changes))
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    axes.hlines(y, changes["low"], changes["high"], color=COLOURS[0], linewidth=1.4)
    axes.plot(changes["change"].to_numpy(), y, "o", color=COLOURS[0], markersize=4)
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    axes.set_xlabel(canvas.plain(unit, 60), fontsize=canvas.FONT, loc="right", labelpad=14)
    canvas.name_ticks(axes, "y", changes.index)
    return figure
