"""One search over several datasets and seeds: each trial runs on all, and gets their mean loss."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean

from nextbell.core.errors import UserError
from nextbell.tuning.problem import Problem
from nextbell.tuning.trials import COMPLETE, FAILED, Trial


@dataclass(frozen=True)
class Case:
    """One dataset with one seed.

    Attributes:
        problem: Its own dates to learn from and to score on.
        name: Its overrides, for messages.
        dataset: What its seeds share, and the other datasets do not.
    """

    problem: Problem
    name: str = ""
    dataset: str = ""


@dataclass(frozen=True)
class Pooled:
    """The cases of a search, of which most searches have one.

    A trial's loss is the mean over each dataset's seeds, and then the geometric mean over the
    datasets. So a gain of 1% counts the same in each market, whatever the size of its errors. With
    several cases no trial is pruned, since that would judge it by one of them.
    """

    cases: Sequence[Case]

    @property
    def names(self) -> list[str]:
        """Those of the cases, if there are several."""
        return [case.name for case in self.cases if case.name]

    @property
    def span(self) -> list[str]:
        """The first and the last date that score a trial in any case, in ISO form."""
        dates = [date for case in self.cases for date in case.problem.span]
        return [min(dates), max(dates)]

    @property
    def through(self) -> str:
        """The date of the last bar that any case sees, in ISO form."""
        return max(case.problem.through for case in self.cases)

    def key(self, trial: Trial) -> str:
        """A digest of each case, and so of all that decides how a trial ends."""
        return " ".join(sorted(case.problem.key(trial) for case in self.cases))

    def run(self, trial: Trial) -> Trial:
        """The trial once it has ended. It has failed if it failed in any case."""
        if len(self.cases) == 1:
            return self.cases[0].problem.run(trial)
        losses = defaultdict(list)
        seconds = 0.0
        for case in self.cases:
            ended = case.problem.run_cached(trial)
            seconds += ended.seconds
            if ended.state == FAILED:
                return trial.failed(UserError(f"With {case.name}: {ended.error}"), seconds)
            losses[case.dataset].append(ended.validation_loss or 0.0)
        means = [fmean(seeds) for seeds in losses.values()]
        loss = means[0]
        if len(means) > 1:
            if min(means) <= 0:
                cause = f"Only losses above 0 can be pooled over datasets, and one is {min(means)}."
                return trial.failed(UserError(cause), seconds)
            loss = geometric_mean(means)
        return replace(trial, state=COMPLETE, validation_loss=loss, seconds=seconds)
