"""Works out when each row of attributes became known, from all the dates in it.

Each column of dates has a role:

- `date` and `start`: the values hold from that day.
- `announced` and `revised`: they were published then, perhaps after the close.
- `period`: the end of the period that they describe.
- `end`: the last day on which they hold.
- `unrelated`: another event's date, such as a dividend's.
- `unknown`: the name does not tell. A later date there is waited for, with a warning.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from nextbell.core.errors import listing
from nextbell.data.readers.dates import DATE_LIKE, DAY, Stamps
from nextbell.data.readers.intervals import ends_in
from nextbell.data.readers.names import (
    EVENTS,
    WEIGHT,
    columns_for,
    columns_matching,
    plain,
    role_name,
    translations,
)
from nextbell.data.readers.periods import last_day, last_days, read_latest, with_title_date
from nextbell.data.readers.table import Table, as_text

ROLES = ("date", "start", "announced", "period", "end")
# What the name of a column of dates says of it, if `EVENTS` does not have it. The first fit counts.
_MEANINGS = {
    "unrelated": r"next|expect|planned|^predate|expir|matur|pay|^ex(div|date|right)|record(date|dt)"
    r"|(?<!pub)list|ipo|found|incep|setup|birth|realtimeend|accrual|预约|成立|上市|退市|到期|除[权息]"
    r"|登记|派息",
    "revised": r"restat|revis|amend|vintage|realtimestart|修订|更正",
    "announced": r"fill?(ed|ing)|accept|publi|announc|anndat|anndt|reported|avail|releas|known"
    r"|disclos|notice|公告|披露|发布",
    "period": r"period|fiscal|report|quarter|month|报告|截止|统计|月份",
}
_DATE_WORDS = re.compile(r"dat|dt|day|time|at$|on$|period|quarter|month|^y+m+$|日|期|年月")
_CLOCK = r"\d\d?:\d\d"
_SESSIONS = re.compile(r"time|timing|when|hour|session|时[间段]")
_BEFORE_CLOSE = r"(?i)(time\W)?(bmo|bto|dmh|am|(before|pre|during).*|盘[前中])"
_AFTER_CLOSE = r"(?i)(time\W)?(amc|ah|pm|(after|post).*|盘后)"
_FISCAL = re.compile(r"fiscal.*|f[pqy]|(report(ing)?)?period(type)?|quarter|qtr|报告期|季度")
_YEARS = re.compile(r"(fiscal|calendar|f)?year|fy|年[份度]?")
_WHOLE = re.compile(r"quarter|qtr|year(month|quarter)|y+m+|季度|年月")
_PARTS = {"Q": re.compile(r"(fiscal|f)?(quarter|qtr)|period|季度"), "M": re.compile(r"month|月份?")}

Roles = dict[str, list[int]]  # The positions of the columns of dates, by role.
Written = dict[int, tuple[Stamps, pd.Series]]  # `read_latest` of each column, by its position.


@dataclass(frozen=True)
class Dated:
    """A table's rows that have a date, with what their dates mean.

    Attributes:
        table: Those rows.
        columns: The positions of the columns that hold dates.
        known: When each row's values became known. A bare date means by that day's close.
        period: The last day of the period that each describes; None if the file has no periods.
        end: The last day on which each holds, or NaT.
        warnings: On rows that were left out, and on dates whose meaning was not clear.
    """

    table: Table
    columns: set[int]
    known: Stamps
    period: pd.Series | None
    end: pd.Series
    warnings: list[str]


def dated(table: Table, given: Mapping[str, int]) -> Dated:
    """A row is known at the latest of its dates that could mean so, and after its period's end.

    Args:
        table: A file of attributes.
        given: The positions of the columns that the user has named, by role.
    """
    table, roles = _date_columns(table, given)
    written = {
        position: read_latest(table, position)
        for role in ("date", "start", "announced", "revised", "period", "unknown")
        for position in roles[role]
    }
    times = _known_by_column(table, roles, written)
    deciding = _deciding(roles)
    first = _latest([times[position] for position in deciding]).wall
    if first.isna().all():
        raise table.error(f"column {table.title(deciding[0])} holds no dates. Check the file.")

    no_end = first.where(first.isna())
    end = ends_in(table, roles["end"][0]) if roles["end"] else no_end
    unstated = not _says_when_known(table, roles, given)
    spans_are_periods = unstated and _are_periods(table, first, end)
    period_end = None
    if roles["end"] and (spans_are_periods or _end_is_past(roles, first, end)):
        over = end + DAY if spans_are_periods else end
        times[roles["end"][0]] = Stamps(over, end - pd.NaT)
        period_end = end
        end = no_end
    period = _period(table, roles, written, period_end)

    known, later = _after_unknown_dates(roles, written, times)
    warnings = _doubts(table, roles, later, first)
    if unstated and not later:
        stamps, _ = written[deciding[0]]
        if spans_are_periods or _are_quarter_ends(stamps.wall):
            warnings.append(_dated_by_periods(table))
    kept = first.notna()
    return Dated(
        table.rows(kept),
        columns={position for positions in roles.values() for position in positions},
        known=Stamps(known.wall[kept], known.offset[kept]),
        period=None if period is None else period[kept],
        end=end[kept],
        warnings=warnings,
    )


def _deciding(roles: Roles) -> list[int]:
    """The columns in which a row needs a date. A report cannot take its period's instead."""
    return roles["announced"] or roles["start"] or roles["date"]


