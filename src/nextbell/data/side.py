"""Data beside the prices, each record with the time at which it became known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.core.storable import Storable
from nextbell.data.tickers import label, same_label

TICKER = "ticker"
DISTANT_PAST = pd.Timestamp("1900-01-01", tz="UTC")


@dataclass(frozen=True)
class Side:
    """The records of one source, in the order in which they became known.

    Attributes:
        records: Indexed by the time at which each became known (UTC, ascending). A record with a
            ticker, in the categorical column `ticker`, concerns that instrument alone.
        describes: For each record, the UTC start of the period that it measures.
        max_age: How long after it became known a value is carried forward.
        left_out: Why there are no records, for a series that the run goes on without.
        revised: The series as last revised, which nobody had on the day. No forecast reads it,
            unless the switch `revisions` puts it in this one's place.
        ticker: The member of a universe whose own records these are.

    Example:
        >>> known = pd.to_datetime(["2024-01-10", "2024-02-10"], utc=True)
        >>> records = pd.DataFrame({"rate": [5.0, 5.5]}, known)
        >>> side = nextbell.Side(records, describes=known, max_age=pd.Timedelta(days=40))
        >>> side.latest(pd.to_datetime(["2024-01-09", "2024-02-09"], utc=True))["rate"].tolist()
        [nan, 5.0]
    """

    records: pd.DataFrame
    describes: pd.DatetimeIndex
    max_age: pd.Timedelta
    left_out: str = ""
    revised: "Side | None" = None
    ticker: str | None = None

    @classmethod
    def absent(cls, columns: Sequence[str], reason: str) -> Self:
        """A series that is left out. It keeps its columns, whose values are all missing."""
        never = pd.DatetimeIndex([], tz="UTC", name="known").as_unit("ns")
        records = pd.DataFrame(index=never, columns=list(columns), dtype=float)
        return cls(records, never.rename(None), pd.Timedelta(0), reason)

    @property
    def times(self) -> pd.DatetimeIndex:
        """When each record became known."""
        return pd.DatetimeIndex(self.records.index)

    def count_at(self, times: pd.DatetimeIndex) -> np.ndarray:
        """The as-of join: how many records are known at each of `times`."""
        return np.searchsorted(_utc(self.times), _utc(times), "right")

    def known_at(self, time: pd.Timestamp) -> Self:
        """The records that were known at `time`. Later revisions are not among them."""
        count = int(self.count_at(pd.DatetimeIndex([time]))[0])
        return replace(self._rows(slice(count)), revised=None)

    def delayed(self, delay: pd.Timedelta) -> Self:
        """The same records, each known `delay` later."""
        revised = self.revised.delayed(delay) if self.revised else None
        return replace(self, records=self.records.set_axis(self.times + delay), revised=revised)

    def of_ticker(self, ticker: str) -> Self:
        """The records for one member of a universe: its own, and those that name no ticker."""
        if TICKER not in self.records:
            return self
        own = [self._by_ticker[name] for name in {"", label(ticker)} if name in self._by_ticker]
        side = self._rows(np.sort(np.concatenate([np.empty(0, int), *own])))
        revised = self.revised.of_ticker(ticker) if self.revised else None
        records = side.records.drop(columns=TICKER)
        return replace(side, records=records, revised=revised, ticker=ticker)

    def of_market(self, name: str, key: str) -> Self:
        """The records for a market that stands alone, without a `ticker` column.

        Records of one ticker serve any market. Among several, the market's `name` must be one, or
        the error names `key`, the setting that chooses.
        """
        if TICKER not in self.records:
            return self
        # The categories also hold the tickers whose records are not yet known.
        tickers = [name for name in self.records[TICKER].astype("category").cat.categories if name]
        if all(same_label(ticker, tickers[0]) for ticker in tickers):
            return replace(self, records=self.records.drop(columns=TICKER))
        if not any(same_label(ticker, name) for ticker in tickers):
            raise UserError(
                f"The side data holds several tickers, and {name} is not among them. Set {key} to "
                f"one of {listing(tickers)}."
            )
        return replace(self.of_ticker(name), ticker=None)

    def latest(self, times: pd.DatetimeIndex) -> pd.DataFrame:
        """(times, columns): each column's last known value at `times`; NaN once it is too old."""
        values = self.records.to_numpy(dtype=float)
        # Row 0 stands for "nothing known yet".
        values = np.vstack([np.full((1, values.shape[1]), np.nan), values])
        known = np.r_[np.datetime64("NaT", "ns"), _utc(self.times)]
        seen = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
        source = np.maximum.accumulate(seen, axis=0)[self.count_at(times)]
        fresh = _utc(times)[:, None] - known[source] <= self.max_age.to_timedelta64()
        latest = np.where(fresh, np.take_along_axis(values, source, axis=0), np.nan)
        return pd.DataFrame(latest, columns=self.records.columns)

    @cached_property
    def _by_ticker(self) -> dict[str, np.ndarray]:
        labels = self.records[TICKER].astype("category").map(label)
        return dict(self.records.groupby(labels.to_numpy(), sort=False).indices)

    def _rows(self, rows: slice | np.ndarray) -> Self:
        return replace(self, records=self.records.iloc[rows], describes=self.describes[rows])


def _utc(times: pd.DatetimeIndex) -> np.ndarray:
    return times.as_unit("ns").tz_convert(None).to_numpy()


class Source(Storable):
    """Where a `Side` comes from. A subclass needs only `load`.

    Example:
        >>> class Weather(nextbell.Source):
        ...     def load(self, data_dir, refresh=False):
        ...         known = pd.to_datetime(["2024-01-10 06:00", "2024-01-11 06:00"], utc=True)
        ...         records = pd.DataFrame({"rain": [0.0, 4.2]}, known)
        ...         return nextbell.Side(records, known.normalize(), pd.Timedelta(days=2))
        >>> Weather().load(data_dir=".").records["rain"].tolist()
        [0.0, 4.2]
    """

    def load(self, data_dir: Path, refresh: bool = False) -> Side:
        """Read the records as they stood on each day.

        With `refresh`, first fetch what the publisher has added. A source without a publisher just
        reads its file again, and a failed refresh leaves what is kept in use.
        """
        raise NotImplementedError

    def load_with_revisions(self, data_dir: Path) -> Side:
        """As `load`, and with `Side.revised` if the source has figures that came later."""
        return self.load(data_dir)

    def due(self, time: pd.Timestamp) -> pd.Timestamp:
        """At `time`, the newest record is overdue if it became known before the time returned.

        By default nothing is ever overdue, though a value is still missing after its `max_age`.
        """
        return DISTANT_PAST

    def answered_since(self, data_dir: Path, time: pd.Timestamp) -> bool:
        """Whether a refresh has succeeded since `time`, so that the publisher has nothing newer."""
        return False

    def serves(self, region: str | None) -> bool:
        """Whether there is anything to load for a market in `region`; None is any region."""
        return True
