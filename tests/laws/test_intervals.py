"""90% intervals hold at least 85% after a lasting change at any point before the test span."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge

from nextbell import FeatureSet, Forecaster, Price, Returns, Universe
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.config.instantiate import build
from nextbell.features.candles import Candles
from nextbell.targets.base import truth_of
from nextbell.targets.volatility import Volatility

DATES = pd.bdate_range("2005-01-03", periods=1050)
TEST_START = 800
# Among the rows that teach, where validation begins, within it, and on the last bar known.
CHANGE_DAYS = (550, 680, 745, 799)
# What multiplies the later moves, and the later prices.
CHANGES = {"doubled": (2, 1), "halved": (0.5, 1), "jumped": (1, 1.5)}
PRICES = ["open", "high", "low", "close"]


class Level(FeatureSet):
    def transform(self, market):
        return market.bars[["close"]]


TASKS = {
    "volatility": (Volatility(), Candles()),
    "price": (Price(), Returns()),
    "level": (Price(levels=True), Level()),
}


@cache
def model_of(family):
    if family == "network":
        return build(settle(compose(["model=mlp", "model.trainer.epochs=10"])), "model")
    return {"linear": Ridge(10), "trees": LGBMRegressor(n_estimators=40, n_jobs=1, verbose=-1)}[
        family
    ]


@cache
def changed(day, moves=1, prices=1, seed=0):
    bars = simulate(DATES, [seed, day], clustering=0.1)
    logs = np.log(bars[PRICES])
    before = logs["close"].iloc[day - 1]
    logs.iloc[day:] = before + moves * (logs.iloc[day:] - before) + np.log(prices)
    return Universe.of_bars({"stock": bars.assign(**np.exp(logs))}).remembering()


def forecasts(task, family, universe, **settings):
    target, features = TASKS[task]
    fitted = Forecaster(target, model_of(family), features, window=1, **settings)
    fitted.fit(universe.known_at(universe.issues[TEST_START]), np.arange(TEST_START))
    rows = fitted.usable(universe, np.arange(TEST_START, len(DATES)))
    return truth_of(target, rows).join(fitted.forecast(rows))


def coverage(task, family, universes, **settings):
    table = pd.concat(forecasts(task, family, one, **settings) for one in universes)
    return table["y_true"].between(table["lower"], table["upper"]).mean()


@pytest.mark.parametrize("day", CHANGE_DAYS)
@pytest.mark.parametrize("family", ["linear", "trees", "network"])
@pytest.mark.parametrize("task", TASKS)
def test_intervals_hold_after_a_lasting_change(task, family, day):
    # A jump of the price leaves each bar's range as it is.
    kinds = ["doubled", "halved", "doubled"] if task == "volatility" else CHANGES
    universes = [changed(day, *CHANGES[kind], seed) for seed, kind in enumerate(kinds)]
    assert coverage(task, family, universes) >= 0.85


@pytest.mark.parametrize("family", ["linear", "trees"])
@pytest.mark.parametrize("task", ["volatility", "price"])
def test_they_are_not_much_too_wide_where_nothing_changes(task, family):
    assert 0.87 < coverage(task, family, map(changed, range(1, 7))) < 0.95


def test_a_bias_that_the_refit_has_learned_leaves_the_interval():
    """The old model's errors would put the interval's lower end above the new one's forecast."""
    table = forecasts("volatility", "trees", changed(680, moves=3))
    assert (table["y_true"] < table["lower"]).mean() < 0.1
    assert (table["y_true"] > table["upper"]).mean() > 0.005
