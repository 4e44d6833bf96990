"""Search spaces as Optuna's distributions.

A space maps a path to a list of choices, or to `{low, high}` with an optional `log` or `step`.
"""

from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from nextbell.core.errors import UserError
from nextbell.tuning.keys import label

GRID_POINTS = 5  # For a range without a step.


def distribution(path: str, values: Any) -> BaseDistribution:
    """The Optuna distribution for one entry of a search space.

    Args:
        path: The parameter's dotted path, for the message if `values` is not understood.
        values: A list of choices, or a range. A range whose ends are integers gives integers.

    Example:
        >>> distribution("model.trainer.lr", {"low": 1e-4, "high": 1e-2, "log": True})
    """
    try:
        if isinstance(values, list | tuple):
            return CategoricalDistribution([label(value) for value in values])
        whole = all(isinstance(values[end], int) for end in ("low", "high"))
        return (IntDistribution if whole else FloatDistribution)(**values)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"The search space of {path} is {values}. Give a list of choices, or "
            "{low: ..., high: ...} with an optional log or step."
        ) from error


def grid_values(entry: Any) -> list[Any]:
    """The values of a `distribution` that a grid search tries.

    They are all of its choices, or all of its steps. A range without a step, or with a step of 1,
    gives up to `GRID_POINTS` values, evenly spaced on its scale.
    """
    if isinstance(entry, CategoricalDistribution):
        return list(entry.choices)
    count = GRID_POINTS
    if entry.step not in (None, 1):
        count = round((entry.high - entry.low) / entry.step) + 1
    points = (np.geomspace if entry.log else np.linspace)(entry.low, entry.high, count)
    if isinstance(entry, IntDistribution):
        return np.unique(points.round().astype(int)).tolist()
    return points.tolist()
