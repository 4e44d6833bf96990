"""Cuts a broker's statement into its tables, and finds what each table's columns hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError, quoted
from nextbell.data.readers.formats import read_table, table_from_frame
from nextbell.data.readers.names import columns_for, plain, role_name
from nextbell.data.readers.numbers import proven_marks, read_numbers
from nextbell.data.readers.table import Reading, Table

# Of two columns that fit a role, the one named earlier here wins.
_NAMES = {
    "ticker": """permno, ticker, symbol, ticker symbol, stock symbol, trading symbol, symbol isin,
        symbool isin, symbol cusip, financial instrument, 证券代码, 股票代码, 代码, 代碼, 股票代號,
        銘柄コード, 종목코드, instrument, scrip, security code, stock code, epic, kürzel""",
    "shares": """shares, quantity, qty, total quantity, total shares, net quantity, net qty,
        quantity held, position, pos, units, number of shares, no of shares, shares held,
        shares owned, share balance, units held, holding, holdings, held, stück, stückzahl, anzahl,
        bestand, quantité, quantità, quantidade, cantidad, aantal, antal, 股票余额, 证券数量,
        持仓数量, 持有数量, 持股数量, 股份余额, 证券余额, 当前持仓, 实际数量, 库存数量, 当前数量,
        股份数量, 参考持股, 当前拥股, 拥股数量, 持仓股数, 持有股数, 持仓量, 持仓, 股数, 数量,
        持有數量, 庫存股數, 股數, 保有数量, 保有株数, 보유수량, long quantity""",
    # Where no column has all the shares, they are the sum of these two kinds.
    "free": """quantity available, available quantity, available qty, available shares, free qty,
        可用余额, 可用数量, 可卖数量, 股份可用, 可用股份""",
    "locked": """quantity pledged, pledged quantity, pledged qty, quantity discrepant,
        locked quantity, frozen quantity, 冻结数量, 冻结股份""",
    "short": "short quantity, short, is short",
    "price": """last price, current price, market price, close price, closing price, mark price,
        share price, mark, last, ltp, close, closing, previous closing price, price, kurs,
        schlusskurs, slotkoers, 现价, 当前价, 最新价, 市价, 参考市价, 市價, 現價, 現在値""",
    "value": """market value, mkt val, current value, cur val, present value, position value,
        mark value, total value, value, wert, kurswert, waarde, valeur, valor, valore, 市值,
        最新市值, 参考市值, 股票市值, 证券市值, 持仓市值, 評価額, current total, amount,
        balance, total, 金额""",
    "side": """side, long short, l s, direction, position side, 方向, 持仓方向, 多空, 売買, 売買建,
        売買区分, 建区分""",
    # These may hold a side too, or a trade's, among other things.
    "type": """position type, buy sell, action, transaction type, trans code, type, position, 买卖,
        买卖标志, 操作""",
    "kind": """sec type, security type, asset type, asset category, asset class, instrument type,
        product type, investment type, type, 证券类别, 证券类型, 品种""",
    "contract": """strike, strike price, expiry, expiry date, expiration, expiration date, right,
        put call, call put, option type, 行权价""",
    "multiplier": "mult, multiplier, contract size",
    "description": """description, name, investment name, security name, security description,
        product, produkt, producto, produit, prodotto, 证券名称, 股票名称, 名称""",
    "account": """account number, account no, account id, client account id, account,
        account name, account name number, portfolio, broker, depot, 资金账号, 账户""",
    "lot": """lot, lot id, open, opened, open date, open date time, acquired, date acquired,
        acquisition date, purchase date, buy date, trade date, 买入日期, 建仓日期""",
    "closed": """close date, closed date, date closed, closed, closed on, closed at, date sold,
        sold, sold date, sold on, sell date, sale date, exit date, disposal date, 卖出日期,
        平仓日期, 清仓日期""",
    "cost": "cost basis, cost, cost price, price paid, purchase price, cost share, 成本价",
    "currency": "currency, currency primary, ccy, währung, devise, 币种",
    "date": "date, as of, as of date, report date, 日期",
    "strategy": "strategy",
    # A table of positions may have one of these, but a table of trades nearly always does.
    "trade": """trade date, date time, run date, action, commission, ex date, pay date, order id,
        order type, status, date sold, closed date""",
    # Beside a current price, this is what a position cost. Alone, it is a trade's.
    "paid": "trade price",
    # And these stand only in a table of trades or orders.
    "fill": """settlement date, settle date, proceeds, net amount, t price, limit price, 成交日期,
        成交时间, 成交数量, 成交价格, 成交编号, 委托数量, 委托价格""",
}
NAMES = {role: [plain(name) for name in names.split(",")] for role, names in _NAMES.items()}
SETTABLE = ("ticker", "shares", "side", "price", "value")
CURRENCIES = "usd|eur|gbp|cny|cnh|rmb|jpy|hkd|chf|cad|aud|nzd|inr|krw|twd|sgd|sek|nok|dkk|pln|brl"
_IN_MONEY = rf"([$€£¥]|\b({CURRENCIES}|in)) ?"
_UNITS = {
    1e8: r"[亿億][元股円)）]|\d[亿億]",
    1e6: rf"百万[元股円)）]|\bmillions\b|{_IN_MONEY}(m|mm|mn|mio)\b(?![ &-]\w)",
    1e4: r"[万萬][元股円)）]|\d[万萬]",
    1e3: rf"[千仟][元股円)）]|\bthousands\b|{_IN_MONEY}(k|000s?)\b|(?<!\d)[('’]000s?\b",
}
UNIT = re.compile("|".join(_UNITS.values()), re.IGNORECASE)
# The titles of tables that hold no positions, and of those that hold no stocks.
ACTIVITY = re.compile(
    r"(recent|open|todays|pending|closed|account|当日|历史)?(trades?|transactions?|orders?|activity"
    r"|dividends?|transfers|watchlist|成交|委托|交易)(history|details|记录|明细)?|closedpositions"
    r"|realized(gains?)?(loss|losses|pl)?"
)
CONTRACTS = re.compile(
    r"(equity|stock|index|futures?|call|put|and)*(options?|opt)|fop|futures?|fut|warrants?|war|cfds?|call|put"
    r"|(corporate|treasury)?(bonds?|bills?)|forex|.{0,4}期[权货]|债券|国债"
)
STOCKS = re.compile(r"(long|short|open)?(stocks?|equit(y|ies)|etfs?|(mutual)?funds|positions)|股票")
_ACCOUNT = re.compile(r"(?i)account|\bira\b|individual|joint|brokerage|depot|账[户号]|[.x*]\d{3}")
_BLANK = re.compile(r"[\W_]*|N/A|n/a|None|null|nan|NaN")
_KNOWN = {name for names in NAMES.values() for name in names}
_NUMBER = re.compile(r"[^\w]{0,3}([A-Z]{3} ?)?[-+(]?\d[\d\s.,:/'’+-]*[^\w]{0,2}([A-Z]{3}|元)?")


@dataclass(frozen=True)
class Row:
    """One row of a statement.

    Attributes:
        number: Its number in the file.
        cells: Its cells as text, one for each of the file's columns.
    """

    number: int
    cells: tuple[str, ...]

    @property
    def filled(self) -> list[str]:
        """The cells that hold something other than a dash."""
        return [cell for cell in self.cells if not _BLANK.fullmatch(cell)]

    @property
    def text(self) -> str:
        """The row on one line."""
        return " ".join(self.filled)

    def cell(self, positions: list[int]) -> str:
        """The cell at the first of `positions`; empty if there is none, or only a dash."""
        text = self.cells[positions[0]] if positions else ""
        return "" if _BLANK.fullmatch(text) else text


@dataclass(eq=False)
class Section:
    """Rows that stand under one header and one title.

    Attributes:
        title: What the file calls them, or the empty string.
        header: Their header. Its number is 0 for rows that stand above any header.
        columns: For each role of `NAMES`, the positions of the columns that fit, the best first.
        rows: The rows that are not empty.
    """

    title: str
    header: Row
    columns: dict[str, list[int]]
    rows: list[Row] = field(default_factory=list)

    @property
    def has_shares(self) -> bool:
        """Whether it has a column of tickers and one of shares."""
        return bool(self.columns["ticker"] and (self.columns["shares"] or self.columns["free"]))

    @property
    def has_numbers(self) -> bool:
        """Whether any of its rows is more than a note."""
        return any(is_number(cell) for row in self.rows for cell in row.filled)

    def account_of(self, row: Row) -> str:
        """The account that the row or the title names; empty for none, or for all together."""
        name = row.cell(self.columns["account"]) or (self.title if self.is_account else "")
        return (
            "" if re.search(r"(?i)\b(all|total|combined|consolidated)\b|全部|合计", name) else name
        )

    def currency_of(self, row: Row) -> str:
        """The code in the row's column of currencies, or else in any cell; empty for none."""
        if not self.columns["currency"]:
            cells = (cell for p, cell in enumerate(row.cells) if p not in self.columns["ticker"])
            codes = (currency_in(cell) for cell in cells if len(cell) <= 3 or is_number(cell))
            return next(filter(None, codes), "")
        cell = row.cell(self.columns["currency"])
        return currency_in(cell) or (cell if re.fullmatch("[A-Z]{3}", cell) else "")

    def sides_of(self, row: Row) -> list[str]:
        """The row's `plain` cells that could say whether it is long, short, bought or sold."""
        return [plain(row.cells[p]) for p in self.columns["side"] + self.columns["type"]]

    @property
    def is_account(self) -> bool:
        """Whether the title is the name of an account."""
        return bool(_ACCOUNT.search(self.title))


