"""A target's labels and truth for the samples of any number of instruments."""

from functools import partial

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.fingerprint import value_fingerprint
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.targets.base import Target


def labels_of(target: Target, universe: Universe) -> np.ndarray:
    """(samples, labels) for every sample of `universe`, NaN where it does not hold the outcome."""
    key = f"labels {id(type(target))} {value_fingerprint(target.get_params(deep=False))}"
    return universe.once(key, partial(_labels, target, universe))


def _labels(target: Target, universe: Universe) -> np.ndarray:
    rows, task = Rows.on(universe), target.task
    if not len(rows):
        return np.empty((0, len(task.steps)))
    labels = target.across(rows.at(lambda instrument: _checked(target, instrument)), rows)
    if task.classes:
        stray = np.setdiff1d(labels[np.isfinite(labels)], np.arange(task.classes))
        if len(stray):
            raise UserError(
                f"The target {type(target).__name__} has {task.classes} classes, numbered from 0, "
                f"but its labels include {stray[0]:g}. Change its labels or its classes."
            )
    return labels


def truth_of(target: Target, rows: Rows) -> pd.DataFrame:
    """`target.truth` for those of `rows` whose outcome is known, indexed by sample."""
    parts = []
    for market, days, places in rows.by_market():
        truth = target.truth(market, days)
        parts.append(truth.set_axis(rows.numbers[places][np.isin(days, truth.index)]))
    return pd.concat([part for part in parts if len(part)] or parts[:1]).sort_index()


def _checked(target: Target, market: Market) -> np.ndarray:
    labels = np.asarray(target.labels(market), dtype=float)
    shape = len(market), len(target.task.steps)
    if labels.shape != shape and (*labels.shape, 1) != shape:
        raise UserError(
            f"The labels of the target {type(target).__name__} have the shape {labels.shape}, and "
            f"must have {shape}: a row a bar, with NaN where the outcome is not yet known."
        )
    return labels.reshape(shape)
