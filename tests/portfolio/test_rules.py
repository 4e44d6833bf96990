import numpy as np
import pandas as pd
import pytest

from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.portfolio.backtest import Backtest


def bought_after(rise, ticker, date, calendar="XSHG", freq="B", **settings):
    """Whether an order is filled on `date`, when the stock has risen by so much."""
    dates = pd.date_range(end=date, periods=3, freq=freq).append(pd.DatetimeIndex(["2026-12-01"]))
    closes = [10, 10, 10 * (1 + rise), 10]
    bars = {ticker: pd.DataFrame({"close": closes}, dates, dtype=float)}
    views = pd.DataFrame({"signal": 1, "ticker": ticker}, index=[1])
    trades = Backtest(**settings).run(Universe.of_bars(bars, calendar=calendar), views, 1, 1).trades
    return (trades["date"] == date).any()


@pytest.mark.parametrize(
    ("ticker", "date", "limit"),
    [
        ("SH600000", "2021-03-05", 0.1),
        ("000300.SZ", "2021-03-05", 0.1),
        ("a name", "2021-03-05", 0.1),
        ("SZ300750", "2020-08-21", 0.1),
        ("SZ300750", "2020-08-26", 0.2),
        ("688001.SS", "2019-09-06", 0.2),
        ("bj.830799", "2022-03-04", 0.3),
    ],
)
def test_chinas_limits_follow_from_the_calendar_the_board_and_the_date(ticker, date, limit):
    assert bought_after(limit - 0.02, ticker, date)
    assert not bought_after(limit, ticker, date)


def test_no_limit_binds_elsewhere_before_1997_on_weekly_bars_or_without_rules():
    assert bought_after(0.1, "SH600000", "2021-03-05", calendar="XNYS")
    assert bought_after(0.1, "SH600000", "1995-03-03")
    assert bought_after(0.1, "SH600000", "2021-03-05", freq="W-FRI")
    assert bought_after(0.1, "SH600000", "2021-03-05", rules="none")


def test_a_purchase_in_china_cannot_be_sold_before_the_next_date():
    times = [f"2021-03-0{day} {hour}:00" for day in (3, 4) for hour in (10, 11, 14, 15)]
    bars = pd.DataFrame({"close": np.full(8, 10.0)}, pd.DatetimeIndex(times))
    views = pd.DataFrame({"signal": [1, -1, -1, -1, -1, -1]})
    sold = {}
    for rules in ("auto", "none"):
        universe = Universe.of(Market.of(bars, "SH600000", "XSHG"))
        trades = Backtest(rules=rules).run(universe, views, 1, 1).trades
        sold[rules] = trades[trades["strategy"] == "long_flat"]["date"].iloc[-1]
    assert sold == {"auto": pd.Timestamp(times[4]), "none": pd.Timestamp(times[2])}
