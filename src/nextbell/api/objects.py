"""A run from objects, without a configuration."""

import pandas as pd

from nextbell.api.frames import INSTRUMENT, UNIVERSE, as_frame, dataset_node
from nextbell.api.runs import Run, tested
from nextbell.core.cache import Cache
from nextbell.data.datasets.base import default_data_dir
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.evaluation.splits import WalkForward
from nextbell.experiment.result import Origin
from nextbell.experiment.run import data_digest, source_digests
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.portfolio.backtest import Backtest
from nextbell.tuning.tuner import Tuner

OPTIONAL_STAGES = ("features", "denoiser", "cross_section", "scaler", "feature_selector")


def run(
    prices: pd.DataFrame | pd.Series | Market | Universe,
    forecaster: Forecaster,
    split: WalkForward | None = None,
    tuner: Tuner | None = None,
    calendar: str | None = None,
    backtest: Backtest | None = None,
    name: str | None = None,
) -> Run:
    """Test a forecaster that you built from objects. `train` does the same from overrides.

    Args:
        prices: A table that is read by the same rules as a price file. One with several tickers
            is a universe. A `Market` or a `Universe` is taken as it is.
        forecaster: It is copied, and stays unfitted.
        split: By default the last quarter of the dates is tested, with a refit each year.
        tuner: Searches for parameters within each fold's past.
        calendar: The exchange's name in exchange-calendars, such as XNYS.
        backtest: The costs and rules of trading.
        name: What reports call the instrument.

    Example:
        >>> from sklearn.linear_model import LogisticRegression
        >>> features = [nextbell.Returns()]
        >>> forecaster = nextbell.Forecaster(nextbell.Direction(), LogisticRegression(), features)
        >>> nextbell.run(prices, forecaster).metrics.index[0]
        'model'
    """
    if isinstance(prices, Market | Universe):
        universe = Universe.of(prices)
        node = INSTRUMENT if universe.single else UNIVERSE
        dataset = node | {"name": prices.name, "calendar": prices.calendar}
    else:
        frame = as_frame(prices)
        dataset = dataset_node(frame, name) | {"calendar": calendar}
        universe = build({"dataset": dataset}, "dataset").load_from(frame)
    forecaster = forecaster.fresh().using(forecaster.cache or Cache())
    universe = forecaster.with_sources(universe, default_data_dir())
    setup = Setup(
        universe, forecaster, split or WalkForward(), tuner or Tuner(), backtest or Backtest()
    )
    model = forecaster.model if isinstance(forecaster.model, type) else type(forecaster.model)
    origin = Origin(
        seed=forecaster.seed,
        data=data_digest(setup.universe),
        choices={"model": model.__name__},
        config={"dataset": dataset, "data_dir": None},
        sources=source_digests(setup),
        asked=[name for name in OPTIONAL_STAGES if getattr(forecaster, name)],
    )
    return tested(setup, origin, with_bundle=True)
