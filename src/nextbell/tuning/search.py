"""The one search, which `tuner=` runs inside a fold and Hydra's sweeper through a launcher."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError, choose
from nextbell.core.progress import tracking
from nextbell.core.ranges import Count, Share, check_ranges
from nextbell.core.threads import allotted
from nextbell.core.workers import Workers
from nextbell.data.universe import Universe
from nextbell.forecaster.chain import Forecaster
from nextbell.tuning.keys import Variant, entries
from nextbell.tuning.paths import branches, candidates, configured
from nextbell.tuning.pooled import Case, Pooled
from nextbell.tuning.problem import Problem
from nextbell.tuning.sampling import Sampler
from nextbell.tuning.trials import COMPLETE, Trial, Trials
from nextbell.tuning.tuner import Tuner

DEFAULT_TRIALS = 30
WHOLE_GRID = 10_000  # The most points of a grid that are all tried without being asked for.
STARTUP = 5  # Finished trials of one measure before any is pruned.

Runner = Callable[[Sequence[Trial]], Sequence[Trial]]  # From waiting trials to ended ones.


@dataclass(eq=False, repr=False)
class Search(Tuner):
    """Searches for the parameters with the lowest loss on the latest dates of a fold's past.

    The loss is the target's objective: the log loss for classes, the squared error for numbers, and
    1 less the rank IC for a ranking. Trials are cached, so a killed search replays at once.

    Args:
        space: Dotted paths such as `model.network.units`, each with a list of choices or with
            `{low, high}` and an optional `log` or `step`.
        sampler: `bayesian`, `random`, `grid` or `evolutionary`.
        trials: How many configurations are tried: by default 30, or every point of a grid. Raising
            it appends to the same trials.
        when: `once`, on the first fold, or `every_fold`.
        validation: The share of the fold's dates that scores a trial.
        prune: Whether a network stops once it is worse than the median finished trial.
        batch: How many trials are drawn at a time.
        workers: How many of those run side by side. The result does not depend on it.
        seed: For the sampler.
        variants: The stages of each combination of options, where `space` names groups of a
            configuration. `nextbell.train` fills this in.

    Example:
        >>> from sklearn.linear_model import LogisticRegression
        >>> model = nextbell.Tabular(LogisticRegression())
        >>> forecaster = nextbell.Forecaster(nextbell.Direction(), model, [nextbell.Returns()])
        >>> search = nextbell.Search({"model.estimator.C": {"low": 0.01, "high": 10}}, trials=2)
        >>> list(nextbell.run(prices, forecaster, tuner=search).tuned)
        ['model.estimator.C']
    """

    space: dict[str, Any] | None = None
    sampler: str = "bayesian"
    trials: Count | None = None
    when: str = "once"
    validation: Share = 0.2
    prune: bool = True
    batch: Count = 2
    workers: Count = 1
    seed: int = 0
    variants: list[Variant] | None = None

    @property
    def independent_folds(self) -> bool:
        return not choose({"once": False, "every_fold": True}, self.when, "tuner.when")

    @property
    def searched_keys(self) -> list[str]:
        return list(entries(self.space or {}))

    def prepare(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> None:
        started = perf_counter()
        problem = self.problem(forecaster, past, rows)
        batches = math.ceil(self.count(problem) / self.batch)
        with self._runner(problem) as run, tracking("Batches of trials", batches) as loop:
            for trials in self.batches(Pooled([Case(problem)]), run):  # noqa: B007
                loop.advance()
        if self.when == "every_fold":
            self.searches = (*self.searches, trials)
        else:
            self.searches = (trials,)
        self.seconds += perf_counter() - started

    def fit(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> Forecaster:
        if not self.independent_folds or not self.searches:
            self.prepare(forecaster, past, rows)
        return self.configured(forecaster, self.searches[-1].best.values).fit(past, rows)

    def refit(self, fitted: Forecaster, past: Universe, rows: np.ndarray) -> Forecaster:
        if self.when == "once":
            return super().fit(fitted, past, rows)  # It has the chosen values already.
        return self.fit(fitted, past, rows)

    def configured(self, forecaster: Forecaster, values: dict[str, Any]) -> Forecaster:
        return configured(forecaster, self.variants or [], values)

    def candidates(self, forecaster: Forecaster) -> list[Forecaster]:
        return candidates(forecaster, self.variants or [])

    def diagnostics(self) -> list[Diagnostic]:
        return self.searches[-1].diagnostics() if self.searches else []

    def problem(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> Problem:
        """What the trials of the fold with this past and these training dates share."""
        if not self.space:
            raise UserError("This model has no search space. Set tuner.space, or use tuner=none.")
        check_ranges(self, "tuner")
        return Problem.of(forecaster, self.variants or [], past, rows, self.validation)

    def count(self, problem: Problem) -> int:
        """How many trials the search has."""
        points = self._sampler(problem).points
        if not points:
            return self.trials or DEFAULT_TRIALS
        if self.trials is None and points > WHOLE_GRID:
            raise UserError(
                f"The grid has {points:,} points, and at most {WHOLE_GRID:,} are tried unasked. "
                "Give it fewer values, or try N of its points with tuner.trials=N."
            )
        return min(self.trials or points, points)

    def batches(self, scored_by: Pooled, run: Runner) -> Iterator[Trials]:
        """Search, and yield the trials so far after each batch that `run` has done.

        A batch is drawn from the outcomes of earlier batches alone, so neither the order in which
        trials end nor the place where they run changes any.
        """
        problem = scored_by.cases[0].problem
        sampler = self._sampler(problem)
        count = self.count(problem)
        trials = Trials(
            sampler.described(),
            [],
            scored_by.span,
            sampler.points,
            scored_by.through,
            scored_by.names,
        )
        curves: dict[str, list[list[float]]] = defaultdict(list)  # By what they measure.
        for start in range(0, count, self.batch):
            batch = [Trial(sampler.ask()) for _ in range(min(self.batch, count - start))]
            if curves:
                batch = [
                    replace(trial, prune_above=_median(curves[problem.measure(trial.values)]))
                    for trial in batch
                ]
            for number, trial in enumerate(run(batch), start):
                sampler.tell(number, trial.state, trial.validation_loss)
                trials.rows.append(trial)
                if self.prune and trial.state == COMPLETE and trial.curve:
                    curves[problem.measure(trial.values)].append(trial.curve)
            yield trials
        if all(trial.state != COMPLETE for trial in trials.rows):
            raise UserError(f"Every trial failed. The last said: {trials.rows[-1].error}")

    def _sampler(self, problem: Problem) -> Sampler:
        space = entries(self.space or {})
        keys = branches(problem.forecaster, problem.variants, list(space))
        return Sampler(self.sampler, space, keys, self.seed)

    @contextmanager
    def _runner(self, problem: Problem) -> Iterator[Runner]:
        count = min(self.workers, self.batch, allotted())
        if count == 1:
            yield lambda batch: [problem.run_cached(trial) for trial in batch]
            return
        with Workers(problem.run_cached, count) as pool:
            yield lambda batch: [
                trial.failed(outcome) if isinstance(outcome, Exception) else outcome
                for trial, outcome in zip(batch, pool.outcomes(batch), strict=True)
            ]


def _median(curves: list[list[float]]) -> list[float]:
    """By epoch, the median of the curves. One that has ended stays at its last value."""
    if len(curves) < STARTUP:
        return []
    return list(pd.DataFrame(curves).ffill(axis="columns").median())
