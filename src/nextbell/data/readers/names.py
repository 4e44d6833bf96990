"""What price, date and text columns are called, in the main markets' languages.

A *role* is what a column is for, such as `close` or `ticker`.
"""

import re
import unicodedata
from functools import lru_cache

# Of two columns that fit a role, the one named earlier here wins.
_NAMES = {
    "date": """date, datetime, trade date, trading date, timestamp, observation date, dates,
        open time, time stamp, gmt time, local time, created at, created utc, published at,
        published, posted at, datum, fecha, data, tarih, tanggal, ngày, дата, 日期, 交易日期,
        交易日, 日付, 日時, 年月日, 날짜, 일자, 月份, dt, day, month, period, mois, cal dt,
        trddt, trade dt, trad dt, datadate, trdmnt, date1""",
    "time": "time, zeit, uhrzeit, heure, hora, ora, время, 时间, 時間, 時刻, 시간",
    "close": """close, close price, closing price, closing, close last, px last, last, last price,
        schluss, schlusskurs, zuletzt, letzter, clôture, fermeture, dernier, cierre, último,
        fechamento, chiusura, slot, slotkoers, laatste, zamknięcie, ostatnio, kapanış, şimdi,
        terakhir, закрытие, 收盘, 收盘价, 收盤, 收盤價, 收市, 終値, 종가, settle, settlement,
        price, kurs, cours, prc, precio, preço, prezzo, цена, nav, clsprc, mclsprc,
        cls pric, prccd, prccm, s dq close, c""",
    "adjusted": """adj close, adjusted close, close adj, close adjusted, adjusted closing price,
        adjusted, adj schluss, cierre ajustado, clôture ajustée, fechamento ajustado, 調整後終値,
        adjustment close, s dq adjclose""",
    "open": """open, open price, opening price, opening, px open, eröffnung, eröffnungskurs,
        eröffn, erster, ouverture, ouv, apertura, abertura, otwarcie, açılış, pembukaan, открытие,
        откр, 开盘, 开盘价, 開盤, 開盤價, 開市, 始値, 시가, opnprc, opn pric, openprc,
        prcod, s dq open, o""",
    "high": """high, high price, px high, hoch, tageshoch, plus haut, haut, máximo, máxima,
        massimo, hoog, najwyższy, yüksek, tertinggi, максимум, макс, 最高, 最高价, 最高價, 高,
        高値, 고가, hiprc, hgh pric, askhi, prchd, s dq high, max, h""",
    "low": """low, low price, px low, tief, tagestief, plus bas, bas, mínimo, mínima, laag,
        najniższy, düşük, terendah, минимум, мин, 最低, 最低价, 最低價, 低, 安値, 저가,
        loprc, lw pric, bidlo, prcld, s dq low, min, l""",
    "volume": """volume, vol, px volume, shares traded, total traded quantity, no of shares,
        volumen, stücke, wolumen, hacim, hac, объем, 成交量, 交易量, 成交股數, 出来高, 거래량,
        tickvol, tick volume, tottrdqty, ttl trd qnty, ttl tradg vol, dnshrtrd, cshtrd,
        s dq volume, no of shrs, v""",
    # A permanent id comes first, since a ticker may change hands.
    "ticker": """permno, lpermno, permaticker, perm id, permanent id, security id, sec id, figi,
        con code, 成分券代码, 成份券代码, constituent code, ticker, symbol, ts code, tic, stkcd,
        tckr symb, s info windcode, order book id, stock code, sc code, code, stock, stock id,
        instrument, asset, gvkey, 股票代码, 证券代码, 代码, 銘柄コード, 종목코드, name""",
    "text": "text, full text, tweet, body, content, message, post, headline, title, 内容, 本文",
}
# The dates of other files than prices: lists of members, and attributes.
_EVENTS = {
    "start": """start, start date, start datetime, from, from date, valid from, since, begin,
        begin date, added, date added, added date, joined, entry, entry date, in date, opt in,
        inclusion date, mbr start dt, effective, effective date, effective from, as of, as of date,
        seen, 纳入日期, 计入日期, 生效日期""",
    "end": """end, end date, end datetime, ending, to, to date, valid to, thru, thru date, through,
        until, removed, date removed, removed date, left, exit, exit date, out date, opt out,
        exclusion date, mbr end dt, effective to, 剔除日期""",
    "announced": """announced, announcement, announcement date, announce date, ann date, pub date,
        publication date, published, release date, released, filed, filing date, date filed, rdq,
        date key, 公告日期, 披露日期""",
    "period": """period end, period end date, fiscal period end, fiscal date ending, quarter end,
        stat date, report period, report date, datadate, 报告期""",
}
# What a price file may say beside its prices. These stay among its own columns too.
_STATED = {
    "return": """ret, dly ret, mth ret, total return, tot ret, daily return, monthly return, return,
        returns, dretwd, mretwd, pct chg, 涨跌幅, retx, dly retx, mth retx, dretnd""",
    "factor": """adj factor, adjustment factor, adjust factor, cfacpr, dly cum fac pr, ajexdi,
        ajexm, s dq adjfactor, 复权因子, split factor, split coefficient, split ratio,
        stock splits, split, factor""",
    "quote": """quoted close, raw close, close raw, unadjusted close, close unadj, unadj close,
        close unadjusted, 不复权收盘价""",
    "amount": """amount, 成交额, 成交金额, 成交額, 成交金額, s dq amount, money, total turnover,
        traded value, value traded, tottrdval, turnover""",
    "delisting": "dlret, del ret, delisting return, delist return",
}