class Statement:
    """A file of holdings, which may hold several tables among titles and notes.

    Attributes:
        table: All its rows, under numbered columns.
        sections: Its tables, in the file's order.
        titles: The rows that only name a table.
    """

    def __init__(self, source: Path | str | pd.DataFrame, reading: Reading) -> None:
        self.table = _with_decimal_mark(_opened(source, reading))
        self.sections: list[Section] = []
        self.titles: list[Row] = []
        self._numbers: dict[int, pd.Series] = {}
        self._begin("", Row(0, ("",) * len(self.table.header)))
        for row in _rows(self.table):
            self._add(row)
        self._headers = {row.number: own.header for own in self.sections for row in own.rows}

    def number(self, row: Row, positions: list[int]) -> float | None:
        """The number in the first of the columns at `positions`, times its header's unit."""
        if not any(map(str.isdigit, row.cell(positions))):
            return None
        if positions[0] not in self._numbers:
            self._numbers[positions[0]] = read_numbers(self.table, positions[0]).values
        value = self._numbers[positions[0]][row.number]
        unit = _unit_in(self._headers[row.number].cell(positions))
        return None if pd.isna(value) else float(value) * unit

    def _begin(self, title: str, header: Row) -> None:
        columns = _columns(header.cells, self.table.reading.columns or {})
        self.sections.append(Section(title, header, columns))

    def _add(self, row: Row) -> None:
        section = self.sections[-1]
        # Some statements begin each row with its table's name and the word Header or Data.
        first, tag = (*row.cells, "")[:2]
        if first and tag == "Header":
            self._begin(first, replace(row, cells=("", "", *row.cells[2:])))
        elif first and first == section.title:
            tag = "" if tag == "Data" else tag
            section.rows.append(replace(row, cells=("", tag, *row.cells[2:])[: len(row.cells)]))
        elif self._is_header(row):
            self._begin(self._title_above(), row)
        elif len(row.filled) == 1 and _is_subtitle(row.text):
            self.titles.append(row)
            self._begin(row.text, section.header)
        else:
            section.rows.append(row)

    def _is_header(self, row: Row) -> bool:
        if len(row.filled) < 2 or any(map(is_number, row.filled)):
            return False
        given = [str(name) for name in (self.table.reading.columns or {}).values()]
        if given and all(map(str.isdecimal, given)) and not self.sections[-1].header.number:
            return all(row.cell([int(p) - 1]) for p in given if 0 < int(p) <= len(row.cells))
        known = _KNOWN | {plain(name) for name in given} | {"余额", "可用", "cash", "资金余额"}
        names = [cell for cell in row.filled if len(cell) > 1]
        return sum(bool(known & _spellings(cell) or role_name(cell)) for cell in names) > 1

    def _title_above(self) -> str:
        """The title of the table that begins here, which only notes may part from its header."""
        section = self.sections[-1]
        just_titled = self.titles and self.titles[-1].number > section.header.number
        if just_titled and not section.has_numbers:
            return section.title
        if not section.rows or len((last := section.rows[-1]).filled) > 1:
            return ""
        if section.has_shares and re.fullmatch(r"[A-Z0-9.-]+", last.text):
            return ""  # A ticker that lacks its shares.
        self.titles.append(section.rows.pop())
        return last.text


