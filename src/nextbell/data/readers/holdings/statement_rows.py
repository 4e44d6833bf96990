"""What one row in a broker's table of positions is: shares, cash, a contract, a total or a note."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from nextbell.core.errors import UserError, quoted
from nextbell.data.readers.dates import DATE_LIKE
from nextbell.data.readers.holdings.cash import Amount, Kind, amount_in, kind_of
from nextbell.data.readers.holdings.positions import Entry, Level
from nextbell.data.readers.holdings.statement import Row, Section, Statement
from nextbell.data.readers.holdings.words import CONTRACTS, currency_in, is_number
from nextbell.data.readers.names import plain

NEAR = 1.05  # Shares times price may miss the value by this factor, as prices move.
SHORT = re.compile(
    r"(sell|sold)?short(sale|sell|position)?|s|sell|sold|空[头頭仓倉]?|[卖賣]出?|[卖賣]空|融券(卖出)?"
    r"|(信用)?売り?(建玉?)?|leer(verkauf)?|verkauf|vente|vendeur|venta|venda|vendita|cort[oa]|kort|"
    + plain("매도")
)
_LONG = re.compile(r"|long(position)?|l|b|buy|bought|多[头頭仓倉]?|买入?|(信用)?買い?(建玉?)?|現物")
_CLOSED = re.compile(r"(fully)?closed(out)?|exited|liquidated|cancell?ed|已(平仓|清仓|卖出)|決済済")
_YES = ("y", "yes", "true", "x", "1", "是")
_TOTAL = re.compile(
    r"(?i).*\b((sub|grand)?totals?|summe|gesamt\w*|net (assets?|liquidation|worth)|buying power"
    r"|(market|account|portfolio) value)\b.*|sum:?|.*([合总小][计計]|资产|市值|盈亏).*"
)
_LEVELS = {
    Level.TOTAL: re.compile(r"summary|(sub)?total|[合小]计"),
    Level.LOT: re.compile(r"(tax)?lot\d*|detail"),
}
# An option's symbol has its expiry and its strike, as in AAA 230120C00045000 or AAA 20JAN23 45 C.
_OPTION = re.compile(
    r"(?i).*\d{6} ?[CP] ?\d[\d.]*|\S+ .*\d.* \$?\d[\d.]* (C|P|call|put)|.*\d(CE|PE|FUT)"
    r"|(?=.*\b(call|put)\b).*(\bexp\b|\d/\d|\$\d).*"
)
# A bond's description has its coupon and its maturity.
_BOND = re.compile(r"(?i)\d ?%.*(\d/\d|\b20\d\d\b|\b(due|notes?|bonds?)\b)")
_MONEY_FUND = re.compile(r"(?i)money (market|fund)|sweep|deposit|\bcash\b")
_MONEY = re.compile(r"(?i)cash|money|balance|dollar|euro|pound|yen|yuan|rupee|franc|现金|余额")
_TICKER = re.compile(r"\S+( [A-Z]{1,3}){0,2}( Equity)?")


@dataclass(frozen=True)
class PositionRow:
    """A row in a table of positions, with its cells by their roles.

    Attributes:
        statement: Its file.
        section: Its table.
        row: The row.
        share_columns: The positions of the columns that add up to its shares.
    """

    statement: Statement
    section: Section
    row: Row
    share_columns: list[int]

    def text(self, role: str) -> str:
        """The cell in the best column for `role`, or the empty string."""
        return self.row.cell(self.section.columns[role])

    @cached_property
    def ticker(self) -> str:
        """What stands in the column of tickers, unless it is the date of a lot."""
        ticker = self.text("ticker")
        return "" if _is_date(ticker) else ticker

    @cached_property
    def name(self) -> str:
        """The ticker or, without one, the row's first words."""
        return self.ticker or next((cell for cell in self.row.filled if not is_number(cell)), "")

    @cached_property
    def shares(self) -> float | None:
        """The number as it is written, whatever the side; None if there is none."""
        first, *parts = (self.statement.number(self.row, [p]) for p in self.share_columns)
        if first is None:
            return None
        shares = first + sum(part or 0 for part in parts)
        short = self.statement.number(self.row, self.section.columns["short"]) or 0
        if self._is_flagged:
            return shares
        return shares - abs(short)

    @property
    def _is_flagged(self) -> bool:
        """Whether a column `short` says yes, where it could also give a number of shares."""
        counts = "quantity" in plain(self.section.header.cell(self.section.columns["short"]))
        return plain(self.text("short")) in _YES and not counts

    def figure(self, role: str) -> float | None:
        """A number that only checks the reading, and so is no reason to refuse the file."""
        with suppress(UserError):
            return self.statement.number(self.row, self.section.columns[role])
        return None

    @cached_property
    def ratio(self) -> float | None:
        """The value over the shares times the price; None if the row lacks one of them."""
        price = self.figure("price")
        value = self.figure("value")
        if self.shares and price and value:
            return value / (self.shares * price)
        return None

    @property
    def adds_up(self) -> bool:
        """Whether the shares times the price are the value, whatever its sign."""
        return self.ratio is not None and is_near(abs(self.ratio), 1)

    @property
    def is_priced(self) -> bool:
        """Whether it has shares at a price other than 1, as neither cash nor a total has."""
        return self.shares is not None and self.figure("price") not in (None, 0, 1)

    @property
    def is_at_par(self) -> bool:
        """Whether it shows that each of its units is worth 1."""
        worth_its_shares = self.shares != 0 and self.figure("value") == self.shares
        return self.figure("price") == 1 or worth_its_shares

    @property
    def may_be_stock(self) -> bool:
        """Whether a word such as CASH or SUM is written as a ticker is, and has shares."""
        return bool(self.shares and re.fullmatch(r"[A-Z]{1,4}|[a-z]{1,4}", self.ticker))

    @property
    def says_total(self) -> bool:
        """Whether it begins with a word for a total, and is not priced as a stock is."""
        if self.is_priced and (self.may_be_stock or not self.ticker):
            return False
        if _TOTAL.fullmatch(self.name[:100]):
            return True
        return not self.ticker and self.level == Level.TOTAL and not self.is_priced

    @property
    def has_ticker(self) -> bool:
        """Whether its ticker could be one, and is not the start of a note."""
        if self.shares is not None:
            return bool(_TICKER.fullmatch(self.ticker)) or len(self.ticker.split()) < 3
        is_word = self.ticker.istitle() and re.search("[a-z]{2}", self.ticker)
        if is_word or self.ticker.endswith(":") or not self.ticker.isascii():
            return False
        return bool(_TICKER.fullmatch(self.ticker))

    @cached_property
    def level(self) -> Level:
        """Whether one of its cells calls it a lot, or the sum of some."""
        tickers = self.section.columns["ticker"]
        words = [plain(cell) for p, cell in enumerate(self.row.cells) if p not in tickers]
        levels = (level for level, names in _LEVELS.items() if any(map(names.fullmatch, words)))
        return next(levels, Level.PLAIN)

    @property
    def is_contract(self) -> bool:
        """Whether its quantity counts options, futures, bonds or the like."""
        columns = self.section.columns
        kinds = [self.section.title, *(self.row.cells[p] for p in columns["kind"])]
        return (
            any(CONTRACTS.fullmatch(plain(kind)) for kind in kinds)
            or any(_OPTION.fullmatch(self.text(role)[:100]) for role in ("ticker", "description"))
            or bool(_BOND.search(self.text("description")[:100]) and not self.adds_up)
            or any(self.row.cell([position]).strip("0.") for position in columns["contract"])
            or self.figure("multiplier") not in (None, 0, 1)
        )

    @property
    def is_closed(self) -> bool:
        """Whether it has a date of sale, or a status that says it is held no more."""
        columns = self.section.columns
        named = {*columns["ticker"], *columns["description"], *columns["side"], *columns["type"]}
        words = (plain(cell) for p, cell in enumerate(self.row.cells) if p not in named)
        closed = self.text("closed")
        dated = _is_date(closed) or re.fullmatch(r"20\d{6}", closed) or plain(closed) in _YES
        return bool(dated) or any(word == "sold" or _CLOSED.fullmatch(word) for word in words)

    @property
    def price(self) -> float | None:
        """What it says that a share is worth: its price, or else its value over its shares."""
        price = self.figure("price")
        if price:
            return price
        value = self.figure("value")
        if value and self.shares:
            return abs(value / self.shares)
        return None

    def is_lot_of(self, above: Entry) -> bool:
        """Whether this row, which has no ticker, is a lot of the stock in the row above."""
        is_lot = self.level == Level.LOT or self.text("lot") or self.text("ticker")
        same = self.text("description") in ("", *above.row.cells)
        return bool(is_lot and same and above.section == self.section.header.number)

    def as_cash(self) -> Amount | None:
        """Its money, if it is a balance, a part of one, or a money fund."""
        description = self.text("description")
        labels = [self.name] if self.ticker else [description, self.name]
        label = next((label for label in labels if kind_of(label) is not None), "")
        is_cash = not self._is_stock() if label else self._is_money_fund()
        if not is_cash:
            return None
        only_a_word = len(self.row.filled) == 1 and not self.row.number_positions
        if only_a_word and not self.ticker.isupper():
            return None  # A heading.
        amount = amount_in(self.statement, self.section, self.row)
        currency = currency_in(label) or self.section.currency_of(self.row)
        if amount is None:
            amount = self.shares
        elif self.text("value"):  # Its column may be in the account's currency, whatever the row's.
            heading = self.section.header.cell(self.section.columns["value"])
            currency = currency_in(heading) or currency
        kind = kind_of(label)
        # It may be a balance in another currency, which the file has converted.
        if kind is None or currency_in(label) not in ("", currency):
            kind = Kind.BESIDE
        return Amount(
            self.row,
            label or self.ticker or description,
            kind,
            amount,
            currency,
            self.section.account_of(self.row),
            self.section.header.number,
        )

    def _is_stock(self) -> bool:
        """Whether its other cells show a stock, whatever it is called."""
        if self.text("kind") == "CASH" and currency_in(self.ticker) == self.ticker:
            return False  # A currency, whose price is its rate of exchange.
        if not self.may_be_stock or self.is_at_par:
            return False
        description = self.text("description")
        company = description and not _MONEY.search(description) and not currency_in(description)
        return bool(company or self.is_priced or self.figure("value"))

    def _is_money_fund(self) -> bool:
        # The tickers of America's money funds end in XX, and a share of one is worth 1.
        if re.fullmatch(r"[A-Z]{3}XX\**|F?CASH\*+", self.ticker):
            return not self.is_priced
        described = _MONEY_FUND.search(self.text("description"))
        if self.shares is None:
            return bool(described and self.figure("value") is not None)
        return bool(described and self.is_at_par)

    def _is_short(self, sides: list[str]) -> bool:
        """Whether its side, its table's title or its value says that it is short."""
        said = any(map(SHORT.fullmatch, sides)) or plain(self.section.title).startswith("short")
        if said or self._is_flagged or (self.ratio and is_near(self.ratio, -1)):
            return True
        table = self.statement.table
        side = self.text("side")
        if not _LONG.fullmatch(plain(side)):
            column = self.section.header.cell(self.section.columns["side"])
            raise table.error(
                f"column {quoted(column)} says {quoted(side)} in row {self.row.number}. Write long "
                "or short, or remove the column and give a short position negative shares."
            )
        if "long" in sides and (self.shares or 0) < 0:
            raise table.error(
                f"row {self.row.number} is long, and has negative shares. Correct it."
            )
        return False

    def as_entry(self) -> Entry:
        """Its shares, with their sign."""
        assert self.shares is not None
        ticker = self.ticker
        sides = self.section.sides_of(self.row)
        if re.fullmatch(r"0\d{4}", ticker):  # Without its zeros, it would be a code of Shenzhen.
            ticker += ".HK"
        shares = self.shares
        if self._is_short(sides):
            shares = -abs(shares)
        opened = self.text("lot")
        if not opened and not ticker:
            opened = self.text("ticker")  # The lot's date stands there.
        return Entry(
            self.row,
            ticker,
            shares,
            price=self.price,
            currency=self.section.currency_of(self.row),
            account=self.section.account_of(self.row),
            section=self.section.header.number,
            level=self.level,
            opened=opened,
            terms=self.text("cost") + "".join({*sides} & {"cash", "margin"}),
        )


def is_near(ratio: float, wanted: float) -> bool:
    """Whether `ratio` is `wanted`, but for a day's move of a price."""
    return 1 / NEAR < ratio / wanted < NEAR


def _is_date(cell: str) -> bool:
    return bool(re.match(r"\d{1,4}[-/.]\w{1,3}[-/.]\d", cell) and re.fullmatch(DATE_LIKE, cell))
