"""Side series as they stood at each issue time."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.text import count, day
from nextbell.data.clock import Clock
from nextbell.data.market import Market
from nextbell.data.side import Side, Source
from nextbell.features.base import FeatureSet


@dataclass(eq=False, repr=False)
class SideFeatures(FeatureSet):
    """The latest released value of each column of some side series.

    Args:
        series: The sources by name, such as a `SideSeries`. One that is None is not used.
        region: The market's region. A series with `regions` is used only in one of them.

    Example:
        >>> cpi = nextbell.SideSeries("./cpi.csv", ["CPI"], lag="15 days", frequency="month")
        >>> list(nextbell.SideFeatures({"cpi": cpi, "rate": None}).sources())
        ['cpi']
    """

    series: dict[str, Source]
    region: str | None = None

    def sources(self) -> dict[str, Source]:
        return {
            name: source
            for name, source in self.series.items()
            if source is not None and source.serves(self.region)
        }

    def transform(self, market: Market) -> pd.DataFrame:
        if not self.sources():
            raise UserError(f"No side series is declared for dataset.region={self.region}.")
        tables = [
            market.side[name].of_market(market.name, f"{name}.where").latest(market.issues)
            for name in self.sources()
        ]
        return pd.concat(tables, axis="columns").set_axis(market.bars.index)

    def warnings(self, clock: Clock) -> list[str]:
        """The series that end early, and those that the run goes without, by their reason."""
        names_by_reason = defaultdict(list)
        ended = []
        for name in self.sources():
            side = clock.side[name]
            if side.left_out:
                names_by_reason[side.left_out].append(name)
            elif side.ticker is None and not _is_ever_current(side, clock):
                reason = "No value is current at any bar. Check the dates, lag and max_age."
                names_by_reason[reason].append(name)
            elif side.ticker is None and side.times[-1] + side.max_age < clock.issues[-1]:
                ended.append(f"{name} on {side.times[-1]:%Y-%m-%d}")

        sentences = []
        if ended:
            sentences.append(
                f"Side series that end before the prices, and are then missing: {', '.join(ended)}."
            )
        for reason, names in names_by_reason.items():
            sentences.append(f"Side series left out: {', '.join(names)}. {reason}")
        return sentences

    def findings(self, clock: Clock) -> list[str]:
        sides = {name: clock.side[name] for name in self.sources()}
        return [
            first_sight(name, side, clock)
            for name, side in sides.items()
            if _is_ever_current(side, clock)
        ]


def first_sight(name: str, side: Side, clock: Clock) -> str:
    """A sentence that shows the user the lag of some side data, by an example.

    It takes the latest value that any bar of `clock` sees, and says which bar first sees it.
    """
    counts = side.count_at(clock.issues)
    if not counts.any():
        return f"Side data {name}: no bar sees a value."
    record = counts[-1] - 1
    bar = np.searchsorted(counts, record, "right")
    first_bar = np.searchsorted(counts, 0, "right")
    dated = side.describes[record].tz_convert(None)
    delay = int(bar - clock.dates.searchsorted(dated))
    if delay < 0:
        later = "before that date"
    elif dated < clock.dates[0]:
        later = "having been dated before the first bar"
    elif delay == 0:
        later = "that same bar"
    else:
        later = f"{count(delay, 'bar')} later"
    return (
        f"Side data {name}: the value dated {day(dated)} is first seen by the bar of "
        f"{day(clock.dates[bar])}, {later}. The first bar that has any is "
        f"{day(clock.dates[first_bar])}."
    )


def _is_ever_current(side: Side, clock: Clock) -> bool:
    """Whether any record is current when one of the market's forecasts is issued."""
    counts = side.count_at(clock.issues)
    ages = clock.issues[counts > 0] - side.times[counts[counts > 0] - 1]
    return bool((ages <= side.max_age).any())
