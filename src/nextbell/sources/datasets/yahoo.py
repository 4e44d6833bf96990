"""Daily prices from Yahoo Finance."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.core.storable import Ticker
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.readers.prices import PriceFile, read_prices
from nextbell.sources.datasets.base import Dataset
from nextbell.sources.download import calendar_of, download_prices, kept_path, price_file
from nextbell.sources.splice import extend


@dataclass(kw_only=True)
class Yahoo(Dataset):
    """A ticker of Yahoo Finance, kept as DATA_DIR/prices/NAME.csv and downloaded when absent.

    Attributes:
        continued_in: The name of a file of later bars in that folder, appended if it is there.
    """

    settling: ClassVar[pd.Timedelta] = calendars.SETTLING
    reaches = (*Dataset.reaches, Ticker("ticker", into="name"))

    continued_in: str | None = None

    def __post_init__(self) -> None:
        self.ticker = str(self.ticker)
        self.calendar = self.calendar or calendar_of(self.ticker)

    def read(self, data_dir: Path) -> PriceFile:
        path = price_file(data_dir, str(self.name or self.ticker), str(self.ticker), *self.span())
        rest = path.with_name(f"{self.continued_in}.csv")
        if not self.continued_in or not rest.exists():
            return self.read_file(path)
        prices, later = read_prices(path, timezone=calendars.zone(self.calendar)), read_prices(rest)
        note = f"Bars after {prices.bars.index[-1]:%Y-%m-%d} come from {rest.name}."
        return PriceFile(
            extend(prices.bars, later.bars),
            (*prices.findings, note, *later.findings),
            warnings=(*prices.warnings, *later.warnings),
        )

    def download(self) -> PriceFile:
        """The publisher's bars as they stand now, with today's unfinished one. Nothing is kept."""
        return self.read_frame(download_prices(str(self.ticker), today=True))

    def latest(
        self, known: Market | Universe, data_dir: Path, now: pd.Timestamp
    ) -> Market | Universe:
        """The first that is current of the run's bars, the kept file and a download."""
        unended, at_hand = self.unended(), known
        kept = kept_path(data_dir, str(self.name or self.ticker))
        if calendars.has_next(known.dates, known.calendar, now) and kept.is_file():
            at_hand = max(known, unended.served(data_dir, known.issued), key=lambda m: m.dates[-1])
        if not calendars.has_next(at_hand.dates, known.calendar, now):
            return at_hand
        try:
            return unended.market(unended.download(), known.issued)
        except UserError as error:
            if calendars.next_due(at_hand.dates, known.calendar) <= now:
                missing = calendars.missing_bar(at_hand.dates, known.calendar)
                raise UserError(f"{missing} {error}") from error
            notice(f"Not refreshed: {error}")
            return at_hand

    def due(self, market: Market | Universe) -> pd.Timestamp:
        """Yahoo lacks some sessions for good, so it may answer without a bar for a few days."""
        return super().due(market) + calendars.LONG_WEEKEND
