"""Another market's opens and closes, as side data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.core.storable import Ticker
from nextbell.data import calendars
from nextbell.data.datasets.yahoo import Yahoo
from nextbell.data.market import PRICES
from nextbell.data.quotes import extend
from nextbell.data.side import DISTANT_PAST, Side, Source


@dataclass
class OtherMarket(Source):
    """Another market's daily prices, with a record at each open and at each close.

    Every record has `level`, the log price. A close also has `move`, its log return, `finish`, its
    distance from the middle of the day's range, and `volatility`, which includes that move.

    Attributes:
        name: The prices are kept as DATA_DIR/prices/NAME.csv.
        ticker: Yahoo's symbol, by which they are downloaded.
        calendar: The exchange, whose hours say when each record became known.
        delay: How long after the calendar's close the price is final.
        max_age: How long a record is carried forward.
    """

    reaches = (Ticker("ticker", into="name"),)

    name: str
    ticker: str
    calendar: str
    delay: str = "0min"
    max_age: str = "14D"

    def load(self, data_dir: Path, refresh: bool = False) -> Side:
        """The kept prices and, with `refresh`, Yahoo's newer ones.

        Those end with the bar that is still trading. Its open is needed, and its close has a time
        that is still to come, so no forecast sees it.
        """
        dataset = Yahoo(name=self.name, ticker=self.ticker, calendar=self.calendar)
        bars = dataset.read(data_dir).bars
        if refresh:
            try:
                newer = extend(bars, dataset.current().bars)
                return self._awaiting(self._side(newer, live=True))
            except UserError as error:
                notice(f"{self.name} could not be refreshed: {error}")
        return self._side(bars, live=False)

    def due(self, time: pd.Timestamp) -> pd.Timestamp:
        """The last open or close that the calendar lists at or before `time`."""
        bells = self._bells(time - pd.Timedelta(self.max_age), time)
        return bells[-1] if len(bells) else DISTANT_PAST

    def _side(self, bars: pd.DataFrame, live: bool) -> Side:
        """A record at each close and at each real open. With `live`, the last bar may be open."""
        hours = calendars.hours(pd.DatetimeIndex(bars.index), self.calendar)
        level = np.log(bars["close"])
        move = level.diff()
        volatility = np.sqrt((move**2).ewm(span=40, min_periods=10).mean())
        middle = np.log(bars.get("high", np.nan) * bars.get("low", np.nan)) / 2
        columns = {"level": level, "move": move, "finish": level - middle}
        closes = pd.DataFrame(columns | {"volatility": volatility.where(volatility > 0)})
        records = [closes.set_axis(hours.closes + pd.Timedelta(self.delay))]
        days = [bars.index]
        if "open" in bars:
            # Where a vendor has only closes it copies them into the open, which is not yet known.
            flat = bars.filter(PRICES).eq(bars["close"], axis=0).all(axis=1).to_numpy(copy=True)
            if live and len(flat) > 1:
                flat[-1] &= flat[-2]  # A bar that has only just opened is flat too.
            real = hours.regular & ~flat
            records.append(np.log(bars["open"]).to_frame("level").set_axis(hours.opens)[real])
            days.append(bars.index[real])
        table = pd.concat(records)
        order = np.argsort(table.index, kind="stable")
        describes = pd.DatetimeIndex(np.concatenate(days)).tz_localize("UTC")
        return Side(table.iloc[order], describes[order], pd.Timedelta(self.max_age))

    def _awaiting(self, side: Side) -> Side:
        """With an empty record at each later bell: Yahoo was asked, and had nothing for it.

        Yahoo lacks some sessions for good. The test went on without them, so a forecast does too.
        """
        last = side.times[-1]
        bells = self._bells(last + calendars.SECOND, last + side.max_age)
        records = pd.concat([side.records, side.records.iloc[:0].reindex(bells)])
        return Side(
            records, pd.DatetimeIndex(side.describes.append(bells.normalize())), side.max_age
        )

    def _bells(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DatetimeIndex:
        """The opens and closes from `start` to `end`, but for sessions that are only assumed."""
        sessions = calendars.sessions(self.calendar, start, end)
        sessions = sessions[~sessions["assumed"]]
        closes = sessions["close"] + pd.Timedelta(self.delay)
        bells = pd.DatetimeIndex(pd.concat([sessions["open"], closes]))
        return bells[(bells >= start) & (bells <= end)].sort_values()
