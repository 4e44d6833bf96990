"""A run's records: writing them to its folder, reading them back, and finding runs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell import __version__
from nextbell.core.errors import UserError
from nextbell.core.findings import Code, Finding, Severity
from nextbell.core.source_code import library_versions
from nextbell.experiment.evaluation.verdict import Scores
from nextbell.experiment.result import Origin, Result
from nextbell.portfolio.statement import Leader
from nextbell.runs.store import migrations, searches, tables, targets
from nextbell.runs.store.documents import FORMAT, finite, from_fields, read_json, write_json
from nextbell.runs.store.folder import COMMITTED, METRICS, RUN, STAGED, reading, replacing
from nextbell.runs.store.migrations.stored import StoredRun
from nextbell.runs.store.tables import MODEL
from nextbell.tuning.trials import Trials

__all__ = [
    "FORMAT", "METRICS", "RUN", "STATUS", "Unfinished", "find", "finished", "finite", "load",
    "read_json", "save", "write", "write_json",
]  # fmt: skip

STATUS = "status.json"
FIGURES = "diagnostics.json"
PENDING = "pending.csv"
BACKTEST = "backtest.csv"
LOSSES = "losses.csv"
REGIMES = "regimes.csv"
LEDGER = {"positions": "positions.csv", "trades": "trades.csv"}  # By their field of `Result`.


@dataclass(frozen=True)
class Unfinished:
    """A sweep's job that did not finish, as its status.json has it.

    Attributes:
        folder: The name of its folder.
        overrides: What was typed for it.
        state: `failed` or `stopped`.
        error: Why it failed.
        attempt: Names the command that tried it.
    """

    folder: str
    overrides: dict[str, str]
    state: str
    error: str = ""
    attempt: str = ""


def save(result: Result, run_dir: Path) -> None:
    """Replace the run in `run_dir`, bundle and page included, by this result's records."""
    with replacing(run_dir) as staged:
        write(result, staged)


def write(result: Result, folder: Path) -> None:
    """Write a result's records into an empty folder, such as the one that `replacing` yields."""
    if MODEL in result.baselines:
        raise UserError(f"A baseline cannot be named {MODEL}. Rename it.")
    forecasts = {MODEL: result.predictions, **result.baselines}
    target = targets.describe(result)
    losses = targets.own_losses(result.target, target, forecasts)
    forecasts = {
        source: table.loc[:, ~table.columns.str.startswith(targets.RECORDED)]
        for source, table in forecasts.items()
    }
    tables.write_forecasts(folder, forecasts, result.lookahead)
    for name, table in _other_tables(result, losses).items():
        tables.write_table(folder / name, table, result.lookahead)
    if result.searches:
        searches.write(folder, result.searches)

    # Each JSON file opens with what must be read first.
    opening: dict[str, Any] = {"lookahead": result.lookahead, "format": FORMAT}
    figures = {
        "outcomes": [tables.plain(figure) for figure in result.outcomes],
        "stages": [tables.plain(figure) for figure in result.stages],
    }
    write_json(folder / FIGURES, opening | figures, indent=None)
    opening["warnings"] = result.warnings
    write_json(folder / RUN, opening | _about(result, target, forecasts))
    portfolio = asdict(result.leader) if result.leader.strategy else None
    closing = {"portfolio": portfolio, "seconds": result.seconds}
    write_json(folder / METRICS, opening | asdict(result.scores) | closing)


def load(folder: Path, with_ledger: bool = False) -> Result:
    """The result in a run's folder, of any format so far. Nothing that it names is imported.

    Its positions and trades are large, and are read only `with_ledger`.
    """
    try:
        with reading(folder):
            stored = _read(folder)
            optional = _optional_tables(folder, stored.about["format"], with_ledger)
        for migration in migrations.since(stored.about["format"]):
            migration.run(stored)
        return replace(_result(stored), **optional)
    except UserError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, ImportError) as error:
        raise UserError(
            f"{folder} is not a whole run folder ({type(error).__name__}: {error}). Run it again."
        ) from error


def finished(folder: Path) -> Result | None:
    """The result in `folder`, as `load` gives it; None if the run is missing or damaged."""
    try:
        return load(folder)
    except UserError:
        return None


def find(folders: list[Path]) -> tuple[list[Result], list[Unfinished]]:
    """The runs at any depth under `folders`, each once, and the jobs that did not finish."""
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Give the folder of a run or of a sweep.")

    def holding(*names: str) -> list[Path]:
        paths = [
            path.parent.resolve()
            for folder in folders
            for path in sorted(path for name in names for path in folder.rglob(name))
        ]
        return [path for path in dict.fromkeys(paths) if path.name not in (STAGED, COMMITTED)]

    stopped = holding(STATUS)
    runs = filter(_holds_run, holding(METRICS, COMMITTED))
    results = [load(folder) for folder in runs if folder not in stopped]
    distinct = {result.origin.identity or i: result for i, result in enumerate(results)}
    unfinished = [from_fields(Unfinished, read_json(folder / STATUS)) for folder in stopped]
    return list(distinct.values()), unfinished


