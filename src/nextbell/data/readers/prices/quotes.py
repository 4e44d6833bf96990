"""What a price file says of the prices and the volumes that were traded on each day.

Bars are adjusted, and orders are not: these quotes lead from one to the other.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.core.errors import quoted
from nextbell.data.market import columns_of, frame_of
from nextbell.data.quotes import is_volume_adjusted, on_tick
from nextbell.data.readers.names import plain
from nextbell.data.readers.notes import Notes
from nextbell.data.readers.prices.rows import Column, PriceRows, last_where

# The money traded over volume times price, and the shares in a unit of volume that this shows. The
# money may be in thousands, or in tens of thousands.
UNIT_BY_AMOUNT = {1: 1, 1e-3: 1, 1e-4: 1, 100: 100, 0.1: 100, 1000: 1000}
# Columns that together mark a vendor who counts lots of 100: Tushare, East Money, Wind.
IN_LOTS = ({"tscode", "vol"}, {"成交量", "振幅"}, {"成交量手"}, {"sdqvolume"})
LAST_BARS = 5  # Prices that are adjusted up to their last bar are still quotes on most of these.


@dataclass(frozen=True)
class Quotes:
    """One ticker's quotes. Each array is (bars,).

    Attributes:
        ratios: The quoted prices over the adjusted ones.
        known: Where that ratio is known. Elsewhere it is the nearest known one, or 1.
        volumes: As traded, in the file's unit.
        volume_unit: The shares in that unit.
        by_column: Whether a column gives them. If not, they are the closes as written.
    """

    ratios: np.ndarray
    known: np.ndarray
    volumes: np.ndarray
    volume_unit: float = 1.0
    by_column: bool = False

    def table(self, bars: pd.DataFrame) -> pd.DataFrame | None:
        """As `Market.quotes` has them. A last bar that a delisting added takes the last ratio."""
        own = columns_of(bars)
        ratios = self.ratios
        known = self.known
        volumes = self.volumes * self.volume_unit
        if len(bars) > len(ratios):
            ratios = np.append(ratios, ratios[-1])
            known = np.append(known, known[-1])
            volumes = np.append(volumes, np.nan)
        as_quoted = known.all() and (ratios == 1).all()
        if as_quoted and ("volume" not in own or np.array_equal(volumes, own["volume"], True)):
            return None
        columns = {"close": own["close"] * ratios}
        if "volume" in own:
            columns["volume"] = volumes
        return frame_of(columns | {"known": known}, bars.index)


def stated_quotes(
    rows: PriceRows, written: PriceRows, qlib_volumes: str | None, notes: Notes
) -> Quotes:
    """The quotes by a raw close beside the adjusted one, or by a column of adjustment ratios.

    Args:
        rows: The adjusted bars. Their `adjusted` says that the file's closes were so already.
        written: The same bars, as the file has them.
        qlib_volumes: `adjusted` or `traded` for a Qlib folder, whose ratios divide the prices.
        notes: For the findings.
    """
    column = _stated_closes(rows, written, qlib=bool(qlib_volumes))
    if column is None:
        is_raw = "adjusted" in written.values or not rows.adjusted
        known = np.full(len(rows), is_raw)
        return Quotes(written["close"] / rows["close"], known, written["volume"])
    source, closes = column
    notes.add(f"The quoted prices come from column {quoted(source)}.")
    known = closes > 0
    nearest = last_where(known).clip(min=known.argmax())
    ratios = (closes / rows["close"])[nearest]
    over_written = ratios * rows["close"] / written["close"]
    if qlib_volumes:
        volume_adjusted = qlib_volumes == "adjusted"
    else:
        volume_adjusted = is_volume_adjusted(written["volume"], over_written)
    volumes = written["volume"] / over_written if volume_adjusted else written["volume"]
    return Quotes(ratios, known, volumes, by_column=True)


def _stated_closes(rows: PriceRows, written: PriceRows, qlib: bool) -> Column | None:
    """The quoted closes, under the name of the column that gives them."""
    quotes = written.stated("quote")
    if quotes and (quotes.values > 0).any():
        return quotes
    column = written.stated("factor")
    if "adjusted" in written.values or column is None:
        return None
    given = column.values > 0
    if not given.any():
        return None
    ratios = np.where(given, column.values, np.nan)
    closes = written["close"] / ratios
    if qlib:
        return Column(column.name, closes)
    # Elsewhere a ratio may go either way, so it must lead from adjusted prices to whole cents.
    applied = rows.adjusted or on_tick(written["close"]).mean() < 0.5
    slack = 1e-6 * closes + np.minimum(0.005 / ratios, 0.002)
    in_cents = np.abs(closes - closes.round(2)) <= slack
    if applied and (ratios[given] != 1).any() and in_cents[given].mean() > 0.9:
        return Column(column.name, closes)
    return None


def checked_by_amount(
    quotes: Quotes, rows: PriceRows, header: tuple[str, ...], unit: float | None, notes: Notes
) -> Quotes:
    """`quotes` with their volume's unit: `unit` if it is given, and else as the file shows it.

    The money traded over the shares traded lies between a bar's low and high. That shows the unit,
    and also prices that were adjusted without a word.
    """
    names = set(map(plain, header))
    in_lots = any(marks <= names for marks in IN_LOTS)
    fits = _fits_by_multiple(quotes.volumes, quotes.ratios, rows)
    shown = next((multiple for multiple, fit in fits.items() if _is_borne_out(fit)), None)
    if unit is None and shown:
        unit = UNIT_BY_AMOUNT[shown]
    elif unit is None:
        unit = 100 if in_lots else 1
    if unit != 1 and "volume" in rows.values:
        notes.add(f"The volume is in lots of {unit:g} shares. dataset.volume_unit sets that.")
    quotes = replace(quotes, volume_unit=unit)
    if not fits or quotes.by_column or not (shown or in_lots):
        return quotes
    if shown and fits[shown].mean() > 0.9:
        return replace(quotes, known=np.ones(len(rows), dtype=bool))
    notes.add("The prices are adjusted: the money traded does not fit them and the volume.")
    fitting = 0  # The last bars that all fit.
    if shown:
        fitting = np.logical_and.accumulate(fits[shown][::-1]).sum()
    return replace(quotes, known=np.arange(len(rows)) >= len(rows) - min(fitting, LAST_BARS))


def _fits_by_multiple(
    volumes: np.ndarray, ratios: np.ndarray, rows: PriceRows
) -> dict[float, np.ndarray]:
    """For each multiple, whether it puts a bar's mean price in its range, where there is one."""
    amounts = rows.stated("amount")
    if amounts is None:
        return {}
    traded = (amounts.values > 0) & (volumes > 0)
    if not traded.any():
        return {}
    means = amounts.values[traded] / volumes[traded] / ratios[traded]
    low = np.where(np.isnan(rows["low"]), 0.9 * rows["close"], 0.995 * rows["low"])[traded]
    high = np.where(np.isnan(rows["high"]), 1.1 * rows["close"], 1.005 * rows["high"])[traded]
    prices = {multiple: means / multiple for multiple in UNIT_BY_AMOUNT}
    return {multiple: (low <= own) & (own <= high) for multiple, own in prices.items()}


def _is_borne_out(fit: np.ndarray) -> bool:
    return bool(fit.mean() > 0.5 or fit[-LAST_BARS:].mean() > 0.5)
