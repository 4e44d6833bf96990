"""What the naive baselines of several targets are made from.

A recorded close can be predictable although the price that can be traded is not. A close that
bounces between bid and ask, or is rounded to a coarse tick, gives back part of each move. One that
is repeated for want of a trade, or is taken hours before the others, catches up with the market on
the next bar (Lo and MacKinlay, 1990). Nobody can trade either, so forecasting them is no skill. The
baselines `one_lag` and `catch_up` are regressions that capture both.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from nextbell.data.market import PRICES, Market
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.targets.base import Training

RULES = ("one_lag", "catch_up")  # The names of the baselines that use these regressors start so.
OFTEN_STALE = 0.02  # The share of repeated closes from which they give regressors.
STALE_BARS = 120  # Over which a stock's own share of them is taken.
COMPONENTS = 3  # Of a universe's returns. Stocks that close at different hours load on other ones.


class Regressors(NamedTuple):
    """The inputs of a baseline's regression, as two arrays of (samples, regressors).

    Attributes:
        train: For the samples that it is fitted on.
        test: For those that it forecasts.
    """

    train: np.ndarray
    test: np.ndarray


def log_returns(market: Market) -> pd.Series:
    """Each bar's log return. NaN on the first bar, and on either side of a day without a bar."""
    return np.log(market.close).diff()


def recent_volatility(market: Market) -> np.ndarray:
    """The standard deviation of a bar's return, from the last 5, 20 and 100 bars alike."""
    squares = log_returns(market) ** 2
    squares.iloc[:1] = 0
    recent = sum(squares.rolling(bars, min_periods=1).mean() for bars in (5, 20, 100)) / 3
    # After a suspension the last estimate stands, until the stock has traded again.
    return np.sqrt(np.maximum(pd.Series(recent).ffill().fillna(0.02**2).to_numpy(), 1e-12))


def regressors_by_rule(training: Training, rows: Rows, delay: int = 0) -> dict[str, Regressors]:
    """The regressors of `one_lag`, from a sample's own bars, and of `catch_up`, from others' too.

    A rule that has nothing to capture in this data is left out.

    Args:
        training: The samples that the rules are fitted on.
        rows: Those that they forecast.
        delay: Closes between the forecast and the start of its outcome. Only a close that is
            repeated can still be behind after one.
    """
    is_stale = training.rows.pick(_returns(training.past) == 0).mean() > OFTEN_STALE
    parts = []
    if not delay:
        parts.append(_bounce(training, rows))
    if is_stale:
        parts.append(Regressors(_repeats(training.rows), _repeats(rows)))

    rules = {}
    if not delay:
        rules["one_lag"] = _joined(parts)
    if parts and len(rows.universe.markets) > 1:
        if is_stale:
            parts.append(Regressors(_missed_moves(training.rows), _missed_moves(rows)))
        if not delay:
            parts.append(_lead_lag(training, rows))
        rules["catch_up"] = _joined(parts)
    return rules


def least_squares(regressors: Regressors, outcomes: np.ndarray) -> np.ndarray:
    """Fit the training samples' `outcomes` linearly, with an intercept, and forecast the others.

    Returns:
        (test samples, steps) for outcomes of (training samples, steps).
    """
    train, test = (np.column_stack([np.ones(len(part)), part]) for part in regressors)
    return test @ np.linalg.lstsq(train, outcomes)[0]


def _joined(parts: list[Regressors]) -> Regressors:
    train = np.column_stack([part.train for part in parts])
    test = np.column_stack([part.test for part in parts])
    return Regressors(train, test)


def _repeats(rows: Rows) -> np.ndarray:
    """Whether the close is the one before, and how often it lately was."""
    returns = _returns(rows.universe)
    repeated = (returns == 0).astype(float).where(returns.notna())
    share = repeated.rolling(STALE_BARS, min_periods=1).mean()
    return np.nan_to_num(np.column_stack([rows.pick(repeated), rows.pick(share)]))


def _returns(universe: Universe) -> pd.DataFrame:
    return np.log(universe.table("close")).diff()


def _member_returns(universe: Universe) -> pd.DataFrame:
    return _returns(universe).where(universe.members)


