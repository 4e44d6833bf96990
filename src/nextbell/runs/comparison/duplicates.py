"""Configurations that gave the same forecasts, and why they did."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextbell.core.findings import Finding
from nextbell.experiment.idle import sentences
from nextbell.experiment.result import Result
from nextbell.runs.comparison.arms import Arm, differing_keys, named
from nextbell.runs.comparison.groups import ComparisonGroup

TRADING = ("backtest", "portfolio")  # The settings that change no forecast.


@dataclass(frozen=True)
class Duplicates:
    """Two or more arms with the same forecasts, although their settings should tell them apart.

    Attributes:
        names: The arms' names in their comparison group.
        warning: Says which they are, and why.
        reason: Only why.
        causes: The runs' own warnings of idle settings, where `warning` gives those as the reason.
    """

    names: list[str]
    warning: str
    reason: str
    causes: list[Finding]


def duplicates_in(group: ComparisonGroup) -> list[Duplicates]:
    """Each set of arms that forecast alike, unless they differ only in how they trade."""
    found = []
    for names in alike(group):
        arms = [group.arms[name] for name in names]
        if differ_only_in_trading(arms):
            continue
        causes = _idle_differences([arm.runs[0] for arm in arms])
        reason = " ".join(causes) or _other_reason(arms)
        labels = named([arm.label for arm in arms])
        warning = f"{labels} gave the same forecasts. {reason}"
        found.append(Duplicates(names, warning, reason, causes))
    return found


def alike(group: ComparisonGroup) -> list[list[str]]:
    """The names of the group's arms, in sets of two or more with the same forecasts."""
    forecasts = {name: _forecasts_by_seed(arm) for name, arm in group.arms.items()}
    sets: list[list[str]] = []
    for name in group.arms:
        for names in sets:
            if _same_forecasts(forecasts[names[0]], forecasts[name]):
                names.append(name)
                break
        else:
            sets.append([name])
    return [names for names in sets if len(names) > 1]


def differ_only_in_trading(arms: Sequence[Arm]) -> bool:
    """Whether only the backtest or the portfolio parts these arms, so that they forecast alike."""
    keys = differing_keys(arms)
    if keys and all(key.startswith(TRADING) for key in keys):
        return True
    origins = [arm.runs[0].origin for arm in arms]
    methods = [{k: v for k, v in origin.config.items() if k not in TRADING} for origin in origins]
    is_one_method = all(method == methods[0] for method in methods)
    return is_one_method and len({origin.arm for origin in origins}) > 1


def _idle_differences(runs: Sequence[Result]) -> list[Finding]:
    """The warnings of the settings that part these runs and did nothing."""
    changed = _changed_keys(runs)
    warnings = []
    for run in runs:
        idle = {key: why for key, why in run.idle.items() if key.partition(".")[0] in changed}
        warnings += sentences(idle, run.origin)
    return list(dict.fromkeys(warnings))


def _other_reason(arms: Sequence[Arm]) -> str:
    digests = {arm.runs[0].origin.arm for arm in arms}
    if len(digests) == 1 and all(digests):
        return "They are one configuration."
    keys = " and ".join(differing_keys(arms)) or "what parts them"
    return f"On this data, {keys} made no difference."


def _changed_keys(runs: Sequence[Result]) -> set[str]:
    """The top-level keys that were typed differently for the runs, or that differ between them."""
    first, *others = (run.origin for run in runs)
    changed = set()
    for other in others:
        for ours, theirs in ((first.overrides, other.overrides), (first.config, other.config)):
            changed |= {key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key)}
        changed |= set(first.idle) ^ set(other.idle)
    return {key.partition(".")[0] for key in changed} - {"seed"}


def _forecasts_by_seed(arm: Arm) -> dict[int, np.ndarray]:
    """(forecasts, 2): `y_pred`, and the `probability` or else NaN."""
    return {
        run.origin.seed: run.predictions.reindex(columns=["y_pred", "probability"]).to_numpy(float)
        for run in arm.runs
    }


def _same_forecasts(ours: dict[int, np.ndarray], theirs: dict[int, np.ndarray]) -> bool:
    """Whether they share a seed, and agree on each that they share, but for single precision."""
    seeds = ours.keys() & theirs.keys()
    return bool(seeds) and all(
        np.allclose(ours[seed], theirs[seed], rtol=1e-7, atol=0, equal_nan=True) for seed in seeds
    )
