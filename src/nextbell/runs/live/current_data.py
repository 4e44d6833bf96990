"""The bars and the side data as they stand when a forecast is asked for."""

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
from nextbell.data.universe import Universe
from nextbell.experiment.config.instantiate import build
from nextbell.runs.live.history import History, absentees, join, without_side
from nextbell.runs.live.side_data import current_side_data, stored_side_data
from nextbell.runs.store.bundle import Bundle

Prices: TypeAlias = Path | str | pd.DataFrame


@dataclass(frozen=True)
class CurrentData:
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
        if self.unfinished:
            return self.universe.known_at(self.universe.issues[-2])
        return self.universe


def current_data(
    bundle: Bundle, prices: Prices | None, as_of: str | None, data_dir: Path, now: pd.Timestamp
) -> CurrentData:
    """Bring the bundle's data up to `now`, or back to `as_of`, and refuse what is not enough.

    Args:
        bundle: The run, with its own copy of the data.
        prices: A file or a DataFrame to read in place of the run's source.
        as_of: A past day or moment, as the user wrote it.
        data_dir: Where prices and side data lie.
        now: The time of the call, in UTC.
    """
    known = bundle.setup.universe
    dataset: Dataset = build(bundle.config, "dataset")
    moment = min(now, _moment(as_of, known)) if as_of else now
    history = _history(known, dataset, prices, data_dir, moment)
    bars = _without_open_bars(history.universe, moment, cut=bool(as_of))
    bars = _with_new_stocks_at_quotes(bars, known, history.continues)
    _require_enough(bundle, bars)
    behind = _is_behind(bars, dataset, moment, live=prices is None and dataset.live)

    replay = bars.dates[-1] < known.dates[-1]
    settled = now - dataset.settling if prices is None else now
    unfinished = not replay and not calendars.is_finished(bars.dates, bars.calendar, settled)
    issue = bars.issues[-1]
    known_until = min(moment, issue) if bars.issued == "pre_open" else issue
    provisional = ""
    if unfinished:
        provisional = _why_unfinished(bars, dataset)
    if known_until < issue:
        provisional = f"the forecast is issued at {issue:%Y-%m-%d %H:%M} UTC."

    absent, too_many_absent = absentees(bars)
    warnings = [*history.warnings, *absent]
    if replay:
        sides = stored_side_data(bundle)
    else:
        refresh = not (as_of or behind)
        side_data = current_side_data(bundle, data_dir, known_until, now, refresh)
        sides = side_data.sides
        warnings += side_data.warnings
        provisional = provisional or too_many_absent or side_data.provisional
    return CurrentData(
        universe=bars.with_side(sides).known_at(known_until).remembering(),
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
        newer = dataset.unended().continuing(known, data_dir, given=given)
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
    return _with_attributes(history, known, newer, dataset, data_dir)


def _with_attributes(
    history: History, known: Universe, newer: Universe, dataset: Dataset, data_dir: Path
) -> History:
    """The attributes' files are read again. A download, which is `newer`, brings its own."""
    bars = replace(history.universe, attributes={}, warnings=())
    try:
        bars = dataset.attributed(bars, data_dir)
    except UserError as error:
        bars = bars.noting(warnings=[f"The run's last attributes are used. {error}"])
    fresh = dict(bars.attributes)
    if newer is not known:
        fresh.update(newer.attributes)
    if history.continues:
        bars = bars.with_attributes(continued(known.attributes, fresh, bars.dates, bars.tickers))
    warnings = tuple(dict.fromkeys([*history.warnings, *bars.warnings]))
    return replace(history, universe=bars, warnings=warnings)


def _with_new_stocks_at_quotes(bars: Universe, known: Universe, continues: bool) -> Universe:
    """The bars of stocks that the run did not have begin at their first quotes, as its own did."""
    new = set(bars.tickers)
    if continues:
        new -= {ticker for ticker, market in known.markets.items() if len(market)}
    if bars.quoted_levels and new:
        return at_first_quotes(bars, new)
    return bars


def _without_open_bars(bars: Universe, moment: pd.Timestamp, cut: bool) -> Universe:
    """Less the bars that are known to be trading still, or yet to come, at `moment`."""
    if cut or bars.calendar:
        bars = bars.known_at(moment)
    if len(bars) > 1 and not cut and calendars.has_just_begun(bars.dates, bars.calendar, moment):
        return bars.known_at(bars.closes[-2])
    return bars


def _require_enough(bundle: Bundle, bars: Universe) -> None:
    known = bundle.setup.universe
    needed = bundle.fitted.memory
    if not len(bars) or bars.dates[-1] < pd.Timestamp(bundle.tested.start):
        raise UserError(f"Forecasts begin where the run's test did, on {bundle.tested.start[:10]}.")
    whole = bars.dates[0] <= known.dates[0] and len(bars) > bundle.fitted.warmup
    if len(bars) <= needed and not whole:
        needs = f"all since {known.dates[0]:%Y-%m-%d}"
        if needed < len(known):
            needs = f"{needed + 1:,} bars"
        raise UserError(
            f"These prices do not continue the run's, which end on {known.dates[-1]:%Y-%m-%d}, and "
            f"are too short by themselves: the model needs {needs}, and has {len(bars):,}. "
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
