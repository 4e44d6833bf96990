"""A simulated universe."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from nextbell.core.errors import UserError
from nextbell.data.datasets.fixed import simulated_dates
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.readers.prices.one_ticker import Prices
from nextbell.data.universe import Universe

MOST_BARS = 30_000_000


@dataclass(kw_only=True)
class PlantedUniverse(UniverseDataset):
    """Simulated stocks with a market factor, changing membership and a planted signal.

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
        bars, spells = simulate_universe(dates, self.stocks, self.seed, self.coefficient)
        findings = ("These prices are simulated.",)
        return Universe.of_bars(bars, spells, str(self.name), self.calendar, issued, findings)
