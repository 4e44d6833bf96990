"""Reads a table's dates, with their times of day and UTC offsets where it has them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.days import read_days
from nextbell.data.readers.names import columns_for
from nextbell.data.readers.table import Table, as_text

DAY = pd.Timedelta(days=1)
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2})?)?"
_PARTS = (
    r"(?i)^(?P<day>.*?)(?:[T\s,_]+(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?)"
    r"\s*(?P<zone>[a-z]*\s*(?:[-+]\d\d?:?(?:\d\d)?)?)(?P<year>\s\d{4})?)?$"
)
DATE_LIKE = (
    r"(.*[^0-9.])?[0-9]{1,4}[-/.年 ] ?([0-9]{1,2}|[^0-9 ./-]{3,9}\.?)[-/.月 ] ?[0-9]{1,4}"
    r"([^0-9].*)?|.*[A-Za-z]{3}\.? [0-9]{1,2},? [0-9]{4}.*|(19|20)[0-9]{2}-?[01][0-9]([0-3][0-9])?"
)
_FIRST_DATE_LIKE = DATE_LIKE + "|1[0-9]{9}([0-9]{3}){0,3}"  # Or time since 1970.
# Hours east of UTC. CST, IST and BST each name several zones, so they are not here.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7, "CET": 1}
_ZONES |= {"CEST": 2, "JST": 9, "KST": 9, "HKT": 8}


@dataclass(frozen=True)
class Span:
    """The part of a file's history that is wanted, in local time.

    Attributes:
        start: Its first moment; None for no limit.
        end: Its last day, all of which is included; None for no limit.
    """

    start: pd.Timestamp | None = None
    end: pd.Timestamp | None = None

    def before(self, wall: pd.Series) -> pd.Series:
        """Which local times precede the span."""
        if self.start is None:
            return pd.Series(False, wall.index)
        return wall < self.start

    def after(self, wall: pd.Series) -> pd.Series:
        """Which local times follow the span."""
        if self.end is None:
            return pd.Series(False, wall.index)
        return wall.dt.normalize() > self.end


@dataclass(frozen=True)
class Stamps:
    """A column of dates as they are written.

    Attributes:
        wall: The day and the time on the clock, or NaT for a row without a date.
        offset: The clock's offset from UTC, or NaT where none is written.
        how: A remark for the findings, such as `day first`.
    """

    wall: pd.Series
    offset: pd.Series
    how: str = ""

    @property
    def timed(self) -> pd.Series:
        """Which stamps have a time of day. Programs write a bare date as a midnight."""
        return self.wall > self.wall.dt.normalize()

    def utc(self, zone: ZoneInfo | None, exact: bool = False) -> pd.Series:
        """When each stamp is over, in UTC. A time without an offset needs `zone`.

        A day without a time lasts until it ends in `zone` or, without one, everywhere. With
        `exact`, a midnight is a time like any other.
        """
        wall = self.wall.where(self.timed | exact, self.wall + DAY)
        return (wall - self.offset).dt.tz_localize("UTC").fillna(latest_utc(wall, zone))


def latest_utc(wall: pd.Series, zone: ZoneInfo | None) -> pd.Series:
    """The last moment at which clocks in `zone`, or anywhere on Earth, show `wall`."""
    if zone is None:
        return (wall + pd.Timedelta(hours=12)).dt.tz_localize("UTC")
    summer = np.zeros(len(wall), dtype=bool)
    local = wall.dt.tz_localize(zone, ambiguous=summer, nonexistent=pd.Timedelta(hours=1))
    return local.dt.tz_convert("UTC")


def in_zone(utc: pd.Series, zone: ZoneInfo) -> pd.Series:
    """Naive times in UTC as the naive times that clocks in `zone` show then."""
    return utc.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)


def time_zone(name: str | None, key: str) -> ZoneInfo | None:
    """The zone of this name, which the user gave as the setting `key`."""
    if name is None:
        return None
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UserError(
            f"{quoted(name)} is not a time zone. Set {key} to a name such as America/New_York."
        ) from error


def date_columns(table: Table, key: str) -> list[int]:
    """The position of the dates, and then that of the times of day if they stand apart.

    A column is known by its name, or else by its cells. `key` is the setting that names it, for
    the message if there is none.
    """
    head = table.cells.iloc[:50]
    positions = _dates_by_name(head, table.header) or _dates_by_cells(head)
    if not positions:
        raise table.error(
            f"no column of dates was found among {listing(table.header)}. Name it with {key}, or "
            f"set {table.key('encoding')} if the names are garbled."
        )
    return positions


def _dates_by_name(head: pd.DataFrame, header: tuple[str, ...]) -> list[int]:
    # A ticker such as DT, or a user's own "month", is named like a date but holds small numbers.
    days = columns_for("date", header)
    days = [p for p in days if not _mostly(head[p], r"-?[0-9]{1,3}([.,][0-9]+)?")][:1]
    times = columns_for("time", header)
    times = [p for p in times if not _mostly(head[p], r"-?[0-9]{1,3}[.,][0-9]+")][:1]
    if not days:
        return [p for p in times if not _mostly(head[p], "[0-9]{1,3}")]
    if not times:
        return days
    is_clock = _mostly(head[times[0]], r"[0-9]{1,2}:[0-9]{2}.*|[0-9]{1,6}")
    if is_clock and not _has_times(head[days[0]]):
        return days + times
    if _mostly(head[times[0]], ".*[-/.].*:.*"):  # The "time" has the date too.
        return times
    return days


def _dates_by_cells(head: pd.DataFrame) -> list[int]:
    for position in head:
        pattern = DATE_LIKE if position else _FIRST_DATE_LIKE
        if not _mostly(head[position], pattern):
            continue
        beside = position + 1
        is_clock = beside in head and _mostly(head[beside], r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?")
        if is_clock and not _has_times(head[position]):
            return [position, beside]
        return [position]
    return []


def _share_matching(cells: pd.Series, pattern: str) -> float:
    """The share of the cells with a digit that fit `pattern`, or 0 if none has a digit."""
    text = as_text(cells).str.strip()
    text = text[text.str.contains("[0-9]")]
    if text.empty:
        return 0.0
    return float(text.str.fullmatch(pattern).mean())


def _mostly(cells: pd.Series, pattern: str) -> bool:
    return _share_matching(cells, pattern) > 0.5


def _has_times(cells: pd.Series) -> bool:
    return _share_matching(cells, ".*:.*") > 0


def read_stamps(table: Table, positions: Sequence[int], span: Span | None = None) -> Stamps:
    """Dates from one column, from a date and a time, or from a year, a month and a day.

    A row that is a heading, a total or a note gets NaT. So does one whose neighbours lie outside
    `span`. Any other unreadable date is an error. The stamps have the index of `table.cells`.
    """
    first = table.cells[positions[0]]
    if isinstance(first.dtype, pd.PeriodDtype):
        first = first.dt.to_timestamp()
    if len(positions) == 1 and first.dtype.kind == "M" and not table.reading.date_format:
        stamps = _stored(first)
        text = None
    else:
        text = _joined(table, positions)
        stamps = _written(text[text.str.contains(r"[0-9０-９]")], table)
    wall = stamps.wall.where(stamps.wall.between("1700", "2200")).dt.as_unit("ns")
    wall = wall.reindex(first.index)
    if text is not None and wall.hasnans:
        unread = wall.isna() & ~_between_rows_outside(wall, span or Span())
        _refuse_unread(text[unread], table)
    return Stamps(wall, stamps.offset.dt.as_unit("ns").reindex(first.index), stamps.how)


def _between_rows_outside(wall: pd.Series, span: Span) -> pd.Series:
    """The rows whose nearest dated neighbours both precede the span, or both follow it."""
    above = wall.ffill().fillna(wall.bfill())
    below = wall.bfill().fillna(wall.ffill())
    return (span.before(above) & span.before(below)) | (span.after(above) & span.after(below))


def _joined(table: Table, positions: Sequence[int]) -> pd.Series:
    """One text a row, from a date, from a date and a time, or from a year, a month and a day."""
    first, *rest = (table.text(position) for position in positions)
    if not rest:
        return first
    if len(rest) > 1 or first.str.fullmatch("[0-9]{0,4}").mean() > 0.5:
        return first.str.cat(rest, sep="-")
    clock = rest[0]
    packed = clock.str.fullmatch("[0-9]{1,6}")  # Such as 930 or 093000.
    if packed.any():
        width = 6 if clock[packed].str.len().max() > 4 else 4
        digits = clock.str.zfill(width).str.ljust(6, "0")
        clock = clock.mask(packed, digits.str[:2] + ":" + digits.str[2:4] + ":" + digits.str[4:])
    day = first.str.removesuffix(" 00:00:00")  # A spreadsheet's day is a midnight.
    return (day + " " + clock).str.strip().where(first != "", "")


def _refuse_unread(text: pd.Series, table: Table) -> None:
    """Refuse a cell that was not read as a date, unless its row is a note."""
    suspect = text[text.str.contains("[0-9]")]
    others = sum(as_text(cells) != "" for _, cells in table.cells.loc[suspect.index].items())
    prose = suspect.str.count(r"[^0-9 ]{4,}") > 1
    note = prose | ((others < 2) & ~suspect.str.contains("^[0-9]"))
    if note.all():
        return
    row = note.idxmin()
    stated = table.reading.date_format
    expected = f"of the form {stated!r}" if stated else "that fits the other rows"
    raise table.error(
        f"{quoted(text[row])} in row {row} is not a date {expected}. Correct "
        f"it, or set {table.key('date_format')} to the dates' form, such as '%d/%m/%Y'."
    )


def _naive(wall: pd.Series, how: str = "") -> Stamps:
    # pandas 2 turns its own NaT into 292 years in any unit but nanoseconds.
    return Stamps(wall, pd.Series(np.full(len(wall), "NaT", "m8[us]"), wall.index), how)


def _stored(cells: pd.Series) -> Stamps:
    """The stamps of a column that is stored as dates."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = pd.Series(pd.DatetimeIndex(cells.tolist()), index=cells.index)
    if cells.dt.tz is None:
        return _naive(cells)
    wall = cells.dt.tz_localize(None)
    return Stamps(wall, wall - cells.dt.tz_convert(None))


