"""The one search, which `tuner=` runs inside a fold and Hydra's sweeper through a launcher."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError, choose
from nextbell.core.progress import tracking
from nextbell.core.threads import allotted
from nextbell.core.workers import Workers
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.forecaster.chain import Forecaster
from nextbell.tuning.keys import Variant, entries
from nextbell.tuning.paths import branches, candidates, configured
from nextbell.tuning.sampling import Sampler
from nextbell.tuning.summary import summarise
from nextbell.tuning.trial import Attempt, Outcome, Problem
from nextbell.tuning.trials import COMPLETE, Trial, Trials
from nextbell.tuning.tuner import Tuner

DEFAULT_TRIALS = 30
WHOLE_GRID = 10_000  # The most points of a grid that are all tried without being asked for.
STARTUP = 5  # Finished trials of one measure before any is pruned.

Runner = Callable[[Sequence[Attempt]], Sequence[Outcome]]


class Search(Tuner):
    """Searches for the parameters with the lowest loss on the latest dates of a fold's past.

    The loss is the target's objective: the log loss for classes, the squared error for numbers, and
    1 less the rank IC for a ranking. Outcomes are cached, so a killed search replays at once.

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
        ```python
        Search({"model.estimator.C": {"low": 1e-3, "high": 10, "log": True}}, trials=20)
        ```
    """

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        sampler: str = "bayesian",
        trials: int | None = None,
        when: str = "once",
        validation: float = 0.2,
        prune: bool = True,
        batch: int = 2,
        workers: int = 1,
        seed: int = 0,
        variants: list[Variant] | None = None,
    ) -> None:
        self.space = space
        self.sampler = sampler
        self.trials = trials
        self.when = when
        self.validation = validation
        self.prune = prune
        self.batch = batch
        self.workers = workers
        self.seed = seed
        self.variants = variants

    @property
    def independent_folds(self) -> bool:
        return not choose({"once": False, "every_fold": True}, self.when, "tuner.when")

    def prepare(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> None:
        started, problem = perf_counter(), self.problem(forecaster, past, rows)
        batches = math.ceil(self.count(problem) / self.batch)
        with self._runner(problem) as run, tracking("Batches of trials", batches) as loop:
            for trials in self.batches(problem, run):  # noqa: B007
                loop.advance()
        self.searches = (*self.searches, trials) if self.when == "every_fold" else (trials,)
        self.seconds += perf_counter() - started

    def fit(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> Forecaster:
        if not self.independent_folds or not self.searches:
            self.prepare(forecaster, past, rows)
        return self.configured(forecaster, self.searches[-1].best.values).fit(past, rows)

    def refit(self, fitted: Forecaster, past: Universe, rows: np.ndarray) -> Forecaster:
        return (Tuner() if self.when == "once" else self).fit(fitted, past, rows)

    def configured(self, forecaster: Forecaster, values: dict[str, Any]) -> Forecaster:
        return configured(forecaster, self.variants or [], values)

    def candidates(self, forecaster: Forecaster) -> list[Forecaster]:
        return candidates(forecaster, self.variants or [])

    def diagnostics(self) -> list[Diagnostic]:
        return summarise(self.searches[-1]) if self.searches else []

    def problem(self, forecaster: Forecaster, past: Universe, rows: np.ndarray) -> Problem:
        """What the trials of the fold with this past and these training dates share."""
        if not self.space:
            raise UserError("This model has no search space. Set tuner.space, or use tuner=none.")
        for key in ("trials", "batch", "workers"):
            if getattr(self, key) is not None and getattr(self, key) < 1:
                raise UserError(f"tuner.{key}={getattr(self, key)} must be 1 or more.")
        if not 0 < self.validation < 1:
            raise UserError(f"tuner.validation={self.validation} must lie between 0 and 1.")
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

    def batches(self, problem: Problem, run: Runner) -> Iterator[Trials]:
        """Search, and yield the trials so far after each batch that `run` has done.

        A batch is drawn from the outcomes of earlier batches alone, so neither the order in which
        trials end nor the place where they run changes any.
        """
        sampler = self._sampler(problem)
        count = self.count(problem)
        dates = problem.past.dates[np.sort(Rows(problem.past, problem.held_out).days)[[0, -1]]]
        span = [date.isoformat() for date in dates]
        trials = Trials(sampler.described(), [], span, sampler.points)
        curves: dict[str, list[list[float]]] = defaultdict(list)
        for start in range(0, count, self.batch):
            drawn = [sampler.ask() for _ in range(min(self.batch, count - start))]
            attempts = [
                Attempt(number, values, _median(curves[problem.measure(values)]) if curves else [])
                for number, values in enumerate(drawn, start)
            ]
            for attempt, end in zip(attempts, run(attempts), strict=True):
                sampler.tell(attempt.number, end.state, end.validation_loss)
                row = Trial(attempt.values, end.state, end.validation_loss, end.seconds, end.error)
                trials.rows.append(row)
                if self.prune and end.state == COMPLETE and end.curve:
                    curves[problem.measure(attempt.values)].append(end.curve)
            yield trials
        if all(trial.state != COMPLETE for trial in trials.rows):
            raise UserError(f"Every trial failed. The last said: {trials.rows[-1].error}")

    def _sampler(self, problem: Problem) -> Sampler:
        space = entries(self.space or {})
        keys = branches(problem.forecaster, problem.variants, list(space))
        return Sampler(self.sampler, space, keys, self.seed)

    @contextmanager
    def _runner(self, problem: Problem) -> Iterator[Runner]:
        if (count := min(self.workers, self.batch, allotted())) == 1:
            yield lambda attempts: [problem.outcome(attempt) for attempt in attempts]
            return
        with Workers(problem.outcome, count) as pool:
            yield lambda attempts: [
                Outcome.failed(outcome) if isinstance(outcome, Exception) else outcome
                for outcome in pool.outcomes(attempts)
            ]


def _median(curves: list[list[float]]) -> list[float]:
    """By epoch, the median of the curves. One that has ended stays at its last value."""
    if len(curves) < STARTUP:
        return []
    return list(pd.DataFrame(curves).ffill(axis="columns").median())
