"""The run's own bars, continued by newer ones at the run's scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.labels import matches
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.sources.splice import Scale, scale_between

JUMP = 0.14  # A log return this large, and eight times the usual one, may be a split.
CRASH = 0.3  # The usual stock of a market moves by a smaller log return in one bar.
SUSPENDED = 0.2  # The most of its stocks that a market suspends on one day.
RESTATED = 0.02  # A log return that differs by more is not explained by rounding or a dividend.


@dataclass(frozen=True)
class History:
    """The bars that a live forecast is made from, without side data.

    Attributes:
        universe: The bars. A split since the run does not rescale them, so the model sees prices
            and volumes of the size that it was tested on.
        continues: False for another series than the run's, which then stands alone.
        quotes: For each ticker, what its prices are multiplied by to give those quoted today.
        warnings: What the newer prices hold that bears on the forecast.
    """

    universe: Universe
    continues: bool = True
    quotes: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def join(known: Universe, newer: Universe) -> History:
    """The run's bars `known`, up to the end of `newer` and continued by it.

    `newer` may be a whole history, a recent slice, or only the bars that follow the run's.
    """
    columns = _columns(known)
    _require_alike(known, columns, newer)
    newer = newer if known.single else _respelt(newer, known)
    given = {known.name: newer.clock} if known.single else newer.markets
    following = calendars.following(known.dates, known.calendar, 1)[0]
    slack = 0 * calendars.DAY if known.calendar else calendars.DAY  # It may be a holiday.
    adjoins = newer.dates[0] <= following + slack
    adjoins = adjoins and _moves_as_usual(known, given)
    bars, quotes, warnings, strangers = {}, {}, list(newer.warnings), []
    if added := [ticker for ticker in given if ticker not in known.markets]:
        warnings.append(f"New since the run, with no history but these prices: {_some(added)}.")
    for ticker in sorted({*known.markets, *given}):
        old, new = known.markets.get(ticker), given.get(ticker)
        if old is None or not len(old):
            bars[ticker] = given[ticker].bars.reindex(columns=columns) if new else pd.DataFrame()
            continue
        bars[ticker] = old.bars[: newer.dates[-1]]
        if new is None:
            continue
        if scale := _scale(old.bars, new.bars, adjoins):
            scaled = scale.applied_to(new.bars.reindex(columns=old.bars.columns))
            bars[ticker], quotes[ticker] = _spliced(old.bars, scaled), 1 / scale.prices
            warnings += _remarks(
                ticker, old.close, scaled["close"], bars[ticker]["close"], newer.warnings
            )
        else:
            strangers.append(ticker)

    if len(strangers) > len(quotes) or not quotes:
        own = {name: market.bars.reindex(columns=columns) for name, market in given.items()}
        warning = "These prices do not continue the run's, so nothing is logged or refitted."
        return History(_on_clock(known, own, [newer]), False, {}, (warning, *newer.warnings))
    if strangers:
        warnings.append(
            f"The newer prices of {_some(strangers)} do not continue the run's, and are left out."
        )
    universe = _on_clock(known, bars, [newer, known])
    return History(universe, True, quotes, tuple(warnings))


def without_side(universe: Universe) -> Universe:
    """The same bars, with no side data."""
    bare = universe.with_markets(lambda market: replace(market, side={}))
    return bare.with_clock(replace(bare.clock, side={}))


def absentees(universe: Universe) -> tuple[list[str], str]:
    """What to say of the members which had a bar the day before, and have none today.

    Returns:
        A warning that names them; and, if they are too many for suspensions, why the day's
        forecasts are provisional.
    """
    if len(universe) < 2:
        return [], ""
    expected = universe.members[-1] & (universe.grid[-2] >= 0)
    gone = expected & (universe.grid[-1] < 0)
    names = [ticker for ticker, absent in zip(universe.tickers, gone, strict=True) if absent]
    day = f"{universe.dates[-1]:%Y-%m-%d}"
    warning = f"No forecast is made for {_some(names)}, for want of a bar on {day}."
    partial = len(names) > max(1, SUSPENDED * expected.sum())
    reason = f"only {expected.sum() - len(names):,} of {expected.sum():,} bars of {day} are in."
    return [warning] if names else [], reason if partial else ""


def _columns(universe: Universe) -> list[str]:
    """The columns that any instrument has a value in."""
    columns: list[str] = []
    for market in universe.markets.values():
        bars = market.bars
        columns += [name for name in bars if name not in columns and bars[name].notna().any()]
    return columns


def _require_alike(known: Universe, columns: list[str], newer: Universe) -> None:
    if newer.dates[-1] < known.dates[0]:
        raise UserError(f"These prices end before the run's began, on {known.dates[0]:%Y-%m-%d}.")
    present = _columns(newer)
    if lacking := [name for name in columns if name not in present]:
        raise UserError(
            f"The prices lack {', '.join(lacking)}, which the model was trained with. Give a file "
            "with the same columns."
        )
    # Two or three bars may lie across a weekend or a night, which says nothing of their frequency.
    ratio = calendars.spacing(newer.dates) / calendars.spacing(known.dates)
    if len(newer) > 1 and (ratio < 0.2 or (len(newer) > 4 and not 0.5 < ratio < 2)):
        raise UserError("These bars are not of the frequency that the model was trained on.")


def _respelt(newer: Universe, known: Universe) -> Universe:
    """`newer`, with each ticker spelt as the run has it."""
    spelling = matches(newer.tickers, known.tickers)
    markets = {spelling.get(ticker, ticker): market for ticker, market in newer.markets.items()}
    return replace(newer, markets=markets)


def _moves_as_usual(known: Universe, given: Mapping[str, Market]) -> bool:
    """Whether bars that only follow the run's are of the same series, as most of them tell.

    Among many stocks, one that jumps has made a real move, and so have all if the market crashed.
    """
    pairs = [(old, given[key]) for key, old in known.markets.items() if key in given and len(old)]
    jumps = [
        abs(np.log(new.close.iloc[0] / old.close.iloc[-1]))
        > max(_jump(old.close), CRASH if len(pairs) > 1 else 0)
        for old, new in pairs
        if new.dates[0] > old.dates[-1]
    ]
    return 2 * sum(jumps) <= len(pairs)


def _scale(old: pd.DataFrame, new: pd.DataFrame, adjoins: bool) -> Scale | None:
    """What makes `new` match `old`; None if it is not the same series."""
    if new.index[0] > old.index[-1]:
        return Scale() if adjoins else None
    # The last bar that the two share may have been unfinished in either.
    shared = old.index.intersection(new.index)
    return scale_between(old.loc[shared[:-1] if len(shared) > 2 else shared], new)


def _spliced(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The run's bars stand, as they were tested, up to the last one that both have."""
    shared = old.index.intersection(new.index)
    seam = shared[-1] if len(shared) else new.index[0]
    kept = old[old.index < seam]
    return pd.concat([kept.fillna(new) if kept.isna().to_numpy().any() else kept, new[seam:]])


