"""Makes one position of a ticker's rows, which may be its lots, its accounts or its total."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from nextbell.core.errors import quoted
from nextbell.data.readers.holdings.statement import Row
from nextbell.data.readers.table import Table


class Level(IntEnum):
    """What a file calls a row: a lot, which is a part of a position, or the sum of such parts."""

    LOT = 0
    PLAIN = 1
    TOTAL = 2


@dataclass(frozen=True)
class Entry:
    """A row that gives shares of a stock.

    Attributes:
        row: Where it stands.
        ticker: As the file writes it.
        shares: Negative for a short position.
        price: A share's price by the row itself, if it gives one.
        currency: The code of that price's currency, or empty.
        account: Whose shares they are, or empty.
        section: The number of its table's header.
        after: The number of the last note above it, or 0.
        level: Whether the file calls it a lot or a total.
        opened: The lot's date or name, or empty.
        terms: Its cost, and whether it is on margin. These tell two rows of one size apart.
    """

    row: Row
    ticker: str
    shares: float
    price: float | None = None
    currency: str = ""
    account: str = ""
    section: int = 0
    after: int = 0
    level: Level = Level.PLAIN
    opened: str = ""
    terms: str = ""


def distinct(entries: list[Entry], table: Table) -> list[Entry]:
    """Those of one ticker's entries that add up to its position. The others only repeat them.

    Raises:
        UserError: If two could be the same shares, and nothing in the file tells.
    """
    accounts = _grouped(entries, "account")
    if "" in accounts and len(accounts) > 1:  # A row for all accounts, or one that lacks its own.
        unnamed = accounts.pop("")
        named = [entry for own in accounts.values() for entry in own]
        return _once([unnamed, named], table)
    kept = []
    for own in accounts.values():
        first, *others = (_in_table(rows, table) for rows in _grouped(own, "section").values())
        for other in others:  # Another table may list the lots, but may as well be the next page.
            if len(first) == len(other) and bool(first[0].opened) == bool(other[0].opened):
                raise _unclear(table, first, other)
        kept += _once([first, *others], table)
    return kept


def shares_of(entries: list[Entry]) -> float:
    """The net number of shares in the entries, without the noise of adding fractions."""
    return round(math.fsum(entry.shares for entry in entries), 9)


def same_count(first: float, second: float) -> bool:
    """Whether two numbers of shares are equal, but for the rounding of fractions."""
    return math.isclose(first, second, abs_tol=0.005)


def _in_table(entries: list[Entry], table: Table) -> list[Entry]:
    """Those of a ticker's entries in one table and account that do not repeat others."""
    levels = _grouped(entries, "level")
    if len(levels) > 1:
        listings = [_in_table(levels[level], table) for level in sorted(levels, reverse=True)]
        return _once(listings, table)
    if len(entries) == 1 or Level.LOT in levels:
        return entries
    dated = [entry for entry in entries if entry.opened]
    undated = [entry for entry in entries if not entry.opened]
    if dated and undated:  # A position, and then its lots.
        return _once([undated, dated], table)
    odd = [entry for entry in undated if _is_apart(entry, entries[0])]
    if odd:
        raise _unclear(table, entries[:1], odd)
    _refuse_repeats(entries, table)
    return entries


def _refuse_repeats(entries: list[Entry], table: Table) -> None:
    """Refuse a row that could be a copy of another, or the sum of all the others."""
    seen: dict[tuple[object, ...], Entry] = {}
    total = shares_of(entries)
    all_terms = all(entry.terms for entry in entries)
    for entry in entries:
        twin = seen.setdefault((entry.shares, entry.opened, all_terms and entry.terms), entry)
        if twin is not entry:
            raise _unclear(table, [twin], [entry])
        # A position is as large as its lots together. Its cost, their mean, tells nothing.
        if len(entries) > 2 and not entry.opened and same_count(2 * entry.shares, total):
            raise _unclear(table, [entry], [other for other in entries if other is not entry])


def _is_apart(entry: Entry, first: Entry) -> bool:
    """Whether a row is more like a trade than like another lot: by its sign, or by its place."""
    return entry.shares * first.shares < 0 or entry.after != first.after


def _once(listings: list[list[Entry]], table: Table) -> list[Entry]:
    """The first of several listings of one position, which must agree."""
    for other in listings[1:]:
        if not same_count(shares_of(listings[0]), shares_of(other)):
            raise _unclear(table, listings[0], other)
    return listings[0]


def _grouped(entries: list[Entry], key: str) -> dict[Any, list[Entry]]:
    groups: dict[Any, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(getattr(entry, key), []).append(entry)
    return groups


def _unclear(table: Table, first: list[Entry], second: list[Entry]) -> Exception:
    def listed(entries: list[Entry]) -> str:
        numbers = ", ".join(str(entry.row.number) for entry in entries[:8])
        return f"{shares_of(entries):,.10g} in row{'s' if len(entries) > 1 else ''} {numbers}"

    return table.error(
        f"{quoted(first[0].ticker)} has {listed(first)} and {listed(second)}, which could be the "
        "same shares or further ones. Keep one row with all of them, or add a column `account` "
        "that tells them apart."
    )
