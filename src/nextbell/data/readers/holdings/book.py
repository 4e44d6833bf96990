"""Reads what someone holds from a broker's statement, and accounts for each of its rows."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.holdings import cash as money
from nextbell.data.readers.holdings.cash import Amount, Kind
from nextbell.data.readers.holdings.position_tables import (
    lists_trades,
    position_rows,
    says_positions,
    tables_of_positions,
    unread_sides,
)
from nextbell.data.readers.holdings.positions import Entry, Level, distinct, same_count, shares_of
from nextbell.data.readers.holdings.statement import Row, Section, Statement, currency_in, is_number
from nextbell.data.readers.holdings.statement_rows import PositionRow, is_near
from nextbell.data.readers.table import Reading
from nextbell.data.tickers import label, matches

FAR = 5.0  # A row is misread if its shares times its price miss its value by this factor.
FAR_APART = 1.4  # A factor between two prices of a stock that few moves and most splits give.
FAR_APART_IF_OLD = 3.0  # The same where no price agrees, as in a statement of some months ago.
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


@dataclass(frozen=True)
class Holdings:
    """What someone holds.

    Attributes:
        shares: By ticker as the file writes it; negative for a short position.
        cash: The money beside them.
        left_out: The file's other rows, but for its headers.
        warnings: On rows that may be money and are not counted, and on those that do not add up.
        entries: The rows that give the shares.
        words: Labels such as CASH that were taken for words and could be tickers, with their rows.
        currency: That of the cash, or empty if the file does not say.
    """

    shares: dict[str, float]
    cash: float
    left_out: tuple[LeftOut, ...] = ()
    warnings: tuple[str, ...] = ()
    entries: tuple[Entry, ...] = ()
    words: dict[str, int] = field(default_factory=dict)
    currency: str = ""

    @staticmethod
    def read(
        source: Path | str | pd.DataFrame | None, cash: float | None, **options: Any
    ) -> "Holdings | None":
        """As `read_holdings`. With no `source` there is only the cash, and with neither None."""
        if cash is not None and not math.isfinite(cash):
            raise UserError(f"--cash {cash} must be an amount of money.")
        if source is None:
            return None if cash is None else Holdings({}, cash)
        return read_holdings(source, cash, **options)

    def require_words(self, tickers: Collection[str]) -> None:
        """Refuse a row that was taken for cash or a total, if its word is one of `tickers` too."""
        for word in matches(self.words, tickers):
            raise UserError(
                f"Row {self.words[word]} of the holdings, {quoted(word)}, could be cash or a "
                "total, or the stock of that ticker. For the stock, add a column of prices. "
                "Otherwise call the row `Cash balance` or `Total`."
            )

    def checked_against(self, quotes: Mapping[str, float]) -> "Holdings":
        """These holdings, with a warning if all their prices are of another day than `quotes`.

        Raises:
            UserError: If a row has a ticker of `quotes`, but not that stock's price or currency.
        """
        tickers = matches(self.shares, quotes)
        entries = [entry for entry in self.entries if entry.ticker in tickers]
        currency = self.currency or next((own.currency for own in entries if own.currency), "")
        if foreign := [entry for entry in entries if entry.currency not in ("", currency)]:
            raise UserError(
                f"No orders: row {foreign[0].row.number} of the holdings is in "
                f"{foreign[0].currency}, beside {currency}. Remove the rows of other exchanges' "
                "stocks, and give the cash in the prices' currency with --cash."
            )
        priced = [(own, own.price, quotes[tickers[own.ticker]]) for own in entries if own.price]
        current = any(is_near(price / quote, 1) for _, price, quote in priced)
        limit = FAR_APART if current else FAR_APART_IF_OLD
        warnings = []
        for entry, price, quote in priced:
            apart = max(abs(price / quote), abs(quote / price))
            fault = (
                f"Row {entry.row.number} of the holdings has {quoted(entry.ticker)} at "
                f"{price:,.6g} a share, and the run has it at {quote:,.6g}."
            )
            if apart > limit:
                raise UserError(
                    f"{fault} Remove the row if it is another security, and give newer prices "
                    "after a split. If its shares are right, clear its price and its value."
                )
            if apart > FAR_APART:
                warnings.append(f"{fault} No row has the run's price, so check the file's date.")
        return replace(self, warnings=(*self.warnings, *warnings[:1]))


def read_holdings(
    source: Path | str | pd.DataFrame, cash: float | None = None, **options: Any
) -> Holdings:
    """The positions and the cash in a text, Excel or Parquet file, or in a DataFrame.

    Args:
        source: A table of tickers and shares, perhaps among other tables, totals and notes.
        cash: An amount that takes the place of the file's own.
        **options: Those of a `Reading`.

    Raises:
        UserError: If a row could be read in two ways. The message names it.
    """
    statement = Statement(source, Reading("--holdings-", **options))
    ledger = _Ledger(statement)
    held = tables_of_positions(statement)
    for section in statement.sections:
        if section in held:
            ledger.add_positions(section)
        else:
            ledger.add_other(section)
    for section in statement.sections:
        if section.has_shares and section not in held:
            ledger.doubt(section, titled=any(map(says_positions, held)))
    return ledger.holdings(cash)


class _Ledger:
    """Sorts a statement's rows into shares, cash and the rest."""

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
        for row in section.rows:
            if all(amount.row is not row for amount in amounts):
                self._leave(row, "neither a stock nor cash" if section.header.number else "a note")

    def doubt(self, section: Section, titled: bool) -> None:
        """Warn of a table of shares that was left out, and does not show itself to be of trades.

        Where the positions are `titled` as such, only a table with other stocks is worth that.
        """
        rows = [row for row in section.rows if is_number(row.cell(section.columns["shares"]))]
        others = {row.cell(section.columns["ticker"]) for row in rows}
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
        stocks = (n.row.number for n in lines if n.shares and not (n.says_total or n.as_cash()))
        last_stock = max(stocks, default=0)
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

    def holdings(self, cash: float | None) -> Holdings:
        """What the rows add up to. `cash` takes the place of the file's."""
        by_ticker = defaultdict(list)
        for entry in self.entries:
            by_ticker[label(entry.ticker)].append(entry)
        shares, counted = {}, []
        for entries in by_ticker.values():
            kept = distinct(entries, self.table)
            shares[entries[0].ticker] = shares_of(kept)
            counted += [replace(entry, ticker=entries[0].ticker) for entry in kept]
            rows = {entry.row.number for entry in kept}
            for entry in entries:
                if entry.row.number not in rows:
                    self._leave(entry.row, f"already counted in row {kept[0].row.number}")
        if len(accounts := {entry.account for entry in self.entries} - {""}) > 1:
            self.warnings.append(f"The accounts {listing(sorted(accounts))} are added up.")
        amounts = self._cash(cash)
        return Holdings(
            {ticker: count for ticker, count in shares.items() if count},
            money.total(amounts) if cash is None else cash,
            tuple(self.left_out[number] for number in sorted(self.left_out)),
            tuple(self.warnings),
            tuple(counted),
            self.words,
            next((own.currency for own in amounts if own.currency and own.amount), ""),
        )

    def _cash(self, given: float | None) -> list[Amount]:
        """The amounts that add up to the cash; none if it is `given`."""
        currencies = {entry.currency for entry in self.entries}
        currency = currencies.pop() if len(currencies) == 1 else ""
        kept = [] if given is not None else money.counted(self.statement, self.amounts, currency)
        converted = any(amount.kind == Kind.TOTAL for amount in kept)
        for amount in self.amounts:
            if any(amount.row is own.row for own in kept):
                continue
            if given is not None:
                self._leave(amount.row, "cash, which --cash replaces")
            elif currency and amount.currency not in ("", currency) and not converted:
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
        row, header, columns = line.row, line.section.header, line.section.columns
        named = max((p for p, name in enumerate(header.cells) if name), default=len(row.cells))
        if any(row.cells[named + 1 :]):
            raise self.table.error(
                f"row {row.number} has more cells than the header has names. Put quotes round any "
                "cell that holds a comma, or name every column."
            )
        if line.shares == 0 and line.figure("value"):
            self.warnings.append(f"Check row {row.number} of the holdings: a value, but no shares.")
        if line.ratio is None or line.adds_up:
            return
        ratio = abs(line.ratio)
        hundredths = is_near(ratio, 0.01)
        in_pence = hundredths and (not in_units or line.section.currency_of(row) in IN_CENTS)
        if in_pence or (currency_in(header.cell(columns["value"])) and not hundredths):
            return  # The value is in another currency, or the price in pence.
        fault = f"its shares times its price are {1 / ratio:.3g} times its value"
        excused = columns["currency"] or "shares" in (self.table.reading.columns or {})
        if not (1 / FAR < ratio < FAR or (excused and not hundredths and not is_near(ratio, 100))):
            raise self.table.error(
                f"row {row.number} does not add up: {fault}. Remove it if it is a contract, or "
                f"name the columns, as in {self.table.key('columns')} shares=NAME,value=NAME."
            )
        self.warnings.append(f"Check row {row.number} of the holdings: {fault}.")

    def _explain(self, unnamed: list[PositionRow]) -> None:
        """Account for the rows below the last position that have shares and no ticker."""
        if not unnamed:
            return
        last = self.entries[-1:]
        own = [entry for entry in self.entries if entry.ticker == last[0].ticker]
        lots = [line for line in unnamed if not self._adds_up(line, self.entries)] or unnamed
        if not last or not same_count(sum(line.shares or 0 for line in lots), last[0].shares):
            lots = []
        for line in unnamed:
            description = line.text("description")
            if any(line is lot for lot in lots):
                self._leave(line.row, f"already counted in row {last[0].row.number}")
            elif self._adds_up(line, self.entries) or self._adds_up(line, own):
                self._leave(line.row, "a total")
            elif description and all(description not in entry.row.cells for entry in own):
                self._leave(line.row, "a holding without a ticker", warn=True)
            else:
                raise self._incomplete(line)

    def _incomplete(self, line: PositionRow) -> Exception:
        return self.table.error(
            f"row {line.row.number} needs a ticker and a number of shares, and has "
            f"{quoted(line.ticker)} and {quoted(line.row.cell(line.share_columns))}."
        )


def _left_out(rows: list[Row], reason: str) -> LeftOut:
    first, last = rows[0].number, rows[-1].number
    return LeftOut(f"{first} to {last}" if last > first else str(first), rows[0].text[:60], reason)
