"""How prices that come from a publisher are brought up to date."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.data import calendars
from nextbell.data.datasets.base import Dataset
from nextbell.data.universe import Universe


@dataclass(kw_only=True)
class Published(Dataset):
    """Prices that are downloaded once and kept. A subclass writes `kept` and `download`.

    Attributes:
        delay: How much later than others the publisher has a day's bars.
        gap: For how long it may answer without a bar, since it lacks some sessions for good.
    """

    delay: ClassVar[pd.Timedelta] = pd.Timedelta(0)
    gap: ClassVar[pd.Timedelta] = pd.Timedelta(0)

    def kept(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe | None:
        """The kept copy, if it can stand in for a download at `now`. It fetches nothing."""
        raise NotImplementedError

    def download(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """The publisher's members and bars that continue `known`. The kept copy stays as it is."""
        raise NotImplementedError

    def latest(self, known: Universe, data_dir: Path, now: pd.Timestamp) -> Universe:
        """The first that is current of the run's bars, the kept copy and a download."""
        if not calendars.has_next(known.dates, known.calendar, now):
            return known
        unended = self.unended()
        at_hand = max(known, unended.kept(known, data_dir, now) or known, key=lambda u: u.dates[-1])
        if not calendars.has_next(at_hand.dates, known.calendar, now):
            return at_hand
        try:
            return unended.download(known, data_dir, now)
        except UserError as error:
            if self.due(at_hand) - self.gap <= now:
                missing = calendars.missing_bar(at_hand.dates, known.calendar)
                raise UserError(f"{missing} {error}") from error
            notice(f"Not refreshed: {error}")
            return at_hand

    def due(self, known: Universe) -> pd.Timestamp:
        return super().due(known) + self.delay + self.gap
