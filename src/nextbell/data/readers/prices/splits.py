"""Finds splits and changes of unit from the jumps in a file's prices, and undoes them.

This is the last resort of `adjustment`, for a file that does not state its splits.

A jump is judged by its own bar and those before it, and undoing it rescales that bar and the later
ones. So no bar depends on a later one, and a file's last bar is read as it is in a longer file.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from nextbell.core.text import day
from nextbell.data.market import median
from nextbell.data.readers.notes import Notes
from nextbell.data.readers.prices.rows import PRICES, SATURDAY, SUNDAY, PriceRows, previous

_SPLITS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50])
_UNITS = np.array([1e2, 1e3, 1e4, 1e6])
_LARGE = 0.3  # A smaller log return is neither a split nor a change of unit.
_HISTORY = 60  # The bars before a jump that say what is usual.
_CALM = 1.8  # A certain split multiplies the usual trading by less than this, in the old shares.
_HALT = 6  # More days without a bar are a halt.
_SURGE = 3.5  # News multiplies the usual trading by more than this, and a split does not.
_UNUSUAL = 8  # A split's move is at least so many times the usual one.
_NEAR = (0.03, 0.06)  # How far, in logs, a gap may miss its ratio: more for a volatile stock.
_WITHIN_DAY = 0.15  # The most that a split's own day may move, from the open to the close.
_NAMED = 10  # The most jumps that get a sentence each.


class _Kind(Enum):
    UNIT = auto()
    SPLIT = auto()
    SUSPECT = auto()


@dataclass(frozen=True)
class _Jump:
    """A jump at row `at`. It divided prices by `ratio`, or multiplied them if they `rose`."""

    at: int
    kind: _Kind
    ratio: float
    rose: bool


def undo_splits(
    rows: PriceRows, notes: Notes, repair_splits: bool, repair_units: bool
) -> PriceRows:
    """Undo the splits and changes of unit that are certain, and warn of suspected ones.

    After a split of 2 for 1, prices from that bar on are doubled and volumes halved.

    Args:
        rows: One ticker's bars, oldest first.
        notes: Gets a warning for each such jump, and a note on other large moves.
        repair_splits: Whether to undo splits. If not, even a certain one is only warned of.
        repair_units: Likewise for changes of unit, as from pounds to pence. Splits need it too.
    """
    moves = rows.log_returns()
    real_moves = moves.copy()  # NaN for those that are undone.
    shares = np.ones(len(rows))  # What each bar multiplied the number of shares by.
    # The two directions are kept apart, so that a glitch of one bar cancels exactly.
    multipliers = np.ones(len(rows))
    divisors = np.ones(len(rows))
    to_undo = {_Kind.UNIT: repair_units, _Kind.SPLIT: repair_splits, _Kind.SUSPECT: False}
    jumps = []
    for at in np.flatnonzero(np.abs(moves) > _LARGE).tolist():
        jump = _as_change_of_unit(rows, at, moves[at]) or _as_split(rows, at, real_moves, shares)
        if jump is None:
            continue
        if not to_undo[jump.kind]:
            jumps.append(replace(jump, kind=_Kind.SUSPECT))
            continue
        jumps.append(jump)
        real_moves[at] = np.nan
        if jump.rose:
            divisors[at] = jump.ratio
        else:
            multipliers[at] = jump.ratio
        if jump.kind is _Kind.SPLIT:
            shares[at] = multipliers[at] / divisors[at]
    _report(rows, jumps, moves, notes, raw=repair_splits)
    if not repair_units:
        return rows
    scale = np.cumprod(multipliers) / np.cumprod(divisors)
    scaled = {name: rows[name] * scale for name in PRICES}
    for name in rows.values.keys() & {"open", "high", "low"}:
        scaled[name] = _in_unit_of(scaled["close"], scaled[name], name, rows, notes)
    return rows.with_values(**scaled, volume=rows["volume"] / np.cumprod(shares))


def _as_change_of_unit(rows: PriceRows, at: int, move: float) -> _Jump | None:
    """The jump at row `at`, if it is by a power of ten and trading goes on as usual."""
    ratio, miss = _nearest(_UNITS, move)
    if miss > 0.15:
        return None
    bars = rows.take(np.arange(max(0, at - _HISTORY), at + 1))
    opened_as_before = abs(np.log(bars["open"][-1] / bars["close"][-2])) < _LARGE
    traded_through = opened_as_before and bars["low"][-1] <= bars["close"][-1] <= bars["high"][-1]
    # A collapse follows a halt or brings a rush of trading, and a change of unit does neither.
    surge = bars["volume"][-1] / median(bars["volume"][:-1])
    if _after_halt(bars) or surge > _SURGE * (1 if traded_through else 2):
        return None
    return _Jump(at, _Kind.UNIT, ratio, move > 0)


def _as_split(rows: PriceRows, at: int, moves: np.ndarray, shares: np.ndarray) -> _Jump | None:
    """The jump at row `at`, if it is a gap at the open by a whole ratio on an ordinary day."""
    window = np.arange(max(0, at - _HISTORY), at + 1)
    bars = rows.take(window)
    move = moves[at]
    past = np.abs(moves[window[:-1]])
    usual = median(past)
    # Coins trade all week and have no splits. In a wild series, a whole ratio is chance.
    if _after_halt(bars) or _trades_all_week(bars):
        return None
    if abs(move) < _UNUSUAL * usual or (past > _LARGE).sum() > 1:
        return None

    gap = _opening_gap(bars, move)
    ratio, miss = _nearest(_SPLITS, gap)
    tolerance = _NEAR[0]
    if ratio >= 2:
        tolerance = float(np.clip(np.nan_to_num(5 * usual), *_NEAR))
    # A rise by half is far likelier to be news than a two-for-three reverse split.
    if miss > tolerance or abs(move - gap) > _WITHIN_DAY or (move > 0 and ratio < 2):
        return None

    volume = bars["volume"] / np.cumprod(shares[window])
    surge = volume[-1] / median(volume[:-1])
    # A split alone multiplies the shares traded by its ratio, unless the vendor has adjusted them.
    # The lower of the two readings counts.
    if move <= 0:
        surge *= 1 / ratio
    if surge > _SURGE:
        return None
    settled = len(window) > 5 and usual > 0 and not (past > _LARGE).any()
    certain = settled and _is_calm(bars, surge, ratio, rose=move > 0)
    return _Jump(at, _Kind.SPLIT if certain else _Kind.SUSPECT, ratio, move > 0)


def _opening_gap(bars: PriceRows, move: float) -> float:
    """The log return from the close before to the last open, or `move` if that open cannot tell."""
    gap = np.log(bars["open"][-1] / bars["close"][-2])
    copied_open = gap == 0 and not bars["low"][-1] <= bars["open"][-1] <= bars["high"][-1]
    split_within_bar = np.median(bars.days_apart()) >= 5 and abs(gap) < _LARGE
    if np.isnan(gap) or copied_open or split_within_bar:
        return move
    return gap


def _is_calm(bars: PriceRows, surge: float, ratio: float, rose: bool) -> bool:
    """Whether the last bar has a usual range, and a usual `surge` of volume over its median."""
    ranges = np.log(bars["high"] / bars["low"])
    if ranges[-1] > 0.02 + 3 * median(ranges[:-1]):
        return False
    if not np.isnan(surge):
        return surge <= _CALM
    # With no volume, a calm day must do, but a takeover bid leaves a calm day too.
    least_ratio = 5 if rose else 2
    return ranges[-1] > 0 and ratio >= least_ratio


def _trades_all_week(bars: PriceRows) -> bool:
    weekdays = bars.weekdays()
    return (weekdays == SATURDAY).mean() > 0.1 and (weekdays == SUNDAY).mean() > 0.1


def _after_halt(bars: PriceRows) -> bool:
    days = bars.days_apart()
    return bool(days[-1] > max(_HALT, 2 * np.median(days)))


def _nearest(ratios: np.ndarray, move: float) -> tuple[float, float]:
    """The ratio nearest to a log return's size, and how far off it is."""
    misses = np.abs(abs(move) - np.log(ratios))
    return float(ratios[misses.argmin()]), float(misses.min())


