"""The one train and evaluation loop. `step` is the whole method; the rest of the file serves it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import track
from nextbell.core.threads import one_blas_thread
from nextbell.core.workers import side_by_side
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.splits import Fold
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.rows import labelled
from nextbell.targets.base import Target, Training

LARGE = 200_000_000  # Numbers in the features. Beyond that, two fits at once need too much memory.
COMPARED = 64  # Samples, rounded up to whole dates, that show whether an update moved a model.


def walk(setup: Setup, folds: Sequence[Fold], workers: int = 1) -> list["Step"]:
    """Take each fold's step, up to `workers` at a time. The forecasts do not depend on that."""
    if workers > 1 and len(folds) > 1 and setup.tuner.independent_folds:
        return _walk_in_parallel(setup, folds, workers)
    return [step(setup, fold) for fold in track(folds, "Folds")]


def step(setup: Setup, fold: Fold) -> "Step":
    """Fit on the data as it stood at the fold's cutoff, and forecast the fold's test dates."""
    forecasts = []
    baselines = []
    updates = []
    # Sums split over threads round differently, and results must not depend on the workers.
    with one_blas_thread():
        past = setup.universe.known_at(fold.cutoff)
        fitted = setup.tuner.fit(setup.forecaster, past, fold.train_days)

        # There is one period, unless `split.update_every` updates the model along the way.
        for period in _periods(setup, fold, fitted, past):
            rows = period.forecaster.usable(setup.universe, period.test_days)
            if not len(rows):
                continue
            if period.before_update:
                updates.append(_unmoved(period.before_update, period.forecaster, rows))
            forecasts.append(period.forecaster.forecast(rows))
            days = fitted.latest(period.train_days)
            training = fitted.plan(period.past, days)
            baselines.append(naive_forecasts(fitted.target, training, days, rows))

    if not forecasts:
        return Step(fold, fitted, pd.DataFrame(), {})
    return Step(fold, fitted, pd.concat(forecasts), _joined(baselines), updates)


@dataclass(frozen=True)
class Step:
    """What one fold gave. Its tables are indexed by sample; for a single market, by bar.

    Attributes:
        fold: Its dates.
        fitted: The forecaster as it was fitted at the fold's cutoff.
        forecasts: Its forecasts for the fold's test dates.
        baselines: Each naive baseline's forecasts for the same samples.
        updates: For each update that was due, the names of the models that it left as they were.
    """

    fold: Fold
    fitted: Forecaster
    forecasts: pd.DataFrame
    baselines: dict[str, pd.DataFrame]
    updates: Sequence[list[str]] = ()


# The baselines


def naive_forecasts(
    target: Target, training: Training, days: np.ndarray, rows: Rows
) -> dict[str, pd.DataFrame]:
    """The forecasts that a model is judged against: each baseline's, indexed by sample.

    Args:
        target: Brings the baselines.
        training: The model's own training samples, from `Forecaster.plan`.
        days: The fold's training dates. Baselines need no warm-up and no row filter, so most learn
            from every labelled sample of these.
        rows: The samples to forecast.
    """
    everything = labelled(training.labels, training.past.samples_on(np.sort(days)))
    tables = target.baselines(replace(training, everything=everything), rows)
    if not tables or any(len(table) != len(rows) for table in tables.values()):
        raise UserError(
            f"The target {type(target).__name__} must give at least one baseline, each a table "
            "with a line for every row that it is asked for."
        )
    return {name: table.set_axis(rows.numbers) for name, table in tables.items()}


def _joined(periods: list[dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    return {name: pd.concat([tables[name] for tables in periods]) for name in periods[0]}


# Updates within a fold


@dataclass(frozen=True)
class _Period:
    """The test dates from a fit or an update up to the next update.

    Attributes:
        forecaster: As it stands in this period.
        past: The data that was known when the period began.
        train_days: The dates that the baselines learn from, so that they are as fresh as the model.
        test_days: The dates to forecast.
        before_update: The forecaster of the period before; None in the first.
    """

    forecaster: Forecaster
    past: Universe
    train_days: np.ndarray
    test_days: np.ndarray
    before_update: Forecaster | None = None


def _periods(setup: Setup, fold: Fold, fitted: Forecaster, past: Universe) -> Iterator[_Period]:
    """Divide a fold at its updates, and update the model on what has become known by each."""
    update_days = setup.split.update_rows(len(past) - 1, fold.test_days.max(initial=0))
    first, *later = np.split(fold.test_days, fold.test_days.searchsorted(update_days))
    yield _Period(fitted, past, fold.train_days, first)
    current = fitted
    for day, test_days in zip(update_days, later, strict=True):
        past = setup.universe.known_at(setup.universe.issues[day])
        updated = current.updated(past)
        yield _Period(updated, past, setup.split.train_rows(day), test_days, current)
        current = updated


def _unmoved(before: Forecaster, after: Forecaster, rows: Rows) -> list[str]:
    """The names of the models whose first forecasts of `rows` an update has not changed."""
    last_day = rows.days[:COMPARED][-1]
    return before.unmoved(after, rows[rows.days <= last_day])


# Folds in parallel


def _walk_in_parallel(setup: Setup, folds: Sequence[Fold], workers: int) -> list[Step]:
    """Do the work that all folds share, and then fork the workers, which inherit it."""
    columns, shared_seconds = _prepare(setup, folds[0])
    if columns * len(setup.universe.sample_days) >= LARGE:
        return walk(setup, folds)
    steps = side_by_side(partial(step, setup), folds, workers, "Folds")
    for taken in steps:
        taken.fitted.using(setup.forecaster.cache)
    # The first fold is charged for the shared work, as it is without workers.
    first_seconds = steps[0].fitted.seconds_
    for stage, seconds in shared_seconds.items():
        first_seconds[stage] = first_seconds.get(stage, 0) + seconds
    return steps


def _prepare(setup: Setup, first: Fold) -> tuple[int, dict[str, float]]:
    """Tune, and compute the inputs. Returns how many columns they have, and each stage's time."""
    past = setup.universe.known_at(first.cutoff)
    with one_blas_thread():
        setup.tuner.prepare(setup.forecaster, past, first.train_days)
        training = setup.forecaster.plan(past, first.train_days)
        chain = setup.forecaster.fresh().input_chain()
        columns = len(chain.prepare(training, setup.universe).names)
    return columns, chain.seconds
