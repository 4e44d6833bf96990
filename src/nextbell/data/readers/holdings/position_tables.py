"""Finds a statement's tables of positions among its trades, orders and dividends."""

import re

from nextbell.core.errors import listing, quoted
from nextbell.data.readers.holdings.statement import Section, Statement
from nextbell.data.readers.holdings.statement_rows import SHORT, PositionRow
from nextbell.data.readers.holdings.words import ACTIVITY, CONTRACTS, STOCKS
from nextbell.data.readers.names import plain
from nextbell.data.readers.periods import DAY_IN_TEXT
from nextbell.data.readers.table import Reading

_TRADED = re.compile(
    r"(you)?(buy|bought|sell|sold).*|bot|sld|b|reinvest.*|.*(买入|卖出)|[買売][付却]?"
)
# Columns whose two words are no sides, although a holding period is long or short too.
_NO_SIDE = re.compile(
    r"term|period|sector|industry|exchange|market|country|currency|status|name|rating|level"
    r"|discriminator|市场|行业"
)


def tables_of_positions(statement: Statement) -> list[Section]:
    """The tables that hold positions, and not trades, orders or dividends."""
    table = statement.table
    tables = [section for section in statement.sections if section.has_shares]
    if not tables:
        headers = [section.header for section in statement.sections if section.header.number]
        rows = headers or statement.sections[0].rows
        names = max((row.filled for row in rows[:20]), key=len, default=[])
        raise table.error(
            f"holdings need the columns ticker and shares, and it has {listing(names, 20)}. Name "
            f"them, as in {table.key('columns')} ticker=NAME,shares=NAME."
        )
    held = [section for section in tables if not lists_trades(section, table.reading)]
    if not held:
        raise table.error(
            f"the table at row {max(tables[0].header.number, 1)} lists trades or orders, and no "
            "table lists positions. Export the positions. If these are they, name their columns, "
            f"as in {table.key('columns')} shares=NAME,side=NAME."
        )
    likeliest = _likeliest(held)
    _refuse_rivals(statement, likeliest)
    layouts = [section.header.filled for section in likeliest]
    return [
        section for section in held if section.header.filled in layouts or _names_assets(section)
    ]


def _likeliest(sections: list[Section]) -> list[Section]:
    """Those that are titled as positions, and those without dates that could be them too."""
    filled = [section for section in sections if section.has_numbers] or sections
    any_titled = any(map(says_positions, filled))
    likeliest = []
    for section in filled:
        undated = not section.columns["trade"] and not section.columns["date"]
        # A table without a title or dates could be the positions, whatever another one is called.
        called_otherwise = any_titled and section.title
        if says_positions(section) or (undated and not called_otherwise):
            likeliest.append(section)
    return likeliest or filled


def says_positions(section: Section) -> bool:
    """Whether a table's title, such as `Portfolio`, says that it holds positions."""
    return bool(re.search(r"(?i)position|holding|portfolio|持仓|股份", section.title))


def _names_assets(section: Section) -> bool:
    """Whether its title is a kind of asset, such as Stocks or Options."""
    return any(words.fullmatch(plain(section.title)) for words in (STOCKS, CONTRACTS))


def lists_trades(section: Section, reading: Reading) -> bool:
    """Whether its title, its columns or its sides show trades or orders."""
    if ACTIVITY.fullmatch(plain(section.title)):
        return True
    columns = section.columns
    given = reading.named_columns
    if "side" in given and columns["side"]:
        return False
    paid = columns["paid"] and not columns["price"] and "shares" not in given
    stocks = section.rows_with_shares()
    sold = stocks and all(re.search(DAY_IN_TEXT, row.cell(columns["closed"])) for row in stocks)
    sides = (side for row in section.rows for side in section.sides_of(row))
    return bool(columns["fill"] or paid or sold) or any(map(_TRADED.fullmatch, sides))


