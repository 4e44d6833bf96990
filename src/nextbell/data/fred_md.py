"""FRED-MD's figures as they stood at the end of each month, from its monthly editions."""

import io
import logging
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.core.storable import DataFile
from nextbell.data.downloads import brief, download_once, fetch, links, locate, saving
from nextbell.data.readers.table import MAX_BYTES
from nextbell.data.side import Side, Source
from nextbell.data.transforms import Output, input_columns, listed, parse_outputs

log = logging.getLogger(__name__)

PAGE = "https://www.stlouisfed.org/research/economists/mccracken/fred-databases"
FIRST_YEAR = 1995  # A download keeps the months from here on. The first edition is of 1999-08.
_LINKS = r"/fred-md/(historical[^/]*fred-md[^/]*\.zip|monthly/\d{4}[^/]*\.csv)"
_MONTH = re.compile(r"((?:19|20)\d\d)(?:-rev)?[-_m](1[0-2]|0?[1-9])(?!\d)", re.IGNORECASE)
_DATE = re.compile(r"(?P<month>1[0-2]|0?[1-9])/\d\d?/(?P<year>(19|20)?\d\d)")
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError)
MAX_AGE = pd.Timedelta(days=70)
# An edition shows the data at the end of its month. This is when that month has ended everywhere.
_UNTIL_KNOWN = pd.DateOffset(months=1, hours=12)


@dataclass
class FredMd(Source):
    """Features from FRED-MD (McCracken and Ng, 2016), each as it stood in the newest edition.

    An edition is known from the end of its month. A change or a ratio is taken within one edition,
    since the next may be rebased. A feature is missing while the editions lack its column.

    Attributes:
        file: A zip archive with a CSV file for each edition, named by its month, as `2008-10.csv`
            or `FRED-MD_2008m10.csv`. It is downloaded when absent.
        columns: As for a `SideSeries`.
        aliases: A column's names in other editions.
        regions: The markets that get these features; by default all.
    """

    reaches = (DataFile("file"),)

    file: str = "factors/fred_md_vintages.zip"
    columns: Mapping[str, Any] | Sequence[str] = field(default_factory=dict)
    aliases: Mapping[str, str | Sequence[str]] | None = None
    regions: Sequence[str] = ()

    def load(self, data_dir: Path, refresh: bool = False) -> Side:
        return replace(self._side(data_dir, refresh), revised=None)

    def load_with_revisions(self, data_dir: Path) -> Side:
        return self._side(data_dir, refresh=False)

    def due(self, time: pd.Timestamp) -> pd.Timestamp:
        return time - MAX_AGE

    def serves(self, region: str | None) -> bool:
        return region is None or not self.regions or region in listed(self.regions)

    def _side(self, data_dir: Path, refresh: bool) -> Side:
        """The revised records come at the same times, so that only their values differ."""
        owner = f"The side series {self.file}"
        outputs = parse_outputs(self.columns, owner)
        inputs = input_columns(outputs, self.aliases, owner)
        tables = _read(self._archive(data_dir, refresh), inputs)
        releases = {name: _releases(output, tables) for name, output in outputs.items()}
        both = pd.concat(releases, axis="columns").sort_index()
        if both.empty:
            raise UserError(f"{owner}: its editions have too few months for its transforms.")
        editions = pd.DatetimeIndex(both.index.get_level_values(0), tz="UTC").as_unit("ns")
        periods = pd.DatetimeIndex(both.index.get_level_values(1), tz="UTC").as_unit("ns")
        both = both.set_axis((editions + _UNTIL_KNOWN).rename("known"))
        revised = Side(both.xs("last", axis="columns", level=1), periods, MAX_AGE)
        return Side(both.xs("then", axis="columns", level=1), periods, MAX_AGE, revised=revised)

    def _archive(self, data_dir: Path, refresh: bool) -> Path:
        path = locate(self.file, data_dir)
        if refresh and path.exists():
            try:
                _update(path, data_dir)
            except UserError as error:
                log.warning("Using %s as it is. %s", path, error)
        by_hand = f"Get the monthly editions from {PAGE} and save them there in one zip archive."
        return download_once(
            path,
            lambda: _update(path, data_dir),
            lambda cause: f"{path} does not exist. {cause} {by_hand}",
            inside=data_dir,
            suffixes=(".zip",),
        )


def _read(path: Path, inputs: Mapping[str, Sequence[str]]) -> dict[str, pd.DataFrame]:
    """A (months, editions) table for each of `inputs`, found by its name or by one of its aliases.

    Both axes hold the first days of months, in ascending order.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            checksums = tuple((member.filename, member.CRC) for member in archive.infolist())
        editions = _editions(path, checksums)
    except (OSError, *_DAMAGED) as error:
        raise UserError(
            f"{path} cannot be read as a zip archive ({brief(error)}). Delete it, and it is "
            "downloaded again."
        ) from error
    first = min(edition.index[0] for edition in editions.values())
    months = pd.date_range(first, max(editions), freq="MS")
    rows = [months.get_indexer(edition.index) for edition in editions.values()]
    tables = {}
    for column, aliases in inputs.items():
        values = np.full((len(months), len(editions)), np.nan)
        for position, edition in enumerate(editions.values()):
            name = next((name for name in (column, *aliases) if name in edition), None)
            if name:
                figures = edition.to_numpy()[:, edition.columns.get_loc(name)]
                values[rows[position], position] = figures
        if np.isnan(values).all():
            names = listing(editions[max(editions)].columns)
            raise UserError(f"{path}: no edition has a column {column}. The last has {names}.")
        tables[column] = pd.DataFrame(values, months, pd.DatetimeIndex(list(editions)))
    return tables


def _update(path: Path, data_dir: Path) -> None:
    """Add the publisher's editions that are newer than those in `path`, which stay as they are."""
    try:
        with saving(path, data_dir, (".zip",)) as scratch:
            if path.exists():
                shutil.copyfile(path, scratch)
            with zipfile.ZipFile(scratch, "a", zipfile.ZIP_DEFLATED) as archive:
                held = set(_members(archive))
                for month, content in _published(after=max(held, default=None)):
                    if month not in held:
                        held.add(month)
                        edition = _parse(content, month, "The download")[str(FIRST_YEAR) :]
                        text = edition.to_csv(date_format="%m/%d/%Y", lineterminator="\n")
                        archive.writestr(f"{month:%Y-%m}.csv", text)
            if not held:
                raise UserError(f"The files that {PAGE} links to hold no edition.")
    except _DAMAGED as error:
        raise UserError(f"An archive of editions is damaged ({brief(error)}).") from error


