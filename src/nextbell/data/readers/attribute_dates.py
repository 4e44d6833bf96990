"""Works out when each row of attributes became known, from all the dates in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from nextbell.core.errors import listing
from nextbell.data.readers.dates import DATE_LIKE, DAY, Stamps
from nextbell.data.readers.intervals import ends_in
from nextbell.data.readers.names import EVENTS, WEIGHT, columns_for, plain, role_name, translations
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
    stamps = {
        position: read_latest(table, position)
        for role in ("date", "start", "announced", "revised", "period", "unknown")
        for position in roles[role]
    }
    times = {p: _known_from(*stamps[p], p in roles["announced"] + roles["revised"]) for p in stamps}
    late = _maybe_after_close(table)
    for position in roles["date"] + roles["start"]:
        own, is_period = stamps[position]
        times[position] = _known_from(own, is_period | (late & ~own.timed), announced=False)
    # A report without its announcement's date cannot take its period's.
    needed = roles["announced"] or roles["start"] or roles["date"]
    first = _latest([times[position] for position in needed]).wall
    if first.isna().all():
        raise table.error(f"column {table.title(needed[0])} holds no dates. Check the file.")
    end = ends_in(table, roles["end"][0]) if roles["end"] else first.where(first.isna())
    periods = [stamps[position][0].wall for position in roles["period"]]
    for position, days in zip(roles["period"], periods, strict=True):
        # Within a month, a `report date` is more likely that of the report than of its period.
        time = times[position]
        times[position] = replace(time, wall=time.wall.where(days.dt.is_month_end, days + DAY))
    # In a file of reports, an `end date` is that of the period described.
    reports = roles["announced"] and not roles["start"]
    # An index's weights are known on their day, unlike a report's figures.
    weights = any(WEIGHT.fullmatch(plain(name)) for name in table.header)
    unstated = not (roles["announced"] or given.keys() & {"date", "start"} or weights)
    spans = unstated and _are_periods(table, first, end)
    ended = 2 * (end < first.dt.normalize()).sum() > end.count()
    if roles["end"] and (reports or spans or ended):
        times[roles["end"][0]] = Stamps(end + DAY if spans else end, end - pd.NaT)
        periods.append(end)
        end = first.where(first.isna())
    if roles["announced"]:
        periods += [stamps[position][0].wall for position in roles["date"]]
    if not periods and (labelled := _with_period(table)):
        # A fiscal year need not end in December, so this only puts the periods in order.
        periods.append(last_days(labelled.cells[len(table.header)]))

    sure = _latest([time for p, time in times.items() if p not in roles["unknown"]])
    later = [p for p in roles["unknown"] if (times[p].wall.dt.normalize() > sure.wall).any()]
    known = _latest([sure, *(_known_from(*stamps[position], True) for position in later)])
    warnings = _doubts(table, roles, later, first)
    if unstated and not later and (spans or _are_quarter_ends(stamps[needed[0]][0].wall)):
        warnings.append(
            f"{table.name} is dated by periods, and its values count as known when those end. "
            "Reports come out weeks later, so that may look ahead: add a column `announced`. If "
            f"they were known from a column's dates, name it in {table.key('columns')}, as in "
            "{start: NAME}."
        )
    kept = first.notna()
    return Dated(
        table.rows(kept),
        {position for positions in roles.values() for position in positions},
        Stamps(known.wall[kept], known.offset[kept]),
        periods[0][kept] if periods else None,
        end[kept],
        warnings,
    )


def _known_from(stamps: Stamps, is_period: pd.Series, announced: bool) -> Stamps:
    """A period must be over, and an announcement without a time may have come after the close."""
    next_day = is_period | ~stamps.timed if announced else is_period
    return replace(stamps, wall=stamps.wall.mask(next_day, stamps.wall + DAY))


def _maybe_after_close(table: Table) -> pd.Series:
    """The rows that a column of words such as `bmo` and `amc` does not put before the close."""
    for position, name in enumerate(table.header):
        if _SESSIONS.search(plain(name)) and table.cells[position].dtype.kind not in "fiM":
            words = table.text(position)
            early = words.str.fullmatch(_BEFORE_CLOSE)
            if early.any() or words.str.fullmatch(_AFTER_CLOSE).any():
                return ~early
    return pd.Series(False, table.cells.index)


def _are_periods(table: Table, starts: pd.Series, ends: pd.Series) -> bool:
    """Whether the rows' spans are months, quarters or years described, and no spells that hold."""
    if ends[starts.notna()].isna().any():
        return False
    months = ((ends - starts).dt.days.dropna() + 1) / 30.4
    whole = months.round().isin([1, 3, 6, 9, 12]) & ((months - months.round()).abs() < 0.25)
    fiscal = any(_FISCAL.fullmatch(plain(name)) for name in table.header)
    return fiscal or bool(len(whole) > 1 and whole.mean() > 0.8)


def _are_quarter_ends(dates: pd.Series) -> bool:
    """Whether there are several, and all are the ends of calendar or of fiscal quarters."""
    days = pd.DatetimeIndex(dates.dropna().unique()).sort_values()
    apart = days.is_month_end.all() and (days[1:] - days[:-1] > 80 * DAY).all()
    return len(days) > 1 and bool(days.is_quarter_end.all() or apart)


