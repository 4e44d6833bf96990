"""The run's own bars, continued by newer ones at the run's scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.text import shortlist
from nextbell.data import calendars
from nextbell.data.market import Market, columns_of, frame_of, median
from nextbell.data.quotes import Scale, scale_between, shared_rows
from nextbell.data.universe import Universe

MOST_NAMED = 5  # In a warning.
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
    adjoins = _adjoins(known, newer)
    warnings = list(newer.warnings)
    added = [ticker for ticker in sorted(given) if ticker not in known.markets]
    if added:
        names = shortlist(added, MOST_NAMED)
        warnings.append(f"New since the run, with no history but these prices: {names}.")

    bars: dict[str, pd.DataFrame] = {}
    quotes: dict[str, pd.DataFrame | None] = {}
    joined = []
    strangers = []
    end = newer.dates[-1]
    for ticker in sorted({*known.markets, *given}):
        old = known.markets.get(ticker)
        new = given.get(ticker)
        if old is None or not len(old):
            if new:
                bars[ticker] = new.bars.reindex(columns=columns)
                quotes[ticker] = new.quotes
            continue
        scale = None if new is None else _scale(old, new, adjoins)
        if new is None or scale is None:
            bars[ticker] = old.bars.iloc[: old.dates.searchsorted(end, "right")]
            quotes[ticker] = old.quotes
            if new is not None:
                strangers.append(ticker)
            continue
        joined.append(ticker)
        scaled = scale.applied_to(_with_columns(new.bars, old.bars.columns))
        bars[ticker] = _spliced(old.bars, scaled)
        quotes[ticker] = _spliced_quotes(old, new, scale)
        warnings += _on_restated(ticker, old.bars, scaled)
        warnings += _on_jumps(ticker, old.bars, bars[ticker], newer.warnings)

    if len(strangers) > len(joined) or not joined:
        return _standing_alone(known, columns, newer)
    if strangers:
        names = shortlist(strangers, MOST_NAMED)
        warnings.append(f"The newer prices of {names} do not continue the run's, and are left out.")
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
    if not names:
        return [], ""
    listed = shortlist(sorted(names), MOST_NAMED)
    warnings = [f"No forecast is made for {listed}, for want of a bar on {day}."]
    count = expected.sum()
    if len(names) <= max(1, SUSPENDED * count):
        return warnings, ""
    return warnings, f"only {count - len(names):,} of {count:,} bars of {day} are in."


def _standing_alone(known: Universe, columns: list[str], newer: Universe) -> History:
    """The bars of another series than the run's, with the run's columns and calendar."""
    bars = {name: market.bars.reindex(columns=columns) for name, market in newer.markets.items()}
    quotes = {name: market.quotes for name, market in newer.markets.items()}
    warning = "These prices do not continue the run's, so nothing is logged or refitted."
    return History(_on_clock(known, bars, quotes, [newer]), False, (warning, *newer.warnings))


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
    lacking = [name for name in columns if name not in present]
    if lacking:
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


def _adjoins(known: Universe, newer: Universe) -> bool:
    """Whether bars that only follow the run's leave no gap and, as most tell, are the same series.

    Among many stocks, one that jumps has made a real move, and so have all if the market crashed.
    """
    latest_start = calendars.following(known.dates, known.calendar, 1)[0]
    if not known.calendar:
        latest_start += calendars.DAY  # It may be a holiday.
    if newer.dates[0] > latest_start:
        return False

    shared = [key for key, old in known.markets.items() if key in newer.markets and len(old)]
    least_jump = CRASH if len(shared) > 1 else 0
    jumps = 0
    for ticker in shared:
        old = known.markets[ticker]
        new = newer.markets[ticker]
        if new.dates[0] > old.dates[-1]:
            move = np.log(_by_quotes(old, new).prices * new.close.iloc[0] / old.close.iloc[-1])
            jumps += abs(move) > max(_jump(old.bars), least_jump)
    return 2 * jumps <= len(shared)


def _scale(old: Market, new: Market, adjoins: bool) -> Scale | None:
    """What makes `new` match `old`; None if it is not the same series."""
    if new.dates[0] > old.dates[-1]:
        return _by_quotes(old, new) if adjoins else None
    # The last bar that the two share may have been unfinished in either.
    shared, _ = shared_rows(old.bars, new.bars)
    if len(shared) > 2:
        return scale_between(old.bars.iloc[: shared[-1]], new.bars)
    return scale_between(old.bars, new.bars)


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
    in_old, in_new = shared_rows(old, new)
    start = in_new[-1] if len(in_new) else 0
    stop = old.index.values.searchsorted(new.index.values[start])
    earlier = columns_of(old)
    later = columns_of(new)
    columns = {}
    for name in earlier | later:
        before = earlier[name] if name in earlier else np.full(len(old), np.nan)
        after = later[name] if name in later else np.full(len(new), np.nan)
        columns[name] = np.concatenate([before[:stop], after[start:]])
        gaps = pd.isna(before[in_old[:-1]])
        columns[name][in_old[:-1][gaps]] = after[in_new[:-1][gaps]]
    dates = np.concatenate([old.index.values[:stop], new.index.values[start:]])
    return frame_of(columns, pd.DatetimeIndex(dates, name=old.index.name))


def _with_columns(bars: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    return bars if bars.columns.equals(names) else bars.reindex(columns=names)


def _spliced_quotes(old: Market, new: Market, scale: Scale) -> pd.DataFrame | None:
    """The run's quotes, and then the newer ones. Those that are stated outrank bare closes."""
    if old.quotes is None and new.quotes is None and scale == Scale():
        return None
    earlier = old.quote_table()
    if old.quotes is None and new.quotes is not None:
        return pd.concat([earlier[earlier.index < new.quotes.index[0]], new.quotes])
    return _spliced(earlier, new.quote_table())


