"""The optimiser, the benchmark, and the ledger that every policy leaves."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from nextbell import Backtest, Optimized, Policy, Rows, Universe, UserError
from nextbell.data.datasets.simulation import another_future, simulate, simulate_universe
from nextbell.portfolio.orders import orders_for
from nextbell.portfolio.problem import Problem
from nextbell.portfolio.risk import Risk
from nextbell.portfolio.statement import Leader

DATES = pd.bdate_range("2012-01-02", periods=420)
FIRST, TESTED = 200, 330  # The forecasts in between are those of validation rows.


@pytest.fixture(autouse=True)
def one_capital(monkeypatch):
    """The table of other capitals, which is not read here, runs the optimiser three more times."""
    monkeypatch.setattr("nextbell.portfolio.statement.CAPITALS", (1,))


@cache
def market(seed=0, steady=False):
    plain = Universe.of_bars(*simulate_universe(DATES, 30, seed))
    if steady:
        plain = Universe.of_bars(
            {f"S{n:02}": simulate(DATES, n, volatility=0.02) for n in range(30)}
        )
    count = len(plain.tickers)

    def table(values):
        return pd.DataFrame(
            np.tile(values, (len(plain), 1)), plain.dates, plain.tickers, values.dtype
        )

    sectors = np.array(["a", "b", "c"], dtype=object)[np.arange(count) % 3]
    weights = np.random.default_rng(seed).lognormal(size=count)
    return plain.with_attributes({"sector": table(sectors), "index_weight": table(weights)})


def views(universe, skill, seed=0):
    rows, closes = Rows.on(universe, np.arange(FIRST, len(universe))), universe.table("close")
    coming = np.nan_to_num(rows.pick(closes.shift(-2) / closes.shift(-1) - 1))
    signal = skill * coming / coming.std() + np.random.default_rng(seed).normal(size=len(rows))
    columns = {"signal": signal, **rows.tickers(), "validation": rows.days < TESTED}
    return pd.DataFrame(columns, rows.days)


def traded(universe, signals, policy=None, **settings):
    return Backtest(policy=policy or Optimized(), **settings).run(universe, signals, 1, 1)


def held(trading, column="weight", strategy="optimized"):
    own = trading.positions[trading.positions["strategy"] == strategy].astype({"ticker": str})
    table = own.pivot(index="date", columns="ticker", values=column)
    return table.reindex(trading.returns.index).fillna(0)


@pytest.mark.parametrize("short", [False, True])
def test_the_optimiser_finds_what_a_general_solver_does(short):
    rng, n = np.random.default_rng(1), 8
    risk = Risk(rng.normal(size=(n, 2)) * 0.01, rng.uniform(1e-4, 4e-4, n))
    holdings, expected = rng.dirichlet(np.ones(n)) - short / n, rng.normal(size=n) * 0.004
    benchmark, lower = np.full(n, (1 - short) / n), np.full(n, -0.3 * short)
    costs = {"buying": 5e-4, "selling": 1.5e-3, "borrowing": 3e-4, "impact": 0.002}
    ours = Problem(
        expected, risk, 50, benchmark, holdings, lower, np.full(n, 0.3), 1 - short, **costs
    ).solve()

    def loss(w):
        trades = w - holdings
        cost = 5e-4 * trades.clip(0).sum() - 1.5e-3 * trades.clip(None, 0).sum()
        cost += 0.002 * trades @ trades - 3e-4 * w.clip(None, 0).sum()
        return 1e4 * (25 * risk.variance(w - benchmark) - expected @ w + cost)

    invested = {"type": "eq", "fun": lambda w: w.sum() - 1 + short}
    bounds = [(-0.3 * short, 0.3)] * n
    theirs = minimize(loss, benchmark, bounds=bounds, constraints=invested, tol=1e-12).x
    assert loss(ours) <= loss(theirs) + 1e-4
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("capital", [None, 2e6])
def test_positions_trades_and_prices_give_each_days_return(capital):
    universe = market()
    trading = traded(universe, views(universe, 0.3), capital=capital, borrow_bps=0, min_fee=5)
    closes = universe.table("close").ffill().fillna(0).loc[trading.returns.index]
    for name in ("optimized", "top_k", "long_short"):
        trades = trading.trades[trading.trades["strategy"] == name].astype({"ticker": str})
        flows = trades.pivot_table("shares", "date", "ticker", aggfunc="sum")
        shares = flows.reindex_like(closes).fillna(0).cumsum()
        spent = (trades["shares"] * trades["price"] + trades["cost"]).groupby(trades["date"]).sum()
        cash = (capital or 1) - spent.reindex(closes.index, fill_value=0).cumsum()
        wealth = cash + (shares * closes).sum(axis=1)
        net = wealth / wealth.shift(fill_value=capital or 1) - 1
        np.testing.assert_allclose(trading.returns[name], net, atol=1e-10)
        weights = held(trading, strategy=name).reindex_like(closes).fillna(0)
        np.testing.assert_allclose(weights, (shares * closes).div(wealth, axis=0), atol=1e-10)
        assert name == "long_short" or cash.min() > -1e-9 * (capital or 1)


@pytest.mark.parametrize("capital", [None, 1e9])
def test_later_prices_volumes_and_weights_change_no_earlier_position(capital):
    universe, cut = market(), 385
    other = another_future(universe, universe.issues[cut], seed=1)
    signals, later = views(universe, 0.3), views(other, 0.3, seed=1)
    changed = pd.concat([signals[signals.index <= cut], later[later.index > cut]])
    # A stock whose bars end is known to have been delisted, which the other future undoes.
    ours, theirs = (
        held(traded(data, forecasts, capital=capital, delist_after=999)).loc[: DATES[cut]]
        for data, forecasts in ((universe, signals), (other, changed))
    )
    assert ours.diff().abs().sum(axis=1).tail(50).mean() > 0.01
    pd.testing.assert_frame_equal(ours, theirs.reindex_like(ours).fillna(0), atol=1e-12, rtol=0)


def test_it_keeps_its_limits():
    # No stock is halted or leaves, which would bind the weights too.
    universe = market(steady=True)
    signals = views(universe, 0.5)
    index = held(traded(universe, signals, Optimized(max_active=0)))[5:-1]
    sectors = universe.attribute("sector").iloc[0]
    measures = {
        "max_weight": (0.08, lambda weights: weights.max(axis=1)),
        "max_sector": (
            0.02,
            lambda w: w.sub(index, fill_value=0).T.groupby(sectors).sum().abs().max(),
        ),
        "max_turnover": (0.1, lambda weights: weights.diff().abs().sum(axis=1)),
    }
    free = held(traded(universe, signals))[5:-1]
    for key, (limit, measure) in measures.items():
        bound = held(traded(universe, signals, Optimized(**{key: limit})))[5:-1]
        # Prices move between the decision and the fill, and halted stocks cannot be traded.
        assert measure(bound).median() < 1.15 * limit < measure(free).median()
    calm = traded(universe, signals, Optimized(max_tracking_error=0.02))
    assert 0.012 < (calm.returns["optimized"] - calm.returns["benchmark"]).std() * 252**0.5 < 0.03
    assert not any("solver" in text for text in calm.warnings)


def test_limits_that_clash_are_named():
    universe = market(steady=True)
    policy = Optimized(max_weight=0.05, max_active=0.03)
    (warning,) = traded(universe, views(universe, 0.3), policy).warnings
    assert "portfolio.max_weight=0.05 and portfolio.max_active=0.03" in warning


def test_a_book_outside_its_limits_is_traded_towards_them():
    universe = market(steady=True)
    backtest = Backtest(policy=Optimized(max_weight=0.15, max_turnover=0.1))
    signals, today = views(universe, 0.3), len(universe) - 1
    shares = 1e6 / universe.table("close").iloc[-1, :2]
    orders = orders_for(
        backtest, universe, signals, 1, 1, shares.to_dict(), 0, {today: today}, DATES[-1]
    )
    values = orders.table.groupby("side")["value"].sum() / 2e6
    np.testing.assert_allclose(values[["sell", "buy"]], [-0.05, 0.05], atol=0.006)
    assert "outside portfolio.max_weight=0.15" in orders.remarks[0]


def test_a_small_account_is_invested_by_orders_that_are_worth_their_minimum_fee():
    universe = market(steady=True)
    trading = traded(universe, views(universe, 0.3), capital=2e5, min_fee=5)
    trades = trading.trades.query("strategy == 'optimized' and session != 'end'")
    assert len(trades) > 100 and (trades["shares"] * trades["price"]).abs().min() > 5 / 0.004
    assert held(trading).sum(axis=1).median() > 0.93


def orders_from_cash(universe, policy, cash, **settings):
    today = len(universe) - 1
    backtest = Backtest(policy=policy, **settings)
    signals = views(universe, 0.3)
    return orders_for(backtest, universe, signals, 1, 1, {}, cash, {today: today}, DATES[-1])


@pytest.mark.parametrize("limit", [{"max_tracking_error": 0.02}, {"max_sector": 0.01}])
def test_a_small_account_is_invested_where_a_limit_needs_small_orders(limit):
    universe = market(steady=True)
    sectors = np.tile((np.arange(30) // 2).astype(str).astype(object), (len(universe), 1))
    universe = universe.with_attributes(
        {"sector": pd.DataFrame(sectors, universe.dates, universe.tickers, object)}
    )
    orders = orders_from_cash(universe, Optimized(**limit), 3e4, min_fee=5)
    assert orders.table["value"].sum() > 0.9 * 3e4
    (remark,) = orders.remarks
    assert "backtest.min_fee" in remark
    assert f"portfolio.{next(iter(limit))}=" in remark


def test_limits_that_fix_every_weight_short_of_full_investment_are_named():
    universe = replace(market(steady=True), attributes={})
    orders = orders_from_cash(universe, Optimized(max_weight=0.01, max_active=0.01), 1e6)
    assert orders.table.empty
    assert any("no weights keep portfolio.max_weight=0.01" in text for text in orders.remarks)


def test_an_orders_price_is_the_quote_without_the_error_of_single_precision():
    bars = {ticker: stock.bars for ticker, stock in market(steady=True).markets.items()}
    bars = {ticker: table * 65.390007 / table["close"].iloc[-1] for ticker, table in bars.items()}
    orders = orders_from_cash(Universe.of_bars(bars), Optimized(), 1e6)
    assert set(orders.table["price"]) == {65.39}


def test_a_ratio_on_a_tiny_tracking_error_is_said_to_mean_little():
    hugging = Leader("benchmark", 2.0, "optimized", excess_return=0.3, information_ratio=2.5)
    assert "over the benchmark," in hugging.in_words()
    assert "tracking error is only 0.12%" in hugging.in_words()
    assert "tracking error" not in replace(hugging, excess_return=10.0).in_words()


def test_a_problem_without_a_solution_keeps_the_holdings_and_says_so():
    universe = market()
    trading = traded(universe, views(universe, 0.3), Optimized(max_weight=0.001))
    assert (trading.returns["optimized"] == 0).all()
    assert any("kept its holdings" in text and "max_weight" in text for text in trading.warnings)


def test_one_instrument_is_sized_by_its_forecast():
    bars = market().markets["S0000"]
    coming = bars.close.pct_change().shift(-2).fillna(0).to_numpy()
    signal = (coming / coming.std() + 3 * np.random.default_rng(0).normal(size=len(coming)))[50:]
    signals = pd.DataFrame({"signal": signal}, np.arange(50, len(coming)))
    policy = Optimized(long_short=True, holding=1, risk_aversion=100)
    weights = held(traded(Universe.of(bars), signals, policy, cost_bps=0, slippage_bps=0))
    assert np.corrcoef(weights.iloc[-201:-1, 0], signal[-202:-2])[0, 1] > 0.9


def test_an_index_is_the_benchmark_and_its_dividends_are_not_an_excess_return(tmp_path):
    universe = market()
    signals = views(universe, 0)
    early = Rows.on(universe, np.arange(1, len(universe)))
    whole = traded(universe, pd.DataFrame({"signal": 0.0, **early.tickers()}, early.days))
    with_dividends = whole.returns["benchmark"]
    prices = (1 + with_dividends.reindex(DATES, fill_value=0) - 1e-4).cumprod()
    prices.rename_axis("date").rename("close").to_csv(tmp_path / "index.csv")
    trading = traded(universe, signals, benchmark=str(tmp_path / "index.csv"))
    gap = trading.returns["benchmark_with_dividends"] - trading.returns["benchmark"]
    assert gap[1:].mean() == pytest.approx(1e-4, rel=0.01)
    assert trading.leader.against == "benchmark_with_dividends"
    sources = next(d.table for d in trading.diagnostics if "came from" in d.title)
    np.testing.assert_allclose(sources.drop("excess return").sum(), sources.loc["excess return"])
    with pytest.raises(UserError, match="neither a file"):
        traded(universe, signals, benchmark="missing.csv")


def test_sectors_that_are_too_many_to_measure_are_not_said_to_have_given_nothing():
    universe = market()
    own_sectors = np.tile(np.array(universe.tickers, dtype=object), (len(universe), 1))
    sectors = pd.DataFrame(own_sectors, universe.dates, universe.tickers, object)
    universe = universe.with_attributes({"sector": sectors})
    trading = Backtest().run(universe, views(universe, 0), 1, 1)
    sources = next(d for d in trading.diagnostics if "came from" in d.title)
    assert list(sources.table.index) == ["market", "selection", "costs", "excess return"]
    assert "too few stocks" in sources.note


def test_a_users_policy_leads_and_a_faulty_one_is_named():
    class Best(Policy):
        def weights(self, known):
            return 1.0 * (known.scores == np.nanmax(known.scores))

    class Raw(Policy):
        def weights(self, known):
            return known.scores

    universe = market()
    signals = views(universe, 0.3)
    trading = traded(universe, signals, Best())
    assert trading.returns.columns[0] == "best"
    assert (held(trading, strategy="best") > 0).sum(axis=1).median() == 1
    with pytest.raises(UserError, match="policy Raw must give a finite weight"):
        traded(universe, signals, Raw())
    with pytest.raises(UserError, match="needs the attribute sector"):
        bare = replace(universe, attributes={})
        traded(bare, signals, Optimized(max_sector=0.1))
