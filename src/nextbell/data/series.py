"""Numeric side data of any frequency, declared by plain values and stamped with its release."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.storable import DataFile, Download
from nextbell.data.downloads import PublishedFile, fetch, locate
from nextbell.data.publishers import Publisher
from nextbell.data.readers.table import Reading
from nextbell.data.series_file import KNOWN, Schedule, SeriesFile
from nextbell.data.side import DISTANT_PAST, TICKER, Side, Source
from nextbell.data.transforms import Output, input_columns, listed, parse_outputs

REVISED = (
    "The publisher revises past figures, and those that stood on the day are not at hand. "
    "lookahead=[revisions] uses them as last revised."
)
Releases = dict[str, pd.DataFrame]  # What `SeriesFile.read` gives.


@dataclass
class SideSeries(Source):
    """Columns of one file that share a release time.

    A record is known `lag` after the end of the period that it describes, or at the time in its
    `release_column`. A day ends when it has ended in `timezone` or, without one, everywhere.

    By default a value is carried forward for 14 days if it is of an instant or a day, 21 for a
    week, 70 for a month, 190 for a quarter and 550 for a year. A recipe is worked out within each
    ticker. One market gets the records of a file's only ticker whatever its name, and of several
    tickers those of its own.

    A download goes over HTTP or HTTPS, into the data folder only, and may take 256 MiB and 5
    minutes. One that cannot be read is never kept. A refresh is saved beside the first copy, and
    only adds periods to it.

    Attributes:
        file: A path in the data folder, or one that is absolute or starts with `./` or `~`.
        columns: The file's columns to use, or a map from each feature's name to a column or to the
            fields of an `Output`.
        lag: The time from a period's end to its release, such as `0`, `36 hours` or `2 months`.
        release_column: A column of release dates or times. `lag` is added to it.
        frequency: The period that a row describes: `instant`, `day` (the default), `week`, `month`,
            `quarter` or `year`.
        max_age: How long a value is carried forward. The default depends on `frequency`.
        date: The date column's name or number, or a list such as `[year, month, day]`.
        where: The rows to keep, by a column's value, as in `{country: India}`.
        start: The first period to keep.
        missing: Further marks for no value, such as -99.99.
        before_first: The value before the first release, such as 0 for a count of cases.
        timezone: Where days end, such as `Asia/Shanghai`.
        regions: The markets that get this series. By default all do.
        url: Where the file is downloaded from, if it is absent or is refreshed.
        home: Where a person can get the file, for messages.
        date_format: The form of the file's dates, if they could be read two ways.
        decimal: Its decimal mark, if its numbers could be read two ways.
        sheet: Its sheet, if it is a workbook.
        encoding: Its encoding, if it is text.
        revised: Whether the file's figures differ materially from those first published. Such a
            series is left out, except under `lookahead=[revisions]`.
        published: The day from which the series was published. Records that would have been known
            earlier were computed backwards, and are used only under `lookahead=[revisions]`.
        optional: Whether the run goes on without the series when its file cannot be had.
        publisher: What fetches the file, in place of `url`.
        older_file: Another file of the same series, which is read first and spares the download.
        aliases: A column's other names, as in `{M2: [M2SL, money]}`.
        ticker_column: The column of tickers, if it is not recognised; false if there is none.
        ended: Whether the series is no longer published, so that no forecast waits for it.

    Example:
        >>> months = pd.DataFrame({"date": ["2024-01-01", "2024-02-01"], "CPI": [308.4, 310.3]})
        >>> months.to_csv("cpi.csv", index=False)
        >>> cpi = nextbell.SideSeries("cpi.csv", ["CPI"], lag="15 days", frequency="month")
        >>> cpi.load(".").times.strftime("%Y-%m-%d").tolist()
        ['2024-02-16', '2024-03-16']
    """

    reaches = (DataFile("file"), DataFile("older_file"), Download("url", into="file"))

    file: str
    columns: Mapping[str, Any] | Sequence[str] = field(default_factory=dict)
    lag: str | int | None = None
    release_column: str | None = None
    frequency: str | None = None
    max_age: str | None = None
    date: str | int | Sequence[str] | None = None
    where: Mapping[str, Any] | None = None
    start: str | None = None
    missing: Sequence[str | float] = ()
    before_first: float | None = None
    timezone: str | None = None
    regions: Sequence[str] = ()
    url: str | None = None
    home: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    revised: bool = False
    published: str | None = None
    optional: bool = False
    publisher: Publisher | None = None
    older_file: str | None = None
    aliases: Mapping[str, str | Sequence[str]] | None = None
    ticker_column: str | int | bool = True
    ended: bool = False

    def load(self, data_dir: Path, refresh: bool = False) -> Side:
        if self.revised:
            return Side.absent(list(self._outputs), REVISED)
        copies, reason = self._copies(data_dir, refresh)
        if not copies:
            return Side.absent(list(self._outputs), reason)
        return self._as_published(copies)

    def load_with_revisions(self, data_dir: Path) -> Side:
        copies, reason = self._copies(data_dir, refresh=False)
        if not copies:
            return Side.absent(list(self._outputs), reason)
        side = self.load(data_dir) if self.revised else self._as_published(copies)
        return replace(side, revised=self._side(copies, as_last_revised=True))

    def due(self, time: pd.Timestamp) -> pd.Timestamp:
        if self.ended:
            return DISTANT_PAST
        return time - self._schedule.lifetime

    def answered_since(self, data_dir: Path, time: pd.Timestamp) -> bool:
        copies = PublishedFile(locate(self.file, data_dir), data_dir).refreshes()
        return bool(copies) and copies[-1].stat().st_mtime >= time.timestamp()

    def serves(self, region: str | None) -> bool:
        return region is None or not self.regions or region in listed(self.regions)

    @property
    def _title(self) -> str:
        return f"The side series {self.file}"

    @property
    def _outputs(self) -> dict[str, Output]:
        return parse_outputs(self.columns, self._title)

    @property
    def _schedule(self) -> Schedule:
        return Schedule(
            self._title, self.lag, self.release_column, self.frequency, self.timezone, self.max_age
        )

    def _reader(self) -> SeriesFile:
        if not isinstance(self.where, Mapping | None):
            raise UserError(f"{self._title}: where maps columns to values, as in {{land: India}}.")
        if not isinstance(self.before_first, int | float | None):
            raise UserError(f"{self._title}: before_first must be a number.")
        return SeriesFile(
            schedule=self._schedule,
            inputs=input_columns(self._outputs, self.aliases, self._title),
            reading=Reading(
                "this series' ", self.sheet, self.encoding, self.date_format, self.decimal
            ),
            dates=listed(self.date),
            where=self.where or {},
            missing=listed(self.missing),
            ticker_column=self.ticker_column,
            start=self._day("start", self.start),
        )

    def _day(self, option: str, value: str | None) -> pd.Timestamp | None:
        try:
            if value is None:
                return None
            return pd.to_datetime(str(value), format="ISO8601").tz_localize(None)
        except ValueError as error:
            raise UserError(
                f"{self._title}: {option} must be a date such as 2010-12-31."
            ) from error

    def _copies(self, data_dir: Path, refresh: bool) -> tuple[list[Releases], str]:
        """Each copy of the file, from the oldest; or none, and why, for an optional series."""
        reader = self._reader()
        file = self._published_file(data_dir)
        check = partial(reader.read, name=self.url or "The download")
        if not file.copies():
            try:
                file.obtain(check)
            except UserError as error:
                if self.optional:
                    return [], str(error)
                remedy = "To do without it, set its entry under series to null."
                raise UserError(f"{error} {remedy}") from error
        elif refresh:
            file.refresh(check)
        copies = {path: reader.read(path) for path in file.copies()}
        if refresh:
            _prune(copies, file.refreshes())
        return list(copies.values()), ""

    def _published_file(self, data_dir: Path) -> PublishedFile:
        content: Callable[[], bytes] | None = None
        if self.url:
            content = partial(fetch, str(self.url))
        elif self.publisher:
            content = self.publisher.content
        older = locate(self.older_file, data_dir) if self.older_file else None
        path = locate(self.file, data_dir)
        return PublishedFile(path, data_dir, content, self.home or self.url, older)

    def _as_published(self, copies: list[Releases]) -> Side:
        first_day = self._day("published", self.published)
        if first_day is None:
            return self._side(copies)
        return self._side(copies, since=first_day.tz_localize("UTC"))

    def _side(
        self,
        copies: list[Releases],
        since: pd.Timestamp = DISTANT_PAST,
        as_last_revised: bool = False,
    ) -> Side:
        """The records of all copies. With `published`, those known before `since` are dropped."""
        outputs = self._outputs
        schedule = self._schedule
        parts = {}
        for ticker in dict.fromkeys(ticker for copy in copies for ticker in copy):
            own = [copy[ticker] for copy in copies if ticker in copy]
            records = _records(own, outputs, as_last_revised)
            if not records.empty:
                parts[ticker] = records[records[KNOWN] >= since] if self.published else records
        if not parts:
            raise UserError(
                f"{self._title}: it has too few records for its transforms. Use a longer file."
            )
        schedule.check_spacing(pd.DatetimeIndex(pd.concat(parts.values()).index))
        parts = {ticker: part for ticker, part in parts.items() if not part.empty}
        if not parts:
            reason = f"The file ends before the series was first published, on {self.published}."
            return Side.absent(list(outputs), reason)
        if self.before_first is not None:
            fill = partial(_filled, value=self.before_first, lifetime=schedule.lifetime)
            parts = {ticker: fill(part) for ticker, part in parts.items()}
        return _joined(parts, schedule.lifetime)


def _joined(parts: Releases, max_age: pd.Timedelta) -> Side:
    """Each ticker's records as one `Side`, in the order in which they became known."""
    if list(parts) != [""]:
        parts = {ticker: part.assign(**{TICKER: ticker}) for ticker, part in parts.items()}
    records = pd.concat(parts.values()).sort_values(KNOWN, kind="stable")
    if TICKER in records:
        records[TICKER] = records[TICKER].astype("category")
    describes = pd.DatetimeIndex(records.index).tz_localize("UTC").as_unit("ns").rename(None)
    known = pd.DatetimeIndex(records.pop(KNOWN), name="known").as_unit("ns")
    return Side(records.set_axis(known), describes, max_age)


