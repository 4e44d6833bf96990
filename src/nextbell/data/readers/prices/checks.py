"""Notes what is odd about bars that are kept as they are: gaps, stale opens and flat ranges."""

import numpy as np

from nextbell.core.findings import Code, Finding, Severity
from nextbell.data.market import median
from nextbell.data.readers.notes import Notes
from nextbell.data.readers.prices.rows import PriceRows, previous


def note_gaps(rows: PriceRows, notes: Notes) -> None:
    """Note how far apart the bars are, and where some seem to be missing."""
    if len(rows) < 2:
        return
    gaps = rows.days_apart()
    usual = median(gaps)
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
    first, last = rows.wall[[0, -1]].astype("M8[Y]")
    new_years = np.arange(first, last + 1)
    years = new_years.astype(int) + 1970
    bars = np.diff(rows.wall.searchsorted(new_years.astype(rows.wall.dtype)), append=len(rows))
    year_of = np.repeat(np.arange(len(years)), bars)
    stale_opens = np.bincount(year_of[stale], minlength=len(years))
    frequent = (stale_opens > 0.25 * bars) & (stale_opens > 5)
    if not frequent.any():
        return
    # A cheap stock's coarse tick leaves many real opens unchanged, and then many closes too.
    unchanged_closes = np.bincount(year_of, rows["close"] == previous(rows["close"]))
    beyond_ticks = (stale_opens > 0.5 * bars) | (stale_opens > 30 * unchanged_closes)
    warn = bool((frequent & beyond_ticks).any())
    text = (
        f"Stale opens: the open equals the previous close in {stale.mean():.0%} of rows, "
        f"and in over a quarter of them in {_as_ranges(years[frequent].tolist())}."
    )
    severity = Severity.WARNING if warn else Severity.NOTE
    notes.add(Finding(text, Code.STALE_OPENS, severity), warn)


def _as_ranges(years: list[int]) -> str:
    """Rising years as in `1998-2001, 2005`."""
    firsts = [year for year in years if year - 1 not in years]
    lasts = [year for year in years if year + 1 not in years]
    pairs = zip(firsts, lasts, strict=True)
    return ", ".join(f"{first}" if first == last else f"{first}-{last}" for first, last in pairs)


def note_ranges(rows: PriceRows, notes: Notes) -> None:
    """Note the bars whose high and low cannot be a day's own range."""
    high = rows["high"]
    low = rows["low"]
    copied = np.all([column == previous(column) for column in rows.values.values()], axis=0)
    notes.about(
        rows.wall[copied & (high > 0)], "Kept {} in which every value repeats the bar before."
    )
    above = np.fmax(rows["open"], rows["close"]) > high * 1.0001
    below = np.fmin(rows["open"], rows["close"]) < low / 1.0001
    notes.about(rows.wall[above | below], "Open or close outside high and low in {}.")
    notes.about(rows.wall[high == low], "Flat bars, with high equal to low, in {}.")