def _remarks(
    ticker: str, old: pd.Series, new: pd.Series, spliced: pd.Series, known: tuple[str, ...]
) -> list[str]:
    """On the closes of the run, the newer ones, and those that were made of both."""
    remarks = []
    shared, ours, theirs = np.intersect1d(old.index, new.index, True, return_indices=True)
    drift = np.abs(np.diff(np.log(old.to_numpy()[ours] / new.to_numpy()[theirs])[:-1]))
    if len(restated := shared[1:-1][drift > RESTATED]):
        days = _some(np.datetime_as_string(restated, "D").tolist())
        remarks.append(
            f"The newer prices of {ticker} move differently from the run's on {days}. The run's "
            "are used until you train again."
        )
    added = min(len(spliced) - spliced.index.searchsorted(old.index[-1], "right"), 20)
    moves = np.diff(np.log(spliced.to_numpy()[-added - 1 :]))
    for at in np.flatnonzero(np.abs(moves) > _jump(old)):
        date, move = spliced.index[at - len(moves)], moves[at]
        if not any(f"{date:%Y-%m-%d}" in warning for warning in known):
            remarks.append(
                f"The close of {ticker} moves {np.expm1(move):+.0%} on {date:%Y-%m-%d}. If that is "
                "a split, the forecast is wrong: give adjusted prices."
            )
    return remarks


def _jump(close: pd.Series) -> float:
    moves = np.abs(np.diff(np.log(close.to_numpy()[-250:])))
    return max(JUMP, 8 * float(np.median(moves))) if len(moves) else JUMP


def _on_clock(like: Universe, bars: dict[str, pd.DataFrame], sources: list[Universe]) -> Universe:
    """`bars` on the clock of `like`. The last of `sources` that has a day names its members."""
    if like.single:
        return Universe.of(Market.of(bars[like.name], like.name, like.calendar, like.issued))
    bars = {ticker: table for ticker, table in bars.items() if len(table)}
    universe = Universe.of_bars(bars, None, like.name, like.calendar, like.issued)
    members = np.zeros_like(universe.members)
    for source in sources:
        days = universe.dates.get_indexer(source.dates)
        listed = pd.DataFrame(source.members, columns=source.tickers)
        listed = listed.reindex(columns=universe.tickers, fill_value=False)
        members[days[days >= 0]] = listed.to_numpy(bool)[days >= 0]
    return replace(universe, clock=replace(universe.clock, warnings=()), members=members)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(sorted(names)[:5]) + more
