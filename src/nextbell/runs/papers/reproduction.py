"""Our figures for a paper, from the folders of its sweeps, beside the published ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextbell.experiment.config.overrides import job_folder
from nextbell.experiment.result import Result
from nextbell.forecaster.explain import FIT_SCORES
from nextbell.runs.papers.paper import METHOD, Paper, Sweep
from nextbell.runs.store import records
from nextbell.targets.metrics import Metric
from nextbell.targets.tables import columns_of

COLUMNS = [
    "lookahead", "reading", "market", "arm", "measure", "published", "ours", "low", "high",
    "naive", "naive_name", "seeds", "skilled_seeds", "constant_seeds", "higher_is_better",
]  # fmt: skip


@dataclass(frozen=True)
class OverMarkets:
    """The method's figures on a paper's markets, as the fields of its `lead` name them.

    Attributes:
        lowest: The lowest of the markets' figures.
        highest: The highest.
        mean: Their mean.
        naive: The mean of each market's best naive baseline.
    """

    lowest: float
    highest: float
    mean: float
    naive: float = np.nan


@dataclass(frozen=True)
class Reproduction:
    """Our figures for a paper, beside the published ones.

    Attributes:
        paper: What was reproduced.
        cells: A row for each reading, market, arm and measure whose jobs have all finished.
            `ours` is the mean over the seeds. `low` and `high` are the means of the ends of their
            95% intervals or, where a run has no interval, the seeds' extremes. `constant_seeds`
            counts the runs whose forecasts are all but constant. The measures `training` and
            `validation` are the main one on those rows.
        metrics: Each measure in words, as the runs' target explains it.
    """

    paper: Paper
    cells: pd.DataFrame
    metrics: dict[str, Metric]

    def of(self, reading: str, arm: str = METHOD, measure: str | None = None) -> pd.DataFrame:
        """The cells of one reading and arm, a row a market; NaN where one is missing."""
        cells = self.cells
        wanted = (cells["reading"] == reading) & (cells["arm"] == arm)
        wanted &= cells["measure"] == (measure or self.paper.measure)
        return cells[wanted].set_index("market").reindex(list(self.paper.markets))

    def lead(self) -> str:
        """The paper's `lead` with its figures filled in; empty if a run that it needs is missing.

        A field names a reading, or `published`, and an attribute of `OverMarkets`.

        Example:
            `Causally it gets {causal.mean:.0%}.` becomes `Causally it gets 53%.`
        """
        paper = self.paper
        published = pd.Series([paper.published(METHOD, i) for i in range(len(paper.markets))])
        fields = {"published": OverMarkets(published.min(), published.max(), published.mean())}
        for key in paper.readings:
            ours = self.of(key)["ours"]
            naive = self.of(key)["naive"]
            if ours.notna().all():
                fields[key] = OverMarkets(ours.min(), ours.max(), ours.mean(), naive.mean())
            elif f"{{{key}." in paper.lead:
                return ""
        return paper.lead.format_map(fields)

    def distances(self) -> pd.Series:
        """Each reading's mean distance from the published figures that all readings have.

        A reading with its own choice of arms has no distance, as it covers only part of the table.
        """
        whole = [key for key, reading in self.paper.readings.items() if not reading.arms]
        cells = self.cells[self.cells["reading"].isin(whole)].dropna(subset="published")
        gaps = cells.assign(gap=(cells["ours"] - cells["published"]).abs())
        table = gaps.pivot(index=["market", "arm"], columns="reading", values="gap")
        return table.dropna().mean().dropna().astype(float)

    def best(self) -> str | None:
        """The reading that is closest to the paper's whole table. Our variants do not compete."""
        distances = self.distances().drop(self.paper.variants, errors="ignore")
        return str(distances.idxmin()) if len(distances) else None

    def reached(self, reading: str) -> list[str]:
        """The markets where the method's interval holds the published figure, or is better.

        A figure that rests on a constant forecast reaches nothing.
        """
        cells = self.of(reading).dropna(subset="ours")
        cells = cells[cells["constant_seeds"].fillna(0) == 0]
        reaches = np.where(
            cells["higher_is_better"].astype(bool),
            cells["high"] >= cells["published"],
            cells["low"] <= cells["published"],
        )
        return list(cells.index[reaches])


