"""How a universe that comes from a publisher is brought up to date."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.sources.universes.base import UniverseDataset


@dataclass(kw_only=True)
class PublishedUniverse(UniverseDataset):
    """A universe that is downloaded once and kept. A subclass writes `kept` and `download`."""

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        """The kept copy, if it can stand in for a download at `now`. It fetches nothing."""
        raise NotImplementedError

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """The publisher's members and bars that continue `known`. Nothing is kept."""
        raise NotImplementedError

    def latest(
        self, known: Market | Universe, data_dir: Path, now: pd.Timestamp
    ) -> Market | Universe:
        """The first that is current of the run's bars, the kept copy and a download."""
        if not calendars.has_next(known.dates, known.calendar, now):
            return known
        unended, run = self.unended(), Universe.of(known)
        at_hand = max(run, unended.kept(run, data_dir, now) or run, key=lambda u: u.dates[-1])
        if not calendars.has_next(at_hand.dates, known.calendar, now):
            return at_hand
        try:
            return unended.download(run, data_dir, now)
        except UserError as error:
            if super().due(at_hand) + self.settling <= now:
                missing = calendars.missing_bar(at_hand.dates, known.calendar)
                raise UserError(f"{missing} {error}") from error
            notice(f"Not refreshed: {error}")
            return at_hand
