"""A run and a bundle as their files hold them, before they become objects."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass
class StoredRun:
    """A run's records.

    Attributes:
        about: run.json.
        metrics: metrics.json.
        figures: diagnostics.json.
        forecasts: The scored forecasts of the model and of each baseline, by their source.
        pending: pending.csv.
        backtest: backtest.csv, if the run has one.
        losses: losses.csv by source, which a run of a user's own target may have.
    """

    about: dict[str, Any]
    metrics: dict[str, Any]
    figures: dict[str, Any]
    forecasts: dict[str, pd.DataFrame]
    pending: pd.DataFrame
    backtest: pd.DataFrame | None
    losses: dict[str, pd.DataFrame]


@dataclass
class StoredBundle:
    """A bundle.

    Attributes:
        about: bundle.json.
        files: The content of each of its other files, by name.
    """

    about: dict[str, Any]
    files: dict[str, bytes]
