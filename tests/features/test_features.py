from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import talib

from nextbell import Market, Ta40
from nextbell.data.datasets.simulation import simulate
from nextbell.data.series import SideSeries
from nextbell.data.world import OtherMarket
from nextbell.experiment.run import evaluate
from nextbell.features.covid30 import Covid30
from nextbell.features.side import SideFeatures
from nextbell.features.ta72 import Ta72
from nextbell.features.world import World
from nextbell.forecaster.sources import supplied

MARKET = Market.of(simulate(pd.bdate_range("2010-01-04", periods=2000), 0), calendar="XNYS")
SETS = [Ta40(), Ta72(), Covid30()]


def test_the_sets_have_their_papers_sizes():
    assert len(Ta40(levels=True).table()) == 40 + 2  # With the close and the volume.
    assert Ta72().transform(MARKET).shape[1] == 72
    assert Covid30().transform(MARKET).shape[1] == 30


def test_price_levels_are_relative_to_the_close_unless_asked_for():
    sma = talib.SMA(MARKET.close)
    np.testing.assert_allclose(Ta40(levels=True).transform(MARKET)["sma"], sma, rtol=1e-6)
    np.testing.assert_allclose(Ta40().transform(MARKET)["sma"], sma / MARKET.close - 1, rtol=1e-5)


@pytest.mark.parametrize("features", SETS, ids=repr)
def test_values_are_defined_after_the_warm_up_and_forget_where_the_history_starts(features):
    whole = features.transform(MARKET)
    assert whole.iloc[features.warmup :].notna().all(axis=None)
    short = features.transform(MARKET.between(len(MARKET) - features.memory - 1, len(MARKET)))
    assert ((short.iloc[-1] - whole.iloc[-1]).abs() <= 1e-3 * whole.std()).all()


@pytest.mark.parametrize("features", SETS, ids=repr)
def test_a_gap_costs_only_its_own_row(features):
    bars = MARKET.bars.copy()
    bars.iloc[1000, [1, 4]] = np.nan
    assert features.transform(replace(MARKET, bars=bars)).iloc[1001:].notna().all(axis=None)


def test_features_that_need_an_absent_column_are_left_out_and_named(setup_of):
    setup = setup_of("features=ta40")
    setup = replace(
        setup, universe=setup.universe.with_markets(lambda m: replace(m, bars=m.bars[["close"]]))
    )
    findings = " ".join(evaluate(setup).findings)
    assert "obv" in findings
    assert "willr" in findings


def test_changing_a_macro_value_alters_no_forecast_before_its_release(setup_of, tmp_path):
    months = pd.date_range("2004-01-01", "2007-06-01", freq="MS", name="date")
    figures = pd.Series(np.random.default_rng(0).normal(size=len(months)), months, name="cpi")

    def forecasts(figures):
        figures.round(2).to_csv(tmp_path / "macro.csv")
        series = SideSeries("macro.csv", ["cpi"], "15 days", frequency="month", timezone="EST5EDT")
        setup = setup_of("split.refit_every=20")
        setup.forecaster.features["macro"] = SideFeatures({"macro": series})
        setup = replace(
            setup, universe=supplied(setup.universe, setup.forecaster.readers(), tmp_path)
        )
        return evaluate(setup).predictions.set_index("date")["probability"]

    changed = forecasts(figures) != forecasts(figures.mask(months == "2006-12-01", 9.0))
    # December's figure counts from the end of 15 January.
    assert changed.idxmax() == pd.Timestamp("2007-01-16")


@pytest.mark.parametrize(
    ("own", "other", "issued", "day", "latest"),
    [
        ("XBOM", "XNYS", "close", "2016-03-09", "2016-03-08"),
        ("XBOM", "XNYS", "pre_open", "2016-03-09", "2016-03-09"),
        ("XNYS", "XBOM", "close", "2016-03-09", "2016-03-09"),
        ("XNYS", "XBOM", "pre_open", "2016-03-09", "2016-03-10"),
        # Tokyo trades on two more days while New York waits out Independence Day.
        ("XNYS", "XTKS", "pre_open", "2016-07-01", "2016-07-05"),
        # Tokyo closes at 06:00 UTC, before London opens in winter and in summer.
        ("XLON", "XTKS", "pre_open", "2016-03-29", "2016-03-30"),
    ],
)
def test_another_market_counts_from_its_close_in_utc(own, other, issued, day, latest, tmp_path):
    (tmp_path / "prices").mkdir()
    theirs = simulate(MARKET.dates, 1)
    theirs.to_csv(tmp_path / "prices" / "other.csv")
    side = OtherMarket("other", "OTHER", other).load(tmp_path)
    market = Market.of(MARKET.bars.drop("2016-07-04"), calendar=own, issued=issued)
    world = World({"other": None, "it": object()}, limit=np.inf)
    row = world.transform(market.with_side({"world it": side})).loc[day]
    logs = np.log(theirs)
    expected = logs["close"].diff() / (logs["close"] - (logs["high"] + logs["low"]) / 2)
    assert row["it_move"] / row["it_finish"] == pytest.approx(expected[latest])
