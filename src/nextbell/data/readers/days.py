"""Reads days in any order of day, month and year. The whole column decides which order it is."""

import re
import unicodedata
from datetime import date

import numpy as np
import pandas as pd

from nextbell.core.errors import quoted
from nextbell.data.readers.names import plain
from nextbell.data.readers.table import Table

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
    """Each cell's day, or NaT; and a remark such as `day first`, if the order had to be found.

    Raises:
        UserError: If several orders fit all cells and give different days.
    """
    codes, unique = pd.factorize(cells)
    if unique.str.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}").all():
        iso = pd.to_datetime(unique, format="%Y-%m-%d", errors="coerce")
        return iso.to_numpy(dtype="M8[us]")[codes], ""
    fields = [_fields(text) for text in _spelt_out(list(unique))]
    if _in_taiwans_years([parts for _, parts in fields if parts], table):
        days = np.array([_day("ymd", _from_1911(parts)) for _, parts in fields], dtype="M8[D]")
        return days.astype("M8[us]")[codes], "years of Taiwan's calendar"
    days = np.array([_day(order, parts) for order, parts in fields], dtype="M8[D]")
    undecided = np.array([bool(parts) and not order for order, parts in fields], dtype=bool)
    if not undecided.any():
        return days.astype("M8[us]")[codes], ""
    pending = [parts for order, parts in fields if parts and not order]
    example = unique[int(undecided.argmax())]
    order, days[undecided] = _in_one_order(pending, example, table)
    if _half_converted(days, undecided):
        raise table.error(
            f"dates such as {quoted(unique[int(undecided.argmin())])} seem to have day and month "
            "swapped, as when a spreadsheet converts only the dates that fit its own order. "
            "Export the file again without opening it in one."
        )
    return days.astype("M8[us]")[codes], _ORDERS[order]


def month_number(name: str) -> int | None:
    """The number from 1 of the month that has this name or abbreviation."""
    return _MONTHS.get(plain(name))


def _spelt_out(texts: list[str]) -> list[str]:
    """The texts, with what was lost when a date was saved as a number put back."""
    if all(re.fullmatch(r"\d{4}\.\d\d?", t) for t in texts) and any(".0" in t for t in texts):
        texts = [text.ljust(7, "0") for text in texts]  # Stored as a number, 2020.10 is 2020.1.
    packed = [text for text in texts if re.fullmatch(r"\d{6}", text)]
    months = [text for text in packed if re.fullmatch(r"(1[789]|20)\d\d(0[1-9]|1[0-2])", text)]
    if len(months) < 0.9 * len(packed):
        # Not a year and a month, so a day with a year of two digits.
        texts = [re.sub(r"^(\d\d)(\d\d)(\d\d)$", r"\1/\2/\3", text) for text in texts]
    return texts


def _in_one_order(dates: list[list[str]], example: str, table: Table) -> tuple[str, np.ndarray]:
    """The order that fits dates of three numbers each, and the days that it gives."""
    readings = {order: np.array([_day(order, p) for p in dates], "M8[D]") for order in _ORDERS}
    fitting = _fitting_orders(readings)
    if len({readings[order].tobytes() for order in fitting}) > 1:
        raise table.error(
            f"dates such as {quoted(example)} can be read "
            f"{' or '.join(_ORDERS[order] for order in fitting)}, and no row tells which. Set "
            f"{table.key('date_format')} to {' or '.join(_format(o, example) for o in fitting)}."
        )
    return fitting[0], readings[fitting[0]]


def _in_taiwans_years(dates: list[list[str]], table: Table) -> bool:
    """Whether the dates count years from 1912, so that 98/03/02 is in 2009."""
    if not dates or not all(re.fullmatch(r"0?[4-9]\d|1[0-4]\d", parts[0]) for parts in dates):
        return False
    # The two readings can share their weekdays, and then only Taiwan's word for prices tells.
    if any(len(parts[0]) == 3 for parts in dates) or any("盤" in name for name in table.header):
        return True
    western = np.array([_day("ymd", parts) for parts in dates], dtype="M8[D]")
    shifted = np.array([_day("ymd", _from_1911(parts)) for parts in dates], dtype="M8[D]")
    western_weekdays = pd.DatetimeIndex(western).day_of_week
    shifted_weekdays = pd.DatetimeIndex(shifted).day_of_week
    fewer_weekends = np.mean(western_weekdays >= 5) - np.mean(shifted_weekdays >= 5)
    return bool(len(dates) >= 10 and 0.1 < fewer_weekends < 0.45 and (shifted_weekdays < 6).all())


