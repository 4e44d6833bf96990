"""What all datasets of many stocks share: membership, the choice of stocks, and one clock."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.core.findings import Code, Finding, with_code
from nextbell.core.storable import OwnFile, Reach
from nextbell.data import calendars
from nextbell.data.datasets import coverage, overlap
from nextbell.data.datasets.base import Dataset, parse_date
from nextbell.data.datasets.quotes import scaled_with_hindsight
from nextbell.data.market import BAR_COLUMNS
from nextbell.data.readers.intervals import intervals_table, within
from nextbell.data.readers.members import read_members
from nextbell.data.readers.notes import MANY
from nextbell.data.readers.prices.price_file import AllPrices
from nextbell.data.readers.prices.read import Prices, read_all_prices
from nextbell.data.tickers import label, matches
from nextbell.data.universe import NO_MEMBERSHIP, Universe

USUAL_DAYS = 20  # The dates before a date that say how many stocks usually trade.

Bars = dict[str, pd.DataFrame]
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

    No later row removes an earlier one, since that would remove the stocks that went on to fail.

    - A close at or below zero, or rows of one date that differ, cost only those rows. A ticker
      without a usable bar is named and left out.
    - Prices that were filled in before a listing or after a delisting are left out. A column of
      delisting returns is used, and a permanent id such as `PERMNO` outranks the ticker.
    - A stock's features count its own bars. After more than 250 days without one, its history
      starts anew.
    - A date with at most a tenth of the usual number of stocks, which is the median of the 20 dates
      before, is left out as a holiday.
    - A column that only some stocks have is missing for the others.
    - In `members`, a month or a year means its last day, and an end that is empty, `present` or in
      9999 has not come yet. A stock that is never a member is not read.
    - A draw depends on the list and the seed alone, so a drawn member without prices is named and
      not replaced. Without `members`, the list is the stocks that have a bar on `draw_date`.

    Attributes:
        members: A file that says who was a member when: intervals of `ticker`, `start` and `end`,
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

    Example:
        >>> class Warehouse(nextbell.UniverseDataset):
        ...     def read_all(self, data_dir, tickers):
        ...         return self.read_all_in_frame(stocks, tickers)  # A row a stock and date.
        >>> len(Warehouse().load(data_dir=".").tickers)
        8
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
        """The membership intervals: rows of `ticker`, `start` and `end`. None if they are unknown.

        Both dates are inclusive, and NaT is an open end.
        """
        if self.members is None:
            return None
        return read_members(Path(str(self.members)), self.reading_of("members_"))

    def other_files(self) -> list[Path]:
        """The files of `members` and `attributes`."""
        members = [] if self.members is None else [Path(str(self.members))]
        return [path.expanduser() for path in (*members, *self.attribute_files())]

    def read_all_in_frame(self, frame: Prices, tickers: list[str] | None) -> AllPrices:
        """The bars of `tickers` in a long or wide DataFrame, or in a file or a folder."""
        return read_all_prices(frame, tickers=tickers, ignored=self.other_files(), **self.reading())

    def served(
        self, data_dir: Path, issued: str = "close", given: Prices | None = None
    ) -> Universe:
        intervals = self.chosen_intervals(self.spells(data_dir))
        prices = self._prices(data_dir, self.wanted(intervals), given)
        return self.universe(prices, intervals, issued)

    def continuing(
        self, known: Universe, data_dir: Path, issued: str = "close", given: Prices | None = None
    ) -> Universe:
        """Only the run's last year and what follows it is cleaned, for most stocks."""
        intervals = self.chosen_intervals(self.spells(data_dir))
        wanted = self.wanted(intervals)
        since = known.dates[-min(overlap.OVERLAP, len(known))].normalize()
        prices = None
        if self.draw is None and len(known) >= 2 * overlap.OVERLAP:
            prices = self._prices_since(since, known, data_dir, wanted, given)
        if prices is None:
            whole = self._prices(data_dir, wanted, given)
            return self.universe(whole, intervals, issued, overlap.not_expected(known))
        if intervals is not None:
            intervals = intervals.assign(start=intervals["start"].fillna(since).clip(lower=since))
        recent = self.universe(prices, intervals, issued, overlap.ended_before(known, since))
        # The run's own warnings stand for the earlier years, and for a vendor's habits.
        habits = with_code(Code.STALE_OPENS, recent.warnings)
        warnings = [*known.warnings, *(text for text in recent.warnings if text not in habits)]
        return replace(recent, warnings=tuple(dict.fromkeys(warnings)))

    def closes_of(
        self, ticker: str, data_dir: Path, given: Prices | None = None
    ) -> pd.Series | None:
        """The closes of any one ticker of the source, or of those `given`; None if it is absent."""
        try:
            files = self._prices(data_dir, [ticker], given).files
        except UserError:
            return None
        found = matches([ticker], files)
        if not found:
            return None
        return files[found[ticker]].bars["close"]

    def named(self) -> list[str] | None:
        """`tickers` as a list of text."""
        if self.tickers is None:
            return None
        if isinstance(self.tickers, str | int) or not self.tickers:
            raise UserError("dataset.tickers is a list of tickers, as in [AAPL,MSFT].")
        return list({label(ticker): str(ticker) for ticker in self.tickers}.values())

    def chosen_intervals(self, intervals: pd.DataFrame | None) -> pd.DataFrame | None:
        """Those of `intervals` that are left by the span, by `tickers` and by `draw`."""
        if intervals is None:
            return None
        if self.members_only:
            raise UserError("dataset.members_only takes the place of dataset.members. Set one.")
        named = self.named()
        if named:
            intervals = intervals[
                intervals["ticker"].isin(matches(intervals["ticker"].unique(), named))
            ]
        if self.draw is not None:
            day = self._draw_day()
            intervals = self._drawn_from(within(intervals, day, day)["ticker"].tolist())
        intervals = within(intervals, *self.span())
        if intervals.empty:
            among = " of dataset.tickers" if named else ""
            raise UserError(
                f"No stock{among} is a member between dataset.start={self.start} and "
                f"dataset.end={self.end}. Check them against the list of members."
            )
        return intervals

    def wanted(self, intervals: pd.DataFrame | None) -> list[str] | None:
        """The tickers to read, or None for all. One that is never a member has no use."""
        if intervals is None:
            return self.named()
        return sorted(set(intervals["ticker"]))

    def universe(
        self,
        prices: AllPrices,
        intervals: pd.DataFrame | None,
        issued: str,
        ended: Collection[str] = (),
    ) -> Universe:
        """The stocks of `prices` on one clock, with the membership of `intervals`.

        The stocks that have `ended`, whose earlier bars the caller has, are not missed.
        """
        name = str(self.name or "universe")
        wanted = self.wanted(intervals) or []
        prices = replace(prices, files=self.usable(prices.files))
        warnings = coverage.missing_stocks(name, prices, wanted, ended)
        warnings += self._never_members(wanted)
        bars, no_stocks = self._only_stocks(prices)
        warnings += no_stocks + scaled_with_hindsight(bars.values())
        bars, stray = _without_stray_dates(_with_same_columns(bars))

        if intervals is None:
            universe = self._without_list(bars, name, issued)
        else:
            respelt = intervals.assign(ticker=intervals["ticker"].map(matches(wanted, bars)))
            universe = Universe.of_bars(bars, respelt, name, self.calendar, issued)
        universe = universe.with_markets(
            lambda market: replace(market, quotes=prices.files[market.name].quotes)
        )
        return self._described(universe, prices, warnings, stray)

    def _prices(self, data_dir: Path, tickers: list[str] | None, given: Prices | None) -> AllPrices:
        if given is None:
            return self.read_all(data_dir, tickers)
        return self.read_all_in_frame(given, tickers)

    def _prices_since(
        self,
        since: pd.Timestamp,
        known: Universe,
        data_dir: Path,
        tickers: list[str] | None,
        given: Prices | None,
    ) -> AllPrices | None:
        """The bars from `since` on, and all of a stock that needs them. None if most do."""
        try:
            recent = replace(self, start=since)._prices(data_dir, tickers, given)
            doubtful = overlap.needing_history(recent, known, since)
            if 2 * len(doubtful) >= len(recent.files):
                return None
            if not doubtful:
                return recent
            whole = self._prices(data_dir, doubtful, given)
        except UserError:
            return None  # The whole file says best what is wrong.
        files = {ticker: file for ticker, file in recent.files.items() if ticker not in doubtful}
        for ticker in whole.files.keys() & doubtful:
            files[ticker] = overlap.without_stray_bars(whole.files[ticker], known)
        return replace(recent, files=dict(sorted(files.items())), left_out=whole.left_out)

    def _never_members(self, wanted: list[str]) -> list[str]:
        """A warning on those of `tickers` that the list of members leaves out."""
        named = self.named() or []
        listed = matches(named, wanted)
        unlisted = [ticker for ticker in named if ticker not in listed]
        if self.draw is not None or not unlisted:
            return []
        return [f"Left out {listing(unlisted)}: not a member on any of the run's dates."]

    def _only_stocks(self, prices: AllPrices) -> tuple[Bars, list[str]]:
        """The bars without those of indices and funds, and a warning if there were any."""
        bars = {ticker: file.bars for ticker, file in prices.files.items()}
        others = [ticker for ticker in bars if NO_STOCK.fullmatch(label(ticker))]
        if self.tickers is not None or len(others) in (0, len(bars)):
            return bars, []
        warning = (
            f"Left out the indices and funds among the stocks: {listing(others, 8)}. To keep "
            "them, name all that are wanted in dataset.tickers."
        )
        return {ticker: own for ticker, own in bars.items() if ticker not in others}, [warning]

    def _without_list(self, bars: Bars, name: str, issued: str) -> Universe:
        """The universe where no list of members is given, so that only the bars tell."""
        intervals = None
        if self.draw is not None:
            intervals = self._drawn_from(_first_to_trade(bars, self._draw_day()))
            bars = {ticker: bars[ticker] for ticker in intervals["ticker"]}
        universe = Universe.of_bars(bars, intervals, name, self.calendar, issued)
        if not self.members_only:
            return replace(universe, warnings=(NO_MEMBERSHIP,))
        members = universe.members & universe.table("close").notna().to_numpy()
        return replace(universe, warnings=(), members=members)

    def _described(
        self, universe: Universe, prices: AllPrices, warnings: list[str], stray: pd.DatetimeIndex
    ) -> Universe:
        """`universe` with all its findings and warnings, the most important first."""
        findings, gaps = coverage.of_members(universe)
        if self.draw is not None:
            findings.append(f"Drawn with seed {self.seed} from the list of {self.draw_date}.")
        elif self.tickers is None and prices.unread:
            findings.append(f"Never members, and so not read: {listing(prices.unread)}.")
        if self.tickers is not None and not universe.warnings:
            warnings = [CHOSEN_BY_NAME, *warnings]
        own_findings, own_warnings = coverage.of_stocks(prices, universe.tickers)
        warnings = [*universe.warnings, *warnings, *gaps, *prices.warnings, *own_warnings]
        if len(stray) > MANY * len(universe):
            warnings += coverage.stray_dates(stray)
        else:
            findings += coverage.stray_dates(stray)
        distinct = dict.fromkeys([*warnings, *findings, *prices.findings, *own_findings])
        return replace(universe, findings=tuple(distinct), warnings=tuple(warnings))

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