def is_number(cell: str) -> bool:
    """Whether a cell is an amount or a date, and so no name."""
    return bool(_NUMBER.fullmatch(cell))


def currency_in(text: str) -> str:
    """The code of the currency that `text` names, or the empty string."""
    for word, code in (("人民币", "CNY"), ("美元", "USD"), ("港币", "HKD"), ("港元", "HKD")):
        text = text.replace(word, f" {code} ")
    match = re.search(rf"(?i)(?<![a-z])({CURRENCIES})(?![a-z])", text)
    return match[1].upper().replace("RMB", "CNY") if match else ""


@lru_cache(maxsize=4096)
def _unit_in(name: str) -> float:
    """What a 1 stands for in a column of this name, such as 1,000 in `Value ($000)`."""
    return next((unit for unit, words in _UNITS.items() if re.search(f"(?i){words}", name)), 1.0)


def _opened(source: Path | str | pd.DataFrame, reading: Reading) -> Table:
    given = reading.columns or {}
    if unknown := [role for role in given if role not in SETTABLE]:
        raise UserError(
            f"{reading.prefix}columns has the role {quoted(unknown[0])}. Its roles are "
            f"{', '.join(SETTABLE)}."
        )
    if isinstance(source, Path | str):
        names = [*NAMES["ticker"], *NAMES["shares"], *NAMES["free"], *given.values()]
        return read_table(Path(source).expanduser(), reading, names, whole=True)
    return table_from_frame(pd.DataFrame(source), "The DataFrame", reading)