def _from_1911(parts: list[str]) -> list[str]:
    if not parts:
        return ["", "", ""]
    return [str(int(parts[0]) + 1911), *parts[1:]]


def _fields(text: str) -> tuple[str, list[str]]:
    """The order of a day's three numbers, if its spelling fixes that, and those numbers.

    A month, a quarter or a year gives its first day. A text that is no date gives no numbers.
    """
    text = unicodedata.normalize("NFKC", text).lower()
    if quarter := re.fullmatch(r"(\d{4})\W?q([1-4])|q([1-4])\W?(\d{4})", text):
        month = 3 * int(quarter[2] or quarter[3]) - 2
        return "ymd", [quarter[1] or quarter[4], str(month), "1"]
    tokens = [t for t in re.findall(r"\d+|[^\W\d_]+", text) if not _FILLER.fullmatch(t)]
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal()]
    if words:
        return _with_month_name(words, numbers)
    lengths = [len(number) for number in numbers]
    if lengths in ([4], [6], [8]):
        digits = numbers[0]
        return "ymd", [digits[:4], digits[4:6] or "1", digits[6:] or "1"]
    if len(numbers) == 2 and 4 in lengths:
        year, month = sorted(numbers, key=len, reverse=True)
        return "ymd", [year, month, "1"]
    if len(numbers) == 3:
        order = "ymd" if lengths[0] == 4 else ""
        return order, numbers
    return "", []


def _with_month_name(words: list[str], numbers: list[str]) -> tuple[str, list[str]]:
    month = month_number(words[0])
    if len(words) > 1 or month is None:
        return "", []
    if len(numbers) == 1 and len(numbers[0]) == 4:
        return "ymd", [numbers[0], str(month), "1"]
    if len(numbers) == 2:
        order = "ymd" if len(numbers[0]) == 4 else "dmy"
        return order, [numbers[0], str(month), numbers[1]]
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


def _fitting_orders(readings: dict[str, np.ndarray]) -> list[str]:
    """The orders that read the most cells."""
    valid = {order: int((~np.isnat(days)).sum()) for order, days in readings.items()}
    fitting = [order for order, count in valid.items() if count == max(valid.values())]
    if "ymd" not in fitting:
        return fitting
    # 15/01/20 is a day in 2020 or in 2015, but only one reading keeps a long file in order.
    likely = [order for order in fitting if _is_sorted(readings[order])]
    if "ymd" in likely and len(likely) > 1 and len(readings["ymd"]) >= 10:
        # In a short file both may be in order, but only one keeps off the weekend.
        likely = [order for order in likely if np.is_busday(readings[order]).all()]
    if likely == ["ymd"]:
        return likely
    if likely and "ymd" not in likely:
        fitting.remove("ymd")
    return fitting


def _half_converted(days: np.ndarray, left_as_text: np.ndarray) -> bool:
    """Whether just the days up to the 12th are written year first, and break the rows' order."""
    dated = ~np.isnat(days)
    early = pd.DatetimeIndex(days[dated]).day <= 12
    only_those = early.any() and (early != left_as_text[dated]).all()
    return bool(only_those and not _is_sorted(days[dated]))


def _is_sorted(days: np.ndarray) -> bool:
    steps = np.diff(days.view("int64"))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _format(order: str, example: str) -> str:
    """The `date_format` that reads dates like `example` in this order, for a message."""
    year = "%Y" if re.search(r"\d{4}", example) else "%y"
    mark = next((letter for letter in example if letter in "/.- "), "")
    return repr(mark.join({"d": "%d", "m": "%m", "y": year}[field] for field in order))
