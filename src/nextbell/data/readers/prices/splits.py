"""Tells splits and changes of unit from real moves, and undoes them.

A jump is judged by its own bar and those before it, and a repair rescales that bar and the later
ones. So no bar depends on a later one, and a file's last bar is read as it is in a longer file.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from nextbell.data.readers.notes import Notes, when
from nextbell.data.readers.prices.rows import PRICES, PriceRows, previous

_SPLITS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50])
_UNITS = np.array([1e2, 1e3, 1e4, 1e6])
_LARGE = 0.3  # A smaller log return is neither a split nor a change of unit.
_HISTORY = 60  # The bars before a jump that say what is usual.
_CALM = 1.8  # A certain split multiplies the usual trading by less than this, in the old shares.
_HALT = 6  # More days without a bar are a halt.
_SURGE = 3.5  # News multiplies the usual trading by more than this, and a split does not.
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


def repair_jumps(rows: PriceRows, notes: Notes, splits: bool, units: bool) -> PriceRows:
    """Undo certain `splits` and changes of `units`, warn of suspected ones, and note other jumps.

    Where either is not to be undone, a certain one counts as a suspected one.
    """
    moves = np.log(rows["close"] / previous(rows["close"]))
    left = moves.copy()  # The moves, with NaN for those that are undone.
    shares = np.ones(len(rows))  # What each bar multiplied the number of shares by.
    up, down = np.ones(len(rows)), np.ones(len(rows))  # Apart, so that a glitch cancels exactly.
    jumps = []
    for at in np.flatnonzero(np.abs(moves) > _LARGE).tolist():
        if jump := _unit(rows, at, moves[at]) or _split(rows, at, left, shares):
            undone = units if jump.kind is _Kind.UNIT else splits
            jumps.append(jump if undone else _Jump(at, _Kind.SUSPECT, jump.ratio, jump.rose))
            if jumps[-1].kind is not _Kind.SUSPECT:
                left[at] = np.nan
                (down if jump.rose else up)[at] = jump.ratio
            if jumps[-1].kind is _Kind.SPLIT:
                shares[at] = up[at] / down[at]
    _report(rows, jumps, moves, notes, splits)
    if not units:
        return rows
    scale = np.cumprod(up) / np.cumprod(down)
    scaled = {name: rows[name] * scale for name in PRICES}
    for name in rows.values.keys() & {"open", "high", "low"}:
        scaled[name] = _in_unit_of(scaled["close"], scaled[name], name, rows, notes)
    return rows.with_values(**scaled, volume=rows["volume"] / np.cumprod(shares))


def _nearest(ratios: np.ndarray, move: float) -> tuple[float, float]:
    """The ratio nearest to a log return's size, and how far off it is."""
    misses = np.abs(abs(move) - np.log(ratios))
    return float(ratios[misses.argmin()]), float(misses.min())


def _unit(rows: PriceRows, at: int, move: float) -> _Jump | None:
    ratio, miss = _nearest(_UNITS, move)
    if miss > 0.15:
        return None
    bars = rows.take(np.arange(max(0, at - _HISTORY), at + 1))
    opened_as_before = abs(np.log(bars["open"][-1] / bars["close"][-2])) < _LARGE
    traded_through = opened_as_before and bars["low"][-1] <= bars["close"][-1] <= bars["high"][-1]
    # A collapse follows a halt or brings a rush of trading, and a change of unit does neither.
    surge = bars["volume"][-1] / _median(bars["volume"][:-1])
    if _after_halt(bars) or surge > _SURGE * (1 if traded_through else 2):
        return None
    return _Jump(at, _Kind.UNIT, ratio, move > 0)


