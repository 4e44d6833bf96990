import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.portfolio.backtest import Backtest

NAN = np.nan
FREE = {"cost_bps": 0, "slippage_bps": 0, "borrow_bps": 0}


def dated(closes, freq="B", **columns):
    dates = pd.date_range("2020-01-06", periods=len(closes), freq=freq)
    return pd.DataFrame({**columns, "close": closes}, index=dates, dtype=float)


def single(closes, freq="B", **columns):
    return Universe.of(Market.of(dated(closes, freq, **columns)))


def stocks(spells=None, **closes):
    return Universe.of_bars({name: dated(c).dropna() for name, c in closes.items()}, spells)


def calls(signals, days=None, **columns):
    return pd.DataFrame({"signal": signals, **columns}, index=days)


def ranks(universe, by_day):
    """Views for the stocks that have a bar, from each day's signals in the tickers' order."""
    table = pd.DataFrame(by_day, index=universe.tickers).T
    table = table.where(universe.table("close").notna().to_numpy()[table.index])
    views = table.rename_axis(columns="ticker").stack().dropna().rename("signal")
    return views.reset_index("ticker")


def walk(rows, seed=0):
    rng = np.random.default_rng(seed)
    gaps, rests = rng.normal(0, 0.006, rows), rng.normal(0, 0.008, rows)
    closes = 100 * np.exp(np.cumsum(gaps + rests))
    return closes / np.exp(rests), closes


def growth(trading):
    return (1 + trading.returns).prod()


def test_a_small_example_worked_on_paper():
    # Up, down, up, without opens: bought at 100 and sold at 110; bought at 99 and sold at 118.8.
    backtest = Backtest(cost_bps=70, slippage_bps=30, borrow_bps=0)
    trading = backtest.run(single([90, 100, 110, 99, 118.8]), calls([1, -1, 1]), 1)
    first = 1.1 / 1.01  # The position's value at 110. Each purchase and sale costs 1%.
    covered = first * (1 - 0.02 + 0.1 - 0.009)
    assert growth(trading).to_dict() == pytest.approx(
        {
            "long_flat": first * 0.99 * 1.2 / 1.01 * 0.99,
            "long_short": covered * 1.2 / 1.01 * 0.99,
            "buy_and_hold": 1.188 / 1.01 * 0.99,
        }
    )
    assert trading.returns.index.name == "date"
    assert trading.returns.index[0] == pd.Timestamp("2020-01-07")
    results, against = (diagnostic.table for diagnostic in trading.diagnostics[:2])
    assert results["trades"].tolist() == [4, 4, 2]
    assert results["in the market %"].tolist() == pytest.approx([200 / 3, 100, 100])
    assert against["drawdown %"]["buy and hold"] == pytest.approx(10)


@pytest.mark.parametrize(
    ("horizon", "step", "delay", "rebalance"),
    [(1, 1, 0, 1), (20, 20, 0, 1), (20, 3, 0, 1), (5, 5, 2, 1), (1, 1, 0, 7), (3, 3, 0, 5)],
)
def test_always_up_equals_holding(horizon, step, delay, rebalance):
    opens, closes = walk(500)
    views = calls(1, np.arange(200, 500, step))
    trading = Backtest(rebalance=rebalance).run(single(closes, open=opens), views, horizon, delay)
    assert trading.returns["long_flat"].equals(trading.returns["buy_and_hold"])
    moves = closes[1:] / closes[:-1] - 1
    held = trading.returns["long_flat"].to_numpy()[1:-1]
    assert held == pytest.approx(moves[200 + max(delay, 1) : -1], abs=1e-12)
    assert trading.diagnostics[0].table["trades"].tolist() == [2, 2, 2]


def test_a_position_lasts_no_longer_than_the_horizon():
    trading = Backtest(**FREE).run(single(1.1 ** np.arange(14)), calls(1, [0, 6]), 2)
    assert trading.returns["long_flat"].tolist() == pytest.approx(
        [0, 0.1, 0.1, 0, 0, 0, 0, 0.1, 0.1]
    )
    assert growth(trading)["buy_and_hold"] == pytest.approx(1.1**8)


