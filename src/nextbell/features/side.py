"""Side series as they stood at each issue time."""

from collections import defaultdict

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.clock import Clock
from nextbell.data.market import Market
from nextbell.data.side import Side, Source
from nextbell.features.base import FeatureSet


class SideFeatures(FeatureSet):
    """The latest released value of each column of some side series.

    Args:
        series: The sources by name, such as a `SideSeries`. One that is None is not used.
        region: The market's region. A series with `regions` is used only in one of them.

    Example:
        >>> cpi = SideSeries("./cpi.csv", ["CPI"], lag="15 days", frequency="month")
        >>> features = SideFeatures({"cpi": cpi})
    """

    def __init__(self, series: dict[str, Source], region: str | None = None) -> None:
        self.series = series
        self.region = region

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
        names_by_reason, ended = defaultdict(list), []
        for name in self.sources():
            side = clock.side[name]
            if side.left_out:
                names_by_reason[side.left_out].append(name)
            elif side.ticker is None and not _reaches(side, clock):
                reason = "No value is current at any bar. Check the dates, lag and max_age."
                names_by_reason[reason].append(name)
            elif side.ticker is None and side.times[-1] + side.max_age < clock.issues[-1]:
                ended.append(f"{name} on {side.times[-1]:%Y-%m-%d}")
        early = f"Side series that end before the prices, and are then missing: {', '.join(ended)}."
        return [early] * bool(ended) + [
            f"Side series left out: {', '.join(names)}. {reason}"
            for reason, names in names_by_reason.items()
        ]

    def findings(self, clock: Clock) -> list[str]:
        sides = {name: clock.side[name] for name in self.sources()}
        return [
            first_sight(name, side, clock) for name, side in sides.items() if _reaches(side, clock)
        ]


def first_sight(name: str, side: Side, clock: Clock) -> str:
    """A sentence on which bar of `clock` first sees a value, from the last that any bar sees."""
    counts = side.count_at(clock.issues)
    if not counts.any():
        return f"Side data {name}: no bar sees a value."
    record = counts[-1] - 1
    first_bar, bar = np.searchsorted(counts, [0, record], "right")
    dated = side.describes[record].tz_convert(None)
    delay = int(bar - clock.dates.searchsorted(dated))
    later = {0: "that same bar", 1: "1 bar later"}.get(delay, f"{delay:,} bars later")
    if delay < 0:
        later = "before that date"
    elif dated < clock.dates[0]:
        later = "having been dated before the first bar"
    return (
        f"Side data {name}: the value dated {_day(dated)} is first seen by the bar of "
        f"{_day(clock.dates[bar])}, {later}. The first bar that has any is "
        f"{_day(clock.dates[first_bar])}."
    )


def _reaches(side: Side, clock: Clock) -> bool:
    """Whether any record is current when one of the market's forecasts is issued."""
    counts = side.count_at(clock.issues)
    ages = clock.issues[counts > 0] - side.times[counts[counts > 0] - 1]
    return bool((ages <= side.max_age).any())


def _day(time: pd.Timestamp) -> str:
    return f"{time:%Y-%m-%d}" if time == time.normalize() else f"{time:%Y-%m-%d %H:%M}"