def _known_by_column(table: Table, roles: Roles, written: Written) -> dict[int, Stamps]:
    """For each column of dates, the first time at which it lets each row be known."""
    late = _maybe_after_close(table)
    times = {}
    for position, (stamps, is_period) in written.items():
        if position in roles["date"] + roles["start"]:
            time = _next_day_where(stamps, is_period | (late & ~stamps.timed))
        elif position in roles["announced"] + roles["revised"]:
            time = _after_announcement(stamps, is_period)
        elif position in roles["period"]:
            # Within a month, a `report date` is more likely that of the report than of its period.
            time = _next_day_where(stamps, is_period | ~stamps.wall.dt.is_month_end)
        else:
            time = _next_day_where(stamps, is_period)
        times[position] = time
    return times


def _next_day_where(stamps: Stamps, waits: pd.Series) -> Stamps:
    return replace(stamps, wall=stamps.wall.mask(waits, stamps.wall + DAY))


def _after_announcement(stamps: Stamps, is_period: pd.Series) -> Stamps:
    """A period must be over, and an announcement without a time may have come after the close."""
    return _next_day_where(stamps, is_period | ~stamps.timed)


def _maybe_after_close(table: Table) -> pd.Series:
    """The rows that a column of words such as `bmo` and `amc` does not put before the close."""
    for position, name in enumerate(table.header):
        if _SESSIONS.search(plain(name)) and table.cells[position].dtype.kind not in "fiM":
            words = table.text(position)
            early = words.str.fullmatch(_BEFORE_CLOSE)
            if early.any() or words.str.fullmatch(_AFTER_CLOSE).any():
                return ~early
    return pd.Series(False, table.cells.index)


def _says_when_known(table: Table, roles: Roles, given: Mapping[str, int]) -> bool:
    """Whether the file or the user says that the dates are those on which values were known."""
    # An index's weights are known on their day, unlike a report's figures.
    has_weights = columns_matching(WEIGHT, table.header)
    return bool(roles["announced"] or given.keys() & {"date", "start"} or has_weights)


def _end_is_past(roles: Roles, first: pd.Series, end: pd.Series) -> bool:
    """Whether an `end date` is that of the period described, as it is in a file of reports."""
    if roles["announced"] and not roles["start"]:
        return True
    return bool(2 * (end < first.dt.normalize()).sum() > end.count())


def _period(
    table: Table, roles: Roles, written: Written, period_end: pd.Series | None
) -> pd.Series | None:
    """The last day of the period that each row describes, from the best column that gives it."""
    if roles["period"]:
        stamps, _ = written[roles["period"][0]]
        return stamps.wall
    if period_end is not None:
        return period_end
    if roles["announced"] and roles["date"]:
        stamps, _ = written[roles["date"][0]]
        return stamps.wall
    labels = _period_labels(table)
    if labels is None:
        return None
        # A fiscal year need not end in December, so this only puts the periods in order.
    return last_days(labels)


