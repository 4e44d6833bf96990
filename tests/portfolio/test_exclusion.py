import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell.data.datasets.simulation import simulate

DATES = pd.bdate_range("2023-01-02", periods=200, name="date")
CHAIN = "experiment=minimal target=rank window=1 split=holdout split.test_fraction=0.1 report=false"
FLAGGED_ON = DATES[190]


@pytest.fixture(scope="module")
def prices():
    bars = {name: simulate(DATES, seed) for seed, name in enumerate("ABCDEF")}
    table = pd.concat(bars, names=["ticker"]).reset_index()
    return table.assign(watched=1.0 * ((table["ticker"] == "B") & (table["date"] >= FLAGGED_ON)))


@pytest.mark.parametrize("portfolio", ["simple", "optimized"])
def test_no_strategy_and_no_order_buys_what_is_excluded(portfolio, prices):
    settings = f"portfolio={portfolio}", "portfolio.exclude=[A,$watched]", "backtest.top_k=5"
    run = nextbell.train(*CHAIN.split(), *settings, prices=prices)
    assert "A" not in set(run.trades["ticker"])
    held = run.positions[run.positions["ticker"] == "B"]
    assert held["date"].max() == FLAGGED_ON  # It is sold in the bar after that is known.

    assert set(run.orders(cash=1e6)["ticker"]) == set("CDEF")
    assert set(run.orders(cash=1e6, overrides=["portfolio.exclude=C"])["ticker"]) == set("ABDEF")


def test_a_formula_does_not_bar_a_fill_in_the_bar_that_makes_it_true():
    closes = {"A": [10, 10, 5, 5, 5], "B": [10] * 5}
    bars = {name: pd.DataFrame({"close": np.float64(closes[name])}, DATES[:5]) for name in closes}
    views = pd.DataFrame({"signal": [2, 1], "ticker": ["A", "B"]}, [1, 1])
    backtest = nextbell.Backtest(top_k=1, exclude="$close < Ref($close, 1)")
    trades = backtest.run(nextbell.Universe.of_bars(bars), views, 3).trades
    assert trades.query("strategy == 'top_k'")["date"].tolist() == [DATES[2], DATES[3]]


def test_an_unknown_ticker_is_refused(prices):
    with pytest.raises(nextbell.UserError, match="exclude names 'Z'"):
        nextbell.train(*CHAIN.split(), "portfolio.exclude=Z", prices=prices)