def _written(text: pd.Series, table: Table) -> Stamps:
    """The stamps of a column of text."""
    stated = table.reading.date_format
    # pandas' "mixed" would choose between day first and month first row by row.
    if stated and "%" not in str(stated):
        raise table.error(
            f"{table.key('date_format')} is {quoted(stated)}. Write it like '%d/%m/%Y'."
        )
    if not stated and text.str.fullmatch(_ISO).all():
        return _naive(pd.to_datetime(text, format="ISO8601", errors="coerce"))
    text = text.str.replace(r"^([0-9]{6,8})\.0+$", r"\1", regex=True)  # Saved as a float.
    if stated:
        return _in_stated_form(text, stated, table)
    counted = _counted(text)
    if counted:
        return counted
    parts = _split_stamps(text)
    days, how = read_days(parts["day"] + parts["year"], table)
    return _with_times(days, parts, how)


def _in_stated_form(text: pd.Series, form: str, table: Table) -> Stamps:
    """Stamps by the user's `date_format`, which may leave out their times and offsets."""
    if "%z" in form.lower():
        offset = _durations(_split_stamps(text)["zone"], _offset_seconds).fillna(pd.Timedelta(0))
        return Stamps(_formatted(text, form, table) + offset, offset)
    if re.search("%[HIXTRc]", form):
        return _naive(_formatted(text, form, table))
    parts = _split_stamps(text)
    return _with_times(_formatted(parts["day"], form, table), parts)


