"""Markets whose predictability is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from nextbell.data.market import Market
from nextbell.data.side import Side

TICKS = 16  # Price moves a bar: the first is the overnight gap.


def simulate(
    dates: pd.DatetimeIndex,
    seed: int,
    drift: float = 0.0,
    volatility: float = 0.01,
    coefficient: float = 0.0,
    lag: int = 1,
    clustering: float = 0.0,
    first_price: float = 100.0,
) -> pd.DataFrame:
    """Bars whose log return is `drift + coefficient * return[t - lag] + noise`.

    Log volatility is AR(1) with coefficient 0.97 and standard deviation `clustering`. More dates
    extend the same series.
    """
    draws = np.random.default_rng(seed).standard_normal((len(dates), TICKS + 2))
    swings = lfilter([clustering * np.sqrt(1 - 0.97**2)], [1, -0.97], draws[:, -1])
    ticks = draws[:, :TICKS] * (volatility * np.exp(swings) / np.sqrt(TICKS))[:, None]
    noise = ticks.sum(axis=1)
    returns = drift + lfilter([1], np.r_[1, np.zeros(lag - 1), -coefficient], noise)
    ticks += ((returns - noise) / TICKS)[:, None]
    path = first_price * np.exp(ticks.cumsum().reshape(ticks.shape))
    columns = {
        "open": path[:, 0],
        "high": path.max(axis=1),
        "low": path.min(axis=1),
        "close": path[:, -1],
        "volume": np.round(1e6 * np.exp(0.3 * draws[:, -2])),
    }
    return pd.DataFrame(columns, index=dates.as_unit("ns").rename("date"))


def another_future(market: Market, time: pd.Timestamp, seed: int) -> Market:
    """The same market up to `time`, then a random walk and other side data on the same dates."""
    past = market.known_at(time).bars
    future = simulate(
        market.dates[len(past) :],
        seed,
        volatility=float(np.log(market.close).diff().std()),
        first_price=float(market.close.iloc[max(len(past) - 1, 0)]),
    )
    rng = np.random.default_rng(seed)
    side = {name: _other_records(one, time, rng) for name, one in market.side.items()}
    return replace(market, bars=pd.concat([past, future[past.columns]]), side=side)


def _other_records(side: Side, time: pd.Timestamp, rng: np.random.Generator) -> Side:
    records = side.records.copy()
    later = side.times > time
    for name, column in side.records.items():
        # Drawn from the column's own values, so that they stay valid inputs of any type.
        if later.any() and column.notna().any():
            records.loc[later, name] = rng.choice(column.dropna().to_numpy(), later.sum())
    return replace(side, records=records)
