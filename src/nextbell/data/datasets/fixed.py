"""Datasets that never gain a bar: published samples, and simulated markets."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars, stocknet
from nextbell.data.datasets.base import Dataset
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.readers.prices.price_file import PriceFile
from nextbell.data.readers.prices.read import Prices, read_prices
from nextbell.data.universe import Universe

MOST_BARS = 30_000_000  # Of a simulated universe, over all its stocks.


@dataclass(kw_only=True)
class StockNet(Dataset):
    """One stock of the StockNet data set, kept in DATA_DIR/text/stocknet and fetched if absent."""

    live: ClassVar[bool] = False

    def read(self, data_dir: Path) -> PriceFile:
        return self.read_frame(stocknet.price_file(data_dir, str(self.ticker)))


@dataclass(kw_only=True)
class Sample(Dataset):
    """The S&P 500 from 1999 to 2018, as the `arch` package ships it."""

    live: ClassVar[bool] = False

    def read(self, data_dir: Path) -> PriceFile:
        from arch.data import sp500

        start, end = self.span()
        return read_prices(sp500.load(), start=start, end=end)


@dataclass(kw_only=True)
class Simulated(Dataset):
    """A market whose log return is `drift + coefficient * return[t - lag] + noise`.

    Attributes:
        rows: How many weekdays to simulate from `start`. An `end` takes its place.
        seed: Picks the noise.
        drift: The mean log return of a bar.
        volatility: The standard deviation of the noise.
        coefficient: The strength of the planted signal; 0 gives a random walk.
        lag: How many bars back the signal lies.
        clustering: The standard deviation of log volatility, which moves slowly.
    """

    live: ClassVar[bool] = False
    simulated: ClassVar[bool] = True

    rows: int = 4000
    seed: int = 0
    drift: float = 0.0
    volatility: float = 0.01
    coefficient: float = 0.0
    lag: int = 1
    clustering: float = 0.0

    def read(self, data_dir: Path) -> PriceFile:
        from nextbell.data.datasets.simulation import simulate

        dates = simulated_dates(self, self.rows)
        if self.seed < 0 or not 1 <= self.lag < len(dates):
            raise UserError(
                "A simulated market needs a dataset.seed of 0 or more, and a dataset.lag from 1 to "
                "its number of rows."
            )
        with np.errstate(all="ignore"):
            bars = simulate(
                dates,
                self.seed,
                drift=self.drift,
                volatility=self.volatility,
                coefficient=self.coefficient,
                lag=self.lag,
                clustering=self.clustering,
            )
        if not bars["close"].between(1e-30, 1e30).all():
            raise UserError(
                "The simulated prices explode. Lower dataset.drift, volatility, coefficient or "
                "clustering."
            )
        return PriceFile(bars, ("These prices are simulated.",))


def simulated_dates(dataset: Dataset, rows: int) -> pd.DatetimeIndex:
    """The weekdays of a simulation: from the dataset's start to its end, or else `rows` of them."""
    start, end = dataset.span()
    start = start or pd.Timestamp("2005-01-03")
    most = int(np.busday_count(start.date(), f"{calendars.LAST_YEAR + 1}-01-01"))
    if end is None and rows > most:
        raise UserError(
            f"dataset.rows={rows} is too many: dates end with the year {calendars.LAST_YEAR}, "
            f"which is {most:,} weekdays from dataset.start={start:%Y-%m-%d}."
        )
    dates = pd.bdate_range(start, end) if end else pd.bdate_range(start, periods=max(rows, 0))
    if len(dates) < 2:
        raise UserError("A simulated market needs dataset.rows above 1, and start before end.")
    return dates


@dataclass(kw_only=True)
class PlantedUniverse(UniverseDataset):
    """Simulated stocks with a market factor, changing membership and a planted signal.

    Each stock's own return depends on its shocks of three, four and five days before, with weights
    1, -2 and 1. `features=returns` can see this, and short-term reversal, momentum and low
    volatility cannot.

    Attributes:
        stocks: How many stocks to simulate. One in ten is listed only after some months.
        rows: How many weekdays to simulate from `start`. An `end` takes its place.
        coefficient: The size of the signal, about the best possible IC. At 0 the stocks share only
            the market factor, and nothing can rank them.
    """

    live: ClassVar[bool] = False
    simulated: ClassVar[bool] = True

    name: str | None = "planted_universe"
    stocks: int = 100
    rows: int = 1500
    coefficient: float = 0.1

    def served(
        self, data_dir: Path, issued: str = "close", given: Prices | None = None
    ) -> Universe:
        from nextbell.data.datasets.simulation import simulate_universe

        if given is not None:
            return super().served(data_dir, issued, given)
        dates = simulated_dates(self, self.rows)
        if not 2 <= self.stocks <= MOST_BARS // len(dates):
            raise UserError(
                f"dataset.stocks={self.stocks} is out of range. A simulated universe has at least "
                f"2 stocks, and at most {MOST_BARS:,} bars in all."
            )
        if self.seed < 0 or not abs(self.coefficient) <= 1:
            raise UserError(
                "A simulated universe needs a dataset.seed of 0 or more, and a dataset.coefficient "
                "from -1 to 1."
            )
        bars, intervals = simulate_universe(dates, self.stocks, self.seed, self.coefficient)
        findings = ("These prices are simulated.",)
        return Universe.of_bars(bars, intervals, str(self.name), self.calendar, issued, findings)
