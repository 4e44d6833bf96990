"""The zip archive of FRED-MD's monthly editions: reading it, and filling it from the publisher."""

import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.quoting import listing
from nextbell.data.downloads import brief, fetch, links
from nextbell.data.published import saving
from nextbell.data.readers.limits import MAX_BYTES

PAGE = "https://www.stlouisfed.org/research/economists/mccracken/fred-databases"
FIRST_YEAR = 1995  # A download keeps the months from here on. The first edition is of 1999-08.
_LINKS = r"/fred-md/(historical[^/]*fred-md[^/]*\.zip|monthly/\d{4}[^/]*\.csv)"
_MONTH = re.compile(r"((?:19|20)\d\d)(?:-rev)?[-_m](1[0-2]|0?[1-9])(?!\d)", re.IGNORECASE)
_DATE = re.compile(r"(?P<month>1[0-2]|0?[1-9])/\d\d?/(?P<year>(19|20)?\d\d)")
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError)


def read(path: Path, inputs: Mapping[str, Sequence[str]]) -> dict[str, pd.DataFrame]:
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
            if name := next((name for name in (column, *aliases) if name in edition), None):
                figures = edition.to_numpy()[:, edition.columns.get_loc(name)]
                values[rows[position], position] = figures
        if np.isnan(values).all():
            names = listing(editions[max(editions)].columns)
            raise UserError(f"{path}: no edition has a column {column}. The last has {names}.")
        tables[column] = pd.DataFrame(values, months, pd.DatetimeIndex(list(editions)))
    return tables


def update(path: Path, data_dir: Path) -> None:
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
    return pd.Timestamp(int(months[-1][0]), int(months[-1][1]), 1) if months else None


def _members(archive: zipfile.ZipFile) -> dict[pd.Timestamp, zipfile.ZipInfo]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise UserError(f"The archive of editions holds over {MAX_BYTES:,} bytes when unpacked.")
    members = {}
    for member in archive.infolist():
        name = PurePosixPath(member.filename).name
        # macOS adds a hidden twin of each file.
        if name.lower().endswith(".csv") and not name.startswith(".") and (month := _month(name)):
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
