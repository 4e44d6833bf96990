"""The run's own bars, continued by newer ones at the run's scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.quotes import Scale, scale_between
from nextbell.data.universe import Universe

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
        warnings: What the newer prices hold that bears on the forecast.
    """

    universe: Universe
    continues: bool = True
    warnings: tuple[str, ...] = ()


def join(known: Universe, newer: Universe) -> History:
    """The run's bars `known`, up to the end of `newer` and continued by it.

    `newer` may be a whole history, a recent slice, or only the bars that follow the run's.
    """
    columns = _columns(known)
    _require_alike(known, columns, newer)
    newer = _respelt(newer, known)
    given = newer.markets
    following = calendars.following(known.dates, known.calendar, 1)[0]
    slack = 0 * calendars.DAY if known.calendar else calendars.DAY  # It may be a holiday.
    adjoins = newer.dates[0] <= following + slack
    adjoins = adjoins and _moves_as_usual(known, given)
    bars: dict[str, pd.DataFrame] = {}
    quotes = {ticker: market.quotes for ticker, market in {**given, **known.markets}.items()}
    warnings = list(newer.warnings)
    joined, strangers = [], []
    if added := [ticker for ticker in given if ticker not in known.markets]:
        warnings.append(f"New since the run, with no history but these prices: {_some(added)}.")
    for ticker in sorted({*known.markets, *given}):
        old, new = known.markets.get(ticker), given.get(ticker)
        if old is None or not len(old):
            bars[ticker] = given[ticker].bars.reindex(columns=columns) if new else pd.DataFrame()
            quotes[ticker] = new.quotes if new else None
            continue
        bars[ticker] = old.bars[: newer.dates[-1]]
        if new is None:
            continue
        if scale := _scale(old, new, adjoins):
            scaled = scale.applied_to(new.bars.reindex(columns=old.bars.columns))
            bars[ticker] = _spliced(old.bars, scaled)
            quotes[ticker] = _spliced_quotes(old, new, scale)
            joined.append(ticker)
            warnings += _remarks(
                ticker, old.close, scaled["close"], bars[ticker]["close"], newer.warnings
            )
        else:
            strangers.append(ticker)

    if len(strangers) > len(joined) or not joined:
        own = {name: market.bars.reindex(columns=columns) for name, market in given.items()}
        warning = "These prices do not continue the run's, so nothing is logged or refitted."
        quotes = {name: market.quotes for name, market in given.items()}
        return History(_on_clock(known, own, quotes, [newer]), False, (warning, *newer.warnings))
    if strangers:
        warnings.append(
            f"The newer prices of {_some(strangers)} do not continue the run's, and are left out."
        )
    return History(_on_clock(known, bars, quotes, [newer, known]), True, tuple(warnings))


def without_side(universe: Universe) -> Universe:
    """The same bars, with no side data."""
    return universe.replacing_side({})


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
    spelling = known.matching(newer.tickers)
    markets = {spelling.get(ticker, ticker): market for ticker, market in newer.markets.items()}
    return replace(newer, markets=markets)


def _moves_as_usual(known: Universe, given: Mapping[str, Market]) -> bool:
    """Whether bars that only follow the run's are of the same series, as most of them tell.

    Among many stocks, one that jumps has made a real move, and so have all if the market crashed.
    """
    pairs = [(old, given[key]) for key, old in known.markets.items() if key in given and len(old)]
    jumps = [
        abs(np.log(_by_quotes(old, new).prices * new.close.iloc[0] / old.close.iloc[-1]))
        > max(_jump(old.close), CRASH if len(pairs) > 1 else 0)
        for old, new in pairs
        if new.dates[0] > old.dates[-1]
    ]
    return 2 * sum(jumps) <= len(pairs)


def _scale(old: Market, new: Market, adjoins: bool) -> Scale | None:
    """What makes `new` match `old`; None if it is not the same series."""
    if new.dates[0] > old.dates[-1]:
        return _by_quotes(old, new) if adjoins else None
    # The last bar that the two share may have been unfinished in either.
    shared = old.dates.intersection(new.dates)
    return scale_between(old.bars.loc[shared[:-1] if len(shared) > 2 else shared], new.bars)


def _by_quotes(old: Market, new: Market) -> Scale:
    """The scale of bars that only follow `old`, if no split or dividend came between the two."""

    def ratio(market: Market, column: str, place: int) -> float:
        if market.quotes is None or column not in market.quotes or column not in market.bars:
            return 1.0
        ratios = (market.quotes[column] / market.bars[column]).dropna()
        return float(ratios.iloc[place]) if len(ratios) else 1.0

    return Scale(*(ratio(new, name, 0) / ratio(old, name, -1) for name in ("close", "volume")))


def _spliced(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The run's bars stand, as they were tested, up to the last one that both have."""
    shared = old.index.intersection(new.index)
    seam = shared[-1] if len(shared) else new.index[0]
    kept = old[old.index < seam]
    return pd.concat([kept.fillna(new) if kept.isna().to_numpy().any() else kept, new[seam:]])


def _spliced_quotes(old: Market, new: Market, scale: Scale) -> pd.DataFrame | None:
    """The run's quotes, and then the newer ones. Those that are stated outrank bare closes."""
    if old.quotes is None and new.quotes is None and scale == Scale():
        return None
    earlier = old.quote_table()
    if old.quotes is None and new.quotes is not None:
        return pd.concat([earlier[earlier.index < new.quotes.index[0]], new.quotes])
    return _spliced(earlier, new.quote_table())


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


def _on_clock(
    like: Universe,
    bars: dict[str, pd.DataFrame],
    quotes: Mapping[str, pd.DataFrame | None],
    sources: list[Universe],
) -> Universe:
    """`bars` on the clock of `like`. The last of `sources` that has a day names its members."""

    def described(market: Market) -> Market:
        ticker = market.name
        symbols = [one.markets[ticker].symbol for one in (like, *sources) if ticker in one.markets]
        return replace(market, quotes=quotes[ticker], symbol=next(filter(None, symbols), None))

    bars = {ticker: table for ticker, table in bars.items() if len(table)}
    universe = like.of_other_bars(bars).with_markets(described)
    members = np.zeros_like(universe.members)
    for source in sources:
        days = universe.dates.get_indexer(source.dates)
        listed = pd.DataFrame(source.members, columns=source.tickers)
        listed = listed.reindex(columns=universe.tickers, fill_value=False)
        members[days[days >= 0]] = listed.to_numpy(bool)[days >= 0]
    return replace(universe, members=members, quoted_levels=like.quoted_levels)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(sorted(names)[:5]) + more
