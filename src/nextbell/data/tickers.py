"""When two spellings name the same instrument: the one rule for tickers in every file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from nextbell.core.errors import listing

# What vendors write beside a code for its exchange. A, B and C are classes of shares.
_MARKS = {
    "sh": "sh ss sse shse xshg", "sz": "sz szse xshe", "bj": "bj bjse", "hk": "hk hkex xhkg",
    "us": "us o oq n nyse nasdaq amex arca xnys xnas un uw uq", "uk": "uk l ln lse lon xlon",
    "jp": "jp t tyo xtks", "ns": "ns nse", "bo": "bo bse bom", "de": "de gy xetra etr",
    "to": "to tsx", "ax": "ax asx", "ks": "ks krx", "kq": "kq", "tw": "tw twse", "pa": "pa fp",
    "sa": "sa bvmf", "sw": "sw",
}  # fmt: skip
_EXCHANGES = {mark: exchange for exchange, marks in _MARKS.items() for mark in marks.split()}
_FORMS = (
    re.compile(r"(?P<mark>sh|sz|bj|hk|shse|szse)[._-]?(?P<code>\d{4,6})"),
    re.compile(r"(?P<code>\d{4,6})[_-]?(?P<mark>sh|ss|sz|bj|hk)"),
    re.compile(r"(?P<mark>[a-z]+): ?(?P<code>.+)"),
    re.compile(r"(?P<code>.+?)[. :](?P<mark>[a-z]+)(?: equity)?"),
)


@lru_cache(maxsize=65536)
def _parts(text: str) -> tuple[str, str]:
    """A ticker's code, and its exchange if it names one."""
    # A leading apostrophe only keeps a spreadsheet from running a cell as a formula.
    code = re.sub(r"^['$]+(?=.)", "", unicodedata.normalize("NFKC", text).strip().casefold())
    exchange = ""
    for form in _FORMS:
        match = form.fullmatch(code)
        if match and match["mark"] in _EXCHANGES:
            code = match["code"]
            exchange = _EXCHANGES[match["mark"]]
            break
    code = re.sub(r"^0+(?=.)|(?<=.)\.$|(?<=\d)\.0$", "", code)
    return re.sub(r"(?<=\w)[-/_ ](?=[a-z]{1,2}$)", ".", code), exchange


def label(value: object) -> str:
    """One form for all spellings of a label, such as `600000.SH`, `SH600000` and `sh.600000`.

    Case, a leading `$` or zeros, and the mark before a class of shares make no difference.
    """
    code, exchange = _parts(str(value))
    return f"{code}@{exchange}" if exchange else code


def is_chinese(ticker: object) -> bool:
    """Whether a ticker names an exchange of mainland China, as `SH600519` and `000001.SZ` do."""
    code, exchange = _parts(str(ticker))
    return exchange in ("sh", "sz", "bj") and code.isdigit()


def is_chinese_fund(ticker: object) -> bool:
    """Whether a ticker's six digits are those of a fund that is listed in mainland China."""
    code, exchange = _parts(str(ticker))
    return exchange in ("sh", "sz", "") and bool(re.fullmatch(r"(5\d|1[568])\d{4}", code))


def matches(names: Iterable[object], tickers: Iterable[str]) -> dict[str, str]:
    """For each of `names` that is one of `tickers`, that ticker.

    `aapl.us` is `AAPL` too, unless either side holds the code under two exchanges, as it may
    `SH000001` and `SZ000001`. `BRKB` is `BRK-B`, if no other ticker fits it.
    """
    # Both by code and then by exchange: the spellings in `names`, and the first in `tickers`.
    ours: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    theirs: dict[str, dict[str, str]] = defaultdict(dict)
    for name in map(str, names):
        code, exchange = _parts(name)
        ours[code][exchange].append(name)
    for ticker in tickers:
        code, exchange = _parts(ticker)
        theirs[code].setdefault(exchange, ticker)
    for code in theirs.keys() - ours.keys():
        unmarked = re.sub(r"(?<=[a-z]{2})\.(?=[abc]$)", "", code)
        if unmarked in ours and unmarked not in theirs:
            ours[code] = ours.pop(unmarked)
    found: dict[str, str] = {}
    for code in ours.keys() & theirs.keys():
        alone = len((ours[code].keys() | theirs[code].keys()) - {""}) == len(theirs[code]) == 1
        for exchange, spellings in ours[code].items():
            same = next(iter(theirs[code].values())) if alone else theirs[code].get(exchange)
            # Where `names` has both BP and BP.L, only the one that fits exactly is meant.
            rival = exchange not in theirs[code] and len(ours[code]) > 1
            if same is not None and not rival:
                found |= dict.fromkeys(spellings, same)
    return found


def same_label(first: object, second: object) -> bool:
    """Whether two labels, such as tickers, differ only in spelling."""
    return bool(matches([first], [str(second)]))


def few_match(what: str, names: Collection[str], tickers: Collection[str]) -> list[str]:
    """A warning if under half of `tickers` are among `names`, which come from `what`."""
    found = matches(names, tickers)
    covered = set(found.values())
    if 2 * len(covered) >= len(tickers):
        return []
    count = f"Only {len(covered):,}" if covered else "None"
    warning = f"{count} of the {len(tickers):,} tickers of the prices are in {what}."
    others = [name for name in names if name and name not in found]
    if others:
        warning += (
            f" It has {listing(others, 3)} where the prices have "
            f"{listing(sorted(set(tickers) - covered), 3)}. Check their spelling."
        )
    return [warning]
