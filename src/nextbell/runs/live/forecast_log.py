"""Keeping a run's forecast log: adding each forecast once, and its outcome when that is known.

A log may hold the lines of other instruments and models, which were trained into the same folder.
Those are left as they are.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from nextbell.data import calendars
from nextbell.data.quotes import Scale
from nextbell.data.tickers import same_label
from nextbell.data.universe import Universe
from nextbell.runs.live import log_file
from nextbell.runs.live.current_data import CurrentData
from nextbell.runs.store.identity import Identity
from nextbell.runs.store.migrations import log_format_1
from nextbell.targets.base import Target

NAME = "forecast_log.csv"
HELD = ".provisional_forecasts.csv"  # Forecasts from a bar that may have been open, as log lines.
ROUNDING = 1e-3  # How far two copies of one close may differ, as a share of it.

Labels = dict[str, str]  # Whose a line is: its `instrument`, `model` and `target`.


@dataclass(frozen=True)
class Recorded:
    """What a call left in the log.

    Attributes:
        lines: Those of this instrument and model, with `day` and `instrument_number`, their place
            in the universe, and `ratio`, their prices over the universe's.
        logged: Whether the call's own forecast was added.
    """

    lines: pd.DataFrame
    logged: bool


def record(
    run_dir: Path,
    forecasts: pd.DataFrame,
    data: CurrentData,
    target: Target,
    identity: Identity,
    now: pd.Timestamp,
) -> Recorded:
    """Log the forecasts of the last bar unless they are there, and fill in known outcomes.

    A provisional forecast is not logged. One from a bar that may be open is held beside the log,
    and a later call logs it, with the time at which it was made, if the bar closed as it stood.

    Args:
        run_dir: The run's folder.
        forecasts: A row an instrument, at the prices quoted today.
        data: What they were made from.
        target: What they forecast.
        identity: Whose they are.
        now: The time of the call.
    """
    labels = {
        "instrument": identity.instrument,
        "model": identity.model,
        "target": f"{type(target).__name__}:{target.horizon}",
    }
    universe = data.finished
    todays = _as_lines(forecasts, data.universe, labels, now)
    with FileLock(run_dir / ".forecast_log.lock"):
        as_read = log_file.read(run_dir / NAME)
        locate = partial(_located, universe=universe)
        log = log_format_1.with_names(as_read, run_dir, labels, locate)

        final = _confirmed(run_dir / HELD, universe, labels)
        if not data.provisional:
            final.append(todays)
        own = _own_lines(log, universe, labels)
        logged = False
        for lines in final:
            new = _not_yet_logged(lines, own, universe)
            if len(new):
                log = _appended(log, new)
                own = _own_lines(log, universe, labels)
                logged = lines["date"][0] == todays["date"][0]

        log = _with_outcomes(log, own, target, universe)
        if len(log) and not log.equals(as_read):
            log_file.write(log, run_dir / NAME)
        if data.unfinished and data.universe.issued == "close":
            log_file.write(todays, run_dir / HELD)
        elif len(final) > 1:
            (run_dir / HELD).unlink()
    places = own[["day", "instrument_number", "ratio"]]
    return Recorded(log.loc[own.index].assign(**places), bool(logged))


def _as_lines(
    forecasts: pd.DataFrame, universe: Universe, labels: Labels, now: pd.Timestamp
) -> pd.DataFrame:
    """The forecasts of the last bar, as lines of the log."""
    tickers = forecasts.get("ticker", [universe.name])
    quotes = universe.table("close").tail(2) * universe.quote_ratios[-1]
    previous_close, close = quotes[tickers].to_numpy()
    lines = forecasts.reset_index(drop=True).assign(
        close=close,
        previous_close=previous_close,
        **labels,
        logged_at=now.floor("s"),
        late=np.nan,
        format=log_file.FORMAT,
    )
    return log_file.completed(lines)


def _confirmed(path: Path, universe: Universe, labels: Labels) -> list[pd.DataFrame]:
    """The held forecasts, if their bar has finished and every close in it is as they saw it."""
    if not path.exists():
        return []
    held = log_file.read(path)
    own = _own_lines(held, universe, labels)
    unchanged = np.isclose(own["move"].fillna(1), 1, rtol=1e-6).all()
    if len(own) == len(held) and unchanged:
        return [held]
    return []


def _not_yet_logged(lines: pd.DataFrame, own: pd.DataFrame, universe: Universe) -> pd.DataFrame:
    """Those of one date's `lines` that `own` lacks. A stock's bar may have come after the rest."""
    logged = set(own["instrument_number"][own["date"] == lines["date"][0]])
    return lines[[universe.instrument_of(ticker) not in logged for ticker in lines["ticker"]]]


def _appended(log: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
    """pandas 2 warns of a column that is empty on one side, so each is joined by itself."""
    lines = lines.set_axis(len(log) + np.arange(len(lines)))
    names = log.columns.union(lines.columns, sort=False) if len(log) else lines.columns
    columns = {}
    for name in names:
        parts = [table[name] for table in (log, lines) if name in table]
        filled = [part for part in parts if part.notna().any()]
        columns[name] = pd.concat(filled or parts[-1:])
    return pd.DataFrame(columns, pd.RangeIndex(len(log) + len(lines)))


def _own_lines(log: pd.DataFrame, universe: Universe, labels: Labels) -> pd.DataFrame:
    """The `_located` lines of this instrument, model and target. Of repeats, the first counts."""
    names = [name for name in log["instrument"].unique() if same_label(name, labels["instrument"])]
    own = log["instrument"].isin(names)
    own &= log["model"] == labels["model"]
    own &= log["target"] == labels["target"]
    return _located(log[own], universe).drop_duplicates(["day", "instrument_number"])


def _located(lines: pd.DataFrame, universe: Universe) -> pd.DataFrame:
    """Those of `lines` that were made from these very prices, with their place among them.

    Another series may have gone by the same name, so a line's close must be the universe's, or
    else, as after a split, have moved as the universe's did.

    Returns:
        The lines with `day`, `instrument_number`, `ratio` (their close over the universe's) and
        `move` (that ratio over the one of the close before).
    """
    numbers = {ticker: universe.instrument_of(ticker) for ticker in lines["ticker"].unique()}
    lines = lines.assign(
        day=universe.dates.get_indexer(lines["date"]),
        instrument_number=lines["ticker"].map(numbers).astype(int),
    )
    lines = lines[(lines["day"] > 0) & (lines["instrument_number"] >= 0)]
    days = lines["day"]
    instruments = lines["instrument_number"]
    closes = universe.table("close").to_numpy()
    ratio = lines["close"] / closes[days, instruments]
    ratio_before = lines["previous_close"] / closes[days - 1, instruments]

    quote_ratio = universe.quote_ratios[days, instruments]
    same_close = [np.isclose(ratio, expected, rtol=ROUNDING) for expected in (1, quote_ratio)]

    # Where a line has no previous close, the lines on either side stand in for it.
    neighbours = [ratio.shift(step).where(ratio_before.isna()) for step in (1, -1)]
    # Prices may be rounded to cents. Any more slack would let another stock's move pass by chance.
    price = np.minimum(lines["close"], lines["close"] / ratio * quote_ratio)
    cent = np.clip(0.01 / price, 1e-5, 2 * ROUNDING)
    same_move = [(ratio / other - 1).abs() < cent for other in (ratio_before, *neighbours)]

    exact_ratio = ratio.where((ratio - 1).abs() > ROUNDING / 5, 1.0)
    lines = lines.assign(ratio=exact_ratio, move=ratio / ratio_before)
    return lines[np.any([*same_close, *same_move], axis=0)]


def _with_outcomes(
    log: pd.DataFrame, own: pd.DataFrame, target: Target, universe: Universe
) -> pd.DataFrame:
    """The log with `late` on each of its `own` lines, and the truth where that is now known."""
    if own.empty:
        return log
    log = log.copy()
    coming = calendars.following(universe.dates, universe.calendar, target.reach)
    finished_at = calendars.finished_at(universe.dates.append(coming), universe.calendar)
    known_at = finished_at[own["day"] + target.reach]
    log.loc[own.index, "late"] = (own["logged_at"] >= known_at).astype(float)

    waiting = own["scored"].isna() & (own["day"] < len(universe) - 1)
    outcomes = _outcomes(own[waiting], target, universe)
    for name, column in outcomes.items():
        log.loc[outcomes.index, name] = column
    if len(outcomes):
        log.loc[outcomes.index, "scored"] = universe.dates[-1]
    return log


def _outcomes(waiting: pd.DataFrame, target: Target, universe: Universe) -> pd.DataFrame:
    """The target's truth for those of the `waiting` lines that have one, under their index."""
    outcomes = []
    for (number, ratio), lines in waiting.groupby(["instrument_number", "ratio"]):
        # A split or a dividend may have rescaled the history, and a line keeps its own scale.
        market = universe.aligned(universe.tickers[number])
        market = replace(market, bars=Scale(ratio).applied_to(market.bars))
        truth = target.truth(market, lines["day"].to_numpy())
        if len(truth):
            outcomes.append(truth.set_axis(lines.index[lines["day"].isin(truth.index)]))
    if not outcomes:
        return pd.DataFrame()
    return pd.concat(outcomes)
