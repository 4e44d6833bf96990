"""Where a strategy's excess return came from: the market, sectors and styles."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextbell.numerics.stats.cross_section import zscores
from nextbell.portfolio.market_data import MarketData

MONTH = 21  # Bars.
YEAR = 250
CLIP = 3  # An exposure counts for at most so many standard deviations.
STOCKS_A_REGRESSOR = 3  # With fewer, a day's regression would explain the stocks' own moves away.


def sources(data: MarketData, days: range, active: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The mean return of a bar that each source gave each strategy, with a row a source.

    Each day the stocks' returns are regressed on their sectors and their styles, as known at the
    close before. A source gives its return times the strategy's exposure to it. `market` is the
    stocks' mean return times the net exposure, so cash shows there.

    What the sources leave of an excess return is selection. That takes in the sectors and the
    styles on a day with too few stocks to regress on. If every day has too few, they get no rows.

    Args:
        data: The prices, and the attributes `sector` and `float_value` if it has them.
        days: Those of the record.
        active: For each strategy, (days, instruments): its weights at each close, less those of
            its benchmark.
    """
    styles = _styles(data, days)
    sectors = data.attribute("sector")
    weights = np.stack(list(active.values()), axis=1)
    names = ["market", "sectors", *(f"style: {name}" for name in styles)]
    gains = np.zeros((len(names), len(active)))
    for bar, day in enumerate(days[:-1]):
        relevant = data.members[day] | weights[bar].any(axis=0)
        stocks = relevant & data.trading[day + 1] & np.isfinite(data.last_closes[day])
        if not stocks.any():
            continue
        groups = np.zeros(stocks.sum(), dtype=int)
        if sectors is not None:
            groups = pd.factorize(sectors[day, stocks], use_na_sentinel=False)[0]
        exposures = _standardised(np.array([table[bar, stocks] for table in styles.values()]))
        parts = _explained(data.returns[day + 1, stocks], groups, exposures)
        gains += parts @ weights[bar][:, stocks].T
    table = pd.DataFrame(gains / len(days), names, list(active))
    if not gains[1:].any():
        return table.loc[["market"]]
    if sectors is None:
        return table.drop("sectors")
    return table


def _explained(returns: np.ndarray, groups: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """(sources, stocks): each return's parts from the market, its group and each style."""
    sizes = np.bincount(groups)
    market = np.full(len(returns), returns.mean())
    if len(returns) < STOCKS_A_REGRESSOR * (len(sizes) + len(exposures)):
        return np.vstack([market, np.zeros((1 + len(exposures), len(returns)))])

    def group_means(values: np.ndarray) -> np.ndarray:
        return np.asarray((np.bincount(groups, values) / sizes)[groups])

    # Regressing within the groups gives the same slopes as a column for each group would.
    within = exposures - [group_means(style) for style in exposures]
    slopes = np.linalg.lstsq(within @ within.T, within @ returns, rcond=1e-10)[0]
    styles = slopes[:, None] * exposures
    sectors = group_means(returns - styles.sum(axis=0)) - market
    return np.vstack([market, sectors, styles])


def _styles(data: MarketData, days: range) -> dict[str, np.ndarray]:
    """Each style at the closes of `days`. Size is the value traded where no `float_value` is."""
    today = np.array(days)
    closes = data.last_closes[today]
    month_ago = data.last_closes[np.maximum(today - MONTH, 0)]
    year_ago = data.last_closes[np.maximum(today - YEAR, 0)]
    float_values = data.attribute("float_value")
    if float_values is None or float_values.dtype == object:
        size = data.usual_volumes[today] * data.quotes[today]
    else:
        size = float_values[today]
    return {
        "size": np.log(np.where(size > 0, size, np.nan)),
        "momentum": np.log(month_ago / year_ago),
        "reversal": np.log(month_ago / closes),
        "volatility": data.volatility[today],
    }


def _standardised(styles: np.ndarray) -> np.ndarray:
    """(styles, stocks): each style as exposures of mean 0, with 0 for what is unknown."""
    clipped = zscores(styles.T, flat=1e-12 / CLIP).T.clip(-CLIP, CLIP) / CLIP
    return np.asarray(clipped - clipped.mean(axis=1, keepdims=True))
