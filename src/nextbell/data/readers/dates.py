"""Reads a table's dates, with their times of day and UTC offsets where it has them."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.names import columns_for, plain
from nextbell.data.readers.table import Table, as_text

_MONTH_NAMES = """january janvier januar enero janeiro gennaio januari
february février februar febrero fevereiro febbraio februari
march mars märz marzo março maart mrz mrt
april avril abril aprile
may mai mayo maio maggio mei
june juin juni junio junho giugno
july juillet juli julio julho luglio
august août agosto augustus
september septembre septiembre setembro settembre
october octobre oktober octubre outubro ottobre
november novembre noviembre novembro
december décembre dezember diciembre dezembro dicembre"""
_MONTHS = {
    plain(name)[:length]: number
    for number, names in enumerate(_MONTH_NAMES.split("\n"), 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if plain(name)[:length] != "jui"
}
_FILLER = re.compile(
    r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|de|of|at|m|[年月日份년월일]+"
)
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def read_days(cells: pd.Series, table: Table) -> tuple[np.ndarray, str]:
    """Each cell's day (NaT if it is none), and the order taken if one had to be."""
    codes, unique = pd.factorize(cells)
    if unique.str.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}").all():
        iso = pd.to_datetime(unique, format="%Y-%m-%d", errors="coerce")
        return iso.to_numpy(dtype="M8[us]")[codes], ""
    texts = list(unique)
    if all(re.fullmatch(r"\d{4}\.\d\d?", t) for t in texts) and any(".0" in t for t in texts):
        texts = [text.ljust(7, "0") for text in texts]  # Stored as a number, 2020.10 is 2020.1.
    packed = [text for text in texts if re.fullmatch(r"\d{6}", text)]
    if sum(bool(re.fullmatch(r"(1[789]|20)\d\d(0[1-9]|1[0-2])", t)) for t in packed) < 0.9 * len(
        packed
    ):
        # Not a year and a month, so a day with a year of two digits.
        texts = [re.sub(r"^(\d\d)(\d\d)(\d\d)$", r"\1/\2/\3", text) for text in texts]
    fields = [_fields(text) for text in texts]
    if _in_taiwans_years([parts for _, parts in fields if parts], table):
        days = np.array([_day("ymd", _from_1911(parts)) for _, parts in fields], dtype="M8[D]")
        return days.astype("M8[us]")[codes], "years of Taiwan's calendar"
    days = np.array([_day(order, parts) for order, parts in fields], dtype="M8[D]")
    undecided = np.array([bool(parts) and not order for order, parts in fields], dtype=bool)
    if not undecided.any():
        return days.astype("M8[us]")[codes], ""
    parts = [parts for (_, parts), pending in zip(fields, undecided, strict=True) if pending]
    readings = {order: np.array([_day(order, p) for p in parts], "M8[D]") for order in _ORDERS}
    fitting = _fitting(readings)
    if len({readings[order].tobytes() for order in fitting}) > 1:
        example = unique[int(undecided.argmax())]
        raise table.error(
            f"dates such as {quoted(example)} can be read "
            f"{' or '.join(_ORDERS[order] for order in fitting)}, and no row tells which. Set "
            f"{table.key('date_format')} to {' or '.join(_format(o, example) for o in fitting)}."
        )
    days[undecided] = readings[fitting[0]]
    if _half_converted(days, undecided):
        raise table.error(
            f"dates such as {quoted(unique[int(undecided.argmin())])} seem to have day and month "
            "swapped, as when a spreadsheet converts only the dates that fit its own order. "
            "Export the file again without opening it in one."
        )
    return days.astype("M8[us]")[codes], _ORDERS[fitting[0]]


def month_number(name: str) -> int | None:
    """The number from 1 of the month that has this name or abbreviation."""
    return _MONTHS.get(plain(name))


