"""The data as it stands when a forecast is asked for."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.data import calendars
from nextbell.data.attributes import continued
from nextbell.data.clock import clock_of
from nextbell.data.datasets.base import Dataset
from nextbell.data.datasets.quotes import at_first_quotes
from nextbell.data.side import Side, Source
from nextbell.data.universe import Universe
from nextbell.experiment.config.instantiate import build
from nextbell.runs.live.history import History, absentees, join, without_side
from nextbell.runs.store.bundle import Bundle

ENDED = pd.Timedelta(days=90)  # How long overdue a record is before it is taken never to come.


@dataclass(frozen=True)
class SideData:
    """The side data of one forecast.

    Attributes:
        sides: Each source's records by name, as `Universe.with_side` takes them.
        unanswered: For each source whose publisher had nothing at its last due time, that time.
        ended: Warnings that name the sources which have ended.
    """

    sides: dict[str, Side]
    unanswered: dict[str, pd.Timestamp]
    ended: list[str]


def stored_side_data(bundle: Bundle) -> dict[str, Side]:
    """The bundle's copy of each source, as `Universe.with_side` takes it."""
    known = bundle.setup.universe
    # Without a calendar `with_side` delays each record by a day, which these have had already.
    undo = 0 * calendars.DAY if known.calendar else -calendars.DAY
    return {name: side.delayed(undo) for name, side in known.side.items()}


def current_side_data(
    bundle: Bundle, data_dir: Path, issue: pd.Timestamp, now: pd.Timestamp, refresh: bool
) -> SideData:
    """Each source's records for the forecast that is issued at `issue`.

    Args:
        bundle: The run, whose copy of a source serves if it cannot be read here.
        data_dir: Where the sources keep their files.
        issue: The forecast's issue time, or `now` if that is earlier.
        now: The time of the call. What was due in the half hour before may still be on its way.
        refresh: Whether to ask every publisher. Otherwise only those of stale files are asked.

    Raises:
        UserError: If a source lacks a record that is due, and has not ended. It has ended if it
            already lacked one in training, or its publisher has had none for `ENDED`.
    """
    sides, unanswered, ended = stored_side_data(bundle), {}, []
    seen = issue if bundle.setup.universe.calendar else issue - calendars.DAY
    for name, source in bundle.sources().items():
        if sides[name].records.empty:  # The model was fitted without it.
            continue
        due = source.due(min(seen, now - calendars.SETTLING))
        side = _loaded(name, source, data_dir, refresh, sides[name])
        if _is_stale(side, due) and not refresh:
            side = _loaded(name, source, data_dir, True, sides[name])
        last = side.times[side.records.notna().any(axis=1)].max()
        if _is_stale(side, due):
            in_training = _is_stale(side, source.due(bundle.setup.universe.issues[-1]))
            given_up = _is_stale(side, due - ENDED) and source.answered_since(data_dir, due)
            if not (in_training or given_up):
                raise UserError(
                    f"The side data {name} is stale: it has nothing after {last:%Y-%m-%d %H:%M} "
                    "UTC. Bring it up to date, or train with its `ended: true` if it has ended."
                )
        if side.max_age and _is_stale(side, seen - side.max_age):
            ended.append(f"{name} has nothing after {last:%Y-%m-%d}, and counts as missing.")
        newest = side.known_at(seen).records.tail(1)
        if len(newest) and newest.isna().all(axis=None):
            unanswered[name] = newest.index[0]
        sides[name] = side
    return SideData(sides, unanswered, ended)


def _is_stale(side: Side, due: pd.Timestamp) -> bool:
    """A record that is missing before a later one was skipped by its publisher, and never comes."""
    return bool(side.times[-1] < due)


def _loaded(name: str, source: Source, data_dir: Path, refresh: bool, stored: Side) -> Side:
    try:
        side = source.load(data_dir, refresh)
    except UserError as error:
        notice(f"Using the bundle's copy of {name}. {error}")
        return stored
    if side.records.empty:
        notice(f"Using the bundle's copy of {name}. {side.left_out or 'Its file has no records.'}")
        return stored
    return side


