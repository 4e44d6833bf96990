"""The file of the forecasts that `predict` has given: reading it, however saved, and writing it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from nextbell.core.errors import UserError
from nextbell.core.files import current, put_in_place, write_text
from nextbell.data import calendars
from nextbell.data.quotes import Scale
from nextbell.data.readers.formats import read_table
from nextbell.data.readers.numbers import read_numbers
from nextbell.data.readers.table import Reading, Table
from nextbell.data.tickers import same_label
from nextbell.data.universe import Universe
from nextbell.runs.live.situation import Situation
from nextbell.runs.store.identity import Identity
from nextbell.targets.base import Target

NAME = "forecast_log.csv"
FORMAT = 2
DATES = ("date", "target_date", "trained_through", "scored")
LABELS = ("instrument", "ticker", "model", "target")
NEEDED = ("date", "target_date", "y_pred", "close", "logged_at", "target", "format")
FORMULA = r"[=+@-]"  # A spreadsheet runs text that starts so, unless an apostrophe comes first.


def read(path: Path) -> pd.DataFrame:
    """The log's lines, with dates and numbers parsed; none if there is no file.

    The file may be of format 1, or have been saved from a spreadsheet with another separator,
    decimal mark or date order. Columns that the user added are kept.
    """
    if not (path := current(path)).exists():
        return completed(pd.DataFrame(columns=list(NEEDED)))
    try:
        table = read_table(path, Reading(""), NEEDED)
        if lacking := [name for name in NEEDED if name not in table.header]:
            raise UserError(f"it lacks the column {lacking[0]}")
        table = table.rows(table.text(table.header.index("date")) != "")
        columns = {name: _column(table, i) for i, name in enumerate(table.header) if name}
        lines = _with_dates(pd.DataFrame(columns).reset_index(drop=True))
        for name in ("y_pred", "close", "format"):
            lines[name] = pd.to_numeric(lines[name])
    except ValueError as error:
        cause = str(error).splitlines()[0].removeprefix(f"{path}: ").rstrip(".")
        raise UserError(f"{path} cannot be read ({cause}). Mend it, or move it away.") from error
    if lines["format"].max() > FORMAT:
        raise UserError(f"{path} comes from a newer nextbell. Upgrade, or move it away.")
    return completed(_from_format_1(lines))


def write(lines: pd.DataFrame, path: Path) -> None:
    """Replace the file with `lines`, with ISO dates and plain numbers."""
    cells = {}
    for name, column in lines.items():
        if name == "logged_at":
            cells[name] = column.dt.strftime("%Y-%m-%dT%H:%M:%S+00:00")
        elif pd.api.types.is_datetime64_dtype(column):
            cells[name] = column.dt.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00")
        elif name in LABELS:
            cells[name] = column.str.replace(f"^({FORMULA})", r"'\1", regex=True)
        elif pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():
            cells[name] = column.map("{:.0f}".format, na_action="ignore")
        else:
            cells[name] = column
    table = pd.DataFrame(cells)
    if "ticker" in table and (table["ticker"] == "").all():
        table = table.drop(columns="ticker")
    new = path.with_name(f".new-{path.name}")
    write_text(new, table.to_csv(index=False, lineterminator="\n"))
    put_in_place(new, path)


def _column(table: Table, position: int) -> pd.Series:
    """A column of numbers if every cell is one, and otherwise of text."""
    name, text = table.header[position], table.text(position)
    if name in LABELS:
        return text.str.replace(f"^'({FORMULA})", r"\1", regex=True)
    if name in (*DATES, "logged_at"):
        return text
    with suppress(ValueError):  # As nextbell wrote it.
        return pd.Series(np.array([cell or "nan" for cell in text.tolist()], float), text.index)
    # 141.264 may be a fraction or a whole number. Here it is a fraction, in the file's own mark.
    mark = "," if text.str.contains(r",\d+(?:[eE].*|\s*%)?$").any() else "."
    marked = Table(table.name, table.header, table.cells, Reading("", decimal=mark))
    numbers = read_numbers(marked, position)
    if len(numbers.unreadable):
        return text
    return numbers.values.where(~text.str.endswith("%"), numbers.values / 100)


def _with_dates(lines: pd.DataFrame) -> pd.DataFrame:
    """Of the two ways to read 03/01/2022, the one that keeps each line's dates together."""
    names = [name for name in (*DATES, "logged_at") if name in lines]

    def parsed(day_first: bool) -> pd.DataFrame:
        return pd.DataFrame({name: _dates(lines[name], day_first) for name in names})

    def spread(dates: pd.DataFrame) -> float:
        gaps = dates[["target_date", "logged_at"]].sub(dates["date"], axis=0)
        steps = dates["date"].diff().abs()
        return float(
            sum(gap.abs().dt.total_seconds().sum() for gap in (*dict(gaps).values(), steps))
        )

    dotted = bool(lines["date"].str.match(r"\d\d?\.").any())
    dates = parsed(dotted)
    if lines["date"].str.match(r"\d\d?\D").any():
        dates = min(dates, parsed(not dotted), key=spread)
    if dates[["date", "logged_at"]].isna().any(axis=None):
        raise UserError("a line lacks its logged_at")
    return lines.assign(**dict(dates)).assign(logged_at=dates["logged_at"].dt.tz_localize("UTC"))