def test_a_fill_is_at_the_next_real_open_and_with_a_delay_at_a_close():
    opens, closes = walk(900)
    opens[[801, 804]] = closes[[800, 803]] * 1.01
    universe, views = single(closes, open=opens), calls(1, [800])
    at_open, delayed = (Backtest(**FREE).run(universe, views, 3, delay) for delay in (0, 2))
    assert growth(at_open)["long_flat"] == pytest.approx(opens[804] / opens[801])
    assert growth(delayed)["long_flat"] == pytest.approx(closes[805] / closes[802])


def test_a_short_position_drifts_and_pays_for_borrowing():
    backtest = Backtest(0, 0, borrow_bps=3652.5)  # 0.1% a day.
    trading = backtest.run(single([100, 100, 120, 150], "D"), calls(-1, [0]), 2)
    assert growth(trading)["long_short"] == pytest.approx(1 - 0.5 - 0.001 - 0.0012)


def test_buying_and_selling_have_their_own_costs():
    trading = Backtest(slippage_bps=0, buy_bps=5, sell_bps=15).run(single([7] * 4), calls([1]), 1)
    assert trading.returns["long_flat"].tolist() == pytest.approx([1 / 1.0005 - 1, -0.0015])


def test_a_strategy_that_is_wiped_out_stays_so():
    trading = Backtest(**FREE).run(single([1, 1, 3, 1, 0.5, 2, 1]), calls([-1] * 6), 1)
    assert trading.returns["long_short"].tolist() == [0, -1, 0, 0, 0, 0]


def test_a_forecast_below_the_threshold_is_not_traded():
    views = calls([1, -1, -1, 1], probability=[0.7, 0.55, 0.6, 0.59])
    backtest, universe = Backtest(**FREE, threshold=0.6), single(1.1 ** np.arange(7))
    trading = backtest.run(universe, views, 1)
    assert trading.returns["long_short"].tolist() == pytest.approx([0, 0.1, 0, -0.1, 0])
    assert not trading.warnings
    assert "no effect" in backtest.run(universe, views[["signal"]], 1).warnings[0]


def test_forecasts_between_rebalancings_are_ignored():
    views = calls([1, -1, -1, 0, 1, 1])
    trading = Backtest(**FREE, rebalance=3).run(single(1.1 ** np.arange(9)), views, 1)
    assert trading.returns["long_flat"].tolist() == pytest.approx([0, 0.1, 0.1, 0.1, 0, 0, 0])


def test_a_forecast_on_the_last_day_cannot_be_traded():
    trading = Backtest().run(single([1, 2, 3]), calls(1, [2]), 1)
    assert trading.returns.empty
    assert list(trading.returns) == ["long_flat", "long_short", "buy_and_hold"]


@pytest.mark.parametrize(("freq", "yearly"), [("W-FRI", 52.18), ("D", 365.25), ("B", 260.9)])
def test_sharpe_is_annualised_by_the_bars_own_frequency_and_has_an_interval(freq, yearly):
    moves = np.random.default_rng(0).normal(0.002, 0.01, 1000)
    trading = Backtest(**FREE).run(single(np.cumprod(1 + moves), freq), calls([1] * 998), 1)
    row = trading.diagnostics[0].table.loc["buy and hold"]
    expected = moves[2:].mean() / moves[2:].std(ddof=1) * np.sqrt(yearly)
    assert row["Sharpe"] == pytest.approx(expected, rel=0.01)
    width = 2 * 1.96 * np.sqrt(yearly / 998)
    low, high = map(float, row["95% interval of Sharpe"].split(" to "))
    assert high - low == pytest.approx(width, rel=0.2)


def test_at_the_break_even_cost_the_lead_is_gone_and_a_loser_has_none():
    _, closes = walk(400)
    lucky = np.sign(np.diff(closes)[1:]) * np.resize([1, 1, -1], 398)

    def against(signals, cost):
        trading = Backtest(cost, 0).run(single(closes), calls(signals), 1)
        return trading.diagnostics[1].table.loc["long/flat"]

    free = against(lucky, 0)
    left = against(lucky, free["break-even bps"])["excess return % a year"]
    assert abs(left) < 0.01 * free["excess return % a year"]
    assert np.isnan(against(-lucky, 0)["break-even bps"])


