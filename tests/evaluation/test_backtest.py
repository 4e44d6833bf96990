import numpy as np
import pandas as pd
import pytest

from nextbell.evaluation.backtest import Backtest


def bars(opens, closes, freq="B"):
    dates = pd.date_range("2020-01-06", periods=len(closes), freq=freq)
    return pd.DataFrame({"open": opens, "close": closes}, index=dates, dtype=float)


def test_a_small_example_worked_on_paper():
    # Says up, down, up. Bought at 100 and sold at 110; bought at 99 and sold at 118.8.
    prices = bars([90, 100, 110, 99, 118.8], [95, 105, 108, 101, 120])
    table = Backtest(cost_bps=70, slippage_bps=30).report(prices, pd.Series([1, 0, 1]))[0].table
    # Each unit traded costs 1%. Going from long to short trades two, and the last exit one.
    net = {
        "long/flat": 1.09 * 0.99 * 1.18,
        "long/short": 1.09 * 1.08 * 1.17,
        "buy and hold": 1.09 * 0.9 * 1.19,
    }
    assert (1 + table["net return %"] / 100).to_dict() == pytest.approx(net)
    assert table["drawdown %"].tolist() == pytest.approx([1, 0, 10])
    # Long/flat avoids a 10% fall with two more trades, and long/short gains 20% with four more.
    assert table["break-even bps"].iloc[:2].tolist() == pytest.approx([500, 500])


@pytest.mark.parametrize("stale", [False, True])
def test_a_perfect_forecast_of_the_overnight_gap_earns_nothing(stale):
    # Every move is a gap, and in each four days half of the gaps repeat and half reverse.
    gaps = np.tile([0.01, 0.01, -0.01, -0.01], 101)
    closes = 100 * np.cumprod(1 + gaps)
    opens = np.r_[100, closes[:-1]] if stale else closes
    foresight = pd.Series(np.sign(gaps[1:401]))
    earned = Backtest(0, 0).returns(bars(opens, closes), foresight)["gross"].sum()
    assert earned == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("freq", "yearly"), [("W-FRI", 52.18), ("D", 365.25), ("B", 260.9)])
def test_sharpe_is_annualised_by_the_bars_own_frequency(freq, yearly):
    moves = np.random.default_rng(0).normal(0.002, 0.01, 1000)
    prices = 100 * np.cumprod(1 + moves)
    table = Backtest(0, 0).report(bars(prices, prices, freq), pd.Series([1] * 998))[0].table
    expected = moves[2:].mean() / moves[2:].std(ddof=1) * np.sqrt(yearly)
    assert table["Sharpe"]["buy and hold"] == pytest.approx(expected, rel=0.01)
