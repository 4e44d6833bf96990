"""Simulated bars: markets and universes whose predictability is known, and other futures."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from nextbell.data.attributes import Attributes, table_of
from nextbell.data.clock import Clock
from nextbell.data.market import BAR_COLUMNS, Market
from nextbell.data.quotes import QUOTED_CLOSE
from nextbell.data.side import DISTANT_PAST, Side
from nextbell.data.universe import Universe

MOVES = 16  # Price moves a bar: the first is the overnight gap.
STOCK_MOVES = 4  # The same for a stock of a universe, where thousands must be quick to make.
MARKET_VOLATILITY = 0.01
# The planted signal's weights on a stock's own shocks of 0 to 5 days ago. They cancel in any sum of
# recent returns, so reversal and momentum do not see it, and it starts late enough to survive a
# delay of two days between the forecast and the label.
SIGNAL = np.array([0, 0, 0, 1, -2, 1]) / np.sqrt(6)


def simulate(
    dates: pd.DatetimeIndex,
    seed: int,
    drift: float = 0.0,
    volatility: float = 0.01,
    coefficient: float = 0.0,
    lag: int = 1,
    clustering: float = 0.0,
    first_price: float = 100.0,
    spread: float = 0.0,
    tick_size: float = 0.0,
) -> pd.DataFrame:
    """Bars whose log return is `drift + coefficient * return[t - lag] + noise`.

    More dates extend the same series.

    Args:
        volatility: The noise's standard deviation, a bar.
        clustering: The standard deviation of log volatility, which is AR(1) with coefficient 0.97.
        spread: The bid-ask spread as a share of the price. Each trade is at the bid or the ask at
            random, so closes bounce back although the true price does not.
        tick_size: Prices are rounded to a multiple of this, and are at least one tick.

    Returns:
        `open`, `high`, `low`, `close` and `volume`, with a row for each of `dates`.
    """
    draws = np.random.default_rng(seed).standard_normal((len(dates), MOVES + 2))
    swings = lfilter([clustering * np.sqrt(1 - 0.97**2)], [1, -0.97], draws[:, -1])
    moves = draws[:, :MOVES] * (volatility * np.exp(swings) / np.sqrt(MOVES))[:, None]
    noise = moves.sum(axis=1)
    returns = drift + lfilter([1], np.r_[1, np.zeros(lag - 1), -coefficient], noise)
    moves += ((returns - noise) / MOVES)[:, None]
    trades = first_price * np.exp(moves.cumsum().reshape(moves.shape))
    if spread:
        at_ask = np.random.default_rng([seed, 1]).random(trades.shape) < 0.5
        trades *= np.where(at_ask, 1 + spread / 2, 1 - spread / 2)
    if tick_size:
        trades = np.maximum(np.round(trades / tick_size), 1) * tick_size
    return _bars(trades, draws[:, -2], dates)


def simulate_universe(
    dates: pd.DatetimeIndex, stocks: int, seed: int, coefficient: float = 0.0
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Stocks that share a market factor, each with its own beta and volatility.

    Simple returns are symmetric about zero, so no stock has a higher mean or median than another.
    Of every ten stocks, one is listed late, one stops trading, and three leave the list of members
    and come back. All but the first are suspended now and then. None of this depends on prices.
    More dates or more stocks extend the same series.

    Args:
        coefficient: The size of the planted signal, which is about the best possible correlation
            between a forecast and a stock's own return. At 0 there is nothing to forecast.

    Returns:
        Each ticker's bars, and the membership intervals as `ticker`, `start` and `end`.
    """
    days = len(dates)
    market = _market_moves(days, np.random.default_rng([seed, 0]))
    bars = {}
    intervals = []
    for number in range(stocks):
        prices, life, pauses, listing = np.random.default_rng([seed, 1, number]).spawn(4)
        trades = ~_on_and_off(days, pauses, 0.0, on=5, off=300) | (number == 0)
        first = 0
        stop = days
        if number % 10 == 3:
            first = int(life.integers(30, 400))
        elif number % 10 == 7:
            stop = 150 + int(life.geometric(1 / 500))
        trades[:first] = trades[stop:] = False
        if not trades.any():
            continue
        ticker = f"S{number:04}"
        bars[ticker] = _stock(dates, market, prices, coefficient)[trades]
        member = np.ones(days, dtype=bool)
        if number % 10 in (1, 5, 9):
            member = _on_and_off(days, listing, 0.6, on=300, off=200)
        member[:first] = member[stop:] = False
        edges = np.flatnonzero(np.diff(member, prepend=False, append=False)).reshape(-1, 2)
        intervals += [(ticker, dates[a], dates[b - 1] if b < days else pd.NaT) for a, b in edges]
    table = pd.DataFrame(intervals, columns=["ticker", "start", "end"])
    return bars, table.astype({"start": "datetime64[ns]", "end": "datetime64[ns]"})