def _first_to_trade(bars: Bars, date: pd.Timestamp) -> list[str]:
    """The tickers that have a bar on the first trading day in the week from `date`."""
    weeks = {ticker: own[date : date + 6 * calendars.DAY].index for ticker, own in bars.items()}
    first = min((dates[0] for dates in weeks.values() if len(dates)), default=None)
    return [ticker for ticker, dates in weeks.items() if first in dates[:1]]


def _without_stray_dates(bars: Bars) -> tuple[Bars, pd.DatetimeIndex]:
    """The bars without their stray dates, and those dates.

    On such a date at most a tenth as many stocks trade as on the dates before. It is a holiday, or
    a day that the vendor missed. On the clock, it would read as a suspension of all the other
    stocks. No later date plays a part.
    """
    dates = np.concatenate([table.index.to_numpy() for table in bars.values()])
    counts = pd.Series(dates, copy=False).value_counts(dropna=False).sort_index()
    usual = counts.rolling(USUAL_DAYS, min_periods=1).median().shift()
    stray = pd.DatetimeIndex(counts.index[10 * counts <= usual])
    if stray.empty:
        return bars, stray
    kept = {ticker: table[~table.index.isin(stray)] for ticker, table in bars.items()}
    return {ticker: table for ticker, table in kept.items() if len(table)}, stray


def _with_same_columns(bars: Bars) -> Bars:
    """Give every stock each column that any has, so that all of them have the same features."""
    seen = dict.fromkeys(name for table in bars.values() for name in table.columns)
    columns = [*(n for n in BAR_COLUMNS if n in seen), *(n for n in seen if n not in BAR_COLUMNS)]
    return {
        ticker: table if list(table.columns) == columns else table.reindex(columns=columns)
        for ticker, table in bars.items()
    }
