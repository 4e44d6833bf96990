"""Reads dates that may name a whole month, quarter or year, and a date above a table's header."""

import re
import unicodedata

import pandas as pd

from nextbell.data.readers.dates import Stamps, read_stamps
from nextbell.data.readers.days import month_number
from nextbell.data.readers.names import plain
from nextbell.data.readers.table import Table, distinct_texts

_YEAR = r"(?:fy|cy)? ?(?P<year>(?:1[89]|2[01])\d\d)(?:\.0|年度?)?"
_SHORT_YEAR = r"(?:fy|cy)? ?'?(?P<year>(?:19|20)?\d\d)"
# Each form has the months in its period, and the period's `number` within its year.
_FORMS = [
    (12, _YEAR + r"|fy ?(?P<short>\d\d)"),
    (6, _YEAR + r"\W?[hs](?P<number>[12])"),
    (6, r"(?:h(?=\d)|(?=\dh))(?P<number>[12])h?\W?" + _SHORT_YEAR),
    (3, _SHORT_YEAR + r"\W?q(?P<number>[1-4])"),
    (3, _YEAR + r"\W?第?(?P<number>[1-4])(?:q|季度?)"),
    (3, r"(?:q(?=\d)|(?=\dq))(?P<number>[1-4])q?\W?" + _SHORT_YEAR),
    (1, _YEAR + r"(?:\W?m|\W|(?<=年)|(?=\d\d))(?P<number>1[0-2]|0?[1-9])(?:\.0|月份?)?"),
    (1, r"(?P<number>1[0-2]|0?[1-9])[-/. ]" + _YEAR),
    (1, r"(?P<number>[^\W\d]{3,9})\W{0,2}" + _SHORT_YEAR),
    (1, _YEAR + r"\W?(?P<number>[^\W\d]{3,9})"),
]
_PERIODS = [(months, re.compile(form)) for months, form in _FORMS]
_WEEK = re.compile(r"(\d{4})-?w(\d\d)")
_MONTHS_BY_NAME = {"month": 1, "月份": 1, "quarter": 3, "季度": 3, "year": 12, "年份": 12}
DAY_IN_TEXT = (
    r"(?<!\d)(?:\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|(?:19|20)\d{6}"
    r"|\d\d?[-/. ]+[^\W\d]{3,9}[-/. ]+\d{4}|[^\W\d]{3,9}[-/. ]+\d\d?[,/ -]+\d{4})(?!\d)"
)
_AS_OF = re.compile(r"(?i)\bas (of|at|on)\b|^(holdings? |report )?date\b|\bstand\b|截[至止]|^日期")


def last_day(text: str) -> pd.Timestamp | None:
    """The last day of the period that `text` names, such as 2019Q1. None if it names none."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    if week := _WEEK.fullmatch(text):
        end_of_first_week = pd.Timestamp.fromisocalendar(int(week[1]), 1, 7)
        return end_of_first_week + pd.Timedelta(weeks=int(week[2]) - 1)
    for months, form in _PERIODS:
        match = form.fullmatch(text)
        if not match:
            continue
        parts = match.groupdict()
        year = int(parts["year"] or parts["short"])
        if year < 100:
            year += 2000 if 2000 + year <= pd.Timestamp.now().year + 10 else 1900
        written = parts.get("number") or "1"
        number = int(written) if written.isdecimal() else month_number(written)
        if number:
            return pd.Timestamp(year, months * number, 1) + pd.offsets.MonthEnd(0)
    return None


def last_days(cells: pd.Series) -> pd.Series:
    """For each cell that names a period, that period's last day. The others get NaT."""
    codes, texts = distinct_texts(cells)
    if texts.str.fullmatch(r"\d{4}\.0[1-9]").any():  # Stored as a number, 2020.10 is 2020.1.
        texts = texts.str.replace(r"^(\d{4}\.1)$", r"\g<1>0", regex=True)
    days = pd.Series([last_day(t) if len(t) < 16 else None for t in texts], dtype="datetime64[ns]")
    packed = texts.str.fullmatch(r"\d{6}")
    if days[packed].isna().any():  # Not years and months, so days with a year of two digits.
        days[packed] = pd.NaT
    return pd.Series(days.to_numpy()[codes], cells.index)


def read_latest(table: Table, position: int) -> tuple[Stamps, pd.Series]:
    """A column's stamps, with a period's last day in its place; and which of them are periods."""
    cells = table.cells[position]
    form = table.reading.date_format or ""
    ends = pd.Series(pd.NaT, cells.index, "datetime64[ns]")
    if isinstance(cells.dtype, pd.PeriodDtype):
        ends = cells.dt.end_time.dt.normalize().dt.as_unit("ns")
    elif cells.dtype.kind != "M" and not re.search("%y%m%d|%d%m%y|%m%d%y", form):
        ends = last_days(cells)
    rest = table.rows(ends.isna())
    if rest.cells.empty:
        return Stamps(ends, ends - pd.NaT), ends.notna()
    stamps = read_stamps(rest, [position])
    wall = stamps.wall.reindex(cells.index)
    offset = stamps.offset.reindex(cells.index)
    months = _months_meant(table.header[position], form, stamps.wall)
    if months:
        ends = ends.fillna(wall + pd.offsets.MonthEnd(months))
    return Stamps(ends.fillna(wall), offset), ends.notna()


def _months_meant(name: str, form: str, days: pd.Series) -> int:
    """The months in the period that each day begins, or 0 if the days stand for themselves.

    A spreadsheet turns 2019-03 into 1 March, and then only the column's name tells.
    """
    if form and not re.search("%[dejFDxc]", form):
        return 1 if re.search("%[mbB]", form) else 12
    if plain(name) not in (*_MONTHS_BY_NAME, "period") or (days.dropna().dt.day != 1).any():
        return 0
    months = set(days.dropna().dt.month)
    if months == {1}:
        longest = 12
    elif months <= {1, 4, 7, 10}:
        longest = 3
    else:
        longest = 1
    return min(longest, _MONTHS_BY_NAME.get(plain(name), 12))


def with_title_date(table: Table) -> Table | None:
    """With a last column `date`, which holds the day that the lines above the header give.

    That is the one after words such as "as of", or else the only one. Without it, this is None.
    """
    days = _days_in_titles([line[:500] for line in table.preamble])
    if len(set(days)) != 1:
        return None
    # Such a list often ends with notes, which are now rows like any other.
    return table.rows(table.count_filled() > 1).with_dates(days[0])


def _days_in_titles(lines: list[str]) -> list[str]:
    """The days that follow words such as "as of", or else those of the only line with any."""
    stated = [line[words.start() :] for line in lines if (words := _AS_OF.search(line))]
    days = [day[0] for line in stated if (day := re.search(DAY_IN_TEXT, line))]
    if days:
        return days
    dated = [line for line in lines if re.search(DAY_IN_TEXT, line)]
    if len(dated) != 1 or re.search("(?i)incep|launch", dated[0]):
        return []
    return re.findall(DAY_IN_TEXT, dated[0])
