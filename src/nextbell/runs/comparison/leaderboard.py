"""Every panel's configurations, scored on their common rows, compared and judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.experiment.evaluation.comparison import (
    against_reference,
    confidence_set,
    factor_effects,
    skill_p_values,
)
from nextbell.experiment.evaluation.verdict import LEVEL, hurdles, overlap
from nextbell.experiment.result import Result
from nextbell.numerics.stats.seeds import SeededLoss, pooled
from nextbell.runs.comparison.arms import Arm, distinct, setting, spelling
from nextbell.runs.comparison.figures import FIGURES, choice_by_validation, figures, overfitting
from nextbell.runs.comparison.panels import Panel, panels_of
from nextbell.runs.comparison.wording import equal_rows, notices_of, verdict_of
from nextbell.targets.base import Target
from nextbell.targets.metrics import Metric
from nextbell.targets.tables import Columns, columns_of

Seeds = Mapping[str, Sequence[Columns]]  # By arm, a table of forecasts and truth for each seed.
Losses = dict[str, dict[str, SeededLoss]]  # By the loss's name, and then by arm.


@dataclass(frozen=True)
class Standing:
    """One panel's leaderboard.

    Attributes:
        panel: The configurations and their runs.
        metrics: The names of the metrics, the target's leading one first.
        table: A row for each configuration, best first, by its name in `panel`.
            docs/comparisons.md explains the columns.
        baselines: A row of metrics for each naive baseline.
        loss: The name of the loss in which changes are measured.
        reference: The configuration that the others are compared with.
        reference_reason: Why it is that one.
        stand_in: Whether it stands in for a reference that was asked for and is missing here.
        effects: The change in loss from moving each factor; see `factor_effects`.
        verdict: Whether any configuration shows skill, in words.
        choices: Which one validation would have chosen, and how far the best backtest is luck.
        notices: What else a reader of this table should know.
        equal: By a configuration's name, which others gave the same forecasts, and why.
    """

    panel: Panel
    metrics: list[str]
    table: pd.DataFrame
    baselines: pd.DataFrame
    loss: str
    reference: str
    reference_reason: str
    stand_in: bool
    effects: pd.DataFrame
    verdict: str
    notices: list[str]
    choices: list[str]
    equal: dict[str, str]

    @property
    def shown(self) -> list[str]:
        """What the paper's table can show: the metrics, and the runs' other figures."""
        return [*self.metrics, *(key for key in FIGURES if key in self.table)]

    def explain(self, key: str) -> Metric:
        """One of those in words."""
        return self.panel.first.target.explain(key) if key in self.metrics else FIGURES[key]


def standings(
    results: Sequence[Result], reference: Mapping[str, str] | None = None
) -> list[Standing]:
    """A leaderboard for each set of runs that forecast the same outcomes.

    Args:
        results: Runs of any datasets, targets and seeds.
        reference: The settings of the configuration to compare with. By default, those that a run
            names as its sweep's reference.

    Example:
        >>> (standing,) = standings([lstm, gru], {"model": "lstm"})
        >>> standing.table.loc["gru", ["accuracy", "p_corrected", "p_holm"]]
    """
    named = sorted(sorted(run.origin.reference.items()) for run in results if run.origin.reference)
    wanted = dict(reference or (named[0] if named else {}))
    panels = panels_of(results)
    judged = sum(not panel.first.lookahead for panel in panels)
    return [_standing(panel, wanted, judged) for panel in panels]


def _standing(panel: Panel, wanted: dict[str, str], judged: int) -> Standing:
    target, arms, lags = panel.first.target, panel.arms, overlap(panel.first.predictions)
    ours = {name: [columns_of(run.predictions) for run in arm.runs] for name, arm in arms.items()}
    # A baseline is fitted on its run's own training rows, so each arm meets its own. A run from
    # before a baseline existed meets another run's, which forecasts the same rows.
    runs = [run for arm in arms.values() for run in arm.runs]
    borrowed = {name: table for run in runs for name, table in run.baselines.items()}
    rivals = {
        baseline: {
            name: [columns_of(run.baselines.get(baseline, table)) for run in arm.runs]
            for name, arm in arms.items()
        }
        for baseline, table in borrowed.items()
    }
    losses = _losses(panel, ours, lags)
    loss, leading = next(iter(losses.items()))
    reference, reason, missed = _reference(panel, wanted)
    metrics, table = _scores(panel, ours)
    table = table.join(_skill(panel, losses, rivals, lags, judged))

    deflated, on_luck = overfitting(panel)
    table = table.join(deflated)

    # Forecasts that get no verdict take no part in the comparisons either.
    compared = {k: v for k, v in leading.items() if not arms[k].withheld or k == reference}
    inside = pd.Series(confidence_set(list(compared.values()), lags), list(compared))
    table["in_confidence_set"] = inside.reindex(table.index, fill_value=False)
    table["reference"] = table.index == reference
    table = table.join(against_reference(compared, reference, lags))
    table = table.sort_values(target.headline, ascending=not target.higher_is_better, kind="stable")
    table = table.sort_values("withheld", key=lambda reasons: reasons != "", kind="stable")

    # Another tool's forecasts have settings in name only.
    settings = {name: arms[name].settings for name in compared if arms[name].checked}
    grid = pd.DataFrame(list(settings.values()), list(settings), panel.factors)
    baselines = pd.DataFrame(
        {
            name: _metrics(target, [seeds[0] for seeds in tables.values()]).mean()
            for name, tables in rivals.items()
        }
    ).T
    remarks = {name: {target.remark(seed) for seed in seeds} for name, seeds in ours.items()}
    return Standing(
        panel=panel,
        metrics=metrics,
        table=table,
        baselines=baselines,
        loss=loss,
        reference=reference,
        reference_reason=reason,
        stand_in=bool(missed),
        effects=factor_effects(compared, grid, arms[reference].settings, lags),
        verdict=verdict_of(panel, table, baselines, remarks, judged),
        notices=missed + notices_of(panel, remarks),
        choices=list(filter(None, [choice_by_validation(panel, table), on_luck])),
        equal=equal_rows(panel),
    )


def _scores(panel: Panel, tables: Seeds) -> tuple[list[str], pd.DataFrame]:
    """The metrics' names, and each arm's means and spreads over its seeds, counts and times."""
    target, arms = panel.first.target, panel.arms.values()
    scores = {name: _metrics(target, seeds) for name, seeds in tables.items()}
    means = pd.DataFrame({name: seeds.mean(skipna=False) for name, seeds in scores.items()}).T
    spreads = pd.DataFrame({name: seeds.std(skipna=False) for name, seeds in scores.items()}).T
    metrics = list(dict.fromkeys([target.headline, *next(iter(scores.values())), *means]))
    columns: dict[str, object] = {
        "seeds": [len(arm.runs) for arm in arms],
        "random": [arm.random for arm in arms],
        "n_test": len(panel.first.predictions),
        "withheld": [arm.withheld for arm in arms],
    }
    for key in metrics:
        columns |= {key: means[key], f"{key}_std": spreads[key]}
    others = pd.DataFrame([figures(run) for arm in arms for run in arm.runs])
    by_arm = others.groupby([name for name, arm in panel.arms.items() for _ in arm.runs])
    for key in others.columns.drop(metrics, errors="ignore"):
        columns |= {key: by_arm[key].mean(), f"{key}_std": by_arm[key].std()}
    return metrics, pd.DataFrame(columns, index=list(panel.arms))


def _skill(
    panel: Panel,
    losses: Losses,
    rivals: Mapping[str, Seeds],
    lags: int,
    judged: int,
) -> pd.DataFrame:
    """The tests against the baselines, with NaN for an arm whose verdict is withheld."""
    table = pd.DataFrame(np.nan, list(panel.arms), ["p_value", "p_corrected"])
    if tested := [name for name, arm in panel.arms.items() if not arm.withheld]:
        theirs = {baseline: _losses(panel, tables, lags) for baseline, tables in rivals.items()}
        needed = {
            name: hurdles(
                {
                    rule: {key: own[key][name].by_date for key in own}
                    for rule, own in theirs.items()
                },
                lags,
            )
            for name in tested
        }
        contests = [
            [(losses[key][name], SeededLoss(needed[name][baseline][key])) for name in tested]
            for baseline in rivals
            for key in losses
        ]
        alone, corrected = skill_p_values(contests, lags)
        table.loc[tested, "p_value"] = alone
        if not panel.first.lookahead:
            # Panels are so many more chances of a false claim, and share no dates to resample.
            table.loc[tested, "p_corrected"] = np.minimum(1, corrected * judged)
    return table.assign(skill=table["p_corrected"] < LEVEL)


def _losses(panel: Panel, tables: Seeds, lags: int) -> Losses:
    losses: Losses = {}
    for name, arm in panel.arms.items():
        daily = [panel.first.target.daily_losses(table) for table in tables[name]]
        for key in daily[0]:
            by_seed = pd.DataFrame(np.transpose([one[key] for one in daily]), columns=_seeds(arm))
            losses.setdefault(key, {})[name] = SeededLoss.of(by_seed, lags, arm.random)
    judged = [name for name, arm in panel.arms.items() if not arm.withheld]
    return {key: by_arm | pooled({k: by_arm[k] for k in judged}) for key, by_arm in losses.items()}


def _seeds(arm: Arm) -> list[str]:
    return distinct([str(run.origin.seed) for run in arm.runs], " #")


def _metrics(target: Target, tables: Sequence[Columns]) -> pd.DataFrame:
    return pd.DataFrame([target.metrics(table) for table in tables])


def _reference(panel: Panel, wanted: dict[str, str]) -> tuple[str, str, list[str]]:
    """The reference arm's name, why it is the one, and a notice if it is not the one asked for."""
    asked = " ".join(f"{key}={value}" for key, value in wanted.items())
    matches = [
        name
        for name, arm in panel.arms.items()
        if any(all(setting(r, k) == spelling(k, v) for k, v in wanted.items()) for r in arm.runs)
    ]
    if wanted and len(matches) == 1:
        return matches[0], "the configuration names it", []
    if wanted and matches:
        return matches[0], f"it is the first of {len(matches)} that match {asked}", []
    missed = f"No configuration matches the reference {asked}, so the first by label stands in."
    first = min(panel.arms, key=lambda name: bool(panel.arms[name].withheld))
    return first, "it is the first by label", [missed] if wanted else []
