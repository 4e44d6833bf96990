"""Each comparison group's configurations, scored on their common rows, compared and judged.

`columns.py` declares the columns, and is the place to add one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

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
from nextbell.runs.comparison.arms import distinct, setting, spelling
from nextbell.runs.comparison.columns import (
    DEFLATED_SHARPE,
    OF_BENCHMARK,
    RUN_COLUMNS,
    backtest_values,
    benchmark_run,
    run_values,
    with_riskless_seeds,
)
from nextbell.runs.comparison.duplicates import TRADING, Duplicates, duplicates_in
from nextbell.runs.comparison.groups import ComparisonGroup, comparison_groups
from nextbell.runs.comparison.overfitting import backtest_overfitting, choice_by_validation
from nextbell.runs.comparison.wording import notices_of, verdict_of
from nextbell.targets.base import Target
from nextbell.targets.metrics import Metric
from nextbell.targets.tables import Columns, columns_of

Forecasts = Mapping[str, Sequence[Columns]]  # By arm, a table of forecasts and truth for each seed.
Losses = dict[str, dict[str, SeededLoss]]  # By the loss's name, and then by arm.


@dataclass(frozen=True)
class Standing:
    """One comparison group's leaderboard.

    Attributes:
        group: The configurations and their runs.
        metrics: The names of the metrics, the target's leading one first.
        table: A row for each configuration, best first, by its name in `group`.
            docs/comparisons.md explains the columns.
        baselines: A row of metrics for each naive baseline.
        benchmark: A row for the backtest's benchmark, such as buy and hold; none without one.
        loss: The name of the loss in which changes are measured.
        losses: That loss, of each configuration that takes part in the comparisons.
        reference: The configuration that the others are compared with.
        reference_reason: Why it is that one.
        stand_in: Whether it stands in for a reference that was asked for and is missing here.
        effects: The change in loss from moving each swept key; see `factor_effects`.
        verdict: Whether any configuration shows skill, in words.
        notices: What else a reader of this table should know.
        choices: Which one validation would have chosen, and how far the best backtest is luck.
            The second is said only if trading was swept, or if a backtest beat its benchmark.
        duplicates: The configurations that gave the same forecasts.
    """

    group: ComparisonGroup
    metrics: list[str]
    table: pd.DataFrame
    baselines: pd.DataFrame
    benchmark: pd.DataFrame
    loss: str
    losses: dict[str, SeededLoss]
    reference: str
    reference_reason: str
    stand_in: bool
    effects: pd.DataFrame
    verdict: str
    notices: list[str]
    choices: list[str]
    duplicates: list[Duplicates]

    @property
    def shown(self) -> list[str]:
        """What the paper's table can show: the metrics, and those of `RUN_COLUMNS` that it has."""
        others = [*RUN_COLUMNS, "deflated_sharpe"]
        return [*self.metrics, *(key for key in others if key in self.table)]

    def explain(self, key: str) -> Metric:
        """The title, the unit and the meaning of one of `shown`."""
        if key in self.metrics:
            return self.group.first.target.explain(key)
        if key == "deflated_sharpe":
            return DEFLATED_SHARPE
        return RUN_COLUMNS[key].metric


def standings(
    results: Sequence[Result], reference: Mapping[str, str] | None = None
) -> list[Standing]:
    """A leaderboard for each set of runs that forecast the same outcomes.

    Args:
        results: Runs of any datasets, targets and seeds.
        reference: The settings of the configuration to compare with, such as `{"model": "lstm"}`.
            By default, those that a run names as its sweep's reference.
    """
    wanted = dict(reference or _sweeps_reference(results))
    groups = comparison_groups(results)
    judged_groups = sum(not group.first.lookahead for group in groups)
    return [_standing(group, wanted, judged_groups) for group in groups]