@pytest.mark.parametrize(
    "setting",
    [
        {"cost_bps": -1},
        {"threshold": 60},
        {"rebalance": 0},
        {"rebalance": "often"},
        {"rules": "us"},
    ],
)
def test_a_setting_out_of_range_is_named(setting):
    with pytest.raises(UserError, match=f"backtest.{next(iter(setting))}="):
        Backtest(**setting)


def test_weights_drift_between_rebalancings():
    universe = stocks(a=[1, 1, 2, 1, 1], b=[1, 1, 1, 1, 3], c=[1, 1, 1, 1, 0.5])
    trading = Backtest(**FREE, top_k=2).run(universe, ranks(universe, {0: [3, 2, 1]}), 3, 1)
    assert trading.returns["top_k"].tolist() == pytest.approx([0, 0.5, -1 / 3, 1])
    assert growth(trading).to_dict() == pytest.approx(
        {"top_k": 2, "long_short": 1.5, "equal_weight": 4.5 / 3}
    )
    by_stock = next(d for d in trading.diagnostics if "by stock" in d.title).table["top k"]
    assert by_stock.to_dict() == pytest.approx({"b": 100, "a": 100 / 6, "c": 0})


def test_a_stock_that_was_never_held_is_not_among_the_results_by_stock():
    universe = stocks(
        a=[1, 1, 2, 1, 1], b=[1, 1, 1, 1, 3], gone=[1, np.nan, np.nan, np.nan, np.nan]
    )
    trading = Backtest(**FREE, top_k=1).run(universe, ranks(universe, {1: [2, 1, 0]}), 2, 1)
    by_stock = next(d for d in trading.diagnostics if "by stock" in d.title)
    assert sorted(by_stock.table.index) == ["a", "b"]


def test_a_suspended_stock_cannot_be_sold_and_its_money_is_not_spent_twice():
    universe = stocks(a=[1, 1, NAN, NAN, 0.5, 0.5, 9], b=[1, 1, 1, 2, 2, 2, 3])
    views = ranks(universe, {0: [2, 1], 1: [1, 2], 2: [1, 2], 3: [1, 2], 4: [1, 2]})
    trading = Backtest(**FREE, top_k=1).run(universe, views, 1, 1)
    assert trading.returns["top_k"].tolist() == pytest.approx([0, 0, 0, -0.5, 0, 0.5])


def test_nothing_is_bought_at_the_upper_limit_or_sold_at_the_lower():
    universe = stocks(a=[10, 11, 12.1, 12.1, 10.89, 9.8, 9.31, 9], b=[1] * 8)
    views = ranks(universe, {0: [2, 1], 3: [1, 2]})
    limited, free = (
        Backtest(**FREE, top_k=1, price_limit=limit).run(universe, views, 4, 1)
        for limit in (0.1, None)
    )
    assert growth(limited)["top_k"] == pytest.approx(9.31 / 12.1)
    assert growth(free)["top_k"] == pytest.approx(10.89 / 11)


def twenty_of_which_five(closes, days=200):
    """Twenty stocks that stand still, but for five whose closes begin with `closes`."""
    five = [*closes, *[closes[-1]] * (days - len(closes))]
    universe = stocks(**{f"s{i:02}": five if i < 5 else [1] * days for i in range(20)})
    return universe, ranks(universe, dict.fromkeys(range(days - 2), -np.arange(20)))


@pytest.mark.parametrize("halt", [1, 119, 121, 180])
def test_a_halted_stock_counts_at_the_price_at_which_it_reopens_however_late(halt):
    universe, views = twenty_of_which_five([1] * 5 + [NAN] * halt + [0.2])
    trading = Backtest(**FREE, top_k=5).run(universe, views, 1, 1)
    expected = {"top_k": 0.2, "long_short": 0.2, "equal_weight": 0.8}
    assert growth(trading).to_dict() == pytest.approx(expected)
    assert not trading.warnings


