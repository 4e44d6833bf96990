"""What brokers call their columns, tables, currencies and units, in the main markets' languages."""

import re
from collections.abc import Mapping
from functools import lru_cache

from nextbell.data.readers.names import columns_for, plain, plain_names, role_name
from nextbell.data.readers.table import by_number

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
NAMES = plain_names(_NAMES)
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
_KNOWN = {name for names in NAMES.values() for name in names} | {"余额", "可用", "cash", "资金余额"}
_NUMBER = re.compile(r"[^\w]{0,3}([A-Z]{3} ?)?[-+(]?\d[\d\s.,:/'’+-]*[^\w]{0,2}([A-Z]{3}|元)?")


def columns_by_role(header: tuple[str, ...], given: Mapping[str, str]) -> dict[str, list[int]]:
    """For each role of `NAMES`, the positions of the columns that fit, the best first.

    Args:
        header: A table's names.
        given: The user's name or number for a role's column, which replaces any other.
    """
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
        named = [p for p, own in enumerate(header) if own and plain(own) == plain(name)]
        columns[role] = named or by_number(name, len(header))
    if "shares" in given:
        columns["free"] = []
    columns["value"] = [p for p in columns["value"] if p not in columns["shares"]]
    return {role: list(dict.fromkeys(positions)) for role, positions in columns.items()}


def is_column_name(cell: str, given: set[str]) -> bool:
    """Whether a cell is a known name of a column, or one of the `plain` names that are `given`."""
    spellings = _spellings(cell)
    return bool(spellings & _KNOWN or spellings & given or role_name(cell))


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
def unit_in(name: str) -> float:
    """What a 1 stands for in a column of this name, such as 1,000 in `Value ($000)`."""
    return next((unit for unit, words in _UNITS.items() if re.search(f"(?i){words}", name)), 1.0)


@lru_cache(maxsize=4096)
def _spellings(name: str) -> frozenset[str]:
    """A column's name, also without what stands in brackets and without a currency."""
    if re.search(r"(?i)%|[(（](手|lots)", name):  # A share of the account, or lots of 100.
        return frozenset()
    bare = plain(re.sub(r"[(\[（].*?[)\]）]", "", name))
    return frozenset({plain(name), bare, re.sub(rf"(in|en|em)?({CURRENCIES})$", "", bare)} - {""})
