"""What a run's logged forecasts have scored, beside the naive rules on the same days."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.loop import naive_forecasts
from nextbell.runs.store.bundle import ABOUT, FOLDER, Bundle
from nextbell.runs.store.documents import finite, read_json, write_json
from nextbell.runs.store.folder import RUN
from nextbell.runs.store.identity import Identity
from nextbell.targets.base import truth_of
from nextbell.targets.tables import columns_of

NAME = "track_record.json"
FORMAT = 1
FEW = 250  # Over a year of days, an accuracy still has a standard error of 3 points.
Table = dict[str, dict[str, float]]


@dataclass(frozen=True)
class TrackRecord:
    """The scores of the logged forecasts that were made before their outcome.

    Counts are of dates: the forecasts for a universe's members on one date are one observation.

    Attributes:
        counted: How many were made in time and have an outcome. Only these are scored.
        late: How many were logged after their outcome.
        waiting: How many were made in time and have no outcome yet.
        first: The date of the first that is counted, if any is.
        last: That of the last.
        through: The last bar of the prices that it was worked out from.
        metrics: The target's metrics, for `model` and for each baseline.
        tickers: For a universe, each ticker's number of `forecasts`, and the mean of the target's
            first loss for `model` and each baseline.
    """

    counted: int = 0
    late: int = 0
    waiting: int = 0
    first: str | None = None
    last: str | None = None
    through: str = ""
    metrics: Table = field(default_factory=dict)
    tickers: Table = field(default_factory=dict)

    @property
    def scores(self) -> pd.DataFrame:
        """`metrics`, with a row for the model and one for each baseline."""
        return pd.DataFrame.from_dict(self.metrics, orient="index", dtype=float)

    @property
    def by_ticker(self) -> pd.DataFrame:
        """`tickers`, with a row a ticker."""
        return pd.DataFrame.from_dict(self.tickers, orient="index", dtype=float)

    @property
    def summary(self) -> str:
        """The record's size in plain words."""
        sentences = ["No forecast that was made in time has its outcome yet."]
        if self.counted:
            span = self.first if self.counted == 1 else f"{self.first} to {self.last}"
            sentences = [f"{_forecasts(self.counted)} made before the outcome, from {span}."]
            if self.counted < FEW:
                sentences.append("That is too few to tell skill from luck.")
        if self.late:
            sentences.append(f"{_forecasts(self.late)} logged too late to count.")
        return " ".join(sentences)


def track_record(run_dir: Path | str) -> TrackRecord | None:
    """The record of the run in `run_dir`, as `predict` last worked it out.

    Returns:
        None if nothing is logged, or the folder has since been trained with other data or
        settings. The next forecast then works out that run's record.
    """
    folder = Path(run_dir)
    try:
        stored = read_json(folder / NAME)
        if stored["run"] != _run(folder):
            return None
        return TrackRecord(**stored["record"])
    except (OSError, ValueError, KeyError, TypeError):
        return None  # The next forecast works it out again from the log.


def updated(run_dir: Path, lines: pd.DataFrame, bundle: Bundle, universe: Universe) -> TrackRecord:
    """Score the log, and store the record, so that `track_record` needs no prices and no model.

    Args:
        run_dir: The run's folder.
        lines: Its model's lines of the log, as `forecast_log.record` gives them.
        bundle: Its model, whose baselines are fitted as for a fold from the first counted day.
        universe: The finished bars.
    """
    stored = track_record(run_dir)
    if stored and universe.dates[-1].isoformat() < stored.through:
        return stored  # Prices that end earlier than those of another call would cut it short.
    record = _scored(lines, bundle, universe)
    if stored is None or finite(asdict(stored)) != finite(asdict(record)):
        document = {"format": FORMAT, "run": _run(run_dir), "record": asdict(record)}
        write_json(run_dir / NAME, document)
    return record


def _scored(lines: pd.DataFrame, bundle: Bundle, universe: Universe) -> TrackRecord:
    target = bundle.fitted.target
    in_time = lines[lines["late"] == 0]
    has_outcome = in_time["scored"].notna() & (in_time["day"] + target.reach < len(universe))
    counted = in_time[has_outcome].sort_values(["day", "instrument_number"])
    counted = counted[universe.grid[counted["day"], counted["instrument_number"]] >= 0]
    days = counted["day"].unique()
    record = TrackRecord(
        counted=len(days),
        late=lines["day"].nunique() - in_time["day"].nunique(),
        waiting=in_time["day"].nunique() - len(days),
        through=universe.dates[-1].isoformat(),
    )
    if not len(days):
        return record

    tables = {"model": counted, **_baselines(counted, bundle, universe)}
    columns = {name: columns_of(table) for name, table in tables.items()}
    with np.errstate(all="ignore"):  # Some metrics have no value on a day or two.
        metrics = {name: target.metrics(table) for name, table in columns.items()}
    by_ticker = {}
    if not universe.single:
        losses = {
            name: next(iter(target.losses(table).values())) for name, table in columns.items()
        }
        tickers = np.take(universe.tickers, counted["instrument_number"])
        groups = pd.DataFrame(losses).groupby(tickers)
        by_ticker = groups.size().to_frame("forecasts").join(groups.mean()).to_dict("index")
    first = f"{universe.dates[days[0]]:%Y-%m-%d}"
    last = f"{universe.dates[days[-1]]:%Y-%m-%d}"
    return replace(record, first=first, last=last, metrics=metrics, tickers=by_ticker)


def _baselines(
    counted: pd.DataFrame, bundle: Bundle, universe: Universe
) -> dict[str, pd.DataFrame]:
    """Each baseline's forecasts in place of the model's, at the scale of each line."""
    target = bundle.fitted.target
    first = counted["day"].iloc[0]
    days = bundle.setup.split.train_rows(first)
    training = bundle.fitted.plan(universe.known_at(universe.issues[first]), days)
    rows = Rows(universe, universe.grid[counted["day"], counted["instrument_number"]].astype(int))
    truth = counted[["date", *truth_of(target, rows[:1])]]
    tables = {}
    for name, table in naive_forecasts(target, training, days, rows).items():
        table = target.rescaled(table.set_axis(counted.index), counted["ratio"].to_numpy())
        tables[name] = truth.join(table)
    return tables


def _run(run_dir: Path) -> dict[str, str] | None:
    """Which run the folder holds. One that is trained into it later may be of another series."""
    if not (run_dir / RUN).exists():
        return None
    about = read_json(run_dir / RUN)
    origin = about.get("origin") or {}
    identity = asdict(Identity.in_format_3(origin.get("config") or {}))
    if about.get("format", 1) > 3:
        path = run_dir / FOLDER / ABOUT
        identity = read_json(path).get("identity", identity) if path.exists() else {}
    return identity | {"data": origin.get("data", "")}


def _forecasts(count: int) -> str:
    return "1 forecast was" if count == 1 else f"{count:,} forecasts were"
