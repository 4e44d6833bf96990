"""A market's bars and side data, on one clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.attributes import Attributes
from nextbell.data.quotes import quotes_like
from nextbell.data.side import Side

PRICES = ("open", "high", "low", "close")  # The columns that a split or a dividend rescales.
BAR_COLUMNS = (*PRICES, "volume")


@dataclass(frozen=True)
class Market:
    """One instrument's bars and side data, with the times at which they became known.

    Attributes:
        bars: Indexed by local date. It has `close`, any of `open`, `high`, `low` and `volume`, and
            the user's own columns that a feature set asks for.
        closes: When each bar became known, in UTC.
        issues: When each bar's forecast is issued, in UTC.
        calendar: A name from exchange-calendars, if the exchange is known.
        issued: `close`, or `pre_open` for forecasts that wait until just before the next open.
        side: Side data by name.
        findings: How the data was read.
        warnings: Those findings that bear on a result. Every output shows them first.
        quotes: By date, the `close` and the `volume` as they were traded, and whether that close is
            `known`. Where it is not, it is the source's own. None if the bars are those quotes.
        symbol: Its ticker at the exchange, where `name` is another, such as that of its file.
        attributes: Of a market that stands alone, or of a universe's clock: each attribute's table.
            `Universe.attribute` reads them.
    """

    name: str
    bars: pd.DataFrame
    closes: pd.DatetimeIndex
    issues: pd.DatetimeIndex
    calendar: str | None = None
    issued: str = "close"
    side: Mapping[str, Side] = field(default_factory=dict)
    findings: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    quotes: pd.DataFrame | None = field(default=None, repr=False)
    attributes: Attributes = field(default_factory=dict, repr=False)
    symbol: str | None = None

    @classmethod
    def of(
        cls,
        bars: pd.DataFrame,
        name: str = "prices",
        calendar: str | None = None,
        issued: str = "close",
        findings: tuple[str, ...] = (),
    ) -> Self:
        """Put clean bars on the clock of `calendar`."""
        if issued not in ("close", "pre_open"):
            raise UserError(f"issued={issued} is not known. Use issued=close or issued=pre_open.")
        dates = pd.DatetimeIndex(bars.index)
        if issued == "pre_open" and (not calendar or calendars.spacing(dates) < calendars.DAY):
            raise UserError(
                "issued=pre_open needs daily bars and the exchange's opening times. "
                "Set dataset.calendar, for example to XNYS."
            )
        hours = calendars.hours(dates, calendar)
        issues = hours.closes
        if issued == "pre_open":
            before_open = hours.next_opens - calendars.SECOND
            issues = before_open.where(before_open > hours.closes, hours.closes)
        return cls(name, bars, hours.closes, issues, calendar, issued, findings=findings)

    def __len__(self) -> int:
        return len(self.bars)

    @property
    def dates(self) -> pd.DatetimeIndex:
        """Each bar's date."""
        return pd.DatetimeIndex(self.bars.index)

    @property
    def close(self) -> pd.Series:
        """Each bar's closing price, by date."""
        return self.bars["close"]

    def quote_table(self) -> pd.DataFrame:
        """`quotes`, also where the bars themselves are those."""
        return quotes_like(self.bars) if self.quotes is None else self.quotes

    def with_side(self, side: Mapping[str, Side]) -> Self:
        """A copy that holds this side data too. Without a calendar, it is known a day later."""
        if not self.calendar:
            # The exchange may be anywhere, so only what was known before a bar's UTC day is safe.
            side = {name: records.delayed(calendars.DAY) for name, records in side.items()}
        return replace(self, side={**self.side, **side})

    def known_at(self, time: pd.Timestamp) -> Self:
        """The market as it stood at `time`."""
        side = {name: records.known_at(time) for name, records in self.side.items()}
        return replace(self.between(0, int(self.closes.searchsorted(time, "right"))), side=side)

    def between(self, start: int, stop: int) -> Self:
        """The bars from position `start` up to, but without, position `stop`."""
        rows = slice(start, stop)
        attributes = {name: table.iloc[rows] for name, table in self.attributes.items()}
        bars, closes, issues = self.bars.iloc[rows], self.closes[rows], self.issues[rows]
        quotes = self.quotes
        if quotes is not None:
            quotes = quotes.iloc[
                : quotes.index.searchsorted(bars.index[-1], "right") if len(bars) else 0
            ]
        return replace(
            self, bars=bars, closes=closes, issues=issues, quotes=quotes, attributes=attributes
        )

    def dates_ahead(self, rows: np.ndarray, bars: int) -> pd.DatetimeIndex:
        """The date `bars` bars after each row; past the last bar, by the calendar."""
        return self.dates.append(calendars.following(self.dates, self.calendar, bars))[rows + bars]
