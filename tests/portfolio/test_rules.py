import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.own import InMemory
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


def trades_of(closes, **settings):
    """The trades of equal weights in stocks whose bars all end on one date. No calendar is set."""
    dates = pd.bdate_range(end="2024-03-29", periods=max(map(len, closes.values())))
    bars = {k: pd.DataFrame({"close": v}, dates[-len(v) :], dtype=float) for k, v in closes.items()}
    views = pd.DataFrame({"signal": 1, "ticker": list(closes)}, [len(dates) - 4] * len(closes))
    trades = Backtest(capital=1e6, **settings).run(Universe.of_bars(bars), views, 2, 1).trades
    return trades[trades["strategy"] == "equal_weight"]


def test_tickers_alone_bring_chinas_lots_and_a_duty_that_funds_do_not_pay():
    trades = trades_of({"SH600519": [17.3] * 6, "510300.SH": [3.7] * 6, "sz.159915": [1.9] * 6})
    sales = trades[trades["shares"] < 0].set_index("ticker")
    assert not (trades["shares"] % 100).any()
    rates = (-sales["tax"] / sales["value"]).to_dict()
    assert rates == pytest.approx({"SH600519": 5e-4, "510300.SH": 0, "sz.159915": 0})
    assert not trades_of({"A": [17.3] * 6, "B": [3.7] * 6})["tax"].any()


@pytest.mark.parametrize(("taxes", "rate"), [(None, 0), (True, 5e-4)])
def test_a_dearer_sale_has_the_duty_in_it_unless_taxes_are_asked_for(taxes, rate):
    sale = trades_of({"SH600519": [17.3] * 6}, buy_bps=5, sell_bps=15, taxes=taxes).iloc[-1]
    assert sale["tax"] == pytest.approx(-rate * sale["value"])


@pytest.mark.parametrize(("day", "bought"), [(2, True), (5, True), (6, False)])
def test_a_new_listing_has_no_limit_on_its_first_five_days(day, bought):
    trades = trades_of({"SH600000": [10] * 20, "SH688999": [10] * (day - 1) + [12] * 3})
    first = trades[trades["date"] == trades["date"].min()]
    assert ("SH688999" in set(first["ticker"])) == bought


def test_a_file_of_one_stock_brings_the_rules_of_the_ticker_in_it():
    dates = pd.bdate_range("2024-03-04", periods=8)
    table = pd.DataFrame({"ts_code": "600519.SH", "close": 17.3 + np.arange(8)}, dates)
    views = pd.DataFrame({"signal": [1]})
    trades = Backtest(capital=1e6).run(InMemory(name="mine").load_from(table), views, 1, 1).trades
    assert not (trades["shares"] % 100).any()