def _missed_moves(rows: Rows) -> np.ndarray:
    """The members' mean return since each sample's close last changed."""
    returns = _member_returns(rows.universe)
    moved = returns.where(returns != 0)
    level = moved.mean(axis="columns").fillna(0).cumsum().to_numpy()[:, None]
    at_last_change = pd.DataFrame(np.where(returns == 0, np.nan, level)).ffill().to_numpy()
    return np.nan_to_num(level - at_last_change)[rows.days, rows.instruments]


def _lead_lag(training: Training, rows: Rows) -> Regressors:
    """Each principal component's last return, times each of the stock's loadings: a VAR(1).

    The components are those of the training dates' returns.
    """
    returns = _member_returns(rows.universe).to_numpy()
    known = pd.DataFrame(returns[np.unique(training.rows.days)])
    deviation = known.std().where(lambda own: own > 0).to_numpy()
    seen = np.isfinite(deviation)  # The stocks that moved on the training dates.
    if seen.sum() < 2:
        return Regressors(np.empty((len(training.rows), 0)), np.empty((len(rows), 0)))
    scaled = np.nan_to_num(known.to_numpy()[:, seen] / deviation[seen])
    components = randomized_svd(scaled, min(COMPONENTS, seen.sum()), random_state=0)[2].T
    weights = np.zeros((len(seen), components.shape[1]))
    weights[seen] = components

    # A component's return on a date rests on the stocks that have one.
    present = np.isfinite(returns / deviation) @ weights**2
    common = np.nan_to_num(returns / deviation) @ weights / np.maximum(present, 0.1)
    loadings = np.nan_to_num(weights * deviation[:, None])
    loadings[~seen] = loadings[seen].mean(axis=0)

    def products(part: Rows) -> np.ndarray:
        outer = common[part.days, :, None] * loadings[part.instruments, None, :]
        return outer.reshape(len(part), -1)

    return Regressors(products(training.rows), products(rows))


def _bounce(training: Training, rows: Rows) -> Regressors:
    """What the last bar shows of a bounce in its close.

    The first column is the last return's surprise, under a moving average of order one whose
    coefficient comes from the training returns' first autocorrelation. Where that is not negative,
    it is simply the last return. The next two are the close against the middle of its bar's range
    and against its open, which tell a close at the ask from one at the bid. They are 0 if absent.
    The last three are those times how much more a stock bounces than its universe, if it has one.
    """
    pairs = training.rows.at(lambda market: _with_previous(log_returns(market).to_numpy()))
    known = np.isfinite(pairs).all(axis=1)
    pairs = pairs[known]
    instruments = training.rows.instruments[known]
    correlation = 0.0
    if len(pairs) > 2 and pairs.std(axis=0).all():
        correlation = np.clip(np.corrcoef(pairs.T)[0, 1], -0.49, 0)
    given_back = -2 * correlation / (1 + np.sqrt(1 - 4 * correlation**2))

    def last_bar(market: Market) -> np.ndarray:
        # surprise[t] = return[t] + given_back * surprise[t - 1], from a zero at the first bar.
        smoothed = log_returns(market).fillna(0).ewm(alpha=1 - given_back, adjust=False).mean()
        open_, high, low, close = (
            np.log(market.bars[name].to_numpy()) if name in market.bars else np.nan * smoothed
            for name in PRICES
        )
        surprise = smoothed / (1 - given_back)
        return np.nan_to_num(np.column_stack([surprise, close - (high + low) / 2, close - open_]))

    excess = _excess_bounce(pairs, instruments, len(rows.universe.markets))

    def with_excess(part: Rows) -> np.ndarray:
        plain = part.at(last_bar)
        return np.column_stack([plain, plain * excess[part.instruments, None]])

    return Regressors(with_excess(training.rows), with_excess(rows))


def _with_previous(values: np.ndarray) -> np.ndarray:
    return np.column_stack([values, np.r_[np.nan, values[:-1]]])


def _excess_bounce(pairs: np.ndarray, instruments: np.ndarray, count: int) -> np.ndarray:
    """The share of a return that each stock gives back, less the mean. 0 for a stock not seen."""
    products = np.bincount(instruments, pairs[:, 0] * pairs[:, 1], count)
    squares = np.bincount(instruments, (pairs**2).mean(axis=1), count)
    seen = squares > 0
    shares = np.zeros(count)
    if seen.any():
        shares[seen] = -products[seen] / squares[seen]
        shares[seen] -= shares[seen].mean()
    return shares
