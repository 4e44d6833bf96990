"""What a price file says of the prices and the volumes that were traded on each day."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.core.errors import quoted
from nextbell.data.quotes import is_volume_adjusted, on_tick
from nextbell.data.readers.names import STATED, plain
from nextbell.data.readers.notes import Notes
from nextbell.data.readers.prices.rows import PriceRows, previous, rounding

# What a price file says beside its prices, which outranks any guess from the prices themselves.
#
# An adjustment rescales its own bar and the later ones, so no bar depends on a later row.
#


NEAR_TOTAL_LOSS = 1e-4  # What is left of a price that is lost whole, since a return needs one.
NOISE = (
    1e-3  # A factor that is the ratio of two rounded prices may move this much without an event.
)


def stated(rows: PriceRows, role: str) -> tuple[str, np.ndarray] | None:
    """The name and the values of the file's column that has a role of `STATED`."""
    own = {plain(name): name for name in rows.own}
    name = next((own[known] for known in STATED[role] if known in own), None)
    return None if name is None else (name, rows.own[name])


def by_factor(rows: PriceRows, notes: Notes) -> PriceRows | None:
    """The rows, adjusted by their column of factors; None if they have none.

    Vendors give a factor for each event or a cumulative one, to multiply or to divide by, and some
    have applied it already. The moves on the days on which it changes tell which.
    """
    if not (found := stated(rows, "factor")) or (found[1] < 0).any():
        return None
    name, logs = found[0], pd.Series(np.log(np.where(found[1] > 0, found[1], np.nan)))
    events = logs.fillna(0) != 0
    # A cumulative factor stays as it is between events, but for the noise of its computation.
    large = logs.abs() > NOISE
    steady = 2 * (large & (logs.diff().abs() < NOISE)).sum() > large.sum()
    each_event = not (steady or (events & (logs == logs.shift())).any())
    steps = (logs if each_event else logs.ffill().diff()).fillna(0).to_numpy(copy=True)
    steps[0], moves = 0, np.nan_to_num(np.log(rows["close"] / previous(rows["close"])))
    steps[np.abs(steps) < 1e-6] = 0  # The rounding of single precision.
    if (np.abs(steps) > NOISE).mean() > 0.5:  # It is a signal that goes by such a name.
        notes.add(f"Column {quoted(name)} changes on most days, so it adjusts nothing.")
        return None
    if not (size := steps @ steps):
        return rows
    fit, error = -(moves @ steps) / size, 1.5 * np.median(np.abs(moves)) / np.sqrt(size)
    # Steps as small as dividends are lost among the moves. They raise the later prices.
    sign = np.sign(steps.sum())
    sign = np.clip(np.round(fit), -1, 1) if abs(fit - sign) > 2.5 * error else sign
    if not sign:
        notes.add(f"The prices are adjusted by column {quoted(name)} already.")
        return replace(rows, adjusted=True)
    notes.add(f"Prices are adjusted by the factors in column {quoted(name)}.")
    return rows.scaled(np.exp(sign * np.cumsum(steps)))


def by_returns(rows: PriceRows, written: np.ndarray, notes: Notes) -> PriceRows | None:
    """The rows, with each move as their column of returns has it; None if they have none.

    The column counts only if it mostly agrees with the closes, as fractions, percent or logs. A
    difference that the rounding of the closes as `written` or of the returns explains is ignored.
    """
    if not (found := stated(rows, "return")):
        return None
    name, values = found
    moves = np.log(rows["close"] / previous(rows["close"]))
    if not (both := ~np.isnan(moves + values)).any():
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        forms = [(np.log1p(values), 1.0), (np.log1p(values / 100), 0.01), (values, 1.0)]
    misses = [np.where(np.isfinite(said), said - moves, np.nan) for said, _ in forms]
    # Below the median, since a dividend may come with half of a file's monthly returns.
    typical = [np.quantile(np.abs(np.nan_to_num(miss[both], nan=1)), 0.4) for miss in misses]
    best = int(np.argmin(typical))
    slack = rounding(written) / written
    slack = 0.6 * (slack + previous(slack) + forms[best][1] * rounding(values) / np.exp(moves))
    if typical[best] > max(np.median(slack[both]), 0.25 * np.median(np.abs(moves[both]))):
        notes.add(
            f"Column {quoted(name)} does not hold these closes' returns, and adjusts nothing."
        )
        return None
    differs = np.abs(misses[best]) > slack
    text = f"Prices are adjusted to the returns in column {quoted(name)}, which differ in {{}}."
    notes.about(rows.wall[differs], text)
    return rows.scaled(np.exp(np.cumsum(np.where(differs, misses[best], 0))))


