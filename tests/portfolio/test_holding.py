"""What the optimiser expects of a score, and for how long it expects to hold a position."""

import numpy as np
import pandas as pd
import pytest

from nextbell import Backtest, Optimized, Policy, Universe

STOCKS, LEARNED, TRADED = 40, 500, 130
DATES = pd.bdate_range("2012-01-02", periods=LEARNED + TRADED, name="date")


def fading(days, ic, seed=0):
    """Stocks with a market and halts, and scores that lose 1 / `days` of themselves a day.

    A score's correlation with the return after the next close is `ic`, or one such for each date.
    """
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(len(DATES), STOCKS))
    kept = 1 - 1 / days
    for day in range(1, len(DATES)):
        scores[day] = kept * scores[day - 1] + np.sqrt(1 - kept**2) * scores[day]
    own = rng.normal(size=scores.shape) + np.reshape(ic, (-1, 1)) * np.roll(scores, 2, axis=0)
    market = rng.normal(0, 0.01, (len(DATES), 1)) * rng.uniform(0.7, 1.3, STOCKS)
    closes = 100 * np.cumprod(1 + market + own * rng.uniform(0.012, 0.025, STOCKS), axis=0)
    closes[rng.random(closes.shape) < 0.003] = np.nan
    table = pd.DataFrame(closes, DATES).add_prefix("S")
    bars = {name: column.dropna().to_frame("close") for name, column in table.items()}
    views = pd.DataFrame(scores, columns=table.columns.rename("ticker")).stack().rename("signal")
    views = views.reset_index("ticker")
    return Universe.of_bars(bars), views.assign(validation=views.index < LEARNED)


def simulation(universe, views, horizon=1, **settings):
    """For running single policies, without the simple strategies and the tables."""
    backtest = Backtest(**settings)
    decisions = backtest.decisions(DATES, views, horizon, 1)
    return backtest.simulation(backtest.venue(universe, 0, False), views, horizon, 1, decisions)


def last_known(days):
    class Spy(Policy):
        def weights(self, known):
            self.known = known
            return known.holdings

    spy = Spy()
    days.run(spy, 1.0)
    return spy.known


@pytest.mark.parametrize(("days", "ic"), [(1, 0.15), (5, 0.1), (20, 0.07)])
def test_the_defaults_come_within_a_tenth_of_the_best_fixed_holding(days, ic):
    excess = {"auto": 0.0, 1: 0.0, 5: 0.0, 20: 0.0}
    for seed in range(3):
        universe, views = fading(days, ic, seed)
        days_of_test = simulation(universe, views, cost_bps=13)
        market = universe.table("close").pct_change().mean(axis=1)
        for holding in excess:
            net = days_of_test.run(Optimized(holding=holding), 1.0).bars["net"]
            excess[holding] += 252 * (net - market)[net.index[1:-1]].mean() / 3
    found = excess.pop("auto")
    assert found > 0.9 * max(excess.values()) > 0.1
    assert min(excess.values()) < 0.9 * max(excess.values())  # So the holding does matter.


@pytest.mark.parametrize("days", [1, 20])
def test_on_noise_it_trades_little_stays_near_the_benchmark_and_says_so(days):
    for seed in range(2):
        trading = Backtest(policy=Optimized()).run(*fading(days, 0, seed), 1, 1)
        excess = trading.returns["optimized"] - trading.returns["equal_weight"]
        assert trading.leader.turnover < 6  # Buying the book and selling it in the end are 4.
        assert excess.std() * 252**0.5 < 0.015
        assert any("optimized found nothing to trade on" in text for text in trading.warnings)


def test_a_stated_or_a_validated_skill_is_traded_from_the_first_day():
    universe, views = fading(5, 0.1)
    views = views[views.index < LEARNED + 5]
    untaught = views[~views["validation"]]
    for policy, given, is_active in [
        (Optimized(), views, True),
        (Optimized(ic=0.1), untaught, True),
        (Optimized(), untaught, False),
        (Optimized(ic=0), views, False),
    ]:
        ledger = simulation(universe, given).run(policy, 1.0)
        assert ledger.bars.index[0] == DATES[LEARNED + 1]
        assert (ledger.weights[0].max() > 2 / STOCKS) == is_active
        assert ledger.weights.max() < 0.15  # The default book has no large position.


@pytest.mark.parametrize("days", [1, 5, 20])
@pytest.mark.parametrize("stated", [None, 0.15])
def test_the_payoff_grows_with_time_as_the_scores_last(days, stated):
    outlook = last_known(simulation(*fading(days, 0.15))).outlook(stated)
    truth = 0.15 * ((1 - 1 / days) ** np.arange(5)).cumsum()
    np.testing.assert_allclose(outlook.payoff(np.array([1, 5])), truth[[0, 4]], rtol=0.25)


def test_recent_outcomes_weigh_more():
    early = np.arange(len(DATES)) < len(DATES) / 2
    lost, gained = (
        last_known(simulation(*fading(1, 0.3 * when))).outlook().payoff(1)
        for when in (early, ~early)
    )
    assert gained > 1.4 * lost > 0


def test_perfect_monthly_foresight_is_traded_in_its_second_month():
    universe, views = fading(1, 0)
    closes = universe.table("close").ffill()
    coming = (closes.shift(-22) / closes.shift(-1)).reset_index(drop=True)[LEARNED:-22:21]
    views = coming.rename_axis(columns="ticker").stack().rename("signal").reset_index("ticker")
    days = simulation(universe, views, horizon=21)
    assert days.run(Optimized(), 1.0).weights[21].max() > 2 / STOCKS
    assert last_known(days).interval == 21
