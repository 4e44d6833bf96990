"""What a bundle may make nextbell import and call, unless its user trusts more."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

from nextbell.core.errors import UserError

# Estimators and networks that are defined in these. scikit-learn's pipelines are left out, since
# their `memory` parameter reads pickles.
PACKAGES = (
    "nextbell", "lightgbm.sklearn", "xgboost.sklearn", "sklearn.dummy", "sklearn.ensemble",
    "sklearn.linear_model", "sklearn.multioutput", "sklearn.naive_bayes", "sklearn.neighbors",
    "sklearn.preprocessing", "sklearn.svm", "sklearn.tree",
)  # fmt: skip
# Holders of plain values and of fitted trees.
HOLDERS = (
    "builtins.bytearray", "builtins.bytes", "collections.OrderedDict", "collections.defaultdict",
    "functools.partial", "numpy.dtype", "numpy.random.mtrand.RandomState",
    "sklearn._loss.loss", "sklearn._loss.link", "sklearn._loss._loss", "_loss.CyHalfBinomialLoss",
    "_loss.CyHalfSquaredError", "sklearn.tree._tree.Tree",
    "catboost.CatBoostClassifier", "catboost.CatBoostRegressor", "catboost.core.CatBoostClassifier",
    "catboost.core.CatBoostRegressor", "lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor",
    "lightgbm.basic.Booster", "xgboost.XGBClassifier", "xgboost.XGBRegressor", "xgboost.core.Booster",
    "nextbell.data.datasets.File", "nextbell.data.datasets.Sample", "nextbell.data.datasets.Simulated",
    "nextbell.data.datasets.StockNet", "nextbell.data.datasets.Yahoo", "nextbell.data.posts.Posts",
    "nextbell.data.series.SideSeries", "nextbell.data.world.OtherMarket",
    "nextbell.evaluation.backtest.Backtest", "nextbell.evaluation.splits.Origins",
    "nextbell.evaluation.splits.WalkForward", "nextbell.targets.base.Errors",
)  # fmt: skip


def check_config(config: Any, trusted: Sequence[str]) -> None:
    if "${" in json.dumps(config):
        raise UserError(
            "The bundle's configuration holds an interpolation, ${...}, so it is refused."
        )
    check([node["_target_"] for node in _nodes(config) if "_target_" in node], trusted)


def check_state(state: bytes, trusted: Sequence[str]) -> list[str]:
    """The types in a skops file that skops must be told to trust. Refuses any other."""
    from skops.io import get_untrusted_types

    unknown: list[str] = get_untrusted_types(data=state)
    schema = json.loads(zipfile.ZipFile(io.BytesIO(state)).read("schema.json"))
    # skops trusts all of scikit-learn by itself.
    named = [f"{node.get('__module__')}.{node.get('__class__')}" for node in _nodes(schema)]
    check([*unknown, *{name for name in named if name.startswith("sklearn.")}], trusted)
    return unknown


class Untrusted(UserError):
    """A bundle names code that its user has not agreed to run."""


def check(names: Sequence[Any], trusted: Sequence[str]) -> None:
    refused = sorted({str(n) for n in names if not (_within(str(n), trusted) or _allowed(str(n)))})
    if refused:
        flags = " ".join(dict.fromkeys(f"--trust {name.rpartition('.')[0]}" for name in refused))
        raise Untrusted(
            f"The bundle needs {', '.join(refused)}, which nextbell does not load by default, since "
            f"loading it runs that code. If you trust the bundle and the code, add {flags}."
        )


def _allowed(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if name in HOLDERS or (module in HOLDERS and attribute[:1].isupper()):
        return True
    if not _within(module, PACKAGES):
        return False
    try:
        found = getattr(import_module(module), attribute)
    except (ImportError, AttributeError):
        return False
    if not isinstance(found, type) or not _within(found.__module__, PACKAGES):
        return False
    return issubclass(found, BaseEstimator) or hasattr(found, "load_state_dict")


def _within(name: str, modules: Sequence[str]) -> bool:
    return any(f"{name}.".startswith(f"{module}.") for module in modules)


def _nodes(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nodes(item)
