"""The one way to write a list, a count and a date in a message, and text in a CSV cell."""

import re
from collections.abc import Iterable
from datetime import datetime, time

# A spreadsheet runs a cell that starts with = + - or @, also after white space. An apostrophe is
# escaped too, so that the escape can be undone.
_NEEDS_ESCAPE = re.compile(r"[\s=+@'-]")
_DASH_OR_NEGATIVE_NUMBER = re.compile(r"-([\d.]+(e[+-]?\d+)?)?")


def shortlist(names: Iterable[str], most: int, last_separator: str = ", ") -> str:
    """The first `most` of `names`, and a count of the rest.

    For values from a user's file, `errors.listing` also quotes and shortens each.

    Example:
        >>> shortlist("abcde", most=2)
        'a, b and 3 more'
        >>> shortlist("abc", most=3, last_separator=" and ")
        'a, b and c'
    """
    shown = list(names)
    if len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"
    if len(shown) < 2:
        return "".join(shown)
    return ", ".join(shown[:-1]) + last_separator + shown[-1]


def count(number: int, noun: str) -> str:
    """A number with its noun, such as `1 run` or `1,200 runs`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def day(moment: datetime) -> str:
    """A date, with its time of day unless that is midnight, and with its seconds if it has any.

    Example:
        >>> day(pd.Timestamp("2024-03-01")), day(pd.Timestamp("2024-03-01 09:30"))
        ('2024-03-01', '2024-03-01 09:30')
    """
    if moment.time() == time.min:
        return f"{moment:%Y-%m-%d}"
    if moment.second:
        return f"{moment:%Y-%m-%d %H:%M:%S}"
    return f"{moment:%Y-%m-%d %H:%M}"


def escape_cell(text: str) -> str:
    """`text` for a CSV cell, after an apostrophe if a spreadsheet would run it as a formula.

    Example:
        >>> [escape_cell(text) for text in ("=1+1", "AAPL", "-0.5")]
        ["'=1+1", 'AAPL', '-0.5']
    """
    if _NEEDS_ESCAPE.match(text) and not _DASH_OR_NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def unescape_cell(cell: str) -> str:
    """The reverse of `escape_cell`."""
    if cell.startswith("'") and _NEEDS_ESCAPE.match(cell, pos=1):
        return cell[1:]
    return cell
