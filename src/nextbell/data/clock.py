"""The clock: the dates of the bars, the times that belong to them, and what became known when."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.attributes import Attributes
from nextbell.data.side import Side


@dataclass(frozen=True, kw_only=True)
class Clock:
    """A sequence of bars in time, without their prices. A *day* is a position in that sequence.

    A `Market` is a clock with one instrument's prices, and a `Universe` one with any number.

    Attributes:
        dates: Each bar's local date or, for an intraday bar, its local time. They ascend.
        closes: When each bar became known, in UTC.
        issues: When each bar's forecast is issued, in UTC.
        calendar: The exchange's name in exchange-calendars, such as `XNYS`; None if it is unknown.
        issued: `close`, or `pre_open` for forecasts that wait until just before the next open.
        side: Side data by name.
        attributes: Each attribute's table, with a row a day. `Universe.attribute` reads them.
    """

    dates: pd.DatetimeIndex
    closes: pd.DatetimeIndex
    issues: pd.DatetimeIndex
    calendar: str | None = None
    issued: str = "close"
    side: Mapping[str, Side] = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        """The number of days."""
        return len(self.dates)

    def dates_ahead(self, days: np.ndarray, bars: int) -> pd.DatetimeIndex:
        """The date `bars` bars after each of `days`; past the last bar, by the calendar."""
        coming = calendars.following(self.dates, self.calendar, bars)
        return self.dates.append(coming)[days + bars]

    def days_of(self, dates: pd.Index) -> np.ndarray:
        """The day of each of `dates`, which are among the clock's."""
        own = self.dates.values
        # numpy searches integers several times as fast as times.
        return own.view("i8").searchsorted(dates.to_numpy(own.dtype).view("i8"))

    def with_side(self, side: Mapping[str, Side]) -> Self:
        """A copy that holds this side data too. Without a calendar, it is known a day later."""
        if not side:
            return self
        if not self.calendar:
            # The exchange may be anywhere, so only what was known before a bar's UTC day is safe.
            side = {name: records.delayed(calendars.DAY) for name, records in side.items()}
        return self.replacing_side({**self.side, **side})

    def replacing_side(self, side: Mapping[str, Side]) -> Self:
        """A copy whose only side data is `side`, at the times that its records have."""
        return replace(self, side=side)

    def clock_fields(self) -> dict[str, Any]:
        """The fields that every clock has, as the arguments for another one."""
        return {entry.name: getattr(self, entry.name) for entry in fields(Clock)}

    def _days_closed_by(self, time: pd.Timestamp) -> int:
        return int(self.closes.searchsorted(time, "right"))

    def _side_known_at(self, time: pd.Timestamp) -> dict[str, Side]:
        return {name: records.known_at(time) for name, records in self.side.items()}

    def _attributes_on(self, days: slice) -> Attributes:
        return {name: table.iloc[days] for name, table in self.attributes.items()}


def clock_of(dates: pd.Index, calendar: str | None = None, issued: str = "close") -> Clock:
    """The clock of bars that are dated `dates`, by the hours of the exchange `calendar`."""
    if issued not in ("close", "pre_open"):
        raise UserError(f"issued={issued} is not known. Use issued=close or issued=pre_open.")
    dates = pd.DatetimeIndex(dates)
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
    return Clock(dates=dates, closes=hours.closes, issues=issues, calendar=calendar, issued=issued)