@pytest.mark.parametrize("capital", [None, 1e6])
@pytest.mark.parametrize("delisting_return", [None, -0.5])
def test_whether_a_halted_stock_ever_reopens_changes_no_earlier_position(capital, delisting_return):
    others = {name: walk(60, seed)[1] for seed, name in enumerate("bcd")}
    settings = {"delist_after": 10, "capital": capital, "delisting_return": delisting_return}
    runs = []
    for reopened in (NAN, 30):
        universe = stocks(a=[100] * 10 + [NAN] * 30 + [reopened] * 20, **others)
        views = ranks(universe, dict.fromkeys(range(58), (4, 3, 2, 1)))
        runs.append(Backtest(**FREE, top_k=2, impact=0, **settings).run(universe, views, 1, 1))
    day = universe.dates[40]
    for table in ("positions", "trades"):
        ended, resumed = (getattr(run, table).loc[lambda t: t["date"] < day] for run in runs)
        pd.testing.assert_frame_equal(ended, resumed)
    sale = resumed.query("strategy == 'top_k' and session == 'delisting'")
    assert sale["date"].tolist() == [universe.dates[19]]
    gain = -sale["shares"].item() * (30 - sale["price"].item()) / (capital or 1)
    ended, resumed = ((1 + run.returns["top_k"]).cumprod()[day] for run in runs)
    assert resumed - ended == pytest.approx(gain, rel=1e-6)
    assert runs[0].warnings and not runs[1].warnings


def test_a_halt_that_outlasts_the_forecasts_counts_at_the_price_at_which_it_ends():
    universe, views = twenty_of_which_five([1] * 5 + [NAN] * 30 + [0.2], days=40)
    trading = Backtest(**FREE).run(universe, views[views.index < 10], 1, 1)
    assert growth(trading)["equal_weight"] == pytest.approx(0.8)


@pytest.mark.parametrize("bars", [5, 150, 199])
def test_a_stock_whose_bars_end_for_good_leaves_at_its_delisting_return(bars):
    universe, views = twenty_of_which_five([1] * bars + [NAN])
    trading = Backtest(**FREE, delisting_return=-1).run(universe, views, 1, 1)
    assert growth(trading)["equal_weight"] == pytest.approx(0.75)
    assert "-100%" in trading.warnings[0]


def test_an_unknown_delisting_return_that_matters_is_shown_at_minus_thirty_percent_too():
    universe, views = twenty_of_which_five([1] * 20 + [NAN], days=40)
    unknown, known = (
        Backtest(**FREE, delisting_return=value).run(universe, views, 1, 1)
        for value in (None, -0.3)
    )
    assert growth(unknown).tolist() == pytest.approx([1, 1, 1])
    shown = unknown.diagnostics[0].table["with delistings at -30%"]
    assert shown.tolist() == pytest.approx(100 * (growth(known) - 1).to_numpy())
    assert "equal weight -7.5% instead of +0.0%" in unknown.warnings[0]


@pytest.mark.parametrize("seed", range(3))
def test_holding_every_stock_has_no_lead_over_equal_weights_when_bars_are_missing(seed):
    rng = np.random.default_rng(seed)
    closes = {f"s{i}": np.where(rng.random(80) < 0.05, NAN, walk(80, i)[1]) for i in range(12)}
    universe = stocks(**closes)
    views = ranks(universe, {day: rng.normal(size=12) for day in range(len(universe))})
    trading = Backtest(top_k=12).run(universe, views, 1, 1)
    assert trading.returns["top_k"].equals(trading.returns["equal_weight"])
    assert trading.diagnostics[0].table["trades"]["equal weight"] == 2 * 12


def test_a_file_without_the_forecasts_before_a_halt_does_not_foretell_it():
    universe, views = twenty_of_which_five([1] * 10 + [NAN] * 5 + [0.2], days=30)
    without_outcome = views.index.isin([8, 9]) & (views["ticker"] < "s05")
    whole, scored = (
        Backtest(**FREE).run(universe, some, 1, 1) for some in (views, views[~without_outcome])
    )
    pd.testing.assert_frame_equal(scored.returns, whole.returns)


