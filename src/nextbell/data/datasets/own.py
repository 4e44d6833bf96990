"""A user's own prices, in a file or in a DataFrame."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.storable import OwnFile
from nextbell.data.datasets.base import Dataset
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.readers.parquet import partition_files
from nextbell.data.readers.prices import qlib
from nextbell.data.readers.prices.folders import TABLE, bare_name, price_files
from nextbell.data.readers.prices.price_file import AllPrices, PriceFile
from nextbell.data.readers.prices.read import Prices


@dataclass(kw_only=True)
class OwnPrices(Dataset):
    """A user's prices, of one instrument or many. A subclass says where they are, in `source`.

    Attributes:
        date_format: The form of the dates, such as `%d/%m/%Y`, where they could be read two ways.
        decimal: The decimal mark, where the numbers could be read two ways.
        columns: The file's name for each role, such as `{close: Kurs}`.
        where: The rows to keep, such as `{SERIES: EQ}`.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file.
        adjusted: Says that the prices are adjusted, so that every jump is a real move.
        volume_unit: The shares in one unit of volume, such as 100, where the file does not show it.
    """

    date_format: str | None = None
    decimal: str | None = None
    columns: dict[str, str] | None = None
    where: dict[str, Any] | None = None
    sheet: str | None = None
    encoding: str | None = None
    adjusted: bool = False
    volume_unit: float | None = None

    def source(self) -> Prices:
        """The file, the folder or the DataFrame that holds the prices."""
        raise NotImplementedError

    def read(self, data_dir: Path) -> PriceFile:
        return self.read_frame(self.source())

    def reading(self) -> dict[str, Any]:
        keys = "date_format", "decimal", "columns", "where", "sheet", "encoding", "adjusted"
        return super().reading() | {key: getattr(self, key) for key in (*keys, "volume_unit")}


@dataclass(kw_only=True)
class File(OwnPrices):
    """A user's price file, which `predict` reads again for its newer bars.

    Attributes:
        path: A CSV, TSV, Excel or Parquet file.
    """

    reaches = (*Dataset.reaches, OwnFile("path"))

    path: str

    def __post_init__(self) -> None:
        self.name = self.name or Path(str(self.path)).stem

    def source(self) -> Prices:
        return str(self.path)

    def files_read(self, data_dir: Path) -> list[Path]:
        return [path.expanduser() for path in (Path(str(self.path)), *self.attribute_files())]


@dataclass(kw_only=True)
class InMemory(OwnPrices):
    """A user's DataFrame, which is read by the same rules as a price file.

    Attributes:
        frame: The prices, with dates in the index or in a column. A saved run names this dataset
            without it: the bundle holds the bars, and `predict` is given the newer ones.
    """

    live: ClassVar[bool] = False

    frame: pd.DataFrame | None = field(default=None, repr=False, compare=False)

    def source(self) -> Prices:
        if self.frame is None:
            raise UserError(
                "This run's prices came from a DataFrame. Pass it again as prices=, or give a file "
                "in dataset.path, with dataset=csv for one instrument or dataset=universe for many."
            )
        return self.frame


@dataclass(kw_only=True)
class UniverseFiles(UniverseDataset, OwnPrices):
    """A user's prices of many stocks, which `predict` reads again for their newer bars.

    Attributes:
        path: A long or wide table; a folder with a file for each ticker, period or field; or a Qlib
            data folder. With the last, `members` may be the name of one of its lists.
    """

    reaches = (*UniverseDataset.reaches, OwnFile("path"))

    path: str

    def __post_init__(self) -> None:
        path = Path(str(self.path)).absolute()
        # `nasdaq/prices.csv` is better known by its folder.
        name = path.parent.name if bare_name(path) == TABLE else bare_name(path)
        self.name = self.name or name or "universe"

    def source(self) -> Prices:
        return str(self.path)

    def files_read(self, data_dir: Path) -> list[Path]:
        path = Path(str(self.path)).expanduser()
        others = self.other_files()
        if qlib.is_qlib_folder(path):
            if self.members is not None and not others[0].is_file():
                del others[0]  # It names one of the folder's lists.
            return [*qlib.qlib_files(path), *others]
        if path.is_dir():
            in_folder = sorted(partition_files(path)) or price_files(path, others)
            return [*in_folder, *others]
        return [path, *others]

    def spells(self, data_dir: Path) -> pd.DataFrame | None:
        folder = Path(str(self.path)).expanduser()
        if self.members is not None and qlib.is_qlib_folder(folder):
            given = Path(str(self.members)).expanduser()
            if not given.is_file() or given.resolve().parent == (folder / "instruments").resolve():
                return qlib.read_qlib_members(folder, given.stem)
        return super().spells(data_dir)

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        return self.read_all_in_frame(self.source(), tickers)


@dataclass(kw_only=True)
class InMemoryUniverse(UniverseDataset, InMemory):
    """A user's DataFrame with several tickers, as a long or a wide table."""

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        return self.read_all_in_frame(self.source(), tickers)
