"""The contract that every stage follows."""

from typing import Any

from sklearn.base import BaseEstimator

from nextbell.core.cache import Cache
from nextbell.core.diagnostic import Diagnostic
from nextbell.core.storable import Storable


class Stage(Storable, BaseEstimator):
    """One step of a run, such as a denoiser, a feature set or a model.

    A stage is a scikit-learn estimator: its constructor only stores its arguments, and the names of
    its fitted attributes end in `_`. To go into a bundle, those hold only arrays, plain Python
    values and estimators.

    Attributes:
        cache: Where the stage may keep results between folds and runs. The forecaster sets it.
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

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "cache"}