Prices: TypeAlias = Path | str | pd.DataFrame


@dataclass(frozen=True)
class Situation:
    """What one forecast is made from.

    Attributes:
        universe: The bars, up to the one that the forecast follows, with the side data.
        continues: Whether they are the run's own series.
        replay: Whether the bundle's model has seen later bars.
        unfinished: Whether the last bar may still change.
        provisional: Why the forecast may still change; empty if it is final.
        warnings: What bears on the forecast.
    """

    universe: Universe
    continues: bool
    replay: bool
    unfinished: bool
    provisional: str
    warnings: tuple[str, ...]

    @cached_property
    def finished(self) -> Universe:
        """The universe without a bar that may still change."""
        return (
            self.universe.known_at(self.universe.issues[-2]) if self.unfinished else self.universe
        )


def situation(
    bundle: Bundle, prices: Prices | None, as_of: str | None, data_dir: Path, now: pd.Timestamp
) -> Situation:
    """Bring the bundle's data up to `now`, or back to `as_of`, and refuse what is not enough."""
    known = bundle.setup.universe
    dataset: Dataset = build(bundle.config, "dataset")
    moment = min(now, _moment(as_of, known)) if as_of else now
    history = _history(known, dataset, prices, data_dir, moment)
    bars = _without_open_bars(history.universe, moment, cut=bool(as_of))
    tested = {key for key, market in known.markets.items() if len(market) and history.continues}
    if bars.quoted_levels and (untested := {*bars.tickers} - tested):
        bars = at_first_quotes(bars, untested)
    _require_enough(bundle, bars)
    behind = _is_behind(bars, dataset, moment, live=prices is None and dataset.live)

    issue, replay = bars.issues[-1], bars.dates[-1] < known.dates[-1]
    settled = now - (dataset.settling if prices is None else 0 * calendars.DAY)
    unfinished = not replay and not calendars.is_finished(bars.dates, bars.calendar, settled)
    time = min(moment, issue) if bars.issued == "pre_open" else issue
    provisional = _why_unfinished(bars, dataset) if unfinished else ""
    if time < issue:
        provisional = f"the forecast is issued at {issue:%Y-%m-%d %H:%M} UTC."

    absent, partial = absentees(bars)
    warnings = [*history.warnings, *absent]
    provisional = provisional or ("" if replay else partial)
    if replay:
        sides = stored_side_data(bundle)
    else:
        side_data = current_side_data(bundle, data_dir, time, now, not (as_of or behind))
        sides, warnings = side_data.sides, warnings + side_data.ended
        for name, due in side_data.unanswered.items():
            if now < due + calendars.SETTLING:
                provisional = provisional or f"{name} has yet to publish what was just due."
            else:
                warnings.append(
                    f"{name} has nothing for {due:%Y-%m-%d %H:%M} UTC, and goes without."
                )
    return Situation(
        universe=bars.with_side(sides).known_at(time).remembering(),
        continues=history.continues,
        replay=replay,
        unfinished=unfinished,
        provisional=provisional,
        warnings=tuple(warnings),
    )


def _history(
    known: Universe, dataset: Dataset, prices: Prices | None, data_dir: Path, moment: pd.Timestamp
) -> History:
    """The run's bars, continued by `prices` or else by the dataset's source."""
    newer = known
    if prices is not None:
        given = prices if isinstance(prices, pd.DataFrame) else Path(prices)
        newer = dataset.unended().served(data_dir, given=given)
    elif moment >= known.closes[-1]:
        newer = dataset.latest(known, data_dir, moment)
    history = History(without_side(known), warnings=known.warnings)
    if newer is not known:
        joined = join(known, newer)
        if prices is None and joined.continues and joined.universe.dates[-1] < known.dates[-1]:
            notice(f"The source ends on {newer.dates[-1]:%Y-%m-%d}, before the run's own bars do.")
        else:
            history = joined
    if not known.attributes:
        return history
    # The attributes' files are read again. A download brings its own.
    bars = replace(history.universe, attributes={}, warnings=())
    try:
        bars = dataset.attributed(bars, data_dir)
    except UserError as error:
        bars = bars.noting(warnings=[f"The run's last attributes are used. {error}"])
    fresh = {**bars.attributes, **({} if newer is known else newer.attributes)}
    if history.continues:
        bars = bars.with_attributes(continued(known.attributes, fresh, bars.dates, bars.tickers))
    warnings = tuple(dict.fromkeys([*history.warnings, *bars.warnings]))
    return replace(history, universe=bars, warnings=warnings)