def _other_tables(result: Result, losses: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The run's tables besides its scored forecasts, by their files' names."""
    by_file = {PENDING: result.pending}
    if losses:
        by_file[LOSSES] = tables.stacked(losses)
    if result.backtest is not None:
        by_file[BACKTEST] = result.backtest.rename_axis("date").reset_index()
    for field, name in LEDGER.items():
        if getattr(result, field) is not None:
            by_file[name] = getattr(result, field)
    if result.regimes is not None:
        by_file[REGIMES] = result.regimes.astype(int).reset_index()
    return by_file


def _about(
    result: Result, target: dict[str, Any], forecasts: dict[str, pd.DataFrame]
) -> dict[str, Any]:
    """The content of run.json. A key that is a field of `Result` is read back into that field."""
    text_columns = {name for table in forecasts.values() for name in tables.text_columns(table)}
    return {
        "nextbell": __version__,
        "libraries": library_versions(),
        "dataset": result.dataset,
        "target": target,
        "backtest": result.backtest is not None,
        "leader": asdict(result.leader),
        "validation_loss": result.validation_loss,
        "parameters": result.parameters,
        "checked": result.checked,
        "random": result.random,
        "findings": result.findings,
        "codes": _codes([*result.warnings, *result.findings]),
        "idle": result.idle,
        "columns": {source: list(table.columns) for source, table in forecasts.items()},
        "text_columns": sorted(text_columns),
        "origin": asdict(result.origin),
        "searches": [search.plain() for search in result.searches],
    }


def _holds_run(folder: Path) -> bool:
    """Files that are still to be moved into place may be a run's, or only a report's."""
    with reading(folder):
        return (folder / METRICS).exists()


def _read(folder: Path) -> StoredRun:
    metrics = read_json(folder / METRICS)
    about = read_json(folder / RUN)
    text = about.get("text_columns", ())
    not_ours = migrations.files_added_since(about["format"])
    forecasts = tables.read_forecasts(folder, text, not_ours)
    for source, columns in about.get("columns", {}).items():
        forecasts[source] = forecasts[source][columns]
    pending = tables.read_csv(folder / PENDING, text)
    backtest = None
    if about.get("backtest"):
        backtest = tables.read_csv(folder / BACKTEST).set_index("date").astype(float)
    losses = {}
    if about["target"].get("own", {}).get("own_losses"):
        losses = tables.unstacked(tables.read_csv(folder / LOSSES))
    figures = read_json(folder / FIGURES)
    return StoredRun(about, metrics, figures, forecasts, pending, backtest, losses)


def _optional_tables(folder: Path, stored_format: int, with_ledger: bool) -> dict[str, Any]:
    """The tables that only some runs have, by their field of `Result`."""
    wanted = {"regimes": REGIMES}
    if with_ledger:
        wanted |= LEDGER
    not_ours = migrations.files_added_since(stored_format)
    paths = {field: tables.stored_at(folder / name, not_ours) for field, name in wanted.items()}
    found = {
        field: tables.read_table(path, text=("strategy", "ticker", "session"))
        for field, path in paths.items()
        if path.name not in not_ours and path.exists()
    }
    if "regimes" in found:
        found["regimes"] = found["regimes"].set_index("date").astype(bool)
    return found


def _result(stored: StoredRun) -> Result:
    about = stored.about
    metrics = stored.metrics
    scores: dict[str, Any] = metrics | {
        "model": _numbers(metrics["model"]),
        "baselines": {name: _numbers(values) for name, values in metrics["baselines"].items()},
        "intervals": {k: tuple(pd.Series(v, dtype=float)) for k, v in metrics["intervals"].items()},
    }
    by_source = {MODEL: scores["model"], **scores["baselines"]}
    target, forecasts = targets.restored(
        about["target"], stored.forecasts, stored.losses, by_source
    )
    parts = {
        "target": target,
        "scores": from_fields(Scores, scores),
        "predictions": forecasts[MODEL],
        "baselines": {name: table for name, table in forecasts.items() if name != MODEL},
        "pending": stored.pending,
        "backtest": stored.backtest,
        "outcomes": [tables.restored(figure) for figure in stored.figures["outcomes"]],
        "stages": [tables.restored(figure) for figure in stored.figures["stages"]],
        "seconds": metrics["seconds"],
        "origin": from_fields(Origin, about["origin"]),
        "leader": from_fields(Leader, about.get("leader", {})),
        "findings": _with_codes(about, "findings", Severity.NOTE),
        "warnings": _with_codes(about, "warnings", Severity.WARNING),
        "searches": tuple(map(Trials.from_plain, about.get("searches", ()))),
    }
    return from_fields(Result, about | parts)


def _codes(texts: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The code, the severity and the settings of each finding that has a code, by its text."""
    return {text: vars(text) for text in texts if Finding.of(text).code != Code.OTHER}


def _with_codes(about: dict[str, Any], key: str, severity: Severity) -> tuple[Finding, ...]:
    """The sentences under `key` in run.json. Those stored without a code get this severity."""
    codes = about.get("codes", {})
    plain = {"severity": severity}
    return tuple(Finding(text, **codes.get(text, plain)) for text in about.get(key, ()))


def _numbers(values: dict[str, Any]) -> dict[str, float]:
    """With NaN for each null."""
    return pd.Series(values, dtype=float).to_dict()