def _split_stamps(text: pd.Series) -> dict[str, pd.Series]:
    """Each stamp's `day`, `clock` and `zone`, and its `year` where that comes last."""
    parts = pc.extract_regex(pa.array(text.str.replace("\n", " ")), _PARTS)
    return {
        name: pc.struct_field(parts, name).to_pandas().set_axis(text.index)
        for name in ("day", "clock", "zone", "year")
    }


def _with_times(days: np.ndarray | pd.Series, parts: dict[str, pd.Series], how: str = "") -> Stamps:
    """`days` at the times and offsets in `parts`. A stamp in an unknown zone becomes NaT."""
    offset = _durations(parts["zone"], _offset_seconds)
    wall = _durations(parts["clock"], _clock_seconds) + days
    unknown_zone = (parts["zone"] != "") & offset.isna()
    return Stamps(wall.mask(unknown_zone), offset, how)


def _formatted(text: pd.Series, form: str, table: Table) -> pd.Series:
    try:
        parsed = pd.to_datetime(text, format=form, errors="coerce", utc=True).dt.tz_localize(None)
    except (ValueError, re.error) as error:
        raise table.error(
            f"{table.key('date_format')} is not a date format ({error}). Write it like '%d/%m/%Y'."
        ) from error
    if "%y" in form:  # strptime puts 68 in 2068.
        future = parsed.dt.year > pd.Timestamp.now().year + 1
        parsed = parsed.mask(future, parsed - pd.DateOffset(years=100))
    return parsed