def _records(
    copies: list[pd.DataFrame], outputs: dict[str, Output], as_last_revised: bool
) -> pd.DataFrame:
    """One ticker's outputs and `KNOWN`, a row a period, from its releases in each copy."""
    records = held = pd.DataFrame()
    for releases in copies:
        periods = releases.index.to_series()
        # Each period's first release, so that an earlier period is also known earlier.
        inputs = releases[~(periods <= periods.cummax().shift()).to_numpy()]
        if as_last_revised:
            last = releases.drop(columns=KNOWN).groupby(level=0).last()
            inputs = last.loc[inputs.index].assign(**{KNOWN: inputs[KNOWN]})
        # A change is taken within one copy, since the next may be rebased.
        held = inputs if held.empty else inputs.combine_first(held)
        new = pd.DataFrame({name: output.compute(held) for name, output in outputs.items()})
        new[KNOWN] = held[KNOWN]
        if records.empty or as_last_revised:
            records = new
        else:
            records = records.combine_first(new)[new.columns]
    return records.dropna(subset=list(outputs), how="all")


def _filled(records: pd.DataFrame, value: float, lifetime: pd.Timedelta) -> pd.DataFrame:
    """`records`, after others that hold `value` from the distant past up to the first release."""
    first = records[KNOWN].min()
    day = pd.Timedelta(days=1)
    # Repeated, since a single record in the distant past would be too old to use.
    known = pd.date_range(DISTANT_PAST, first, freq=max(lifetime, day), unit="ns")
    known = known[known < first]
    periods = known.tz_localize(None)
    periods = periods.where(periods < records.index[0], records.index[0] - day)
    filler = pd.DataFrame(float(value), periods, records.columns.drop(KNOWN))
    return pd.concat([filler.assign(**{KNOWN: known}), records])


def _prune(copies: dict[Path, Releases], refreshes: list[Path]) -> None:
    """Delete the refreshes whose periods the newest one also has. The first copy always stays."""
    *older, newest = copies
    for path in older[1:]:
        covered = all(
            ticker in copies[newest] and own.index.isin(copies[newest][ticker].index).all()
            for ticker, own in copies[path].items()
        )
        if covered and path in refreshes:
            with suppress(OSError):
                path.unlink()
            del copies[path]
