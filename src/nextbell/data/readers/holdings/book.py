"""What someone holds, as read from a broker's statement and checked against a run's prices."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError, quoted
from nextbell.data.readers.holdings import cash as money
from nextbell.data.readers.holdings.ledger import Ledger, LeftOut
from nextbell.data.readers.holdings.position_tables import says_positions, tables_of_positions
from nextbell.data.readers.holdings.positions import Entry
from nextbell.data.readers.holdings.statement import Statement
from nextbell.data.readers.holdings.statement_rows import is_near
from nextbell.data.readers.table import Reading
from nextbell.data.tickers import matches

FAR_APART = 1.4  # A factor between two prices of a stock that few moves and most splits give.
FAR_APART_IF_OLD = 3.0  # The same where no price agrees, as in a statement of some months ago.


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
        if source is not None:
            return read_holdings(source, cash, **options)
        if cash is None:
            return None
        return Holdings({}, cash)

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

        Args:
            quotes: Each stock's last price as it was traded, by ticker.

        Raises:
            UserError: If a row has a ticker of `quotes`, but not that stock's price or currency.
        """
        tickers = matches(self.shares, quotes)
        entries = [entry for entry in self.entries if entry.ticker in tickers]
        self._require_one_currency(entries)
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

    def _require_one_currency(self, entries: list[Entry]) -> None:
        currency = self.currency or next((own.currency for own in entries if own.currency), "")
        foreign = [entry for entry in entries if entry.currency not in ("", currency)]
        if foreign:
            raise UserError(
                f"No orders: row {foreign[0].row.number} of the holdings is in "
                f"{foreign[0].currency}, beside {currency}. Remove the rows of other exchanges' "
                "stocks, and give the cash in the prices' currency with --cash."
            )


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
    ledger = Ledger(statement)
    held = tables_of_positions(statement)
    for section in statement.sections:
        if section in held:
            ledger.add_positions(section)
        else:
            ledger.add_other(section)
    for section in statement.sections:
        if section.has_shares and section not in held:
            ledger.doubt(section, titled=any(map(says_positions, held)))
    shares, entries = ledger.settle_shares()
    amounts = ledger.settle_cash(replaced=cash is not None)
    return Holdings(
        shares,
        cash=money.total(amounts) if cash is None else cash,
        left_out=tuple(ledger.left_out[number] for number in sorted(ledger.left_out)),
        warnings=tuple(ledger.warnings),
        entries=tuple(entries),
        words=ledger.words,
        currency=next((own.currency for own in amounts if own.currency and own.amount), ""),
    )