def _without_open_bars(bars: Universe, moment: pd.Timestamp, cut: bool) -> Universe:
    """Less the bars that are known to be trading still, or yet to come, at `moment`."""
    if cut or bars.calendar:
        bars = bars.known_at(moment)
    if len(bars) > 1 and not cut and calendars.has_just_begun(bars.dates, bars.calendar, moment):
        return bars.known_at(bars.closes[-2])
    return bars


def _require_enough(bundle: Bundle, bars: Universe) -> None:
    known, needed = bundle.setup.universe, bundle.fitted.memory
    if not len(bars) or bars.dates[-1] < pd.Timestamp(bundle.tested.start):
        raise UserError(f"Forecasts begin where the run's test did, on {bundle.tested.start[:10]}.")
    whole = bars.dates[0] <= known.dates[0] and len(bars) > bundle.fitted.warmup
    if len(bars) <= needed and not whole:
        since = f"all since {known.dates[0]:%Y-%m-%d}"
        raise UserError(
            f"These prices do not continue the run's, which end on {known.dates[-1]:%Y-%m-%d}, and "
            f"are too short by themselves: the model needs "
            f"{f'{needed + 1:,} bars' if needed < len(known) else since}, and has {len(bars):,}. "
            "Give a file that reaches back to the run's last bars."
        )


def _is_behind(bars: Universe, dataset: Dataset, moment: pd.Timestamp, live: bool) -> bool:
    """Whether a later bar is due. That is an error if a `live` source should have had it."""
    if moment < calendars.next_due(bars.dates, bars.calendar):
        return False
    missing = calendars.missing_bar(bars.dates, bars.calendar)
    if live and dataset.due(bars) <= moment:
        raise UserError(
            f"{missing} Bring the data up to date, or forecast from an earlier day with "
            "--as-of DATE or --prices FILE."
        )
    notice(f"{missing} This is the forecast after the last bar.")
    return True


def _why_unfinished(bars: Universe, dataset: Dataset) -> str:
    bar = bars.dates[-1].isoformat(" ").removesuffix(" 00:00:00")
    if bars.calendar:
        final = calendars.finished_at(bars.dates, bars.calendar)[-1] + dataset.settling
        return f"the bar of {bar} may change until {final:%Y-%m-%d %H:%M} UTC."
    return (
        f"the bar of {bar} may still be open. A later call logs this forecast if that bar has not "
        "changed. Training with dataset.calendar lets it be logged at the close."
    )


def _moment(text: str, known: Universe) -> pd.Timestamp:
    """A day stands for the time at which its forecast is issued. A bare time is the exchange's."""
    try:
        stamp = pd.Timestamp(datetime.fromisoformat(text)).as_unit("ns")
    except ValueError as error:
        raise UserError(
            f"--as-of {text} is not a time. Write 2024-03-28 or 2024-03-28T09:00."
        ) from error
    if stamp.tz:
        return stamp
    if ":" not in text and known.issued == "pre_open":
        return clock_of(pd.DatetimeIndex([stamp]), known.calendar, "pre_open").issues[0]
    if ":" not in text:
        stamp += calendars.DAY - calendars.SECOND
    zone = calendars.zone(known.calendar) or "UTC"
    return stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