def _latest(columns: list[Stamps]) -> Stamps:
    latest, *others = columns
    for other in others:
        later = (other.wall > latest.wall) | latest.wall.isna()
        latest = Stamps(
            latest.wall.mask(later, other.wall), latest.offset.mask(later, other.offset)
        )
    return latest


def _doubts(
    table: Table, roles: Mapping[str, list[int]], later: list[int], first: pd.Series
) -> list[str]:
    key, warnings = table.key("columns"), []
    if later:
        warnings.append(
            f"{table.name} has later dates in {', '.join(map(table.title, later))}, so its values "
            f"count only after those. If another column says when they became known, name it in "
            f"{key}, as in {{announced: NAME}} or {{date: NAME}}."
        )
    undated = table.rows(first.isna())
    full = undated.cells.index[sum(undated.text(p) != "" for p in undated.cells) > 2]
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


def _are_days(table: Table, position: int) -> bool:
    return not read_latest(replace(table, cells=table.cells.iloc[:200]), position)[1].any()


def _date_columns(table: Table, given: Mapping[str, int]) -> tuple[Table, dict[str, list[int]]]:
    """The positions of the columns of dates by role, and the table with any that is added."""
    roles: dict[str, list[int]] = {role: [] for role in (*ROLES, *_MEANINGS, "unknown")}
    named = {position: role for role, position in given.items()}
    # A column that is named takes the place of the others, but no announcement is ever ignored.
    replaced = given.keys() - {"announced"}
    if given.keys() & {"date", "announced"}:
        replaced.add("unknown")
    for position in range(len(table.header)):
        role, chosen = _role(table, position), named.get(position)
        if chosen:  # An announcement stays one, whatever it is named for.
            role = "announced" if (role, chosen) == ("announced", "date") else chosen
        elif role in replaced:
            role = "unrelated"
        if role in roles:
            roles[role].append(position)
    if days := roles["announced"] or roles["start"] or roles["date"]:
        return _with_clock(table, roles, days[0])
    if added := _with_period(table) or (not roles["period"] and with_title_date(table)):
        return added, roles | {"date": [len(table.header)]}
    raise table.error(
        f"no column among {listing(table.header)} says when its values became known. Add one named "
        f"date, start or announced, or name it in {table.key('columns')}, as in {{announced: "
        "NAME}. Today's values must not stand for the past."
    )


def _with_clock(
    table: Table, roles: dict[str, list[int]], day: int
) -> tuple[Table, dict[str, list[int]]]:
    """With a column of times of day, if there is one, joined to the column of dates at `day`."""
    for position in (
        p for p, name in enumerate(table.header) if re.search("time|时间", plain(name))
    ):
        clocks = table.text(position)
        if clocks.str.match(_CLOCK).any() and not table.reading.date_format:
            cells = table.cells.copy()
            dates = table.text(day).str.removesuffix(" 00:00:00")
            timed = clocks.str.match(_CLOCK) & (dates != "") & ~dates.str.contains(":")
            cells[day] = dates.mask(timed, dates + " " + clocks)
            return replace(table, cells=cells), roles | {
                "unrelated": [*roles["unrelated"], position]
            }
    return table, roles


def _role(table: Table, position: int) -> str:
    """What a column's dates mean, by its name. It is empty for a column that holds none."""
    names = translations(table.header[position])
    event = next((EVENTS[plain(name)] for name in names if plain(name) in EVENTS), "")
    if event == "announced":
        return event
    # Only the best of the names for a date is taken at its word: `data` and `day` may hold values.
    best = (columns_for("date", table.header) or columns_for("time", table.header))[:1]
    role = event or ("date" if position in best else "")
    name, cells = plain(names[0]), table.cells[position]
    if cells.dtype.kind != "M":
        head = as_text(cells.iloc[:: 1 + len(cells) // 2000].dropna()).str.strip()
        head = head[head.str.contains("[0-9]")].drop_duplicates().iloc[:50]
        if head.empty:
            return role if role == "end" else ""
        if 2 * sum(_is_date(cell, name, role) for cell in head) <= len(head):
            return ""
    meanings = (meaning for meaning, words in _MEANINGS.items() if re.search(words, name))
    return role or next(meanings, "date" if role_name(names[0]) in ("date", "time") else "unknown")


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


def _with_period(table: Table) -> Table | None:
    """With a last column `date`, from one of periods, or of years and perhaps of their parts."""
    names = [plain(name) for name in table.header]
    years = [p for p, name in enumerate(names) if _YEARS.fullmatch(name)]
    whole = [p for p, name in enumerate(names) if _WHOLE.fullmatch(name)]
    whole = [p for p in whole if _role(table, p)]
    if not years and not whole:
        return None
    periods = table.text((whole or years)[0])
    for letter, words in {} if whole else _PARTS.items():
        for position in [p for p, name in enumerate(names) if words.fullmatch(name)][:1]:
            part = table.text(position).str.replace(r"(?i)^[qm]|^(fy|annual)$", "", regex=True)
            mark = part.str.isdecimal().map({True: letter, False: " "})
            periods = table.text(years[0]) + mark + part
    cells = table.cells.copy()
    cells[len(names)] = periods
    return replace(table, header=(*table.header, "date"), cells=cells)
