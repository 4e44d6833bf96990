"""What a run says of a universe that it has loaded: which stocks and dates are missing, and why."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.core.findings import Finding
from nextbell.core.text import day
from nextbell.data.readers.prices.price_file import AllPrices
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe

EXPLAINED = 3  # So many bad tickers get their reason, and the rest are only named.
FEW = 3  # So many stocks cannot be ranked.
EARLY = 20  # Bars that stop so many dates before the last have ended.
LONG_ABSENCE = 250  # In the universe's dates.


def missing_stocks(
    name: str, prices: AllPrices, wanted: list[str], ended: Collection[str] = ()
) -> list[str]:
    """Warnings that name each bad ticker, and each of `wanted` without prices that has not `ended`.

    Raises:
        UserError: If no stock is left.
    """
    faults = list(prices.left_out.items())
    warnings = [f"{ticker}: Left out: {why}" for ticker, why in faults[:EXPLAINED]]
    others = [ticker for ticker, _ in faults[EXPLAINED:]]
    if others:
        warnings.append(f"Also left out for want of usable prices: {listing(others, 500)}.")
    if not prices.files:
        raise _nothing_usable(name, prices, wanted, warnings)
    present = matches(wanted, [*prices.files, *prices.left_out, *ended])
    absent = [ticker for ticker in wanted if ticker not in present]
    if absent:
        hint = ""
        if prices.unread and 2 * len(absent) > len(wanted):
            hint = f" The prices have {listing(prices.unread, 3)}: check the spelling."
        warnings.insert(
            0,
            f"There are no prices for {len(absent):,} of the {len(wanted):,} stocks: "
            f"{listing(absent, 20)}. If they are missing because they failed, the result is "
            f"flattered.{hint}",
        )
    return warnings


def _nothing_usable(
    name: str, prices: AllPrices, wanted: list[str], reasons: list[str]
) -> UserError:
    sought = f" for {listing(wanted, 5)}" if wanted else ""
    advice = "Check the tickers' spelling, and the dates."
    if reasons:
        advice = reasons[0]
    elif prices.unread:
        advice = f"It has {listing(prices.unread, 5)}. {advice}"
    return UserError(f"{name} has no usable prices{sought}. {advice}")


def of_stocks(prices: AllPrices, tickers: list[str]) -> tuple[list[str], list[str]]:
    """The findings and the warnings of the files of `tickers`, in a line of each kind."""
    files = {ticker: prices.files[ticker] for ticker in tickers}
    findings = {
        ticker: [finding for finding in file.findings if finding not in file.warnings]
        for ticker, file in files.items()
    }
    return _by_kind(findings), _by_kind({ticker: file.warnings for ticker, file in files.items()})


def _by_kind(sentences: Mapping[str, Sequence[str]]) -> list[str]:
    """Each ticker's sentences as a line of each kind: one ticker's, and who else has the like."""
    kinds: dict[str, dict[str, list[str]]] = {}
    for ticker, own in sentences.items():
        for sentence in own:
            kind = re.sub(r"\(.*?\)|\brows?\b|[\W\d]", "", sentence)
            kinds.setdefault(kind, {}).setdefault(ticker, []).append(sentence)
    lines = []
    for by_ticker in kinds.values():
        first, *others = by_ticker
        rest = f" Likewise {listing(others, 8)}." if others else ""
        line = f"{first}: {' '.join(by_ticker[first])}{rest}"
        example = by_ticker[first][0]
        lines.append(example.reworded(line) if isinstance(example, Finding) else line)
    return lines


def of_members(universe: Universe) -> tuple[list[str], list[str]]:
    """Findings and warnings on how many stocks there are, and where they are missing."""
    dates = universe.dates
    counts = np.zeros(len(dates), dtype=int)
    ended = []
    absent = []
    # Stock by stock, since a table of a whole market's days would take much memory.
    for instrument, (ticker, market) in enumerate(universe.markets.items()):
        days = universe.days_of(market.dates)
        counts[days] += universe.members[days, instrument]
        if days[-1] < len(dates) - EARLY:
            ended.append(ticker)
        if (np.diff(days) > LONG_ABSENCE).any():
            absent.append(ticker)
    if not counts.any():
        raise UserError(
            f"No member has a bar from {day(dates[0])} to {day(dates[-1])}. Check the dates in "
            "dataset.members."
        )
    usual = int(np.median(counts[counts > 0]))
    findings = [
        f"{len(universe.markets):,} stocks on {len(dates):,} dates from {day(dates[0])} to "
        f"{day(dates[-1])}. On a usual date, {usual:,} members have a bar."
    ]
    warnings = []
    first = int(np.argmax(counts > 0))
    if first:
        findings.append(f"Membership begins on {day(dates[first])}. Earlier bars are only history.")
    empty = dates[first:][counts[first:] == 0]
    if len(empty):
        warnings.append(
            f"No member has a bar on {_some_dates(empty)}, so nothing is forecast there. "
            "In dataset.members, leave the end empty for a stock that is still a member."
        )
    sparse = (counts > 0) & (counts <= FEW) & (10 * counts <= usual)
    if sparse.any():
        findings.append(f"Only {FEW} members or fewer have a bar on {_some_dates(dates[sparse])}.")
    if ended:
        findings.append(f"The bars of {listing(ended, 5)} end early. Their earlier days all count.")
    if absent:
        findings.append(
            f"Absent for over {LONG_ABSENCE} dates and then back: {listing(absent, 5)}. A move "
            "across an absence is never a one-day label."
        )
    return findings, warnings


def stray_dates(dates: pd.DatetimeIndex) -> list[str]:
    """The sentence on the dates that were left out for having too few bars, if there are any."""
    if dates.empty:
        return []
    return [
        f"Left out {_some_dates(dates)} on which at most a tenth of the usual stocks have a bar."
    ]


def _some_dates(dates: pd.DatetimeIndex) -> str:
    """A count of dates for a message, with all of them or the first and the last."""
    if len(dates) == 1:
        return day(dates[0])
    if len(dates) <= 4:
        return f"{len(dates)} dates ({', '.join(map(day, dates))})"
    return f"{len(dates):,} dates ({day(dates[0])}, ..., {day(dates[-1])})"
