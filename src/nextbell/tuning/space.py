"""Search spaces as Optuna's distributions.

A space maps a path to a list of choices, or to `{low, high}` with an optional `log` or `step`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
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


@dataclass(frozen=True)
class Steps(Sequence[float]):
    """The values of a range of fractions, free of rounding errors. They are never all in memory."""

    entry: FloatDistribution

    def __len__(self) -> int:
        span = Decimal(str(self.entry.high)) - Decimal(str(self.entry.low))
        return round(span / Decimal(str(self.entry.step))) + 1

    def __getitem__(self, position: Any) -> Any:
        steps = range(len(self))[position]
        return float(Decimal(str(self.entry.low)) + steps * Decimal(str(self.entry.step)))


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
        whole = whole and not isinstance(values.get("step"), float)
        return (IntDistribution if whole else FloatDistribution)(**values)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"The search space of {path} is {values}. Give a list of choices, or "
            "{low: ..., high: ...} with an optional log or step, but not both."
        ) from error


def grid_values(entry: Any, has_step: bool) -> Sequence[Any]:
    """The values of a `distribution` that a grid search tries.

    They are all of its choices, or all of its steps. A range without a step gives up to
    `GRID_POINTS` values, evenly spaced on its scale.

    Args:
        entry: The distribution.
        has_step: Whether the user gave a step. Optuna gives every range of integers one.
    """
    if isinstance(entry, CategoricalDistribution):
        return list(entry.choices)
    whole = isinstance(entry, IntDistribution)
    if has_step:
        return range(entry.low, entry.high + 1, entry.step) if whole else Steps(entry)
    points = (np.geomspace if entry.log else np.linspace)(entry.low, entry.high, GRID_POINTS)
    if whole:
        points = points.round().astype(int)
    return list(np.unique(points).tolist())
