"""Accounts for each row of a statement: as shares, as cash, or as left out for a reason."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from nextbell.core.errors import listing, quoted
from nextbell.data.readers.holdings import cash as money
from nextbell.data.readers.holdings.cash import Amount, Kind
from nextbell.data.readers.holdings.position_tables import lists_trades, position_rows, unread_sides
from nextbell.data.readers.holdings.positions import Entry, Level, distinct, same_count, shares_of
from nextbell.data.readers.holdings.statement import Row, Section, Statement
from nextbell.data.readers.holdings.statement_rows import PositionRow, is_near
from nextbell.data.readers.holdings.words import currency_in
from nextbell.data.tickers import label

FAR = 5.0  # A row is misread if its shares times its price miss its value by this factor.
IN_CENTS = ("GBP", "GBX", "ZAR", "ZAC", "ILS", "ILA")  # Their stocks are priced in hundredths.


@dataclass(frozen=True)
class LeftOut:
    """Rows that are neither a position nor cash.

    Attributes:
        rows: Their numbers in the file, such as `7` or `7 to 12`.
        text: How the first of them begins.
        reason: What they were taken for.
    """

    rows: str
    text: str
    reason: str


class Ledger:
    """Sorts a statement's rows into shares, cash and the rest.

    Add each of its tables, and then settle the shares and the cash.

    Attributes:
        entries: The rows that give shares, some of which may repeat others.
        amounts: The rows that give money, likewise.
        left_out: The other rows, by the number of the first of them.
        warnings: As in `Holdings`.
        words: As in `Holdings`.
        last_note: The number of the last row that was a note in a table of positions, or 0.
    """

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.table = statement.table
        self.entries: list[Entry] = []
        self.amounts = [own for row in statement.titles for own in money.amounts_in_line(row)]
        titles = (row for row in statement.titles if not money.amounts_in_line(row))
        self.left_out = {row.number: _left_out([row], "a title") for row in titles}
        self.warnings: list[str] = []
        self.words: dict[str, int] = {}
        self.last_note = 0

    def add_other(self, section: Section) -> None:
        """Take the cash from a table that holds no positions, and leave out the rest."""
        amounts = money.amounts_beside(self.statement, section)
        self.amounts += amounts
        if section.header.number and not amounts and section.rows:
            whole = _left_out(section.rows, "not a table of positions")
            title = section.title or section.header.text
            self.left_out[section.rows[0].number] = replace(whole, text=title[:60])
            return
        reason = "neither a stock nor cash" if section.header.number else "a note"
        for row in section.rows:
            if all(amount.row is not row for amount in amounts):
                self._leave(row, reason)

    def doubt(self, section: Section, titled: bool) -> None:
        """Warn of a table of shares that was left out, and does not show itself to be of trades.

        Where the positions are `titled` as such, only a table with other stocks is worth that.
        """
        others = {row.cell(section.columns["ticker"]) for row in section.rows_with_shares()}
        if titled:
            others -= {entry.ticker for entry in self.entries}
        if others - {""} and not lists_trades(section, self.table.reading):
            self.warnings.append(
                f"The holdings' table at row {section.header.number} has shares of "
                f"{listing(sorted(others), 5)}, and is left out, since another lists the positions."
            )

    def add_positions(self, section: Section) -> None:
        """Sort each row of a table of positions."""
        unnamed: list[PositionRow] = []
        lines = position_rows(self.statement, section)
        stocks = [line for line in lines if line.shares and not (line.says_total or line.as_cash())]
        last_stock = max((line.row.number for line in stocks), default=0)
        self.warnings += unread_sides(self.statement, lines)
        in_units = any(line.adds_up for line in lines)
        for line in lines:
            if not self._has_shares(line, last_stock):
                continue
            if line.ticker:
                self._explain(unnamed)
                unnamed = []
                self._check_cells(line, in_units)
                self.entries.append(replace(line.as_entry(), after=self.last_note))
            elif self.entries and line.is_lot_of(self.entries[-1]):
                self.entries.append(replace(line.as_entry(), ticker=self.entries[-1].ticker))
            else:
                unnamed.append(line)
        self._explain(unnamed)

    def settle_shares(self) -> tuple[dict[str, float], list[Entry]]:
        """Each ticker's shares, unless they are 0, and the entries that add up to them."""
        by_ticker = defaultdict(list)
        for entry in self.entries:
            by_ticker[label(entry.ticker)].append(entry)
        shares = {}
        counted = []
        for entries in by_ticker.values():
            kept = distinct(entries, self.table)
            ticker = entries[0].ticker
            shares[ticker] = shares_of(kept)
            counted += [replace(entry, ticker=ticker) for entry in kept]
            rows = {entry.row.number for entry in kept}
            for entry in entries:
                if entry.row.number not in rows:
                    self._leave(entry.row, f"already counted in row {kept[0].row.number}")
        accounts = {entry.account for entry in self.entries} - {""}
        if len(accounts) > 1:
            self.warnings.append(f"The accounts {listing(sorted(accounts))} are added up.")
        return {ticker: count for ticker, count in shares.items() if count}, counted

    def settle_cash(self, replaced: bool) -> list[Amount]:
        """The amounts that add up to the cash; none if the user's own amount has `replaced` it."""
        if replaced:
            for amount in self.amounts:
                self._leave(amount.row, "cash, which --cash replaces")
            return []
        currencies = {entry.currency for entry in self.entries}
        currency = currencies.pop() if len(currencies) == 1 else ""
        kept = money.counted(self.statement, self.amounts, currency)
        converted = any(amount.kind == Kind.TOTAL for amount in kept)
        for amount in self.amounts:
            if any(amount.row is own.row for own in kept):
                continue
            if currency and amount.currency not in ("", currency) and not converted:
                self._leave(amount.row, f"cash in {amount.currency}", warn=bool(amount.amount))
            else:
                self._leave(amount.row, "cash that is already counted, or a part of it")
        return kept

    def _leave(self, row: Row, reason: str, warn: bool = False) -> None:
        self.left_out.setdefault(row.number, _left_out([row], reason))
        if warn:
            self.warnings.append(
                f"Row {row.number} of the holdings, {quoted(row.text)}, is {reason}. It is left "
                "alone, and not counted in the wealth."
            )

    def _has_shares(self, line: PositionRow, last_stock: int) -> bool:
        """Whether a row gives shares of a stock. Any other is noted as cash, or as left out."""
        row = line.row
        if amount := line.as_cash():
            self.amounts.append(amount)
            if line.may_be_stock and not line.is_at_par:
                self.words[line.ticker] = row.number
        elif line.says_total and self._is_total(line, last_stock):
            self._leave(row, "a total")
        elif line.shares is not None and line.is_closed:
            self._leave(row, "a closed position")
        elif line.shares is not None and line.is_contract:
            self._leave(row, "an option, a bond or another contract", warn=bool(line.shares))
        elif line.has_ticker and line.shares is None:
            raise self._incomplete(line)
        elif line.has_ticker:
            return True
        elif amounts := money.amounts_in_line(row):
            self.amounts += amounts
        elif line.figure("value") or (line.shares and not re.search(r"\d", line.ticker)):
            self._leave(row, "neither a stock nor cash", warn=True)
        else:
            self._leave(row, "a note")
            self.last_note = row.number
        return False

    def _is_total(self, line: PositionRow, last_stock: int) -> bool:
        """Whether a row that says so is a total. SUM is one only if it adds up all the stocks."""
        if not line.may_be_stock:
            return True
        if not self._adds_up(line, self.entries) or line.row.number < last_stock:
            return False
        self.words[line.ticker] = line.row.number
        return True

    @staticmethod
    def _adds_up(line: PositionRow, entries: list[Entry]) -> bool:
        """Whether the row has the shares of all `entries`, with their lots or without them."""
        positions = [entry for entry in entries if entry.level != Level.LOT and not entry.opened]
        return any(same_count(line.shares or 0, shares_of(own)) for own in (entries, positions))

    def _check_cells(self, line: PositionRow, in_units: bool) -> None:
        """Refuse a row whose cells have slipped, and warn of one that does not quite add up.

        Where other rows are priced `in_units` of money, a price in hundredths may be a bond's.
        """
        row = line.row
        header = line.section.header
        last_named = max((p for p, name in enumerate(header.cells) if name), default=len(row.cells))
        if any(row.cells[last_named + 1 :]):
            raise self.table.error(
                f"row {row.number} has more cells than the header has names. Put quotes round any "
                "cell that holds a comma, or name every column."
            )
        if line.shares == 0 and line.figure("value"):
            self.warnings.append(f"Check row {row.number} of the holdings: a value, but no shares.")
        if line.ratio is not None and not line.adds_up:
            self._check_value(line, abs(line.ratio), in_units)

    def _check_value(self, line: PositionRow, ratio: float, in_units: bool) -> None:
        """Excuse, warn of or refuse a row whose value is `ratio` times its shares at its price."""
        row = line.row
        section = line.section
        hundredths = is_near(ratio, 0.01)
        if hundredths and (not in_units or section.currency_of(row) in IN_CENTS):
            return  # The price is in pence.
        if not hundredths and currency_in(section.header.cell(section.columns["value"])):
            return  # The value is in another currency.
        fault = f"its shares times its price are {1 / ratio:.3g} times its value"
        vouched_for = section.columns["currency"] or "shares" in self.table.reading.named_columns
        excused = vouched_for and not hundredths and not is_near(ratio, 100)
        if not (1 / FAR < ratio < FAR or excused):
            raise self.table.error(
                f"row {row.number} does not add up: {fault}. Remove it if it is a contract, or "
                f"name the columns, as in {self.table.key('columns')} shares=NAME,value=NAME."
            )
        self.warnings.append(f"Check row {row.number} of the holdings: {fault}.")

    def _explain(self, unnamed: list[PositionRow]) -> None:
        """Account for the rows below the last position that have shares and no ticker."""
        if not unnamed:
            return
        own = [entry for entry in self.entries if entry.ticker == self.entries[-1].ticker]
        lots = self._lots_of_last(unnamed)
        for line in unnamed:
            description = line.text("description")
            if any(line is lot for lot in lots):
                self._leave(line.row, f"already counted in row {self.entries[-1].row.number}")
            elif self._adds_up(line, self.entries) or self._adds_up(line, own):
                self._leave(line.row, "a total")
            elif description and all(description not in entry.row.cells for entry in own):
                self._leave(line.row, "a holding without a ticker", warn=True)
            else:
                raise self._incomplete(line)

    def _lots_of_last(self, unnamed: list[PositionRow]) -> list[PositionRow]:
        """Those of the rows that are no total, if they add up to the last position."""
        lots = [line for line in unnamed if not self._adds_up(line, self.entries)] or unnamed
        total = sum(line.shares or 0 for line in lots)
        if self.entries and same_count(total, self.entries[-1].shares):
            return lots
        return []

    def _incomplete(self, line: PositionRow) -> Exception:
        return self.table.error(
            f"row {line.row.number} needs a ticker and a number of shares, and has "
            f"{quoted(line.ticker)} and {quoted(line.row.cell(line.share_columns))}."
        )


def _left_out(rows: list[Row], reason: str) -> LeftOut:
    first = rows[0]
    numbers = str(first.number)
    if rows[-1].number > first.number:
        numbers += f" to {rows[-1].number}"
    return LeftOut(numbers, first.text[:60], reason)
