"""The contract that every stage follows."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Self

from sklearn.base import BaseEstimator

from nextbell.core.cache import Cache
from nextbell.core.diagnostic import Diagnostic
from nextbell.core.storable import Storable


class Stage(Storable, BaseEstimator):
    """One step of a run, such as a denoiser, a feature set or a model.

    A stage is a scikit-learn estimator: its constructor only stores its arguments, and the names of
    its fitted attributes end in `_`. To go into a bundle, those hold only arrays, plain Python
    values and estimators.

    A parameter named `path` is saved as an absolute path, and so is a `file` that starts with `./`,
    so that `predict` finds it from any folder. The cache knows a user's stage by its file, by the
    user's files that it imports, and by the functions, classes and globals that its code uses. A
    stage that reads a file, the environment or a database itself is never cached.

    Attributes:
        cache: Where the stage may keep results between folds and runs, or None. A job gives it to
            its forecaster, whose stages all get it. Clones and copies keep it. It is no part of a
            stage's state, so it is never pickled, stored or fingerprinted.
    """

    cache: Cache | None = None

    @property
    def warmup(self) -> int:
        """Bars at the start of a history for which the output is not yet defined."""
        return 0

    @property
    def memory(self) -> int:
        """Bars after which the output no longer depends on where the history starts."""
        return self.warmup

    @property
    def lookback(self) -> int | None:
        """How many bars before its own an output reads at most. `predict` computes no others.

        None, the default, is the whole history, as for a running total or an exponential mean.
        """
        return None

    def check_parameters(self) -> None:
        """Raise `UserError` for parameters that cannot work, here or in a stage among them."""
        for value in self.get_params(deep=False).values():
            if isinstance(value, Stage):
                value.check_parameters()

    def idle_parameters(self) -> dict[str, str]:
        """The parameters that the others leave without effect, each with the reason as a clause.

        A run warns if the user has set one of them.
        """
        return {}

    def diagnostics(self) -> list[Diagnostic]:
        """What the fitted stage has to show in a report."""
        return []

    def using(self, cache: Cache | None) -> Self:
        """Give `cache` to this stage and to every stage that it holds, and return this stage."""
        for stage in _stages_within(self, seen=set()):
            stage.cache = cache
        return self

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        return clone.using(self.cache)

    def __copy__(self) -> Self:
        return self._with_state(object.__new__(type(self)), self.__getstate__())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        return self._with_state(twin, deepcopy(self.__getstate__(), memo))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "cache"}

    def _with_state(self, twin: Self, state: dict[str, Any]) -> Self:
        twin.__setstate__(state)
        twin.cache = self.cache
        return twin


def _stages_within(stage: Stage, seen: set[int]) -> Iterator[Stage]:
    """`stage`, and at any depth the stages among its attributes, alone or in a list or a dict."""
    seen.add(id(stage))
    yield stage
    for value in list(vars(stage).values()):
        if isinstance(value, dict):
            parts = list(value.values())
        elif isinstance(value, list | tuple):
            parts = list(value)
        else:
            parts = [value]
        for part in parts:
            if isinstance(part, Stage) and id(part) not in seen:
                yield from _stages_within(part, seen)
