"""A user's own stocks: a table, a folder of files, a Qlib data folder or a DataFrame."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nextbell.core.storable import OwnFile
from nextbell.data.datasets.own import InMemory, OwnPrices
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.readers.prices import qlib
from nextbell.data.readers.prices.folders import TABLE, bare_name
from nextbell.data.readers.prices.tickers import AllPrices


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

    def spells(self, data_dir: Path) -> pd.DataFrame | None:
        folder = Path(str(self.path)).expanduser()
        if self.members is not None and qlib.is_qlib_folder(folder):
            given = Path(str(self.members)).expanduser()
            if not given.is_file() or given.resolve().parent == (folder / "instruments").resolve():
                return qlib.read_qlib_members(folder, given.stem)
        return super().spells(data_dir)

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        return self.read_all_in_frame(str(self.path), tickers)


@dataclass(kw_only=True)
class InMemoryUniverse(UniverseDataset, InMemory):
    """A user's DataFrame with several tickers, as a long or a wide table."""

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        return self.read_all_in_frame(self.table(), tickers)
