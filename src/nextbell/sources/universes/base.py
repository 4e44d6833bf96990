"""What all datasets of many stocks share: membership, the choice of stocks, and one clock."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.quoting import listing
from nextbell.core.storable import OwnFile, Reach
from nextbell.data import calendars
from nextbell.data.labels import label
from nextbell.data.universe import NO_MEMBERSHIP, Universe
from nextbell.readers.prices import PriceFile
from nextbell.readers.tickers import AllPrices, all_prices_from_frame, read_all_prices
from nextbell.sources.datasets.base import Dataset, default_data_dir, parse_date
from nextbell.sources.splice import Scale
from nextbell.sources.universes import cleaning, summary
from nextbell.sources.universes.members import drawn, read_members, spells_table, within

CHOSEN_BY_NAME = (
    "The stocks were chosen by name, in dataset.tickers. A choice that was made today flatters the "
    "past, whatever their membership."
)


@dataclass(kw_only=True)
class UniverseDataset(Dataset):
    """A source of many stocks' bars, which loads a `Universe`. A subclass writes `read_all`.

    Attributes:
        members: A file of `ticker`, `start` and `end`, inclusive, with a row for each spell in
            which a stock was a member. An empty end means that it still is.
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

    def served(self, data_dir: Path, issued: str = "close") -> Universe:
        spells = self.chosen_spells(self.spells(data_dir))
        return self.universe(self.read_all(data_dir, self.wanted(spells)), spells, issued)

    def load_from(
        self, prices: Path | pd.DataFrame, issued: str = "close", data_dir: Path | None = None
    ) -> Universe:
        spells = self.chosen_spells(self.spells(data_dir or default_data_dir()))
        if isinstance(prices, pd.DataFrame):
            read = self.read_all_in_frame(prices, self.wanted(spells))
        else:
            read = self.read_all_at(prices, self.wanted(spells))
        return self.given(self.universe(read, spells, issued), data_dir)

    def read_all_at(self, path: Path, tickers: list[str] | None) -> AllPrices:
        """The bars of `tickers` in a long or wide table's file."""
        return read_all_prices(path, tickers=tickers, **self.reading())

    def read_all_in_frame(self, frame: pd.DataFrame, tickers: list[str] | None) -> AllPrices:
        """The bars of `tickers` in a long or wide DataFrame."""
        return all_prices_from_frame(frame, tickers=tickers, **self.reading())

    def reading(self) -> dict[str, Any]:
        """The options that every reader of prices takes."""
        start, end = self.span()
        return {"timezone": calendars.zone(self.calendar), "start": start, "end": end}

    def named(self) -> list[str] | None:
        """`tickers` as a list of text."""
        if self.tickers is None:
            return None
        if isinstance(self.tickers, str | int) or not self.tickers:
            raise UserError("dataset.tickers is a list of tickers, as in [AAPL,MSFT].")
        return list({label(ticker): str(ticker) for ticker in self.tickers}.values())

    def chosen_spells(self, spells: pd.DataFrame | None) -> pd.DataFrame | None:
        """Those of `spells` that are left by the span, by `tickers` and by `draw`."""
        if spells is None:
            return None
        if self.members_only:
            raise UserError("dataset.members_only takes the place of dataset.members. Set one.")
        if named := self.named():
            spells = spells[spells["ticker"].map(label).isin([label(name) for name in named])]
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
        warnings = summary.missing_stocks(name, prices, wanted)
        listed = {label(ticker) for ticker in wanted}
        if self.draw is None and (
            idle := [t for t in self.named() or () if label(t) not in listed]
        ):
            warnings.append(f"Left out {listing(idle)}: not a member on any of the run's dates.")
        bars = {
            ticker: _as_last_quoted(file) if self._as_quoted else file.bars
            for ticker, file in prices.files.items()
        }
        bars, stray = cleaning.without_stray_dates(cleaning.with_same_columns(bars))
        if spells is not None:
            spelling = {label(ticker): ticker for ticker in bars}
            spells = spells.assign(ticker=spells["ticker"].map(label).map(spelling))
        universe = self._with_members(bars, spells, name, issued)
        if not self._as_quoted:
            universe = universe.with_markets(
                lambda market: replace(market, quotes=prices.files[market.name].quotes)
            )

        findings, gaps = summary.coverage(universe)
        if self.draw is not None:
            findings.append(f"Drawn with seed {self.seed} from the list of {self.draw_date}.")
        elif self.tickers is None and prices.unread:
            findings.append(f"Never members, and so not read: {listing(prices.unread)}.")
        if self.tickers is not None and not universe.warnings:
            warnings.insert(0, CHOSEN_BY_NAME)
        own_findings, own_warnings = summary.of_stocks(prices, universe.tickers)
        warnings = [*universe.warnings, *warnings, *gaps, *own_warnings]
        findings = [*warnings, *findings, *prices.findings, *stray, *own_findings]
        clock = replace(universe.clock, findings=tuple(findings), warnings=tuple(warnings))
        return replace(universe, clock=clock)

    def _with_members(
        self, bars: cleaning.Bars, spells: pd.DataFrame | None, name: str, issued: str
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
        return replace(universe, clock=replace(universe.clock, warnings=warnings), members=members)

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
        tickers = drawn(listed, self.draw, self.seed)
        return spells_table((ticker, self._draw_day(), None) for ticker in tickers)


def _as_last_quoted(prices: PriceFile) -> pd.DataFrame:
    """The bars at the scale of the last close as written, where the reader has undone a split."""
    last = prices.bars["close"].tail(1)
    quoted = 1.0 if prices.plain_close is None else (prices.plain_close[last.index] / last).item()
    return Scale(quoted, 1 / quoted).applied_to(prices.bars)