def test_a_long_short_book_leads_cash_and_not_the_market():
    universe = stocks(a=1.02 ** np.arange(60), b=1.02 ** np.arange(60))
    views = ranks(universe, dict.fromkeys(range(58), (2, 1)))
    against = Backtest(**FREE).run(universe, views, 1, 1).diagnostics[1]
    assert against.table["excess return % a year"].tolist() == pytest.approx([0, 0, 0], abs=1e-9)
    assert "long/short over cash" in against.note


def test_a_month_end_signal_is_held_through_the_longer_months():
    universe = single(walk(600)[1])
    month_ends = np.flatnonzero(np.diff(universe.dates.month))
    assert np.diff(month_ends).max() == 23
    trading = Backtest().run(universe, calls(1, month_ends), 20)
    assert trading.returns["long_flat"].equals(trading.returns["buy_and_hold"])


def test_forecasts_that_come_far_apart_are_held_for_their_horizon():
    trading = Backtest(**FREE).run(single(1.01 ** np.arange(200)), calls(1, [0, 40, 80, 120]), 20)
    # Only the first waits five bars for the next, since nothing yet says that they come rarely.
    assert (trading.returns["long_flat"] > 0).sum() == 25 + 3 * 20


@pytest.mark.parametrize(
    ("rebalance", "fills"),
    [("W-FRI", ["01-13", "01-20", "01-27", "02-03", "02-10"]), ("ME", ["02-03"])],
)
def test_rebalancing_by_the_calendar_follows_the_last_bar_of_each_period(rebalance, fills):
    bars = {name: dated(walk(28, i)[1]).drop("2020-01-24") for i, name in enumerate("abc")}
    universe = Universe.of_bars(bars)
    views = ranks(universe, dict.fromkeys(range(27), (3, 2, 1)))
    trades = Backtest(rebalance=rebalance).run(universe, views, 1, 1).trades
    trades = trades[(trades["strategy"] == "equal_weight") & (trades["session"] == "close")]
    assert trades["date"].dt.strftime("%m-%d").unique().tolist() == fills


def test_only_a_days_members_are_bought():
    ends = pd.to_datetime([None, "2020-01-06", None])
    starts = pd.to_datetime(["2021-01-01", "2020-01-01", "2020-01-01"])
    spells = pd.DataFrame({"ticker": ["joins", "leaves", "stays"], "start": starts, "end": ends})
    universe = stocks(spells, joins=[1, 1, 2], leaves=[1, 1, 3], stays=[1, 1, 1.1])
    trading = Backtest(**FREE, top_k=2).run(universe, ranks(universe, {0: [3, 2, 1]}), 1, 1)
    assert trading.returns.iloc[-1][["top_k", "equal_weight"]].tolist() == pytest.approx([0.05] * 2)


@pytest.mark.parametrize("delay", [0, 1])
def test_later_prices_change_no_earlier_return(delay):
    rng = np.random.default_rng(1)
    bars = {}
    for seed, name in enumerate("abcdefgh"):
        opens, closes = walk(400, seed)
        bars[name] = dated(closes, open=opens)[(rng.random(400) > 0.3) | (name == "a")]
    whole = Universe.of_bars(bars)
    views = ranks(whole, {day: rng.normal(size=8) for day in range(300, 400)})
    backtest = Backtest(top_k=3, swaps=1, price_limit=0.015, delist_after=3, delisting_return=-0.1)
    early = backtest.run(whole.known_at(whole.closes[360]), views, 1, delay).returns[:-1]
    pd.testing.assert_frame_equal(early, backtest.run(whole, views, 1, delay).returns[: len(early)])