def delisting(rows: PriceRows) -> tuple[np.datetime64, float] | None:
    """The day of the last delisting return, and what it leaves of a holding."""
    _, values = stated(rows, "delisting") or ("", np.empty(0))
    # CRSP writes -55 and the like for one that is unknown.
    if not len(known := np.flatnonzero(values >= -1)):
        return None
    return rows.wall[known[-1]], max(1 + float(values[known[-1]]), NEAR_TOTAL_LOSS)


def with_last_price(rows: PriceRows, day: np.datetime64, left: float, notes: Notes) -> PriceRows:
    """The rows, ending on `day` with the price that a holder got at the delisting."""
    if day < rows.wall[-1]:
        return rows
    if day > rows.wall[-1]:
        rows = rows.take(np.r_[: len(rows), -1])
        rows.wall[-1] = rows.order[-1] = day
        for name, column in (*rows.values.items(), *rows.own.items()):
            column[-1] = column[-1] if name == "close" else np.nan
    last = np.arange(len(rows)) == len(rows) - 1
    close = np.where(last, left * rows["close"], rows["close"])
    notes.about(rows.wall[last], "The close includes the delisting return in {}.")
    return rows.with_values(
        close=close,
        high=np.where(last, np.maximum(rows["high"], close), rows["high"]),
        low=np.where(last, np.minimum(rows["low"], close), rows["low"]),
    )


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
        added = (0, len(bars) - len(self.ratios))
        volumes = np.pad(self.volumes * self.volume_unit, added, constant_values=np.nan)
        same_volumes = "volume" not in bars or np.array_equal(volumes, bars["volume"], True)
        if self.known.all() and (self.ratios == 1).all() and same_volumes:
            return None
        columns = {"close": bars["close"].to_numpy() * np.pad(self.ratios, added, "edge")}
        if "volume" in bars:
            columns["volume"] = volumes
        return pd.DataFrame(columns | {"known": np.pad(self.known, added, "edge")}, bars.index)


def stated_quotes(
    rows: PriceRows, written: PriceRows, qlib_volumes: str | None, notes: Notes
) -> Quotes:
    """The quotes by a raw close beside the adjusted one, or by a factor.

    Args:
        rows: The adjusted bars. Their `adjusted` says that the file's closes were so already.
        written: The same bars, as the file has them.
        qlib_volumes: `adjusted` or `traded` for a Qlib folder, whose factor divides the prices.
        notes: For the findings.
    """
    everywhere = np.ones(len(rows), dtype=bool)
    found = _stated_closes(rows, written, qlib=bool(qlib_volumes))
    if found is None:
        is_raw = "adjusted" in written.values or not rows.adjusted
        return Quotes(written["close"] / rows["close"], everywhere & is_raw, written["volume"])
    source, closes = found
    notes.add(f"The quoted prices come from column {quoted(source)}.")
    known = closes > 0
    ratios = pd.Series(np.where(known, closes / rows["close"], np.nan)).ffill().bfill().to_numpy()
    over_written = ratios * rows["close"] / written["close"]
    if qlib_volumes:
        volume_adjusted = qlib_volumes == "adjusted"
    else:
        volume_adjusted = is_volume_adjusted(written["volume"], over_written)
    volumes = written["volume"] / over_written if volume_adjusted else written["volume"]
    return Quotes(ratios, known, volumes, by_column=True)