def _in_taiwans_years(dates: list[list[str]], table: Table) -> bool:
    """Whether the dates count years from 1912, so that 98/03/02 is in 2009."""
    if not dates or not all(re.fullmatch(r"0?[4-9]\d|1[0-4]\d", parts[0]) for parts in dates):
        return False
    # The two readings can share their weekdays, and then only Taiwan's word for prices tells.
    if any(len(parts[0]) == 3 for parts in dates) or any("盤" in name for name in table.header):
        return True
    western = np.array([_day("ymd", parts) for parts in dates], dtype="M8[D]")
    shifted = np.array([_day("ymd", _from_1911(parts)) for parts in dates], dtype="M8[D]")
    as_western, as_taiwans = (pd.DatetimeIndex(days).day_of_week for days in (western, shifted))
    weekends = np.mean(as_western >= 5) - np.mean(as_taiwans >= 5)
    return bool(len(dates) >= 10 and 0.1 < weekends < 0.45 and (as_taiwans < 6).all())


def _from_1911(parts: list[str]) -> list[str]:
    return [str(int(parts[0]) + 1911), *parts[1:]] if parts else ["", "", ""]


def _fields(text: str) -> tuple[str, list[str]]:
    """A day's three numbers, and their order where the spelling fixes it."""
    text = unicodedata.normalize("NFKC", text).lower()
    if quarter := re.fullmatch(r"(\d{4})\W?q([1-4])|q([1-4])\W?(\d{4})", text):
        month = 3 * int(quarter[2] or quarter[3]) - 2
        return "ymd", [quarter[1] or quarter[4], str(month), "1"]
    tokens = [t for t in re.findall(r"\d+|[^\W\d_]+", text) if not _FILLER.fullmatch(t)]
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal()]
    lengths = [len(number) for number in numbers]
    if words:
        if len(words) > 1 or plain(words[0]) not in _MONTHS:
            return "", []
        name = str(_MONTHS[plain(words[0])])
        if lengths == [4]:
            return "ymd", [numbers[0], name, "1"]
        if len(numbers) == 2:
            return "ymd" if lengths[0] == 4 else "dmy", [numbers[0], name, numbers[1]]
    elif lengths in ([4], [6], [8]):
        return "ymd", [numbers[0][:4], numbers[0][4:6] or "1", numbers[0][6:] or "1"]
    elif len(numbers) == 2 and 4 in lengths:
        return "ymd", [*sorted(numbers, key=len, reverse=True), "1"]
    elif len(numbers) == 3:
        return "ymd" if lengths[0] == 4 else "", numbers
    return "", []


def _day(order: str, parts: list[str]) -> str:
    """The ISO form of a day, which NumPy reads much faster than a `date`."""
    if not order:
        return "NaT"
    year, month, day = (parts[order.index(field)] for field in "ymd")
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return "NaT"
    number = int(year)
    if 2400 < number < 2700:
        number -= 543  # Thailand's years.
    if len(year) == 2:
        number += 2000 if 2000 + number <= date.today().year + 1 else 1900
    try:
        return date(number, int(month), int(day)).isoformat()
    except ValueError:
        return "NaT"


def _fitting(readings: dict[str, np.ndarray]) -> list[str]:
    """The orders that read the most cells."""
    valid = {order: int((~np.isnat(days)).sum()) for order, days in readings.items()}
    fitting = [order for order, count in valid.items() if count == max(valid.values())]
    if "ymd" in fitting:
        # 15/01/20 is a day in 2020 or in 2015, but only one reading keeps a long file in order.
        ordered = [order for order in fitting if _ordered(readings[order])]
        if ordered == ["ymd"]:
            return ordered
        if ordered and "ymd" not in ordered:
            fitting.remove("ymd")
        # In a short file both may be in order, but only one keeps off the weekend.
        elif len(readings["ymd"]) >= 10:
            open_days = [order for order in ordered if np.is_busday(readings[order]).all()]
            if open_days == ["ymd"]:
                return open_days
            if open_days and "ymd" not in open_days:
                fitting.remove("ymd")
    return fitting


def _half_converted(days: np.ndarray, left_as_text: np.ndarray) -> bool:
    """Whether just the days up to the 12th are written year first, and break the rows' order."""
    dated = ~np.isnat(days)
    early = pd.DatetimeIndex(days[dated]).day <= 12
    return bool(early.any() and (early != left_as_text[dated]).all() and not _ordered(days[dated]))