def another_future(universe: Universe, time: pd.Timestamp, seed: int) -> Universe:
    """The same universe up to `time`, and a random one on the same dates after it.

    Prices become a random walk. Side data, attributes and a file's own columns are drawn from their
    own values. In a universe, other stocks are members, and other stocks are suspended.
    """
    rng = np.random.default_rng(seed)
    side = {name: _other_records(records, time, rng) for name, records in universe.side.items()}
    other = replace(universe, attributes=_other_values(universe, time, seed))
    dates = universe.dates[universe.closes > time]
    members = universe.members.copy()
    shared_moves = np.empty(0)
    if not universe.single:
        shared_moves = _market_moves(len(dates), rng)
        steady = rng.integers(len(universe.markets))  # So every day has a member that trades.
    markets = {}
    for instrument, (ticker, market) in enumerate(universe.markets.items()):
        past = market.known_at(time)
        if universe.single:
            future = _random_walk(market, dates, seed)
        else:
            # The very next day must often differ, since that is where a leak would look first.
            member = _on_and_off(len(dates), rng, 0.7, on=300, off=60)
            suspended = _on_and_off(len(dates), rng, 0.2, on=5, off=300)
            members[len(universe) - len(dates) :, instrument] = member | (instrument == steady)
            price = float(past.close.iloc[-1]) if len(past) else 100.0
            future = _stock(dates, shared_moves, rng, first_price=price)
            future = future[~suspended | (instrument == steady)]
        bars = _continued(past.bars, future, market.bars, rng)
        days = universe.dates.get_indexer(bars.index)
        markets[ticker] = replace(
            past, bars=bars, closes=universe.closes[days], issues=universe.issues[days]
        )
    return replace(other, markets=markets, members=members).replacing_side(side)


def _random_walk(market: Market, dates: pd.DatetimeIndex, seed: int) -> pd.DataFrame:
    """Other bars for `dates`, the market's last ones, as volatile as its own."""
    last_kept = max(len(market) - len(dates) - 1, 0)
    volatility = float(np.log(market.close).diff().std())
    price = float(market.close.iloc[last_kept])
    return simulate(dates, seed, volatility=volatility, first_price=price)


def _continued(
    past: pd.DataFrame, future: pd.DataFrame, whole: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """`past`, then `future` with the same columns. Those beyond the bars are drawn from `whole`."""
    future = future.reindex(columns=past.columns)
    for name in past.columns.difference(BAR_COLUMNS):
        if whole[name].notna().any():
            future[name] = rng.choice(whole[name].dropna().to_numpy(), len(future))
    return pd.concat([past, future])


def _other_values(clock: Clock, time: pd.Timestamp, seed: int) -> Attributes:
    """Each attribute, with values after `time` that are drawn from its own."""
    rng = np.random.default_rng(seed)
    later = clock.closes > time
    tables = {}
    for name, table in clock.attributes.items():
        values = table.to_numpy(copy=True)
        if name == QUOTED_CLOSE:  # Drawn at random, they would make a split of every day.
            values[later] = np.nan
        elif pd.notna(values).any():
            values[later] = rng.choice(values[pd.notna(values)], values[later].shape)
        tables[name] = table_of(values, table.index, list(table.columns))
    return tables


def _other_records(side: Side, time: pd.Timestamp, rng: np.random.Generator) -> Side:
    records = side.records.copy()
    later = side.times > time
    for name, column in side.records.items():
        # Drawn from the column's own values, so that they stay valid inputs of any type.
        if later.any() and column.notna().any():
            records.loc[later, name] = rng.choice(column.dropna().to_numpy(), later.sum())
    revised = side.revised and _other_records(side.revised, DISTANT_PAST, rng)
    return replace(side, records=records, revised=revised)


def _market_moves(days: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((days, STOCK_MOVES)) * MARKET_VOLATILITY / np.sqrt(STOCK_MOVES)


def _stock(
    dates: pd.DatetimeIndex,
    market: np.ndarray,
    rng: np.random.Generator,
    coefficient: float = 0.0,
    first_price: float = 100.0,
) -> pd.DataFrame:
    """One stock's bars on every date. `market` is (dates, moves): the market's simple returns."""
    beta = rng.uniform(0.5, 1.5)
    volatility = rng.uniform(0.01, 0.025)
    draws = rng.standard_normal((len(dates), STOCK_MOVES + 1))
    own = draws[:, :-1] * volatility / np.sqrt(STOCK_MOVES)
    if coefficient and len(dates):
        own += coefficient * lfilter(SIGNAL, [1], own.sum(axis=1))[:, None] / STOCK_MOVES
    growth = 1 + (beta * market + own).cumsum(axis=1)
    previous_closes = first_price * np.r_[1, growth[:, -1].cumprod()][:-1]
    return _bars(previous_closes[:, None] * growth, draws[:, -1], dates)


def _bars(trades: np.ndarray, volume_draws: np.ndarray, dates: pd.DatetimeIndex) -> pd.DataFrame:
    """Bars from the (dates, moves) prices of their trades."""
    volume = np.round(1e6 * np.exp(0.3 * volume_draws))
    values = [trades[:, 0], trades.max(axis=1), trades.min(axis=1), trades[:, -1], volume]
    index = dates.as_unit("ns").rename("date")
    return pd.DataFrame(np.array(values).T, index=index, columns=list(BAR_COLUMNS))


def _on_and_off(days: int, rng: np.random.Generator, start: float, on: int, off: int) -> np.ndarray:
    """(days,): true for `on` days and then false for `off` days, on average.

    `start` is the chance that it begins with true.
    """
    states = np.empty(days, dtype=bool)
    state = bool(rng.random() < start)
    day = 0
    while day < days:
        length = rng.geometric(1 / (on if state else off))
        states[day : day + length] = state
        day += length
        state = not state
    return states
