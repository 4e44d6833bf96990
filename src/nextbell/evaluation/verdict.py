"""Scores, their intervals, and whether they show skill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.stats.bootstrap import interval, resamples
from nextbell.stats.comparison import diebold_mariano, pesaran_timmermann
from nextbell.targets.base import Columns, Target, columns_of

LEVEL = 0.05


@dataclass(frozen=True)
class Scores:
    """`comparisons` has each baseline's p-value, and `p_value` is the largest of them."""

    model: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    baselines: dict[str, dict[str, float]]
    comparisons: dict[str, float]
    n_test: int
    p_value: float
    skill: bool
    verdict: str
    pesaran_timmermann: float | None


def overlap(table: pd.DataFrame) -> int:
    """How many forecasts in a row share a bar of their outcomes: at most the horizon."""
    later = table["date"].searchsorted(table["target_date"])
    return int((later - np.arange(len(table))).max())


def compare(
    target: Target, model: Columns, baselines: Mapping[str, Columns], lags: int
) -> dict[str, float]:
    """Each baseline's Diebold-Mariano p-value; the largest, for a target with several losses."""
    ours = target.losses(model)
    return {
        name: max(
            diebold_mariano(ours[key], loss, lags) for key, loss in target.losses(table).items()
        )
        for name, table in baselines.items()
    }


def metric_intervals(target: Target, table: Columns, lags: int) -> dict[str, tuple[float, float]]:
    draws = pd.DataFrame(
        target.metrics({name: column[rows] for name, column in table.items()})
        for rows in resamples(len(table["y_true"]), lags)
    )
    return {str(name): interval(column.to_numpy()) for name, column in draws.items()}


def judge(
    target: Target,
    forecasts: pd.DataFrame,
    baselines: Mapping[str, pd.DataFrame],
    lookahead: Sequence[str] = (),
    checked: bool = True,
) -> Scores:
    """All tables hold the truth, for the same dates in order."""
    model = columns_of(forecasts)
    rivals = {name: columns_of(table) for name, table in baselines.items()}
    lags = overlap(forecasts)
    comparisons = compare(target, model, rivals, lags)
    hardest = max(comparisons, key=comparisons.__getitem__)
    p_value = comparisons[hardest]
    metrics = target.metrics(model)
    rival_metrics = {name: target.metrics(table) for name, table in rivals.items()}
    key = target.headline
    figures = (
        f"{key} {metrics[key]:.4g} against {rival_metrics[hardest][key]:.4g} for {hardest}, "
        f"p = {p_value:.2g}, {len(forecasts):,} forecasts"
    )
    skill = p_value < LEVEL and not lookahead
    if lookahead:
        verdict = f"{lookahead_warning(lookahead)} It gets no verdict ({figures})."
    elif skill:
        verdict = f"Skill: the model beats every naive baseline ({figures})."
    else:
        verdict = f"No skill shown: the model does not beat every naive baseline ({figures})."
    independent_classes = target.task.classifies and lags == 1
    return Scores(
        model=metrics,
        intervals=metric_intervals(target, model, lags),
        baselines=rival_metrics,
        comparisons=comparisons,
        n_test=len(forecasts),
        p_value=p_value,
        skill=skill,
        verdict=verdict if checked else f"Not checked for look-ahead. {verdict}",
        pesaran_timmermann=(
            pesaran_timmermann(model["y_true"], model["y_pred"]) if independent_classes else None
        ),
    )


def lookahead_warning(switches: Sequence[str]) -> str:
    return f"LOOK-AHEAD ({', '.join(switches)}): nobody could have had this result on the day."
