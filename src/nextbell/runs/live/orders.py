"""The orders that take the user's holdings to those that the run's policy wants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.data.quotes import HOW_TO_GIVE, QUOTED_CLOSE, on_tick
from nextbell.data.readers.holdings.book import Holdings
from nextbell.data.rows import Rows
from nextbell.data.tickers import is_chinese, matches
from nextbell.data.universe import Universe
from nextbell.experiment.conclusion import views_of
from nextbell.experiment.config.overrides import key_of
from nextbell.experiment.config.trading import overridden
from nextbell.portfolio import schedule
from nextbell.portfolio.backtest import Backtest
from nextbell.portfolio.orders import Orders, orders_for
from nextbell.portfolio.signals import tested
from nextbell.runs.live.current_data import CurrentData
from nextbell.runs.store.bundle import Bundle
from nextbell.targets.base import Target

NEEDS_HOLDINGS = "Give --holdings FILE, or --cash AMOUNT to start from nothing."


@dataclass(frozen=True)
class Request:
    """What orders are asked for.

    Attributes:
        holdings: The user's shares and cash.
        backtest: The policy, the schedule, the rules and the costs.
        rebalance: Whether to rebalance today, whatever the schedule says.
    """

    holdings: Holdings
    backtest: Backtest
    rebalance: bool

    @classmethod
    def of(
        cls, bundle: Bundle, holdings: Holdings | None, rebalance: bool, overrides: Sequence[str]
    ) -> Self | None:
        """With the run's settings, less those that `overrides` change; None without holdings.

        Raises:
            UserError: For an override that could change no order.
        """
        backtest = overridden(bundle.setup.backtest, bundle.config, overrides)
        keys = list(dict.fromkeys(map(key_of, overrides)))
        if holdings is None:
            if keys or rebalance:
                asked = keys[0] if keys else "--rebalance"
                raise UserError(f"{asked} is for orders. {NEEDS_HOLDINGS}")
            return None
        idle = backtest.idle_in_orders(bundle.setup.universe)
        if bundle.signals is not None and "probability" not in bundle.signals:
            idle["threshold"] = "these forecasts have no probabilities"
        for name, reason in idle.items():
            if f"backtest.{name}" in keys:
                raise UserError(f"backtest.{name} would change no order: {reason}.")
        return cls(holdings, backtest, rebalance)


def orders(
    bundle: Bundle,
    data: CurrentData,
    forecasts: pd.DataFrame,
    request: Request,
    logged: pd.DataFrame | None = None,
) -> Orders:
    """The orders that the run's leading policy would place on today's forecasts.

    Args:
        bundle: The run, with the forecasts of its test.
        data: The bars up to today's close.
        forecasts: Today's, a row an instrument, at the prices quoted today.
        request: The holdings, and the settings by which they are traded.
        logged: The forecasts since the test, as `forecast_log.record` gives them. A policy learns
            from these and from the test's what a score is worth.
    """
    universe = data.universe
    target = bundle.fitted.target
    backtest = request.backtest
    holdings = request.holdings
    views = _all_views(bundle, data, forecasts, logged)
    holdings.require_words(pd.Index(universe.tickers))
    _require_quotes(universe, holdings, backtest.delist_after)
    if backtest.policy:
        backtest.policy.check(universe)

    dates = _with_next_date(bundle, data)
    views, decisions = _scheduled(bundle, data, request, views, dates)
    placed = orders_for(
        backtest,
        universe,
        views,
        target.horizon,
        target.delay,
        holdings.shares,
        holdings.cash,
        decisions,
        trade_date=dates[-1],
    )
    quotes = placed.positions.set_index("ticker")["price"]
    symbols = dict(zip(universe.tickers, universe.symbols, strict=True))
    holdings = holdings.checked_against(quotes.rename(symbols).to_dict() | quotes.to_dict())
    return replace(placed, remarks=(*holdings.warnings, *placed.remarks))


def _with_next_date(bundle: Bundle, data: CurrentData) -> pd.DatetimeIndex:
    """The dates of the bars, and that of the next. A replay knows the holidays as the test did."""
    dates = data.universe.dates
    if data.replay and data.continues:
        known = bundle.setup.universe.dates
        return dates.append(known[known > dates[-1]][:1])
    return schedule.with_next_date(data.universe)


def _scheduled(
    bundle: Bundle,
    data: CurrentData,
    request: Request,
    views: pd.DataFrame,
    dates: pd.DatetimeIndex,
) -> tuple[pd.DataFrame, dict[int, int]]:
    """The views, and the days on which the policy is asked, as `Backtest.decisions` gives them.

    Today's orders go by the forecasts of the last rebalancing. If nobody asked for those on their
    day, they are made now.
    """
    target = bundle.fitted.target
    backtest = request.backtest
    today = len(data.universe) - 1
    newest = today - schedule.wait(target.delay)  # The last day whose forecasts are due.

    rebalanced = schedule.rebalancings(dates, tested(views).index.min(), backtest.rebalance)
    due = rebalanced[rebalanced <= newest][-1:].tolist()
    if request.rebalance:
        due = [newest]
    if due and due[0] not in views.index:
        views = _with_views_of(due[0], bundle, data.universe, views)

    decisions = backtest.decisions(dates, views, target.horizon, target.delay)
    if request.rebalance:
        decisions[today] = newest if newest in views.index else today
    return views, dict(sorted(decisions.items()))


def _with_views_of(
    day: int, bundle: Bundle, universe: Universe, views: pd.DataFrame
) -> pd.DataFrame:
    """`views` with those of an earlier day, unless the model makes no forecast on it."""
    fitted = bundle.fitted
    rows = fitted.usable(universe, np.array([day]))
    if not len(rows):
        return views
    added = views_of(fitted.target, fitted.forecast(rows), rows)
    return pd.concat([views, added]).sort_index(kind="stable")


def _all_views(
    bundle: Bundle, data: CurrentData, forecasts: pd.DataFrame, logged: pd.DataFrame | None
) -> pd.DataFrame:
    """Today's forecasts, the test's and the log's. Of a day that several have, the first counts."""
    universe = data.universe
    target = bundle.fitted.target
    tickers = pd.Index(universe.tickers)
    numbers = tickers.get_indexer(forecasts.get("ticker", tickers))
    today = forecasts.assign(
        day=len(universe) - 1, instrument_number=numbers, ratio=universe.quote_ratios[-1, numbers]
    )
    views = _views(today, universe, target)
    if views is None:
        raise UserError(f"Forecasts of {target.title} give no side to trade, and so no orders.")
    if data.continues:
        for earlier in (_tested(bundle, universe), _views(logged, universe, target)):
            if earlier is not None:
                views = pd.concat([earlier[~earlier.index.isin(views.index)], views])
    return views.sort_index(kind="stable")


def _tested(bundle: Bundle, universe: Universe) -> pd.DataFrame | None:
    """The views that the test traded, by their days in `universe`."""
    signals = bundle.signals
    if signals is None:
        return None
    views = signals.drop(columns="date").set_axis(universe.dates.get_indexer(signals["date"]))
    return views[views.index >= 0]


def _views(lines: pd.DataFrame | None, universe: Universe, target: Target) -> pd.DataFrame | None:
    """The views of forecasts with `day`, `instrument_number` and `ratio`, as the log gives them."""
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
