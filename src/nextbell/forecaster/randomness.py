"""Whether another seed could give a forecaster other forecasts."""

import re
from collections.abc import Mapping
from typing import Any

from nextbell.forecaster.chain import Forecaster
from nextbell.models.ensemble import as_model

SEED = re.compile(r"seed|random_state|^rng$")
# These take a `random_state` for solvers that they do not use by default.
EXACT = {
    "LogisticRegression",
    "LinearRegression",
    "Ridge",
    "RidgeClassifier",
    "Lasso",
    "SVC",
    "SVR",
}
KNOWN = ("nextbell", "sklearn")  # Packages whose estimators draw numbers only by a seed parameter.


def is_random(fitted: Forecaster, *others: Any) -> bool:
    """Whether a stage that `fitted` used, or one of `others`, draws random numbers.

    A stage does if it has a parameter named like a seed. A user's own model may draw them in any
    way, so it is taken to, until a second seed gives the same forecasts.
    """
    inputs = (
        fitted.inputs_.denoiser_,
        *fitted.feature_sets().values(),
        fitted.inputs_.selector_,
        *others,
    )
    return bool(fitted.test_noise) or _draws(as_model(fitted.model), True) or _draws(inputs, False)


def _draws(value: Any, within_model: bool) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_draws(part, within_model) for part in value)
    if not hasattr(value, "get_params") or isinstance(value, type):
        return within_model and callable(value)  # Such as a network's class.
    if within_model and type(value).__module__.partition(".")[0] not in KNOWN:
        return True
    parameters = value.get_params(deep=False)
    if type(value).__name__ in EXACT:
        return parameters.get("solver") in ("sag", "saga")
    return any(map(SEED.search, parameters)) or _draws(parameters, within_model)
