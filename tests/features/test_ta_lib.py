import numpy as np
import pandas as pd
import pytest
import talib
from talib import abstract

from nextbell.data.datasets.simulation import simulate
from nextbell.data.market import Market
from nextbell.features.ta40 import Ta40
from nextbell.features.ta72 import Ta72

MARKET = Market.of(simulate(pd.bdate_range("2020-01-01", periods=200), seed=0))


@pytest.mark.parametrize("feature_set", [Ta40(), Ta72()], ids=repr)
def test_no_indicator_relies_on_a_default_of_ta_lib(feature_set, monkeypatch):
    unstated = {}

    def watched(name, function):
        def call(*columns, **stated):
            unstated[name] = set(abstract.Function(name).parameters) - set(stated)
            assert not unstated[name], name
            return function(*columns, **stated)

        return call

    for name in talib.get_functions():
        monkeypatch.setattr(talib, name, watched(name, getattr(talib, name)))
    feature_set.transform(MARKET)
    assert {"BBANDS", "PPO", "STOCH"} <= set(unstated)


def test_the_oscillators_compare_simple_averages_and_the_bands_span_20_bars():
    table, close = Ta40(levels=True).transform(MARKET)[30:], MARKET.close
    fast, slow = close.rolling(12).mean(), close.rolling(26).mean()
    upper = close.rolling(20).mean() + 2 * close.rolling(20).std(ddof=0)
    np.testing.assert_allclose(table["apo"], (fast - slow)[30:], rtol=1e-5)
    np.testing.assert_allclose(table["ppo"], 100 * (fast / slow - 1)[30:], rtol=1e-5)
    np.testing.assert_allclose(table["bbands_upper"], upper[30:], rtol=1e-5)


def test_no_two_of_the_40_indicators_are_the_same():
    table = Ta40().transform(MARKET).dropna()
    assert not table.T.round(6).duplicated().any()