def _after_unknown_dates(
    roles: Roles, written: Written, times: dict[int, Stamps]
) -> tuple[Stamps, list[int]]:
    """When each row is known, and the columns of unknown meaning that put that off."""
    sure = _latest([time for p, time in times.items() if p not in roles["unknown"]])
    later = [p for p in roles["unknown"] if (times[p].wall.dt.normalize() > sure.wall).any()]
    known = _latest([sure, *(_after_announcement(*written[position]) for position in later)])
    return known, later


def _are_periods(table: Table, starts: pd.Series, ends: pd.Series) -> bool:
    """Whether the rows span months, quarters or years described, rather than when values hold."""
    if ends[starts.notna()].isna().any():
        return False
    months = ((ends - starts).dt.days.dropna() + 1) / 30.4
    whole = months.round().isin([1, 3, 6, 9, 12]) & ((months - months.round()).abs() < 0.25)
    fiscal = columns_matching(_FISCAL, table.header)
    return bool(fiscal or (len(whole) > 1 and whole.mean() > 0.8))


def _are_quarter_ends(dates: pd.Series) -> bool:
    """Whether there are several, and all are the ends of calendar or of fiscal quarters."""
    days = pd.DatetimeIndex(dates.dropna().unique()).sort_values()
    apart = days.is_month_end.all() and (days[1:] - days[:-1] > 80 * DAY).all()
    return len(days) > 1 and bool(days.is_quarter_end.all() or apart)


def _latest(columns: list[Stamps]) -> Stamps:
    """Each row's latest stamp among the columns."""
    latest, *others = columns
    for other in others:
        later = (other.wall > latest.wall) | latest.wall.isna()
        latest = Stamps(
            latest.wall.mask(later, other.wall), latest.offset.mask(later, other.offset)
        )
    return latest


def _doubts(table: Table, roles: Roles, later: list[int], first: pd.Series) -> list[str]:
    """Warnings on the columns with `later` dates, on undated rows, and on dates like months'."""
    key = table.key("columns")
    warnings = []
    if later:
        warnings.append(
            f"{table.name} has later dates in {', '.join(map(table.title, later))}, so its values "
            f"count only after those. If another column says when they became known, name it in "
            f"{key}, as in {{announced: NAME}} or {{date: NAME}}."
        )
    undated = table.rows(first.isna())
    full = undated.cells.index[undated.count_filled() > 2]
    if len(full):
        warnings.append(
            f"{table.name} does not say when {len(full):,} of its rows became known, such as row "
            f"{full[0]}. They are left out."
        )
    days = pd.DatetimeIndex(first.dropna().unique())
    bare = not roles["announced"] and not roles["start"]
    if bare and len(days) >= 6 and (days.day == 1).all() and _are_days(table, roles["date"][0]):
        warnings.append(
            f"All dates in {table.name} are the first of a month, and count as known on that day. "
            "If they stand for whole months, that looks ahead: call their column `month`."
        )
    return warnings


def _dated_by_periods(table: Table) -> str:
    return (
        f"{table.name} is dated by periods, and its values count as known when those end. "
        "Reports come out weeks later, so that may look ahead: add a column `announced`. If "
        f"they were known from a column's dates, name it in {table.key('columns')}, as in "
        "{start: NAME}."
    )


def _are_days(table: Table, position: int) -> bool:
    _, is_period = read_latest(table.head(200), position)
    return not is_period.any()


def _date_columns(table: Table, given: Mapping[str, int]) -> tuple[Table, Roles]:
    """The table with any column of dates that is added, and the roles of all such columns."""
    roles = _roles(table, given)
    deciding = _deciding(roles)
    if deciding:
        return _with_clock(table, roles, deciding[0])
    added_last = roles | {"date": [len(table.header)]}
    labels = _period_labels(table)
    if labels is not None:
        return table.with_dates(labels), added_last
    if not roles["period"] and (titled := with_title_date(table)):
        return titled, added_last
    raise table.error(
        f"no column among {listing(table.header)} says when its values became known. Add one named "
        f"date, start or announced, or name it in {table.key('columns')}, as in {{announced: "
        "NAME}. Today's values must not stand for the past."
    )


