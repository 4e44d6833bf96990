"""A user's own prices, in a file or in a DataFrame."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.storable import OwnFile
from nextbell.data import calendars
from nextbell.readers.prices import PriceFile, read_prices
from nextbell.sources.datasets.base import Dataset


@dataclass(kw_only=True)
class File(Dataset):
    """A user's price file, which `predict` reads again for its newer bars.

    Attributes:
        path: A CSV, TSV, Excel or Parquet file.
        date_format: The form of its dates, such as `%d/%m/%Y`, where they could be read two ways.
        decimal: Its decimal mark, where its numbers could be read two ways.
        columns: The file's name for each role, such as `{close: Kurs}`.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file.
    """

    reaches = (*Dataset.reaches, OwnFile("path"))

    path: str
    date_format: str | None = None
    decimal: str | None = None
    columns: dict[str, str] | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        self.name = self.name or Path(str(self.path)).stem

    def read(self, data_dir: Path) -> PriceFile:
        return self.read_file(Path(str(self.path)))

    def read_file(self, path: Path) -> PriceFile:
        path, (start, end) = Path(path).expanduser(), self.span()
        prices = read_prices(
            path,
            ticker=self._symbol(),
            date_format=self.date_format,
            decimal=self.decimal,
            columns=self.columns,
            sheet=self.sheet,
            encoding=self.encoding,
            timezone=calendars.zone(self.calendar),
            start=start,
            end=end,
        )
        dates = pd.DatetimeIndex(prices.bars.index)
        saved = pd.Timestamp(path.stat().st_mtime, unit="s", tz="UTC")
        if self.calendar and len(dates) > 1 and calendars.is_trading(dates, self.calendar, saved):
            note = f"Left out the bar of {dates[-1]:%Y-%m-%d}: the file was saved before it closed."
            return replace(prices, bars=prices.bars.iloc[:-1], findings=(*prices.findings, note))
        return prices


@dataclass(kw_only=True)
class InMemory(Dataset):
    """A user's DataFrame, which is read by the same rules as a price file.

    Attributes:
        frame: The prices, with dates in the index or in a column. A saved run names this dataset
            without it: the bundle holds the bars, and `predict` is given the newer ones.
    """

    live: ClassVar[bool] = False

    frame: pd.DataFrame | None = field(default=None, repr=False, compare=False)

    def read(self, data_dir: Path) -> PriceFile:
        if self.frame is None:
            raise UserError(
                "This run's prices came from a DataFrame. Pass it again as prices=, or give a file "
                "with dataset=csv dataset.path=FILE."
            )
        return self.read_frame(self.frame)