@pytest.mark.filterwarnings("error")
def test_a_forecast_whose_fill_is_the_last_close_is_not_traded():
    universe = stocks(a=[1, 2, 3], b=[3, 2, 1])
    many = Backtest().run(universe, ranks(universe, {1: [2, 1]}), 1, 1)
    one = Backtest().run(single([1, 2, 3]), calls(1, [1]), 1)
    assert many.returns.to_numpy().tolist() == one.returns.to_numpy().tolist() == [[0, 0, 0]]


def test_the_tickers_order_does_not_decide_who_gets_the_last_lot():
    bought = []
    for names in ("abc", "cba"):
        prices = dict(zip(names, (30.0, 31.0, 42.0), strict=True))
        universe = stocks(**{name: [price] * 5 for name, price in prices.items()})
        venue = Backtest(**FREE, capital=1e4, lot=100, impact=0).venue(universe, 0, in_lots=True)
        quotes = venue.quotes(2)
        orders = venue.affordable(2, np.full(3, 100.0), np.zeros(3), 1e4, quotes, None)
        bought.append(dict(zip(quotes, orders, strict=True)))
    assert bought[0] == bought[1] == {30: 100, 31: 100, 42: 0}


@pytest.mark.parametrize("capital", [None, 1e6])
def test_a_stock_that_leaves_is_sold_before_the_next_rebalancing(capital):
    ends = pd.to_datetime(["2020-01-07", None])
    spells = pd.DataFrame({"ticker": ["a", "b"], "start": pd.Timestamp("2020-01-01"), "end": ends})
    universe = stocks(spells, a=[1] * 12, b=[1] * 12)
    views = ranks(universe, dict.fromkeys(range(10), (2, 1)))
    trades = Backtest(top_k=1, rebalance=7, capital=capital).run(universe, views, 1, 1).trades
    sales = trades.query("ticker == 'a' and shares < 0")
    assert sales["date"].tolist() == [pd.Timestamp("2020-01-09")] * 3  # One for each strategy.


def test_in_lots_a_barred_sale_and_the_purchase_that_it_pays_for_go_on():
    universe = stocks(a=[10, 10, 10, 10, 10, 9, 8.1, 8, 8, 8], b=[1] * 10)
    views = ranks(universe, {0: [2, 1], 4: [1, 2]})
    backtest = Backtest(**FREE, top_k=1, price_limit=0.1, capital=1e4, room=0)
    trades = backtest.run(universe, views, 4, 1).trades.query("strategy == 'top_k'")
    swap = trades[trades["date"] == universe.dates[7]]
    assert swap.set_index("ticker")["shares"].to_dict() == {"a": -1000, "b": 8000}


def test_in_lots_a_book_that_was_filled_drifts_and_makes_no_more_swaps():
    rng = np.random.default_rng(0)
    universe = stocks(**{f"s{i}": walk(60, i)[1] for i in range(20)})
    views = ranks(universe, {day: rng.normal(size=20) for day in range(20, 58)})
    backtest = Backtest(top_k=8, swaps=1, rebalance=10, capital=1e6)
    trades = backtest.run(universe, views, 1, 1).trades.query("session != 'end'")
    trades = trades[trades["strategy"] != "long_short"]
    assert set(trades["date"]) == set(universe.dates[21::10])


def test_the_leaders_excess_return_is_drawn_with_its_drawdown_and_listed_by_year():
    moves = np.zeros(300)
    moves[[10, 20, 280]] = [-0.1, 0.04, -0.02]  # Out of the market, it gains what holding loses.
    trading = Backtest(**FREE).run(single(np.cumprod(1 + moves)), calls([-1] * 298), 1)
    tables = {diagnostic.title: diagnostic.table for diagnostic in trading.diagnostics}
    lines = tables["Backtest: excess return and drawdown"]
    assert lines.iloc[-1].tolist() == pytest.approx([8, -2])
    years = tables["Backtest: by year"]
    assert years["excess return %"].to_dict() == pytest.approx({"2020": 6, "2021": 2})
    assert years["excess drawdown %"].tolist() == pytest.approx([4, 0])
    assert years["benchmark %"].tolist() == pytest.approx([-6.4, -2])
    assert trading.leader.excess_return == pytest.approx(8 * 260.9 / 299, rel=0.01)