def _roles(table: Table, given: Mapping[str, int]) -> Roles:
    roles: Roles = {role: [] for role in (*ROLES, *_MEANINGS, "unknown")}
    named = {position: role for role, position in given.items()}
    # A column that is named takes the place of the others, but no announcement is ever ignored.
    replaced = given.keys() - {"announced"}
    if given.keys() & {"date", "announced"}:
        replaced.add("unknown")
    for position in range(len(table.header)):
        role = _role(table, position)
        chosen = named.get(position)
        if role == "announced" and chosen == "date":
            chosen = role  # An announcement stays one, whatever it is named for.
        if chosen:
            role = chosen
        elif role in replaced:
            role = "unrelated"
        if role in roles:
            roles[role].append(position)
    return roles


def _with_clock(table: Table, roles: Roles, day: int) -> tuple[Table, Roles]:
    """With a column of times of day, if there is one, joined to the column of dates at `day`."""
    if table.reading.date_format:
        return table, roles
    for position in columns_matching(".*(time|时间).*", table.header):
        clocks = table.text(position)
        is_clock = clocks.str.match(_CLOCK)
        if not is_clock.any():
            continue
        dates = table.text(day).str.removesuffix(" 00:00:00")
        timed = is_clock & (dates != "") & ~dates.str.contains(":")
        cells = table.cells.copy()
        cells[day] = dates.mask(timed, dates + " " + clocks)
        unrelated = [*roles["unrelated"], position]
        return replace(table, cells=cells), roles | {"unrelated": unrelated}
    return table, roles


def _role(table: Table, position: int) -> str:
    """What a column's dates mean, by its name. It is empty for a column that holds none."""
    names = translations(table.header[position])
    role = next((EVENTS[plain(name)] for name in names if plain(name) in EVENTS), "")
    if role == "announced":
        return role
    # Only the best of the names for a date is taken at its word: `data` and `day` may hold values.
    best = (columns_for("date", table.header) or columns_for("time", table.header))[:1]
    if not role and position in best:
        role = "date"
    name = plain(names[0])
    if not _holds_dates(table.cells[position], name, role):
        return ""
    if role:
        return role
    for meaning, words in _MEANINGS.items():
        if re.search(words, name):
            return meaning
    return "date" if role_name(names[0]) in ("date", "time") else "unknown"


def _holds_dates(cells: pd.Series, name: str, role: str) -> bool:
    """Whether most of a sample of the cells are dates. A column of ends may be empty."""
    if cells.dtype.kind == "M":
        return True
    sample = as_text(cells.iloc[:: 1 + len(cells) // 2000].dropna()).str.strip()
    sample = sample[sample.str.contains("[0-9]")].drop_duplicates().iloc[:50]
    if sample.empty:
        return role == "end"
    return 2 * sum(_is_date(cell, name, role) for cell in sample) > len(sample)


def _is_date(cell: str, name: str, role: str) -> bool:
    if role:
        return len(re.findall(r"\d", cell)) > 3 or last_day(cell) is not None
    if len(cell) > 40:
        return False
    announced = re.search(_MEANINGS["announced"], name)
    if re.fullmatch(r"[\d.]+", cell) and cell.count(".") < 2:  # Few numbers are dates.
        day = re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?(\.0)?", cell)
        counted = re.fullmatch(r"[2-5]\d{4}|1\d{9}(000)?", cell) and re.search("date$|time", name)
        return bool((day and (_DATE_WORDS.search(name) or announced)) or counted)
    with_year = re.search(r"(19|20)\d\d", cell) or _DATE_WORDS.search(name) or announced
    return bool(with_year and (re.fullmatch(DATE_LIKE, cell) or last_day(cell)))


def _period_labels(table: Table) -> pd.Series | None:
    """Each row's period as text, from a column of them, or of years and perhaps of their parts."""
    whole = [p for p in columns_matching(_WHOLE, table.header) if _role(table, p)]
    if whole:
        return table.text(whole[0])
    year_columns = columns_matching(_YEARS, table.header)
    if not year_columns:
        return None
    years = table.text(year_columns[0])
    for letter in "MQ":  # A month says more than a quarter.
        parts = columns_matching(_PARTS[letter], table.header)
        if parts:
            part = table.text(parts[0]).str.replace(r"(?i)^[qm]|^(fy|annual)$", "", regex=True)
            mark = part.str.isdecimal().map({True: letter, False: " "})
            return years + mark + part
    return years
