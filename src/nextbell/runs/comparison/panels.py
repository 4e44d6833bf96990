"""Which configurations can be compared, and on which rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.experiment.idle import sentences
from nextbell.experiment.result import Result
from nextbell.runs.comparison.arms import Arm, arms_of, distinct, outcomes


@dataclass(frozen=True)
class Panel:
    """Configurations with the same outcomes to forecast.

    Their runs' tables hold only the rows that all of them have: the common dates and, for many
    instruments, on each date the common tickers.

    Attributes:
        title: The dataset, the target and any look-ahead.
        factors: The keys whose values differ within this panel.
        arms: In order of label, under short names: their values of `factors`.
        longest: The most forecasts that any run had.
    """

    title: str
    factors: list[str]
    arms: dict[str, Arm]
    longest: int

    @property
    def first(self) -> Result:
        """Any run, for what they all share: dataset, target, look-ahead and rows."""
        return next(iter(self.arms.values())).runs[0]


def panels_of(results: Sequence[Result]) -> list[Panel]:
    """The panels of `results`, in an order that does not depend on theirs, look-ahead last."""
    members = [(arm, run) for arm in arms_of(results) for run in arm.runs]
    members.sort(key=lambda member: (_kind(member[1]), -len(member[1].predictions)))
    groups: list[_Group] = []
    for arm, run in members:
        truth = outcomes(run)
        if not any(group.admit(arm, run, truth) for group in groups):
            groups.append(_Group([(arm, run)], truth, truth.index))
    titles = distinct([_title(group.run) for group in groups], ", sample ")
    return [group.panel(title) for group, title in zip(groups, titles, strict=True)]


@dataclass
class _Group:
    """A panel in the making. `truth` covers every row of any member, and `rows` the common ones."""

    members: list[tuple[Arm, Result]]
    truth: pd.DataFrame
    rows: pd.Index

    @property
    def run(self) -> Result:
        return self.members[0][1]

    def admit(self, arm: Arm, run: Result, truth: pd.DataFrame) -> bool:
        if _kind(run) != _kind(self.run):
            return False
        places = self.truth.index.get_indexer(truth.index)
        shared, common = places >= 0, self.rows.intersection(truth.index)
        ours, theirs = self.truth.iloc[places[shared]], truth[shared]
        if common.empty or not np.allclose(ours, theirs, rtol=1e-6, atol=0, equal_nan=True):
            return False
        self.members.append((arm, run))
        self.rows = common
        if not shared.all():
            self.truth = pd.concat([self.truth, truth[~shared]])
        return True

    def panel(self, title: str) -> Panel:
        by_label: dict[str, Arm] = {}
        for arm, run in sorted(self.members, key=lambda member: member[0].label):
            by_label.setdefault(arm.label, replace(arm, runs=[])).runs.append(self._cut(run))
        arms = list(by_label.values())
        factors = [k for k in arms[0].settings if len({arm.settings[k] for arm in arms}) > 1]
        names = distinct([arm.name(factors) for arm in arms], " #")
        return Panel(title, factors, dict(zip(names, arms, strict=True)), len(self.run.predictions))

    def _cut(self, run: Result) -> Result:
        if len(run.predictions) == len(self.rows):
            return run
        kept = outcomes(run).index.isin(self.rows)
        return replace(
            run,
            predictions=run.predictions[kept].reset_index(drop=True),
            baselines={k: table[kept].reset_index(drop=True) for k, table in run.baselines.items()},
        )


def _kind(run: Result) -> tuple[object, ...]:
    """What all runs of a panel share, in the order by which panels are sorted."""
    target, many = run.target, "ticker" in run.predictions
    question = type(target).__name__, target.horizon, target.delay
    return bool(run.lookahead), run.dataset, many, *question, run.lookahead


def _title(run: Result) -> str:
    title = f"{run.dataset}: {run.target.title}"
    return f"{title}, LOOK-AHEAD {'+'.join(run.lookahead)}" if run.lookahead else title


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
    return by_name or (by_config and len({run.origin.arm for run in runs}) > 1)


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
