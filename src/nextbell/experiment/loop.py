"""The one train and evaluation loop."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nextbell.core.progress import track
from nextbell.core.workers import side_by_side
from nextbell.experiment.baselines import naive_forecasts
from nextbell.experiment.evaluation.splits import Fold
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster

LARGE = 200_000_000  # Numbers in the features. Beyond that, two fits at once need too much memory.
COMPARED = 64  # Samples, rounded up to whole dates, that show whether an update moved a model.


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


def walk(setup: Setup, folds: Sequence[Fold], workers: int = 1) -> list[Step]:
    """Take each fold's step, up to `workers` at a time. The forecasts do not depend on that."""
    universe, first = setup.universe, folds[0]
    if workers > 1 and len(folds) > 1 and setup.tuner.independent_folds:
        past = universe.known_at(first.cutoff)
        with threadpool_limits(1, "blas"):
            setup.tuner.prepare(setup.forecaster, past, first.train_rows)
            training = setup.forecaster.plan(past, first.train_rows)
            shared = setup.forecaster.fresh().input_chain()
            width = len(shared.prepare(training, universe).names)
        if width * len(universe.sample_days) < LARGE:
            steps = side_by_side(partial(step, setup), folds, workers, "Folds")
            for taken in steps:
                taken.fitted.using(setup.forecaster.cache)
            seconds = steps[0].fitted.seconds_
            seconds |= Counter(seconds) + Counter(shared.seconds)
            return steps
    return [step(setup, fold) for fold in track(folds, "Folds")]


def step(setup: Setup, fold: Fold) -> Step:
    """Fit on the market as it stood at the fold's cutoff, and forecast the fold's test dates.

    Under `split.update_every` the model is updated along the way, and the baselines keep up.
    """
    universe, days = setup.universe, fold.train_rows
    past = universe.known_at(fold.cutoff)
    updates = setup.split.update_rows(len(past) - 1, fold.test_rows.max(initial=0))
    stretches = np.split(fold.test_rows, fold.test_rows.searchsorted(updates))
    forecasts, baselines = [], []
    unmoved = []
    # Sums split over threads round differently, and results must not depend on the workers.
    with threadpool_limits(1, "blas"):
        fitted = current = setup.tuner.fit(setup.forecaster, past, days)
        for update, stretch in zip([None, *updates], stretches, strict=True):
            before = current
            if update:
                past = universe.known_at(universe.issues[update])
                current, days = current.updated(past), setup.split.train_rows(update)
            if len(rows := current.usable(universe, stretch)):
                if update:
                    unmoved.append(
                        before.unmoved(current, rows[rows.days <= rows.days[:COMPARED][-1]])
                    )
                forecasts.append(current.forecast(rows))
                training = fitted.plan(past, days)
                baselines.append(naive_forecasts(fitted.target, training, days, rows))
    if not forecasts:
        return Step(fold, fitted, pd.DataFrame(), {})
    by_name = {name: pd.concat([tables[name] for tables in baselines]) for name in baselines[0]}
    return Step(fold, fitted, pd.concat(forecasts), by_name, unmoved)


def idle_updates(setup: Setup, steps: Sequence[Step]) -> list[str]:
    """Warnings that `split.update_every` moved a model less often than it says, or never."""
    every = setup.split.update_every
    updates = [names for taken in steps for names in taken.updates]
    if every and not updates:
        return [
            f"split.update_every={every} did nothing: the test span ended, or the model was fitted "
            "again, before an update was due. Lower it, or raise split.refit_every."
        ]
    counts = Counter(name for names in updates for name in set(names))
    return [
        f"{count:,} of the {len(updates):,} updates changed no forecast of {name}. "
        f"split.update_every={every} may bring too few labels for it."
        for name, count in counts.items()
    ]