def _on_restated(ticker: str, old: pd.DataFrame, new: pd.DataFrame) -> list[str]:
    """A warning if the run's closes and the newer ones move differently on days that both have."""
    in_old, in_new = shared_rows(old, new)
    log_ratios = np.log(columns_of(old)["close"][in_old] / columns_of(new)["close"][in_new])
    restated = old.index.values[in_old[1:-1]][np.abs(np.diff(log_ratios[:-1])) > RESTATED]
    if not len(restated):
        return []
    days = shortlist(np.datetime_as_string(restated, "D").tolist(), MOST_NAMED)
    return [
        f"The newer prices of {ticker} move differently from the run's on {days}. The run's are "
        "used until you train again."
    ]


def _on_jumps(
    ticker: str, old: pd.DataFrame, spliced: pd.DataFrame, warned: tuple[str, ...]
) -> list[str]:
    """Warnings of the last 20 added closes that may be splits, but for dates in `warned`."""
    added = min(len(spliced) - spliced.index.values.searchsorted(old.index.values[-1], "right"), 20)
    moves = np.diff(np.log(columns_of(spliced)["close"][-added - 1 :]))
    warnings = []
    for position in np.flatnonzero(np.abs(moves) > _jump(old)):
        date = f"{spliced.index[position - len(moves)]:%Y-%m-%d}"
        if not any(date in warning for warning in warned):
            warnings.append(
                f"The close of {ticker} moves {np.expm1(moves[position]):+.0%} on {date}. If that "
                "is a split, the forecast is wrong: give adjusted prices."
            )
    return warnings


def _jump(bars: pd.DataFrame) -> float:
    """The size of a log return from which it may be a split, for a stock with these bars."""
    moves = np.abs(np.diff(np.log(columns_of(bars)["close"][-250:])))
    if not len(moves):
        return JUMP
    return max(JUMP, 8 * median(moves))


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
