from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pandas as pd
import pytest

from nextbell.data.universe import Universe
from nextbell.portfolio.backtest import Backtest
from nextbell.portfolio.orders import orders_for

DATES = pd.bdate_range(end="2024-03-28", periods=40)


def ordered(closes, cash, holdings=None, swing=0.01, scores=1, **settings):
    """The orders for equal weights in stocks that swing up and down to these last closes."""
    path = 1 + swing * (np.arange(len(DATES))[::-1] % 2)
    bars = {name: pd.DataFrame({"close": close * path}, DATES) for name, close in closes.items()}
    today = len(DATES) - 1
    views = pd.DataFrame({"signal": scores, "ticker": list(closes)}, [today] * len(closes))
    backtest = Backtest(**{"top_k": len(closes)} | settings)
    following = pd.Timestamp("2024-03-29")
    universe = Universe.of_bars(bars)
    placed = orders_for(
        backtest, universe, views, 1, 1, holdings or {}, cash, {today: today}, following
    )
    return placed.table


def test_the_cash_pays_for_all_orders_at_their_limit_prices():
    closes = {"SH600000": 10.37, "SH600001": 23.11, "SH600002": 5.03}
    table = ordered(closes, 1e5, {"SH600002": 100_050}, scores=[3, 2, 1], top_k=2)
    assert list(table["side"]) == ["sell", "buy", "buy"]
    assert table["shares"].dtype == np.int64
    assert list(table["shares"] % 100) == [50, 0, 0]
    # Two swings of 1%, less the rounding.
    assert list(table["limit_price"]) == [4.93, 10.57, 23.57]
    left = 1e5 - table["shares"] @ table["limit_price"] - table["cost"].sum()
    assert 0 <= left < 3000


@pytest.mark.parametrize(
    ("ticker", "close", "tick", "limit"),
    [
        ("SH600000", 3.33, "0.01", 0.1),
        ("SH510300", 3.337, "0.001", 0.1),
        ("A", 0.4321, "0.0001", 0.04),
    ],
)
@pytest.mark.parametrize("side", [1, -1])
def test_a_limit_price_is_on_the_tick_and_within_the_exchanges(ticker, close, tick, limit, side):
    closes = {ticker: close, ticker + "0": close}
    settings = {"price_limit": limit} if ticker == "A" else {"rules": "china"}
    held = {ticker: 1000} if side < 0 else {}
    table = ordered(closes, 1e4, held, swing=0.09, scores=[side, 0], top_k=1, **settings)
    price = Decimal(str(table.set_index("ticker")["limit_price"][ticker]))
    bound = Decimal(str(close)) * (1 + side * Decimal(str(limit)))
    bound = bound.quantize(Decimal(tick), ROUND_HALF_UP)
    assert price % Decimal(tick) == 0
    assert 0 <= side * (bound - price) <= Decimal(tick)


def test_a_trade_above_the_exchanges_largest_order_is_several():
    closes = {"SH600000": 2.0, "SZ300001": 2.0, "SH688001": 2.0, "SH600001": 2.0}
    held = {"SH600000": 2_000_050, "SZ300001": 600_000, "SH688001": 200_030}
    table = ordered(closes, 0, held, scores=[1, 1, 1, 2], top_k=1)
    sizes = table.groupby("ticker")["shares"].agg(list).to_dict()
    bought = sizes.pop("SH600001")
    assert sizes == {
        "SH600000": [-1_000_000, -999_900, -150],
        "SZ300001": [-300_000, -300_000],
        "SH688001": [-100_000, -99_800, -230],
    }
    assert bought[:2] == [1_000_000] * 2 and len(bought) == 3