def _in_unit_of(
    close: np.ndarray, prices: np.ndarray, name: str, rows: PriceRows, notes: Notes
) -> np.ndarray:
    """`prices`, with those that are a hundred times their own close, or a hundredth, rescaled."""
    apart = np.log(prices / close)
    hundredfold = np.abs(np.abs(apart) - np.log(100)) < 0.15
    # A price near the close before is the start of a real collapse.
    odd = hundredfold & (np.abs(np.log(prices / previous(close))) > _LARGE)
    text = f"A change of unit, by 100, in the {name} of {{}}: put in the unit of the close."
    notes.about(rows.wall[odd], text, warn=True)
    return np.where(odd, np.where(apart > 0, prices / 100, prices * 100), prices)


def _report(
    rows: PriceRows, jumps: list[_Jump], moves: np.ndarray, notes: Notes, raw: bool
) -> None:
    for jump in jumps[:_NAMED]:
        date = day(pd.Timestamp(rows.wall[jump.at]))
        notes.add(_sentence(jump, date, moves[jump.at], raw), warn=True)
    more = rows.wall[[jump.at for jump in jumps[_NAMED:]]]
    notes.about(more, "There are more such jumps, in {}.", warn=True)
    large = np.abs(moves) > max(0.14, 8 * median(np.abs(moves)))
    large[[jump.at for jump in jumps]] = False
    notes.about(rows.wall[large], "An unusual jump in the close in {}, kept as a real move.")


def _sentence(jump: _Jump, date: str, move: float, raw: bool) -> str:
    scaled = f"{'divided' if jump.rose else 'multiplied'} by {jump.ratio:,.7g}"
    if jump.kind is _Kind.UNIT:
        return (
            f"A change of unit on {date}, as between pounds and pence, is not a move: prices from "
            f"that bar on are {scaled}."
        )
    split = f"{'reverse split' if jump.rose else 'split'} of {jump.ratio:,.7g} for 1"
    if jump.kind is _Kind.SPLIT:
        return (
            f"The close moves {np.expm1(move):+.1%} on {date} by an unadjusted {split}. It is "
            f"undone: prices from that bar on are {scaled}, and volume the other way. If "
            "it is a real move, set dataset.adjusted=true."
        )
    if not raw:
        return (
            f"The close moves {np.expm1(move):+.1%} on {date}, which looks like a {split}. The "
            "prices are adjusted, so it counts as a real move."
        )
    return (
        f"The close moves {np.expm1(move):+.1%} on {date}, which looks like a {split}. That is not "
        "certain, so it counts as a real move. If it is a split, use adjusted prices."
    )
