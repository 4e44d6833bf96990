"""A user's own stocks: a table, a folder of files, a Qlib data folder or a DataFrame."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import track
from nextbell.core.quoting import listing
from nextbell.core.storable import OwnFile
from nextbell.data import calendars
from nextbell.data.labels import label
from nextbell.readers.formats import COMPRESSED, SUFFIXES
from nextbell.readers.prices import PriceFile, read_prices
from nextbell.readers.tickers import AllPrices, all_prices_from_frame, read_all_prices
from nextbell.sources.universes import qlib_folder
from nextbell.sources.universes.base import UniverseDataset

ENDINGS = (*SUFFIXES, *COMPRESSED)
TABLE = "prices"  # In a folder, a file of this name is the table of all tickers.


@dataclass(kw_only=True)
class UniverseFiles(UniverseDataset):
    """A user's prices of many stocks, which `predict` reads again for their newer bars.

    Attributes:
        path: A long or wide table, a folder with a file named after each ticker, or a Qlib data
            folder. With the last, `members` may be the name of one of its lists.
        date_format: The form of the prices' dates, where they could be read two ways.
        decimal: Their decimal mark, where the numbers could be read two ways.
        columns: The files' name for each role, such as `{ticker: permno}`.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file.
    """

    reaches = (*UniverseDataset.reaches, OwnFile("path"))

    path: str
    date_format: str | None = None
    decimal: str | None = None
    columns: dict[str, str] | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        self.name = self.name or _name_of(Path(str(self.path)))

    def spells(self, data_dir: Path) -> pd.DataFrame | None:
        folder = Path(str(self.path)).expanduser()
        if self.members is not None and qlib_folder.is_qlib_folder(folder):
            given = Path(str(self.members)).expanduser()
            if not given.is_file() or given.resolve().parent == (folder / "instruments").resolve():
                return qlib_folder.read_qlib_members(folder, given.stem)
        return super().spells(data_dir)

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        return self.read_all_at(Path(str(self.path)), tickers)

    def read_all_at(self, path: Path, tickers: list[str] | None) -> AllPrices:
        """The bars of `tickers` in a file or a folder of any of the kinds that `path` may be."""
        path = Path(path).expanduser()
        if qlib_folder.is_qlib_folder(path):
            return self._read_qlib_folder(path, tickers)
        if path.is_dir():
            return self._read_folder(path, tickers)
        prices = read_all_prices(path, tickers=tickers, **self._file_reading())
        return replace(prices, files=self._finished(prices.files, path))

    def _file_reading(self) -> dict[str, Any]:
        keys = "date_format", "decimal", "columns", "sheet", "encoding"
        return self.reading() | {key: getattr(self, key) for key in keys}

    def _read_folder(self, folder: Path, tickers: list[str] | None) -> AllPrices:
        paths, left_out = self._price_files(folder), {}
        files: dict[str, PriceFile] = {}
        if TABLE in paths:
            return self.read_all_at(paths[TABLE], tickers)
        for ticker in track(_among(paths, tickers), "Reading prices"):
            try:
                prices = read_prices(paths[ticker], skip_bad_rows=True, **self._file_reading())
                files |= self._finished({ticker: prices}, paths[ticker])
            except UserError as error:
                left_out[ticker] = str(error).removeprefix(f"{paths[ticker]}: ")
        if not files:
            cause = "".join(f" {paths[key].name}: {why}" for key, why in [*left_out.items()][:1])
            raise UserError(
                f"{folder} is read as a file for each ticker, named after it, and none of those "
                f"wanted is usable. It holds {listing(path.name for path in paths.values())}. For "
                f"one table of all tickers, set dataset.path to that file.{cause}"
            )
        return AllPrices(
            files, left_out, (), tuple(sorted(paths.keys() - files.keys() - left_out.keys()))
        )

    def _price_files(self, folder: Path) -> dict[str, Path]:
        """Each ticker's file. Hidden files, Excel's lock files and the members' file are none."""
        members = Path(str(self.members)).expanduser().resolve()
        paths: dict[str, Path] = {}
        for path in sorted(folder.iterdir()):
            hidden = path.name.startswith((".", "~$"))
            if hidden or not path.name.lower().endswith(ENDINGS) or path.resolve() == members:
                continue
            if (twin := paths.setdefault(label(_ticker_of(path)), path)) != path:
                raise UserError(f"{twin} and {path.name} name the same ticker. Remove one of them.")
        if not paths:
            raise UserError(
                f"{folder} holds no price file ({', '.join(SUFFIXES)}), and is no Qlib data folder."
            )
        return {_ticker_of(path): path for path in paths.values()}

    def _read_qlib_folder(self, folder: Path, tickers: list[str] | None) -> AllPrices:
        present = qlib_folder.qlib_tickers(folder)
        chosen = _among(present, tickers)
        unread = tuple(sorted(present.keys() - chosen))
        table, left_out = qlib_folder.read_qlib_prices(folder, chosen)
        if table.empty:
            return AllPrices({}, left_out, (), unread)
        # Qlib's prices are adjusted already, so a jump in them is a move.
        prices = all_prices_from_frame(table, repair=False, **self.reading())
        lists = listing(qlib_folder.qlib_lists(folder)) or "none"
        finding = f"A Qlib data folder. Its lists, for dataset.members: {lists}."
        return AllPrices(prices.files, left_out | prices.left_out, (finding,), unread)

    def _finished(self, files: dict[str, PriceFile], path: Path) -> dict[str, PriceFile]:
        """`files` without the bars that were still trading when `path` was saved."""
        if not self.calendar or not files:
            return files
        dates = max((file.bars.index for file in files.values()), key=lambda own: own[-1])
        saved = pd.Timestamp(path.stat().st_mtime, unit="s", tz="UTC")
        if not calendars.is_trading(pd.DatetimeIndex(dates), self.calendar, saved):
            return files
        note = f"Left out the bar of {dates[-1]:%Y-%m-%d}: the file was saved before it closed."
        return {
            ticker: replace(file, bars=file.bars.iloc[:-1], findings=(*file.findings, note))
            if file.bars.index[-1] == dates[-1]
            else file
            for ticker, file in files.items()
            if file.bars.index[0] < dates[-1]
        }


@dataclass(kw_only=True)
class InMemoryUniverse(UniverseDataset):
    """A user's DataFrame with several tickers, which is read by the same rules as a file.

    Attributes:
        frame: The prices, as a long or a wide table. A saved run names this dataset without it: the
            bundle holds the bars, and `predict` is given the newer ones.
    """

    live: ClassVar[bool] = False

    frame: pd.DataFrame | None = field(default=None, repr=False, compare=False)

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        if self.frame is None:
            raise UserError(
                "This run's prices came from a DataFrame. Pass it again as prices=, or give a file "
                "with dataset=universe dataset.path=FILE."
            )
        return self.read_all_in_frame(self.frame, tickers)


def _among(present: Iterable[str], wanted: list[str] | None) -> list[str]:
    labels = {label(ticker) for ticker in wanted or ()}
    return [ticker for ticker in present if wanted is None or label(ticker) in labels]


def _ticker_of(path: Path) -> str:
    """A file's name without the endings of its format: BRK.B of BRK.B.csv.gz."""
    while path.suffix.lower() in ENDINGS:
        path = path.with_suffix("")
    return path.name


def _name_of(path: Path) -> str:
    """What reports call the universe. `nasdaq/prices.csv` is better known by its folder."""
    name = _ticker_of(path.absolute())
    return (path.absolute().parent.name if name == TABLE else name) or "universe"
