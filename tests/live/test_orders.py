import json

import numpy as np
import pandas as pd
import pytest

import nextbell as package
from nextbell.cli.terminal import show_result
from nextbell.data.datasets.simulation import simulate, simulate_universe

CAPITAL = 1e6
CHAIN = "target=rank denoiser=none features=returns feature_selector=none model=ridge window=1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Prices that are adjusted to a tenth of the quoted ones."""
    folder = tmp_path_factory.mktemp("orders")
    bars, _ = simulate_universe(pd.bdate_range("2015-01-05", periods=500), 20, 0, 0.3)
    prices = pd.concat(bars, names=["ticker"]).reset_index()
    prices.to_csv(folder / "prices.csv", index=False)
    quoted = prices[["ticker", "date"]].assign(quoted_close=prices["close"] * 10)
    quoted.to_csv(folder / "quoted.csv", index=False)
    return folder


def train(folder, *overrides):
    data = f"dataset.path={folder}/prices.csv", f"dataset.attributes=[{folder}/quoted.csv]"
    more = f"backtest.capital={CAPITAL}", "split.test_fraction=0.5", "report=false"
    return package.train(*CHAIN.split(), "dataset=universe", *data, *more, *overrides)


@pytest.mark.parametrize("policy", ["portfolio=simple", "portfolio=optimized"])
def test_the_backtests_holdings_of_a_day_get_that_days_orders(policy, folder, tmp_path):
    run = package.load(train(folder, policy, "backtest.lot=10").save(tmp_path))
    name, dates = run.backtest.columns[0], run.backtest.index
    wealth = CAPITAL * (1 + run.backtest[name]).cumprod()
    for day in (150, 201):
        held = run.positions.query("strategy == @name and date == @dates[@day]")
        cash = wealth.iloc[day] * (1 - held["weight"].sum())
        ours = run.orders(held[["ticker", "shares"]], cash, as_of=f"{dates[day]:%Y-%m-%d}")
        filled = run.trades.query("strategy == @name and date == @dates[@day + 1]")
        orders = ours.set_index("ticker")["shares"]
        assert len(filled) >= max(len(orders) - 1, 3)  # A halted stock's order is not filled.
        np.testing.assert_array_equal(orders[filled["ticker"]], filled["ordered"])
    if name == "optimized":
        asked = {"cash": CAPITAL, "prices": folder / "prices.csv"}
        capped = run.orders(**asked, overrides="portfolio.max_weight=0.07")
        assert capped["weight"].max() < 0.0701 < run.orders(**asked)["weight"].max()
        with pytest.raises(package.UserError, match=r"Did you mean portfolio\.exclude"):
            run.orders(**asked, overrides="portfolio.exclud=[S0001]")


def test_orders_are_shown_and_saved_at_quoted_prices(folder, nextbell, tmp_path):
    train(folder).save(tmp_path / "run")
    (tmp_path / "held.csv").write_text("Symbol;Quantity\ns0001;100\n=EVIL;7\nCASH;50000,5\n")
    predict = "predict", "run", "--prices", folder / "prices.csv"
    status, out, err = nextbell(*predict, "--holdings", "held.csv", "--json")
    answer, saved = json.loads(out), pd.read_csv(tmp_path / "run" / "orders.csv")
    closes = pd.read_csv(folder / "prices.csv").groupby("ticker")["close"].last() * 10
    assert status == 0 and "'=EVIL'" in err and "=EVIL" not in set(saved["ticker"])
    assert answer["wealth"] == pytest.approx(50000.5 + 100 * closes["S0001"])
    assert [order["shares"] for order in answer["orders"]] == list(saved["shares"])
    assert 0 <= answer["cash_after"] < 0.1 * answer["wealth"]
    np.testing.assert_allclose(saved["price"], closes[saved["ticker"]], rtol=1e-6)
    log = pd.read_csv(tmp_path / "run" / "forecast_log.csv")
    np.testing.assert_allclose(log["close"], closes[log["ticker"]], rtol=1e-6)
    assert "sends no order" in nextbell(*predict, "--cash", "1e5")[1]
    status, _, err = nextbell(*predict, "--cash", "1", "--orders", "held.csv")
    assert status == 2 and "would be overwritten" in err


def test_what_was_read_is_shown_and_a_stock_that_ended_long_ago_is_no_money(nextbell, tmp_path):
    dates = pd.bdate_range("2015-01-05", periods=300)
    bars = {name: simulate(dates, n) for n, name in enumerate(["A", "B", "C", "KL-B", "X", "Y"])}
    bars |= {"X": bars["X"][:150], "Y": bars["Y"][:290]}
    pd.concat(bars, names=["ticker"]).to_csv("stocks.csv")
    data = "dataset=universe", "dataset.path=stocks.csv", "split.test_fraction=0.3", "report=false"
    package.train(*CHAIN.split(), *data).save(tmp_path / "run")
    (tmp_path / "held.csv").write_text(
        "Was,Wieviel,Price,Value\nKLB,50,,\nX,70,,\nY,10,,\nA,1,,\nCash,1000,,\nTotal,131,,\n"
    )
    predict = "predict", "run", "--prices", "stocks.csv", "--holdings", "held.csv"
    predict += "--holdings-columns", "ticker=Was,shares=Wieviel"
    answer = json.loads(nextbell(*predict, "--json")[1])
    held = {"A": 1, "KL-B": 50, "Y": 10}
    assert {row["ticker"]: row["shares"] for row in answer["holdings"]["positions"]} == held
    worth = sum(shares * bars[ticker]["close"].iloc[-1] for ticker, shares in held.items())
    assert answer["wealth"] == pytest.approx(1000 + worth)
    assert "X" not in [order["ticker"] for order in answer["orders"]]
    for words in (f"long ago: 'X ({dates[149]:%Y-%m-%d})", "after it: 'Y ("):
        assert any(words in warning for warning in answer["warnings"])
    shown = nextbell(*predict)[1]
    places = [shown.index(words) for words in ("1,000.00 in cash", "'Total 131'", "sends no order")]
    assert places == sorted(places)
    bond = pd.DataFrame({"Was": ["A"], "Wieviel": [1], "Price": [9000]})
    with pytest.raises(package.UserError, match="'A' at 9,000 a share"):
        package.load("run").orders(
            bond, 0, "stocks.csv", columns={"ticker": "Was", "shares": "Wieviel"}
        )