def _counted(text: pd.Series) -> Stamps | None:
    """Dates held as one long number: Excel's days, yyyymmddHHMMSS or time since 1970."""
    numeric = text.str.fullmatch(r"-?[0-9]+(\.[0-9]+)?([eE]\+?[0-9]+)?")
    if numeric.mean() <= 0.5:
        return None
    counts = text.where(numeric).astype(float)
    size = counts.abs().median()
    if 1e4 <= size < 1e5:
        seconds = (counts.where(counts.between(1, 1e5)) * 86400).round()
        wall = pd.Timestamp("1899-12-30") + pd.to_timedelta(seconds, unit="s")
        return _naive(wall, "Excel's day numbers")
    if size < 1e8:
        return None
    for length, form in ((12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if (text[numeric].str.len() == length).all() and text[numeric].str.match("19|20").all():
            return _naive(pd.to_datetime(text, format=form, errors="coerce"))
    # Each row has its own unit, since Binance went from milliseconds to microseconds.
    power = (np.log10(counts.abs().clip(lower=1) / 5e6) // 3).clip(lower=0 if size < 5e9 else 1)
    micros = (counts * 1000.0 ** (2 - power.clip(upper=3))).round()
    wall = pd.to_datetime(micros.where(micros.abs() < 7e15), unit="us")
    offset = pd.Series(pd.Timedelta(0), index=text.index)
    return Stamps(wall, offset, "time since 1970 in UTC")


def _durations(cells: pd.Series, seconds: Callable[[str], float]) -> pd.Series:
    """Durations from text, of which each distinct cell is read once."""
    codes, unique = pd.factorize(cells)
    micros = np.round(np.array([seconds(cell) for cell in unique], dtype=float) * 1e6)
    return pd.Series(pd.to_timedelta(micros, unit="us").as_unit("us")[codes], index=cells.index)


def _clock_seconds(text: str) -> float:
    """The seconds since midnight of a time such as `4:00 pm`. NaN if there is no such time."""
    numbers = re.findall(r"\d+(?:\.\d+)?", text.replace(",", "."))
    hour, minute, second = (float(number) for number in [*numbers, "0", "0", "0"][:3])
    if half := re.search("[ap]", text.lower()):
        hour = hour % 12 + 12 * (half[0] == "p")
    if hour > 24 or max(minute, second) >= 61:
        return np.nan
    return 3600 * hour + 60 * minute + second


def _offset_seconds(text: str) -> float:
    """The seconds east of UTC of a zone such as `+08:00` or `EST`. NaN if it is not known."""
    if match := re.fullmatch(r"(?:UTC|GMT)?\s*([-+])([01]?\d):?([0-5]\d)?", text.upper()):
        sign = -1 if match[1] == "-" else 1
        return sign * (3600 * int(match[2]) + 60 * int(match[3] or 0))
    return 3600 * _ZONES.get(text.strip().upper(), np.nan)