def _dates(text: pd.Series, day_first: bool) -> pd.Series:
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("ns")
    if (other := dates.isna() & (text != "")).any():
        rest = pd.to_datetime(text[other], format="mixed", dayfirst=day_first, utc=True)
        dates = dates.fillna(rest.dt.as_unit("ns"))
    return dates.dt.tz_localize(None)


def _from_format_1(lines: pd.DataFrame) -> pd.DataFrame:
    """Format 1 had no `score` beside a probability. Its instrument and model stay blank here."""
    old = lines["format"] < FORMAT
    if old.any() and "probability" in lines:
        score = lines["probability"] - 0.5
        lines["score"] = lines["score"].fillna(score.where(old)) if "score" in lines else score
    return lines.assign(format=FORMAT)


def completed(lines: pd.DataFrame) -> pd.DataFrame:
    """With every column that nextbell reads, each of its proper type."""
    wanted = [*DATES, *LABELS, "previous_close", "late"]
    lines = lines.reindex(columns=lines.columns.union(wanted, sort=False))
    for name in LABELS:
        lines[name] = lines[name].astype(object).fillna("")
    for name in DATES:
        lines[name] = lines[name].astype("datetime64[ns]")
    lines["logged_at"] = lines["logged_at"].astype("datetime64[ns, UTC]")
    return lines.astype(dict.fromkeys(["y_pred", "close", "previous_close", "late"], float))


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
    path = run_dir / NAME
    labels = {"instrument": identity.instrument, "model": identity.model, "target": _name(target)}
    new = completed(_lines(forecasts, situation, labels, now))
    with FileLock(run_dir / ".forecast_log.lock"):
        before = read(path)
        log = _attributed(before, situation, labels, identity.model if adopt else EARLIER)
        mine, date = _placed(log, situation, labels), new["date"][0]
        offers = _confirmed(run_dir / HELD, situation, labels)
        offers += [] if situation.provisional else [new]
        logged = False
        for offer in offers:
            # A stock whose bar came late is added to those that its day has already.
            day, universe = offer["date"][0], situation.finished
            taken = set(mine["instrument_number"][mine["date"] == day])
            if len(
                fresh := offer[[universe.instrument_of(t) not in taken for t in offer["ticker"]]]
            ):
                log = _appended(log, fresh)
                mine, logged = _placed(log, situation, labels), day == date
        log = _with_outcomes(log, mine, target, situation.finished)
        if len(log) and not log.equals(before):
            write(log, path)
        if situation.unfinished and situation.universe.issued == "close":
            write(new, run_dir / HELD)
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
        format=FORMAT,
    )


def _located(lines: pd.DataFrame, situation: Situation) -> pd.DataFrame:
    """Those of `lines` that were made from these very prices, with their place among them.

    Another series may have gone by the same name, so a line's close must be the universe's, or
    else, as after a split, have moved as the universe's did.
    """
    universe = situation.finished
    numbers = {ticker: universe.instrument_of(ticker) for ticker in lines["ticker"].unique()}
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
    held = read(path)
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
