"""The files that a sweep ends with."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nextbell.core.files import write_text
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.paper_table import TableOptions
from nextbell.runs.report import boards, canvas, text
from nextbell.runs.report.canvas import COLOURS, Exhibit
from nextbell.runs.report.diagnostics import curve
from nextbell.runs.report.latex import leaderboard_tex
from nextbell.runs.report.page import write_page
from nextbell.runs.report.paper_formats import as_csv, as_latex, as_markdown
from nextbell.runs.report.pdf import write_figures
from nextbell.runs.store.folder import LEADERBOARD_FILES, replacing
from nextbell.runs.store.records import Unfinished
from nextbell.targets.base import Target
from nextbell.targets.metrics import BASELINES


def curves(
    target: Target, models: Mapping[str, Sequence[pd.DataFrame]], heading: str = ""
) -> list[Exhibit]:
    """One figure for each of the target's curves, with a line a model.

    Args:
        target: Makes the curves. Many targets have none.
        models: Best first. Each has a table of predictions a seed, on the same rows.
        heading: The legend's title.
    """
    drawn = {name: [target.curves(table) for table in tables] for name, tables in models.items()}
    drawn = {name: seeds for name, seeds in drawn.items() if all(seeds)}
    if not drawn:
        return []
    notes = []
    if any(len(seeds) > 1 for seeds in drawn.values()):
        notes.append("A curve is the mean of its seeds' curves.")
    if len(drawn) > len(COLOURS):
        notes.append(
            f"The best {len(COLOURS)} of {len(drawn):,} are named, and the others are grey."
        )
    exhibits = []
    for i, first in enumerate(next(iter(drawn.values()))[0]):
        means = [
            np.mean([seed[i].table["model"] for seed in seeds], axis=0) for seeds in drawn.values()
        ]
        table = pd.DataFrame(np.transpose(means), first.table.index, list(drawn))
        figure = curve(pd.concat([table, first.table["chance"]], axis=1), first.unit, heading)
        exhibits.append(Exhibit(first.title, figure, " ".join([first.note, *notes])))
    return exhibits


INTERVALS = "Lines are 95% intervals that allow for the luck of dates and of seeds, each alone."
SHOWN = 2  # Metrics in a panel's table.


def write_sweep(
    standings: Sequence[Standing],
    unfinished: Sequence[Unfinished],
    out: Path,
    options: TableOptions | None = None,
) -> None:
    """Write report.html, leaderboard.csv and .tex, table.tex, .md and .csv, and figures/*.pdf.

    Args:
        standings: The panels.
        unfinished: The jobs that the page lists as missing.
        out: The folder to write to.
        options: For the paper's table.
    """
    # An earlier report may have had other panels.
    with replacing(out, stale=LEADERBOARD_FILES) as staged:
        _write_files(standings, unfinished, staged, options or TableOptions())


def _write_files(
    standings: Sequence[Standing],
    unfinished: Sequence[Unfinished],
    out: Path,
    options: TableOptions,
) -> None:
    tables = {
        "table.tex": as_latex(standings, options, unfinished),
        "table.md": as_markdown(standings, options, unfinished),
        "table.csv": as_csv(standings, options, unfinished),
        "leaderboard.csv": text.csv(boards.leaderboard(standings)),
        "leaderboard.tex": leaderboard_tex(standings, unfinished),
    }
    for name, content in tables.items():
        write_text(out / name, content)
    shown = [_exhibits(standing) for standing in standings]
    runs = [run for s in standings for arm in s.panel.arms.values() for run in arm.runs]
    switches = list(dict.fromkeys(name for run in runs for name in run.lookahead))
    write_page(
        "sweep.html",
        out / "report.html",
        title="Leaderboard",
        mark=text.mark(switches, all(run.checked for run in runs)),
        warning=" ".join(boards.alarms(standings)),
        warnings=boards.run_warnings(standings),
        runs=len(runs),
        panels=[
            {"standing": s, "span": boards.span(s), "board": _board(s), "exhibits": exhibits}
            for s, exhibits in zip(standings, shown, strict=True)
        ],
        metrics={k: m for s in standings for k, m in boards.leading_metrics(s, SHOWN).items()},
        rules={name: BASELINES.get(name, "") for s in standings for name in s.baselines.index},
        unfinished=pd.DataFrame(
            [(job.state, cause(job)) for job in unfinished],
            pd.Index([job_name(job) for job in unfinished], name="job"),
            ["state", "cause"],
        ),
    )
    for i, (standing, exhibits) in enumerate(zip(standings, shown, strict=True), 1):
        run = standing.panel.first
        start = f"panel{i:02}-{'lookahead-' if run.lookahead else ''}{run.dataset[:40]}"
        figures = {f"{start}-{e.title}": e.body for e in exhibits if isinstance(e.body, Figure)}
        write_figures(figures, out / "figures")


def job_name(job: Unfinished) -> str:
    """The overrides that were typed for a job, or else its folder."""
    return " ".join(f"{key}={value}" for key, value in job.overrides.items()) or job.folder


def cause(job: Unfinished) -> str:
    """Why a job did not finish."""
    return job.error or "It was interrupted, or is still running."


def _board(standing: Standing) -> pd.DataFrame:
    table, blank = standing.table, [""] * len(standing.baselines)
    more = {
        "in confidence set": ["yes" if inside else "no" for inside in table["in_confidence_set"]],
        "training, s": [text.UNDEFINED if s != s else f"{s:,.1f}" for s in table["train_seconds"]],
    }
    return boards.brief(standing, SHOWN).assign(**{k: v + blank for k, v in more.items()})


def _exhibits(standing: Standing) -> list[Exhibit]:
    panel, effects, heading = standing.panel, standing.effects, boards.heading(standing)
    unit = f"change in {standing.loss.replace('_', ' ')} (below 0 is better)"
    exhibits = []
    others = standing.table.drop(standing.reference).query("withheld == ''").rename_axis(heading)
    if len(others):
        table = _written(others).assign(**{"p (Holm)": others["p_holm"].map(text.p_value)})
        note = f"{boards.reference(standing)} p is two-sided, and corrected for all the rows here."
        exhibits += [
            Exhibit("Against the reference", _forest(others, unit), INTERVALS),
            Exhibit(f"Against the reference: {unit}", table, note),
        ]
    # With one factor, its effects are the comparisons above.
    if len(effects) and len(panel.factors) > 1:
        names = [f"{row.factor}: {row.base} → {row.level}" for row in effects.itertuples()]
        effects = effects.set_axis(names)
        note = "The mean over the pairs of configurations that differ in nothing else."
        table = _written(effects).assign(pairs=effects["pairs"].to_numpy())
        exhibits += [
            Exhibit("Effect of each factor", _forest(effects, unit), INTERVALS),
            Exhibit(f"Effect of each factor: {unit}", table, note),
        ]
    ranked = {
        name: [run.predictions for run in panel.arms[name].runs] for name in standing.table.index
    }
    exhibits += curves(panel.first.target, ranked, heading)
    checked = all(arm.checked for arm in panel.arms.values())
    unchecked = "" if checked else "Includes forecasts not checked for look-ahead"
    canvas.stamp(exhibits, text.mark(panel.first.lookahead) or unchecked)
    return exhibits


def _written(changes: pd.DataFrame) -> pd.DataFrame:
    cells = text.column(changes[["change", "low", "high"]].to_numpy().ravel(), tiny=False)
    rows = [
        (change, "cannot be told" if low == text.UNDEFINED else f"{low} to {high}")
        for change, low, high in np.reshape(cells, (-1, 3))
    ]
    return pd.DataFrame(rows, changes.index, ["change", "95% interval"])


def _forest(changes: pd.DataFrame, unit: str) -> Figure:
    figure, axes = canvas.new_figure(height=canvas.height_for(len(changes)))
    y = np.arange(len(changes))
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    axes.hlines(y, changes["low"], changes["high"], color=canvas.COLOURS[0], linewidth=1.4)
    axes.plot(changes["change"].to_numpy(), y, "o", color=canvas.COLOURS[0], markersize=4)
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    axes.set_xlabel(canvas.plain(unit, 60), fontsize=canvas.FONT, loc="right", labelpad=14)
    canvas.name_ticks(axes, "y", changes.index)
    return figure
