"""Which configurations can be compared, and on which rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.experiment.result import Result
from nextbell.runs.comparison.arms import Arm, arms_of, differing_keys, distinct, outcomes


@dataclass(frozen=True)
class ComparisonGroup:
    """Configurations with the same outcomes to forecast. CSV files call it a `panel`.

    Their runs' tables hold only the rows that all of them have: the common dates and, for many
    instruments, on each date the common tickers.

    Attributes:
        title: The dataset, the target and any look-ahead.
        swept_keys: The keys whose values differ within this group.
        arms: In order of label, under short names: their values of `swept_keys`.
        longest: The most forecasts that any run had.
    """

    title: str
    swept_keys: list[str]
    arms: dict[str, Arm]
    longest: int

    @property
    def first(self) -> Result:
        """Any run, for what they all share: dataset, target, look-ahead and rows."""
        return next(iter(self.arms.values())).runs[0]

    @property
    def runs(self) -> list[Result]:
        """Every seed of every arm, arm by arm."""
        return [run for arm in self.arms.values() for run in arm.runs]

    @property
    def target_name(self) -> str:
        """The target without its horizon, such as `direction`: its title up to the first comma."""
        return self.first.target.title.partition(",")[0]


def comparison_groups(results: Sequence[Result]) -> list[ComparisonGroup]:
    """The groups of `results`, in an order that does not depend on theirs, look-ahead last."""
    members = [(arm, run) for arm in arms_of(results) for run in arm.runs]
    members.sort(key=lambda member: (_kind(member[1]), -len(member[1].predictions)))
    drafts: list[_Draft] = []
    for arm, run in members:
        truth = outcomes(run)
        if not any(draft.admit(arm, run, truth) for draft in drafts):
            drafts.append(_Draft([(arm, run)], truth, truth.index))
    titles = distinct([_title(draft.first) for draft in drafts], ", sample ")
    return [draft.finished(title) for draft, title in zip(drafts, titles, strict=True)]


@dataclass
class _Draft:
    """A comparison group that still takes members.

    Attributes:
        members: Each run with its arm, the longest first.
        truth: The outcomes of every row that any member has.
        common_rows: The rows that all members have.
    """

    members: list[tuple[Arm, Result]]
    truth: pd.DataFrame
    common_rows: pd.Index

    @property
    def first(self) -> Result:
        return self.members[0][1]

    def admit(self, arm: Arm, run: Result, truth: pd.DataFrame) -> bool:
        """Add the run if it shares rows with all members and has their outcomes. True if so."""
        if _kind(run) != _kind(self.first):
            return False
        common_rows = self.common_rows.intersection(truth.index)
        if common_rows.empty:
            return False
        positions = self.truth.index.get_indexer(truth.index)
        is_known = positions >= 0
        known = self.truth.iloc[positions[is_known]]
        if not np.allclose(known, truth[is_known], rtol=1e-6, atol=0, equal_nan=True):
            return False
        self.members.append((arm, run))
        self.common_rows = common_rows
        if not is_known.all():
            self.truth = pd.concat([self.truth, truth[~is_known]])
        return True

    def finished(self, title: str) -> ComparisonGroup:
        by_label: dict[str, Arm] = {}
        for arm, run in sorted(self.members, key=lambda member: member[0].sort_key):
            if arm.label not in by_label:
                by_label[arm.label] = replace(arm, runs=[])
            by_label[arm.label].runs.append(self._on_common_rows(run))
        arms = list(by_label.values())
        swept_keys = differing_keys(arms)
        names = distinct([arm.name(swept_keys) for arm in arms], " #")
        by_name = dict(zip(names, arms, strict=True))
        return ComparisonGroup(title, swept_keys, by_name, len(self.first.predictions))

    def _on_common_rows(self, run: Result) -> Result:
        if len(run.predictions) == len(self.common_rows):
            return run
        kept = outcomes(run).index.isin(self.common_rows)
        return replace(
            run,
            predictions=run.predictions[kept].reset_index(drop=True),
            baselines={k: table[kept].reset_index(drop=True) for k, table in run.baselines.items()},
        )


def _kind(run: Result) -> tuple[object, ...]:
    """What all runs of a group share, in the order by which groups are sorted."""
    has_many_stocks = "ticker" in run.predictions
    question = (type(run.target).__name__, run.target.horizon, run.target.delay)
    return bool(run.lookahead), run.dataset, has_many_stocks, *question, run.lookahead


def _title(run: Result) -> str:
    title = f"{run.dataset}: {run.target.title}"
    if run.lookahead:
        title += f", LOOK-AHEAD {'+'.join(run.lookahead)}"
    return title
