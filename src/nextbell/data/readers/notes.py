"""Findings: how they name rows, and those about bars that are kept as they are."""

import numpy as np
import pandas as pd

from nextbell.core.findings import Code, Finding, Severity
from nextbell.data.readers.prices.rows import PriceRows, previous

MANY = 0.05  # A share of the rows.


def when(time: pd.Timestamp) -> str:
    """A date for a message, with its time of day unless that is midnight."""
    return f"{time:%Y-%m-%d}" if time == time.normalize() else f"{time:%Y-%m-%d %H:%M:%S}"


def some(places: pd.Index) -> str:
    """A count of rows with the first few of their dates or numbers."""
    dated = isinstance(places, pd.DatetimeIndex)
    shown = [when(place) if dated else f"row {place}" for place in places[:3]]
    if len(places) > 3:
        shown.append("...")
    return f"{len(places):,} {'row' if len(places) == 1 else 'rows'} ({', '.join(shown)})"


class Notes:
    """What was noticed while reading. Each of the `warnings` is among the `findings` too."""

    def __init__(self) -> None:
        self.findings: list[str] = []
        self.warnings: list[str] = []

    def add(self, text: str, warn: bool = False) -> None:
        """Add a finding. With `warn`, it is one that bears on a result."""
        self.findings.append(text)
        if warn:
            self.warnings.append(text)

    def about(self, places: np.ndarray, text: str, warn: bool = False) -> None:
        """Add `text` if there are any `places`, dates or row numbers, with them in place of {}."""
        if len(places):
            self.add(text.replace("{}", some(pd.Index(places)), 1), warn)

    def changed(self, rows: PriceRows, which: np.ndarray, text: str) -> None:
        """As `about`, for those of `rows` that are changed or left out. Many get a warning."""
        self.about(rows.wall[which], text, warn=which.sum() > max(2, MANY * len(rows)))


def note_gaps(rows: PriceRows, notes: Notes) -> None:
    """Note how far apart the bars are, and where some seem to be missing."""
    if len(rows) < 2:
        return
    gaps = rows.days_apart()
    usual = np.median(gaps)
    if rows.intraday:
        notes.add(f"Intraday bars, usually {usual * 24 * 60:g} minutes apart.")
    elif usual >= 5:
        notes.add(f"Bars are usually {int(usual)} days apart.")
    after_gap = rows.wall[1:][gaps > max(7, 1.9 * usual)]
    notes.about(after_gap, f"A gap comes before {{}}; the longest is {int(gaps.max())} days.")


def note_stale_opens(rows: PriceRows, notes: Notes) -> None:
    """Warn of the years in which the open is often only a copy of the close before."""
    stale = rows.stale_opens()
    if rows.intraday or not stale.any():
        return
    years, year_of = np.unique(rows.wall.astype("M8[Y]").astype(int) + 1970, return_inverse=True)
    counts = np.bincount(year_of, stale)
    bars, unchanged = (
        np.bincount(year_of),
        np.bincount(year_of, rows["close"] == previous(rows["close"])),
    )
    frequent = (counts > 0.25 * bars) & (counts > 5)
    # A cheap stock's coarse tick leaves many real opens unchanged, and then many closes too.
    beyond_ticks = frequent & ((counts > 0.5 * bars) | (counts > 30 * unchanged))
    often = years[frequent].tolist()
    firsts = [year for year in often if year - 1 not in often]
    lasts = [year for year in often if year + 1 not in often]
    spans = [f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)]
    if spans:
        text = (
            f"Stale opens: the open equals the previous close in {stale.mean():.0%} of rows, "
            f"and in over a quarter of them in {', '.join(spans)}."
        )
        warn = bool(beyond_ticks.any())
        severity = Severity.WARNING if warn else Severity.NOTE
        notes.add(Finding(text, Code.STALE_OPENS, severity), warn)


def note_ranges(rows: PriceRows, notes: Notes) -> None:
    """Note the bars whose high and low cannot be a day's own range."""
    high, low = rows["high"], rows["low"]
    copied = np.all([column == previous(column) for column in rows.values.values()], axis=0)
    notes.about(
        rows.wall[copied & (high > 0)], "Kept {} in which every value repeats the bar before."
    )
    above = np.fmax(rows["open"], rows["close"]) > high * 1.0001
    below = np.fmin(rows["open"], rows["close"]) < low / 1.0001
    notes.about(rows.wall[above | below], "Open or close outside high and low in {}.")
    notes.about(rows.wall[high == low], "Flat bars, with high equal to low, in {}.")