def plain(name: object) -> str:
    """A name without its case, accents, spaces and punctuation: `Adj. Close` is `adjclose`."""
    letters = unicodedata.normalize("NFKD", str(name)).casefold().replace("ı", "i")
    return "".join(letter for letter in letters if letter.isalnum())


def plain_names(names: dict[str, str]) -> dict[str, list[str]]:
    """Each role's names, which are written with commas between them, as a list of `plain` ones."""
    return {role: [plain(name) for name in text.split(",")] for role, text in names.items()}


_ROLES = {
    name: (role, rank)
    for role, names in plain_names(_NAMES).items()
    for rank, name in enumerate(names)
}
EVENTS = {name: role for role, names in plain_names(_EVENTS).items() for name in names}
STATED = plain_names(_STATED)
WEIGHT = re.compile(r"(index|benchmark|i)?weight(s|ing)?(pct|percent|percentage)?|权重")
# A unit in brackets, or Alpha Vantage's "4. close".
_DECORATION = re.compile(r"[(\[（].*?[)\]）]|^\d\w?\. ")
# Words that leave a name's meaning as it is, unlike "previous", "implied" or "change".
_QUALIFIER = re.compile(r"dly|mth|daily|total|exchange|traded|24h|usdt?|eur|gb[px]|jpy|cny|inr")
_WORD = re.compile(r"[0-9]+h|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]")
_VOLUME_IN = re.compile(r"[Vv]olume[ _](?![SE]MA)[A-Z]{3,5}")  # The unit is any coin.
_FIELD = r"adj[ ._]?close|adjusted|open|high|low|close|volume"
_TAGGED = re.compile(rf"(?i)({_FIELD})[ ._:]+(\S+)|(\S+?)[ ._:]+({_FIELD})")
_NOT_A_TICKER = re.compile(
    r"pre.*|(un)?adj.*|quoted|raw|.*time|date|change|pct|interest|ma|lag\d*|next"
)


def translations(name: str) -> list[str]:
    """A name, and then its halves if it is in Chinese and in English, as `日期Date` is."""
    halves = re.fullmatch(r"([\u4e00-\u9fff]{2,}(?:\(%\))?)\s*([A-Za-z][a-z][ -~]{2,})", name)
    if halves:
        return [name, *halves.groups()]
    return [name]


@lru_cache(maxsize=65536)
def role_of(name: str) -> tuple[str, int] | None:
    """The role that a column's name gives it, and the name's rank among that role's. Lower wins."""
    if "%" in name:
        return None
    bare = _DECORATION.sub("", name)
    exact = _ROLES.get(plain(name)) or _ROLES.get(plain(bare))
    if exact:
        return exact
    loose = _role_without_qualifiers(bare) or _role_in_both_languages(name)
    if loose is None:
        return None
    role, rank = loose
    return role, rank + len(_ROLES)  # After every exact name.


def _role_without_qualifiers(name: str) -> tuple[str, int] | None:
    """The role of a name such as `Daily Close USD`."""
    if _VOLUME_IN.fullmatch(name):
        return _ROLES["volume"]
    words = [word for word in _WORD.findall(name) if not _QUALIFIER.fullmatch(word.lower())]
    core = plain("".join(words))
    return _ROLES.get(core) if len(core) > 1 else None


def _role_in_both_languages(name: str) -> tuple[str, int] | None:
    """The role of a name such as `收盘Close`, whose halves must agree."""
    halves = translations(name)[1:]
    if not halves:
        return None
    chinese = _ROLES.get(plain(halves[0]))
    english = _ROLES.get(plain(halves[1]))
    if chinese and english and chinese[0] == english[0]:
        return chinese
    return None


def role_name(name: str) -> str:
    """The role that a column's name gives it, such as `close`, or the empty string."""
    return (role_of(name) or ("", 0))[0]


def columns_for(role: str, header: tuple[str, ...]) -> list[int]:
    """Positions of the columns that can play `role`, the best first."""
    ranked = []
    for position, name in enumerate(header):
        found = role_of(name)
        if found and found[0] == role:
            ranked.append((found[1], position))
    return [position for _, position in sorted(ranked)]


def columns_matching(pattern: re.Pattern[str] | str, header: tuple[str, ...]) -> list[int]:
    """Positions of the columns whose whole `plain` name fits a regular expression."""
    return [position for position, name in enumerate(header) if re.fullmatch(pattern, plain(name))]


def event_columns(role: str, header: tuple[str, ...]) -> list[int]:
    """Positions of the columns that hold a `start`, an `end`, an `announced` or a `period` date."""
    return [position for position, name in enumerate(header) if EVENTS.get(plain(name)) == role]


def split_ticker(name: str) -> tuple[str, str]:
    """`AAPL.Close` or `Close_AAPL` as field and ticker. Any other name has no ticker."""
    if plain(_DECORATION.sub("", name)) in _ROLES:
        return name, ""
    match = _TAGGED.fullmatch(name)
    if not match:
        return name, ""
    field = match[1] or match[4]
    ticker = match[2] or match[3]
    if _NOT_A_TICKER.fullmatch(plain(ticker)):
        return name, ""
    return field, ticker