def _with_decimal_mark(table: Table) -> Table:
    """With the one decimal mark that any of the file's cells proves."""
    if table.reading.decimal:
        return table
    cells = {c for c in table.cells.to_numpy(object).ravel() if isinstance(c, str) and is_number(c)}
    marks = proven_marks(pd.Series(sorted(cells), dtype="str"))
    if len(marks) != 1:
        return table
    return replace(table, reading=replace(table.reading, decimal=marks.pop()))


def _rows(table: Table) -> list[Row]:
    """The rows that are not empty. A DataFrame's names come first, as a file's do."""
    # A spreadsheet keeps the zeros of a code that is written as the formula ="000001".
    columns = [table.text(p).str.replace(r'^="(.*)"$', r"\1", regex=True) for p in table.cells]
    rows = [Row(n, tuple(cells)) for n, *cells in zip(table.cells.index, *columns, strict=True)]
    if not table.headless:
        rows.insert(0, Row(-1, table.header))
    return [row for row in rows if row.filled]


def _is_subtitle(text: str) -> bool:
    if text.isupper() and len(text) < 6:  # Such as the ticker PUT.
        return False
    return any(words.fullmatch(plain(text)) for words in (ACTIVITY, CONTRACTS, STOCKS))


@lru_cache(maxsize=4096)
def _spellings(name: str) -> frozenset[str]:
    """A column's name, also without what stands in brackets and without a currency."""
    if re.search(r"(?i)%|[(（](手|lots)", name):  # A share of the account, or lots of 100.
        return frozenset()
    bare = plain(re.sub(r"[(\[（].*?[)\]）]", "", name))
    return frozenset({plain(name), bare, re.sub(rf"(in|en|em)?({CURRENCIES})$", "", bare)} - {""})


def _columns(header: tuple[str, ...], given: Mapping[str, str]) -> dict[str, list[int]]:
    spellings = [_spellings(name) for name in header]
    columns = {
        role: [p for name in names for p, own in enumerate(spellings) if name in own]
        for role, names in NAMES.items()
    }
    columns["ticker"] += columns_for("ticker", header)
    columns["ticker"] += [p for p, own in enumerate(spellings) if own & {"isin", "security"}]
    # A value in the account's own currency outranks one in each row's.
    columns["value"].sort(key=lambda position: not currency_in(header[position]))
    counted = [p for p in columns["value"] if spellings[p] & {"amount", "balance"}]
    if not columns["shares"] and not columns["free"] and len(columns["value"]) > len(counted):
        columns["shares"] = counted
    for role, name in given.items():
        columns[role] = [p for p, own in enumerate(header) if own and plain(own) == plain(name)]
        if not columns[role] and str(name).isdecimal() and 0 < int(name) <= len(header):
            columns[role] = [int(name) - 1]
    if "shares" in given:
        columns["free"] = []
    columns["value"] = [p for p in columns["value"] if p not in columns["shares"]]
    return {role: list(dict.fromkeys(positions)) for role, positions in columns.items()}