def _standing(group: ComparisonGroup, wanted: dict[str, str], judged_groups: int) -> Standing:
    target = group.first.target
    lags = overlap(group.first.predictions)
    forecasts = {
        name: [columns_of(run.predictions) for run in arm.runs] for name, arm in group.arms.items()
    }
    baseline_forecasts = _baseline_forecasts(group)
    losses = _losses(group, forecasts, lags)
    loss_name = next(iter(losses))
    reference, reference_reason, missed = _reference(group, wanted)
    # Forecasts that get no verdict take no part in the comparisons either.
    compared = {
        name: loss
        for name, loss in losses[loss_name].items()
        if not group.arms[name].withheld or name == reference
    }

    metrics, table = _scores(group, forecasts)
    table = table.join(_skill(group, losses, baseline_forecasts, lags, judged_groups))
    deflated, on_overfitting = backtest_overfitting(group)
    table = table.join(deflated)
    inside = pd.Series(confidence_set(list(compared.values()), lags), list(compared))
    table["in_confidence_set"] = inside.reindex(table.index, fill_value=False)
    table["reference"] = table.index == reference
    table = table.join(against_reference(compared, reference, lags))
    table = table.sort_values(target.headline, ascending=not target.higher_is_better, kind="stable")
    table = table.sort_values("withheld", key=lambda reasons: reasons != "", kind="stable")

    baselines = _baseline_scores(target, baseline_forecasts)
    benchmark = _benchmark_scores([*group.arms[reference].runs, *group.runs])
    if not _trading_is_in_question(group, table, benchmark):
        on_overfitting = ""
    remarks = {name: {target.remark(seed) for seed in seeds} for name, seeds in forecasts.items()}
    return Standing(
        group=group,
        metrics=metrics,
        table=table,
        baselines=baselines,
        benchmark=benchmark,
        loss=loss_name,
        losses=compared,
        reference=reference,
        reference_reason=reference_reason,
        stand_in=bool(missed),
        effects=_effects(group, compared, reference, lags),
        verdict=verdict_of(group, table, baselines, remarks, judged_groups),
        notices=missed + notices_of(group, remarks),
        choices=list(filter(None, [choice_by_validation(group, table), on_overfitting])),
        duplicates=duplicates_in(group),
    )


def _baseline_forecasts(group: ComparisonGroup) -> dict[str, Forecasts]:
    """By baseline, the forecasts of it that each arm's seeds must beat.

    A baseline is fitted on its run's own training rows, so each run meets its own. A run from
    before a baseline existed meets another run's, which forecasts the same rows.
    """
    of_any_run = {name: table for run in group.runs for name, table in run.baselines.items()}
    by_baseline: dict[str, Forecasts] = {}
    for baseline, borrowed in of_any_run.items():
        by_baseline[baseline] = {
            name: [columns_of(run.baselines.get(baseline, borrowed)) for run in arm.runs]
            for name, arm in group.arms.items()
        }
    return by_baseline


def _baseline_scores(target: Target, baselines: Mapping[str, Forecasts]) -> pd.DataFrame:
    """A row of metrics for each baseline: the mean over the arms' first seeds."""
    scores = {
        baseline: _metrics(target, [seeds[0] for seeds in by_arm.values()]).mean()
        for baseline, by_arm in baselines.items()
    }
    return pd.DataFrame(scores).T


def _benchmark_scores(runs: Sequence[Result]) -> pd.DataFrame:
    scores = {name: backtest_values(run) for name, run in benchmark_run(runs).items()}
    return pd.DataFrame(scores).T.filter(OF_BENCHMARK).dropna(how="all")


def _trading_is_in_question(
    group: ComparisonGroup, table: pd.DataFrame, benchmark: pd.DataFrame
) -> bool:
    if any(key.startswith(TRADING) for key in group.swept_keys):
        return True
    if "sharpe" not in table or "sharpe" not in benchmark:
        return False
    return bool(table["sharpe"].max() > benchmark["sharpe"].max())


def _scores(group: ComparisonGroup, forecasts: Forecasts) -> tuple[list[str], pd.DataFrame]:
    """The metrics' names, and by arm the mean and spread of each metric and of `RUN_COLUMNS`."""
    target = group.first.target
    scores = {name: _metrics(target, seeds) for name, seeds in forecasts.items()}
    means = pd.DataFrame({name: seeds.mean(skipna=False) for name, seeds in scores.items()}).T
    spreads = pd.DataFrame({name: seeds.std(skipna=False) for name, seeds in scores.items()}).T
    metrics = list(dict.fromkeys([target.headline, *next(iter(scores.values())), *means]))

    arms = group.arms.values()
    columns: dict[str, object] = {
        "seeds": [len(arm.runs) for arm in arms],
        "random": [arm.random for arm in arms],
        "n_test": len(group.first.predictions),
        "withheld": [arm.withheld for arm in arms],
    }
    for key in metrics:
        columns[key] = means[key]
        columns[f"{key}_std"] = spreads[key]
    by_run = pd.concat(
        {
            name: with_riskless_seeds(pd.DataFrame([run_values(run) for run in arm.runs]))
            for name, arm in group.arms.items()
        }
    )
    by_arm = by_run.groupby(level=0)
    for key in by_run.columns.drop(metrics, errors="ignore"):
        columns[key] = by_arm[key].mean()
        columns[f"{key}_std"] = by_arm[key].std()
    return metrics, pd.DataFrame(columns, index=list(group.arms))


