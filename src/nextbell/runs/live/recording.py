"""Adding a forecast to a run's log, with the outcomes that have since become known."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from nextbell.data import calendars
from nextbell.data.datasets.splice import Scale
from nextbell.data.tickers import same_label
from nextbell.data.universe import Universe
from nextbell.runs.live import forecast_log
from nextbell.runs.live.situation import Situation
from nextbell.runs.store.identity import Identity
from nextbell.targets.base import Target

HELD = ".provisional_forecasts.csv"  # Forecasts from a bar that may have been open, as log lines.
EARLIER = "earlier"  # The model of a format 1 line, once its folder has been trained into again.
ROUNDING = 1e-3  # How far two copies of one close may differ, as a share of it.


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
    situation: Situation,
    target: Target,
    identity: Identity,
    now: pd.Timestamp,
    adopt: bool,
) -> Recorded:
    """Log the forecasts of the last bar unless they are there, and fill in known outcomes.

    A provisional forecast is not logged. One from a bar that may be open is held beside the log,
    and a later call logs it, with the time at which it was made, if the bar closed as it stood.

    Args:
        run_dir: The run's folder.
        forecasts: A row an instrument, at the prices quoted today.
        situation: What they were made from.
        target: What they forecast.
        identity: Whose they are.
        now: The time of the call.
        adopt: Whether lines of format 1, which name no model, are this model's.
    """
    path = run_dir / forecast_log.NAME
    labels = {"instrument": identity.instrument, "model": identity.model, "target": _name(target)}
    new = forecast_log.completed(_lines(forecasts, situation, labels, now))
    with FileLock(run_dir / ".forecast_log.lock"):
        before = forecast_log.read(path)
        log = _attributed(before, situation, labels, identity.model if adopt else EARLIER)
        mine, date = _placed(log, situation, labels), new["date"][0]
        offers = _confirmed(run_dir / HELD, situation, labels)
        offers += [] if situation.provisional else [new]
        logged = False
        for offer in offers:
            # A stock whose bar came late is added to those that its day has already.
            day, universe = offer["date"][0], situation.finished
            taken = set(mine["instrument_number"][mine["date"] == day])
            if len(fresh := offer[[_number(t, universe) not in taken for t in offer["ticker"]]]):
                log = _appended(log, fresh)
                mine, logged = _placed(log, situation, labels), day == date
        log = _with_outcomes(log, mine, target, situation.finished)
        if len(log) and not log.equals(before):
            forecast_log.write(log, path)
        if situation.unfinished and situation.universe.issued == "close":
            forecast_log.write(new, run_dir / HELD)
        elif len(offers) > 1:
            (run_dir / HELD).unlink()
    places = mine[["day", "instrument_number", "ratio"]]
    return Recorded(log.loc[mine.index].assign(**places), bool(logged))


def _appended(log: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
    """pandas 2 warns of a column that is empty on one side, so each is joined by itself."""
    lines = lines.set_axis(len(log) + np.arange(len(lines)))
    columns = {}
    for name in log.columns.union(lines.columns, sort=False) if len(log) else lines.columns:
        parts = [table[name] for table in (log, lines) if name in table]
        columns[name] = pd.concat([part for part in parts if part.notna().any()] or parts[-1:])
    return pd.DataFrame(columns, pd.RangeIndex(len(log) + len(lines)))


def _name(target: Target) -> str:
    return f"{type(target).__name__}:{target.horizon}"


def _lines(
    forecasts: pd.DataFrame, situation: Situation, labels: dict[str, str], now: pd.Timestamp
) -> pd.DataFrame:
    universe = situation.universe
    tickers = forecasts.get("ticker", [universe.name])
    closes = (universe.table("close").tail(2) * universe.quote_ratios[-1])[tickers].to_numpy()
    return forecasts.reset_index(drop=True).assign(
        close=closes[1],
        previous_close=closes[0],
        **labels,
        logged_at=now.floor("s"),
        late=np.nan,
        format=forecast_log.FORMAT,
    )


def _located(lines: pd.DataFrame, situation: Situation) -> pd.DataFrame:
    """Those of `lines` that were made from these very prices, with their place among them.

    Another series may have gone by the same name, so a line's close must be the universe's, or
    else, as after a split, have moved as the universe's did.
    """
    universe = situation.finished
    numbers = {ticker: _number(ticker, universe) for ticker in lines["ticker"].unique()}
    lines = lines.assign(
        day=universe.dates.get_indexer(lines["date"]),
        instrument_number=lines["ticker"].map(numbers).astype(int),
    )
    lines = lines[(lines["day"] > 0) & (lines["instrument_number"] >= 0)]
    closes, number = universe.table("close").to_numpy(), lines["instrument_number"]
    ratio = lines["close"] / closes[lines["day"], number]
    quotes = universe.quote_ratios[lines["day"], number]
    before = lines["previous_close"] / closes[lines["day"] - 1, number]
    # Format 1 has no previous close, so there the lines on either side stand in for it.
    beside = [ratio.shift(step).where(before.isna()) for step in (1, -1)]
    same_close = [np.isclose(ratio, scale, rtol=ROUNDING) for scale in (1, quotes)]
    # Prices may be rounded to cents. Any more slack would let another stock's move pass by chance.
    price = np.minimum(lines["close"], lines["close"] / ratio * quotes)
    cent = np.clip(0.01 / price, 1e-5, 2 * ROUNDING)
    same_move = [(ratio / other - 1).abs() < cent for other in (before, *beside)]
    exact = ratio.where((ratio - 1).abs() > ROUNDING / 5, 1.0)
    return lines.assign(ratio=exact, move=ratio / before)[np.any([*same_close, *same_move], axis=0)]


def _number(ticker: str, universe: Universe) -> int:
    if universe.single:
        return 0
    if ticker in universe.markets:
        return universe.tickers.index(ticker)
    # A spreadsheet drops the first zeros of a code.
    return next((i for i, own in enumerate(universe.tickers) if same_label(own, ticker)), -1)


def _placed(log: pd.DataFrame, situation: Situation, labels: dict[str, str]) -> pd.DataFrame:
    """The lines of this instrument, model and target. Of a repeated line, the first counts."""
    names = [name for name in log["instrument"].unique() if same_label(name, labels["instrument"])]
    own = log["instrument"].isin(names) & (log["model"] == labels["model"])
    lines = _located(log[own & (log["target"] == labels["target"])], situation)
    return lines.drop_duplicates(["day", "instrument_number"])


def _attributed(
    log: pd.DataFrame, situation: Situation, labels: dict[str, str], model: str
) -> pd.DataFrame:
    """With an instrument and `model` on the format 1 lines that were made from these prices."""
    unnamed = log[(log["instrument"] == "") & (log["target"] == labels["target"])]
    if unnamed.empty:
        return log
    log, lines = log.copy(), _located(unnamed, situation).index
    log.loc[lines, "instrument"], log.loc[lines, "model"] = labels["instrument"], model
    return log


def _confirmed(path: Path, situation: Situation, labels: dict[str, str]) -> list[pd.DataFrame]:
    """The held forecasts, if their bar has finished and every close in it is as they saw it."""
    if not path.exists():
        return []
    held = forecast_log.read(path)
    placed = _placed(held, situation, labels)
    unchanged = np.isclose(placed["move"].fillna(1), 1, rtol=1e-6).all()
    return [held] if len(placed) == len(held) and unchanged else []


def _with_outcomes(
    log: pd.DataFrame, mine: pd.DataFrame, target: Target, universe: Universe
) -> pd.DataFrame:
    """With `late` on each of `mine`, and the truth on those whose outcome is now known."""
    if mine.empty:
        return log
    log, waiting = log.copy(), mine[mine["scored"].isna()]
    dates = universe.dates.append(
        calendars.following(universe.dates, universe.calendar, target.reach)
    )
    known_at = calendars.finished_at(dates, universe.calendar)[mine["day"] + target.reach]
    log.loc[mine.index, "late"] = (mine["logged_at"] >= known_at).astype(float)
    outcomes = []
    for (number, ratio), lines in waiting.groupby(["instrument_number", "ratio"]):
        # A split or a dividend may have rescaled the history, and a line keeps its own scale.
        market = universe.aligned(universe.tickers[number])
        market = replace(market, bars=Scale(ratio).applied_to(market.bars))
        truth = target.truth(market, lines["day"].to_numpy())
        if len(truth):
            outcomes.append(truth.set_axis(lines.index[lines["day"].isin(truth.index)]))
    for name, column in pd.concat(outcomes).items() if outcomes else ():
        log.loc[column.index, name] = column
        log.loc[column.index, "scored"] = universe.dates[-1]
    return log
