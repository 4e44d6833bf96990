"""What all datasets of many stocks share: membership, the choice of stocks, and one clock."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.core.findings import Code, Finding
from nextbell.core.storable import OwnFile, Reach
from nextbell.data import calendars
from nextbell.data.datasets.base import Dataset, parse_date
from nextbell.data.datasets.quotes import scaled_with_hindsight
from nextbell.data.market import BAR_COLUMNS
from nextbell.data.readers.intervals import intervals_table, within
from nextbell.data.readers.members import read_members
from nextbell.data.readers.notes import MANY, when
from nextbell.data.readers.prices.price_file import AllPrices
from nextbell.data.readers.prices.read import Prices, read_all_prices
from nextbell.data.tickers import label, matches
from nextbell.data.universe import NO_MEMBERSHIP, Universe

USUAL_DAYS = 20  # The dates before a date that say how many stocks usually trade.

Bars = dict[str, pd.DataFrame]


def without_stray_dates(bars: Bars) -> tuple[Bars, pd.DatetimeIndex]:
    """The bars without their stray dates, and those dates.

    On such a date at most a tenth as many stocks trade as on the dates before. It is a holiday, or
    a day that the vendor missed. On the clock, it would read as a suspension of all the other
    stocks. No later date plays a part.
    """
    dates = np.concatenate([table.index.to_numpy() for table in bars.values()])
    counts = pd.Series(dates).value_counts().sort_index()
    usual = counts.rolling(USUAL_DAYS, min_periods=1).median().shift()
    stray = pd.DatetimeIndex(counts.index[10 * counts <= usual])
    if stray.empty:
        return bars, stray
    kept = {ticker: table[~table.index.isin(stray)] for ticker, table in bars.items()}
    return {ticker: table for ticker, table in kept.items() if len(table)}, stray


def with_same_columns(bars: Bars) -> Bars:
    """Give every stock each column that any has, so that all of them have the same features."""
    seen = dict.fromkeys(name for table in bars.values() for name in table.columns)
    columns = [*(n for n in BAR_COLUMNS if n in seen), *(n for n in seen if n not in BAR_COLUMNS)]
    return {
        ticker: table if list(table.columns) == columns else table.reindex(columns=columns)
        for ticker, table in bars.items()
    }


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
        line = f"{first}: {' '.join(by_ticker[first])}{rest}"
        example = by_ticker[first][0]
        lines.append(example.reworded(line) if isinstance(example, Finding) else line)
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


# The labels of indices, of mainland China and as Yahoo writes them, and of China's listed funds.
NO_STOCK = re.compile(r"\^.*|(\d{1,3}|(5\d|88|99)\d{4})@sh|(399|1[568]\d)\d{3}@sz|899\d{3}@bj")
CHOSEN_BY_NAME = Finding(
    "The stocks were chosen by name, in dataset.tickers. A choice that was made today flatters the "
    "past, whatever their membership.",
    Code.SURVIVORSHIP,
)


@dataclass(kw_only=True)
class UniverseDataset(Dataset):
    """A source of many stocks' bars, which loads a `Universe`. A subclass writes `read_all`.

    Attributes:
        members: A file that says who was a member when: spells of `ticker`, `start` and `end`,
            whole lists or weights by date, or a log of changes.
        members_columns: That file's name for each role, such as `{start: opt-in}`.
        members_where: Its rows to keep, such as `{index: SPX}`.
        members_date_format: The form of that file's dates, if they could be read two ways.
        members_sheet: Its sheet, if it is a workbook with several.
        members_encoding: Its encoding, if it is text in an unusual one.
        members_only: Says that the prices hold each stock only while it was a member.
        tickers: Keep only these stocks.
        draw: Keep so many stocks, drawn by `seed` from the members of `draw_date`. They are the
            universe from that date on, and their earlier bars serve only as history.
        draw_date: The day whose members are drawn from.
        seed: For the draw, and for simulated prices.
        price_limit: One limit on every stock's move in a day, such as 0.1, for the backtest.
            Mainland China's limits follow from the calendar.
    """

    reaches: ClassVar[tuple[Reach, ...]] = (*Dataset.reaches, OwnFile("members"))

    members: str | None = None
    members_columns: dict[str, str] | None = None
    members_where: dict[str, Any] | None = None
    members_date_format: str | None = None
    members_sheet: str | None = None
    members_encoding: str | None = None
    members_only: bool = False
    tickers: list[str] | None = None
    draw: int | None = None
    draw_date: Any = None
    seed: int = 0
    price_limit: float | None = None

    def read_all(self, data_dir: Path, tickers: list[str] | None) -> AllPrices:
        """The bars of `tickers` from `start` to `end`, or with None those of every stock."""
        raise NotImplementedError

    def spells(self, data_dir: Path) -> pd.DataFrame | None:
        """Membership by date, as rows of `ticker`, `start` and `end`. None if it is unknown."""
        if self.members is None:
            return None
        return read_members(Path(str(self.members)), self.reading_of("members_"))

    def read_all_in_frame(self, frame: Prices, tickers: list[str] | None) -> AllPrices:
        """The bars of `tickers` in a long or wide DataFrame, or in a file or a folder."""
        others = [Path(str(self.members)), *self.attribute_files()]
        return read_all_prices(frame, tickers=tickers, ignored=others, **self.reading())

    def served(
        self, data_dir: Path, issued: str = "close", given: Prices | None = None
    ) -> Universe:
        spells = self.chosen_intervals(self.spells(data_dir))
        if given is None:
            return self.universe(self.read_all(data_dir, self.wanted(spells)), spells, issued)
        return self.universe(self.read_all_in_frame(given, self.wanted(spells)), spells, issued)

    def closes_of(
        self, ticker: str, data_dir: Path, given: Prices | None = None
    ) -> pd.Series | None:
        """The closes of any one ticker of the source, or of those `given`; None if it is absent."""
        try:
            if given is None:
                files = self.read_all(data_dir, [ticker]).files
            else:
                files = self.read_all_in_frame(given, [ticker]).files
        except UserError:
            return None
        found = matches([ticker], files)
        return files[found[ticker]].bars["close"] if found else None

    def named(self) -> list[str] | None:
        """`tickers` as a list of text."""
        if self.tickers is None:
            return None
        if isinstance(self.tickers, str | int) or not self.tickers:
            raise UserError("dataset.tickers is a list of tickers, as in [AAPL,MSFT].")
        return list({label(ticker): str(ticker) for ticker in self.tickers}.values())

    def chosen_intervals(self, spells: pd.DataFrame | None) -> pd.DataFrame | None:
        """Those of `spells` that are left by the span, by `tickers` and by `draw`."""
        if spells is None:
            return None
        if self.members_only:
            raise UserError("dataset.members_only takes the place of dataset.members. Set one.")
        if named := self.named():
            spells = spells[spells["ticker"].isin(matches(spells["ticker"].unique(), named))]
        if self.draw is not None:
            day = self._draw_day()
            spells = self._drawn_from(within(spells, day, day)["ticker"].tolist())
        spells = within(spells, *self.span())
        if spells.empty:
            among = " of dataset.tickers" if named else ""
            raise UserError(
                f"No stock{among} is a member between dataset.start={self.start} and "
                f"dataset.end={self.end}. Check them against the list of members."
            )
        return spells

    def wanted(self, spells: pd.DataFrame | None) -> list[str] | None:
        """The tickers to read, or None for all. One that is never a member has no use."""
        return self.named() if spells is None else sorted(set(spells["ticker"]))

    def universe(self, prices: AllPrices, spells: pd.DataFrame | None, issued: str) -> Universe:
        """The stocks of `prices` on one clock, with the membership of `spells`."""
        name, wanted = str(self.name or "universe"), self.wanted(spells) or []
        prices = replace(prices, files=self.usable(prices.files))
        warnings = missing_stocks(name, prices, wanted)
        listed = matches(self.named() or (), wanted)
        if self.draw is None and (idle := [t for t in self.named() or () if t not in listed]):
            warnings.append(f"Left out {listing(idle)}: not a member on any of the run's dates.")
        bars = {ticker: file.bars for ticker, file in prices.files.items()}
        others = [ticker for ticker in bars if NO_STOCK.fullmatch(label(ticker))]
        if self.tickers is None and 0 < len(others) < len(bars):
            bars = {ticker: own for ticker, own in bars.items() if ticker not in others}
            warnings.append(
                f"Left out the indices and funds among the stocks: {listing(others, 8)}. To keep "
                "them, name all that are wanted in dataset.tickers."
            )
        warnings += scaled_with_hindsight(bars.values())
        bars, stray = without_stray_dates(with_same_columns(bars))
        if spells is not None:
            spells = spells.assign(ticker=spells["ticker"].map(matches(wanted, bars)))
        universe = self._with_members(bars, spells, name, issued).with_markets(
            lambda market: replace(market, quotes=prices.files[market.name].quotes)
        )

        findings, gaps = coverage(universe)
        if self.draw is not None:
            findings.append(f"Drawn with seed {self.seed} from the list of {self.draw_date}.")
        elif self.tickers is None and prices.unread:
            findings.append(f"Never members, and so not read: {listing(prices.unread)}.")
        if self.tickers is not None and not universe.warnings:
            warnings.insert(0, CHOSEN_BY_NAME)
        own_findings, own_warnings = of_stocks(prices, universe.tickers)
        warnings = [*universe.warnings, *warnings, *gaps, *prices.warnings, *own_warnings]
        (warnings if len(stray) > MANY * len(universe) else findings).extend(strays(stray))
        findings = [*dict.fromkeys([*warnings, *findings, *prices.findings, *own_findings])]
        return replace(universe, findings=tuple(findings), warnings=tuple(warnings))

    def _with_members(
        self, bars: Bars, spells: pd.DataFrame | None, name: str, issued: str
    ) -> Universe:
        if spells is not None:
            return Universe.of_bars(bars, spells, name, self.calendar, issued)
        if self.draw is not None:
            day = self._draw_day()
            week = {key: table[day : day + 6 * calendars.DAY].index for key, table in bars.items()}
            first = min((dates[0] for dates in week.values() if len(dates)), default=None)
            spells = self._drawn_from([key for key, dates in week.items() if first in dates[:1]])
            bars = {ticker: bars[ticker] for ticker in spells["ticker"]}
        universe = Universe.of_bars(bars, spells, name, self.calendar, issued)
        members = universe.members
        if self.members_only:
            members = members & universe.table("close").notna().to_numpy()
        warnings = () if self.members_only else (NO_MEMBERSHIP,)
        return replace(universe, warnings=warnings, members=members)

    def _draw_day(self) -> pd.Timestamp:
        if self.draw_date is None:
            raise UserError(
                "dataset.draw needs dataset.draw_date, the day whose list to draw from."
            )
        return parse_date(self.draw_date, "dataset.draw_date")

    def _drawn_from(self, listed: list[str]) -> pd.DataFrame:
        if not isinstance(self.draw, int) or not 2 <= self.draw <= len(set(listed)):
            raise UserError(
                f"dataset.draw={self.draw} stocks cannot be drawn: it takes at least 2, and the "
                f"list of dataset.draw_date={self.draw_date} has {len(set(listed)):,}."
            )

        def lot(ticker: str) -> bytes:
            """The same on any machine, whatever the list's order."""
            return hashlib.sha256(f"{self.seed} {ticker}".encode()).digest()

        drawn = sorted(set(listed), key=lot)[: self.draw]
        return intervals_table((ticker, self._draw_day(), None) for ticker in drawn)
