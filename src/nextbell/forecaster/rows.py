"""Dividing a fold's training samples by date: some to learn from, and some to validate on."""

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.frame import CHUNK_CELLS, drawn
from nextbell.data.rows import Rows
from nextbell.targets.base import Target, Training, labels_of

MIN_LEARN = 50  # Dates.
MIN_VALID = 10  # Dates.
MOST_CELLS = 32 * CHUNK_CELLS  # That a scaler or a selector is fitted on.


def labelled(labels: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Those of `samples` whose labels are all known."""
    return samples[np.isfinite(labels[samples]).all(axis=1)]


def thinned(samples: np.ndarray, width: int) -> np.ndarray:
    """All of `samples`, or a seeded draw of them where their inputs exceed `MOST_CELLS` numbers."""
    most = MOST_CELLS // max(1, width)
    if len(samples) <= most:
        return samples
    return samples[drawn(len(samples), most)]


def divide(rows: Rows, target: Target, share: float, warmup: int) -> Training:
    """The last `share` of the dates of `rows` validates. Labels that reach into it are purged.

    Args:
        rows: The fold's usable samples, in the universe as it stood when the fold was fitted.
        target: Gives the labels. Samples whose outcome is not yet known are left out.
        share: Of the dates that have a labelled sample.
        warmup: For the message, if too few rows remain.
    """
    past = rows.universe
    labels = labels_of(target, past)
    samples = labelled(labels, rows.numbers)
    sample_days = past.sample_days[samples]
    days = pd.unique(sample_days)
    held_out = max(MIN_VALID, round(share * len(days)))
    learn_days = days[:-held_out]
    valid_days = days[-held_out:]
    if len(learn_days):
        clear = learn_days + max(target.task.steps) <= valid_days[0]
        learn_days = learn_days[clear | (learn_days > valid_days[0])]
    if len(learn_days) < MIN_LEARN:
        raise UserError(too_few_rows(past.name, len(past), len(learn_days), warmup))
    learn = samples[np.isin(sample_days, learn_days)]
    valid = samples[np.isin(sample_days, valid_days)]
    if (labels[learn] == labels[learn[0]]).all():
        raise UserError(
            f"Every training row up to {past.dates[learn_days.max()]:%Y-%m-%d} has the same label "
            "(one class, or a constant series), so nothing can be learned. Give a longer training "
            "span."
        )
    return Training(past, labels, learn, valid, samples)


def too_few_rows(name: str, bars: int, left: int, warmup: int) -> str:
    """The refusal of a short history, with overrides that work on it if there are any."""
    problem = (
        f"Too few rows: {name} has {bars:,} bars before the test span, which leave {left} to train "
        f"on after a warm-up of {warmup} and the validation rows; {MIN_LEARN} are needed."
    )
    shortest_warmup = 10  # Of the overrides below.
    if warmup > shortest_warmup and 0.85 * (bars - shortest_warmup - 2) > MIN_LEARN + MIN_VALID:
        return (
            f"{problem} For a history this short, add: denoiser=none features=returns "
            "feature_selector=none window=5"
        )
    return (
        f"{problem} Give a longer history (at least 110 bars, and better several years), a later "
        "split.test_start or a shorter target.horizon."
    )