def _published(after: pd.Timestamp | None) -> Iterator[tuple[pd.Timestamp, bytes]]:
    """The editions in the publisher's archives, then the single ones that have come out since.

    The archives' names change every year, so the addresses are taken from the publisher's page.
    """
    names = {url: PurePosixPath(urlsplit(url).path).name for url in links(PAGE, _LINKS)}
    newest = after
    for url in (url for url, name in names.items() if name.lower().endswith(".zip")):
        last = _month(names[url])  # The archive of the oldest editions names none.
        if after is None or (last and last > after):
            with zipfile.ZipFile(io.BytesIO(fetch(url, allowance=4))) as archive:
                for month, member in _members(archive).items():
                    newest = max(month, newest or month)
                    yield month, archive.read(member)
    singles = {_month(name): url for url, name in names.items() if name.lower().endswith(".csv")}
    for single, url in singles.items():
        if single and (newest is None or single > newest):
            yield single, fetch(url)


def _month(name: str) -> pd.Timestamp | None:
    """The last month that a file's name mentions."""
    months = _MONTH.findall(name)
    if not months:
        return None
    year, month = months[-1]
    return pd.Timestamp(int(year), int(month), 1)


def _members(archive: zipfile.ZipFile) -> dict[pd.Timestamp, zipfile.ZipInfo]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise UserError(f"The archive of editions holds over {MAX_BYTES:,} bytes when unpacked.")
    members = {}
    for member in archive.infolist():
        name = PurePosixPath(member.filename).name
        hidden = name.startswith(".")  # macOS adds a hidden twin of each file.
        month = _month(name)
        if month and name.lower().endswith(".csv") and not hidden:
            members[month] = member
    return dict(sorted(members.items()))


@lru_cache(maxsize=1)
def _editions(path: Path, checksums: object) -> dict[pd.Timestamp, pd.DataFrame]:
    """Remembered by the members' checksums, since several series read the one archive."""
    with zipfile.ZipFile(path) as archive:
        members = _members(archive)
        if not members:
            raise UserError(f"{path} holds no edition. Name each by its month, as 2008-10.csv.")
        return {
            month: _parse(archive.read(member), month, str(path))
            for month, member in members.items()
        }


def _parse(content: bytes, month: pd.Timestamp, origin: str) -> pd.DataFrame:
    """One edition, as numbers by month. A row of transform codes, or an empty one, has no date."""
    problem = f"{origin}: the edition of {month:%Y-%m}"
    try:
        table = pd.read_csv(io.BytesIO(content), index_col=0, skipinitialspace=True)
        values = table.to_numpy(dtype=float)
    except ValueError as error:
        raise UserError(f"{problem} is not a table of numbers ({brief(error)}).") from error
    dates = [_DATE.fullmatch(str(label).strip()) for label in table.index]
    months = pd.DatetimeIndex([_period(date, month) for date in dates if date], name="sasdate")
    if months.empty or not (months.is_monotonic_increasing and months.is_unique):
        raise UserError(f"{problem} needs a row for each month, in order, dated as 9/1/2008.")
    edition = pd.DataFrame(values[[bool(date) for date in dates]], months, table.columns)
    if edition[edition.index > month].notna().any(axis=None):
        raise UserError(f"{problem} has figures for later months, so it is misnamed.")
    return edition[:month]


def _period(date: re.Match[str], edition: pd.Timestamp) -> str:
    """A two-digit year is in the hundred years that end with the year after the edition's."""
    year = int(date["year"])
    if year < 100:
        year = edition.year + 1 - (edition.year + 1 - year) % 100
    return f"{year}-{int(date['month']):02}-01"


def _releases(output: Output, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """What each edition added to a feature, indexed by edition and period.

    `then` is the value in that edition, and `last` the value in the last edition that has it. The
    first edition adds only its newest period. One that adds no period counts if it revises the
    newest.
    """
    table = output.in_each_edition(tables)
    values = table.to_numpy()
    periods = []
    editions = []
    newest = -1  # The newest period so far, and then its value.
    standing = np.nan
    for edition in range(values.shape[1]):
        have = np.flatnonzero(np.isfinite(values[:, edition]))
        if not len(have) or have[-1] < newest:
            continue
        if have[-1] == newest and values[newest, edition] == standing:
            continue
        added = have[have > newest] if 0 <= newest < have[-1] else have[-1:]
        periods += added.tolist()
        editions += [edition] * len(added)
        newest = have[-1]
        standing = values[newest, edition]
    last = table.ffill(axis="columns").to_numpy()[periods, -1]
    index = pd.MultiIndex.from_arrays([table.columns[editions], table.index[periods]])
    return pd.DataFrame({"then": values[periods, editions], "last": last}, index)
