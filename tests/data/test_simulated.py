from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.fixed import PlantedUniverse
from nextbell.data.datasets.simulation import another_future, simulate
from nextbell.data.market import Market
from nextbell.data.side import Side
from nextbell.data.universe import Universe

DATES = pd.bdate_range("2005-01-03", periods=4000)
RELEASED = [120.1877695972, 120.405125772, 118.4182947744, 119.2279534882, 843136.0]


def planted(**keys):
    return PlantedUniverse(**keys).load(None)


def correlation(forecast, label):
    """The mean daily rank correlation, and its standard error."""
    both = forecast.notna() & label.notna()
    daily = forecast.where(both).rank(axis=1).corrwith(label.where(both).rank(axis=1), axis=1)
    return daily.mean(), daily.sem()


def test_simulated_bars_keep_the_values_that_stored_runs_were_made_with():
    bars = simulate(DATES[:300], 3, 1e-4, 0.02, 0.3, 2, 0.2)
    np.testing.assert_allclose(bars.iloc[-1], RELEASED, rtol=1e-10)


def test_a_spread_makes_returns_bounce_as_in_rolls_model():
    returns = np.log(simulate(DATES, 0, spread=0.02)["close"]).diff()
    # The covariance is -(spread / 2)^2, and the variance grows by twice that.
    assert returns.autocorr() == pytest.approx(-1e-4 / (1e-4 + 2e-4), abs=0.04)


def test_a_tick_size_puts_prices_on_a_grid_and_leaves_many_closes_unchanged():
    bars = simulate(DATES, 0, first_price=1.0, tick_size=0.05)
    ticks = bars.drop(columns="volume") / 0.05
    np.testing.assert_allclose(ticks, ticks.round())
    assert ticks.min(axis=None) >= 1
    assert (bars["close"].diff() == 0).mean() > 0.5


def test_more_rows_and_more_stocks_extend_the_same_universe():
    small, large = planted(stocks=20, rows=500), planted(stocks=25, rows=700)
    pd.testing.assert_frame_equal(small.table("low"), large.table("low").iloc[:500, :20])
    assert np.array_equal(small.members, large.members[:500, :20])


def test_planted_stocks_join_leave_and_are_suspended():
    universe = planted(stocks=20, rows=800)
    changes = np.diff(universe.members.astype(int), axis=0)
    assert {-1, 1} <= set(changes.ravel())
    assert (universe.table("close").isna() & universe.members).any(axis=None)
    assert not universe.warnings


@pytest.mark.parametrize("coefficient", [0.0, 0.1])
def test_only_the_planted_pattern_ranks_the_stocks(coefficient):
    close = planted(stocks=150, rows=1200, coefficient=coefficient).table("close")
    returns = close / close.shift() - 1
    label = returns.shift(-2)
    pattern = returns.shift(1) - 2 * returns.shift(2) + returns.shift(3)
    assert correlation(pattern, label)[0] == pytest.approx(coefficient, abs=0.02)
    momentum = close.shift(21) / close.shift(252)
    for naive in (returns, close / close.shift(5), momentum, returns.rolling(20).std()):
        mean, error = correlation(naive, label)
        assert abs(mean) < 3 * error


def test_another_future_of_a_universe_changes_everything_later_and_nothing_earlier():
    universe = planted(stocks=20, rows=300, calendar="XNYS")
    rng = np.random.default_rng(0)
    records = {"ticker": rng.choice(universe.tickers[:2], 300), "value": rng.random(300)}
    side = Side(pd.DataFrame(records, universe.closes), universe.closes, pd.Timedelta(days=9))
    universe = universe.with_side({"news": side})
    time = universe.issues[199]
    other = another_future(universe, time, 1)

    ours, theirs = universe.table("close"), other.table("close")
    pd.testing.assert_frame_equal(ours[:200], theirs[:200])
    assert np.array_equal(universe.members[:200], other.members[:200])
    assert not (ours[200:] == theirs[200:]).any(axis=None)
    assert (ours.iloc[200].isna() != theirs.iloc[200].isna()).any()
    assert (universe.members[200] != other.members[200]).any()
    before, after = (each.markets["S0000"].side["news"] for each in (universe, other))
    assert before.known_at(time).records.equals(after.known_at(time).records)
    assert not before.records.equals(after.records)


def test_another_future_redraws_a_markets_own_columns():
    market = Market.of(simulate(DATES[:100], 0))
    market = replace(market, bars=market.bars.assign(score=np.arange(100.0)))
    other = another_future(Universe.of(market), market.closes[49], 1).market
    assert other.bars[:50].equals(market.bars[:50])
    assert (other.bars["score"] != market.bars["score"])[50:].mean() > 0.8
