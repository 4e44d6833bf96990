"""Dividing a fold's training rows into those that teach and those that validate."""

from dataclasses import dataclass

import numpy as np

from nextbell.core.errors import UserError
from nextbell.data.market import Market
from nextbell.targets.base import Target

MIN_LEARN, MIN_VALID = 50, 10


@dataclass(frozen=True)
class TrainingRows:
    """`everything` is `learn`, `valid` and those purged between. `labels` has a row a bar."""

    learn: np.ndarray
    valid: np.ndarray
    everything: np.ndarray
    labels: np.ndarray


def labelled(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows[np.isfinite(labels[rows]).all(axis=1)]


def divide(
    past: Market, rows: np.ndarray, target: Target, share: float, warmup: int
) -> TrainingRows:
    """The last `share` of `rows` validates. Rows whose label reaches into it do not teach."""
    labels = target.labels(past)
    rows = labelled(labels, rows)
    held_out = max(MIN_VALID, round(share * len(rows)))
    learn, valid = rows[:-held_out], rows[-held_out:]
    if len(learn):
        learn = learn[(learn > valid[0]) | (learn + max(target.task.steps) <= valid[0])]
    if len(learn) < MIN_LEARN:
        raise UserError(
            f"Too few rows: {past.name} has {len(past):,} bars before the test span, which leave "
            f"{len(learn)} to train on after a warm-up of {warmup} and the validation rows; "
            f"{MIN_LEARN} are needed. Give a longer history or a later split.test_start, or "
            "shorten the warm-up with denoiser=none features=returns window=5."
        )
    if (labels[learn] == labels[learn[0]]).all():
        raise UserError(
            f"Every training row up to {past.dates[learn.max()]:%Y-%m-%d} has the same label (one "
            "class, or a constant series), so nothing can be learned. Give a longer training span."
        )
    return TrainingRows(learn, valid, rows, labels)