def _split(rows: PriceRows, at: int, moves: np.ndarray, shares: np.ndarray) -> _Jump | None:
    """A split is a gap at the open by a whole ratio, on a day that is otherwise ordinary."""
    window = np.arange(max(0, at - _HISTORY), at + 1)
    bars, move, past = rows.take(window), moves[at], np.abs(moves[window[:-1]])
    usual, days = _median(past), bars.days_apart()
    # Coins trade all week and have no splits. In a wild series, a whole ratio is chance.
    if _after_halt(bars) or (bars.weekdays() == 5).mean() > 0.1 < (bars.weekdays() == 6).mean():
        return None
    if abs(move) < 8 * usual or (past > _LARGE).sum() > 1:
        return None
    gap = np.log(bars["open"][-1] / bars["close"][-2])
    copied_open = gap == 0 and not bars["low"][-1] <= bars["open"][-1] <= bars["high"][-1]
    split_within_bar = np.median(days) >= 5 and abs(gap) < _LARGE
    if np.isnan(gap) or copied_open or split_within_bar:
        gap = move
    ratio, miss = _nearest(_SPLITS, gap)
    tolerance = 0.03 if ratio < 2 else float(np.clip(np.nan_to_num(5 * usual), 0.03, 0.06))
    # A rise by half is far likelier to be news than a two-for-three reverse split.
    if miss > tolerance or abs(move - gap) > 0.15 or (move > 0 and ratio < 2):
        return None
    volume = bars["volume"] / np.cumprod(shares[window])
    # Some vendors adjust the volume and not the prices, so it is taken both ways.
    surge = volume[-1] / _median(volume[:-1]) * min(1, ratio if move > 0 else 1 / ratio)
    ranges = np.log(bars["high"] / bars["low"])
    wild = ranges[-1] > 0.02 + 3 * _median(ranges[:-1])
    if surge > _SURGE:
        return None
    # With no volume, a calm day must do, but a takeover bid leaves a calm day too.
    calm_will_do = ranges[-1] > 0 and ratio >= (5 if move > 0 else 2)
    settled = len(window) > 5 and usual > 0 and not (past > _LARGE).any()
    certain = settled and not wild and (surge <= _CALM or (np.isnan(surge) and calm_will_do))
    return _Jump(at, _Kind.SPLIT if certain else _Kind.SUSPECT, ratio, move > 0)


def _after_halt(bars: PriceRows) -> bool:
    days = bars.days_apart()
    return bool(days[-1] > max(_HALT, 2 * np.median(days)))


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _in_unit_of(
    close: np.ndarray, prices: np.ndarray, name: str, rows: PriceRows, notes: Notes
) -> np.ndarray:
    """`prices`, with those that are a hundred times their own close, or a hundredth, rescaled."""
    apart = np.log(prices / close)
    # A price near the close before is the start of a real collapse.
    odd = (np.abs(np.abs(apart) - np.log(100)) < 0.15) & (
        np.abs(np.log(prices / previous(close))) > _LARGE
    )
    text = f"A change of unit, by 100, in the {name} of {{}}: put in the unit of the close."
    notes.about(rows.wall[odd], text, warn=True)
    return np.where(odd, np.where(apart > 0, prices / 100, prices * 100), prices)


def _report(
    rows: PriceRows, jumps: list[_Jump], moves: np.ndarray, notes: Notes, raw: bool
) -> None:
    for jump in jumps[:_NAMED]:
        day = when(pd.Timestamp(rows.wall[jump.at]))
        notes.add(_sentence(jump, day, moves[jump.at], raw), True)
    more = rows.wall[[jump.at for jump in jumps[_NAMED:]]]
    notes.about(more, "There are more such jumps, in {}.", warn=True)
    large = np.abs(moves) > max(0.14, 8 * _median(np.abs(moves)))
    large[[jump.at for jump in jumps]] = False
    notes.about(rows.wall[large], "An unusual jump in the close in {}, kept as a real move.")


def _sentence(jump: _Jump, day: str, move: float, raw: bool) -> str:
    scaled = f"{'divided' if jump.rose else 'multiplied'} by {jump.ratio:,.7g}"
    if jump.kind is _Kind.UNIT:
        return (
            f"A change of unit on {day}, as between pounds and pence, is not a move: prices from "
            f"that bar on are {scaled}."
        )
    split = f"{'reverse split' if jump.rose else 'split'} of {jump.ratio:,.7g} for 1"
    if jump.kind is _Kind.SPLIT:
        return (
            f"The close moves {np.expm1(move):+.1%} on {day} by an unadjusted {split}. It is "
            f"undone: prices from that bar on are {scaled}, and volume the other way. If "
            "it is a real move, set dataset.adjusted=true."
        )
    if not raw:
        return (
            f"The close moves {np.expm1(move):+.1%} on {day}, which looks like a {split}. The "
            "prices are adjusted, so it counts as a real move."
        )
    return (
        f"The close moves {np.expm1(move):+.1%} on {day}, which looks like a {split}. That is not "
        "certain, so it counts as a real move. If it is a split, use adjusted prices."
    )