def gather(paper: Paper, sweeps: Sequence[Sweep], folder: Path, seeds: int) -> Reproduction:
    """Read the finished jobs of a paper's sweeps.

    Args:
        paper: What was reproduced.
        sweeps: The sweeps to read.
        folder: The reproduction's folder.
        seeds: How many were asked for. An arm is left out unless all of its seeds finished.
    """
    rows = []
    metrics = {}
    for sweep in sweeps:
        actual = paper.actual[sweep.market] if paper.actual else None
        for arm, runs in _finished_arms(sweep, folder, sweep.seeds(seeds)):
            cell = {
                "lookahead": "+".join(runs[0].lookahead),
                "reading": sweep.reading,
                "market": list(paper.markets)[sweep.market],
                "arm": arm,
                "seeds": len(runs),
                "skilled_seeds": sum(run.scores.skill for run in runs),
                "constant_seeds": sum(
                    run.target.is_constant(columns_of(run.predictions)) for run in runs
                ),
            }
            for measure in (paper.measure, *paper.also):
                metrics[measure] = runs[0].target.explain(measure)
                figures = _over_seeds(runs, measure, actual, paper.baseline)
                if measure == paper.measure:
                    figures["published"] = paper.published(arm, sweep.market)
                rows.append(cell | figures | {"measure": measure})
            for part in paper.fit_scores:
                scores = [_fit_score(run, part, paper.measure) for run in runs]
                rows.append(cell | {"measure": part, "ours": np.mean(scores)})
    return Reproduction(paper, pd.DataFrame(rows, columns=COLUMNS), metrics)


def _fit_score(run: Result, part: str, measure: str) -> float:
    """The last fit's score on its `training` or its `validation` rows; NaN if it has none."""
    (table,) = (figure.table for figure in run.stages if figure.title == FIT_SCORES)
    return float(table.loc[part].get(run.target.explain(measure).title, np.nan))


def _finished_arms(sweep: Sweep, folder: Path, seeds: int) -> Iterator[tuple[str, list[Result]]]:
    for arm in sweep.arms:
        # By name, since the folder may also hold jobs of a command with other overrides.
        names = (job_folder([*sweep.overrides, f"arm={arm}", f"seed={i}"]) for i in range(seeds))
        jobs = [folder / sweep.folder / name for name in names]
        whole = (records.finished(job) for job in jobs if not (job / records.STATUS).exists())
        runs = [run for run in whole if run]
        if len(runs) == seeds:
            yield arm, runs


def _over_seeds(
    runs: list[Result], measure: str, actual: object, baseline: str | None
) -> dict[str, Any]:
    """One arm's figures in `Reproduction.cells`. `actual` and `baseline` are as for `Paper`."""

    def value(run: Result, scores: dict[str, float], forecasts: pd.DataFrame) -> float:
        if actual is not None:
            scores = scores | run.target.metrics_against(forecasts, actual)
        return scores[measure]

    ours = [value(run, run.scores.model, run.predictions) for run in runs]
    baselines = pd.DataFrame(
        {
            name: value(run, run.scores.baselines[name], run.baselines[name])
            for name in ([baseline] if baseline else run.baselines)
        }
        for run in runs
    )
    low = min(ours)
    high = max(ours)
    if runs[0].scores.n_test > 1 and measure in runs[0].scores.intervals:
        low, high = np.mean([run.scores.intervals[measure] for run in runs], axis=0)
    higher_is_better = runs[0].target.explain(measure).better == "higher"
    naive = baselines.mean().sort_values(ascending=not higher_is_better, kind="stable")
    return {
        "ours": np.mean(ours),
        "low": low,
        "high": high,
        "naive": naive.iloc[0],
        "naive_name": naive.index[0],
        "higher_is_better": higher_is_better,
    }