def _ordered(days: np.ndarray) -> bool:
    steps = np.diff(days.view("int64"))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _format(order: str, example: str) -> str:
    year = "%Y" if re.search(r"\d{4}", example) else "%y"
    mark = next((letter for letter in example if letter in "/.- "), "")
    return repr(mark.join({"d": "%d", "m": "%m", "y": year}[field] for field in order))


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
        return wall < self.start if self.start else pd.Series(False, wall.index)

    def after(self, wall: pd.Series) -> pd.Series:
        """Which local times follow the span."""
        return wall.dt.normalize() > self.end if self.end else pd.Series(False, wall.index)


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


def time_zone(name: str | None, key: str) -> ZoneInfo | None:
    """The zone of this name, which the user gave as the setting `key`."""
    try:
        return None if name is None else ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UserError(
            f"{quoted(name)} is not a time zone. Set {key} to a name such as America/New_York."
        ) from error


def date_columns(table: Table, key: str) -> list[int]:
    """The date column, by its name or else by its cells, then the time column if it is apart."""
    head = table.cells.iloc[:50]

    def share(position: int, pattern: str) -> float:
        cells = as_text(head[position]).str.strip()
        cells = cells[cells.str.contains("[0-9]")]
        return float(cells.str.fullmatch(pattern).mean()) if len(cells) else 0.0

    # A ticker such as DT, or a user's own "month", is named like a date but holds small numbers.
    days, times = (columns_for(role, table.header) for role in ("date", "time"))
    days = [p for p in days if share(p, r"-?[0-9]{1,3}([.,][0-9]+)?") <= 0.5][:1]
    times = [p for p in times if share(p, r"-?[0-9]{1,3}[.,][0-9]+") <= 0.5][:1]
    if days and times:
        clock = share(times[0], r"[0-9]{1,2}:[0-9]{2}.*|[0-9]{1,6}") > 0.5
        if clock and share(days[0], ".*:.*") == 0:
            return days + times
        return times if share(times[0], ".*[-/.].*:.*") > 0.5 else days
    if named := days or [p for p in times if share(p, "[0-9]{1,3}") <= 0.5]:
        return named
    first = next((p for p in head if share(p, DATE_LIKE if p else _FIRST_DATE_LIKE) > 0.5), None)
    if first is None:
        raise table.error(
            f"no column of dates was found among {listing(table.header)}. Name it with {key}, or "
            f"set {table.key('encoding')} if the names are garbled."
        )
    timed = first + 1 in head and share(first + 1, r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?") > 0.5
    return [first, first + 1] if timed and share(first, ".*:.*") == 0 else [first]


def read_stamps(table: Table, positions: Sequence[int], span: Span | None = None) -> Stamps:
    """Dates from one column, from a date and a time, or from a year, a month and a day.

    A row that is a heading, a total or a note gets NaT. So does one whose neighbours lie outside
    `span`. Any other unreadable date is an error.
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
        span = span or Span()
        above, below = wall.ffill().fillna(wall.bfill()), wall.bfill().fillna(wall.ffill())
        outside = (span.before(above) & span.before(below)) | (
            span.after(above) & span.after(below)
        )
        _refuse_unread(text[wall.isna() & ~outside], table)
    return Stamps(wall, stamps.offset.dt.as_unit("ns").reindex(first.index), stamps.how)


def _joined(table: Table, positions: Sequence[int]) -> pd.Series:
    first, *rest = (table.text(position) for position in positions)
    if len(rest) != 1 or first.str.fullmatch("[0-9]{0,4}").mean() > 0.5:
        return first.str.cat(rest, sep="-") if rest else first
    clock = rest[0]
    if (packed := clock.str.fullmatch("[0-9]{1,6}")).any():
        digits = clock.str.zfill(6 if clock[packed].str.len().max() > 4 else 4).str.ljust(6, "0")
        clock = clock.mask(packed, digits.str[:2] + ":" + digits.str[2:4] + ":" + digits.str[4:])
    day = first.str.removesuffix(" 00:00:00")  # A spreadsheet's day is a midnight.
    return (day + " " + clock).str.strip().where(first != "", "")


def _refuse_unread(text: pd.Series, table: Table) -> None:
    suspect = text[text.str.contains("[0-9]")]
    others = sum(as_text(cells) != "" for _, cells in table.cells.loc[suspect.index].items())
    prose = suspect.str.count(r"[^0-9 ]{4,}") > 1
    note = prose | ((others < 2) & ~suspect.str.contains("^[0-9]"))
    if not note.all():
        row, stated = note.idxmin(), table.reading.date_format
        raise table.error(
            f"{quoted(text[row])} in row {row} is not a date"
            f"{f' of the form {stated!r}' if stated else ' that fits the other rows'}. Correct "
            f"it, or set {table.key('date_format')} to the dates' form, such as '%d/%m/%Y'."
        )


def _naive(wall: pd.Series, how: str = "") -> Stamps:
    # pandas 2 turns its own NaT into 292 years in any unit but nanoseconds.
    return Stamps(wall, pd.Series(np.full(len(wall), "NaT", "m8[us]"), wall.index), how)


def _stored(cells: pd.Series) -> Stamps:
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = pd.Series(pd.DatetimeIndex(cells.tolist()), index=cells.index)
    if cells.dt.tz is None:
        return _naive(cells)
    wall = cells.dt.tz_localize(None)
    return Stamps(wall, wall - cells.dt.tz_convert(None))


def _written(text: pd.Series, table: Table) -> Stamps:
    stated = table.reading.date_format
    # pandas' "mixed" would choose between day first and month first row by row.
    if stated and "%" not in str(stated):
        raise table.error(
            f"{table.key('date_format')} is {quoted(stated)}. Write it like '%d/%m/%Y'."
        )
    if not stated and text.str.fullmatch(_ISO).all():
        return _naive(pd.to_datetime(text, format="ISO8601", errors="coerce"))
    text = text.str.replace(r"^([0-9]{6,8})\.0+$", r"\1", regex=True)  # Saved as a float.
    if not stated and (counted := _counted(text)):
        return counted
    if stated and re.search("%[HIXTRc]", stated):
        wall = _formatted(text, stated, table)
        if "%z" not in stated.lower():
            return _naive(wall)
    parts = pc.extract_regex(pa.array(text.str.replace("\n", " ")), _PARTS)
    day, clock, zone, year = (
        pc.struct_field(parts, name).to_pandas().set_axis(text.index)
        for name in ("day", "clock", "zone", "year")
    )
    offset = _each(zone, _offset)
    if stated and "%z" in stated.lower():
        offset = offset.fillna(pd.Timedelta(0))
        return Stamps(_formatted(text, stated, table) + offset, offset)
    days, how = (_formatted(day, stated, table), "") if stated else read_days(day + year, table)
    wall = (_each(clock, _clock) + days).mask((zone != "") & offset.isna())
    return Stamps(wall, offset, how)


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


def _each(cells: pd.Series, seconds: Callable[[str], float]) -> pd.Series:
    """Durations from text, of which each distinct cell is read once."""
    codes, unique = pd.factorize(cells)
    micros = np.round(np.array([seconds(cell) for cell in unique], dtype=float) * 1e6)
    return pd.Series(pd.to_timedelta(micros, unit="us").as_unit("us")[codes], index=cells.index)


def _clock(text: str) -> float:
    numbers = re.findall(r"\d+(?:\.\d+)?", text.replace(",", "."))
    hour, minute, second = (float(number) for number in [*numbers, "0", "0", "0"][:3])
    if half := re.search("[ap]", text.lower()):
        hour = hour % 12 + 12 * (half[0] == "p")
    return 3600 * hour + 60 * minute + second if hour <= 24 and max(minute, second) < 61 else np.nan


def _offset(text: str) -> float:
    if match := re.fullmatch(r"(?:UTC|GMT)?\s*([-+])([01]?\d):?([0-5]\d)?", text.upper()):
        return int(match[1] + "1") * (3600 * int(match[2]) + 60 * int(match[3] or 0))
    return 3600 * _ZONES.get(text.strip().upper(), np.nan)
