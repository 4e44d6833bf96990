"""Configurations that gave the same forecasts, and why they did."""

from collections.abc import Sequence

import numpy as np

from nextbell.comparison.arms import Arm
from nextbell.comparison.panels import Panel
from nextbell.experiment.idle import sentences
from nextbell.experiment.result import Result

TRADING = ("backtest", "portfolio")


def equal_groups(panel: Panel) -> list[list[str]]:
    """The names of the panel's configurations, in groups of two or more with the same forecasts."""
    groups: list[list[str]] = []
    for name, arm in panel.arms.items():
        group = next((one for one in groups if _same_forecasts(panel.arms[one[0]], arm)), None)
        if group:
            group.append(name)
        else:
            groups.append([name])
    return [group for group in groups if len(group) > 1]


def differing_keys(arms: Sequence[Arm]) -> list[str]:
    """The keys whose values are not the same in all of `arms`."""
    return [key for key in arms[0].settings if len({arm.settings[key] for arm in arms}) > 1]


def differ_only_in_trading(arms: Sequence[Arm]) -> bool:
    """Whether their forecasts are meant to be the same."""
    runs = [arm.runs[0] for arm in arms]
    methods = [{k: v for k, v in run.origin.config.items() if k not in TRADING} for run in runs]
    keys = differing_keys(arms)
    by_name = bool(keys) and all(key.startswith(TRADING) for key in keys)
    by_config = all(method == methods[0] for method in methods)
    return by_name or (
        by_config and any(run.origin.config != runs[0].origin.config for run in runs)
    )


def why_equal(arms: Sequence[Arm]) -> str:
    """A sentence on why these configurations gave the same forecasts."""
    keys = differing_keys(arms)
    runs = [arm.runs[0] for arm in arms]
    changed = _changed_keys(runs)
    reasons = []
    for run in runs:
        idle = {key: why for key, why in run.idle.items() if key.partition(".")[0] in changed}
        reasons += sentences(idle, run.origin)
    if reasons:
        return " ".join(dict.fromkeys(reasons))
    if len({run.origin.arm for run in runs}) == 1 and runs[0].origin.arm:
        return "They are one configuration."
    return f"On this data, {' and '.join(keys) or 'what parts them'} made no difference."


def _changed_keys(runs: Sequence[Result]) -> set[str]:
    """The top-level keys that were typed differently for the runs, or that differ between them."""
    changed = set()
    for first, other in ((runs[0].origin, run.origin) for run in runs[1:]):
        for ours, theirs in ((first.overrides, other.overrides), (first.config, other.config)):
            keys = [key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key)]
            changed |= {key.partition(".")[0] for key in keys}
        changed |= {key.partition(".")[0] for key in {*first.idle} ^ {*other.idle}}
    return changed - {"seed"}


def _same_forecasts(first: Arm, second: Arm) -> bool:
    """Whether they share a seed, and agree on every forecast of each seed that they share."""
    theirs = {run.origin.seed: run for run in second.runs}
    pairs = [(run, theirs[run.origin.seed]) for run in first.runs if run.origin.seed in theirs]
    return bool(pairs) and all(_agree(ours, other) for ours, other in pairs)


def _agree(first: Result, second: Result) -> bool:
    """But for the rounding of single precision."""
    columns = first.predictions.columns.intersection(["y_pred", "probability"])
    ours = first.predictions[columns].to_numpy(float)
    theirs = second.predictions.reindex(columns=columns).to_numpy(float)
    return np.allclose(ours, theirs, rtol=1e-7, atol=0, equal_nan=True)
