"""Which values each trial gets: Optuna's samplers, driven by ask and tell.

A space maps a dotted key to a list of choices, or to `{low, high}` with an optional `log` or
`step`. Nothing here knows how many trials there will be, so a longer search begins as a shorter
one did.
"""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
    distribution_to_json,
)
from optuna.trial import TrialState
from sklearn.model_selection import ParameterGrid

from nextbell.core.errors import UserError, choose
from nextbell.tuning.keys import label
from nextbell.tuning.trials import COMPLETE

GRID_POINTS = 5  # For a range without a step.
LARGEST_GRID = 2**63 - 1  # Its points are numbered in 64 bits.
SAMPLERS: dict[str, Any] = {
    "bayesian": partial(optuna.samplers.TPESampler, n_startup_trials=10),
    "random": optuna.samplers.RandomSampler,
    "grid": optuna.samplers.RandomSampler,  # Optuna's own cannot be driven by ask and tell.
    "evolutionary": partial(optuna.samplers.NSGAIISampler, population_size=6),
}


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
        >>> distribution("model.trainer.lr", {"low": 1e-4, "high": 1e-2, "log": True}).log
        True
    """
    try:
        if isinstance(values, list | tuple):
            return CategoricalDistribution([label(value) for value in values])
        whole = all(isinstance(values[end], int) for end in ("low", "high"))
        whole = whole and not isinstance(values.get("step"), float)
        if whole:
            return IntDistribution(**values)
        return FloatDistribution(**values)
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
    if has_step and whole:
        return range(entry.low, entry.high + 1, entry.step)
    if has_step:
        return Steps(entry)
    spaced = np.geomspace if entry.log else np.linspace
    points = spaced(entry.low, entry.high, GRID_POINTS)
    if whole:
        points = points.round().astype(int)
    return list(np.unique(points).tolist())


class Sampler:
    """Draws the values of one trial after another, and learns from their losses.

    Args:
        name: One of `SAMPLERS`.
        space: Each searched key with its choices or its range.
        branches: For each combination of options, those options and the other keys that it has.
        seed: For the draws.

    Attributes:
        points: How many points a grid has, and 0 for any other sampler.
    """

    def __init__(
        self,
        name: str,
        space: Mapping[str, Any],
        branches: Sequence[tuple[Mapping[str, Any], Sequence[str]]],
        seed: int,
    ) -> None:
        self.name = name
        self.space = space
        self.branches = branches
        self.distributions = {key: distribution(key, values) for key, values in space.items()}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            sampler = choose(SAMPLERS, name, "tuner.sampler")(seed=seed)
        self.study = optuna.create_study(sampler=sampler)
        grids = self._grids() if name == "grid" else []
        self.points = sum(math.prod(map(len, grid.values())) for grid in grids)
        if self.points > LARGEST_GRID:
            raise UserError(f"The grid has {self.points:.2g} points. Use the random sampler.")
        self._order = self._shuffled(ParameterGrid(grids), seed)

    def described(self) -> dict[str, str]:
        """Each key's distribution, as JSON.

        A step of fractions is left out, since Optuna takes rounding for a value between two steps.
        """
        described = {}
        for key, entry in self.distributions.items():
            if isinstance(entry, FloatDistribution):
                entry = FloatDistribution(entry.low, entry.high, entry.log)
            described[key] = distribution_to_json(entry)
        return described

    def ask(self) -> dict[str, Any]:
        """The next trial's values: its options, then the keys that those have."""
        if self.points:
            point = next(self._order)
            return {key: self._value(key, point[key]) for key in self.space if key in point}
        trial = self.study.ask()
        values = {group: self._draw(trial, group) for group in self.branches[0][0]}
        keys = next(keys for options, keys in self.branches if options == values)
        values |= {key: self._draw(trial, key) for key in keys}
        return {key: values[key] for key in self.space if key in values}

    def tell(self, number: int, state: str, loss: float | None) -> None:
        """How the trial with this number ended.

        One that failed counts as pruned, and so as worse than any that completed. Optuna takes a
        failed trial for one that never ran, and would be drawn to its values as unexplored.
        """
        if self.points:
            return
        if state == COMPLETE:
            self.study.tell(number, loss)
        elif self.name == "evolutionary":
            # A generation counts only complete trials, so this one is its least fit member.
            self.study.tell(number, np.inf)
        else:
            self.study.tell(number, state=TrialState.PRUNED)

    def _draw(self, trial: optuna.Trial, key: str) -> Any:
        entry: Any = self.distributions[key]
        if isinstance(entry, CategoricalDistribution):
            return self._value(key, trial.suggest_categorical(key, entry.choices))
        if isinstance(entry, IntDistribution):
            return trial.suggest_int(key, entry.low, entry.high, step=entry.step, log=entry.log)
        if entry.step:
            steps = Steps(entry)
            return steps[trial.suggest_int(key, 0, len(steps) - 1)]
        return trial.suggest_float(key, entry.low, entry.high, log=entry.log)

    def _value(self, key: str, drawn: Any) -> Any:
        """The value of the space that Optuna knows as `drawn`, which is a label for a choice."""
        entry = self.distributions[key]
        if isinstance(entry, CategoricalDistribution):
            return self.space[key][entry.choices.index(drawn)]
        return drawn

    def _grids(self) -> list[dict[str, Sequence[Any]]]:
        """For each combination of options, each key's values."""
        grids = []
        for options, keys in self.branches:
            grid: dict[str, Sequence[Any]] = {group: [label(options[group])] for group in options}
            for key in keys:
                has_step = isinstance(self.space[key], Mapping) and self.space[key].get("step")
                grid[key] = grid_values(self.distributions[key], bool(has_step))
            grids.append(grid)
        return grids

    def _shuffled(self, grid: ParameterGrid, seed: int) -> Iterator[dict[str, Any]]:
        """Every point once, in random order."""
        rng = np.random.default_rng(seed)
        seen: set[int] = set()
        while len(seen) < self.points:  # A grid may be too large to shuffle.
            point = int(rng.integers(self.points))
            if point not in seen:
                seen.add(point)
                yield grid[point]