def _skill(
    group: ComparisonGroup,
    losses: Losses,
    baselines: Mapping[str, Forecasts],
    lags: int,
    judged_groups: int,
) -> pd.DataFrame:
    """The tests against the baselines, with NaN for an arm whose verdict is withheld."""
    table = pd.DataFrame(np.nan, list(group.arms), ["p_value", "p_corrected"])
    tested = [name for name, arm in group.arms.items() if not arm.withheld]
    if tested:
        baseline_losses = {name: _losses(group, own, lags) for name, own in baselines.items()}
        to_beat = {name: hurdles(_met_by(name, baseline_losses), lags) for name in tested}
        # Skill is winning every contest. There is one for each baseline and each kind of loss.
        contests = []
        for baseline, loss in product(baselines, losses):
            ours = [losses[loss][name] for name in tested]
            theirs = [SeededLoss(to_beat[name][baseline][loss]) for name in tested]
            contests.append(list(zip(ours, theirs, strict=True)))
        alone, corrected = skill_p_values(contests, lags)
        table.loc[tested, "p_value"] = alone
        if not group.first.lookahead:
            # Groups are so many more chances of a false claim, and share no dates to resample.
            table.loc[tested, "p_corrected"] = np.minimum(1, corrected * judged_groups)
    return table.assign(skill=table["p_corrected"] < LEVEL)


def _met_by(arm: str, baselines: Mapping[str, Losses]) -> dict[str, dict[str, np.ndarray]]:
    """By baseline and then by loss, the daily losses that one arm is tested against."""
    return {
        baseline: {loss: by_arm[arm].by_date for loss, by_arm in losses.items()}
        for baseline, losses in baselines.items()
    }


def _losses(group: ComparisonGroup, forecasts: Forecasts, lags: int) -> Losses:
    losses: Losses = {}
    for name, arm in group.arms.items():
        seeds = distinct([str(run.origin.seed) for run in arm.runs], " #")
        daily = [group.first.target.daily_losses(table) for table in forecasts[name]]
        for loss in daily[0]:
            by_seed = pd.DataFrame(np.transpose([one[loss] for one in daily]), columns=seeds)
            losses.setdefault(loss, {})[name] = SeededLoss.of(by_seed, lags, arm.random)
    tested = [name for name, arm in group.arms.items() if not arm.withheld]
    return {
        loss: by_arm | pooled({name: by_arm[name] for name in tested})
        for loss, by_arm in losses.items()
    }


def _effects(
    group: ComparisonGroup, losses: Mapping[str, SeededLoss], reference: str, lags: int
) -> pd.DataFrame:
    # Another tool's forecasts have settings in name only.
    settings = {name: group.arms[name].settings for name in losses if group.arms[name].checked}
    grid = pd.DataFrame(list(settings.values()), list(settings), group.swept_keys)
    return factor_effects(losses, grid, group.arms[reference].settings, lags)


def _metrics(target: Target, tables: Sequence[Columns]) -> pd.DataFrame:
    return pd.DataFrame([target.metrics(table) for table in tables])


def _sweeps_reference(results: Sequence[Result]) -> dict[str, str]:
    """The reference that the runs' configurations name; of several, the first by its text."""
    named = [sorted(run.origin.reference.items()) for run in results if run.origin.reference]
    return dict(min(named, default=[]))


def _reference(group: ComparisonGroup, wanted: dict[str, str]) -> tuple[str, str, list[str]]:
    """The reference arm's name, why it is the one, and a notice if it is not the one asked for."""
    first = min(group.arms, key=lambda name: bool(group.arms[name].withheld))
    if not wanted:
        return first, "it is the first by label", []

    def is_wanted(run: Result) -> bool:
        return all(setting(run, key) == spelling(key, value) for key, value in wanted.items())

    matches = [name for name, arm in group.arms.items() if any(map(is_wanted, arm.runs))]
    asked = " ".join(f"{key}={value}" for key, value in wanted.items())
    if len(matches) == 1:
        return matches[0], "the configuration names it", []
    if matches:
        return matches[0], f"it is the first of {len(matches)} that match {asked}", []
    missed = f"No configuration matches the reference {asked}, so the first by label stands in."
    return first, "it is the first by label", [missed]
