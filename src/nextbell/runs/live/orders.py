"""The orders that take the user's holdings to those that the run's policy wants."""

from dataclasses import replace

import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.data.quotes import HOW_TO_GIVE, QUOTED_CLOSE, on_tick
from nextbell.data.readers.holdings.book import Holdings
from nextbell.data.rows import Rows
from nextbell.data.tickers import is_chinese, matches
from nextbell.data.universe import Universe
from nextbell.experiment.conclusion import views_of
from nextbell.portfolio.orders import Orders, orders_for
from nextbell.runs.live.situation import Situation
from nextbell.runs.store.bundle import Bundle
from nextbell.targets.base import Target


def orders(
    bundle: Bundle,
    situation: Situation,
    forecasts: pd.DataFrame,
    holdings: Holdings,
    logged: pd.DataFrame | None = None,
) -> Orders:
    """The orders on today's `forecasts`. The policy also knows the test's, and those `logged`."""
    universe, target = situation.universe, bundle.fitted.target
    tickers = pd.Index(universe.tickers)
    numbers = tickers.get_indexer(forecasts.get("ticker", tickers))
    today = forecasts.assign(
        day=len(universe) - 1, instrument_number=numbers, ratio=universe.quote_ratios[-1, numbers]
    )
    if (views := _views(today, universe, target)) is None:
        raise UserError(f"Forecasts of {target.title} give no side to trade, and so no orders.")
    earlier = []
    if situation.continues:
        earlier = [_tested(bundle, universe), _views(logged, universe, target)]
    for known in earlier:
        if known is not None:
            views = pd.concat([known[~known.index.isin(views.index)], views])
    backtest, views = bundle.setup.backtest, views.sort_index(kind="stable")
    holdings.require_words(tickers)
    _require_quotes(universe, holdings, backtest.delist_after)
    placed = orders_for(
        backtest, universe, views, target.horizon, target.delay, holdings.shares, holdings.cash
    )
    quotes = placed.positions.set_index("ticker")["price"]
    symbols = dict(zip(tickers, universe.symbols, strict=True))
    holdings = holdings.checked_against(quotes.rename(symbols).to_dict() | quotes.to_dict())
    return replace(placed, remarks=(*holdings.warnings, *placed.remarks))


def _tested(bundle: Bundle, universe: Universe) -> pd.DataFrame | None:
    if (signals := bundle.signals) is None:
        return None
    views = signals.drop(columns="date").set_axis(universe.dates.get_indexer(signals["date"]))
    return views[views.index >= 0]


def _views(lines: pd.DataFrame | None, universe: Universe, target: Target) -> pd.DataFrame | None:
    """Of forecasts with `day`, `instrument_number` and `ratio`, as the log gives them."""
    if lines is None or lines.empty:
        return None
    lines = lines.assign(sample=universe.grid[lines["day"], lines["instrument_number"]])
    lines = lines[lines["sample"] >= 0].sort_values("sample", ignore_index=True)
    rows = Rows(universe, lines["sample"].to_numpy())
    return views_of(target, target.rescaled(lines, 1 / lines["ratio"].to_numpy()), rows)


def _require_quotes(universe: Universe, holdings: Holdings, delist_after: int) -> None:
    """Refuse to value or to order a stock at an adjusted price, which may be any multiple off."""
    tickers = pd.Index(universe.tickers)
    recent = universe.table("close").tail(delist_after).notna().any().to_numpy()
    held = tickers.isin(matches(holdings.shares, tickers).values()) & recent
    has_quote = universe.has_quote
    if universe.is_as_quoted:  # A bundle before format 4 does not say that its bars are adjusted.
        closes = universe.table("close").ffill().to_numpy()[-1]
        has_quote = has_quote & (on_tick(closes, 0.001) | ~tickers.map(is_chinese).to_numpy(bool))
    lacking = (held | (universe.grid[-1] >= 0)) & ~has_quote[-1]
    if not lacking.any():
        return
    cause = f"No orders: the prices of {listing(tickers[lacking])} are adjusted, and their quotes"
    remedy = HOW_TO_GIVE
    if QUOTED_CLOSE in universe.attributes:
        remedy = f"The attribute {QUOTED_CLOSE} needs a row for each of them on its last bar."
    quoted_days = universe.dates[has_quote[:, lacking].any(axis=1)]
    if quoted_days.empty:
        raise UserError(f"{cause} on {universe.dates[-1]:%Y-%m-%d} are not known. {remedy}")
    raise UserError(f"{cause} end on {quoted_days[-1]:%Y-%m-%d}, before the last bar. {remedy}")