def test_the_option_that_a_message_names_settles_a_file_of_holdings(nextbell, tmp_path):
    with pd.ExcelWriter("book.xlsx") as book:
        for sheet, shares in {"old": "none", "new": 7}.items():
            table = pd.DataFrame({"ticker": ["AAA"], "shares": [shares]})
            table.to_excel(book, sheet_name=sheet, index=False)
    arguments = "predict", tmp_path, "--holdings", "book.xlsx"
    assert "--holdings-sheet" in nextbell(*arguments)[2]
    assert "holds no bundle" in nextbell(*arguments, "--holdings-sheet", "new")[2]


@pytest.fixture(scope="module")
def weekly(folder):
    """A run that rebalances on Mondays, and whose data ends on a Friday."""
    return train(folder, "backtest.rebalance=W-MON").save(folder / "weekly")


def test_a_failed_call_leaves_no_orders_and_keeps_those_that_were_edited(weekly, folder, nextbell):
    predict = "predict", weekly, "--prices", folder / "prices.csv", "--cash", "1e6"
    saved = weekly / "orders.csv"
    assert nextbell(*predict)[0] == 0
    table = pd.read_csv(saved, dtype=str)
    assert set(table["trade_date"]) == {"2016-12-05"}
    assert table["shares"].str.isdigit().all()
    assert nextbell(*predict, "--holdings", "missing.csv")[0] == 2
    assert not list(weekly.glob("orders*"))

    nextbell(*predict)
    saved.write_text("my own notes")
    assert nextbell(*predict, "model.alpha=2")[0] == 2
    assert [path.read_text() for path in weekly.glob("orders*")] == ["my own notes"]
    assert not saved.exists()


def test_orders_take_another_day_and_other_keys_without_training_again(weekly, folder, nextbell):
    predict = "predict", weekly, "--prices", folder / "prices.csv", "--json", "--orders", "o.csv"
    answer = json.loads(nextbell(*predict, "--cash", "1e6", "--rebalance", "backtest.top_k=2")[1])
    best = {row["ticker"] for row in answer["ranking"][:2]}
    assert {order["ticker"] for order in answer["orders"]} == best

    run = package.load(weekly)
    held = pd.DataFrame(answer["orders"])[["ticker", "shares"]]
    book = held, answer["cash_after"], folder / "prices.csv"
    assert run.orders(*book).empty
    assert run.orders(*book, rebalance=True)["weight"].tolist() == [0.25] * 4
    assert len(run.orders(*book, overrides=["backtest.rebalance=1", "backtest.top_k=5"])) == 5


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("target.horizon=5", "target.horizon cannot be changed"),
        ("portfolio=optimized", "portfolio cannot be changed"),
        ("portfolio.max_weight=0.1", "portfolio.max_weight is not a key"),
        ("+backtest._target_=os.system", "backtest._target_ is not a key"),
        ("backtest.topk=3", "Did you mean backtest.top_k"),
        ("backtest.top_k=many", "backtest.top_k=many must be"),
        ("backtest.top_k=0", "backtest.top_k=0"),
        ("backtest.top_k=2,3", "takes one value"),
        ("backtest.capital=9", "backtest.capital would change no order"),
        ("backtest.threshold=0.6", "have no probabilities"),
    ],
)
def test_any_other_key_is_refused_by_name(override, words, weekly, nextbell):
    status, _, err = nextbell("predict", weekly, "--cash", "1e6", override)
    assert status == 2
    assert words in err


def test_the_terminal_and_metrics_json_give_the_leading_portfolios_figures(weekly, capsys):
    returns = pd.read_csv(weekly / "backtest.csv")
    excess = returns["top_k"] - returns["equal_weight"]
    figures = json.loads((weekly / "metrics.json").read_text())["portfolio"]
    assert (figures["strategy"], figures["against"]) == ("top_k", "equal_weight")
    assert figures["excess_return"] == pytest.approx(100 * 261 * excess.mean(), rel=0.01)
    ratio = excess.mean() / excess.std() * 261**0.5
    assert figures["information_ratio"] == pytest.approx(ratio, rel=0.01)
    show_result(package.load(weekly))
    shown = capsys.readouterr().out
    assert f"{figures['excess_return']:+.1f}% a year over equal weight" in shown
    assert f"turnover of {figures['turnover']:.1f}" in shown
