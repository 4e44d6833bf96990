"""The past and present members of the CSI 300."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.files import atomic, write_text
from nextbell.core.progress import track
from nextbell.data import calendars
from nextbell.data.datasets import baostock
from nextbell.data.datasets.attributes import on_clock
from nextbell.data.datasets.base import Published
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.downloads import download_once
from nextbell.data.readers.attributes import read_attributes
from nextbell.data.readers.intervals import intervals_table
from nextbell.data.readers.members import read_members
from nextbell.data.readers.prices.price_file import AllPrices
from nextbell.data.readers.table import Reading
from nextbell.data.universe import Universe

log = logging.getLogger(__name__)

FIRST_DAY = pd.Timestamp("2007-01-01")
OVERLAP = pd.Timedelta(days=45)  # Enough shared bars to put newer ones on the run's scale.
FOLDER = Path("universes", "csi300")
PRICES = "prices.parquet"
MEMBERS = "members.csv"
EXTRAS = "daily_extras.parquet"
SECTORS = "industries.csv"
WEIGHTS = "weights.parquet"
INDEX = "index.parquet"
# The files beside the prices, each with the attribute that each of its columns gives.
ATTRIBUTES = {
    EXTRAS: {n: n for n in ("quoted_close", "quoted_vwap", "float_shares", "float_value", "is_st")},
    SECTORS: {"sector_code": "sector"},
    WEIGHTS: {"weight": "index_weight"},
    INDEX: {name: f"index_{name}" for name in ("open", "high", "low", "close")},
}
SECTOR_NAME = "sector_name"  # A column that only a file with numbers for its sectors needs.


@dataclass(kw_only=True)
class Csi300(UniverseDataset, Published):
    """The stocks of the CSI 300, each a member on the dates on which it was in the index.

    They are kept in DATA_DIR/universes/csi300, as `prices.parquet` in long form and `members.csv`.
    If those are absent, they are downloaded from Baostock, from 2007 to the last finished day, with
    the attributes that it has. The parameters are those of `UniverseDataset`.

    Tickers are written as `SH600000`, suspended days have no row, and volume is not adjusted for
    splits. Further files in the folder give attributes:

    - `daily_extras.parquet`: `quoted_close`, `quoted_vwap`, `float_shares`, `float_value` and
      `is_st`.
    - `industries.csv`: `sector`, from its `sector_code`.
    - `weights.parquet`: `index_weight`, from each date's whole list of `weight`. Without it, the
      float value stands in.
    - `index.parquet`: `index_open`, `index_high`, `index_low` and `index_close`.
    """

    settling: ClassVar[pd.Timedelta] = pd.Timedelta(hours=3)  # Baostock publishes in the evening.
    delay: ClassVar[pd.Timedelta] = settling

    name: str | None = "csi300"
    calendar: str | None = "XSHG"
    region: str = "china"

    def spells(self, data_dir: Path) -> pd.DataFrame | None:
        if self.members is not None:
            return super().spells(data_dir)
        return read_members(self._file(data_dir, MEMBERS), Reading("dataset.members_"))

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        return self.read_all_in_frame(self._file(data_dir, PRICES), tickers)

    def attributed(self, universe: Universe, data_dir: Path) -> Universe:
        """With those of its own attributes that its folder has, and then the user's."""
        paths = {file: Path(data_dir) / FOLDER / file for file in ATTRIBUTES}
        universe = _with_own(universe, {file: p for file, p in paths.items() if p.is_file()})
        findings = [f"Attributes: {', '.join(universe.attributes) or 'none'}."]
        absent = []
        for file, names in ATTRIBUTES.items():
            lacking = [name for name in names.values() if name not in universe.attributes]
            if lacking:
                absent.append(f"{', '.join(lacking)} ({file})")
        if absent:
            findings.append(f"Absent from {FOLDER.as_posix()}: {'; '.join(absent)}.")
        if "index_weight" not in universe.attributes and "float_value" in universe.attributes:
            findings.append("Each stock's float value stands in for its weight in the index.")
            universe = universe.with_attributes({"index_weight": universe.attribute("float_value")})
        return super().attributed(universe.noting(findings), data_dir)

    def files_read(self, data_dir: Path) -> list[Path]:
        folder = Path(data_dir) / FOLDER
        needed = [PRICES] if self.members is not None else [PRICES, MEMBERS]
        present = [name for name in ATTRIBUTES if (folder / name).is_file()]
        return [*(folder / name for name in (*needed, *present)), *self.other_files()]

    def reading(self) -> dict[str, Any]:
        """The prices are adjusted already, so a jump in them is a move."""
        return super().reading() | {"adjusted": True}

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        present = all((Path(data_dir) / FOLDER / name).exists() for name in (PRICES, MEMBERS))
        if not present:
            return None
        return self.continuing(known, data_dir, known.issued)

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        last = known.dates[-1]
        today = _local_day(now)
        closes = calendars.sessions("XSHG", last, today)["close"]
        awaited = max([last, *closes.index[closes <= now]])
        last_members = list(compress(known.tickers, known.members[-1]))
        # Sectors change seldom, and the run's may be of another scheme than Baostock's.
        files = [f for f in (EXTRAS, INDEX) if known.attributes.keys() & ATTRIBUTES[f].values()]
        with baostock.connect(Path(data_dir) / FOLDER / ".newer", awaited) as session:
            if self.draw is not None:
                intervals = intervals_table((ticker, last, None) for ticker in known.tickers)
            elif self.members is None:
                intervals = self.chosen_intervals(session.members(last, today))
            else:
                intervals = self.chosen_intervals(self.spells(data_dir))
            # A stock that has just left still has forecasts to be scored.
            tickers = sorted({*last_members, *(self.wanted(intervals) or ())})
            starts = {ticker: _first_needed(known, ticker) for ticker in tickers}
            tables = _tables(session, starts, today, files)
        prices = self.read_all_in_frame(tables.pop(PRICES), None)
        # The days up to the run's last keep the run's membership, which the caller has.
        past = intervals_table((ticker, known.dates[0], last) for ticker in last_members)
        intervals = pd.concat([past, intervals])
        return _with_own(replace(self, draw=None).universe(prices, intervals, known.issued), tables)

    def _file(self, data_dir: Path, name: str) -> Path:
        """The path of `PRICES` or of `MEMBERS`. If it is absent, the folder is downloaded."""
        folder = Path(data_dir) / FOLDER
        by_hand = (
            f"Or save {PRICES} (date, ticker, open, high, low, close, volume) and {MEMBERS} "
            f"(ticker, start, end) in {folder} by hand. dataset=planted_universe works offline."
        )
        return download_once(
            folder / name,
            lambda: _download_whole(folder, _local_day(pd.Timestamp.now("UTC") - _EVENING)),
            lambda cause: f"{cause} {by_hand}",
            lock=folder / PRICES,
        )


