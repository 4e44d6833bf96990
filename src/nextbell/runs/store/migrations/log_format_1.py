"""From the forecast log's format 1, which nextbell 0.1.0 wrote, to its format 2.

A line of format 1 names no instrument and no model. Only prices can tell whose it is, so it stays
blank when the log is read, and is named by the first forecast from the same prices.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from nextbell.runs.store.documents import read_json
from nextbell.runs.store.folder import METRICS, reading

EARLIER = "earlier"  # The model of such a line, once its folder has been trained into again.


def with_scores(lines: pd.DataFrame) -> pd.DataFrame:
    """The log, with the `score` that the lines of format 1 lack beside their probability."""
    old = lines["format"] < 2
    if not old.any() or "probability" not in lines:
        return lines
    score = lines["probability"] - 0.5
    if "score" in lines:
        score = lines["score"].fillna(score.where(old))
    return lines.assign(score=score)


def with_names(
    log: pd.DataFrame,
    run_dir: Path,
    labels: Mapping[str, str],
    from_these_prices: Callable[[pd.DataFrame], pd.DataFrame],
) -> pd.DataFrame:
    """The log, with an instrument and a model on the lines of format 1 that fit today's prices.

    Args:
        log: All its lines.
        run_dir: The folder that holds it. The lines are its model's if its run is of format 1 too.
        labels: The `instrument`, `model` and `target` of today's forecast.
        from_these_prices: Selects the lines that were made from the same prices as that.
    """
    unnamed = log[(log["instrument"] == "") & (log["target"] == labels["target"])]
    if unnamed.empty:
        return log
    lines = from_these_prices(unnamed).index
    log = log.copy()
    log.loc[lines, "instrument"] = labels["instrument"]
    log.loc[lines, "model"] = labels["model"] if _is_of_format_1(run_dir) else EARLIER
    return log


def _is_of_format_1(run_dir: Path) -> bool:
    """A bundle that was copied without its run's records counts as such a run."""
    path = run_dir / METRICS
    with reading(run_dir):
        return not path.exists() or read_json(path).get("format") == 1
