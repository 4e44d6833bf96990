"""The index that a backtest is measured against."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.readers.prices.read import read_prices
from nextbell.data.tickers import label, matches
from nextbell.data.universe import Universe
from nextbell.portfolio.market_data import MarketData, filled_forward, lagged

AUTO = "auto"
PRICES = "benchmark"
WITH_DIVIDENDS = "benchmark_with_dividends"
# Weights are an index's own if, over so many bars, they give its returns with this correlation.
CHECKED_BARS = 120
SAME_INDEX = 0.98
GAPS = 0.1  # An index may lack this share of the dates,
LAST_BARS = 5  # but not all of so many at the end.


@dataclass(frozen=True)
class Benchmark:
    """An index, by its prices, its weights or both.

    Attributes:
        name: What reports call it.
        closes: (days,), NaN without a bar.
        weights: (days, instruments), which sum to 1 at each close.
    """

    name: str
    closes: np.ndarray | None
    weights: np.ndarray | None

    def returns(self, data: MarketData, days: range) -> dict[str, np.ndarray]:
        """The index's returns on `days`, by column of `backtest.csv`, the fairest first.

        The first day's is 0, since the strategies only buy on that day.
        """
        series = {}
        if self.weights is not None:
            name = PRICES if self.closes is None else WITH_DIVIDENDS
            series[name] = _weighted_returns(self.weights, data)
        if self.closes is not None:
            series[PRICES] = np.nan_to_num(_price_returns(self.closes))
        return {name: np.append(0, all_days[days[1:]]) for name, all_days in series.items()}

    def in_words(self) -> str:
        """What a reader must know of it."""
        if self.closes is None:
            return "The benchmark holds the stocks at their index_weight, without costs."
        if self.weights is None:
            return (
                f"The benchmark is {self.name}. If its prices leave out dividends and the stocks' "
                "do not, each excess return is too high by the dividend yield. With its weights, "
                "as the attribute index_weight, that is corrected."
            )
        return (
            f"The benchmark is {self.name}. With dividends, it is its stocks' adjusted prices at "
            "their index_weight, without costs."
        )


def ticker_of(setting: str | None, universe: Universe) -> str | None:
    """The instrument that `backtest.benchmark` names, if it names one."""
    if setting in (None, AUTO):
        return None
    return matches([setting], universe.tickers).get(str(setting))


def attribute_of(setting: str) -> str:
    """The attribute that holds the closes of a benchmark which is not among the stocks."""
    return f"close_of_{label(setting)}"


def is_absent(setting: str | None, universe: Universe) -> bool:
    """Whether `backtest.benchmark` names neither a file nor anything that `universe` has."""
    if setting is None or setting == AUTO or ticker_of(setting, universe):
        return False
    is_file = Path(str(setting)).expanduser().is_file()
    return not is_file and attribute_of(setting) not in universe.attributes


def closes_of(setting: str | None, universe: Universe) -> np.ndarray | None:
    """(days,): the closes of the index that `backtest.benchmark` names; NaN without a bar."""
    if setting is None:
        return None
    if setting == AUTO:
        own = universe.attributes.get("index_close")
        return None if own is None else own.iloc[:, 0].to_numpy(float)
    ticker = ticker_of(setting, universe)
    if ticker:
        return np.asarray(universe.aligned(ticker).close)
    attribute = universe.attributes.get(attribute_of(setting))
    if attribute is not None:
        return np.asarray(attribute.iloc[:, 0], dtype=float)
    return _closes_in_file(setting, universe)


def require_prices(setting: str | None, universe: Universe, days: range) -> None:
    """Refuse a benchmark that was asked for and does not cover `days`."""
    if setting == AUTO:
        return
    closes = closes_of(setting, universe)
    if closes is not None and not _covers(closes, days):
        lacking = universe.dates[days][np.isnan(closes[days])]
        raise UserError(
            f"backtest.benchmark={setting} has no price on {len(lacking):,} of the test's "
            f"{len(days):,} dates, between {lacking[0]:%Y-%m-%d} and {lacking[-1]:%Y-%m-%d}. Give "
            "one that covers the test."
        )


def benchmark_of(setting: str | None, data: MarketData, first: int) -> Benchmark | None:
    """The benchmark of a test that begins on the day `first`; None for equal weights.

    The data's `index_weight` counts as the index's weights if it gave the index's returns before
    that day. `auto` takes the data's own index only then, since its prices alone lack dividends.
    """
    if setting is None:
        return None
    closes = closes_of(setting, data.universe)
    weights = _weights(data)
    if weights is not None and not _are_its_own(weights, closes, data, first):
        weights = None
    if setting != AUTO:
        return Benchmark(Path(str(setting)).name, closes, weights)
    if weights is None:
        return None
    if closes is not None and not _covers(closes, range(first, len(closes))):
        closes = None
    return Benchmark("the data's own index", closes, weights)


def _closes_in_file(setting: str, universe: Universe) -> np.ndarray:
    path = Path(str(setting)).expanduser()
    if not path.is_file():
        raise UserError(
            f"backtest.benchmark={setting} is neither a file of prices nor a ticker of "
            f"{universe.name}."
        )
    try:
        closes = read_prices(path, timezone=calendars.zone(universe.calendar)).bars["close"]
    except UserError as error:
        raise UserError(
            f"The benchmark cannot be read: {error} The dataset's keys do not apply to it, so save "
            "it with the columns date (as 2024-03-28) and close."
        ) from error
    dates = universe.dates
    if len(dates) > 1 and calendars.spacing(dates) >= calendars.DAY:
        closes = closes.groupby(closes.index.normalize()).last()
        dates = dates.normalize()
    return np.asarray(closes.reindex(dates))


def _covers(closes: np.ndarray, days: range) -> bool:
    missing = np.isnan(closes[days])
    begun = np.isfinite(closes[: days.start + 2]).any()
    return bool(begun and missing.mean() <= GAPS and not missing[-LAST_BARS:].all())


def _weights(data: MarketData) -> np.ndarray | None:
    """Each list of `index_weight`, moved by the prices until the next, over the day's members."""
    listed = None if data.universe.single else data.attribute("index_weight")
    if listed is None:
        return None
    if listed.dtype == object:
        raise UserError("The attribute index_weight must hold numbers, such as 1.25.")
    listed = np.maximum(np.nan_to_num(listed.astype(float)), 0)
    renewed = (listed != lagged(listed)).any(axis=1)
    since = np.maximum.accumulate(np.where(renewed, np.arange(len(listed)), 0))
    weights = np.nan_to_num(listed * data.last_closes / data.last_closes[since]) * data.members
    totals = weights.sum(axis=1, keepdims=True)
    return np.asarray(weights / np.where(totals > 0, totals, 1))


def _are_its_own(
    weights: np.ndarray, closes: np.ndarray | None, data: MarketData, first: int
) -> bool:
    """Whether the weights gave the index's returns up to the day `first`, as far as is known."""
    if not weights[first].any():
        return False
    if closes is None:
        return True
    recent = slice(max(first + 1 - CHECKED_BARS, 0), first + 1)
    held = np.where(lagged(weights.sum(axis=1)) > 0, _weighted_returns(weights, data), np.nan)
    pair = pd.DataFrame({"held": held, "index": _price_returns(closes)})[recent]
    return not pair.corr(min_periods=20).iloc[0, 1] < SAME_INDEX


def _weighted_returns(weights: np.ndarray, data: MarketData) -> np.ndarray:
    return np.asarray(np.nansum(lagged(weights) * data.returns, axis=1))


def _price_returns(closes: np.ndarray) -> np.ndarray:
    return np.asarray(closes / lagged(filled_forward(closes)[:, 0]) - 1)
