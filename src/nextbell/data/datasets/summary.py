"""A universe's findings and warnings, in few lines however many stocks it has."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.quoting import listing
from nextbell.data.readers.checks import when
from nextbell.data.readers.prices.tickers import AllPrices
from nextbell.data.tickers import matches
from nextbell.data.universe import Universe

EXPLAINED = 3  # So many bad tickers get their reason, and the rest are only named.
FEW = 3  # So many stocks cannot be ranked.
EARLY = 20  # Bars that stop so many dates before the last have ended.
LONG_ABSENCE = 250  # In the universe's dates.


def missing_stocks(name: str, prices: AllPrices, wanted: list[str]) -> list[str]:
    """Warnings that name each bad ticker, and each of `wanted` that has no prices.

    Raises:
        UserError: If no stock is left.
    """
    faults = list(prices.left_out.items())
    warnings = [f"{ticker}: Left out: {why}" for ticker, why in faults[:EXPLAINED]]
    if others := [ticker for ticker, _ in faults[EXPLAINED:]]:
        warnings.append(f"Also left out for want of usable prices: {listing(others, 500)}.")
    if not prices.files:
        sought = f" for {listing(wanted, 5)}" if wanted else ""
        held = f"It has {listing(prices.unread, 5)}. " if prices.unread else ""
        advice = warnings[0] if warnings else f"{held}Check the tickers' spelling, and the dates."
        raise UserError(f"{name} has no usable prices{sought}. {advice}")
    present = matches(wanted, [*prices.files, *prices.left_out])
    if absent := [ticker for ticker in wanted if ticker not in present]:
        misspelt = prices.unread and 2 * len(absent) > len(wanted)
        hint = f" The prices have {listing(prices.unread, 3)}: check the spelling." * bool(misspelt)
        warnings.insert(
            0,
            f"There are no prices for {len(absent):,} of the {len(wanted):,} stocks: "
            f"{listing(absent, 20)}. If they are missing because they failed, the result is "
            f"flattered.{hint}",
        )
    return warnings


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
        lines.append(f"{first}: {' '.join(by_ticker[first])}{rest}")
    return lines


def coverage(universe: Universe) -> tuple[list[str], list[str]]:
    """Findings and warnings on how many stocks there are, and where they are missing."""
    dates, counts = universe.dates, (universe.grid >= 0).sum(axis=1)
    if not counts.any():
        raise UserError(
            f"No member has a bar from {when(dates[0])} to {when(dates[-1])}. Check the dates in "
            "dataset.members."
        )
    usual = int(np.median(counts[counts > 0]))
    findings = [
        f"{len(universe.markets):,} stocks on {len(dates):,} dates from {when(dates[0])} to "
        f"{when(dates[-1])}. On a usual date, {usual:,} members have a bar."
    ]
    warnings = []
    first = int(np.argmax(counts > 0))
    if first:
        findings.append(
            f"Membership begins on {when(dates[first])}. Earlier bars are only history."
        )
    if len(empty := dates[first:][counts[first:] == 0]):
        warnings.append(
            f"No member has a bar on {some_dates(empty)}, so nothing is forecast there. "
            "In dataset.members, leave the end empty for a stock that is still a member."
        )
    if (sparse := (counts > 0) & (counts <= FEW) & (10 * counts <= usual)).any():
        findings.append(f"Only {FEW} members or fewer have a bar on {some_dates(dates[sparse])}.")
    days = dict(zip(universe.tickers, universe.bar_days, strict=True))
    if ended := [ticker for ticker, own in days.items() if own[-1] < len(dates) - EARLY]:
        findings.append(f"The bars of {listing(ended, 5)} end early. Their earlier days all count.")
    if absent := [ticker for ticker, own in days.items() if (np.diff(own) > LONG_ABSENCE).any()]:
        findings.append(
            f"Absent for over {LONG_ABSENCE} dates and then back: {listing(absent, 5)}. A move "
            "across an absence is never a one-day label."
        )
    return findings, warnings


def strays(dates: pd.DatetimeIndex) -> list[str]:
    """The sentence on the dates that were left out for having too few bars, if there are any."""
    if dates.empty:
        return []
    return [
        f"Left out {some_dates(dates)} on which at most a tenth of the usual stocks have a bar."
    ]


def some_dates(dates: pd.DatetimeIndex) -> str:
    """A count of dates for a message, with all of them or the first and the last."""
    if len(dates) == 1:
        return when(dates[0])
    shown = [when(date) for date in (dates if len(dates) <= 4 else dates[[0, -1]])]
    return f"{len(dates):,} dates ({(', ' if len(dates) <= 4 else ', ..., ').join(shown)})"