def _refuse_rivals(statement: Statement, sections: list[Section]) -> None:
    """Tables with other columns, or of other days, are not parts of one list."""
    first, *others = sections
    for other in others:
        dated = [re.search(DAY_IN_TEXT, section.title) for section in (first, other)]
        days = {day[0] for day in dated if day}
        lots = bool(other.columns["lot"]) != bool(first.columns["lot"])
        alike = other.header.filled == first.header.filled
        continued = alike and (not other.title or re.search("(?i)page|continued", other.title))
        part = says_positions(other) or _names_assets(other) or lots
        if len(days) > 1 or not (other.is_account or continued or part):
            raise statement.table.error(
                f"the tables at row {first.header.number} and row {other.header.number} could each "
                "be the positions. Keep one of them."
            )


def _check_columns(statement: Statement, section: Section) -> None:
    """Refuse a column that was named and is absent, or that changes what the rows mean."""
    table = statement.table
    columns = section.columns
    key = table.key("columns")
    for role, name in table.reading.named_columns.items():
        if not columns[role]:
            raise table.error(
                f"there is no column {quoted(name)}. Set {key} {role}= to a column's number or to "
                f"one of {listing(section.header.filled, 20)}."
            )
    stocks = section.rows_with_shares()
    # Beside a cost, the date of a stock that has one row is that of its purchase.
    bought = columns["cost"] and len({row.cell(columns["ticker"]) for row in stocks}) == len(stocks)
    roles = ["strategy"] if bought else ["date", "strategy"]
    for role in roles:
        rows = {row.cell(columns[role]): row.number for row in stocks if row.cell(columns[role])}
        if len(rows) > 1:
            first, second, *_ = rows.values()
            raise table.error(
                f"it has more than one {role}, as in rows {first} and {second}. Keep one's rows."
            )


def unread_sides(statement: Statement, lines: list[PositionRow]) -> list[str]:
    """Warnings on the unread columns that part the stocks in two, as one of sides would.

    Raises:
        UserError: If an unread column has a word for a short position.
    """
    table = statement.table
    stocks = [line.row for line in lines if line.shares and not line.is_closed]
    if not stocks or "side" in table.reading.named_columns:
        return []
    section = lines[0].section
    warnings = []
    read = {position for positions in section.columns.values() for position in positions}
    sides = {*section.columns["side"], *section.columns["type"], *section.columns["ticker"]}
    for position, name in enumerate(section.header.cells):
        if position in sides or _NO_SIDE.search(plain(name)):
            continue
        words = {row.cells[position]: row.number for row in stocks if row.cells[position]}
        remedy = f"If that is the position's side, set {table.key('columns')} side={position + 1}."
        unknown = position not in read and len(words) <= 2
        for word, number in words.items():
            if SHORT.fullmatch(plain(word)) and (unknown or len(word) > 1):
                raise table.error(
                    f"column {quoted(name)} says {quoted(word)} in row {number}. {remedy} "
                    "Otherwise remove the column."
                )
        coded = all(re.fullmatch(r"[^\W\d]{1,12}|[-+]?[01]?", word) for word in words)
        if name and unknown and coded and len(words) == 2 and not section.columns["side"]:
            warnings.append(
                f"The holdings' column {quoted(name)}, with {listing(words)}, is not read. {remedy}"
            )
    return warnings


def position_rows(statement: Statement, section: Section) -> list[PositionRow]:
    """The rows by that column of shares, or sum of columns, with which most of them add up."""
    _check_columns(statement, section)
    columns = section.columns
    choices = [[position] for position in columns["shares"]]
    if columns["free"]:
        choices.append(columns["free"][:1] + columns["locked"])
    readings = [
        [PositionRow(statement, section, row, share_columns) for row in section.rows]
        for share_columns in choices
    ]
    return max(readings, key=_fit)


def _fit(lines: list[PositionRow]) -> tuple[int, bool]:
    """How many of the rows add up, and whether any has shares."""
    return sum(line.adds_up for line in lines), any(line.shares for line in lines)
