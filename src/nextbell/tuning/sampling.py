"""Which values each trial gets: Optuna's samplers, driven by ask and tell.

Nothing here knows how many trials there will be, so a longer search begins as a shorter one did.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import TrialState
from sklearn.model_selection import ParameterGrid

from nextbell.core.errors import choose
from nextbell.tuning.keys import label
from nextbell.tuning.space import distribution, grid_values
from nextbell.tuning.trials import COMPLETE, PRUNED

SAMPLERS: dict[str, Any] = {
    "bayesian": partial(optuna.samplers.TPESampler, n_startup_trials=10),
    "random": optuna.samplers.RandomSampler,
    "grid": optuna.samplers.RandomSampler,  # Optuna's own cannot be driven by ask and tell.
    "evolutionary": partial(optuna.samplers.NSGAIISampler, population_size=6),
}


class Sampler:
    """Draws the values of one trial after another, and learns from their losses.

    Args:
        name: One of `SAMPLERS`.
        space: Each searched key with its choices or its range.
        branches: For each combination of options, those options and the other keys that it has.
        seed: For the draws.
    """

    def __init__(
        self,
        name: str,
        space: Mapping[str, Any],
        branches: Sequence[tuple[Mapping[str, Any], Sequence[str]]],
        seed: int,
    ) -> None:
        self.name, self.space, self.branches = name, space, branches
        self.distributions = {key: distribution(key, values) for key, values in space.items()}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            sampler = choose(SAMPLERS, name, "tuner.sampler")(seed=seed)
        self.study = optuna.create_study(sampler=sampler)
        self._points = self._grid(seed) if name == "grid" else None

    def ask(self) -> dict[str, Any] | None:
        """The next trial's values: its options, then the keys that those have. None ends a grid."""
        if self._points:
            if (point := next(self._points, None)) is None:
                return None
            self.study.enqueue_trial(point)
        trial = self.study.ask()
        values = {group: self._draw(trial, group) for group in self.branches[0][0]}
        keys = next(keys for options, keys in self.branches if options == values)
        values |= {key: self._draw(trial, key) for key in keys}
        return {key: values[key] for key in self.space if key in values}

    def tell(self, number: int, state: str, loss: float | None) -> None:
        """How the trial with this number ended."""
        if state == COMPLETE:
            self.study.tell(number, loss)
        elif state == PRUNED and self.name == "evolutionary":
            # A generation counts only complete trials, so a pruned one is its least fit member.
            self.study.tell(number, np.inf)
        else:
            self.study.tell(number, state=TrialState.PRUNED if state == PRUNED else TrialState.FAIL)

    def _draw(self, trial: optuna.Trial, key: str) -> Any:
        entry: Any = self.distributions[key]
        if isinstance(entry, CategoricalDistribution):
            drawn = trial.suggest_categorical(key, entry.choices)
            return self.space[key][entry.choices.index(drawn)]
        suggest: Any = trial.suggest_int if type(entry) is IntDistribution else trial.suggest_float
        return suggest(key, entry.low, entry.high, step=entry.step, log=entry.log)

    def _grid(self, seed: int) -> Iterator[dict[str, Any]]:
        """Every point once, in random order."""
        grid = ParameterGrid(
            [
                {group: [label(option)] for group, option in options.items()}
                | {key: grid_values(self.distributions[key]) for key in keys}
                for options, keys in self.branches
            ]
        )
        rng = np.random.default_rng(seed)
        seen: set[int] = set()
        while len(seen) < len(grid):  # A grid may be too large to shuffle.
            if (point := int(rng.integers(len(grid)))) not in seen:
                seen.add(point)
                yield grid[point]
