"""Where a strategy's lead came from: sectors, styles, the selection of stocks, and costs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextbell.portfolio.tape import Tape

MONTH, YEAR = 21, 250  # In bars.
CLIP = 3  # A style counts for at most so many standard deviations.
STOCKS_A_FACTOR = 3  # With fewer, a day's regression would explain the stocks' own moves away.


def sources(tape: Tape, days: range, active: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The mean return of a bar that each source gave each strategy, with a row a source.

    Each day the stocks' returns are regressed on their sectors and their styles, as known at the
    close before. A source gives its return times the strategy's exposure to it. `market` is the
    stocks' mean return times the net exposure, so cash shows there.

    What the sources leave of a lead is selection.

    Args:
        tape: The prices, and the attributes `sector` and `float_value` if the data has them.
        days: Those of the record.
        active: For each strategy, (days, instruments): its weights at each close, less those of
            its benchmark.
    """
    styles, sectors = _styles(tape, days), tape.attribute("sector")
    weights = np.stack(list(active.values()), axis=1)
    gains = np.zeros((2 + len(styles), len(active)))
    for row, day in enumerate(days[:-1]):
        stocks = (tape.members[day] | weights[row].any(axis=0)) & tape.trading[day + 1]
        stocks &= np.isfinite(tape.last_closes[day])
        if not stocks.any():
            continue
        groups = np.zeros(stocks.sum(), dtype=int)
        if sectors is not None:
            groups = pd.factorize(sectors[day, stocks], use_na_sentinel=False)[0]
        exposures = _standard(np.array([table[row, stocks] for table in styles.values()]))
        parts = _explained(tape.returns[day + 1, stocks], groups, exposures)
        gains += parts @ weights[row][:, stocks].T
    names = ["market", "sectors", *(f"style: {name}" for name in styles)]
    table = pd.DataFrame(gains / len(days), names, list(active))
    return table if sectors is not None else table.drop("sectors")


def _explained(returns: np.ndarray, groups: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """(sources, stocks): each return's parts from the market, its group and each style."""
    sizes, market = np.bincount(groups), np.full(len(returns), returns.mean())
    if len(returns) < STOCKS_A_FACTOR * (len(sizes) + len(exposures)):
        return np.vstack([market, np.zeros((1 + len(exposures), len(returns)))])

    def of_group(values: np.ndarray) -> np.ndarray:
        return np.asarray((np.bincount(groups, values) / sizes)[groups])

    # Regressing within the groups gives the same slopes as a column for each group would.
    within = exposures - [of_group(style) for style in exposures]
    slopes = np.linalg.lstsq(within @ within.T, within @ returns, rcond=1e-10)[0]
    styles = slopes[:, None] * exposures
    return np.vstack([market, of_group(returns - styles.sum(axis=0)) - market, styles])


def _styles(tape: Tape, days: range) -> dict[str, np.ndarray]:
    """Each style at the closes of `days`. Size is the value traded where no `float_value` is."""
    rows = np.array(days)
    now, month, year = (tape.last_closes[np.maximum(rows - ago, 0)] for ago in (0, MONTH, YEAR))
    size = tape.attribute("float_value")
    if size is None or size.dtype == object:
        size = tape.usual_volumes[rows] * tape.quotes[rows]
    else:
        size = size[rows]
    return {
        "size": np.log(np.where(size > 0, size, np.nan)),
        "momentum": np.log(month / year),
        "reversal": np.log(month / now),
        "volatility": tape.volatility[rows],
    }


def _standard(values: np.ndarray) -> np.ndarray:
    """Each row as scores of mean 0, with 0 for what is unknown."""
    known = np.isfinite(values)
    counts = np.maximum(known.sum(axis=1, keepdims=True), 1)
    centred = np.where(known, values - np.nansum(values, axis=1, keepdims=True) / counts, 0)
    bound = CLIP * np.sqrt((centred**2).sum(axis=1, keepdims=True) / counts)
    clipped = np.clip(centred, -bound, bound) / np.where(bound > 1e-12, bound, np.inf)
    return np.asarray(clipped - clipped.mean(axis=1, keepdims=True))
