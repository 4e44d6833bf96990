"""`score`: judging forecasts that another tool made."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from nextbell.api.folders import inputs_of
from nextbell.api.job import Folder, Job, composer_for
from nextbell.api.runs import Run
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.progress import notice
from nextbell.data.readers.table import Reading
from nextbell.experiment.config.build import origin_of
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import key_of
from nextbell.experiment.run import data_digest
from nextbell.runs.comparison import external_forecasts
from nextbell.runs.store import records
from nextbell.runs.store.folder import require_free

# The forecasts are made already, so the stand-in chain is one that imports nothing heavy.
STAND_IN = ("denoiser=none", "features=returns", "feature_selector=none", "model=ridge")


def score(
    forecasts: Folder,
    *overrides: str,
    prices: pd.DataFrame | pd.Series | None = None,
    config_dir: Folder | None = None,
    save: bool = False,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Run:
    """Judge a file of dated forecasts against the baselines, as `nextbell score` does.

    The file needs `date` or `target_date`, `y_pred` or `probability`, and for a universe `ticker`.
    `lower`, `upper` and `score` are optional, and a column `lookahead` carries that mark over.
    Forecasts on about the first 70 dates are left out, since the baselines learn from those. Paths
    cannot be scored.

    Args:
        forecasts: The file.
        overrides: Those that choose the dataset, the target and the backtest.
        prices: As for `train`.
        config_dir: As for `train`.
        save: As for `train`.
        date_format: The form of the file's dates, where they could be read two ways.
        decimal: Its decimal mark, likewise.
        encoding: Its encoding.
        sheet: Its sheet, for a workbook.

    Returns:
        A run with the scores and the backtest of those forecasts, and without a forecaster.

    Example:
        >>> forecasts = pd.DataFrame({"date": prices.index[-100:], "probability": [0.4, 0.6] * 50})
        >>> forecasts.to_csv("forecasts.csv", index=False)
        >>> nextbell.score("forecasts.csv", prices=prices).scores.skill
        False
    """
    path = Path(forecasts).expanduser()
    stand_in = Job.of([*STAND_IN, *overrides], composer_for(config_dir), prices)
    with as_user_errors():
        folder = Path(stand_in.cfg.hydra.run.dir).expanduser()
    save = save or "hydra.run.dir" in map(key_of, overrides)
    config = stand_in.config
    setup = stand_in.setup
    origin = origin_of(stand_in.cfg, config, job="")
    if save:
        _require_room(folder, [path, *inputs_of(config)])
    reading = Reading("--", sheet, encoding, date_format, decimal)
    result = external_forecasts.score(path, setup, reading)
    job = fingerprint(result.predictions, path.name)
    made_by = {"model": path.name}
    typed = {key: text for key, text in origin.overrides.items() if f"{key}={text}" not in STAND_IN}
    origin = replace(
        origin,
        job=job,
        arm=job,
        data=data_digest(setup.universe),
        sources={},
        overrides=typed | made_by,
        choices={key: origin.choices[key] for key in ("dataset", "target")} | made_by,
        config={key: config[key] for key in ("dataset", "target", "backtest", "portfolio")},
    )
    for finding in result.findings:
        if finding not in setup.universe.findings:
            notice(finding)
    run = Run.of(result, origin=origin, random=False)
    if save:
        return replace(run, folder=run.save(folder))
    return run


def _require_room(folder: Path, inputs: list[Path | str]) -> None:
    """Scores may replace earlier scores, but not a trained run."""
    earlier = records.finished(folder)
    if earlier and earlier.checked:
        raise UserError(f"The scores would replace the run in {folder}. Set another hydra.run.dir.")
    require_free(folder, inputs=inputs)
