"""Search spaces, and setting a forecaster's parameters by their dotted paths.

A space maps a path to a list of choices, or to `{low, high}` with an optional `log` or `step`.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from nextbell.core.errors import UserError
from nextbell.forecaster.chain import Forecaster

GRID_POINTS = 5  # For a range without a step.


def leaves(space: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted path with its values, however the space is nested."""
    for key, values in space.items():
        if isinstance(values, Mapping) and not {"low", "high"} & set(values):
            yield from leaves(values, f"{prefix}{key}.")
        elif values is not None:
            yield prefix + key, values


def distribution(path: str, values: Any) -> BaseDistribution:
    try:
        if isinstance(values, list | tuple):
            return CategoricalDistribution(values)
        whole = all(isinstance(values[end], int) for end in ("low", "high"))
        return (IntDistribution if whole else FloatDistribution)(**values)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"The search space of {path} is {values}. Give a list of choices, or "
            "{low: ..., high: ...} with an optional log or step."
        ) from error


def grid_values(one: Any) -> list[Any]:
    if isinstance(one, CategoricalDistribution):
        return list(one.choices)
    count = round((one.high - one.low) / one.step) + 1 if one.step not in (None, 1) else GRID_POINTS
    points = (np.geomspace if one.log else np.linspace)(one.low, one.high, count)
    if isinstance(one, IntDistribution):
        return np.unique(points.round().astype(int)).tolist()
    return points.tolist()


def with_params(forecaster: Forecaster, params: Mapping[str, Any]) -> Forecaster:
    """An unfitted copy, with each `model.network.units`-like path set."""
    copy = forecaster.fresh()
    for path, value in params.items():
        if path.startswith("target."):
            raise UserError(f"{path} cannot be tuned: scores on different targets do not compare.")
        holder, key = _holder(copy, path)
        settings = _settings(holder, key, path)
        if hasattr(holder, "set_params"):
            holder.set_params(**{key: value})
        else:
            settings[key] = value
    return copy


def value_at(forecaster: Forecaster, path: str) -> Any:
    holder, key = _holder(forecaster, path)
    return _settings(holder, key, path)[key]


def _holder(holder: Any, path: str) -> tuple[Any, str]:
    *outer, last = path.split(".")
    for key in outer:
        holder = _settings(holder, key, path).get(key)
    return holder, last


def _settings(holder: Any, key: str, path: str) -> dict[str, Any]:
    if isinstance(holder, partial):
        settings, known = holder.keywords, key in signature(holder.func).parameters
    else:
        settings = holder.get_params(deep=False) if hasattr(holder, "get_params") else holder
        known = isinstance(settings, dict) and key in settings
    if not known:
        raise UserError(
            f"The search space names {path}, but this configuration has no {key} there."
        )
    return settings