def _stated_closes(
    rows: PriceRows, written: PriceRows, qlib: bool
) -> tuple[str, np.ndarray] | None:
    """The name of the column that gives the quoted closes, and those closes."""
    if (column := stated(written, "quote")) and (column[1] > 0).any():
        return column
    if "adjusted" in written.values or not (column := stated(written, "factor")):
        return None
    name, factors = column
    if not (given := factors > 0).any():
        return None
    closes = written["close"] / np.where(given, factors, np.nan)
    if qlib:
        return name, closes
    # Elsewhere a factor may go either way, so it must lead from adjusted prices to whole cents.
    applied = rows.adjusted or on_tick(written["close"]).mean() < 0.5
    slack = 1e-6 * closes + np.minimum(0.005 / np.where(given, factors, np.nan), 0.002)
    in_cents = np.abs(closes - closes.round(2)) <= slack
    fits = (factors[given] != 1).any() and in_cents[given].mean() > 0.9
    return (name, closes) if applied and fits else None


def checked_by_amount(
    quotes: Quotes, rows: PriceRows, header: tuple[str, ...], unit: float | None, notes: Notes
) -> Quotes:
    """`quotes` with their volume's unit: `unit` if it is given, and else as the file shows it.

    The money traded over the shares traded lies between a bar's low and high. That shows the unit,
    and also prices that were adjusted without a word.
    """
    names = set(map(plain, header))
    by_name = 100 if any(marks <= names for marks in IN_LOTS) else None
    fits = _fits_by_multiple(quotes.volumes, quotes.ratios, rows)
    shown = next((multiple for multiple, fit in fits.items() if _is_borne_out(fit)), None)
    if unit is None:
        unit = UNIT_BY_AMOUNT[shown] if shown else by_name or 1
    if unit != 1 and "volume" in rows.values:
        notes.add(f"The volume is in lots of {unit:g} shares. dataset.volume_unit sets that.")
    quotes = replace(quotes, volume_unit=unit)
    if not fits or quotes.by_column or not (shown or by_name):
        return quotes
    if shown and fits[shown].mean() > 0.9:
        return replace(quotes, known=np.ones(len(rows), dtype=bool))
    notes.add("The prices are adjusted: the money traded does not fit them and the volume.")
    fitting = np.logical_and.accumulate(fits[shown][::-1]).sum() if shown else 0
    return replace(quotes, known=np.arange(len(rows)) >= len(rows) - min(fitting, LAST_BARS))


def _fits_by_multiple(
    volumes: np.ndarray, ratios: np.ndarray, rows: PriceRows
) -> dict[float, np.ndarray]:
    """For each multiple, whether it puts a bar's mean price in its range, where there is one."""
    _, amounts = stated(rows, "amount") or ("", np.full(len(rows), np.nan))
    if not (traded := (amounts > 0) & (volumes > 0)).any():
        return {}
    means = amounts[traded] / volumes[traded] / ratios[traded]
    low = np.where(np.isnan(rows["low"]), 0.9 * rows["close"], 0.995 * rows["low"])[traded]
    high = np.where(np.isnan(rows["high"]), 1.1 * rows["close"], 1.005 * rows["high"])[traded]
    return {k: (low <= means / k) & (means / k <= high) for k in UNIT_BY_AMOUNT}


def _is_borne_out(fit: np.ndarray) -> bool:
    return bool(fit.mean() > 0.5 or fit[-LAST_BARS:].mean() > 0.5)


def with_adjusted_vwap(rows: PriceRows, written: PriceRows) -> PriceRows:
    """`rows`, with a column of VWAPs adjusted as their prices were."""
    scale = rows["close"] / written["close"]
    own = {k: v * scale if plain(k) == "vwap" else v for k, v in rows.own.items()}
    return replace(rows, own=own)
