"""Daily prices from Yahoo Finance."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from nextbell.core.storable import Ticker
from nextbell.data import calendars
from nextbell.data.datasets.published import Published
from nextbell.data.datasets.splice import extend
from nextbell.data.datasets.yahoo_download import (
    calendar_of,
    download_prices,
    kept_path,
    price_file,
)
from nextbell.data.quotes import quotes_like
from nextbell.data.readers.prices.one_ticker import PriceFile, Prices, read_prices
from nextbell.data.universe import Universe


@dataclass(kw_only=True)
class FromYahoo(Published):
    """What Yahoo Finance's prices have in common, for one ticker or many."""

    settling: ClassVar[pd.Timedelta] = calendars.SETTLING
    gap: ClassVar[pd.Timedelta] = calendars.LONG_WEEKEND

    def read_yahoos(self, prices: Prices, skip_bad_rows: bool = False) -> PriceFile:
        """A download, or its kept file. It is adjusted, but may change between pounds and pence."""
        file = read_prices(
            prices, splits_adjusted=True, skip_bad_rows=skip_bad_rows, **self.reading()
        )
        return self.with_last_quotes(file)

    def with_last_quotes(self, file: PriceFile) -> PriceFile:
        """Yahoo adjusts up to its last bar, which may be unfinished. `end` may cut before it."""
        _, end = self.span()
        cut = end is not None and end - file.bars.index[-1] < 2 * calendars.LONG_WEEKEND
        known = np.arange(len(file.bars)) >= len(file.bars) - (0 if cut else 2)
        quotes = quotes_like(file.bars) if file.quotes is None else file.quotes
        return replace(file, quotes=quotes.assign(known=known))


@dataclass(kw_only=True)
class Yahoo(FromYahoo):
    """A ticker of Yahoo Finance, kept as DATA_DIR/prices/NAME.csv and downloaded when absent.

    Attributes:
        continued_in: The name of a file of later bars in that folder, appended if it is there.
    """

    reaches = (*FromYahoo.reaches, Ticker("ticker", into="name"))

    continued_in: str | None = None

    def __post_init__(self) -> None:
        self.ticker = str(self.ticker)
        self.calendar = self.calendar or calendar_of(self.ticker)

    def read(self, data_dir: Path) -> PriceFile:
        path = price_file(data_dir, str(self.name or self.ticker), str(self.ticker), *self.span())
        rest = path.with_name(f"{self.continued_in}.csv")
        if not self.continued_in or not rest.exists():
            return self.read_yahoos(path)
        prices, later = read_prices(path, timezone=calendars.zone(self.calendar)), read_prices(rest)
        note = f"Bars after {prices.bars.index[-1]:%Y-%m-%d} come from {rest.name}."
        joined = PriceFile(
            extend(prices.bars, later.bars),
            (*prices.findings, note, *later.findings),
            warnings=(*prices.warnings, *later.warnings),
        )
        return self.with_last_quotes(joined)

    def current(self) -> PriceFile:
        """The publisher's bars as they stand now, with today's unfinished one. Nothing is kept."""
        return self.read_yahoos(download_prices(str(self.ticker), today=True))

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        present = kept_path(data_dir, str(self.name or self.ticker)).is_file()
        return self.served(data_dir, known.issued) if present else None

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        return self.market(self.current(), known.issued)