_EVENING = pd.Timedelta(hours=15) + Csi300.settling  # When a day's bars are final, in Shanghai.


def _local_day(time: pd.Timestamp) -> pd.Timestamp:
    return time.tz_convert("Asia/Shanghai").tz_localize(None).normalize()


def _first_needed(known: Universe, ticker: str) -> pd.Timestamp:
    """Where a refresh of one stock begins. A new one needs its whole history."""
    market = known.markets.get(ticker)
    if market is None or not len(market):
        return known.dates[0]
    return market.dates[-1] - OVERLAP


def _with_own(universe: Universe, files: Mapping[str, Path | pd.DataFrame]) -> Universe:
    """With the attributes in those of the files of `ATTRIBUTES` that are given."""
    for file, source in files.items():
        names = ATTRIBUTES[file] | {SECTOR_NAME: SECTOR_NAME}
        for records in read_attributes(source, Reading("dataset.attributes_")).parts:
            values = {names[key]: own for key, own in records.values.items() if key in names}
            if values:
                tables = on_clock(replace(records, values=values), universe)
                universe = universe.with_attributes(tables)
    return universe


def _tables(
    session: baostock.Baostock,
    starts: Mapping[str, pd.Timestamp],
    end: pd.Timestamp,
    files: Collection[str],
) -> dict[str, pd.DataFrame]:
    """The prices of each ticker from its start, and those of `files` that Baostock has."""
    tables = {}
    for file, query in ((PRICES, session.prices), (EXTRAS, session.extras)):
        if file == PRICES or file in files:
            tickers = track(list(starts), f"Downloading {file}")
            tables[file] = pd.concat([query(t, starts[t], end) for t in tickers], ignore_index=True)
    if tables[PRICES].empty:
        raise UserError("Baostock sent no prices. Try again later.")
    for file, whole in ((INDEX, session.index), (SECTORS, session.sectors)):
        if file in files:
            tables[file] = whole(min(starts.values()), end)
    return {file: table for file, table in tables.items() if len(table)}


def _download_whole(folder: Path, last: pd.Timestamp) -> None:
    """Write the absent files. A try that broke off is continued, up to its own last day."""
    log.info("Downloading the CSI 300 from Baostock to %s", folder)
    arrived = min(folder.glob(".until-*"), default=folder / f".until-{last:%Y%m%d}")
    last = pd.Timestamp(arrived.name.removeprefix(".until-"))
    with baostock.connect(arrived) as session:
        if not (folder / MEMBERS).exists():
            _save(session.members(FIRST_DAY, last), folder / MEMBERS)
        if (folder / PRICES).exists():
            return
        tickers = sorted(set(read_members(folder / MEMBERS, Reading("dataset.members_"))["ticker"]))
        absent = [file for file in ATTRIBUTES if not (folder / file).exists()]
        tables = _tables(session, dict.fromkeys(tickers, FIRST_DAY), last, absent)
        for file in reversed(tables):  # The prices come last, since they mark the folder as whole.
            _save(tables[file], folder / file)


def _save(table: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".csv":
        write_text(path, table.to_csv(index=False, lineterminator="\n"))
    else:
        with atomic(path) as scratch:
            table.to_parquet(scratch, index=False)
