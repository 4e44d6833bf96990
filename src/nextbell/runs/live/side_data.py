"""The side data of a live forecast: each source read again, and refused if it is stale."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.data import calendars
from nextbell.data.side import Side, Source
from nextbell.runs.store.bundle import Bundle

ENDED = pd.Timedelta(days=90)  # How long overdue a record is before it is taken never to come.


@dataclass(frozen=True)
class SideData:
    """The side data of one forecast.

    Attributes:
        sides: Each source's records by name, as `Universe.with_side` takes them.
        warnings: On the sources which have ended, or which skipped their last record.
        provisional: Why a record may yet come and change the forecast; empty if none may.
    """

    sides: dict[str, Side]
    warnings: list[str]
    provisional: str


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
    sides = stored_side_data(bundle)
    seen = issue if bundle.setup.universe.calendar else issue - calendars.DAY
    ended = []
    skipped = []
    provisional = ""
    for name, source in bundle.sources().items():
        stored = sides[name]
        if stored.records.empty:  # The model was fitted without it.
            continue
        due = source.due(min(seen, now - calendars.SETTLING))
        side = _loaded(name, source, data_dir, refresh, stored)
        if _is_stale(side, due) and not refresh:
            side = _loaded(name, source, data_dir, True, stored)
        sides[name] = side

        last = side.times[side.records.notna().any(axis=1)].max()
        if _is_stale(side, due) and not _has_ended(source, side, due, bundle, data_dir):
            raise UserError(
                f"The side data {name} is stale: it has nothing after {last:%Y-%m-%d %H:%M} "
                "UTC. Bring it up to date, or train with its `ended: true` if it has ended."
            )
        if side.max_age and _is_stale(side, seen - side.max_age):
            ended.append(f"{name} has nothing after {last:%Y-%m-%d}, and counts as missing.")

        newest = side.known_at(seen).records.tail(1)
        if len(newest) and newest.isna().all(axis=None):  # Its publisher had nothing then.
            asked = newest.index[0]
            if now < asked + calendars.SETTLING:
                provisional = provisional or f"{name} has yet to publish what was just due."
            else:
                when = f"{asked:%Y-%m-%d %H:%M} UTC"
                skipped.append(f"{name} has nothing for {when}, and goes without.")
    return SideData(sides, [*ended, *skipped], provisional)


def _has_ended(
    source: Source, side: Side, due: pd.Timestamp, bundle: Bundle, data_dir: Path
) -> bool:
    stale_in_training = _is_stale(side, source.due(bundle.setup.universe.issues[-1]))
    given_up = _is_stale(side, due - ENDED) and source.answered_since(data_dir, due)
    return stale_in_training or given_up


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
