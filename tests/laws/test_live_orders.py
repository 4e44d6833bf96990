"""The fourth law for orders: the backtest's holdings of any day get that day's orders."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell.data.datasets.simulation import simulate_universe

CHAIN = "target=rank denoiser=none features=returns feature_selector=none model=ridge window=1"
# Without a calendar, nothing says that the Friday is a holiday.
DATES = pd.bdate_range("2023-01-02", "2023-12-15").drop("2023-12-01")
FIRST = "2023-11-20"
LEFT = {"S0000": "2023-11-27", "S0001": "2023-11-28", "S0002": "2023-12-04"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Ten thin stocks, with halts, three that leave, and moves that reach a limit of 2%."""
    folder = tmp_path_factory.mktemp("live_orders")
    bars, _ = simulate_universe(DATES, 10, 0, 0.3)
    for number, ticker in enumerate(bars):
        table = bars[ticker].assign(volume=4e6 / bars[ticker]["close"])
        bars[ticker] = table.drop(DATES[-16 + number], errors="ignore")
    pd.concat(bars, names=["ticker"]).reset_index().to_csv(folder / "prices.csv", index=False)
    members = pd.DataFrame({"ticker": list(bars), "start": DATES[0]})
    members.assign(end=members["ticker"].map(LEFT)).to_csv(folder / "members.csv", index=False)
    return folder


def trained(folder, *overrides):
    data = f"dataset.path={folder}/prices.csv", f"dataset.members={folder}/members.csv"
    trading = "backtest.capital=4e6", "backtest.top_k=5", "backtest.price_limit=0.02"
    more = f"split.test_start={FIRST}", "backtest.swaps=2", "report=false"
    return nextbell.train(*CHAIN.split(), "dataset=universe", *data, *trading, *more, *overrides)


def book(run, date):
    """The leading strategy's shares and cash at a close of the backtest."""
    name = run.backtest.columns[0]
    wealth = 4e6 * (1 + run.backtest[name][:date]).prod()
    held = run.positions[(run.positions["strategy"] == name) & (run.positions["date"] == date)]
    return held[["ticker", "shares"]], wealth * (1 - held["weight"].sum())


@pytest.mark.parametrize(
    "schedule",
    [
        "backtest.rebalance=W-FRI",
        "backtest.rebalance=4 target.delay=2",
        "backtest.rebalance=ME portfolio=optimized",
        "portfolio=optimized portfolio.cost_aversion=0.2 backtest.min_fee=20 validation=0.4",
    ],
)
def test_the_backtests_holdings_get_its_orders_on_and_between_rebalancings(schedule, folder):
    run = trained(folder, *schedule.split())
    dates = run.backtest.index[:-1][:9]  # On the last day all is sold, without orders.
    trades = run.trades[run.trades["strategy"] == run.backtest.columns[0]]
    closes = pd.read_csv(folder / "prices.csv", parse_dates=["date"])
    closes = closes.pivot(index="date", columns="ticker", values="close")
    barred = ~((closes / closes.ffill().shift() - 1).abs() < 0.019)

    days_with_orders = 0
    for date, following in pairwise(dates):
        orders = run.orders(*book(run, date), as_of=f"{date:%Y-%m-%d}")
        filled = trades[trades["date"] == following].set_index("ticker")["ordered"]
        ours = orders.set_index("ticker")["shares"]
        np.testing.assert_array_equal(ours[filled.index], filled)
        for ticker in ours.index.difference(filled.index):
            assert barred.loc[following, ticker] or ours[ticker] > 0  # Cash or membership may lack.
        assert (orders["trade_date"] == following).all()
        days_with_orders += len(filled) > 0
    assert days_with_orders > 2  # No longer schedule here rebalances so often.


def test_a_rebalancing_whose_forecast_was_never_asked_for_is_still_finished(folder):
    whole = trained(folder, "backtest.rebalance=W-FRI")
    monday = pd.Timestamp("2023-11-27")
    earlier = trained(folder, "backtest.rebalance=W-FRI", "dataset.end=2023-11-23")
    held, cash = book(whole, monday)
    orders = earlier.orders(held, cash, prices=folder / "prices.csv", as_of="2023-11-27")
    assert cash > 0.4 * 4e6
    assert orders["value"].sum() > 0.2 * 4e6
    assert set(orders.query("side == 'sell'")["ticker"]) <= set(LEFT)
