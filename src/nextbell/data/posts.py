"""Posts and headlines, each known from its timestamp."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.core.storable import DataFile
from nextbell.data import stocknet
from nextbell.data.downloads import locate
from nextbell.data.readers.dates import date_columns, read_stamps, time_zone
from nextbell.data.readers.formats import COMPRESSED, SUFFIXES, read_table
from nextbell.data.readers.names import columns_for, plain
from nextbell.data.readers.notes import some
from nextbell.data.readers.table import Reading, Table
from nextbell.data.side import TICKER, Side, Source
from nextbell.data.tickers import same_label

log = logging.getLogger(__name__)

MAX_AGE = pd.Timedelta(days=7)
_KEYS = "features.text.posts."


@dataclass
class Posts(Source):
    """Texts with timestamps, such as tweets or headlines. Those with a ticker join by it.

    A date without a time, or at midnight, counts from the end of that day: in its own zone, in
    `timezone` or, without either, everywhere.

    Attributes:
        file: A table with a timestamp, a text and perhaps a ticker in each row. Or a folder that
            has, for each ticker, such a table or a folder of them, named after the ticker.
        ticker: The one ticker to read.
        timezone: The zone of stamps that have none.
        text_column: The texts' column, if its name is not recognised.
        date_column: The timestamps' column, if its name is not recognised.
        date_format: The form of the dates, if they could be read two ways.
        sheet: The sheet, if the file is a workbook with several.
        encoding: The encoding, if the file is text in an unusual one.
    """

    reaches = (DataFile("file"),)

    file: str | None
    ticker: str | None = None
    timezone: str | None = None
    text_column: str | None = None
    date_column: str | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None

    def load(self, data_dir: Path, refresh: bool = False) -> Side:
        if not self.file:
            raise UserError(f"Set {_KEYS}file to a CSV or JSON Lines file of timestamps and texts.")
        path = locate(self.file, data_dir)
        stocknet.obtain(path, data_dir)
        if not path.exists():
            raise UserError(
                f"{path} does not exist. Set {_KEYS}file to a path inside data_dir, or to one that "
                "is absolute or starts with ./"
            )
        posts = self._folder(path) if path.is_dir() else self._table(path, self.ticker)
        if posts.empty:
            raise UserError(f"{path}: it has no dated posts. Check it, and {_KEYS}date_column.")
        if (posts["text"] == "").all():
            raise UserError(f"{path}: every text is empty. Check it, and {_KEYS}text_column.")
        if self.ticker is not None:
            posts = posts[["text"]]
        elif TICKER in posts:
            posts[TICKER] = posts[TICKER].astype("category")
        posts = posts.sort_index(kind="stable")
        return Side(posts, pd.DatetimeIndex(posts.index).normalize(), MAX_AGE)

    def due(self, time: pd.Timestamp) -> pd.Timestamp:
        return time - MAX_AGE

    def serves(self, region: str | None) -> bool:
        return bool(self.file)

    def _folder(self, folder: Path) -> pd.DataFrame:
        """The posts of every ticker in `folder`. A ticker's table may be without any."""
        files = [
            (_ticker_of(inside), folder / inside)
            for inside in sorted(path.relative_to(folder) for path in folder.rglob("*"))
            if inside.suffix.lower() in (*SUFFIXES, *COMPRESSED)
            and not any(part.startswith(".") for part in inside.parts)
        ]
        if not files:
            raise UserError(
                f"{folder} holds no table of posts. Name each after its ticker, as AAPL.csv or "
                "AAPL/2024.jsonl."
            )
        wanted = [file for file in files if self.ticker is None or same_label(file[0], self.ticker)]
        if not wanted:
            tickers = listing(dict.fromkeys(ticker for ticker, _ in files))
            raise UserError(f"{folder} lacks {self.ticker}. Set {_KEYS}ticker to one of {tickers}.")
        tables = [self._table(path, None).assign(**{TICKER: ticker}) for ticker, path in wanted]
        return pd.concat(tables)

    def _table(self, path: Path, ticker: str | None) -> pd.DataFrame:
        """`text`, and `ticker` if the file has tickers, indexed by the time known."""
        reading = Reading(_KEYS, self.sheet, self.encoding, self.date_format)
        table = read_table(path, reading, [n for n in (self.text_column, self.date_column) if n])
        if self.date_column is None:
            dates = date_columns(table, table.key("date_column"))
        else:
            dates = [table.find(self.date_column, "date_column")]
        # Beside a post, "name" is its author's.
        named = [p for p in columns_for("ticker", table.header) if plain(table.header[p]) != "name"]
        if named and ticker is not None:
            table = table.where(named[0], ticker, "ticker")
        posts = table.text(self._text_column(table)).to_frame("text")
        known = self._known(table, dates)
        if named:
            tickers = table.text(named[0])
            if tickers.ne("").any():
                posts[TICKER] = tickers
        undated = known.isna() & (posts["text"] != "")
        if undated.any() and known.notna().any():
            log.warning("%s: left out %s without a date.", table.name, some(posts.index[undated]))
        known = known.dropna()
        return posts.loc[known.index].set_axis(pd.DatetimeIndex(known, name="known").as_unit("ns"))

    def _text_column(self, table: Table) -> int:
        if self.text_column is not None:
            return table.find(self.text_column, "text_column")
        likely = columns_for("text", table.header)
        if not likely:
            raise table.error(
                f"no column of text was found among {listing(table.header)}. Name it with "
                f"{table.key('text_column')}."
            )
        return likely[0]

    def _known(self, table: Table, dates: list[int]) -> pd.Series:
        zone = time_zone(self.timezone, table.key("timezone"))
        stamps = read_stamps(table, dates)
        local = stamps.timed & stamps.offset.isna()
        if zone is None and local.any():
            row = local.idxmax()
            raise table.error(
                f"{quoted(stamps.wall[row])} in row {row} has no time zone, so it may be before or "
                f"after the close. Set {table.key('timezone')}, such as UTC or America/New_York."
            )
        return stamps.utc(zone)


def _ticker_of(file: Path) -> str:
    """From a path within a folder of posts: `BRK.B/2024.csv`, `BRK.B.csv` or `BRK.B.csv.gz`."""
    if len(file.parts) > 1:
        return file.parts[0]
    inner = Path(file.stem)
    return inner.stem if inner.suffix.lower() in SUFFIXES else file.stem
