"""The one train and evaluation loop."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from nextbell.core.cache import Cache
from nextbell.core.progress import track
from nextbell.data import calendars
from nextbell.data.datasets import Dataset, default_data_dir
from nextbell.data.market import Market
from nextbell.data.prices import prices_from_frame
from nextbell.evaluation.splits import Fold, WalkForward
from nextbell.experiment.lookahead import rewrite, spot_check
from nextbell.experiment.result import Result, conclude, naive_forecasts
from nextbell.experiment.setup import Setup
from nextbell.forecaster import explain
from nextbell.forecaster.chain import Forecaster
from nextbell.tuning.tuner import Tuner


@dataclass(frozen=True)
class Step:
    """What one fold gave."""

    fold: Fold
    fitted: Forecaster
    forecasts: pd.DataFrame
    baselines: dict[str, pd.DataFrame]


def walk(setup: Setup, folds: Sequence[Fold]) -> Iterator[Step]:
    """Fit each fold on the market as it stood at the fold's cutoff, and forecast its test rows."""
    market, target = setup.market, setup.forecaster.target
    for fold in track(folds, "Folds"):
        past = market.known_at(fold.cutoff)
        # Sums split over threads round differently, and results must not depend on the workers.
        with threadpool_limits(1, "blas"):
            fitted = setup.tuner.fit(setup.forecaster, past, fold.train_rows)
            forecasts = fitted.predict(market, fold.test_rows)
        yield Step(fold, fitted, forecasts, naive_forecasts(target, market, fold))


def evaluate(declared: Setup) -> Result:
    """Walk the folds, and judge the forecasts against the baselines on the same rows."""
    started = perf_counter()
    setup = rewrite(replace(declared, tuner=clone(declared.tuner)))
    steps = list(walk(setup, setup.folds()))
    seconds: Counter[str] = Counter()
    for step in steps:
        seconds.update(step.fitted.seconds_)
    trained = perf_counter()

    fitted, past = steps[-1].fitted, setup.market.known_at(steps[-1].fold.cutoff)
    result = conclude(
        replace(declared, lookahead=declared.lookahead or spot_check(fitted, past, setup.market)),
        [step.forecasts for step in steps],
        [step.baselines for step in steps],
        truth=setup.forecaster.target.truth,
    )
    stages = [
        *explain.diagnose(fitted, past),
        *explain.stability([step.fitted for step in steps]),
        *setup.tuner.diagnostics(),
    ]
    times = {"tuner": trained - started - seconds.total(), "evaluation": perf_counter() - trained}
    return replace(
        result,
        stages=stages,
        findings=(*result.findings, *explain.left_out(fitted, past)),
        seconds={**seconds, **times, "total": perf_counter() - started},
        fitted=fitted,
    )


def run(
    prices: pd.DataFrame | Market,
    forecaster: Forecaster,
    split: WalkForward | None = None,
    tuner: Tuner | None = None,
    calendar: str | None = None,
) -> Result:
    """Test `forecaster` on a table of prices, which is read by the same rules as a price file."""
    if not isinstance(prices, Market):
        read = prices_from_frame(prices, timezone=calendars.zone(calendar))
        prices = Dataset(calendar=calendar).market(read)
    forecaster = forecaster.fresh().using(forecaster.cache or Cache())
    market = forecaster.with_sources(prices, default_data_dir())
    return evaluate(Setup(market, forecaster, split or WalkForward(), tuner or Tuner()))
